//! Multigrid and CPR, and preconditioners in f32.

use bellsolve::{Precision, Solver, rigid_body_modes};

use super::system::{entries, grid, matrix};
use super::*;

on_both_devices!(
    levels_shrink_and_iterations_hardly_grow,
    a_singular_coarsest_level_is_tolerated,
    hub_rows_do_not_fill_the_levels,
    a_matrix_that_cannot_be_coarsened_is_still_solved,
    rigid_body_modes_lower_the_iterations,
    auto_takes_multigrid_for_a_large_elliptic_system,
    auto_finds_the_pressure_without_stored_zeros,
    f32_costs_few_iterations,
    auto_returns_to_f64_when_f32_fails,
);

fn amg() -> Options {
    method(Krylov::Auto, Precond::Amg)
}

fn levels_shrink_and_iterations_hardly_grow(on: On) {
    let device = on.open();
    for model in [Model::Poisson, Model::Convection] {
        let [small, large] = [16, 32].map(|size| System::model(model, size).solve(&device, &amg()).report);
        assert!(large.levels.len() >= 3 && large.levels[0].rows == 32 * 32 * 32, "{large:#?}");
        assert!(large.levels.windows(2).all(|pair| 2 * pair[1].rows < pair[0].rows), "{large:#?}");
        assert!(large.operator_complexity().unwrap() < 2.5, "{large:#?}");
        assert!(2 * large.iterations <= 3 * small.iterations && large.iterations < 35, "{small:#?} {large:#?}");
    }
}

fn a_singular_coarsest_level_is_tolerated(on: On) {
    let report = System::of(grid(60, 0.0)).solve(&on.open(), &amg()).report;
    assert!(report.levels.len() > 1 && report.given_up.is_empty() && report.iterations < 40, "{report:#?}");
}

fn hub_rows_do_not_fill_the_levels(on: On) {
    let n = 70 * 70;
    let spokes = (1..n).flat_map(|i| [(0, i, -0.01), (i, 0, -0.01), (0, 0, 0.01), (i, i, 0.01)]);
    let report = System::of(matrix(n, entries(&grid(70, 0.001)).chain(spokes))).solve(&on.open(), &amg()).report;
    assert!(report.levels.len() > 1 && report.operator_complexity().unwrap() < 2.5, "{report:#?}");
    assert!(report.iterations < 40, "{report:#?}");
}

fn a_matrix_that_cannot_be_coarsened_is_still_solved(on: On) {
    let report = System::of(matrix(3000, (0..3000).map(|i| (i, i, 1.0 + i as f64)))).recover(&on.open(), &amg()).report;
    assert_eq!(report.levels.len(), 1);
}

fn rigid_body_modes_lower_the_iterations(on: On) {
    let (device, problem) = (on.open(), Model::Elasticity.build(10, 0).unwrap());
    let nodes = problem.coordinates.unwrap();
    let axes = [0, 1, 2].map(|axis| nodes.iter().map(|node| node[axis]).collect());
    let system = System { a: problem.matrix, b: problem.rhs };
    let without = system.solve(&device, &amg()).report;
    let with = system.solve(&device, &Options { near_null: rigid_body_modes(&axes, 3).unwrap(), ..amg() }).report;
    assert!(with.iterations < without.iterations && with.levels[1].block == 6, "{with:#?} {without:#?}");
}

fn auto_takes_multigrid_for_a_large_elliptic_system(on: On) {
    let report = System::model(Model::Pressure, 40).solve(&on.open(), &auto()).report;
    assert_eq!((report.method.solver, report.method.precond, report.given_up.len()), (Krylov::Cg, Precond::Amg, 0));
}

fn auto_finds_the_pressure_without_stored_zeros(on: On) {
    let (device, full) = (on.open(), System::model(Model::Reservoir, 26));
    let system = System { a: matrix(full.b.len(), entries(&full.a).filter(|entry| entry.2 != 0.0)), b: full.b };
    assert!(system.a.nnz() < full.a.nnz());
    assert_eq!(Solver::on(&device, &system.a, &auto()).unwrap().facts().pressure, Some(1));
    let report = system.solve(&device, &auto()).report;
    assert_eq!((report.method.precond, report.block, report.given_up.len()), (Precond::Cpr, 3, 0));
    assert!(report.iterations < 40, "{report:#?}");
}

fn f32_costs_few_iterations(on: On) {
    let (device, system) = (on.open(), System::model(Model::Unstructured, 16));
    let [single, double] =
        [Precision::F32, Precision::F64].map(|precision| system.solve(&device, &Options { precision, ..amg() }).report);
    assert_eq!(single.method.precision, Precision::F32);
    assert!(single.iterations <= double.iterations + 3, "{single:#?} {double:#?}");
}

fn auto_returns_to_f64_when_f32_fails(on: On) {
    // The system is large enough for f32 to be tried, and the inverse of each block overflows it however it is scaled.
    // In f64 that inverse is exact, so even CG needs just one step.
    let (n, block) = (3 * 112_000, [1.0, 1.0, 0.0, 0.0, 0.5_f64.powi(150), 1.0, 0.0, 0.0, 1.0]);
    let a = matrix(n, (0..3 * n).map(|e| (e / 3, e / 9 * 3 + e % 3, block[e % 9])));
    let options = Options { block: Block::Size(3), ..method(Krylov::Cg, Precond::BlockJacobi) };
    let report = System { a, b: vec![1.0; n] }.solve(&on.open(), &options).report;
    assert_eq!((report.given_up[0].method.precision, report.method.precision), (Precision::F32, Precision::F64));
}

#[test]
fn multigrid_replaces_jacobi_over_many_right_hand_sides() {
    let system = System::model(Model::Poisson, 24);
    let mut solver = bellsolve::Solver::on(&Device::cpu(), &system.a, &auto()).unwrap();
    let solutions = [(); 5].map(|()| solver.solve(&system.b).unwrap());
    solutions.iter().for_each(|solution| system.assert_solved_by(&solution.x, 1e-8));
    assert_eq!([0, 4].map(|n| solutions[n].report.method.precond), [Precond::Jacobi, Precond::Amg]);
}
