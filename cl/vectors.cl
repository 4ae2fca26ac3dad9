// Plain operations on vectors.

KERNEL clear(OUT(uint) words, ulong n) {
    if (ITEM < n) words[ITEM] = 0;
}

KERNEL narrow(IN(double) from, OUT(real) to, ulong n) {
    size_t first = (size_t)GROUP_ID * (SPAN * GROUP) + LOCAL_ID;
    for (uint turn = 0; turn < SPAN; ++turn)
        if (first + turn * GROUP < n) to[first + turn * GROUP] = from[first + turn * GROUP];
}

KERNEL widen(IN(real) from, OUT(double) to, ulong n) {
    size_t first = (size_t)GROUP_ID * (SPAN * GROUP) + LOCAL_ID;
    for (uint turn = 0; turn < SPAN; ++turn)
        if (first + turn * GROUP < n) to[first + turn * GROUP] = from[first + turn * GROUP];
}

KERNEL gather(IN(uint) from, IN(uint) indices, uint words, OUT(uint) to, ulong n) {
    if (ITEM < n) to[ITEM] = from[(size_t)indices[ITEM / words] * words + ITEM % words];
}

KERNEL fill_noise(OUT(real) x, uint n, uint first, uint seed) {
    EACH_ELEMENT(i, n) x[i] = (scramble((first + i + scramble(seed)) & 0x7fffffffu) + 0.5) / 0x1p30 - 1;
}

KERNEL largest(IN(double) x, uint n, OUT(double) partials) {
    local double scratch[GROUP];
    double most = 0;
    EACH_ELEMENT(i, n) most = fmax(most, isnan(x[i]) ? INFINITY : fabs(x[i]));
    leave_largest(most, scratch, partials);
}

KERNEL square_sum(IN(real) x, uint n, OUT(double) partials) {
    SUM_SCRATCH(1);
    double sum = 0;
    EACH_ELEMENT(i, n) sum += (double)x[i] * x[i];
    leave_sums(&sum, 1, scratch, partials);
}

KERNEL enter(FRAME, int shift, IN(double) r, uint n, OUT(double) to, uint padded) {
    EACH_ELEMENT(i, padded) {
        uint row = USER_ROW(i);
        to[i] = row < n ? sign * ldexp(r[row], shift + ROW_SHIFT(row)) : 0;
    }
}

KERNEL leave(FRAME, int shift, IN(double) correction, uint padded, OUT(double) x, uint n) {
    EACH_ELEMENT(i, padded) {
        uint row = USER_ROW(i);
        if (row < n) x[row] += ldexp(correction[i], shift + COLUMN_SHIFT(row));
    }
}
