// Passes that sum up each row. A work-item takes a row, but each of the `long_count` rows of over LONG_ROW entries
// has one of the first work-groups.

#define LONG_ROWS IN(uint) long_rows, uint long_count
#define IS_LONG (GROUP_ID < long_count)
#define SHORT_ROW_ITEM (ITEM - (size_t)long_count * GROUP)

// The row is NONE where there is nothing to do.
Share share_of_row(global const uint *starts, uint rows, LONG_ROWS) {
    Share share = {NONE, 0, 0, 1};
    if (!IS_LONG && SHORT_ROW_ITEM >= rows) return share;
    uint row = IS_LONG ? long_rows[GROUP_ID] : SHORT_ROW_ITEM, first = starts[row], end = starts[row + 1];
    if (IS_LONG) return (Share){row, first + LOCAL_ID, end, GROUP};
    return end - first <= LONG_ROW ? (Share){row, first, end, 1} : share;
}
#define SHARE_OF_ROW(a) share_of_row(a##_starts, a##_rows, long_rows, long_count)

// Neighbouring work-items read far apart, so each must take what it needs of a cache line at once, by unrolling.
#if defined(NVIDIA) && AREA == 1
#define UNROLLED _Pragma("unroll 4")
#else
#define UNROLLED
#endif
#define EACH_OF_ROW(share, k) \
    UNROLLED for (uint k = (share).first, left = IS_LONG ? ((share).end - k + GROUP - 1) / GROUP : (share).end - k; left > 0; \
                  --left, k += (share).step)

// Whether this work-item gets the row's totals.
#define LEADS(share) ((share).row != NONE && (!IS_LONG || LOCAL_ID == 0))

// The sum or the largest of the values of all who share the row. Every work-item of the group must call it.
double over_row(double value, bool largest, uint long_count, local double *scratch) {
    if (IS_LONG) scratch[LOCAL_ID] = value;
    SYNC;
    if (IS_LONG && LOCAL_ID == 0)
        for (uint i = 1; i < GROUP; ++i) value = largest ? fmax(value, scratch[i]) : value + scratch[i];
    SYNC;
    return value;
}
#define ROW_SUM(value) over_row(value, false, long_count, scratch)
#define ROW_LARGEST(value) over_row(value, true, long_count, scratch)
