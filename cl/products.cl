// Products of a block-ELLPACK matrix with a vector.

// Vector kernels run from the start and products from the end, so each begins with what the other left in the cache.
#define ITEM_FROM_THE_END ((size_t)(GROUPS - 1 - GROUP_ID) * GROUP + LOCAL_ID)

// y = b + alpha A x, where b may be y or absent.
KERNEL multiply(ELL, IN(real) x, double alpha, global const real *b, global real *y) {
    ROW_SCRATCH;
    Lane lane = LOCATE(ITEM_FROM_THE_END);
    real sum[ROWS];
    if (ROW_PRODUCT(lane, x, sum))
        for (uint i = 0; i < ROWS; ++i) y[lane.row * ROWS + i] = (b ? b[lane.row * ROWS + i] : 0) + (real)alpha * sum[i];
}

// Adds each row of alpha A x to its target in y, times the target's block of `diagonal` if there is one.
KERNEL scatter_add(ELL, IN(real) x, double alpha, IN(real) diagonal, IN(uint) targets, OUT(real) y) {
    ROW_SCRATCH;
    Lane lane = LOCATE(ITEM);
    real sum[ROWS], before[ROWS];
    // Loaded first, so that the wait for it overlaps the product.
    uint first = lane.row != NONE ? targets[lane.row] * ROWS : 0;
    if (lane.row != NONE && lane.member == 0)
        for (uint i = 0; i < ROWS; ++i) before[i] = y[first + i];
    if (ROW_PRODUCT(lane, x, sum))
        for (uint i = 0; i < ROWS; ++i) {
            real term = diagonal ? block_row_times(diagonal + (size_t)first * ROWS, i, sum) : sum[i];
            y[first + i] = before[i] + (real)alpha * term;
        }
}

// b = A x, y = omega D^-1 b
KERNEL restrict_and_start(ELL, IN(real) x, IN(real) inverse, double omega, OUT(real) b, OUT(real) y) {
    ROW_SCRATCH;
    Lane lane = LOCATE(ITEM_FROM_THE_END);
    real sum[ROWS];
    if (ROW_PRODUCT(lane, x, sum))
        for (uint i = 0; i < ROWS; ++i) {
            y[lane.row * ROWS + i] = (real)omega * block_row_times(inverse + (size_t)lane.row * (ROWS * ROWS), i, sum);
            b[lane.row * ROWS + i] = sum[i];
        }
}

#if ROWS == COLS
// y = keep_x x + keep_y y + omega D^-1 (b - A x)
KERNEL recur(ELL, IN(real) inverse, double omega, IN(real) b, double keep_x, double keep_y, IN(real) x, OUT(real) y) {
    ROW_SCRATCH;
    Lane lane = LOCATE(ITEM_FROM_THE_END);
    real sum[ROWS], kept[ROWS];
    if (ROW_PRODUCT(lane, x, sum)) {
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
    if (ROW_PRODUCT(lane, x, sum)) \
        for (uint i = 0; i < ROWS; ++i) { \
            double other = w[lane.row * ROWS + i]; \
            y[lane.row * ROWS + i] = sum[i]; \
            sums[0] += sum[i] * other; \
            sums[1] += sum[i] * sum[i]; \
            sums[2] += other * other; \
        }

KERNEL multiply_dot(ELL, IN(double) x, OUT(double) y, OUT(double) partials) {
    SUM_SCRATCH(1);
    MULTIPLY_WITH_SUMS(x)
    leave_sums(sums, 1, scratch, partials);
}

KERNEL multiply_dots(ELL, IN(double) x, OUT(double) y, IN(double) w, OUT(double) partials) {
    SUM_SCRATCH(3);
    MULTIPLY_WITH_SUMS(w)
    leave_sums(sums, 3, scratch, partials);
}
#endif
