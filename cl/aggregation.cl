// Groups rows into aggregates around a distance-2 independent set of roots.
//
// A row's state is OUT_OF_SET, ROOT, or between them a priority. Rows with large diagonals come first, so that an
// aggregate grows from the well-connected side of a jump in the coefficients. In a tie both rows become roots.

#define OUT_OF_SET 0u
#define ROOT NONE
// Whether an entry is not in a ghost column.
#define IS_OWN(k) (g_columns[k] < g_rows)

// The graph holds its diagonal, so a row with one entry has no neighbour.
KERNEL draw_priorities(PATTERN(g), IN(double) values, OUT(uint) states) {
    uint row = ITEM;
    if (row >= g_rows) return;
    float size = fabs(coupling(values + (size_t)FIND(g, row, row) * AREA, 1));
    uint priority = 1 + ((as_uint(size) & 0x7f800000u) | scramble(row) >> 8);
    states[row] = g_starts[row + 1] - g_starts[row] > 1 ? priority : OUT_OF_SET;
}

uint highest_beside(PATTERN(g), global const uint *states, uint row) {
    uint highest = 0;
    EACH_ENTRY(g, row, k) highest = max(highest, IS_OWN(k) ? states[g_columns[k]] : OUT_OF_SET);
    return highest;
}
#define HIGHEST_BESIDE(row) highest_beside(g_starts, g_columns, g_rows, states, row)

KERNEL spread_states(PATTERN(g), IN(uint) states, OUT(uint) spread) {
    if (ITEM < g_rows) spread[ITEM] = HIGHEST_BESIDE(ITEM);
}

// An undecided row becomes a root if no row within two steps is higher, and drops out if one is a root. Raises
// *open_round to round + 1 if a row is left undecided. `spread`, if given, saves the second step.
KERNEL decide_states(PATTERN(g), IN(uint) states, IN(uint) spread, uint round, OUT(uint) next, global uint *open_round) {
    local uint undecided;
    if (LOCAL_ID == 0) undecided = 0;
    SYNC;
    uint row = ITEM, state = row < g_rows ? states[row] : OUT_OF_SET;
    if (state != OUT_OF_SET && state != ROOT) {
        uint highest = 0;
        EACH_ENTRY(g, row, k) {
            if (IS_OWN(k)) highest = max(highest, spread ? spread[g_columns[k]] : HIGHEST_BESIDE(g_columns[k]));
            // In the first round there is no root to be found.
            if (highest == ROOT || (round == 0 && highest > state)) break;
        }
        if (highest == state) state = ROOT;
        else if (highest == ROOT) state = OUT_OF_SET;
        else atomic_max(&undecided, 1u);
    }
    if (row < g_rows) next[row] = state;
    SYNC;
    if (LOCAL_ID == 0 && undecided) atomic_max(open_round, round + 1);
}

KERNEL count_roots(IN(uint) states, uint n, OUT(uint) counts) {
    EACH_ELEMENT(i, n) counts[i] = states[i] == ROOT;
}

KERNEL join_roots(PATTERN(g), IN(uint) states, IN(uint) numbers, OUT(uint) aggregates) {
    uint row = ITEM;
    if (row >= g_rows) return;
    uint root = states[row] == ROOT ? row : NONE;
    if (root == NONE)
        EACH_ENTRY(g, row, k) if (IS_OWN(k) && states[g_columns[k]] == ROOT) root = g_columns[k];
    aggregates[row] = root != NONE ? numbers[root] : NONE;
}

// Rows two steps from a root join the aggregate that they are most strongly tied to, of the first CANDIDATES.
KERNEL join_neighbours(PATTERN(g), IN(double) values, IN(uint) cores, OUT(uint) aggregates) {
    uint row = ITEM;
    if (row >= g_rows) return;
    uint chosen = cores[row];
    if (chosen == NONE) {
        uint candidates[CANDIDATES];
        float ties[CANDIDATES] = {0}, strongest = -1;
        for (uint i = 0; i < CANDIDATES; ++i) candidates[i] = NONE;
        EACH_ENTRY(g, row, k) {
            uint aggregate = IS_OWN(k) ? cores[g_columns[k]] : NONE;
            float tie = fabs(coupling(values + (size_t)k * AREA, 1));
            for (uint i = 0; i < CANDIDATES; ++i) {
                if (aggregate == NONE || (candidates[i] != aggregate && candidates[i] != NONE)) continue;
                candidates[i] = aggregate;
                ties[i] += tie;
                aggregate = NONE;
            }
        }
        for (uint i = 0; i < CANDIDATES; ++i) {
            if (ties[i] <= strongest) continue;
            strongest = ties[i];
            chosen = candidates[i];
        }
    }
    aggregates[row] = chosen;
}
