//! The method in use and its system: built when needed, and refreshed when the matrix's values change.

use super::plan::{Effort, Rung, plan};
use super::problem::Problem;
use super::structure::Structure;
use super::system::System;
use super::{Attempt, Facts, Krylov, Options, Status};
use crate::Result;
use crate::backend::{Backend, Builder, Memo};
use crate::precond::Log;

pub struct Setup<B: Backend> {
    structure: Structure<B>,
    pub rungs: Vec<Rung>,
    /// The rung in use, which later right-hand sides and matrices start from.
    pub current: usize,
    /// Its system, once built.
    pub system: Option<System<B>>,
    pub log: Log,
    /// Whether that system reused the record of an earlier one.
    pub refreshed: bool,
    memo: Option<Memo>,
    /// The iterations of the first solve after the last full set-up, and of the latest if it converged.
    first_iterations: Option<usize>,
    latest_iterations: Option<usize>,
    /// All iterations of the rung in use.
    spent: usize,
}

impl<B: Backend> Setup<B> {
    /// `log` holds the steps so far.
    pub fn new(problem: &Problem<B>, structure: Structure<B>, options: &Options, log: Log) -> Self {
        let rungs = plan(&problem.facts, options, B::QUEUED);
        Self {
            structure,
            rungs,
            current: 0,
            system: None,
            log,
            refreshed: false,
            memo: None,
            first_iterations: None,
            latest_iterations: Some(0),
            spent: 0,
        }
    }

    pub fn rung(&self) -> Rung {
        self.rungs[self.current]
    }

    pub fn build(&mut self, device: &B, problem: &Problem<B>, options: &Options) -> Result<()> {
        self.log.levels.clear();
        // A record that an error has cut short must not stay.
        let recorded = self.memo.take();
        self.refreshed = recorded.is_some();
        self.first_iterations = self.first_iterations.filter(|_| self.refreshed);
        let mut memo = recorded.or_else(|| options.keep_structure.then(Memo::default));
        let on = Builder { device, memo: memo.as_ref() };
        self.system = Some(System::new(on, problem, &self.structure, &self.rung(), options, &mut self.log)?);
        memo.iter_mut().for_each(Memo::rewind);
        self.memo = memo;
        Ok(())
    }

    /// The rung to try after these attempts at one right-hand side, if any. `gained` says that the last got somewhere.
    pub fn next_rung(&self, attempts: &[Attempt], gained: bool, facts: &Facts) -> Option<usize> {
        let count = |status| attempts.iter().filter(|attempt| attempt.status == status).count();
        // A floor gets a second opinion where that is cheap, because a stronger method may find a smaller x.
        let is_settled =
            count(Status::RoundingFloor) > usize::from(facts.entries < 1_000_000) || count(Status::Singular) > 1;
        if is_settled || count(Status::Converged) + count(Status::Interrupted) + count(Status::MaxIterations) > 0 {
            return None;
        }
        if self.refreshed {
            return Some(self.current);
        }
        (self.current + 1..self.rungs.len()).find(|&next| {
            let Rung { method, effort, repeats } = self.rungs[next];
            // What got nowhere in f32 will not in f64, and no preconditioner makes an indefinite matrix fit for CG.
            let is_futile = repeats && !gained && effort == Effort::Brief;
            !is_futile && (method.solver != Krylov::Cg || count(Status::NotPositiveDefinite) == 0)
        })
    }

    /// Drops the system, so that the next is a full set-up of rung `next`.
    pub fn move_to(&mut self, next: usize, log: Log) {
        self.spent *= usize::from(next == self.current);
        (self.current, self.system, self.memo, self.log) = (next, None, None, log);
    }

    /// Whether a trial has taken so long over the solves so far that the set-up which it spared would have paid.
    pub fn has_outstayed(&self) -> bool {
        self.current + 1 < self.rungs.len() && self.rung().allowance().is_some_and(|most| self.spent > most)
    }

    pub fn note_attempt(&mut self, status: Status, iterations: usize) {
        self.spent += iterations;
        self.latest_iterations = (status == Status::Converged).then_some(iterations);
        self.first_iterations = self.first_iterations.or(self.latest_iterations);
    }

    /// Drops the system for one with the values of `problem`. The method stays if it has worked and the plan is the
    /// same, and so does the record unless the iterations have grown by half.
    pub fn revalue(&mut self, problem: &Problem<B>, same_symmetry: bool, options: &Options, log: Log) {
        let rungs = plan(&problem.facts, options, B::QUEUED);
        let same_plan =
            same_symmetry && rungs.iter().map(|rung| rung.method).eq(self.rungs.iter().map(|rung| rung.method));
        let latest = self.latest_iterations.filter(|_| same_plan);
        let holds_up =
            latest.is_some_and(|latest| self.first_iterations.is_none_or(|first| latest <= first + first / 2 + 1));
        let memo = self.memo.take().filter(|_| holds_up);
        self.move_to(if latest.is_some() { self.current } else { 0 }, log);
        (self.rungs, self.memo, self.latest_iterations) = (rungs, memo, Some(0));
    }
}
