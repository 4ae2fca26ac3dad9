// Patterns made from one other pattern. Each is counted, scanned and then filled.

// Lists the rows of over `limit` entries in any order, after a first word that counts them.
KERNEL list_long_rows(PATTERN(a), uint limit, global uint *list) {
    EACH_ELEMENT(row, a_rows) if (a_starts[row + 1] - a_starts[row] > limit) list[1 + atomic_inc(list)] = row;
}

#define SCALAR_START(row, i) a_starts[min((row) * ROWS + (i), a_rows)]

// Merges the rows of one block row, in the block columns [low, high). Without `columns` it only counts.
uint merge(PATTERN(a), uint row, uint low, uint high, global uint *columns) {
    uint at[ROWS], end[ROWS], next[ROWS];
    for (uint i = 0; i < ROWS; ++i) {
        end[i] = SCALAR_START(row, i + 1);
        at[i] = low > 0 ? lower_bound(a_columns, SCALAR_START(row, i), end[i], low * ROWS) : SCALAR_START(row, i);
        next[i] = at[i] < end[i] ? a_columns[at[i]] / ROWS : NONE;
    }
    for (uint count = 0, diagonal = row >= low ? row : NONE;; ++count) {
        uint column = diagonal;
        for (uint i = 0; i < ROWS; ++i) column = min(column, next[i]);
        if (column >= high) return count;
        if (column == diagonal) diagonal = NONE;
        if (columns) columns[count] = column;
        for (uint i = 0; i < ROWS; ++i)
            while (next[i] == column) next[i] = ++at[i] < end[i] ? a_columns[at[i]] / ROWS : NONE;
    }
}

// The work-items of a long block row take `span` block columns each. Without `columns` it only counts, into `starts`.
KERNEL merge_block_rows(PATTERN(a), LONG_ROWS, uint block_rows, uint span, global uint *starts, OUT(uint) columns) {
    local uint counts[GROUP];
    uint row = IS_LONG ? long_rows[GROUP_ID] : min(SHORT_ROW_ITEM, (size_t)block_rows);
    uint low = IS_LONG ? LOCAL_ID * span : 0, high = IS_LONG ? low + span : NONE, before = 0, longest = 0;
    for (uint i = 0; i < ROWS; ++i) longest = max(longest, SCALAR_START(row, i + 1) - SCALAR_START(row, i));
    bool wanted = row < block_rows && (IS_LONG || longest <= LONG_ROW);
    counts[LOCAL_ID] = IS_LONG || (wanted && !columns) ? merge(a_starts, a_columns, a_rows, row, low, high, 0) : 0;
    SYNC;
    for (uint other = 0; IS_LONG && other < LOCAL_ID; ++other) before += counts[other];
    if (wanted && columns) merge(a_starts, a_columns, a_rows, row, low, high, columns + starts[row] + before);
    if (wanted && !columns && (!IS_LONG || LOCAL_ID == GROUP - 1)) starts[row] = before + counts[LOCAL_ID];
}

// Keeps the columns in [low, high). Without `columns` it only counts, into `starts`.
KERNEL keep_columns(PATTERN(a), uint low, uint high, global uint *starts, OUT(uint) columns) {
    if (ITEM >= a_rows) return;
    uint first = lower_bound(a_columns, a_starts[ITEM], a_starts[ITEM + 1], low);
    uint count = lower_bound(a_columns, first, a_starts[ITEM + 1], high) - first;
    if (!columns) starts[ITEM] = count;
    for (uint k = 0; columns && k < count; ++k) columns[starts[ITEM] + k] = a_columns[first + k];
}

KERNEL count_mapped(IN(uint) map, uint n, OUT(uint) counts) {
    EACH_ELEMENT(i, n) counts[i] = map[i] != NONE;
}

KERNEL fill_mapped(IN(uint) map, uint n, IN(uint) starts, OUT(uint) columns) {
    EACH_ELEMENT(i, n) if (map[i] != NONE) columns[starts[i]] = map[i];
}

// Each entry draws a ticket: its place in the transposed row, until that row is sorted.
KERNEL count_columns(IN(uint) columns, uint entries, global uint *counts, OUT(uint) tickets) {
    if (ITEM < entries) tickets[ITEM] = atomic_inc(counts + columns[ITEM]);
}

KERNEL fill_transposed(PATTERN(a), IN(uint) tickets, uint team_bits, IN(uint) starts, OUT(uint) columns) {
    EACH_DEALT(a, k) columns[starts[a_columns[k]] + tickets[k]] = row;
}

KERNEL count_permuted(PATTERN(a), IN(uint) order, OUT(uint) counts, OUT(uint) positions) {
    EACH_ELEMENT(i, a_rows) {
        counts[i] = a_starts[order[i] + 1] - a_starts[order[i]];
        positions[order[i]] = i;
    }
}

KERNEL fill_permuted(PATTERN(a), IN(uint) positions, uint team_bits, IN(uint) starts, OUT(uint) columns) {
    EACH_DEALT(a, k) columns[starts[positions[row]] + (k - a_starts[row])] = positions[a_columns[k]];
}

// Sorts rows of up to `limit` distinct columns by ranking each, and copies longer ones.
KERNEL sort_short_rows(PATTERN(a), uint limit, uint team_bits, OUT(uint) sorted) {
    EACH_DEALT(a, k) {
        uint column = a_columns[k], place = k, first = a_starts[row], end = a_starts[row + 1];
        if (end - first <= limit) {
            place = first;
            for (uint other = first; other < end; ++other) place += a_columns[other] < column;
        }
        sorted[place] = column;
    }
}

// One step of a bitonic network whose comparisons all point upwards, which needs no padding to a power of two.
// `groups` work-groups share each listed row.
KERNEL sort_long_rows(IN(uint) starts, IN(uint) rows, uint groups, uint partner, global uint *columns) {
    uint first = starts[rows[GROUP_ID / groups]], n = starts[rows[GROUP_ID / groups] + 1] - first;
    global uint *row = columns + first;
    for (uint i = GROUP_ID % groups * GROUP + LOCAL_ID; i < n; i += groups * GROUP) {
        uint j = i ^ partner;
        if (i < j && j < n && row[i] > row[j]) {
            uint swapped = row[i];
            row[i] = row[j];
            row[j] = swapped;
        }
    }
}

// One row in each run of CLUSTER rows is a seed.
KERNEL seed_clusters(OUT(uint) labels, uint n) {
    EACH_ELEMENT(i, n) labels[i] = i % CLUSTER == scramble(i / CLUSTER) % CLUSTER ? i / CLUSTER : NONE;
}

// A row joins the cluster of its first neighbour that has one; in the last round, failing that, its run's.
KERNEL grow_clusters(PATTERN(a), IN(uint) labels, uint last, OUT(uint) grown) {
    uint row = ITEM;
    if (row >= a_rows) return;
    uint label = labels[row];
    if (label == NONE)
        EACH_ENTRY(a, row, k) if ((label = labels[a_columns[k]]) != NONE) break;
    grown[row] = label == NONE && last ? row / CLUSTER : label;
}
