//! The solver: set up once, then solve for any number of right-hand sides.

mod attempt;
mod check;
mod device;
mod diagnosis;
mod engine;
mod facts;
mod inspect;
mod judge;
mod meter;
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
use self::meter::Meter;
use crate::matrix::csr_bytes;
pub(crate) use crate::parallel::in_pool;
use crate::{Csr, Error, Result};

/// A matrix, set up on a device.
pub struct Solver {
    engine: Box<dyn Engine>,
    device: Device,
    /// Kept while another device may still take over.
    options: Option<Options>,
    /// Present on the CPU while a GPU may still take over.
    meter: Option<Meter>,
    /// What the CPU had spent when a GPU took over, which counts as set-up.
    given_up_seconds: f64,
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
        let weight = Device::weight(matrix.rows(), matrix.nnz());
        Self::on(&Device::open(DeviceChoice::Auto, weight, false)?, matrix, &Options::default())
    }

    /// Sets up a square matrix on a device. If that was chosen automatically, the CPU takes over from a GPU that is too
    /// small, and a GPU from the CPU once the solves turn out long.
    ///
    /// With several [`Options::ranks`], all of them call this and every later method together. No device then takes
    /// over, and an error other than [`Error::Input`] may reach only one of them, which must end the job.
    pub fn on(device: &Device, matrix: &Csr, options: &Options) -> Result<Self> {
        match Self::with(device, Cow::Borrowed(matrix), options) {
            Err(Error::OutOfMemory { place, needed, available }) => {
                // The first array that does not fit says little; the matrix is held twice at the least.
                let shortage = Error::OutOfMemory { place, needed: needed.max(2 * csr_bytes(matrix)), available };
                let has_fallback = device.automatic && !options.ranks.several();
                if has_fallback { Self::on(&Device::cpu_because(shortage), matrix, options) } else { Err(shortage) }
            }
            result => result,
        }
    }

    /// The same for a matrix that the caller no longer needs, which saves the CPU a copy of it.
    pub fn taking(device: &Device, matrix: Csr, options: &Options) -> Result<Self> {
        match device.opencl {
            Some(_) => Self::on(device, &matrix, options),
            None => Self::with(device, Cow::Owned(matrix), options),
        }
    }

    fn with(device: &Device, matrix: Cow<Csr>, options: &Options) -> Result<Self> {
        let may_move = (device.automatic || device.postponed.is_some()) && !options.ranks.several();
        // A limit on the iterations is one on the time, and would have to be shared between the devices.
        let may_grow = may_move && device.postponed.is_some() && options.max_iter.is_none();
        let meter = may_grow.then(|| Meter::new(options.tol));
        let (engine, options) = (engine(device, matrix, options)?, may_move.then(|| options.clone()));
        Ok(Self { engine, device: device.clone(), options, meter, given_up_seconds: 0.0 })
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
        let (facts, mut gpu, mut is_broken_off) = (*self.facts(), None, false);
        let mut listener = |now| {
            if self.meter.as_mut().is_some_and(|meter| meter.is_due(&facts, now)) {
                self.meter = None;
                match self.device.open_postponed() {
                    Some(cpu) if cpu.opencl.is_none() => self.device = cpu,
                    opened => gpu = opened,
                }
            }
            is_broken_off |= progress(now).is_break();
            if is_broken_off || gpu.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let mut solution = match (in_pool(|| self.engine.solve(b, x0, &mut listener)), &self.options) {
            (Err(shortage @ Error::OutOfMemory { .. }), Some(options)) if self.device.automatic => {
                *self = Self::on(&Device::cpu_because(shortage), &self.engine.matrix()?, options)?;
                return self.solve_from(b, x0, progress);
            }
            (result, _) => result?,
        };
        if let Some(gpu) = gpu.filter(|_| !is_broken_off && solution.report.status == Status::Interrupted) {
            return self.resume_on(&gpu, b, solution, progress);
        }
        self.meter.iter_mut().for_each(Meter::end_solve);
        solution.report.device.note = self.device.info().note;
        solution.report.seconds.setup += self.given_up_seconds;
        solution.report.seconds.total += self.given_up_seconds;
        Ok(solution)
    }

    /// Goes on with a solve that was broken off after opening `gpu`: there, or here if its set-up fails.
    fn resume_on(
        &mut self,
        gpu: &Device,
        b: &[f64],
        Solution { x, report: begun }: Solution,
        progress: impl FnMut(Progress) -> ControlFlow<()> + Send,
    ) -> Result<Solution> {
        let options = self.options.as_ref().expect("a solver with a meter keeps them");
        match self.engine.matrix().and_then(|matrix| Self::with(gpu, Cow::Borrowed(&matrix), options)) {
            Ok(moved) => *self = Self { given_up_seconds: begun.seconds.setup - gpu.opening_seconds, ..moved },
            Err(refusal) => self.device = Device::cpu_because(refusal),
        }
        self.given_up_seconds += begun.seconds.solve;
        let mut solution = self.solve_from(b, Some(&x), progress)?;
        let last = Attempt { method: begun.method, status: begun.status, iterations: begun.iterations };
        solution.report.given_up.splice(..0, begun.given_up.into_iter().chain([last]));
        Ok(solution)
    }

    /// Replaces the matrix, as in the next step of Newton's method or in time.
    ///
    /// If the pattern is the same, the layout, the ordering and the multigrid aggregates are reused and only values
    /// are refreshed. A full set-up is made for another pattern, after iterations have grown by half, and the first
    /// time unless [`Options::keep_structure`] was set. If the matrix is refused, the old one stays.
    pub fn update_values(&mut self, matrix: &Csr) -> Result<()> {
        self.options.iter_mut().for_each(|options| options.keep_structure = true);
        self.given_up_seconds = 0.0;
        match (in_pool(|| self.engine.update(matrix)), &self.options) {
            (Err(shortage @ Error::OutOfMemory { .. }), Some(options)) if self.device.automatic => {
                Self::on(&Device::cpu_because(shortage), matrix, options).map(|on_cpu| *self = on_cpu)
            }
            (result, _) => result,
        }
    }

    /// The device that holds the matrix now.
    pub fn device(&self) -> &Device {
        &self.device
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
