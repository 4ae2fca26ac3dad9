//! New values in a set-up that is kept.

use bellsolve::{Report, Solver};

use super::system::{chain, entries, grid, matrix};
use super::*;

on_both_devices!(
    the_same_values_give_the_same_bits_as_a_full_set_up,
    drifting_values_are_refreshed_and_a_new_pattern_is_not,
    a_full_set_up_returns_when_iterations_grow,
    a_refused_or_singular_matrix_does_not_spoil_the_next,
);

fn keeping(device: &Device, system: &System, precond: Precond) -> Solver {
    Solver::on(device, &system.a, &Options { keep_structure: true, precond, ..auto() }).unwrap()
}

#[track_caller]
fn next(solver: &mut Solver, system: &System) -> Report {
    solver.update_values(&system.a).unwrap();
    let solution = solver.solve(&system.b).unwrap();
    system.assert_solved_by(&solution.x, 1e-8);
    solution.report
}

fn the_same_values_give_the_same_bits_as_a_full_set_up(on: On) {
    let device = on.open();
    for (model, precond) in
        [(Model::Pressure, Precond::Amg), (Model::Reservoir, Precond::Cpr), (Model::Convection, Precond::Ilu0)]
    {
        let system = System::model(model, 11);
        let mut solver = keeping(&device, &system, precond);
        let first = solver.solve(&system.b).unwrap();
        solver.update_values(&system.a).unwrap();
        let again = solver.solve(&system.b).unwrap();
        assert_eq!((first.report.refreshed, again.report.refreshed), (false, true));
        assert_eq!((bits(&first.x), first.report.levels), (bits(&again.x), again.report.levels));
    }
}

fn drifting_values_are_refreshed_and_a_new_pattern_is_not(on: On) {
    let first = System::of(grid(30, 0.1));
    let mut solver = Solver::on(&on.open(), &first.a, &method(Krylov::Auto, Precond::Amg)).unwrap();
    let refreshed = [0.2, 0.3, 0.4].map(|shift| next(&mut solver, &System::of(grid(30, shift))).refreshed);
    assert_eq!(refreshed, [false, true, true]);
    // As many rows and entries, in other places.
    let moved = matrix(900, entries(&first.a).map(|(i, j, value)| (7 * i % 900, 7 * j % 900, value)));
    assert!(!next(&mut solver, &System::of(moved)).refreshed);
    assert!(!next(&mut solver, &System::of(chain(50, [-1.0, 3.0, -1.0]))).refreshed);
}

fn a_full_set_up_returns_when_iterations_grow(on: On) {
    let along = |stride: usize| {
        let weight = move |i: usize, j: usize| if i.abs_diff(j) == stride { 1.0 } else { 1e-3 };
        let plain = grid(40, 0.0);
        let springs = entries(&plain)
            .filter(|(i, j, _)| i != j)
            .flat_map(|(i, j, _)| [(i, j, -weight(i, j)), (i, i, weight(i, j) + 1e-5)]);
        System::of(matrix(1600, springs))
    };
    let mut solver = keeping(&on.open(), &along(1), Precond::Amg);
    let [first, turned, again] = [1, 40, 40].map(|stride| next(&mut solver, &along(stride)));
    assert!(turned.refreshed && turned.iterations > 2 * first.iterations, "{turned:#?}");
    assert!(!again.refreshed && again.iterations < 2 * first.iterations, "{again:#?}");
}

fn a_refused_or_singular_matrix_does_not_spoil_the_next(on: On) {
    let system = System::of(grid(12, 0.5));
    let mut solver = keeping(&on.open(), &system, Precond::Auto);
    assert_contains(&solver.update_values(&system.a.map(|_| f64::NAN)).unwrap_err().to_string(), &["not finite"]);
    system.assert_solved_by(&solver.solve(&system.b).unwrap().x, 1e-8);
    solver.update_values(&system.a.map(|_| 0.0)).unwrap();
    assert!(!solver.solve(&system.b).unwrap().report.converged);
    let report = next(&mut solver, &system);
    let first_in_plan = if report.device.kind == bellsolve::DeviceKind::Cpu { Precond::Jacobi } else { Precond::Ilu0 };
    assert_eq!(report.method.precond, first_in_plan);
}
