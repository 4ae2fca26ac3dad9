// The sliced block-ELLPACK layout, shared by the kernels that build and read it.
//
// A matrix is a row of lanes, one per work-item, cut into slices of SLICE. The first `lanes` of them serve the
// ordinary rows, a team each; after them each long row has a whole work-group. A team deals its row's blocks round
// its lanes. Slice s owns slots slice_starts[s] to slice_starts[s + 1], and entry e of the block in slot k of lane l
// lies at (k * AREA + e) * SLICE + l. Padding has the column NONE.
//
// A slice that `short_slices` marks keeps its columns in half the bytes: a short for each lane and slot, counted from a
// base, and after those the base of each slot. Padding is then SHORT_NONE.
//
// `places` names the row of each team, NONE for none. Without it, team i has row i.

#define LANES IN(uint) places, uint rows, ulong lanes, uint team_bits
#define SLICES IN(uint) slice_starts, IN(uchar) short_slices, IN(uint) columns, IN(real) values
#define ELL LANES, SLICES
#define SHORT_NONE (-32768)

typedef struct {
    size_t index;
    uint row, team, member;
} Lane;

Lane locate(size_t index, LANES) {
    Lane lane;
    bool ordinary = index < lanes;
    uint place = ordinary ? index >> team_bits : (lanes >> team_bits) + (index - lanes) / GROUP;
    lane.index = index;
    lane.row = places ? places[place] : place < rows ? place : NONE;
    lane.team = ordinary ? 1u << team_bits : GROUP;
    lane.member = index & (lane.team - 1);
    return lane;
}
#define LOCATE(index) locate(index, places, rows, lanes, team_bits)

// How many slots a lane has in flight: enough to hide the memory's latency, within the registers.
#define BATCH (AREA == 1 ? 4 : AREA <= 4 ? 2 : 1)
#define stream_real JOIN(stream_, real)

#ifdef NVIDIA
#define ROW_SCRATCH local real row_scratch[ROWS * GROUP / 32]
#else
#define ROW_SCRATCH local real row_scratch[ROWS * GROUP]
#endif

// A lane's share of the product of its row and x; or of one of `pieces` parts of the row.
void lane_product(Lane lane, SLICES, global const real *x, uint piece, uint pieces, real *sum) {
    for (uint i = 0; i < ROWS; ++i) sum[i] = 0;
    if (lane.row != NONE) {
        uint first = slice_starts[lane.index / SLICE], width = slice_starts[lane.index / SLICE + 1] - first;
        uint each = (width + pieces - 1) / pieces, from = piece * each, to = min(from + each, width);
        bool is_short = short_slices && short_slices[lane.index / SLICE];
        columns += (size_t)first * SLICE;
        values += (size_t)(first + from) * (AREA * SLICE) + lane.index % SLICE;
        for (uint slot = from; slot < to; slot += BATCH, values += BATCH * AREA * SLICE) {
            uint at[BATCH], left = to - slot, place = slot * SLICE + lane.index % SLICE;
            real block[BATCH][AREA];
#pragma unroll
            for (uint k = 0; k < BATCH; ++k)
#pragma unroll
                for (uint e = 0; e < AREA; ++e) block[k][e] = k < left ? stream_real(values + (k * AREA + e) * SLICE) : 0;
            if (is_short) {
                global const short *offsets = (global const short *)columns + place;
                global const uint *bases = columns + width * (SLICE / 2) + slot;
#pragma unroll
                for (uint k = 0; k < BATCH; ++k) {
                    int offset = k < left ? stream_short(offsets + k * SLICE) : SHORT_NONE;
                    uint base = k < left ? bases[k] : 0;
                    at[k] = offset != SHORT_NONE ? base + offset : NONE;
                }
            } else {
#pragma unroll
                for (uint k = 0; k < BATCH; ++k) at[k] = k < left ? stream_uint(columns + place + k * SLICE) : NONE;
            }
#pragma unroll
            for (uint k = 0; k < BATCH; ++k) {
#pragma unroll
                for (uint j = 0; j < COLS; ++j) {
                    real factor = at[k] != NONE ? x[at[k] * COLS + j] : 0;
#pragma unroll
                    for (uint i = 0; i < ROWS; ++i) sum[i] += block[k][i * COLS + j] * factor;
                }
            }
        }
    }
}
#define LANE_PRODUCT(lane, x, piece, pieces, sum) lane_product(lane, slice_starts, short_slices, columns, values, x, piece, pieces, sum)

// Adds up the shares of each row's lanes. Every work-item of the group must call it; it returns true in the one
// work-item of each row that then holds the result in `sum`.
bool team_sum(Lane lane, real *sum, local real *scratch) {
#ifdef NVIDIA
    for (uint gap = min(lane.team, 32u) / 2; gap > 0; gap /= 2)
        for (uint i = 0; i < ROWS; ++i) sum[i] += JOIN(shift_down_, real)(sum[i], gap);
    if (lane.team == GROUP) {
        if (LOCAL_ID % 32 == 0)
            for (uint i = 0; i < ROWS; ++i) scratch[LOCAL_ID / 32 * ROWS + i] = sum[i];
        SYNC;
        if (LOCAL_ID == 0)
            for (uint warp = 1; warp < GROUP / 32; ++warp)
                for (uint i = 0; i < ROWS; ++i) sum[i] += scratch[warp * ROWS + i];
    }
#else
    for (uint i = 0; i < ROWS; ++i) scratch[i * GROUP + LOCAL_ID] = sum[i];
    SYNC;
    if (lane.member == 0)
        for (uint other = 1; other < lane.team; ++other)
            for (uint i = 0; i < ROWS; ++i) sum[i] += scratch[i * GROUP + LOCAL_ID + other];
#endif
    return lane.member == 0 && lane.row != NONE;
}

// Row i of a square block times v.
real block_row_times(global const real *block, uint i, const real *v) {
    real sum = 0;
    for (uint j = 0; j < ROWS; ++j) sum += block[i * ROWS + j] * v[j];
    return sum;
}
