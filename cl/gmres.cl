// The steps of GMRES. The host's `Hessenberg` explains the fields.

typedef struct {
    double columns[RESTART][RESTART + 1];
    double cosines[RESTART], sines[RESTART], rhs[RESTART + 1], combination[RESTART + 1];
} Hessenberg;

// Leaves the products of w with the basis; `chunks` work-groups share each vector. Those that read the same part of w
// run together, so that it comes from the cache.
KERNEL project(IN(double) basis, IN(double) w, uint n, uint chunks, OUT(double) partials) {
    SUM_SCRATCH(1);
    uint count = GROUPS / chunks, vector = GROUP_ID % count, chunk = GROUP_ID / count;
    global const double *v = basis + (size_t)vector * n;
    double sum = 0;
#pragma unroll
    for (uint turn = 0, i = chunk * (SPAN * GROUP) + LOCAL_ID; turn < SPAN; ++turn, i += GROUP)
        sum += i < n ? v[i] * w[i] : 0;
    double total = group_sums(&sum, 1, scratch);
    if (LOCAL_ID == 0) partials[(size_t)vector * chunks + chunk] = total;
}

// Each work-group finishes one of those products.
KERNEL record_projection(IN(double) partials, uint chunks, uint first, global Hessenberg *h, IN(Scalars) s) {
    SUM_SCRATCH(1);
    double shares[4];
    shares_of(partials + (size_t)GROUP_ID * chunks, chunks, 1, shares);
    double total = group_sums(shares, 1, scratch);
    if (LOCAL_ID == 0 && s->status == RUNNING) {
        global double *entry = &h->columns[GROUPS - 1][GROUP_ID];
        h->combination[GROUP_ID] = total;
        *entry = first ? total : *entry + total;
    }
}

double combined(global const double *vectors, uint count, uint n, uint i, global const Hessenberg *h) {
    double sum = 0;
    for (uint k = 0; k < count; ++k) sum += h->combination[k] * vectors[(size_t)k * n + i];
    return sum;
}

KERNEL subtract_projection(IN(double) basis, uint count, IN(Hessenberg) h, OUT(double) w, uint n, OUT(double) partials) {
    SUM_SCRATCH(1);
    double sum = 0;
    EACH_ELEMENT(i, n) {
        double rest = w[i] - combined(basis, count, n, i, h);
        w[i] = rest;
        sum += rest * rest;
    }
    leave_sums(&sum, 1, scratch, partials);
}

// Rotates the newest column, and sets the next basis vector to omega w and r to beta r + alpha times that vector.
KERNEL rotate_column(IN(double) partials, uint groups, uint count, global Hessenberg *h, global Scalars *s) {
    SUM_SCRATCH(1);
    double shares[4];
    shares_of(partials, groups, 1, shares);
    double norm = sqrt(group_sums(shares, 1, scratch));
    if (LOCAL_ID != 0) return;
    if (count == 0) s->columns = 0;
    if (s->status != RUNNING) return;
    s->omega = norm > 0 ? 1 / norm : 0;
    if (count == 0) {
        h->rhs[0] = norm;
        s->beta = 1;
        s->alpha = 0;
        return;
    }
    uint last = count - 1;
    global double *column = h->columns[last];
    double lower = column[0], size = norm;
    for (uint i = 0; i < last; ++i) {
        double next = column[i + 1], upper = h->cosines[i] * lower + h->sines[i] * next;
        lower = h->cosines[i] * next - h->sines[i] * lower;
        column[i] = upper;
        size = fmax(size, fabs(upper));
    }
    double length = hypot(lower, norm);
    if (!isfinite(length) || length <= CANCELLED * size) {
        s->status = isfinite(length) ? BREAKDOWN : NOT_FINITE;
        return;
    }
    double cosine = h->cosines[last] = lower / length, sine = h->sines[last] = norm / length;
    column[last] = length;
    h->rhs[count] = -sine * h->rhs[last];
    h->rhs[last] *= cosine;
    s->columns = count;
    s->beta = sine * sine;
    s->alpha = cosine * h->rhs[count];
}

KERNEL append(OUT(double) basis, uint count, OUT(double) w, OUT(double) r, IN(uint) weights, uint n, IN(Scalars) s,
              OUT(double) partials) {
    SUM_SCRATCH(2);
    double sums[2] = {0, 0};
    uint live = LIVE(n);
    EACH_ELEMENT(i, live) {
        double v = s->omega * w[i], next = s->beta * r[i] + s->alpha * v;
        basis[(size_t)count * n + i] = w[i] = v;
        r[i] = next;
        weigh(next, weights[i], sums);
    }
    leave_sums(sums, 2, scratch, partials);
}

KERNEL back_substitute(global Hessenberg *h, IN(Scalars) s) {
    if (ITEM != 0) return;
    for (uint i = s->columns; i-- > 0;) {
        double rest = h->rhs[i];
        for (uint j = i + 1; j < s->columns; ++j) rest -= h->columns[j][i] * h->combination[j];
        h->combination[i] = rest / h->columns[i][i];
    }
}

KERNEL add_combination(IN(double) directions, IN(Hessenberg) h, OUT(double) x, uint n, IN(Scalars) s) {
    EACH_ELEMENT(i, n) x[i] += combined(directions, s->columns, n, i, h);
}
