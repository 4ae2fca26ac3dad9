//! The solver: set up once, then solve for any number of right-hand sides.

mod attempt;
mod check;
mod device;
mod diagnosis;
mod engine;
mod facts;
mod inspect;
mod judge;
mod options;
mod plan;
pub(crate) mod problem;
mod report;
mod sample;
mod setup;
#[cfg(feature = "mpi")]
mod spread;
pub(crate) mod structure;
pub(crate) mod system;
mod wells;

use std::borrow::Cow;
use std::ops::ControlFlow;

pub(crate) use device::on_backend;
pub use device::{Device, DeviceChoice, DeviceInfo, DeviceKind, opencl_devices};
pub use facts::{Facts, Signs};
pub use inspect::{Inspection, inspect, judge};
pub use options::{Block, Krylov, Options, Partition, Precision, rigid_body_modes};
pub use report::{Attempt, Method, Progress, Report, Residuals, Seconds, Solution, Status};

use self::engine::{Engine, Session};
use crate::matrix::csr_bytes;
pub(crate) use crate::parallel::in_pool;
use crate::{Csr, Error, Result};

/// A matrix, set up on a device.
pub struct Solver {
    engine: Box<dyn Engine>,
    /// The options for the CPU, while it may still have to take over.
    fallback: Option<Options>,
}

fn session(
    device: &Device,
    matrix: Cow<Csr>,
    options: &Options,
    user_rows: Option<Vec<u32>>,
) -> Result<Box<dyn Engine>> {
    on_backend!(device, backend => Ok(Box::new(Session::new(backend, device, matrix, options, user_rows)?)))
}

fn engine(device: &Device, matrix: Cow<Csr>, options: &Options) -> Result<Box<dyn Engine>> {
    #[cfg(feature = "mpi")]
    if options.ranks.several() {
        return Ok(Box::new(in_pool(|| spread::Spread::new(device, matrix, options))?));
    }
    in_pool(|| session(device, matrix, options, None))
}

impl Solver {
    /// Sets up a square matrix with every choice left to the solver.
    pub fn new(matrix: &Csr) -> Result<Self> {
        Self::on(&Device::open(DeviceChoice::Auto, matrix.nnz() as u64, false)?, matrix, &Options::default())
    }

    /// Sets up a square matrix on a device. If that was chosen automatically and is too small, the CPU takes over.
    ///
    /// With several [`Options::ranks`], all of them call this and every later method together. The CPU then does not
    /// take over, and an error other than [`Error::Input`] may reach only one of them, which must end the job.
    pub fn on(device: &Device, matrix: &Csr, options: &Options) -> Result<Self> {
        let has_fallback = device.automatic && !options.ranks.several();
        match engine(device, Cow::Borrowed(matrix), options) {
            Ok(engine) => Ok(Self { engine, fallback: has_fallback.then(|| options.clone()) }),
            Err(Error::OutOfMemory { place, needed, available }) => {
                // The first array that does not fit says little; the matrix is held twice at the least.
                let shortage = Error::OutOfMemory { place, needed: needed.max(2 * csr_bytes(matrix)), available };
                if has_fallback { Self::on(&Device::cpu_because(shortage), matrix, options) } else { Err(shortage) }
            }
            Err(error) => Err(error),
        }
    }

    /// The same for a matrix that the caller no longer needs, which saves the CPU a copy of it.
    pub fn taking(device: &Device, matrix: Csr, options: &Options) -> Result<Self> {
        if device.opencl.is_some() {
            return Self::on(device, &matrix, options);
        }
        Ok(Self { engine: engine(device, Cow::Owned(matrix), options)?, fallback: None })
    }

    /// Solves Ax = b from zero. A system that does not converge is no error: see [`Report::converged`].
    pub fn solve(&mut self, b: &[f64]) -> Result<Solution> {
        self.solve_from(b, None, |_| ControlFlow::Continue(()))
    }

    /// Solves Ax = b from `x0`. `progress` is told of every iteration, on a GPU in batches, and may break off.
    pub fn solve_from(
        &mut self,
        b: &[f64],
        x0: Option<&[f64]>,
        mut progress: impl FnMut(Progress) -> ControlFlow<()> + Send,
    ) -> Result<Solution> {
        loop {
            match (in_pool(|| self.engine.solve(b, x0, &mut progress)), &self.fallback) {
                (Err(shortage @ Error::OutOfMemory { .. }), Some(options)) => {
                    *self = Self::on(&Device::cpu_because(shortage), &self.engine.matrix()?, options)?;
                }
                (result, _) => return result,
            }
        }
    }

    /// Replaces the matrix, as in the next step of Newton's method or in time.
    ///
    /// If the pattern is the same, the layout, the ordering and the multigrid aggregates are reused and only values
    /// are refreshed. A full set-up is made for another pattern, after iterations have grown by half, and the first
    /// time unless [`Options::keep_structure`] was set. If the matrix is refused, the old one stays.
    pub fn update_values(&mut self, matrix: &Csr) -> Result<()> {
        match (in_pool(|| self.engine.update(matrix)), &self.fallback) {
            (Err(shortage @ Error::OutOfMemory { .. }), Some(options)) => {
                *self = Self::on(
                    &Device::cpu_because(shortage),
                    matrix,
                    &Options { keep_structure: true, ..options.clone() },
                )?;
                Ok(())
            }
            (result, _) => result,
        }
    }

    /// What the solver has found out about the matrix.
    pub fn facts(&self) -> &Facts {
        self.engine.facts()
    }

    /// Times one f64 product with the matrix as the solver stores it.
    pub fn product_seconds(&mut self) -> Result<f64> {
        let engine = &mut self.engine;
        in_pool(move || engine.product_seconds())
    }
}
