// Products of a block-ELLPACK matrix with a vector.

// Vector kernels run from the start and products from the end, so each begins with what the other left in the cache.
#define ITEM_FROM_THE_END ((size_t)(GROUPS - 1 - GROUP_ID) * GROUP + LOCAL_ID)

// A few very long rows would leave the device idle. Their lanes' shares are then worked out beforehand, in `pieces`.
#define PRODUCT ELL, IN(real) x, IN(real) pieces
#define PIECE_PLACE(long_row, piece, i) ((((long_row) * PIECES + (piece)) * ROWS + (i)) * GROUP + LOCAL_ID)

KERNEL multiply_pieces(ELL, IN(real) x, OUT(real) pieces) {
    uint long_row = GROUP_ID / PIECES, piece = GROUP_ID % PIECES;
    real sum[ROWS];
    LANE_PRODUCT(LOCATE(lanes + long_row * GROUP + LOCAL_ID), x, piece, PIECES, sum);
    for (uint i = 0; i < ROWS; ++i) pieces[PIECE_PLACE(long_row, piece, i)] = sum[i];
}

bool whole_product(Lane lane, ulong lanes, SLICES, global const real *x, global const real *pieces, real *sum,
                   local real *scratch) {
    if (pieces && lane.index >= lanes) {
        uint long_row = (lane.index - lanes) / GROUP;
        for (uint i = 0; i < ROWS; ++i) sum[i] = 0;
#pragma unroll 4
        for (uint piece = 0; piece < PIECES; ++piece)
            for (uint i = 0; i < ROWS; ++i) sum[i] += pieces[PIECE_PLACE(long_row, piece, i)];
    } else {
        LANE_PRODUCT(lane, x, 0, 1, sum);
    }
    return team_sum(lane, sum, scratch);
}
#define WHOLE_PRODUCT(lane, sum) whole_product(lane, lanes, slice_starts, short_slices, columns, values, x, pieces, sum, row_scratch)

// y = b + alpha A x, where b may be y or absent.
KERNEL multiply(PRODUCT, double alpha, global const real *b, global real *y) {
    ROW_SCRATCH;
    Lane lane = LOCATE(ITEM_FROM_THE_END);
    real sum[ROWS];
    if (WHOLE_PRODUCT(lane, sum))
        for (uint i = 0; i < ROWS; ++i) y[lane.row * ROWS + i] = (b ? b[lane.row * ROWS + i] : 0) + (real)alpha * sum[i];
}

// Adds each row of alpha A x to its target in y, times the target's block of `diagonal` if there is one.
KERNEL scatter_add(PRODUCT, double alpha, IN(real) diagonal, IN(uint) targets, OUT(real) y) {
    ROW_SCRATCH;
    Lane lane = LOCATE(ITEM);
    real sum[ROWS], before[ROWS];
    // Loaded first, so that the wait for it overlaps the product.
    uint first = lane.row != NONE ? targets[lane.row] * ROWS : 0;
    if (lane.row != NONE && lane.member == 0)
        for (uint i = 0; i < ROWS; ++i) before[i] = y[first + i];
    if (WHOLE_PRODUCT(lane, sum))
        for (uint i = 0; i < ROWS; ++i) {
            real term = diagonal ? block_row_times(diagonal + (size_t)first * ROWS, i, sum) : sum[i];
            y[first + i] = before[i] + (real)alpha * term;
        }
}

// b = A x, y = omega D^-1 b
KERNEL restrict_and_start(PRODUCT, IN(real) inverse, double omega, OUT(real) b, OUT(real) y) {
    ROW_SCRATCH;
    Lane lane = LOCATE(ITEM_FROM_THE_END);
    real sum[ROWS];
    if (WHOLE_PRODUCT(lane, sum))
        for (uint i = 0; i < ROWS; ++i) {
            y[lane.row * ROWS + i] = (real)omega * block_row_times(inverse + (size_t)lane.row * (ROWS * ROWS), i, sum);
            b[lane.row * ROWS + i] = sum[i];
        }
}

#if ROWS == COLS
// y = keep_x x + keep_y y + omega D^-1 (b - A x)
KERNEL recur(PRODUCT, IN(real) inverse, double omega, IN(real) b, double keep_x, double keep_y, OUT(real) y) {
    ROW_SCRATCH;
    Lane lane = LOCATE(ITEM_FROM_THE_END);
    real sum[ROWS], kept[ROWS];
    if (WHOLE_PRODUCT(lane, sum)) {
        uint first = lane.row * ROWS;
        for (uint i = 0; i < ROWS; ++i) {
            kept[i] = (keep_x != 0 ? (real)keep_x * x[first + i] : 0) + (keep_y != 0 ? (real)keep_y * y[first + i] : 0);
            sum[i] = b[first + i] - sum[i];
        }
        for (uint i = 0; i < ROWS; ++i)
            y[first + i] = kept[i] + (real)omega * block_row_times(inverse + (size_t)lane.row * AREA, i, sum);
    }
}
#endif

#if ROWS == COLS && REAL_BYTES == 8
// y = A x, with this work-item's share of y.w, y.y and w.w.
#define MULTIPLY_WITH_SUMS(w) \
    ROW_SCRATCH; \
    Lane lane = LOCATE(ITEM_FROM_THE_END); \
    double sum[ROWS], sums[3] = {0, 0, 0}; \
    if (WHOLE_PRODUCT(lane, sum)) \
        for (uint i = 0; i < ROWS; ++i) { \
            double other = w[lane.row * ROWS + i]; \
            y[lane.row * ROWS + i] = sum[i]; \
            sums[0] += sum[i] * other; \
            sums[1] += sum[i] * sum[i]; \
            sums[2] += other * other; \
        }

KERNEL multiply_dot(PRODUCT, OUT(double) y, OUT(double) partials) {
    SUM_SCRATCH(1);
    MULTIPLY_WITH_SUMS(x)
    leave_sums(sums, 1, scratch, partials);
}

KERNEL multiply_dots(PRODUCT, OUT(double) y, IN(double) w, OUT(double) partials) {
    SUM_SCRATCH(3);
    MULTIPLY_WITH_SUMS(w)
    leave_sums(sums, 3, scratch, partials);
}
#endif
