//! The kernel families outside the Krylov loops, one small trait each.

use std::ops::Range;
use std::sync::Arc;

use super::{Bsr, Buf, Diagonal, Element, Ell, Factors, Frame, Memory, Part, Pattern, Real, Scaling, Stages};
use crate::Result;

/// A row whose diagonal is this many times its other entries only fixes its unknown.
pub const PENALTY: f64 = 1e12;
/// Mirrored entries count as equal within this share of √|aᵢᵢaⱼⱼ|.
pub const ASYMMETRY: f64 = 1e-12;
/// A difference below this share of its terms is rounding noise, and no pivot.
pub const CANCELLED: f64 = 1e-14;
/// A row whose other entries sum to less than this share of its diagonal needs no coarse level.
pub const DOMINATED: f64 = 0.05;
/// Two vectors whose cosine is below this count as orthogonal.
pub const ORTHOGONAL: f64 = f64::EPSILON;
/// A near-null vector with less than this share outside the span of the others counts as dependent.
pub const DEPENDENT: f64 = 1e-10;
/// How many aggregates a row weighs before it joins one.
pub const CANDIDATES: usize = 6;
/// The mean number of rows in a cluster.
pub const CLUSTER: usize = 128;
/// How many edges away from its seed a cluster grows.
pub const CLUSTER_REACH: usize = 12;

/// Plain operations on vectors.
pub trait Vectors: Memory {
    /// Rounds or widens each element.
    fn convert<S: Real, T: Real>(&self, from: &Buf<Self, S>, to: &mut Buf<Self, T>) -> Result<()>;
    /// The blocks of `width` elements that `indices` names. An element consists of 32-bit words.
    fn gather<T: Element>(&self, from: &Buf<Self, T>, indices: &Buf<Self, u32>, width: usize) -> Result<Buf<Self, T>>;
    /// A part of a repeatable sequence of values in (−1, 1).
    fn noise<T: Real>(&self, part: Range<usize>, seed: u32) -> Result<Buf<Self, T>>;
    /// The largest magnitude; infinite if any element is not finite.
    fn largest(&self, x: &Buf<Self>) -> Result<f64>;
    /// Σxᵢ².
    fn square_sum<T: Real>(&self, x: &Buf<Self, T>) -> Result<f64>;
    /// Brings a residual of the user's system, times 2^`shift`, into a frame. Rows that pad the last block get zero.
    fn enter(&self, frame: &Frame<Self>, shift: i32, r: &Buf<Self>, to: &mut Buf<Self>) -> Result<()>;
    /// Adds a correction found in a frame, times 2^`shift`, to the user's x.
    fn leave(&self, frame: &Frame<Self>, shift: i32, correction: &Buf<Self>, x: &mut Buf<Self>) -> Result<()>;
}

/// What the stopping rule and the scaling need to know of each row of the user's matrix.
pub struct Rows<B: Memory> {
    /// The largest modulus; 1 for an empty row.
    pub largest: Buf<B>,
    pub diagonal: Buf<B>,
    /// 1 where the row only fixes its unknown, else 0.
    pub fixed: Buf<B, u8>,
}

/// What one pass over the user's matrix shows. Each field is a maximum over the rows, and flags are 0 or 1.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Survey {
    pub positive_diagonal: u32,
    pub negative_diagonal: u32,
    pub zero_diagonal: u32,
    pub fixed_row: u32,
    pub empty_row: u32,
    pub not_finite: u32,
    /// `BIAS` plus the binary exponent of the largest row.
    pub high: u32,
    /// `BIAS` minus the binary exponent of the smallest row that is not empty.
    pub low: u32,
}

impl Survey {
    /// Makes every exponent of an f64 positive.
    pub const BIAS: i32 = 2048;

    /// The binary exponents of the smallest and the largest row.
    pub fn exponents(&self) -> (i32, i32) {
        if self.high == 0 { (0, 0) } else { (Self::BIAS - self.low as i32, self.high as i32 - Self::BIAS) }
    }
}

/// b − Ax two ways, and the size of its terms.
pub struct Residual<B: Memory> {
    /// Summed in f64.
    pub plain: Buf<B>,
    /// Summed in compensated arithmetic.
    pub exact: Buf<B>,
    /// |A||x|.
    pub magnitude: Buf<B>,
    /// The componentwise backward error.
    pub backward_error: f64,
}

/// A number for each test of the stopping rule: plain and row-scaled, then both without the rows that are fixed.
pub type PerTest = [f64; 4];

/// Passes over the user's own matrix, which has 1×1 blocks.
pub trait Analysis: Memory {
    /// With `complex`, each pair of entries is one number.
    fn survey(&self, a: &Bsr<Self>, complex: bool) -> Result<(Rows<Self>, Survey)>;
    /// `diagonal` has a value for each column.
    fn is_symmetric(&self, a: &Bsr<Self>, diagonal: &Buf<Self>) -> Result<bool>;
    /// Exponents for rows and columns that bring the diagonal (if `symmetric`) or each one's largest entry near 1.
    /// An unknown whose row and column are both small gets half of its scaling from each.
    fn equilibrate(&self, a: &Bsr<Self>, rows: &Rows<Self>, symmetric: bool) -> Result<[Buf<Self, i32>; 2]>;
    fn residual(&self, a: &Bsr<Self>, b: &Buf<Self>, x: &Buf<Self>) -> Result<Residual<Self>>;
    /// bᵢ / aᵢᵢ in the rows that are fixed, and zero elsewhere.
    fn fixed_unknowns(&self, rows: &Rows<Self>, b: &Buf<Self>) -> Result<Buf<Self>>;
    /// The squared norms of `scale`·v.
    fn square_norms(&self, rows: &Rows<Self>, v: &Buf<Self>, scale: f64) -> Result<PerTest>;
    /// Fills `weights` so that the two weighted norms of a residual that entered `frame` with `shift` estimate its
    /// plain and row-scaled norms over `limits`. Each word packs the upper halves of two f32.
    fn monitor_weights(
        &self,
        rows: &Rows<Self>,
        frame: &Frame<Self>,
        shift: i32,
        limits: PerTest,
        weights: &mut Buf<Self, u32>,
    ) -> Result<()>;
}

/// Operations that make one pattern from others.
pub trait Patterns: Memory {
    /// The blocks of edge `block` that hold an entry, and every diagonal block.
    fn blocked(&self, a: &Pattern<Self>, block: usize) -> Result<Pattern<Self>>;
    /// The entries in these columns.
    fn columns_within(&self, a: &Pattern<Self>, columns: Range<usize>) -> Result<Pattern<Self>>;
    /// The rows with an entry in this column or a later one.
    fn rows_reaching(&self, a: &Pattern<Self>, column: usize) -> Result<Vec<u32>> {
        let starts = self.download(&self.columns_within(a, column..a.cols)?.starts)?;
        Ok((0..).zip(starts.windows(2)).filter(|(_, ends)| ends[0] < ends[1]).map(|(row, _)| row).collect())
    }
    /// One entry in each row, in the column that `map` gives; none where it says `NONE`.
    fn pattern_of_map(&self, map: &Buf<Self, u32>, cols: usize) -> Result<Pattern<Self>>;
    fn transposed(&self, a: &Pattern<Self>) -> Result<Pattern<Self>>;
    /// Row and column i of the result are row and column `order[i]`.
    fn permuted(&self, a: &Pattern<Self>, order: &Buf<Self, u32>) -> Result<Pattern<Self>>;
    /// The pattern of AB, or nothing if it has more than `limit` entries. Rows that `mask` maps to `NONE` stay empty.
    fn product_pattern(
        &self,
        a: &Pattern<Self>,
        b: &Pattern<Self>,
        mask: Option<&Buf<Self, u32>>,
        limit: usize,
    ) -> Result<Option<Pattern<Self>>>;
    /// Labels each row with one of ⌈rows / `CLUSTER`⌉ clusters of neighbours.
    fn clusters(&self, a: &Pattern<Self>) -> Result<Buf<Self, u32>>;
}

/// Where a new matrix finds its blocks in an old one.
pub enum Origin<'a, B: Memory> {
    Same,
    Transposed,
    Permuted(&'a Buf<B, u32>),
}

/// Operations that fill a pattern with values.
pub trait Conversion: Memory {
    /// The scaled entries of a scalar matrix in blocks. Rows that pad the last block get a unit diagonal.
    fn block_values(
        &self,
        a: &Bsr<Self>,
        scaling: &Scaling<Self>,
        to: &Pattern<Self>,
        block: usize,
    ) -> Result<Buf<Self>>;
    fn moved_values(&self, a: &Bsr<Self>, origin: Origin<Self>, to: &Pattern<Self>) -> Result<Buf<Self>>;
    /// The values of AB; `to` holds each of its rows whole or not at all.
    fn product_values(&self, a: &Bsr<Self>, b: &Bsr<Self>, to: &Pattern<Self>) -> Result<Buf<Self>>;
    /// Adds the blocks of A to the `values` of a pattern that holds them all.
    fn add_values(&self, a: &Bsr<Self>, to: &Pattern<Self>, values: &mut Buf<Self>) -> Result<()>;
    /// A layout for working on one of `stages` parts of the rows at a time.
    fn staged_layout(&self, a: &Pattern<Self>, part: Part, stages: usize) -> Result<Arc<Self::Layout>>;
    fn layout(&self, a: &Pattern<Self>, part: Part) -> Result<Arc<Self::Layout>> {
        self.staged_layout(a, part, 1)
    }
    /// The matrix in a layout made from its pattern.
    fn pack<T: Real>(&self, a: &Bsr<Self>, layout: &Arc<Self::Layout>) -> Result<Ell<Self, T>>;
}

/// Diagonals and block diagonals.
pub trait Diagonals: Memory {
    /// The diagonal blocks, or with `points` the diagonal entries. Absent ones are zero.
    fn diagonal(&self, a: &Bsr<Self>, points: bool) -> Result<Diagonal<Self>>;
    /// Inverts each block, with row exchanges. A vanishing pivot is replaced by the size of its row.
    fn invert(&self, d: &mut Diagonal<Self>) -> Result<()>;
    /// y = d∘x.
    fn apply_points(&self, d: &Buf<Self, f32>, x: &Buf<Self>, y: &mut Buf<Self>) -> Result<()>;
    /// y = ωDx.
    fn apply_diagonal<T: Real>(
        &self,
        d: &Diagonal<Self, T>,
        omega: f64,
        x: &Buf<Self, T>,
        y: &mut Buf<Self, T>,
    ) -> Result<()>;
}

/// One step of damped block Jacobi on Ax = b.
pub struct Jacobi<'a, B: Memory, T: Real> {
    pub inverse: &'a Diagonal<B, T>,
    pub omega: f64,
    pub b: &'a Buf<B, T>,
}

/// Products of a block-ELLPACK matrix with a vector.
pub trait Products: Memory {
    /// y = Ax.
    fn multiply<T: Real>(&self, a: &Ell<Self, T>, x: &Buf<Self, T>, y: &mut Buf<Self, T>) -> Result<()>;
    /// y += αAx.
    fn multiply_add<T: Real>(&self, alpha: f64, a: &Ell<Self, T>, x: &Buf<Self, T>, y: &mut Buf<Self, T>)
    -> Result<()>;
    /// y = b − Ax.
    fn defect<T: Real>(&self, a: &Ell<Self, T>, x: &Buf<Self, T>, b: &Buf<Self, T>, y: &mut Buf<Self, T>)
    -> Result<()>;
    /// b = Ax and y = ωD⁻¹b: a restriction, and the first sweep of the level below.
    fn restrict<T: Real>(
        &self,
        a: &Ell<Self, T>,
        x: &Buf<Self, T>,
        damped: (&Diagonal<Self, T>, f64),
        b: &mut Buf<Self, T>,
        y: &mut Buf<Self, T>,
    ) -> Result<()>;
    /// Adds block row i of αAx to block `targets[i]` of y, times that block of a diagonal if there is one. No target
    /// may repeat.
    fn scatter_add<T: Real>(
        &self,
        factor: (f64, Option<&Diagonal<Self, T>>),
        a: &Ell<Self, T>,
        x: &Buf<Self, T>,
        targets: &Buf<Self, u32>,
        y: &mut Buf<Self, T>,
    ) -> Result<()>;
    /// y = k₀x + k₁y + ωD⁻¹(b − Ax), where a term whose factor in `keep` is zero is not read.
    fn recur<T: Real>(
        &self,
        a: &Ell<Self, T>,
        step: Jacobi<Self, T>,
        keep: [f64; 2],
        x: &Buf<Self, T>,
        y: &mut Buf<Self, T>,
    ) -> Result<()>;
    /// y = Ax, with the sums y·w, y·y and w·w; without `w`, only y·x.
    fn multiply_dots(
        &self,
        a: &Ell<Self>,
        x: &Buf<Self>,
        y: &mut Buf<Self>,
        w: Option<&Buf<Self>>,
        sums: &mut Self::Sums,
    ) -> Result<()>;
}

/// Incomplete factorisation and triangular solves.
pub trait Triangles: Memory {
    /// Block ILU0 of a matrix that stores its diagonal: L and U in its pattern, with D⁻¹ on the diagonal.
    fn factorise(&self, a: &Bsr<Self>, stages: &Stages<Self>) -> Result<Bsr<Self>>;
    /// The right sides of the equations that define those factors, evaluated at `factors`.
    fn refine_factors(&self, a: &Bsr<Self>, factors: &Buf<Self>) -> Result<Buf<Self>>;
    /// z = (D + U)⁻¹(I + L)⁻¹r, by way of `work`.
    fn substitute<T: Real>(
        &self,
        factors: &Factors<Self, T>,
        r: &Buf<Self, T>,
        work: &mut Buf<Self, T>,
        z: &mut Buf<Self, T>,
    ) -> Result<()>;
}

/// What makes a connection strong.
#[derive(Clone, Copy)]
pub struct Strength {
    /// The least share of √(maxᵢ·maxⱼ), the rows' strongest connections.
    pub threshold: f32,
    /// Whether aⱼᵢ need not be looked up.
    pub symmetric: bool,
    /// Longer rows have no strong connection: they would fill the coarse levels.
    pub longest: usize,
}

/// The side of A on which D⁻¹ stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

/// The steps of smoothed aggregation.
pub trait Coarsening: Memory {
    /// The strong connections and the diagonal, which A must store.
    fn strong_graph(&self, a: &Bsr<Self>, strength: Strength) -> Result<Pattern<Self>>;
    /// The blocks of A on `graph`, with the others added to the diagonal; zero in a row that has no neighbour there.
    fn filtered_values(&self, a: &Bsr<Self>, graph: &Pattern<Self>) -> Result<Buf<Self>>;
    /// The aggregate of each row of a filtered matrix, `NONE` if it has no neighbour, and the number of aggregates.
    /// They do not reach into ghost columns. Their roots form a distance-2 independent set that prefers large diagonals.
    fn aggregate(&self, filtered: &Bsr<Self>) -> Result<(Buf<Self, u32>, usize)>;
    /// Each block of D⁻¹ over the ∞-norm of its block row of D⁻¹A, counting the other blocks as at least the diagonal
    /// one. With it in place of D⁻¹, the spectral radius of D⁻¹A is at most 1.
    fn bounded_inverse(&self, a: &Bsr<Self>, inverse: &Diagonal<Self>) -> Result<Diagonal<Self>>;
    /// The values of I − ωD⁻¹A or I − ωAD⁻¹, for an A that stores its diagonal.
    fn jacobi_values(&self, a: &Bsr<Self>, inverse: &Diagonal<Self>, omega: f64, side: Side) -> Result<Buf<Self>>;
    /// The values of `count` identity blocks.
    fn identity_blocks(&self, count: usize, edge: usize) -> Result<Buf<Self>>;
    /// QR of the near-null vectors within each aggregate. `modes` has one block of `shape` for each row of
    /// `tentative`, and `members` is its transpose. Returns the values of `tentative` and the coarse modes.
    fn orthonormalise(
        &self,
        tentative: &Pattern<Self>,
        members: &Pattern<Self>,
        modes: &Buf<Self>,
        shape: super::Shape,
    ) -> Result<[Buf<Self>; 2]>;
}

/// The pressure equation of a reservoir Jacobian.
pub struct PressureSystem<B: Memory> {
    /// For each cell, the weights that add its equations into one.
    pub weights: Buf<B>,
    /// The pressure column of each block.
    pub columns: Buf<B>,
    /// The weighted sum of each such column.
    pub values: Buf<B>,
}

/// The steps of constrained-pressure-residual preconditioning.
pub trait Pressure: Memory {
    /// `unknown` is the place of pressure in a block.
    fn pressure_system(&self, a: &Bsr<Self>, unknown: usize) -> Result<PressureSystem<Self>>;
    /// Adds each block of r into one number, with its weights.
    fn restrict_pressure<T: Real>(&self, weights: &Buf<Self, T>, r: &Buf<Self, T>, to: &mut Buf<Self, T>)
    -> Result<()>;
    /// Adds one number to place `unknown` of each block of z.
    fn add_pressure<T: Real>(&self, pressure: &Buf<Self, T>, unknown: usize, z: &mut Buf<Self, T>) -> Result<()>;
}
