//! Walks the plan on one back end: sets a method up, tries it, and moves on if it fails.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::attempt::{Attempter, Iterate, Outcome};
use super::judge::{Judge, not_finite};
use super::plan::Effort;
use super::problem::Problem;
use super::setup::Setup;
use super::system::System;
use super::{
    Attempt, Device, Facts, Krylov, Options, Progress, Report, Residuals, Seconds, Solution, Status, diagnosis,
};
use crate::Result;
use crate::backend::{Backend, cpu, seconds_per_call};
use crate::krylov::{Limits, Operator};
use crate::matrix::Csr;
use crate::parallel::join;
use crate::precond::Log;

pub type Listener<'a> = &'a mut (dyn FnMut(Progress) -> ControlFlow<()> + Send);

/// A [`Session`] with its back end hidden.
pub trait Engine: Send {
    fn solve(&mut self, b: &[f64], x0: Option<&[f64]>, progress: Listener) -> Result<Solution>;
    fn update(&mut self, matrix: &Csr) -> Result<()>;
    fn facts(&self) -> &Facts;
    fn matrix(&self) -> Result<Csr>;
    fn product_seconds(&mut self) -> Result<f64>;
}

/// Measures time without the building of kernels, which belongs to the start.
struct Clock<'a, B: Backend>(&'a B, Instant, Duration);

impl<'a, B: Backend> Clock<'a, B> {
    fn start(backend: &'a B) -> Self {
        Self(backend, Instant::now(), backend.build_time())
    }

    /// The seconds since the last lap, once the device has finished.
    fn lap(&mut self) -> Result<f64> {
        self.0.finish()?;
        let Self(_, began, built) = std::mem::replace(self, Self::start(self.0));
        Ok((self.1 - began).saturating_sub(self.2 - built).as_secs_f64())
    }
}

pub struct Session<B: Backend> {
    backend: B,
    device: Device,
    options: Options,
    problem: Problem<B>,
    setup: Setup<B>,
    /// Stands for the pattern, if the structure is being kept.
    fingerprint: Option<u128>,
    setup_seconds: f64,
    /// The user's number for each row, if that is not its place.
    user_rows: Option<Vec<u32>>,
}

/// How far the walk through the plan has come for one right-hand side.
struct Walk<B: Backend> {
    attempts: Vec<Attempt>,
    best: Option<Iterate<B>>,
    proof: Option<String>,
}

impl<B: Backend> Session<B> {
    pub fn new(
        backend: &B,
        device: &Device,
        matrix: Cow<Csr>,
        options: &Options,
        user_rows: Option<Vec<u32>>,
    ) -> Result<Self> {
        let (mut clock, mut log) = (Clock::start(backend), Log::new(backend, options.verbose));
        let fingerprint = |matrix: &Csr| options.keep_structure.then(|| crate::matrix::fingerprint(matrix));
        // A borrowed matrix can wait until the host has time for it.
        let (early, kept) = match matrix {
            Cow::Borrowed(kept) => (None, Some(kept)),
            Cow::Owned(ref given) => (fingerprint(given), None),
        };
        let (problem, structure) = Problem::with_structure(backend, matrix, options)?;
        log.step(backend, "upload, analysis and layout")?;
        let mut setup = Setup::new(&problem, structure, options, log);
        let (built, fingerprint) = join(|| setup.build(backend, &problem, options), || kept.map_or(early, fingerprint));
        built?;
        let (setup_seconds, backend, device, options) =
            (clock.lap()?, backend.clone(), device.clone(), options.clone());
        Ok(Self { backend, device, options, problem, setup, fingerprint, setup_seconds, user_rows })
    }

    /// Solves on the device, and returns the best iterate and what was tried.
    fn walk(
        &mut self,
        b: &[f64],
        x0: Option<&[f64]>,
        progress: Listener,
        clock: &mut Clock<B>,
    ) -> Result<(Iterate<B>, Walk<B>)> {
        let Self { backend, device, options, problem, setup, setup_seconds, user_rows, .. } = self;
        let judge = Judge::new(backend, problem, b, options.tol)?;
        let start = starting_point(backend, problem, &judge, x0)?;
        let mut walk = Walk { attempts: Vec::new(), best: None, proof: None };
        // The proofs are about A, and so do not hold with wells.
        let prove = || -> Result<_> {
            let a = options.wells.is_none().then(|| problem.a.transfer(backend, &cpu::Cpu)).transpose()?;
            a.map_or(Ok(None), |a| diagnosis::inconsistency(&a, b, user_rows.as_deref(), options))
        };
        if start.worst() > options.tol && problem.survey.empty_row != 0 {
            walk.proof = prove()?;
        }
        if setup.has_outstayed() {
            setup.move_to(setup.current + 1, Log::new(backend, options.verbose));
        }
        let mut is_first = true;
        while walk.proof.is_none() && start.worst() > options.tol {
            if setup.system.is_none() {
                setup.build(backend, problem, options)?;
                *setup_seconds += clock.lap()?;
            }
            let (rung, method) = (setup.rung(), setup.rung().method);
            let limits = Limits {
                target: 0.0,
                iterations: options.max_iter.unwrap_or(u32::MAX as usize)
                    - walk.attempts.iter().map(|attempt| attempt.iterations).sum::<usize>(),
                patience: rung.patience(&problem.facts),
                ceiling: rung.ceiling(),
                keep_best: method.solver != Krylov::Gmres,
            };
            let attempter = Attempter {
                device: backend,
                kind: device.kind(),
                problem,
                judge: &judge,
                system: setup.system.as_mut().expect("built above"),
                method,
                tol: options.tol,
                limits,
                progress,
            };
            let Outcome { status, iterations, best } = attempter.run(&start)?;
            let gained = best.as_ref().is_some_and(|best| best.worst() < 1e-2 * start.worst());
            walk.best = [walk.best.take(), best].into_iter().flatten().min_by(|a, b| a.worst().total_cmp(&b.worst()));
            setup.note_attempt(status, iterations);
            walk.attempts.push(Attempt { method, status, iterations });

            let next = setup.next_rung(&walk.attempts, gained, &problem.facts);
            if next.is_some() && rung.effort != Effort::Trial && std::mem::take(&mut is_first) && !gained {
                walk.proof = prove()?;
            }
            let Some(next) = next.filter(|_| walk.proof.is_none()) else { break };
            setup.move_to(next, Log::new(backend, options.verbose));
        }
        if walk.proof.is_none() && walk.attempts.last().is_some_and(|last| is_unexplained(last.status)) {
            walk.proof = prove()?;
        }
        Ok((walk.best.take().unwrap_or(start), walk))
    }

    fn report(&self, residuals: Residuals, mut walk: Walk<B>, solve: f64) -> Report {
        let (facts, converged) = (&self.problem.facts, residuals.worst() <= self.options.tol);
        let untried = Attempt { method: self.setup.rung().method, status: Status::Converged, iterations: 0 };
        let last = walk.attempts.pop().unwrap_or(untried);
        // An earlier attempt may have seen a cause where the last only failed.
        let has_cause = |attempt: &&Attempt| matches!(attempt.status, Status::RoundingFloor | Status::Singular);
        let telling = walk.attempts.iter().rfind(has_cause).filter(|_| is_unexplained(last.status)).unwrap_or(&last);
        let (status, message) = match walk.proof {
            _ if converged => (Status::Converged, None),
            Some(proof) => (Status::Inconsistent, Some(proof)),
            None if self.setup.log.unmatched > 0 && self.options.wells.is_none() && is_unexplained(last.status) => {
                (Status::Singular, Some(diagnosis::structurally_singular(self.setup.log.unmatched, &residuals)))
            }
            None => (telling.status, Some(diagnosis::explain(telling, &residuals, facts, &self.options))),
        };
        let (start, setup) =
            (self.device.opening_seconds + self.backend.build_time().as_secs_f64(), self.setup_seconds);
        let (ordering, stages) = self.setup.log.ordering.unzip();
        let renumbered = facts.scattered && self.setup.rung().fill(facts).is_none();
        let ordering = ordering.map(|name| if name == "natural" && renumbered { "clustered" } else { name });
        let parts = self.options.parts();
        Report {
            converged,
            status,
            message,
            iterations: last.iterations,
            residuals,
            tol: self.options.tol,
            method: last.method,
            ordering,
            stages,
            refreshed: self.setup.refreshed,
            given_up: walk.attempts,
            wells: self.options.wells.as_ref().map(|wells| wells.count()),
            block: facts.block / parts,
            rows: facts.rows / parts,
            entries: facts.entries / (parts * parts),
            device: self.device.info(),
            ranks: 1,
            partition: None,
            traffic: None,
            device_memory: self.device.opencl.as_ref().map(|opencl| opencl.peak_memory()),
            seconds: Seconds { read: 0.0, start, setup, solve, total: start + setup + solve },
            levels: self.setup.log.levels.clone(),
            steps: self.setup.log.steps.clone(),
        }
    }
}

fn is_unexplained(status: Status) -> bool {
    matches!(
        status,
        Status::Stagnated | Status::Diverged | Status::Breakdown | Status::Singular | Status::NotPositiveDefinite
    )
}

/// x0 if there is one, but zero if b is: that is exact.
fn starting_point<B: Backend>(
    backend: &B,
    problem: &Problem<B>,
    judge: &Judge<B>,
    x0: Option<&[f64]>,
) -> Result<Iterate<B>> {
    if let Some(values) = x0 {
        let x = problem.upload_vector(backend, values, "starting vector")?;
        if !backend.largest(&x)?.is_finite() {
            return Err(not_finite("starting vector", values.iter().position(|value| !value.is_finite())));
        }
        let verdict = judge.of(&x)?;
        // A start whose residual overflows is no start.
        if !judge.is_zero() && verdict.residuals.worst().is_finite() {
            return Ok(Iterate { x, verdict });
        }
    }
    Ok(Iterate { x: backend.zeros(problem.a.rows())?, verdict: judge.of_zero()? })
}

impl<B: Backend> Engine for Session<B> {
    fn solve(&mut self, b: &[f64], x0: Option<&[f64]>, progress: Listener) -> Result<Solution> {
        let (backend, rows) = (self.backend.clone(), self.problem.a.rows());
        let mut clock = Clock::start(&backend);
        // An idle thread makes x and takes its page faults while the device iterates.
        let make_x = || -> Result<Vec<f64>> {
            let mut x = crate::memory::zeroed(rows)?;
            x.iter_mut().step_by(512).for_each(|value| *value = std::hint::black_box(0.0));
            Ok(x)
        };
        let (walked, x) = join(|| self.walk(b, x0, progress, &mut clock), make_x);
        let ((best, walk), mut x) = (walked?, x?);
        backend.read(&best.x, &mut x)?;
        Ok(Solution { x, report: self.report(best.verdict.residuals, walk, clock.lap()?) })
    }

    fn update(&mut self, matrix: &Csr) -> Result<()> {
        let backend = self.backend.clone();
        let (mut clock, mut log) = (Clock::start(&backend), Log::new(&backend, self.options.verbose));
        self.options.keep_structure = true;
        // The old system goes first, to make room. If the new matrix is refused, the next solve builds it again.
        self.setup.system = None;
        let revalued = self.fingerprint.map(|known| self.problem.with_values(&backend, matrix, known, &self.options));
        if let Some(problem) = revalued.transpose()?.flatten() {
            log.step(&backend, "upload and analysis")?;
            self.setup.revalue(&problem, problem.facts.symmetric == self.problem.facts.symmetric, &self.options, log);
            self.problem = problem;
            self.setup.build(&backend, &self.problem, &self.options)?;
        } else {
            self.setup.move_to(0, log);
            *self = Self::new(&backend, &self.device, Cow::Borrowed(matrix), &self.options, self.user_rows.clone())?;
        }
        self.setup_seconds = clock.lap()?;
        Ok(())
    }

    fn facts(&self) -> &Facts {
        &self.problem.facts
    }

    fn matrix(&self) -> Result<Csr> {
        self.problem.a.download(&self.backend)
    }

    fn product_seconds(&mut self) -> Result<f64> {
        let Some(System { a, rows, .. }) = &mut self.setup.system else { return Ok(f64::NAN) };
        let (x, mut y) = (self.backend.noise(0..*rows, 0)?, self.backend.alloc(*rows)?);
        seconds_per_call(&self.backend, || a.apply(&self.backend, &x, &mut y))
    }
}
