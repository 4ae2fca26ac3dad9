//! Takes one system after another from host memory to its output file, on one device.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use bellsolve::{Block, Csr, Device, DeviceKind, Options, Progress, Report, Solution, Solver, Status, Step, bench, io};

use super::history::{Curve, Recorder};
use super::job::Job;
use super::launch::ranks;
use super::outcome::Outcome;
use super::progress;
use super::report::{self, Chart, Section};
use super::solve::Args;
use super::systems::System;
use super::verify::Verdict;

pub struct Runner<'a> {
    args: &'a Args,
    pub device: Device,
    /// The solver of the last system, if that was solved.
    kept: Option<(Solver, Form)>,
    /// The part of the device's start that earlier systems have been charged with.
    start_seconds: f64,
    /// The residuals so far, if a file is to show them.
    pub curves: Vec<Curve>,
    /// The steps of the last set-up.
    steps: Vec<Step>,
}

/// The options that a file can change and new values cannot: the block size, and whether it is complex.
type Form = (Block, bool);

pub struct Solved {
    pub outcome: Outcome,
    /// The file that holds x.
    pub written: Option<PathBuf>,
    solutions: Vec<Solution>,
}

impl<'a> Runner<'a> {
    pub fn new(args: &'a Args, device: Device) -> Self {
        Self { args, device, kept: None, start_seconds: 0.0, curves: Vec::new(), steps: Vec::new() }
    }

    /// Solves for every right-hand side and writes x. The total time counts from `began`. The job keeps its matrix
    /// only if a check or a page needs it.
    pub fn solve(
        &mut self,
        system: &System,
        job: &mut Job,
        began: Instant,
        after_set_up: impl FnOnce(),
    ) -> Result<Solved> {
        let form = (job.options.block, job.options.complex);
        let mut solver = self.set_up(job, form)?;
        after_set_up();
        progress::catch_interrupt()?;
        let mut recorder = Recorder::new(&self.args.records, system.number);
        let mut solutions = solve_all(&mut solver, job, |column, progress| recorder.record(column, progress))?;
        self.curves.extend(recorder.curves);
        if self.device.info().kind == DeviceKind::Cpu {
            // A GPU that has taken over stays open for what follows.
            self.device = solver.device().clone();
        }
        self.settle_times(&mut solutions);
        let mut outcome = Outcome::of(job, &solutions);
        // A failure ends on the slowest method, which is no place for the next system to begin.
        self.kept = (outcome.report.converged || !self.args.is_sequence()).then_some((solver, form));

        // Whether the output is a stream is for the first rank's node to say.
        let written = system.destination(outcome.report.converged).filter(|_| ranks().is_first());
        if ranks().any(written.is_some()) {
            let comment = outcome.report.message.as_ref().map(|message| format!("NOT CONVERGED: {message}"));
            write(written.as_deref(), &solutions, job.options.complex, comment.as_deref())?;
        }
        outcome.report.seconds.total = began.elapsed().as_secs_f64();
        Ok(Solved { outcome, written, solutions })
    }

    fn set_up(&mut self, job: &mut Job, form: Form) -> Result<Solver> {
        if let Some((mut solver, _)) = self.kept.take().filter(|kept| kept.1 == form) {
            solver.update_values(&job.matrix)?;
            return Ok(solver);
        }
        // A page shows the steps of the set-up, which only `verbose` times.
        let verbose = job.options.verbose || self.args.records.report.is_some();
        let options = Options { keep_structure: self.args.is_sequence(), verbose, ..job.options.clone() };
        // A GPU makes its own copy, and freeing this one would only take time.
        if self.args.verify || self.args.records.report.is_some() || self.device.info().kind != DeviceKind::Cpu {
            return Ok(Solver::on(&self.device, &job.matrix, &options)?);
        }
        Ok(Solver::taking(&self.device, std::mem::replace(&mut job.matrix, Csr::zero((0, 0))), &options)?)
    }

    /// Counts the device's start only once, and keeps steps that only the page asked for out of the summary.
    fn settle_times(&mut self, solutions: &mut [Solution]) {
        let charged = self.start_seconds;
        for Solution { report, .. } in solutions {
            self.start_seconds = self.start_seconds.max(report.seconds.start);
            report.seconds.start = (report.seconds.start - charged).max(0.0);
            self.steps.clone_from(&report.steps);
            if !self.args.inputs.options.verbose {
                report.steps.clear();
            }
        }
    }

    /// Does what `--verify` asks for, if it was given.
    pub fn verify(&self, job: &Job, solved: &mut Solved) -> Result<()> {
        if self.args.verify && solved.outcome.report.status != Status::Interrupted {
            solved.outcome.verification = Some(Verdict::on_job(&self.device, job, &solved.solutions)?);
        }
        Ok(())
    }

    /// The plots of the run, with the pattern and the kernels of this job.
    pub fn section(&mut self, job: &Job, report: &Report) -> Result<Section> {
        // Timing the kernels needs the device's memory.
        self.kept = None;
        let timed = || {
            let copy = bench::copy_bandwidth(&self.device)?;
            Ok::<_, bellsolve::Error>((copy, bench::kernels(&self.device, &job.matrix, &job.options, copy)?))
        };
        // The answer is saved, so the page is worth having even without them.
        let kernels = match (!progress::interrupted() && !ranks().several()).then(timed) {
            Some(Ok((copy, kernels))) => Chart::kernels(&self.device.info(), copy, &kernels),
            Some(Err(error)) => Chart::no_kernels(error),
            None if ranks().several() => Chart::no_kernels("the matrix was shared among several ranks"),
            None => Chart::no_kernels("the run was interrupted"),
        };
        let mut charts = vec![Chart::phases(&report.seconds)];
        charts.extend(Chart::steps(&self.steps).into_iter().chain([Chart::levels(report), kernels]));
        report::section(job, report, &self.curves.iter().collect::<Vec<_>>(), charts)
    }
}

/// The first rank, which has the path, writes the parts of all.
fn write(path: Option<&Path>, solutions: &[Solution], complex: bool, comment: Option<&str>) -> bellsolve::Result<()> {
    let whole = |x| if ranks().several() { ranks().collect(x).map(Cow::Owned) } else { Ok(Cow::Borrowed(x)) };
    let columns = solutions.iter().map(|solution| whole(&solution.x[..])).collect::<bellsolve::Result<Vec<_>>>()?;
    let columns: Vec<&[f64]> = columns.iter().map(Cow::as_ref).collect();
    path.map_or(Ok(()), |path| io::write_vectors(path, &columns, complex, comment))
}

/// Solves for each right-hand side in turn; `watch` is told of every iteration, with the number of the column.
pub fn solve_all(
    solver: &mut Solver,
    job: &Job,
    mut watch: impl FnMut(usize, Progress) + Send,
) -> Result<Vec<Solution>> {
    let solve = |(column, b): (usize, &Vec<f64>)| {
        let mut bar = progress::solving(job.options.tol);
        solver.solve_from(b, job.x_for(column), |progress| {
            watch(column, progress);
            bar(progress)
        })
    };
    Ok(job.b.iter().enumerate().map(solve).collect::<Result<_, _>>()?)
}
