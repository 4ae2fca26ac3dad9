// Fills a block CSR pattern with values.

// Scatters the scaled entries of a scalar matrix into blocks that start at zero.
KERNEL block_values(PATTERN(a), IN(double) values, SCALING, PATTERN(to), uint team_bits, OUT(double) blocks) {
    uint padding = a_rows + LOCAL_ID;
    if (ITEM < to_rows * ROWS - a_rows)
        blocks[(size_t)FIND(to, padding / ROWS, padding / ROWS) * AREA + padding % ROWS * (COLS + 1)] = 1;
    EACH_DEALT(a, k) {
        uint column = a_columns[k];
        blocks[(size_t)FIND(to, row / ROWS, column / COLS) * AREA + row % ROWS * COLS + column % COLS] =
            sign * ldexp(values[k], ROW_SHIFT(row) + COLUMN_SHIFT(column));
    }
}

// Gathers the blocks of `to` from the matrix itself, a permuted one or the transposed one. ROWS x COLS is the old shape.
KERNEL moved_values(PATTERN(a), IN(double) values, IN(uint) order, uint transposed, PATTERN(to), uint team_bits,
                    OUT(double) moved) {
    EACH_DEALT(to, k) {
        uint column = to_columns[k];
        uint from_row = order ? order[row] : transposed ? column : row;
        size_t from = FIND(a, from_row, order ? order[column] : transposed ? row : column);
        for (uint i = 0; i < ROWS; ++i)
            for (uint j = 0; j < COLS; ++j)
                moved[(size_t)k * AREA + (transposed ? j * ROWS + i : i * COLS + j)] = values[from * AREA + i * COLS + j];
    }
}

KERNEL add_values(PATTERN(a), IN(double) values, PATTERN(to), uint team_bits, OUT(double) sums) {
    EACH_DEALT(a, k) {
        size_t place = FIND(to, row, a_columns[k]);
        for (uint e = 0; e < AREA; ++e) sums[place * AREA + e] += values[(size_t)k * AREA + e];
    }
}

// The lines of a block that one work-item takes.
#define LINES (ROWS < WIDE_BLOCK ? ROWS : 1)

// Each number of AB is summed by one work-item, in the order of A's row: no atomics, so the bits repeat.
KERNEL product_values(PATTERN(a), IN(double) a_values, PATTERN(b), IN(double) b_values, PATTERN(to), uint team_bits,
                      OUT(double) product) {
    Share share = dealt(to_starts, to_rows, team_bits, ITEM / (ROWS / LINES));
    uint line = ITEM % (ROWS / LINES);
    EACH_IN(share, place) {
        uint column = to_columns[place];
        double sum[LINES * COLS] = {0};
        EACH_ENTRY(a, share.row, k) {
            uint found = FIND(b, a_columns[k], column);
            if (found == NONE) continue;
            global const double *left = a_values + ((size_t)k * ROWS + line) * INNER;
            global const double *right = b_values + (size_t)found * (INNER * COLS);
            for (uint i = 0; i < LINES; ++i)
                for (uint m = 0; m < INNER; ++m)
                    for (uint j = 0; j < COLS; ++j) sum[i * COLS + j] += left[i * INNER + m] * right[m * COLS + j];
        }
        for (uint i = 0; i < LINES * COLS; ++i) product[(size_t)place * AREA + line * COLS + i] = sum[i];
    }
}
