// Triangular solves. The rows of a stage do not touch each other; a launch takes one stage or, in a single
// work-group, several small ones. Work-groups from `ordinary_groups` on take the long rows from `first_long` on.

#define BATCH_OF_STAGES IN(uint) stage_starts, uint first_stage, uint stages, uint ordinary_groups, uint first_long

Lane lane_in_stage(uint stage, IN(uint) stage_starts, uint ordinary_groups, uint first_long, LANES) {
    if (GROUP_ID >= ordinary_groups) return LOCATE(lanes + (size_t)(first_long + GROUP_ID - ordinary_groups) * GROUP + LOCAL_ID);
    // Starting on a slice's edge keeps the loads of neighbouring work-items together.
    size_t first = (size_t)stage_starts[stage] << team_bits, end = (size_t)stage_starts[stage + 1] << team_bits;
    size_t index = first / SLICE * SLICE + ITEM;
    Lane lane = LOCATE(index < end ? index : LOCAL_ID);
    if (index < first || index >= end) lane.row = NONE;
    return lane;
}
#define LANE_IN_STAGE(stage) lane_in_stage(stage, stage_starts, ordinary_groups, first_long, places, rows, lanes, team_bits)

#define ROW_PRODUCT(lane, x, sum) (LANE_PRODUCT(lane, x, 0, 1, sum), team_sum(lane, sum, row_scratch))

// y = (I + L)^-1 r
KERNEL forward(ELL, BATCH_OF_STAGES, IN(uint) sources, IN(real) r, global real *y) {
    ROW_SCRATCH;
    for (uint done = 0; done < stages; ++done) {
        Lane lane = LANE_IN_STAGE(first_stage + done);
        real sum[ROWS], given[ROWS];
        // Loaded first, so that the wait for it overlaps the product.
        if (lane.row != NONE)
            for (uint i = 0; i < ROWS; ++i) given[i] = r[(sources ? sources[lane.row] : lane.row) * ROWS + i];
        if (ROW_PRODUCT(lane, y, sum))
            for (uint i = 0; i < ROWS; ++i) y[lane.row * ROWS + i] = given[i] - sum[i];
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
}

// y = (D + U)^-1 y, copied to z
KERNEL backward(ELL, BATCH_OF_STAGES, IN(real) pivots, IN(uint) targets, global real *y, OUT(real) z) {
    ROW_SCRATCH;
    for (uint left = stages; left > 0; --left) {
        Lane lane = LANE_IN_STAGE(first_stage + left - 1);
        real sum[ROWS];
        uint target = lane.row != NONE && targets ? targets[lane.row] : lane.row;
        if (ROW_PRODUCT(lane, y, sum)) {
            for (uint i = 0; i < ROWS; ++i) sum[i] = y[lane.row * ROWS + i] - sum[i];
            for (uint i = 0; i < ROWS; ++i)
                z[target * ROWS + i] = y[lane.row * ROWS + i] = block_row_times(pivots + (size_t)lane.row * AREA, i, sum);
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
}
