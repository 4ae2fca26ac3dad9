//! The first run on an OpenCL device, in which helper processes fill the kernel cache.

use std::process::Child;

use super::*;

fn cold_solve(folder: &Folder, threads: usize) -> Command {
    let mut command = folder.solve(On::OpenCl, &format!("--precond none -o - --threads {threads}"));
    command.env("BELLSOLVE_CACHE", folder.path("cache")).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The running helpers of this folder's commands, known by their arguments and their working folder.
fn helpers(folder: &Folder) -> usize {
    let own = folder.path("").canonicalize().unwrap();
    let is_helper = |process: &PathBuf| {
        std::fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == own)
            && std::fs::read_to_string(process.join("cmdline")).is_ok_and(|line| line.contains("build-kernels"))
    };
    std::fs::read_dir("/proc").unwrap().flatten().map(|process| process.path()).filter(is_helper).count()
}

fn wait_for_helpers(folder: &Folder, solve: &mut Child) {
    while helpers(folder) == 0 {
        assert!(solve.try_wait().unwrap().is_none(), "it ended without starting helpers");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn two_solves_at_once_share_the_cache_and_leave_no_helper() {
    let folder = Folder::with(&easy());
    let mut first = cold_solve(&folder, 3).spawn().unwrap();
    wait_for_helpers(&folder, &mut first);
    let second = cold_solve(&folder, 3).spawn().unwrap();
    let cold = [first, second].map(|solve| solve.wait_with_output().unwrap());
    assert_eq!(helpers(&folder), 0);

    let warm = cold_solve(&folder, 3).exits(0).out;
    easy().assert_solved_by(&values(&warm), 1e-8);
    for output in cold {
        output.assert().success().stdout(warm.clone());
    }
}

#[test]
fn helpers_end_with_a_solve_that_is_killed() {
    let folder = Folder::with(&easy());
    let mut solve = cold_solve(&folder, 2).spawn().unwrap();
    wait_for_helpers(&folder, &mut solve);
    solve.kill().unwrap();
    solve.wait_with_output().unwrap();
    while helpers(&folder) > 0 {
        std::thread::sleep(Duration::from_millis(1));
    }
    // A helper that went on would have built all fifteen.
    let files = std::fs::read_dir(folder.path("cache")).unwrap().flatten();
    assert!(files.filter(|file| file.metadata().unwrap().len() > 0).count() < 10);
}
