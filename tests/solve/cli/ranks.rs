//! `solve` under Open MPI's `mpirun`, on one machine.

use proptest::prelude::*;

use super::super::system::matrix;
use super::*;

on_both_devices!(
    every_model_needs_hardly_more_iterations_on_four_ranks,
    methods_without_factors_take_the_iterations_of_one_rank,
    factors_work_on_each_ranks_own_rows,
    wells_may_span_ranks,
    more_ranks_than_block_rows,
    a_sequence_refreshes_its_set_up,
);

impl Folder {
    fn on_ranks(&self, ranks: usize, arguments: &str) -> Command {
        let mut command = Command::new("mpirun");
        // The time limit turns ranks that wait for each other into a failure.
        command.args("--allow-run-as-root --oversubscribe --quiet --timeout 600 -n".split(' ')).arg(ranks.to_string());
        command.arg(binary()).args(arguments.split_whitespace()).current_dir(self.0.path()).envs(DRIVERS.clone());
        command
    }

    /// The report of a solve of the folder's system, whose x is checked here.
    #[track_caller]
    fn solved_on_ranks(&self, system: &System, (ranks, on): (usize, On), more: &str) -> Value {
        let arguments = format!("solve a.mtx -b b.mtx -o x.mtx --json --device {} {more}", on.flag());
        let report = self.on_ranks(ranks, &arguments).exits(0).json();
        system.assert_solved_by(&values(&self.read("x.mtx")), 1e-8);
        assert_eq!((&report["ranks"], &report["entries"]), (&ranks.into(), &system.a.nnz().into()));
        report
    }
}

fn iterations(report: &Value) -> f64 {
    assert_eq!(report["given_up"], Value::Array(Vec::new()));
    report["iterations"].as_f64().unwrap()
}

fn every_model_needs_hardly_more_iterations_on_four_ranks(on: On) {
    for (model, size, precond, partition) in [
        (Model::Pressure, 28, "amg", "rows"),
        (Model::Convection, 20, "amg", "rows"),
        (Model::Reservoir, 16, "cpr", "rows"),
        (Model::Reservoir, 6, "cpr", "rows"),
        (Model::Elasticity, 14, "amg", "rows"),
        (Model::Unstructured, 24, "amg", "graph"),
    ] {
        let system = System::model(model, size);
        let folder = Folder::with(&system);
        let [one, four] =
            [1, 4].map(|ranks| folder.solved_on_ranks(&system, (ranks, on), &format!("--precond {precond}")));
        assert!(iterations(&four) <= 1.3 * iterations(&one), "{one} {four}");
        assert_eq!(
            (&four["partition"], &four["block"], &four["solver"]),
            (&partition.into(), &one["block"], &one["solver"])
        );
    }
}

/// Each rank has one line of the grid, and the strong connections all run across those.
#[test]
fn multigrid_coarsens_across_ranks() {
    let (width, n) = (2000, 12_000);
    let links = (1..n).map(|i| (i, i - 1, 1e-3)).chain((width..n).map(|i| (i, i - width, 1.0)));
    let springs = links.flat_map(|(i, j, k)| [(i, i, k), (j, j, k), (i, j, -k), (j, i, -k)]);
    let system = System::of(matrix(n, springs.chain([(0, 0, 1.0)])));
    let folder = Folder::with(&system);
    let [one, six] =
        [1, 6].map(|ranks| folder.solved_on_ranks(&system, (ranks, On::Cpu), "--precond amg --partition rows"));
    let coarsest = six["levels"].as_array().unwrap().last().unwrap()["rows"].as_u64().unwrap();
    assert!(coarsest <= 160 && iterations(&six) <= 1.5 * iterations(&one), "{one} {six}");
}

fn methods_without_factors_take_the_iterations_of_one_rank(on: On) {
    let system = System::model(Model::Elasticity, 6);
    let folder = Folder::with(&system);
    for method in ["jacobi", "block-jacobi", "chebyshev", "neumann --solver gmres"] {
        let [one, three] =
            [1, 3].map(|ranks| folder.solved_on_ranks(&system, (ranks, on), &format!("--precond {method}")));
        assert!((iterations(&one) - iterations(&three)).abs() <= 1.0, "{one} {three}");
    }
}

#[test]
fn the_report_counts_what_an_iteration_sends() {
    let system = System::of(grid(84, 0.5));
    let report = Folder::with(&system).solved_on_ranks(&system, (2, On::Cpu), "--precond jacobi");
    let sent = ["halo_bytes", "messages", "reductions"].map(|field| report["traffic"][field].as_f64().unwrap().round());
    assert_eq!(sent, [8.0 * 84.0, 1.0, 2.0]);
}

fn factors_work_on_each_ranks_own_rows(on: On) {
    let system = System::model(Model::Convection, 10);
    let folder = Folder::with(&system);
    for method in ["ilu0", "filu0", "ilut", "ilu0 --partition graph", "ilu0 --block 3"] {
        assert!(iterations(&folder.solved_on_ranks(&system, (3, on), &format!("--precond {method}"))) < 60.0);
    }
}

#[test]
fn the_last_resort_sees_the_whole_of_a_small_matrix() {
    // Every entry lies in another rank's columns, and GMRES alone gains nothing before its last step.
    let system =
        System { a: matrix(900, (0..900).map(|i| (i, (i + 301) % 900, 1.0))), b: [vec![1.0], vec![0.0; 899]].concat() };
    assert_eq!(Folder::with(&system).solved_on_ranks(&system, (3, On::Cpu), "--partition rows")["precond"], "ilut");
}

#[test]
fn constraints_stay_with_their_unknowns() {
    let (n, ties) = (3600, (0..1200).flat_map(|k| [(3600 + k, 3 * k, 1.0), (3600 + k, 3 * k + 1, -1.0)]));
    let both_ways = ties.flat_map(|(i, j, value)| [(i, j, value), (j, i, value)]);
    let system = System::of(matrix(n + 1200, entries(&grid(60, 0.1)).chain(both_ways)));
    assert_eq!(Folder::with(&system).solved_on_ranks(&system, (3, On::Cpu), "--precond ilut")["partition"], "graph");
}

#[test]
fn near_null_vectors_serve_a_sequence_whose_shares_change() {
    let (folder, first) = (Folder::new(), System::of(grid(80, 0.01)));
    let wider = (2..2000).flat_map(|i| [(i, i, 1.0), (i - 2, i - 2, 1.0), (i, i - 2, -1.0), (i - 2, i, -1.0)]);
    let second = System::of(matrix(6400, entries(&first.a).chain(wider)));
    folder.write_system("a1", "b1", &first);
    folder.write_system("a2", "b2", &second);
    folder.write_columns("ones", &[&[1.0; 6400]]);
    folder.on_ranks(4, "solve a1 a2 -b b{number} -o x{number} --near-null ones --precond amg").exits(0);
    second.assert_solved_by(&values(&folder.read("x2")), 1e-8);
}

#[test]
fn a_stale_copy_on_another_node_is_not_read() {
    let (system, solve) = (System::of(grid(40, 1.0)), "solve a.mtx -b b.mtx -o x.mtx");
    let (here, there) = (Folder::with(&system), Folder::new());
    there.write("a.mtx", &here.read("a.mtx").replace("5e0", "7e0"));
    let stale = std::fs::File::options().write(true).open(there.path("a.mtx")).unwrap();
    stale.set_modified(std::time::UNIX_EPOCH).unwrap();
    let mut command = here.on_ranks(1, solve);
    command.args([":", "-n", "1", "-wdir"]).arg(there.path("")).arg(binary()).args(solve.split(' ')).exits(0);
    system.assert_solved_by(&values(&here.read("x.mtx")), 1e-8);
}

fn wells_may_span_ranks(on: On) {
    let folder = Folder::new();
    folder.command("generate reservoir --size 14 -o a.mtx -b b.mtx --wells B.mtx C.mtx D.mtx").exits(0);
    let files = "a.mtx -b b.mtx --wells B.mtx C.mtx D.mtx";
    let solve = |ranks, more| {
        let report = folder
            .on_ranks(ranks, &format!("solve {files} -o x.mtx --json --device {} {more}", on.flag()))
            .exits(0)
            .json();
        folder.command(&format!("verify {files} --solution x.mtx")).exits(0);
        iterations(&report)
    };
    let one = solve(1, "--precond cpr");
    assert!(solve(4, "--precond cpr").max(solve(3, "--precond cpr --partition graph")) <= 1.3 * one);
    solve(2, "--precond ilu0");
}

#[test]
fn rigid_body_modes_follow_their_rows() {
    let folder = Folder::new();
    folder.command("generate elasticity --size 14 -o a.mtx -b b.mtx --coordinates xyz.mtx").exits(0);
    let solve = "solve a.mtx -b b.mtx --coordinates xyz.mtx --precond amg --partition graph --json";
    let [one, three] = [1, 3].map(|ranks| folder.on_ranks(ranks, solve).exits(0).json());
    assert!(iterations(&three) <= 1.3 * iterations(&one) && three["levels"][1]["block"] == 6, "{one} {three}");
}

fn more_ranks_than_block_rows(on: On) {
    for rows in [1, 3, 4] {
        let system = System::of(chain(rows, [-1.0, 3.0, -1.5]));
        Folder::with(&system).solved_on_ranks(&system, (4, on), "");
    }
}

fn a_sequence_refreshes_its_set_up(on: On) {
    let (folder, first) = (Folder::new(), System::model(Model::Unstructured, 16));
    let systems = [first.clone(), System::of(first.a.map(|value| value * (2.0 + value.signum() / 100.0))), easy()];
    (1..).zip(&systems).for_each(|(n, system)| folder.write_system(&format!("a{n}"), &format!("b{n}"), system));
    let solve =
        format!("solve a1 a2 a3 absent -b b{{number}} -o x{{number}} --precond amg --json --device {}", on.flag());
    let reports = folder.on_ranks(3, &solve).exits(2).json();
    (1..).zip(&systems).for_each(|(n, system)| system.assert_solved_by(&values(&folder.read(&format!("x{n}"))), 1e-8));
    assert_eq!([0, 1, 2].map(|n| reports[n]["refreshed"].as_bool().unwrap()), [false, true, false]);
    assert_eq!(reports[3]["status"], "error");
}

#[test]
fn any_file_gives_the_notes_and_the_answer_of_one_rank() {
    let (folder, n) = (Folder::new(), 2000);
    let lines = |line: &dyn Fn(usize) -> String| (1..=n).map(line).collect::<String>();
    let file =
        |kind, count, body: String| format!("%%MatrixMarket matrix coordinate {kind}\n% a\n{n} {n} {count}\n{body}");
    let next = |i: usize| i % n + 1;
    for (name, text) in [
        (
            "lower",
            file(
                "real symmetric",
                2 * n - 1,
                lines(&|i| format!("{i} {i} 4\n") + &format!("{i} {} -1\n", i - 1).repeat(usize::from(i > 1))),
            ),
        ),
        ("both", file("real symmetric", 3 * n, lines(&|i| format!("{i} {i} 4\n{i} {0} -1\n{0} {i} -1\n", next(i))))),
        (
            "messy",
            file(
                "real general",
                3 * n,
                lines(&|i| format!("{0} {0} 2D0\r\n\r\n% b\r\n{0} {1} -1\r\n{0} {0} 2\r\n", n - i, i - 1)),
            ),
        ),
        ("complex", file("complex general", 2 * n, lines(&|i| format!("{i} {i} 4 1\n{i} {} -1 0.5\n", next(i))))),
    ] {
        folder.write(name, &text);
        folder.command(&format!("convert {name} {name}.npz")).exits(0);
        for input in [name.to_owned(), format!("{name}.npz")] {
            let solve = format!("solve {input} -o x.mtx --json --tol 1e-12");
            let (one, x) = (folder.command(&solve).exits(0), values(&folder.read("x.mtx")));
            let three = folder.on_ranks(3, &solve).exits(0);
            assert_eq!((&three.err, &three.json()["entries"]), (&one.err, &one.json()["entries"]));
            assert!(error(&values(&folder.read("x.mtx")), &x) < 1e-9 && three.json()["error"].as_f64().unwrap() < 1e-9);
        }
    }
}

#[test]
fn bad_input_gives_the_message_of_one_rank_once() {
    let folder = Folder::with(&easy());
    let good = folder.read("a.mtx");
    let cut = good.trim_end().rsplit_once('\n').unwrap().0;
    folder.write("last.mtx", &format!("{cut}\n100 100 nan\n"));
    folder.write("short.mtx", cut);
    folder.write("long.mtx", &format!("{good}1 1 1\n"));
    folder.write_columns("few.mtx", &[&[1.0; 99]]);
    for arguments in
        ["last.mtx", "short.mtx", "long.mtx", "absent.mtx", "a.mtx -b few.mtx", "a.mtx -o no/x", "a.mtx --tol x"]
    {
        let solve = format!("solve {arguments}");
        assert_eq!(folder.on_ranks(3, &solve).exits(2).err, folder.command(&solve).exits(2).err);
    }
    assert_contains(&folder.on_ranks(2, "info a.mtx").exits(2).err, &["only `solve`"]);
}

#[test]
fn a_device_that_fails_on_one_rank_ends_all() {
    let folder = Folder::with(&System::of(grid(100, 0.5)));
    let solve = "solve a.mtx -o x.mtx --device opencl";
    let mut command = folder.on_ranks(2, solve);
    command.args([":", "-n", "1", "env", "BELLSOLVE_DEVICE_MEMORY=300000"]).arg(binary()).args(solve.split(' '));
    let message = command.exits(3).err;
    assert!(message.starts_with("error: out of memory") && message.lines().count() == 1, "{message}");
    assert_eq!(folder.names(), ["a.mtx", "b.mtx"]);
}

#[test]
fn a_failed_solve_is_explained_once_and_can_be_resumed() {
    let system = System::of(grid(40, 0.01));
    let folder = Folder::with(&system);
    let printed = folder.on_ranks(3, "solve a.mtx -b b.mtx -o x.mtx --max-iter 5 --report r.html").exits(1);
    assert_eq!([printed.out.matches("residual").count(), printed.err.matches("not solved").count()], [1, 1]);
    assert_eq!(folder.names(), ["a.mtx", "b.mtx", "r.html", "x.unconverged.mtx"]);
    folder.solved_on_ranks(&system, (3, On::Cpu), "--x0 x.unconverged.mtx");

    let without_row = matrix(1600, entries(&system.a).filter(|&(row, ..)| row != 1500));
    for (a, cause) in [(without_row, "empty row 1501"), (grid(40, 0.0), "sums to 1.600e3")] {
        let folder = Folder::with(&System { a, b: vec![1.0; 1600] });
        assert_contains(&folder.on_ranks(3, "solve a.mtx -b b.mtx --partition graph").exits(1).err, &[cause]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 6, rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() })]

    /// The pattern is not symmetric, so a rank may need ghosts of one that needs none of its own.
    #[test]
    fn any_dominant_matrix_is_solved(
        ranks in 2..=4_usize,
        method in prop::sample::select(&["amg", "amg --partition rows", "cpr --block 2 --partition rows", "auto"][..]),
        links in prop::collection::vec((0..6000_usize, 0..6000_usize, 0.1..1.0_f64), 9000),
    ) {
        let springs = links.into_iter().flat_map(|(i, j, k)| [(i, i, k), (i, j, -k)]);
        let system = System::of(matrix(6000, springs.chain((0..6000).map(|i| (i, i, 0.05)))));
        Folder::with(&system).solved_on_ranks(&system, (ranks, On::Cpu), &format!("--precond {method}"));
    }
}
