// Fills a block CSR pattern with values.

// Scatters the scaled entries of a scalar matrix into blocks that start at zero.
KERNEL block_values(PATTERN(a), IN(double) values, SCALING, PATTERN(to), uint team_bits, OUT(double) blocks) {
    if (TEAM_ROW >= (size_t)to_rows * ROWS) return;
    uint row = TEAM_ROW;
    global double *line = blocks + row % ROWS * COLS;
    if (row >= a_rows) {
        if (TEAM_LANE == 0) line[(size_t)FIND(to, row / ROWS, row / ROWS) * AREA + row % COLS] = 1;
        return;
    }
    EACH_TEAM_ENTRY(a, row, k) {
        uint column = a_columns[k];
        line[(size_t)FIND(to, row / ROWS, column / COLS) * AREA + column % COLS] =
            sign * ldexp(values[k], ROW_SHIFT(row) + COLUMN_SHIFT(column));
    }
}

// Gathers the blocks of `to` from the matrix itself, a permuted one or the transposed one. ROWS x COLS is the old shape.
KERNEL moved_values(PATTERN(a), IN(double) values, IN(uint) order, uint transposed, PATTERN(to), uint team_bits,
                    OUT(double) moved) {
    if (TEAM_ROW >= to_rows) return;
    uint row = TEAM_ROW;
    EACH_TEAM_ENTRY(to, row, k) {
        uint column = to_columns[k];
        uint from_row = order ? order[row] : transposed ? column : row;
        size_t from = FIND(a, from_row, order ? order[column] : transposed ? row : column);
        for (uint i = 0; i < ROWS; ++i)
            for (uint j = 0; j < COLS; ++j)
                moved[(size_t)k * AREA + (transposed ? j * ROWS + i : i * COLS + j)] = values[from * AREA + i * COLS + j];
    }
}

KERNEL add_values(PATTERN(a), IN(double) values, PATTERN(to), uint team_bits, OUT(double) sums) {
    if (TEAM_ROW >= a_rows) return;
    EACH_TEAM_ENTRY(a, TEAM_ROW, k) {
        size_t place = FIND(to, TEAM_ROW, a_columns[k]);
        for (uint e = 0; e < AREA; ++e) sums[place * AREA + e] += values[(size_t)k * AREA + e];
    }
}

// Each block of AB is summed by one work-item, in the order of A's row: no atomics, so the bits repeat.
KERNEL product_values(PATTERN(a), IN(double) a_values, PATTERN(b), IN(double) b_values, PATTERN(to), uint team_bits,
                      OUT(double) product) {
    if (TEAM_ROW >= to_rows) return;
    uint row = TEAM_ROW;
    EACH_TEAM_ENTRY(to, row, place) {
        uint column = to_columns[place];
        double sum[AREA] = {0};
        EACH_ENTRY(a, row, k) {
            uint found = FIND(b, a_columns[k], column);
            if (found == NONE) continue;
            global const double *left = a_values + (size_t)k * (ROWS * INNER);
            global const double *right = b_values + (size_t)found * (INNER * COLS);
            for (uint i = 0; i < ROWS; ++i)
                for (uint m = 0; m < INNER; ++m)
                    for (uint j = 0; j < COLS; ++j) sum[i * COLS + j] += left[i * INNER + m] * right[m * COLS + j];
        }
        for (uint i = 0; i < AREA; ++i) product[(size_t)place * AREA + i] = sum[i];
    }
}
