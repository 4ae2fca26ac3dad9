// Passes over the user's own matrix: what it is like, how to scale it, and how well an x solves it.

// The fields of the host's `Survey`.
enum { POSITIVE_DIAGONAL, NEGATIVE_DIAGONAL, ZERO_DIAGONAL, FIXED_ROW, EMPTY_ROW, NOT_FINITE, HIGH, LOW, FIELDS };

KERNEL survey(PATTERN(a), IN(double) values, LONG_ROWS, uint is_complex, OUT(double) largest, OUT(double) diagonal,
              OUT(uchar) fixed, global uint *result) {
    local uint found[FIELDS];
    local double scratch[GROUP];
    if (LOCAL_ID < FIELDS) found[LOCAL_ID] = 0;
    Share share = SHARE_OF_ROW(a);
    uint row = share.row;
    double own = 0, others = 0, most = 0;
    EACH_OF_ROW(share, k) {
        double value = values[k];
        most = fmax(most, isnan(value) ? INFINITY : is_complex ? hypot(value, values[k ^ 1]) : fabs(value));
        if (a_columns[k] == row) own = value;
        else others = fmax(others, fabs(value));
    }
    own = ROW_SUM(own);
    others = ROW_LARGEST(others);
    most = ROW_LARGEST(most);
    if (LEADS(share)) {
        bool fixes = own != 0 && fabs(own) >= PENALTY * others;
        largest[row] = most > 0 ? most : 1;
        diagonal[row] = own;
        fixed[row] = fixes;
        atomic_max(found + (own > 0 ? POSITIVE_DIAGONAL : own < 0 ? NEGATIVE_DIAGONAL : ZERO_DIAGONAL), 1u);
        if (fixes) atomic_max(found + FIXED_ROW, 1u);
        if (isinf(most)) {
            atomic_max(found + NOT_FINITE, 1u);
        } else if (most == 0) {
            atomic_max(found + EMPTY_ROW, 1u);
        } else {
            atomic_max(found + HIGH, (uint)(BIAS + ilogb(most)));
            atomic_max(found + LOW, (uint)(BIAS - ilogb(most)));
        }
    }
    SYNC;
    if (LOCAL_ID < FIELDS && found[LOCAL_ID] != 0) atomic_max(result + LOCAL_ID, found[LOCAL_ID]);
}

KERNEL find_asymmetry(PATTERN(a), IN(double) values, IN(double) diagonal, uint team_bits, global uint *result) {
    local uint found;
    if (LOCAL_ID == 0) found = 0;
    SYNC;
    EACH_DEALT(a, k) {
        uint column = a_columns[k], mirror = FIND(a, column, row);
        double gap = fabs(values[k] - (mirror == NONE ? 0 : values[mirror]));
        if (gap != 0 && gap > ASYMMETRY * sqrt(fabs(diagonal[row])) * sqrt(fabs(diagonal[column]))) {
            atomic_max(&found, 1u);
            break;
        }
    }
    SYNC;
    if (LOCAL_ID == 0 && found) atomic_max(result, 1u);
}

KERNEL symmetric_shifts(IN(double) largest, IN(double) diagonal, uint n, OUT(int) rows, OUT(int) columns) {
    EACH_ELEMENT(i, n) rows[i] = columns[i] = -(ilogb(diagonal[i] != 0 ? diagonal[i] : largest[i]) >> 1);
}

// Raises `columns`, which starts at zero, to 2 * BIAS plus each column's largest exponent once the rows are half scaled.
KERNEL column_exponents(PATTERN(a), IN(double) values, IN(double) largest, uint team_bits, global int *columns) {
    EACH_DEALT(a, k)
        if (values[k] != 0) atomic_max(columns + a_columns[k], 2 * BIAS + ilogb(values[k]) - (ilogb(largest[row]) >> 1));
}

KERNEL column_shifts(OUT(int) columns, uint n) {
    EACH_ELEMENT(i, n) columns[i] = columns[i] != 0 ? 2 * BIAS - columns[i] : 0;
}

KERNEL row_shifts(PATTERN(a), IN(double) values, LONG_ROWS, IN(int) columns, OUT(int) rows) {
    local double scratch[GROUP];
    Share share = SHARE_OF_ROW(a);
    int highest = INT_MIN;
    EACH_OF_ROW(share, k) if (values[k] != 0) highest = max(highest, ilogb(values[k]) + columns[a_columns[k]]);
    highest = ROW_LARGEST(highest);
    if (LEADS(share)) rows[share.row] = highest != INT_MIN ? -highest : 0;
}

// Adds a term to a sum, and returns what rounding has lost.
double add_exactly(double *sum, double term) {
    double next = *sum + term, taken = next - *sum, lost = (*sum - (next - taken)) + (term - taken);
    *sum = next;
    return lost;
}

// The terms that are loaded together, since each sum waits for the one before.
#define TERMS 8

// The compensated sum keeps the rounding error of every product and addition, so nothing here may be fused.
KERNEL residual(PATTERN(a), IN(double) values, LONG_ROWS, IN(double) b, IN(double) x, OUT(double) plain,
                OUT(double) exact, OUT(double) magnitude, OUT(double) partials) {
#pragma OPENCL FP_CONTRACT OFF
    local double scratch[GROUP], sums[GROUP];
    Share share = SHARE_OF_ROW(a);
    uint row = share.row;
    double backward = 0, sum = 0, lost = 0, size = 0;
    for (size_t first = share.first; first < share.end; first += TERMS * share.step) {
        double factors[TERMS], unknowns[TERMS];
#pragma unroll
        for (uint i = 0; i < TERMS; ++i) {
            size_t k = first + i * share.step;
            factors[i] = k < share.end ? values[k] : 0;
            unknowns[i] = k < share.end ? x[a_columns[k]] : 0;
        }
#pragma unroll
        for (uint i = 0; i < TERMS; ++i) {
            // Written as an fma because some compilers fuse a plain product whatever the pragma says.
            double term = fma(factors[i], unknowns[i], 0.0);
            lost += fma(factors[i], unknowns[i], -term) + add_exactly(&sum, term);
            size += fabs(term);
        }
    }
    sums[LOCAL_ID] = sum;
    lost = ROW_SUM(lost);
    size = ROW_SUM(size);
    if (LEADS(share)) {
        for (uint other = 1; other < share.step; ++other) lost += add_exactly(&sum, sums[other]);
        double r = b[row] - sum;
        plain[row] = r;
        exact[row] = r - lost;
        magnitude[row] = size;
        if (r != lost) backward = fabs(r - lost) / (size + fabs(b[row]));
    }
    leave_largest(isnan(backward) ? INFINITY : backward, scratch, partials);
}

KERNEL fixed_unknowns(IN(double) diagonal, IN(uchar) fixed, IN(double) b, uint n, OUT(double) x) {
    EACH_ELEMENT(i, n) x[i] = fixed[i] ? b[i] / diagonal[i] : 0;
}

KERNEL square_norms(IN(double) largest, IN(uchar) fixed, IN(double) v, uint n, double scale, OUT(double) partials) {
    SUM_SCRATCH(4);
    double sums[4] = {0, 0, 0, 0};
    EACH_ELEMENT(i, n) {
        double plain = v[i] * scale, scaled = v[i] / largest[i] * scale;
        sums[0] += plain * plain;
        sums[1] += scaled * scaled;
        if (!fixed[i]) {
            sums[2] += plain * plain;
            sums[3] += scaled * scaled;
        }
    }
    leave_sums(sums, 4, scratch, partials);
}

uint upper_half(double weight) {
    return (as_uint((float)fmin(weight, 1e38)) + 0x8000u) >> 16;
}

KERNEL monitor_weights(IN(double) largest, IN(uchar) fixed, uint n, FRAME, int shift, double plain_limit,
                       double scaled_limit, double free_plain_limit, double free_scaled_limit, OUT(uint) weights,
                       uint padded) {
    EACH_ELEMENT(i, padded) {
        uint row = USER_ROW(i), packed = 0;
        if (row < n) {
            double unit = ldexp(1.0, -shift - ROW_SHIFT(row));
            double plain = fixed[row] ? plain_limit : fmin(plain_limit, free_plain_limit);
            double scaled = fixed[row] ? scaled_limit : fmin(scaled_limit, free_scaled_limit);
            packed = upper_half(unit / plain) << 16 | upper_half(unit / largest[row] / scaled);
        }
        weights[i] = packed;
    }
}
