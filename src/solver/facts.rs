//! What is known of a matrix.

use serde::Serialize;

/// The signs on a matrix's diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Signs {
    /// All are positive.
    Positive,
    /// All are negative.
    Negative,
    /// There are both, but no zero.
    Mixed,
    /// Some are zero or not stored.
    WithZeros,
}

/// What the automatic plan knows of a matrix. A complex one is described in its real form.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Facts {
    /// The number of rows.
    pub rows: usize,
    /// The number of stored entries.
    pub entries: usize,
    /// Whether mirrored entries agree to 1e-12·√|aᵢᵢaⱼⱼ|.
    pub symmetric: bool,
    /// The signs on the diagonal.
    pub diagonal: Signs,
    /// The edge of the blocks.
    pub block: usize,
    /// The place of pressure in a block, if it looks like a reservoir Jacobian.
    pub pressure: Option<usize>,
    /// Whether its numbering has so little locality that the rows are renumbered.
    pub scattered: bool,
    /// The binary orders of magnitude between the smallest and the largest row.
    pub spread: u32,
    /// About how many steps along entries lead from the first unknown to the last.
    pub depth: usize,
    /// A row's sum over its largest entry, on average. The smaller it is, the longer a smooth error lasts.
    /// A GPU's plan knows it only of a small matrix.
    pub leak: Option<f64>,
    /// The share of a row's couplings that is not in its strongest on each side of the diagonal, on average. Only the
    /// plan of one CPU process asks for it.
    pub across_lines: Option<f64>,
    /// Whether some row is a hundred times as long as the mean one.
    pub hubs: bool,
}

/// A large cube, for tests to vary.
#[cfg(test)]
pub const POISSON: Facts = Facts {
    rows: 1 << 20,
    entries: 7 << 20,
    symmetric: true,
    diagonal: Signs::Positive,
    block: 1,
    pressure: None,
    scattered: false,
    spread: 0,
    depth: 100,
    leak: None,
    across_lines: None,
    hubs: false,
};
