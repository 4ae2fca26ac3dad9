// Patterns made from one other pattern. Each is counted, scanned and then filled.

// Merges the rows of one block row. Without `columns` it only counts, into `starts`.
KERNEL merge_block_rows(PATTERN(a), uint block_rows, global uint *starts, OUT(uint) columns) {
    uint row = ITEM;
    if (row >= block_rows) return;
    uint at[ROWS], end[ROWS], next[ROWS];
    for (uint i = 0; i < ROWS; ++i) {
        at[i] = a_starts[min(row * ROWS + i, a_rows)];
        end[i] = a_starts[min(row * ROWS + i + 1, a_rows)];
        next[i] = at[i] < end[i] ? a_columns[at[i]] / ROWS : NONE;
    }
    uint count = 0, first = columns ? starts[row] : 0, diagonal = row;
    for (;;) {
        uint column = diagonal;
        for (uint i = 0; i < ROWS; ++i) column = min(column, next[i]);
        if (column == NONE) break;
        if (column == diagonal) diagonal = NONE;
        if (columns) columns[first + count] = column;
        ++count;
        for (uint i = 0; i < ROWS; ++i)
            while (next[i] == column) next[i] = ++at[i] < end[i] ? a_columns[at[i]] / ROWS : NONE;
    }
    if (!columns) starts[row] = count;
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
    if (TEAM_ROW >= a_rows) return;
    EACH_TEAM_ENTRY(a, TEAM_ROW, k) columns[starts[a_columns[k]] + tickets[k]] = TEAM_ROW;
}

KERNEL count_permuted(PATTERN(a), IN(uint) order, OUT(uint) counts, OUT(uint) positions) {
    EACH_ELEMENT(i, a_rows) {
        counts[i] = a_starts[order[i] + 1] - a_starts[order[i]];
        positions[order[i]] = i;
    }
}

KERNEL fill_permuted(PATTERN(a), IN(uint) order, IN(uint) positions, uint team_bits, IN(uint) starts, OUT(uint) columns) {
    if (TEAM_ROW >= a_rows) return;
    uint row = order[TEAM_ROW], offset = starts[TEAM_ROW] - a_starts[row];
    EACH_TEAM_ENTRY(a, row, k) columns[k + offset] = positions[a_columns[k]];
}

// Sorts rows of up to `limit` distinct columns by ranking each, and copies longer ones.
KERNEL sort_short_rows(PATTERN(a), uint limit, uint team_bits, OUT(uint) sorted) {
    if (TEAM_ROW >= a_rows) return;
    uint first = a_starts[TEAM_ROW], end = a_starts[TEAM_ROW + 1];
    EACH_TEAM_ENTRY(a, TEAM_ROW, k) {
        uint column = a_columns[k], place = k;
        if (end - first <= limit) {
            place = first;
            for (uint other = first; other < end; ++other) place += a_columns[other] < column;
        }
        sorted[place] = column;
    }
}

// A work-group sorts each listed row with a bitonic network whose comparisons all point upwards, which needs no
// padding to a power of two.
KERNEL sort_long_rows(IN(uint) starts, IN(uint) rows, global uint *columns) {
    global uint *row = columns + starts[rows[GROUP_ID]];
    uint n = starts[rows[GROUP_ID] + 1] - starts[rows[GROUP_ID]];
    for (uint merged = 1, gap = 1; merged < n;) {
        for (uint i = LOCAL_ID; i < n; i += GROUP) {
            uint j = i ^ (gap == merged ? 2 * gap - 1 : gap);
            if (i < j && j < n && row[i] > row[j]) {
                uint swapped = row[i];
                row[i] = row[j];
                row[j] = swapped;
            }
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
        gap /= 2;
        if (gap == 0) gap = merged *= 2;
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
