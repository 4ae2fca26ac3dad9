//! Tells when a job that began on the CPU has turned out long enough to repay a GPU's start.
//!
//! It counts work and not seconds, so that a run gives the same bits each time.

use super::{Device, Facts, Krylov, Method, Progress, Signs};
use crate::precond::Precond;

/// The products with the matrix that take as long as the job which [`Device::worth_a_gpu`] assumes.
const USUAL_PRODUCTS: f64 = 300.0;
/// A method is expected to go on for at most this many times its iterations so far, however slowly it begins.
const FORESIGHT: f64 = 4.0;

/// Work is counted in products, each with the matrix's [`Device::weight`].
pub struct Meter {
    /// The work that repays a GPU.
    enough: f64,
    tol: f64,
    spent: f64,
    /// What the finished solves have spent. As much again is expected of later ones.
    finished: f64,
    /// The least residual after each iteration of the method at work.
    least: Vec<f64>,
}

impl Meter {
    pub fn new(tol: f64) -> Self {
        Self { enough: USUAL_PRODUCTS * Device::break_even(), tol, spent: 0.0, finished: 0.0, least: Vec::new() }
    }

    /// Counts an iteration, and says whether the work to come repays a GPU.
    pub fn is_due(&mut self, facts: &Facts, Progress { method, iteration, residual, .. }: Progress) -> bool {
        // Zeros on the diagonal often end with ILUT.
        let gains = facts.entries as u64 >= Device::SMALL_ENTRIES && facts.diagonal != Signs::WithZeros;
        let each = if gains { Device::weight(facts.rows, facts.entries) as f64 * products(method) } else { 0.0 };
        self.spent += each;
        self.least.truncate(iteration - 1);
        self.least.push(self.least.last().map_or(residual, |least| least.min(residual)));
        each > 0.0 && residual > self.tol && self.finished + each * self.iterations_left() > self.enough
    }

    /// At the rate of the later half so far, since the first steps often gain the most.
    fn iterations_left(&self) -> f64 {
        let (done, span) = (self.least.len(), self.least.len() / 2);
        let (now, before) = (self.least[done - 1], self.least[done - 1 - span]);
        let left = if now < before { span as f64 * (self.tol / now).ln() / (now / before).ln() } else { f64::INFINITY };
        left.min(FORESIGHT * done as f64)
    }

    pub fn end_solve(&mut self) {
        self.finished = self.spent;
    }
}

/// About what a GPU would save of one iteration, in products.
fn products(method: Method) -> f64 {
    let applying = match method.precond {
        // Its solves have thousands of stages, each of them a launch.
        Precond::Ilut => 0.0,
        Precond::None | Precond::Jacobi | Precond::BlockJacobi => 1.0,
        _ => 5.0,
    };
    if method.solver == Krylov::Cg { applying } else { 2.0 * applying }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use super::*;
    use crate::matrix::models::Model;
    use crate::matrix::product;
    use crate::solver::facts::POISSON;
    use crate::{DeviceChoice, DeviceKind, Options, Precision, Solver, Status};

    fn meter(products: f64) -> Meter {
        Meter { enough: products * POISSON.entries as f64, ..Meter::new(1e-8) }
    }

    /// The iteration at which a GPU is due, in a solve that gains four digits at once, and four over `needed`.
    fn due_at(meter: &mut Meter, precond: Precond, needed: usize) -> Option<usize> {
        let method = Method { solver: Krylov::Cg, precond, precision: Precision::F64, reason: "" };
        let due = (1..=needed).find(|&iteration| {
            let residual = 1e-4 * 1e-4f64.powf(iteration as f64 / needed as f64);
            meter.is_due(&POISSON, Progress { method, iteration, residual, device: DeviceKind::Cpu })
        });
        meter.end_solve();
        due
    }

    #[test]
    fn only_a_long_job_is_due_a_gpu() {
        assert_eq!(due_at(&mut meter(300.0), Precond::Amg, 70), None);
        assert_eq!(due_at(&mut meter(300.0), Precond::Amg, 500), Some(16));
        assert_eq!(due_at(&mut meter(300.0), Precond::Ilut, 500), None);
        let mut many = meter(300.0);
        assert_eq!([(); 4].map(|()| due_at(&mut many, Precond::Amg, 20)), [None, None, None, Some(1)]);
    }

    #[test]
    fn a_solve_goes_on_from_its_iterate_on_the_better_device_or_stays() {
        let problem = Model::Poisson.build(36, 0).unwrap();
        let options = Options { precond: Precond::Jacobi, ..Options::default() };
        for (later, moves) in [(DeviceChoice::OpenCl, true), (DeviceChoice::Index(usize::MAX), false)] {
            let mut device = Device::cpu();
            device.postponed = Some((later, false));
            let mut solver = Solver::on(&device, &problem.matrix, &options).unwrap();
            solver.meter = Some(meter(1.0));
            let mut last = DeviceKind::Cpu;
            let watch = |now: Progress| {
                last = now.device;
                ControlFlow::Continue(())
            };
            let solution = solver.solve_from(&problem.rhs, None, watch).unwrap();
            let gaps = product(&problem.matrix, &solution.x).into_iter().zip(&problem.rhs).map(|(ax, b)| ax - b);
            assert!(gaps.map(|gap| gap * gap).sum::<f64>() <= 1e-16 * problem.rhs.iter().map(|b| b * b).sum::<f64>());
            assert_eq!([solution.report.device.kind, last].map(|kind| kind != DeviceKind::Cpu), [moves; 2]);
            assert!(solution.report.device.note.is_some_and(|note| note.contains("turned out long") == moves));
            let given_up = Vec::from_iter(solution.report.given_up.iter().map(|attempt| attempt.status));
            assert_eq!(given_up, vec![Status::Interrupted; usize::from(moves)]);
            assert!(solver.solve(&problem.rhs).unwrap().report.given_up.is_empty());
        }
    }
}
