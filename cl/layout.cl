// Builds the block-ELLPACK form of a block CSR matrix.

// The host's `Part`.
enum { ALL, LOWER, UPPER };

// A part, and the first ghost column or NONE.
#define HELD uint part, uint ghosts_from

// Where the wanted part of a row starts and ends.
uint2 row_span(PATTERN(a), HELD, uint row) {
    if (row == NONE) return (uint2)(0, 0);
    uint first = a_starts[row], end = a_starts[row + 1];
    if (ghosts_from != NONE) end = lower_bound(a_columns, first, end, ghosts_from);
    if (part == LOWER) end = lower_bound(a_columns, first, end, row);
    if (part == UPPER) first = lower_bound(a_columns, first, end, row + 1);
    return (uint2)(first, end);
}
#define ROW_SPAN(row) row_span(a_starts, a_columns, a_rows, part, ghosts_from, row)

// Places the rows of each window of GROUP, longest first if `sort`. Rows longer than `limit` get no place.
KERNEL place_rows(PATTERN(a), uint limit, uint sort, OUT(uint) places) {
    local uint keys[GROUP];
    uint row = ITEM, length = row < a_rows ? a_starts[row + 1] - a_starts[row] : NONE;
    uint key = (length <= limit ? min(length + 1, NONE / GROUP) : 0) * GROUP + GROUP - 1 - LOCAL_ID;
    keys[LOCAL_ID] = key;
    SYNC;
    uint rank = LOCAL_ID;
    if (sort) {
        rank = 0;
        for (uint other = 0; other < GROUP; ++other) rank += keys[other] > key;
    }
    places[GROUP_ID * GROUP + rank] = length <= limit ? row : NONE;
}

KERNEL slice_widths(PATTERN(a), HELD, LANES, OUT(uint) widths) {
    local uint widest[GROUP / SLICE];
    if (LOCAL_ID % SLICE == 0) widest[LOCAL_ID / SLICE] = 0;
    SYNC;
    Lane lane = LOCATE(ITEM);
    uint2 span = ROW_SPAN(lane.row);
    atomic_max(widest + LOCAL_ID / SLICE, (span.y - span.x + lane.team - 1) / lane.team);
    SYNC;
    if (LOCAL_ID % SLICE == 0) widths[ITEM / SLICE] = widest[LOCAL_ID / SLICE];
}

// Walks a lane's slots; k is the block that belongs in each, if it is below span.y.
#define EACH_SLOT(slot, first, end, k) \
    Lane lane = LOCATE(ITEM); \
    uint2 span = ROW_SPAN(lane.row); \
    for (size_t slot = first, k = span.x + lane.member; slot < end; ++slot, k += lane.team)

// Given a `width` for all slices, it also writes their starts.
KERNEL pack_columns(PATTERN(a), HELD, LANES, uint width, global uint *slice_starts, OUT(uint) columns) {
    uint slice = ITEM / SLICE, first = width ? slice * width : slice_starts[slice];
    uint end = width ? first + width : slice_starts[slice + 1];
    if (width && ITEM == 0) slice_starts[0] = 0;
    if (width && LOCAL_ID % SLICE == 0) slice_starts[slice + 1] = end;
    EACH_SLOT(slot, first, end, k) columns[slot * SLICE + LOCAL_ID % SLICE] = k < span.y ? a_columns[k] : NONE;
}

// The first column of a slot that is not padding.
uint slot_base(global const uint *slot) {
    uint lane = 0;
    while (lane < SLICE - 1 && slot[lane] == NONE) ++lane;
    return slot[lane];
}

// Copies the columns, in the short form for each slice whose columns allow it.
KERNEL shorten_columns(IN(uint) slice_starts, IN(uint) wide, global uint *columns, OUT(uchar) short_slices) {
    local uint too_far[GROUP / SLICE];
    uint lane = LOCAL_ID % SLICE, first = slice_starts[ITEM / SLICE], width = slice_starts[ITEM / SLICE + 1] - first;
    wide += (size_t)first * SLICE;
    columns += (size_t)first * SLICE;
    if (lane == 0) too_far[LOCAL_ID / SLICE] = 0;
    SYNC;
    bool fits = true;
    for (uint slot = 0; slot < width; ++slot) {
        uint column = wide[slot * SLICE + lane];
        fits &= column == NONE || abs_diff(column, slot_base(wide + slot * SLICE)) < -SHORT_NONE;
    }
    if (!fits) atomic_max(too_far + LOCAL_ID / SLICE, 1u);
    SYNC;
    bool is_short = !too_far[LOCAL_ID / SLICE];
    if (lane == 0) short_slices[ITEM / SLICE] = is_short;
    for (uint slot = 0; slot < width; ++slot) {
        uint column = wide[slot * SLICE + lane], base = slot_base(wide + slot * SLICE);
        if (!is_short) columns[slot * SLICE + lane] = column;
        if (is_short) ((global short *)columns)[slot * SLICE + lane] = column != NONE ? (int)(column - base) : SHORT_NONE;
        if (is_short && lane == 0) columns[width * (SLICE / 2) + slot] = base;
    }
}

KERNEL pack_values(PATTERN(a), IN(double) blocks, HELD, LANES, IN(uint) slice_starts, OUT(real) values) {
    EACH_SLOT(slot, slice_starts[ITEM / SLICE], slice_starts[ITEM / SLICE + 1], k)
        for (uint e = 0; e < AREA; ++e)
            values[(slot * AREA + e) * SLICE + LOCAL_ID % SLICE] = k < span.y ? blocks[k * AREA + e] : 0;
}
