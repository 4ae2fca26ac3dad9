//! Random numbers that depend only on their position, so that threads may draw them in any order.

/// The number at `index` in the SplitMix64 sequence that starts from `seed`.
#[inline]
pub(crate) fn hash(seed: u64, index: u64) -> u64 {
    let mut bits = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A number drawn evenly from [0, 1).
pub(crate) fn uniform(seed: u64, index: usize) -> f64 {
    (hash(seed, index as u64) >> 11) as f64 / (1u64 << 53) as f64
}
