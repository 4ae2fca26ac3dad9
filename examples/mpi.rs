//! A chain of springs that each MPI rank assembles a part of, solved for two stiffnesses.
//!
//! `cargo build --features mpi --example mpi`, then `mpirun -n 3 target/debug/examples/mpi`.

use bellsolve::sprs::TriMatI;
use bellsolve::{Csr, Device, DeviceChoice, Options, Ranks, Solver, World};

const SPRINGS: usize = 90_000;

/// These rows of the matrix, with the columns numbered as in the whole.
fn assemble(rows: std::ops::Range<usize>, stiffness: f64) -> Csr {
    let mut entries = TriMatI::new((rows.len(), SPRINGS));
    for (own, row) in rows.enumerate() {
        entries.add_triplet(own, row, 1.0 + 2.0 * stiffness);
        let neighbours = [row.wrapping_sub(1), row + 1].into_iter().filter(|&other| other < SPRINGS);
        neighbours.for_each(|other| entries.add_triplet(own, other, -stiffness));
    }
    entries.to_csr()
}

/// This rank's part of the displacements under a unit load, for each stiffness.
fn displacements(ranks: &Ranks, stiffnesses: [f64; 2]) -> bellsolve::Result<[Vec<f64>; 2]> {
    // Any consecutive shares will do; the solver evens them out.
    let start = |rank: usize| SPRINGS * rank.pow(2) / ranks.count().pow(2);
    let rows = start(ranks.index())..start(ranks.index() + 1);
    let (matrix, load) = (assemble(rows.clone(), stiffnesses[0]), vec![1.0; rows.len()]);

    let device = Device::open_for_rank(DeviceChoice::Auto, matrix.nnz() as u64, false, ranks)?;
    let options = Options { ranks: ranks.clone(), keep_structure: true, ..Options::default() };
    let mut solver = Solver::on(&device, &matrix, &options)?;
    let first = solver.solve(&load)?;
    solver.update_values(&assemble(rows, stiffnesses[1]))?;
    let second = solver.solve(&load)?;
    assert!(first.report.converged && second.report.converged && second.report.refreshed);
    Ok([first.x, second.x])
}

fn main() -> bellsolve::Result<()> {
    let world = World::start()?;
    let [soft, stiff] =
        displacements(world.ranks(), [10.0, 20.0]).unwrap_or_else(|error| world.fail(3, || eprintln!("{error}")));
    if world.ranks().is_first() {
        println!("the first mass moves by {:.6} and {:.6}", soft[0], stiff[0]);
    }
    Ok(())
}

/// The test starts itself again under mpirun.
#[test]
fn three_ranks_find_the_exact_displacements() {
    if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_some() {
        return main().unwrap();
    }
    let mut mpirun = std::process::Command::new("mpirun");
    mpirun.args(["--allow-run-as-root", "--oversubscribe", "-n", "3"]).arg(std::env::current_exe().unwrap());
    let printed = String::from_utf8(mpirun.arg("--nocapture").output().unwrap().stdout).unwrap();
    // Near the wall, x = 1 − λⁱ with λ + 1/λ = 2 + 1/stiffness.
    let exact = |stiffness: f64| (0.25 / stiffness.powi(2) + 1.0 / stiffness).sqrt() - 0.5 / stiffness;
    assert!(printed.contains(&format!("by {:.6} and {:.6}", exact(10.0), exact(20.0))), "{printed}");
}
