//! The `bellsolve` command, run in a folder of its own. `BELLSOLVE_BIN` names another binary than cargo's.

mod commands;
mod environment;
mod first_run;
mod help;
mod outputs;
#[cfg(feature = "mpi")]
mod ranks;
mod reports;
mod sequences;
mod solve;
mod verify;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use assert_cmd::assert::OutputAssertExt;
use serde_json::Value;

use super::system::{chain, entries, error, grid, known};
use super::*;

fn binary() -> PathBuf {
    let path = std::env::var_os("BELLSOLVE_BIN").unwrap_or(env!("CARGO_BIN_EXE_bellsolve").into());
    std::path::absolute(path).unwrap()
}

/// A folder that lasts as long as its test.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A folder with the system in `a.mtx` and `b.mtx`.
    fn with(system: &System) -> Self {
        let folder = Self::new();
        folder.write_system("a.mtx", "b.mtx", system);
        folder
    }

    fn write_system(&self, matrix: &str, rhs: &str, System { a, b }: &System) {
        let lines: String = entries(a).map(|(i, j, value)| format!("{} {} {value:e}\n", i + 1, j + 1)).collect();
        let size = format!("{0} {0} {1}", b.len(), a.nnz());
        self.write(matrix, &format!("%%MatrixMarket matrix coordinate real general\n{size}\n{lines}"));
        self.write_columns(rhs, &[b]);
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    fn write_columns(&self, name: &str, columns: &[&[f64]]) {
        let lines: String = columns.concat().iter().map(|value| format!("{value:e}\n")).collect();
        self.write(
            name,
            &format!("%%MatrixMarket matrix array real general\n{} {}\n{lines}", columns[0].len(), columns.len()),
        );
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names of its files, sorted.
    fn names(&self) -> Vec<String> {
        let files = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `bellsolve` with arguments that are separated by blanks.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).envs(DRIVERS.clone());
        command
    }

    /// `bellsolve solve` on the folder's system.
    fn solve(&self, on: On, more: &str) -> Command {
        self.command(&format!("solve a.mtx --rhs b.mtx --device {} {more}", on.flag()))
    }
}

/// What a run has printed.
struct Printed {
    out: String,
    err: String,
}

impl Printed {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not one JSON value: {}", self.out))
    }
}

trait Exits {
    /// Runs the command, which must end with this code.
    #[track_caller]
    fn exits(&mut self, code: i32) -> Printed;
}

impl Exits for Command {
    fn exits(&mut self, code: i32) -> Printed {
        let done = self.assert().code(code);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Printed { out: text(&done.get_output().stdout), err: text(&done.get_output().stderr) }
    }
}

/// The values of a Matrix Market array.
fn values(text: &str) -> Vec<f64> {
    let lines = text.lines().filter(|line| !line.starts_with('%')).skip(1);
    lines.flat_map(str::split_whitespace).map(|number| number.parse().unwrap()).collect()
}

/// A system that any method solves at once.
fn easy() -> System {
    System::of(grid(10, 0.5))
}

/// A system that keeps plain CG busy: it needs an iteration for every other link of this chain.
fn endless() -> System {
    System { a: chain(100_000, [-1.0, 2.0, -1.0]), b: vec![1.0; 100_000] }
}

/// Runs a command, and sends it Ctrl-C as soon as it iterates.
fn interrupted(mut command: Command) -> std::process::Output {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The thread that waits for the signal appears just before the iteration starts.
    let is_listening = |process: u32| {
        let mut threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
        threads.any(|thread| std::fs::read_to_string(thread.path().join("comm")).is_ok_and(|name| name == "ctrl-c\n"))
    };
    while !is_listening(child.id()) {
        assert!(child.try_wait().unwrap().is_none(), "it ended before it could be interrupted");
        std::thread::sleep(Duration::from_millis(1));
    }
    // SAFETY: the process is this test's own child, which has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGINT) }, 0);
    child.wait_with_output().unwrap()
}
