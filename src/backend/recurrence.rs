//! The kernels inside the Krylov loops, and the scalars that they keep on the device.
//!
//! A vector kernel leaves sums; a scalar [`Step`] turns them into coefficients. Once the status is not `RUNNING`,
//! kernels leave the iterate and the residual alone, so the result does not depend on when the host looks.

use super::{Buf, Memory};
use crate::{Ranks, Result};

/// The number of directions after which GMRES restarts, at most.
pub const RESTART: usize = 50;

/// How many residuals the device remembers, and so the most iterations between two looks at it.
pub const RECENT: usize = 32;

/// The state of a Krylov loop. `cl/scalars.cl` has the same fields.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Scalars {
    pub rho: f64,
    pub alpha: f64,
    pub beta: f64,
    pub omega: f64,
    pub shadow_norm: f64,
    /// The larger of the two weighted residual norms.
    pub residual: f64,
    /// The loop has converged when `residual` is at most this.
    pub target: f64,
    /// The residual when it had last halved.
    pub milestone: f64,
    /// The iteration at which it had.
    pub milestone_at: u32,
    pub iteration: u32,
    pub status: u32,
    /// The number of finished columns in this cycle of GMRES.
    pub columns: u32,
    /// The last residuals, that of iteration i at place i mod `RECENT`.
    pub recent: [f32; RECENT],
}

impl Scalars {
    pub const RUNNING: u32 = 0;
    pub const CONVERGED: u32 = 1;
    /// A divisor vanished; x and r still agree.
    pub const BREAKDOWN: u32 = 2;
    pub const INDEFINITE: u32 = 3;
    pub const NOT_FINITE: u32 = 4;
}

/// A scalar step, with the sums it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The two squared weighted norms of r: counts the iteration and tests it.
    Check,
    /// r·z: CG's β and ρ.
    Conjugate,
    /// `Check`, then `Conjugate` on the third sum.
    CheckConjugate,
    /// p·Ap: CG's α.
    Curvature,
    /// r̂·r and r̂·r̂: starts BiCGStab, also after a breakdown.
    Shadow,
    /// v·r̂ and v·v: BiCGStab's α.
    Alpha,
    /// t·s, t·t and s·s: BiCGStab's ω.
    Omega,
    /// `Check`, then r̂·r and r·r: BiCGStab's β and ρ.
    CheckShadow,
}

/// What a Krylov loop carries from kernel to kernel.
pub struct State<B: Memory> {
    pub x: Buf<B>,
    pub r: Buf<B>,
    /// See `Analysis::monitor_weights`.
    pub weights: Buf<B, u32>,
    pub scalars: Buf<B, Scalars>,
    pub sums: B::Sums,
    /// Those whose sums are added before a scalar step takes them.
    pub ranks: Ranks,
}

/// The vectors that end an iteration of BiCGStab.
pub struct Stabilised<'a, B: Memory> {
    /// M⁻¹p.
    pub direction: &'a Buf<B>,
    /// M⁻¹s.
    pub correction: &'a Buf<B>,
    /// t = AM⁻¹s.
    pub image: &'a Buf<B>,
    pub shadow: &'a Buf<B>,
}

/// z = M⁻¹r, in the form that takes the fewest bytes.
pub enum Preconditioned<'a, B: Memory> {
    Double(&'a Buf<B>),
    Single(&'a Buf<B, f32>),
    /// Not formed: it is this diagonal times r.
    Diagonal(&'a Buf<B, f32>),
}

impl<'a, B: Memory> Preconditioned<'a, B> {
    /// z as the product of two vectors, of which an absent one counts as ones.
    pub fn factors(&self, r: &'a Buf<B>) -> (Option<&'a Buf<B, f32>>, Option<&'a Buf<B>>) {
        match *self {
            Self::Double(z) => (None, Some(z)),
            Self::Single(z) => (Some(z), None),
            Self::Diagonal(d) => (Some(d), Some(r)),
        }
    }
}

/// A diagonal preconditioner, and where to put its product with the vector that a kernel has just updated.
pub type Folded<'a, B> = Option<(&'a Buf<B, f32>, &'a mut Buf<B>)>;

/// The fused vector updates of CG and BiCGStab.
pub trait Recurrences: Memory {
    fn step(&self, step: Step, state: &mut State<Self>) -> Result<()>;
    /// This device's sums, on the host.
    fn totals(&self, sums: &Self::Sums) -> Result<Vec<f64>>;
    /// The sums v·w, v·v and w·w.
    fn dots(&self, v: &Buf<Self>, w: &Buf<Self>, sums: &mut Self::Sums) -> Result<()>;
    /// The same with the residual as w, and also as v if there is none.
    fn residual_dots(&self, v: Option<&Buf<Self>>, state: &mut State<Self>) -> Result<()> {
        self.dots(v.unwrap_or(&state.r), &state.r, &mut state.sums)
    }
    /// The sum r·z.
    fn preconditioned_dot(&self, z: &Preconditioned<Self>, state: &mut State<Self>) -> Result<()>;
    /// p = z + βp.
    fn extend_direction(&self, z: &Preconditioned<Self>, p: &mut Buf<Self>, state: &State<Self>) -> Result<()>;
    /// x += αp and r −= αq, with the sums of `Step::CheckConjugate`.
    fn advance(&self, p: &Buf<Self>, q: &Buf<Self>, d: Option<&Buf<Self, f32>>, state: &mut State<Self>) -> Result<()>;
    /// p = r + β(p − ωv).
    fn bend_direction(&self, v: &Buf<Self>, p: &mut Buf<Self>, folded: Folded<Self>, state: &State<Self>)
    -> Result<()>;
    /// r −= αv.
    fn half_step(&self, v: &Buf<Self>, folded: Folded<Self>, state: &mut State<Self>) -> Result<()>;
    /// x += αM⁻¹p + ωM⁻¹s and r −= ωt, with the sums of `Step::CheckShadow`.
    fn full_step(&self, vectors: Stabilised<Self>, state: &mut State<Self>) -> Result<()>;
}

/// The small least-squares problem of GMRES. `cl/gmres.cl` has the same fields.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Hessenberg {
    /// Column by column, made triangular by rotations.
    pub columns: [[f64; RESTART + 1]; RESTART],
    pub cosines: [f64; RESTART],
    pub sines: [f64; RESTART],
    /// The rotated right-hand side.
    pub rhs: [f64; RESTART + 1],
    /// The coefficients for the next combination of vectors.
    pub combination: [f64; RESTART + 1],
}

// SAFETY: the struct is `repr(C)` and holds only f64, so it has no padding and every bit pattern is valid.
unsafe impl bytemuck::Zeroable for Hessenberg {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Hessenberg {}

/// The orthonormal vectors of one GMRES cycle, end to end, and its least-squares problem.
pub struct Basis<B: Memory> {
    pub vectors: Buf<B>,
    pub hessenberg: Buf<B, Hessenberg>,
}

/// The steps of GMRES. `count` is the number of vectors in the basis.
pub trait Arnoldi: Memory {
    /// Takes the basis out of w by one pass of classical Gram-Schmidt, adds the coefficients to the newest column (or
    /// with `first` sets them), and leaves the sum w·w.
    fn orthogonalise(
        &self,
        basis: &mut Basis<Self>,
        count: usize,
        first: bool,
        w: &mut Buf<Self>,
        state: &mut State<Self>,
    ) -> Result<()>;
    /// Given the sum w·w, normalises w and appends it, rotates the newest column, updates r to the least-squares
    /// residual, and leaves the sums of `Step::Check`. With `count` 0, w is r and a cycle starts.
    fn append(&self, basis: &mut Basis<Self>, count: usize, w: &mut Buf<Self>, state: &mut State<Self>) -> Result<()>;
    /// Solves the least-squares problem and adds that combination of `directions` to x.
    fn close_cycle(&self, basis: &mut Basis<Self>, directions: &Buf<Self>, state: &mut State<Self>) -> Result<()>;
}
