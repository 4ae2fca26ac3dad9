// Block ILU0, in place. The rows of a stage do not touch each other; a launch takes one stage or, in a single
// work-group, several small ones.

void subtract_product(const double *factor, global const double *upper, global double *from) {
    double block[AREA], product[AREA];
    load_block(upper, block);
    multiply_blocks(factor, block, product);
    for (uint e = 0; e < AREA; ++e) from[e] -= product[e];
}

// A row with this many times as much left as the other is searched, not walked.
#define LEAP 8

void factorise_row(uint row, PATTERN(a), global double *values) {
    uint end = a_starts[row + 1], diagonal = FIND(a, row, row);
    double block[AREA], pivot[AREA], factor[AREA], original[AREA];
    load_block(values + (size_t)diagonal * AREA, original);
    for (uint k = a_starts[row]; k < diagonal; ++k) {
        uint above = a_columns[k], above_diagonal = FIND(a, above, above), above_end = a_starts[above + 1];
        load_block(values + (size_t)k * AREA, block);
        load_block(values + (size_t)above_diagonal * AREA, pivot);
        multiply_blocks(block, pivot, factor);
        store_block(factor, values + (size_t)k * AREA);
        // Both rows are sorted, so one walk finds the columns that they share.
        for (uint own = k + 1, other = above_diagonal + 1; own < end && other < above_end;) {
            uint own_column = a_columns[own], other_column = a_columns[other];
            if (own_column == other_column)
                subtract_product(factor, values + (size_t)other * AREA, values + (size_t)own * AREA);
            bool own_lags = own_column < other_column, other_lags = other_column < own_column;
            if (own_lags && end - own > LEAP * (above_end - other)) {
                own = lower_bound(a_columns, own, end, other_column);
            } else if (other_lags && above_end - other > LEAP * (end - own)) {
                other = lower_bound(a_columns, other, above_end, own_column);
            } else {
                own += !other_lags;
                other += !own_lags;
            }
        }
    }
    for (uint e = 0; e < AREA; ++e) pivot[e] = unless_cancelled(values[(size_t)diagonal * AREA + e], original[e]);
    invert_block(pivot);
    store_block(pivot, values + (size_t)diagonal * AREA);
}

KERNEL factorise(PATTERN(a), global double *values, IN(uint) stage_starts, uint first_stage, uint stages) {
    for (uint stage = first_stage; stage < first_stage + stages; ++stage) {
        size_t row = stage_starts[stage] + ITEM;
        if (row < stage_starts[stage + 1]) factorise_row(row, a_starts, a_columns, a_rows, values);
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}

// One sweep of the fixed-point iteration for the same factors; every block is computed by itself.
KERNEL refine_factors(PATTERN(a), IN(double) values, IN(double) factors, uint team_bits, OUT(double) next) {
    EACH_DEALT(a, place) {
        uint column = a_columns[place];
        double rest[AREA], left[AREA], right[AREA], product[AREA];
        load_block(values + (size_t)place * AREA, rest);
        for (uint k = a_starts[row]; a_columns[k] < min(row, column); ++k) {
            size_t found = FIND(a, a_columns[k], column);
            if (found == NONE) continue;
            load_block(factors + (size_t)k * AREA, left);
            load_block(factors + found * AREA, right);
            multiply_blocks(left, right, product);
            for (uint e = 0; e < AREA; ++e) rest[e] -= product[e];
        }
        if (column < row) {
            load_block(factors + (size_t)FIND(a, column, column) * AREA, right);
            multiply_blocks(rest, right, product);
        }
        if (column == row) {
            for (uint e = 0; e < AREA; ++e) rest[e] = unless_cancelled(rest[e], values[(size_t)place * AREA + e]);
            invert_block(rest);
        }
        for (uint e = 0; e < AREA; ++e) next[(size_t)place * AREA + e] = column < row ? product[e] : rest[e];
    }
}
