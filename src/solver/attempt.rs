//! One method's try at one right-hand side: Krylov runs on the true residual until it passes or stops falling.

use std::ops::ControlFlow;

use super::judge::{Judge, Verdict};
use super::problem::Problem;
use super::system::System;
use super::{DeviceKind, Krylov, Method, Progress, Status};
use crate::Result;
use crate::backend::{Backend, Buf, State};
use crate::krylov::{self, Equation, Limits, Monitor, Stop};
use crate::matrix::exponent;

/// Runs in a row that converge by their own account without halving the true residual, before the attempt ends.
const STALLS: usize = 3;
/// The most that one run is asked to gain; its own residual means nothing beyond.
const DEEPEST: f64 = 1e-15;
/// The iterations after which several ranks ask each other whether one has been told to break off.
const POLL_STRIDE: usize = 32;

/// An x and its verdict.
pub struct Iterate<B: Backend> {
    pub x: Buf<B>,
    pub verdict: Verdict<B>,
}

impl<B: Backend> Iterate<B> {
    pub fn worst(&self) -> f64 {
        self.verdict.residuals.worst()
    }
}

pub struct Outcome<B: Backend> {
    pub status: Status,
    pub iterations: usize,
    /// The best iterate, unless none is better than the start.
    pub best: Option<Iterate<B>>,
}

pub struct Attempter<'a, B: Backend> {
    pub device: &'a B,
    pub kind: DeviceKind,
    pub problem: &'a Problem<B>,
    pub judge: &'a Judge<'a, B>,
    pub system: &'a mut System<B>,
    pub method: Method,
    pub tol: f64,
    /// Its target is set for each run.
    pub limits: Limits,
    pub progress: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
}

impl<B: Backend> Attempter<'_, B> {
    pub fn run(mut self, start: &Iterate<B>) -> Result<Outcome<B>> {
        let (mut best, mut latest, mut iterations, mut stalls) = (None::<Iterate<B>>, None, 0, 0);
        let status = loop {
            let from = latest.as_ref().or(best.as_ref()).unwrap_or(start);
            let to_beat = best.as_ref().unwrap_or(start).worst();
            if iterations >= self.limits.iterations {
                break Status::MaxIterations;
            }
            let (stop, next) = self.improve(from, &mut iterations)?;
            let (worst, floor) = (next.worst(), next.verdict.floor);
            // CG's last iterate is its best in the energy norm, whatever its residual, and so the one to resume from.
            let cut_short =
                self.method.solver == Krylov::Cg && matches!(stop, Stop::Interrupted | Stop::OutOfIterations);
            (best, latest) = if worst < to_beat || (cut_short && worst.is_finite()) {
                (Some(next), None)
            } else {
                (best, Some(next))
            };
            let halved = worst <= to_beat / 2.0;
            stalls = if halved { 0 } else { stalls + 1 };
            let at_floor = worst.is_finite() && worst <= 4.0 * floor;
            break match stop {
                _ if worst <= self.tol => Status::Converged,
                Stop::Interrupted => Status::Interrupted,
                Stop::OutOfIterations => Status::MaxIterations,
                Stop::Converged | Stop::Breakdown if halved => continue,
                Stop::Converged if stalls < STALLS && worst.is_finite() => continue,
                Stop::Indefinite => Status::NotPositiveDefinite,
                // An x so large that its rounding alone spoils the leading digits of b.
                _ if at_floor && worst.min(to_beat) > 1e-2 => Status::Singular,
                Stop::Converged | Stop::Stagnated if at_floor => Status::RoundingFloor,
                Stop::Converged | Stop::Stagnated => Status::Stagnated,
                Stop::Breakdown => Status::Breakdown,
                Stop::Diverged => Status::Diverged,
            };
        };
        Ok(Outcome { status, iterations, best })
    }

    /// One Krylov run, from zero, for the correction to an iterate. Its residual is scaled to about 1, so that no
    /// square overflows and f32 has its whole range below.
    fn improve(&mut self, from: &Iterate<B>, iterations: &mut usize) -> Result<(Stop, Iterate<B>)> {
        let (device, System { frame, a, m, rows }) = (self.device, &mut *self.system);
        let mut r = device.alloc(*rows)?;
        // The size of the residual in the frame is known only once it has entered.
        device.enter(frame, 0, &from.verdict.r, &mut r)?;
        let ranks = &self.problem.ranks;
        let shift = Some(ranks.largest([device.largest(&r)?])[0])
            .filter(|largest| largest.is_finite() && *largest > 0.0)
            .map_or(0, |largest| -exponent(largest));
        device.enter(frame, shift, &from.verdict.r, &mut r)?;
        let (worst, mut weights) = (from.worst(), device.alloc(*rows)?);
        device.monitor_weights(
            &self.problem.rows,
            frame,
            shift,
            self.judge.scales.map(|scale| scale * worst),
            &mut weights,
        )?;

        // The weights are rounded to 1%; and a run that has to be repeated aims lower, to pass the rounding of x.
        let (done, method) = (*iterations, self.method);
        let target = (if done == 0 { 0.99 } else { 0.3 } * self.tol / worst).max(DEEPEST);
        let mut broken_off = false;
        let mut listener = |iteration: usize, residual| {
            let news = Progress { device: self.kind, method, iteration: done + iteration, residual: residual * worst };
            broken_off |= (self.progress)(news).is_break();
            let is_due = !ranks.several() || iteration % POLL_STRIDE == 1;
            if is_due && ranks.any(broken_off) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let mut monitor =
            Monitor::new(Limits { target, iterations: self.limits.iterations - done, ..self.limits }, &mut listener);
        let mut state = State {
            x: device.zeros(*rows)?,
            r,
            weights,
            scalars: device.upload(&[monitor.scalars()])?,
            sums: Default::default(),
            ranks: ranks.clone(),
        };
        let equation = Equation { device, a, m: m.as_mut() };
        let stop = match method.solver {
            Krylov::Cg => krylov::cg(equation, &mut state, &mut monitor),
            Krylov::Gmres => krylov::gmres(equation, &mut state, &mut monitor),
            Krylov::Bicgstab | Krylov::Auto => krylov::bicgstab(equation, &mut state, &mut monitor),
        }?;
        *iterations += monitor.iterations();

        let mut x = device.duplicate(&from.x)?;
        device.leave(frame, -shift, &monitor.best({ state }.x), &mut x)?;
        Ok((stop, Iterate { verdict: self.judge.of(&x)?, x }))
    }
}
