// Included first in every program.
//
// The host defines the constants that it shares with the kernels, the precision `real`, and the block shape
// ROWS x COLS. Kernels are OpenCL C 1.2; NVIDIA marks the fast paths in PTX, each beside its portable form.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define IN(type) global const type *restrict
#define OUT(type) global type *restrict
#define NONE 0xffffffffu
#define AREA (ROWS * COLS)

#define LOCAL_ID ((uint)get_local_id(0))
#define GROUP_ID ((uint)get_group_id(0))
#define GROUPS ((uint)get_num_groups(0))
#define ITEM get_global_id(0)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)

// The arguments that a host `Pattern` expands to.
#define PATTERN(a) IN(uint) a##_starts, IN(uint) a##_columns, uint a##_rows
#define EACH_ENTRY(a, row, k) for (uint k = a##_starts[row], k##_end = a##_starts[(row) + 1]; k < k##_end; ++k)

// A team is 2^team_bits neighbouring work-items that share a row.
#define TEAM_ROW (ITEM >> team_bits)
#define TEAM_LANE (LOCAL_ID & ((1u << team_bits) - 1))
#define EACH_TEAM_ENTRY(a, row, k) \
    for (uint k = a##_starts[row] + TEAM_LANE, k##_end = a##_starts[(row) + 1]; k < k##_end; k += 1u << team_bits)

// A work-group covers SPAN * GROUP neighbouring elements of a vector.
#define EACH_ELEMENT(i, n) \
    _Pragma("unroll") for (uint i##_turn = 0, i = GROUP_ID * (SPAN * GROUP) + LOCAL_ID; i##_turn < SPAN; \
                           ++i##_turn, i += GROUP) if (i < (n))

// The first place in [low, high) whose column is not below `column`.
uint lower_bound(global const uint *columns, uint low, uint high, uint column) {
    while (low < high) {
        uint middle = low + (high - low) / 2;
        if (columns[middle] < column) low = middle + 1;
        else high = middle;
    }
    return low;
}

// The place of `column` in [low, high), or NONE.
uint find(global const uint *columns, uint low, uint high, uint column) {
    uint k = lower_bound(columns, low, high, column);
    return k < high && columns[k] == column ? k : NONE;
}
#define FIND(a, row, column) find(a##_columns, a##_starts[row], a##_starts[(row) + 1], column)

// The entries of one row that fall to a work-item.
typedef struct {
    uint row, first, end, step;
} Share;
#define EACH_IN(share, k) for (uint k = (share).first; k < (share).end; k += (share).step)

// The host's `Deal`: a team takes each row or, if `team_bits` is NONE, a work-item each entry.
Share dealt(global const uint *starts, uint rows, uint team_bits, size_t item) {
    Share share = {0, 0, 0, 1};
    if (team_bits == NONE) {
        if (item < starts[rows]) share = (Share){lower_bound(starts, 0, rows, item + 1) - 1, item, item + 1, 1};
    } else if (item >> team_bits < rows) {
        uint row = item >> team_bits, team = 1u << team_bits;
        share = (Share){row, starts[row] + (item & (team - 1)), starts[row + 1], team};
    }
    return share;
}
// Declares `row`, and walks the entries that this work-item is dealt.
#define EACH_DEALT(a, k) \
    const Share share = dealt(a##_starts, a##_rows, team_bits, ITEM); \
    const uint row = share.row; \
    EACH_IN(share, k)

// A bijection on 31 bits that looks random.
uint scramble(uint i) {
    i = ((i ^ (i >> 15)) * 0x2c1b3c6du) & 0x7fffffffu;
    i = ((i ^ (i >> 13)) * 0x297a2d39u) & 0x7fffffffu;
    return i ^ (i >> 16);
}

#ifdef NVIDIA
// For matrices, and vectors that are not needed again soon: they should not push the others out of the caches.
uint stream_uint(global const uint *p) {
    uint v;
    asm("ld.global.cs.u32 %0, [%1];" : "=r"(v) : "l"(p));
    return v;
}
int stream_short(global const short *p) {
    int v;
    asm("ld.global.cs.s16 %0, [%1];" : "=r"(v) : "l"(p));
    return v;
}
float stream_float(global const float *p) {
    float v;
    asm("ld.global.cs.f32 %0, [%1];" : "=f"(v) : "l"(p));
    return v;
}
double stream_double(global const double *p) {
    double v;
    asm("ld.global.cs.f64 %0, [%1];" : "=d"(v) : "l"(p));
    return v;
}
void stream_out(global double *p, double v) {
    asm volatile("st.global.cs.f64 [%0], %1;" : : "l"(p), "d"(v));
}
float shift_down_float(float v, uint lanes) {
    asm volatile("shfl.sync.down.b32 %0, %0, %1, 31, 0xffffffff;" : "+f"(v) : "r"(lanes));
    return v;
}
double shift_down_double(double v, uint lanes) {
    float2 halves = as_float2(v);
    return as_double((float2)(shift_down_float(halves.x, lanes), shift_down_float(halves.y, lanes)));
}
#else
#define stream_uint(p) (*(p))
#define stream_short(p) (*(p))
#define stream_float(p) (*(p))
#define stream_double(p) (*(p))
#define stream_out(p, v) (*(p) = (v))
#endif
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

// Sums each of `count` values over the work-group, in a fixed order. Work-item k gets the total of value k.
// `scratch` holds count * GROUP numbers and must not be in use.
double group_sums(const double *values, uint count, local double *scratch) {
    double total = 0;
#ifdef NVIDIA
    for (uint k = 0; k < count; ++k) {
        double v = values[k];
        for (uint lanes = 16; lanes > 0; lanes /= 2) v += shift_down_double(v, lanes);
        if (LOCAL_ID % 32 == 0) scratch[k * (GROUP / 32) + LOCAL_ID / 32] = v;
    }
    SYNC;
    if (LOCAL_ID < count)
        for (uint warp = 0; warp < GROUP / 32; ++warp) total += scratch[LOCAL_ID * (GROUP / 32) + warp];
#else
    for (uint k = 0; k < count; ++k) scratch[k * GROUP + LOCAL_ID] = values[k];
    SYNC;
    if (LOCAL_ID < 16 * count) {
        local double *column = scratch + LOCAL_ID / 16 * GROUP + LOCAL_ID % 16;
        for (uint i = 16; i < GROUP; i += 16) column[0] += column[i];
    }
    SYNC;
    if (LOCAL_ID < count)
        for (uint i = 0; i < 16; ++i) total += scratch[LOCAL_ID * GROUP + i];
#endif
    return total;
}
#ifdef NVIDIA
#define SUM_SCRATCH(count) local double scratch[(count) * (GROUP / 32)]
#else
#define SUM_SCRATCH(count) local double scratch[(count) * GROUP]
#endif

// Leaves this work-group's share of `count` sums: that of sum k at partials[k * GROUPS + GROUP_ID].
void leave_sums(const double *values, uint count, local double *scratch, global double *partials) {
    double total = group_sums(values, count, scratch);
    if (LOCAL_ID < count) partials[(size_t)LOCAL_ID * GROUPS + GROUP_ID] = total;
}

// Leaves the largest of the work-group's values, none of them NaN, at partials[GROUP_ID].
void leave_largest(double value, local double *scratch, global double *partials) {
    scratch[LOCAL_ID] = value;
    SYNC;
    if (LOCAL_ID < 16)
        for (uint i = 16; i < GROUP; i += 16) scratch[LOCAL_ID] = fmax(scratch[LOCAL_ID], scratch[LOCAL_ID + i]);
    SYNC;
    if (LOCAL_ID == 0) {
        for (uint i = 0; i < 16; ++i) value = fmax(value, scratch[i]);
        partials[GROUP_ID] = value;
    }
}
