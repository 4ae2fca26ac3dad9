// The fused vector updates and the scalar steps of CG and BiCGStab.

// The host's `Step`.
enum { CHECK, CONJUGATE, CHECK_CONJUGATE, CURVATURE, SHADOW, ALPHA, OMEGA, CHECK_SHADOW };

void check(Scalars *s, double plain, double scaled) {
    s->iteration += 1;
    s->residual = isnan(plain + scaled) ? INFINITY : sqrt(fmax(plain, scaled));
    if (s->residual <= s->milestone / 2) {
        s->milestone = s->residual;
        s->milestone_at = s->iteration;
    }
    if (s->residual <= s->target) s->status = CONVERGED;
    if (isinf(s->residual)) s->status = NOT_FINITE;
}

void conjugate(Scalars *s, double rho) {
    if (s->status != RUNNING) return;
    s->beta = s->rho != 0 ? rho / s->rho : 0;
    s->rho = rho;
    if (rho == 0) s->status = BREAKDOWN;
}

// Whether a product of two vectors of these norms is rounding noise.
bool vanishes(double product, double norm, double other_norm) {
    return fabs(product) <= ORTHOGONAL * norm * other_norm;
}

void take_step(Scalars *s, uint step, local const double *sums) {
    if (step == SHADOW && s->status == BREAKDOWN) s->status = RUNNING;
    if (s->status != RUNNING) return;
    if (step == CHECK || step == CHECK_CONJUGATE || step == CHECK_SHADOW) {
        check(s, sums[0], sums[1]);
    } else if (!isfinite(sums[0] + sums[1])) {
        s->status = NOT_FINITE;
    }
    if (s->status != RUNNING) return;
    if (step == CONJUGATE) conjugate(s, sums[0]);
    if (step == CHECK_CONJUGATE) conjugate(s, sums[2]);
    if (step == CURVATURE) {
        if (sums[0] > 0) s->alpha = s->rho / sums[0];
        else s->status = INDEFINITE;
    }
    if (step == SHADOW) {
        s->rho = sums[0];
        s->shadow_norm = sqrt(sums[1]);
        s->beta = 0;
    }
    if (step == ALPHA) {
        if (vanishes(sums[0], sqrt(sums[1]), s->shadow_norm)) s->status = BREAKDOWN;
        else s->alpha = s->rho / sums[0];
    }
    if (step == OMEGA) {
        // The best omega may be zero, which would end the recurrence; any other one lets it go on.
        if (sums[1] == 0) s->omega = 0;
        else if (vanishes(sums[0], sqrt(sums[1]), sqrt(sums[2]))) s->omega = sqrt(sums[2] / sums[1]) / 2;
        else s->omega = sums[0] / sums[1];
    }
    if (step == CHECK_SHADOW) {
        if (s->omega == 0 || vanishes(sums[2], sqrt(sums[3]), s->shadow_norm)) {
            s->status = BREAKDOWN;
        } else {
            s->beta = sums[2] / s->rho * (s->alpha / s->omega);
            s->rho = sums[2];
        }
    }
}

// One work-group finishes `count` sums and takes a step with them.
KERNEL scalar_step(uint step, IN(double) partials, uint groups, uint count, global Scalars *scalars) {
    SUM_SCRATCH(4);
    local double sums[4];
    double shares[4];
    Scalars s;
    if (LOCAL_ID == 0) s = *scalars;
    shares_of(partials, groups, count, shares);
    double total = group_sums(shares, 4, scratch);
    if (LOCAL_ID < 4) sums[LOCAL_ID] = total;
    SYNC;
    if (LOCAL_ID == 0) {
        uint before = s.iteration;
        take_step(&s, step, sums);
        if (s.iteration != before) RECENT_RESIDUALS(scalars)[s.iteration % RECENT] = s.residual;
        *scalars = s;
    }
}

// Each work-group finishes one sum, for the host to add to those of other ranks.
KERNEL finish_sums(IN(double) partials, uint groups, OUT(double) totals) {
    SUM_SCRATCH(1);
    double share = 0;
    for (uint group = LOCAL_ID; group < groups; group += GROUP) share += partials[(size_t)GROUP_ID * groups + group];
    leave_sums(&share, 1, scratch, totals);
}

KERNEL dots(global const double *v, global const double *w, uint n, OUT(double) partials) {
    SUM_SCRATCH(3);
    double sums[3] = {0, 0, 0};
    EACH_ELEMENT(i, n) {
        sums[0] += v[i] * w[i];
        sums[1] += v[i] * v[i];
        sums[2] += w[i] * w[i];
    }
    leave_sums(sums, 3, scratch, partials);
}

// z is given as two factors, of which one may be absent.
#define Z(i) ((z_single ? z_single[i] : 1.0) * (z_double ? z_double[i] : 1.0))

KERNEL preconditioned_dot(IN(float) z_single, global const double *z_double, global const double *r, uint n,
                          OUT(double) partials) {
    SUM_SCRATCH(1);
    double sum = 0;
    EACH_ELEMENT(i, n) sum += Z(i) * r[i];
    leave_sums(&sum, 1, scratch, partials);
}

// p = z + beta p. A beta of zero starts afresh, whatever p held.
KERNEL extend_direction(IN(float) z_single, IN(double) z_double, OUT(double) p, uint n, IN(Scalars) s) {
    double beta = s->beta;
    EACH_ELEMENT(i, n) p[i] = Z(i) + (beta != 0 ? beta * p[i] : 0);
}

// x += alpha p, r -= alpha q
KERNEL advance(IN(double) p, IN(double) q, IN(float) d, OUT(double) x, OUT(double) r, IN(uint) weights, uint n,
               IN(Scalars) s, OUT(double) partials) {
    SUM_SCRATCH(3);
    double alpha = s->alpha, sums[3] = {0, 0, 0};
    n = LIVE(n);
    EACH_ELEMENT(i, n) {
        double next = r[i] - alpha * stream_double(q + i);
        weigh(next, stream_uint(weights + i), sums);
        stream_out(x + i, stream_double(x + i) + alpha * p[i]);
        r[i] = next;
        if (d) sums[2] += next * (d[i] * next);
    }
    leave_sums(sums, 3, scratch, partials);
}

// p = r + beta (p - omega v); given d, also z = d p
KERNEL bend_direction(IN(double) r, IN(double) v, OUT(double) p, IN(float) d, OUT(double) z, uint n, IN(Scalars) s) {
    double beta = s->beta, omega = s->omega;
    EACH_ELEMENT(i, n) {
        double next = r[i] + (beta != 0 ? beta * (p[i] - omega * v[i]) : 0);
        if (d) z[i] = d[i] * next;
        p[i] = next;
    }
}

// r -= alpha v; given d, also z = d r
KERNEL half_step(IN(double) v, OUT(double) r, IN(float) d, OUT(double) z, uint n, IN(Scalars) s) {
    double alpha = s->alpha;
    n = LIVE(n);
    EACH_ELEMENT(i, n) {
        double next = r[i] - alpha * v[i];
        if (d) z[i] = d[i] * next;
        r[i] = next;
    }
}

// x += alpha direction + omega correction, r -= omega image
KERNEL full_step(IN(double) direction, IN(double) correction, IN(double) image, IN(double) shadow, OUT(double) x,
                 OUT(double) r, IN(uint) weights, uint n, IN(Scalars) s, OUT(double) partials) {
    SUM_SCRATCH(4);
    double alpha = s->alpha, omega = s->omega, sums[4] = {0, 0, 0, 0};
    n = LIVE(n);
    EACH_ELEMENT(i, n) {
        double next = r[i] - omega * stream_double(image + i);
        double step = alpha * stream_double(direction + i) + omega * stream_double(correction + i);
        weigh(next, stream_uint(weights + i), sums);
        sums[2] += shadow[i] * next;
        stream_out(x + i, stream_double(x + i) + step);
        r[i] = next;
        sums[3] += next * next;
    }
    leave_sums(sums, 4, scratch, partials);
}
