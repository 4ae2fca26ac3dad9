//! What a solve has to say.

use serde::Serialize;

use super::{DeviceInfo, DeviceKind, Krylov, Precision};
use crate::precond::{Level, Precond, Step};

/// How a solve, or one attempt at it, ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The recomputed residual passes every test.
    Converged,
    /// The residual stopped falling.
    Stagnated,
    /// The residual grew without bound.
    Diverged,
    /// The method had to divide by zero.
    Breakdown,
    /// CG met a direction whose curvature is not positive.
    NotPositiveDefinite,
    /// The iteration limit was reached.
    MaxIterations,
    /// The caller broke off.
    Interrupted,
    /// Rounding keeps the residual above the tolerance.
    RoundingFloor,
    /// The matrix is singular to working precision.
    Singular,
    /// The system provably has no solution.
    Inconsistent,
}

impl std::fmt::Display for Status {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.pad(match self {
            Self::Converged => "converged",
            Self::Stagnated => "stagnated",
            Self::Diverged => "diverged",
            Self::Breakdown => "broke down",
            Self::NotPositiveDefinite => "found the matrix not positive definite",
            Self::MaxIterations => "reached the iteration limit",
            Self::Interrupted => "was interrupted",
            Self::RoundingFloor => "met the rounding floor",
            Self::Singular => "found the matrix singular",
            Self::Inconsistent => "found the system inconsistent",
        })
    }
}

/// A Krylov method with its preconditioner, and why they were chosen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Method {
    /// The Krylov method.
    pub solver: Krylov,
    /// The preconditioner.
    pub precond: Precond,
    /// The precision of the preconditioner.
    pub precision: Precision,
    /// Why this method.
    pub reason: &'static str,
}

impl std::fmt::Display for Method {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let precision = if self.precision == Precision::F32 { " in f32" } else { "" };
        out.pad(&format!("{} + {}{precision}", self.solver, self.precond))
    }
}

/// One method's try at a system.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Attempt {
    /// What was tried.
    #[serde(flatten)]
    pub method: Method,
    /// How it ended.
    pub status: Status,
    /// After how many iterations.
    pub iterations: usize,
}

/// How well an x solves the user's own system, with r = b − Ax recomputed in f64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Residuals {
    /// ‖r‖ / ‖b‖.
    pub residual: f64,
    /// The same with each row over its largest entry.
    pub scaled_residual: f64,
    /// The larger of those two over the rows that are left once penalty rows have fixed their unknowns.
    pub reduced_residual: f64,
    /// max |rᵢ| / (|A||x| + |b|)ᵢ.
    pub backward_error: f64,
}

impl Residuals {
    /// The least tolerance that x passes.
    pub fn worst(&self) -> f64 {
        self.residual.max(self.scaled_residual).max(self.reduced_residual)
    }
}

/// Where the time went.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Seconds {
    /// From the files to CSR in host memory; left to the caller.
    pub read: f64,
    /// What depends on no matrix value: opening the device and building kernels.
    pub start: f64,
    /// From CSR to the first iteration, with any attempt that was given up.
    pub setup: f64,
    /// The iterations, the test of the true residual, and x back in host memory.
    pub solve: f64,
    /// All of it; a caller that does more may raise it.
    pub total: f64,
}

/// The outcome of one solve.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// Whether x passes the stopping rule.
    pub converged: bool,
    /// How the solve ended.
    pub status: Status,
    /// If it failed: why, and what to try.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The iterations of the last method.
    pub iterations: usize,
    /// How good x is.
    #[serde(flatten)]
    pub residuals: Residuals,
    /// The tolerance that was asked for.
    pub tol: f64,
    /// The last method.
    #[serde(flatten)]
    pub method: Method,
    /// The order of elimination, where ILU0 was used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ordering: Option<&'static str>,
    /// The number of stages in that order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stages: Option<usize>,
    /// Whether the set-up only refreshed the values of an earlier one.
    pub refreshed: bool,
    /// The methods that were given up before the last.
    pub given_up: Vec<Attempt>,
    /// The number of wells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wells: Option<usize>,
    /// The edge of the blocks.
    pub block: usize,
    /// The matrix's rows.
    pub rows: usize,
    /// The matrix's stored entries.
    pub entries: usize,
    /// Where the work was done.
    pub device: DeviceInfo,
    /// The processes that shared it.
    pub ranks: usize,
    /// How the rows were shared out among several: "rows", "graph", or "none" if each solved the whole system.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<&'static str>,
    /// What the busiest of several sent in one iteration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traffic: Option<crate::Traffic>,
    /// The most bytes held on an OpenCL device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_memory: Option<u64>,
    /// Where the time went.
    pub seconds: Seconds,
    /// The multigrid levels, finest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<Level>,
    /// The steps of the set-up, if `verbose` asked for them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
}

impl Report {
    /// The entries of all multigrid levels over those of the finest.
    pub fn operator_complexity(&self) -> Option<f64> {
        let finest = self.levels.first()?.entries as f64;
        Some(self.levels.iter().map(|level| level.entries as f64 / finest).sum())
    }
}

/// An x and what is known of it. If the solve failed, x is the best iterate.
#[derive(Clone, Debug)]
pub struct Solution {
    /// The unknowns.
    pub x: Vec<f64>,
    /// The outcome.
    pub report: Report,
}

/// The state of a running solve.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Where the work is done.
    pub device: DeviceKind,
    /// The method at work.
    pub method: Method,
    /// Its iterations so far.
    pub iteration: usize,
    /// An estimate of the largest of the residuals.
    pub residual: f64,
}
