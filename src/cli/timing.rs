//! Times one method on one system, from CSR in host memory to x.

use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::Result;
use bellsolve::{Device, DeviceKind, Options, Report, Solver, Status};
use serde::Serialize;

use super::history::{Curve, Recorder};
use super::job::Job;
use super::records::Records;

pub struct Timer<'a> {
    pub device: &'a Device,
    pub job: &'a Job,
    /// The number of the job in the history.
    pub number: usize,
    pub repeat: u32,
    pub records: &'a Records,
}

/// One set-up and solve.
#[derive(Serialize)]
pub struct Run {
    #[serde(flatten)]
    pub report: Report,
    #[serde(skip)]
    pub curves: Vec<Curve>,
    #[serde(skip)]
    pub spmv_seconds: f64,
}

impl Run {
    /// The time to an answer.
    pub fn seconds(&self) -> f64 {
        self.report.seconds.setup + self.report.seconds.solve
    }

    pub fn timed_out(&self) -> bool {
        self.report.status == Status::Interrupted
    }

    /// Solved runs come first, by their time, and then the others by how near they came.
    pub fn order(&self, other: &Self) -> std::cmp::Ordering {
        let cost = |run: &Self| if run.report.converged { run.seconds() } else { run.report.residuals.worst() };
        other.report.converged.cmp(&self.report.converged).then(cost(self).total_cmp(&cost(other)))
    }
}

impl Timer<'_> {
    /// The fastest of the repeats. A run is broken off after `limit` seconds, and not repeated after `long`.
    pub fn fastest(&self, options: &Options, long: f64, limit: f64) -> Result<Run> {
        let (mut best, mut solver) = self.once(options, limit)?;
        // The first run builds kernels. That may have used up its time, or hidden some of its set-up.
        let was_warm_up = self.repeat > 1 && best.report.seconds.start > 0.0 && best.seconds() < long;
        let is_spoilt = if best.timed_out() { best.seconds() < 0.9 * limit } else { was_warm_up };
        if is_spoilt {
            drop(solver);
            (best, solver) = self.once(options, limit)?;
        }
        let spmv_seconds = solver.product_seconds()?;
        drop(solver);
        for _ in 1..self.repeat {
            if best.timed_out() || best.seconds() >= long {
                break;
            }
            best = std::cmp::min_by(best, self.once(options, limit)?.0, Run::order);
        }
        Ok(Run { spmv_seconds, ..best })
    }

    fn once(&self, options: &Options, limit: f64) -> Result<(Run, Solver)> {
        let Self { device, job, .. } = *self;
        let mut recorder = Recorder::new(self.records, self.number);
        let began = Instant::now();
        // As in `solve`, the CPU works in the arrays that were read.
        let mut solver = match device.info().kind {
            DeviceKind::Cpu => Solver::taking(device, job.matrix.clone(), options)?,
            _ => Solver::on(device, &job.matrix, options)?,
        };
        let solution = solver.solve_from(&job.b[0], job.x_for(0), |progress| {
            recorder.record(0, progress);
            if began.elapsed().as_secs_f64() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        let mut report = solution?.report;
        report.seconds.read = job.read_seconds;
        Ok((Run { report, curves: recorder.curves, spmv_seconds: f64::NAN }, solver))
    }
}
