//! Solves large sparse linear systems on the GPU, with no settings to tune.
//!
//! ```
//! use bellsolve::{Solver, sprs::CsMat, to_csr};
//!
//! let a = CsMat::new((2, 2), vec![0, 2, 4], vec![0, 1, 0, 1], vec![4.0, 1.0, 1.0, 3.0]);
//!
//! let mut solver = Solver::new(&to_csr(&a)?)?;
//! let solution = solver.solve(&[6.0, 7.0])?;
//! assert!(solution.report.converged);
//! # assert!((solution.x[0] - 1.0).abs() < 1e-7 && (solution.x[1] - 2.0).abs() < 1e-7);
//! # Ok::<(), bellsolve::Error>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | bring in any [`sprs`] matrix, or a file | [`to_csr`], [`io::read_matrix`] |
//! | choose the device or the method | [`Solver::on`] with a [`Device`] and [`Options`] |
//! | solve for more right-hand sides | [`Solver::solve`] again |
//! | change the matrix | [`Solver::update_values`] |
//! | start from a guess, watch or cancel | [`Solver::solve_from`] |
//! | judge an x from anywhere | [`judge`] |
//! | shorten the first run on a GPU | [`allow_build_helpers`] |
//!
//! The library prints nothing. Bad input and a failed device are an [`Error`]; a system that does not converge is a
//! [`Report`] that says why.
//!
//! # A sequence of matrices
//!
//! While the pattern stays the same, new values reuse the layout, the ordering and the multigrid aggregates.
//!
//! ```
//! use bellsolve::{Device, Options, Solver, matrix::models::Model};
//!
//! let mut problem = Model::Poisson.build(10, 0)?;
//! let options = Options { keep_structure: true, ..Options::default() };
//! let mut solver = Solver::on(&Device::cpu(), &problem.matrix, &options)?;
//! assert!(solver.solve(&problem.rhs)?.report.converged);
//!
//! problem.matrix.diag_iter_mut().flatten().for_each(|value| *value *= 1.1);
//! solver.update_values(&problem.matrix)?;
//! let report = solver.solve(&problem.rhs)?.report;
//! assert!(report.converged && report.refreshed);
//! # Ok::<(), bellsolve::Error>(())
//! ```
//!
//! # Watching and cancelling
//!
//! ```
//! use std::ops::ControlFlow::{Break, Continue};
//!
//! use bellsolve::{Solver, Status, matrix::models::Model};
//!
//! let problem = Model::Poisson.build(20, 0)?;
//! let mut residuals = Vec::new();
//! let solution = Solver::new(&problem.matrix)?.solve_from(&problem.rhs, None, |progress| {
//!     residuals.push(progress.residual);
//!     if progress.iteration < 3 { Continue(()) } else { Break(()) }
//! })?;
//! assert_eq!((solution.report.status, residuals.len()), (Status::Interrupted, 3));
//! # Ok::<(), bellsolve::Error>(())
//! ```

#![warn(missing_docs)]

mod backend;
pub mod bench;
mod distributed;
mod error;
pub mod io;
mod krylov;
pub mod matrix;
mod memory;
mod parallel;
mod precond;
mod solver;
pub mod verify;

pub use backend::opencl::{OpenClDevice, Span, allow_build_helpers};
#[cfg(feature = "mpi")]
pub use distributed::World;
pub use distributed::{Ranks, Traffic};
pub use error::{Error, Result};
pub use matrix::{Csr, Wells, to_csr};
#[cfg(feature = "mpi")]
pub use mpi;
pub use precond::{Level, Ordering, Precond, Step, Tuning};
pub use solver::*;
pub use sprs;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct ManualPage;
