// Strength of connection and the parts of the prolongator.

// Leaves each connection's weight, and each row's strongest: zero if the row is to stay out of the coarse levels.
KERNEL weigh_connections(PATTERN(a), IN(double) values, uint symmetric, uint longest, uint team_bits, OUT(float) weights,
                         OUT(float) strongest) {
    local float most[GROUP], totals[GROUP];
    uint row = min(TEAM_ROW, (size_t)a_rows);
    bool wanted = row < a_rows && a_starts[row + 1] - a_starts[row] <= longest;
    float own_most = 0, own_total = 0;
    double diagonal = 0;
    if (wanted) {
        size_t found = FIND(a, row, row);
        if (found != NONE) diagonal = coupling(values + found * AREA, -1);
        double sign = diagonal < 0 ? -1 : 1;
        EACH_TEAM_ENTRY(a, row, k) {
            uint column = a_columns[k];
            double weight = column != row ? coupling(values + (size_t)k * AREA, sign) : 0;
            own_total += (float)fabs(weight);
            if (!symmetric && column != row) {
                size_t mirror = FIND(a, column, row);
                weight = (weight + (mirror != NONE ? coupling(values + mirror * AREA, sign) : 0)) / 2;
            }
            weights[k] = weight;
            own_most = fmax(own_most, (float)weight);
        }
    }
    most[LOCAL_ID] = own_most;
    totals[LOCAL_ID] = own_total;
    SYNC;
    if (row < a_rows && TEAM_LANE == 0) {
        for (uint other = 1; other < 1u << team_bits; ++other) {
            own_most = fmax(own_most, most[LOCAL_ID + other]);
            own_total += totals[LOCAL_ID + other];
        }
        strongest[row] = own_total > DOMINATED * fabs(diagonal) ? own_most : 0;
    }
}

// Without `columns` it only counts, into `starts`.
KERNEL keep_strong(PATTERN(a), IN(float) weights, IN(float) strongest, double threshold, global uint *starts,
                   OUT(uint) columns) {
    uint row = ITEM;
    if (row >= a_rows) return;
    uint count = 0, first = columns ? starts[row] : 0;
    double own = strongest[row];
    bool diagonal_due = true;
    if (own > 0) {
        EACH_ENTRY(a, row, k) {
            uint column = a_columns[k];
            double weight = weights[k], other = strongest[column];
            if (weight <= 0 || other == 0) continue;
            if (weight < fmin(own, other) && weight * weight < threshold * threshold * (own * other)) continue;
            if (diagonal_due && column > row) {
                if (columns) columns[first + count] = row;
                ++count;
                diagonal_due = false;
            }
            if (columns) columns[first + count] = column;
            ++count;
        }
    }
    if (columns && diagonal_due) columns[first + count] = row;
    if (!columns) starts[row] = count + diagonal_due;
}

// Copies the strong blocks, and adds the others to the diagonal.
KERNEL filtered_values(PATTERN(a), IN(double) values, PATTERN(f), uint team_bits, OUT(double) filtered) {
    EACH_DEALT(f, place) {
        uint column = f_columns[place], end = f_starts[row + 1];
        double block[AREA] = {0};
        if (column != row) {
            load_block(values + (size_t)FIND(a, row, column) * AREA, block);
        } else if (end - f_starts[row] > 1) {
            uint strong = f_starts[row];
            EACH_ENTRY(a, row, k) {
                strong += strong == place;
                if (strong < end && f_columns[strong] == a_columns[k]) ++strong;
                else for (uint e = 0; e < AREA; ++e) block[e] += values[(size_t)k * AREA + e];
            }
        }
        store_block(block, filtered + (size_t)place * AREA);
    }
}

KERNEL bounded_inverse(PATTERN(a), IN(double) values, LONG_ROWS, IN(double) inverse, OUT(double) bounded) {
    local double scratch[GROUP];
    Share share = SHARE_OF_ROW(a);
    size_t row = share.row;
    double pivot[AREA], block[AREA], product[AREA], own[ROWS] = {0}, others[ROWS] = {0}, bound = 0;
    if (share.row != NONE) load_block(inverse + row * AREA, pivot);
    EACH_OF_ROW(share, k) {
        bool diagonal = a_columns[k] == row;
        load_block(values + (size_t)k * AREA, block);
        multiply_blocks(pivot, block, product);
        for (uint e = 0; e < AREA; ++e) {
            own[e / ROWS] += diagonal ? fabs(product[e]) : 0;
            others[e / ROWS] += diagonal ? 0 : fabs(product[e]);
        }
    }
    for (uint i = 0; i < ROWS; ++i) {
        double inside = ROW_SUM(own[i]), outside = ROW_SUM(others[i]);
        bound = fmax(bound, inside + fmax(inside, outside));
    }
    if (LEADS(share))
        for (uint e = 0; e < AREA; ++e) bounded[row * AREA + e] = bound > 0 ? pivot[e] / bound : 0;
}

// I - omega D^-1 A, or I - omega A D^-1
KERNEL jacobi_values(PATTERN(a), IN(double) values, IN(double) inverse, double omega, uint on_left, uint team_bits,
                     OUT(double) step) {
    EACH_DEALT(a, k) {
        uint column = a_columns[k];
        double block[AREA], pivot[AREA], product[AREA];
        load_block(values + (size_t)k * AREA, block);
        load_block(inverse + (size_t)(on_left ? row : column) * AREA, pivot);
        if (on_left) multiply_blocks(pivot, block, product);
        else multiply_blocks(block, pivot, product);
        for (uint e = 0; e < AREA; ++e)
            step[(size_t)k * AREA + e] = (column == row && e % (ROWS + 1) == 0) - omega * product[e];
    }
}

KERNEL identity_blocks(OUT(double) values, ulong n) {
    if (ITEM < n) values[ITEM] = ITEM % AREA % (ROWS + 1) == 0;
}
