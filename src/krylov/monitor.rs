//! Decides when a Krylov loop stops, while looking at the device as seldom as it can.

use std::ops::ControlFlow;

use crate::Result;
use crate::backend::{Backend, Buf, RECENT, Scalars, State};

/// The fewest iterations between two copies of the iterate.
const COPY_STRIDE: usize = 32;

/// Why a loop ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The loop's own residual has met the target; the true one has yet to be judged.
    Converged,
    Breakdown,
    Indefinite,
    Diverged,
    Stagnated,
    OutOfIterations,
    Interrupted,
}

/// How far a loop may go. Residuals count from 1 at its start.
#[derive(Clone, Copy)]
pub struct Limits {
    pub target: f64,
    pub iterations: usize,
    /// The iterations within which the residual must halve.
    pub patience: usize,
    /// The residual above which the loop has diverged.
    pub ceiling: f64,
    /// Whether to keep copies of good iterates, for a method that can wander away from them.
    pub keep_best: bool,
}

/// Is told each iteration and its residual, and may break off.
pub type Listener<'a> = &'a mut dyn FnMut(usize, f64) -> ControlFlow<()>;

pub struct Monitor<'a, B: Backend> {
    limits: Limits,
    listener: Listener<'a>,
    seen: Scalars,
    /// Iterations still to be queued before the next look.
    blind: usize,
    /// A good iterate, and the scalars at that time.
    best: Option<(Buf<B>, Scalars)>,
}

impl<'a, B: Backend> Monitor<'a, B> {
    pub fn new(limits: Limits, listener: Listener<'a>) -> Self {
        let seen = Scalars { target: limits.target, residual: 1.0, milestone: 1.0, ..Scalars::default() };
        Self { limits, listener, seen, blind: 1, best: None }
    }

    /// The scalars as last seen; at first, those to start from.
    pub fn scalars(&self) -> Scalars {
        self.seen
    }

    pub fn iterations(&self) -> usize {
        self.seen.iteration as usize
    }

    /// The better of the last iterate and the best that was kept.
    pub fn best(self, last: Buf<B>) -> Buf<B> {
        let spoilt = self.seen.status == Scalars::NOT_FINITE;
        self.best.filter(|(_, then)| spoilt || then.residual < self.seen.residual).map_or(last, |(best, _)| best)
    }

    /// To be called after each iteration is queued.
    pub fn after_iteration(&mut self, device: &B, state: &State<B>) -> Result<Option<Stop>> {
        self.blind -= 1;
        if self.blind > 0 {
            return Ok(None);
        }
        let reported = self.iterations();
        device.read(&state.scalars, std::slice::from_mut(&mut self.seen))?;
        self.blind = self.safe_stride();
        let mut interrupted = false;
        for iteration in reported + 1..=self.iterations() {
            interrupted |= (self.listener)(iteration, self.seen.recent[iteration % RECENT].into()).is_break();
        }
        let Scalars { status, residual, iteration, milestone_at, .. } = self.seen;
        Ok(Some(match status {
            Scalars::CONVERGED => Stop::Converged,
            Scalars::INDEFINITE => Stop::Indefinite,
            _ if status == Scalars::NOT_FINITE || residual > self.limits.ceiling => Stop::Diverged,
            _ if interrupted => Stop::Interrupted,
            _ if self.iterations() >= self.limits.iterations => Stop::OutOfIterations,
            _ if (iteration - milestone_at) as usize > self.limits.patience => Stop::Stagnated,
            Scalars::BREAKDOWN => Stop::Breakdown,
            _ => return self.keep_if_best(device, state).map(|()| None),
        }))
    }

    /// Iterations that can be queued with little risk of queueing past the end: half of those that the mean rate so
    /// far would still need.
    fn safe_stride(&self) -> usize {
        if !B::QUEUED || self.seen.status != Scalars::RUNNING {
            return 1;
        }
        let (done, Scalars { residual, target, .. }) = (self.iterations(), self.seen);
        let needed =
            if residual < 1.0 { done as f64 * (target / residual).ln() / residual.ln() } else { f64::INFINITY };
        let most = RECENT.min(self.limits.patience / 2).min(self.limits.iterations.saturating_sub(done));
        ((needed / 2.0) as usize).min(2 * done).min(most).max(1)
    }

    fn keep_if_best(&mut self, device: &B, state: &State<B>) -> Result<()> {
        let (residual, iteration) = self.best.as_ref().map_or((1.0, 0), |(_, then)| (then.residual, then.iteration));
        if self.limits.keep_best
            && self.seen.residual < residual
            && (self.seen.iteration - iteration) as usize >= COPY_STRIDE
        {
            let mut copy = self.best.take().map_or_else(|| device.duplicate(&state.x), |(copy, _)| Ok(copy))?;
            device.copy(&state.x, &mut copy, 0)?;
            self.best = Some((copy, self.seen));
        }
        Ok(())
    }
}
