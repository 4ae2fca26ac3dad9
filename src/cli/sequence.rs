//! `bellsolve solve` on several matrices: one device, and the next file read during the current solve.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use bellsolve::{Report, Seconds};
use serde::Serialize;

use super::job::Job;
use super::launch::ranks;
use super::opening::Opening;
use super::outcome::Outcome;
use super::print::{self, count, time};
use super::report::{Chart, Section};
use super::runner::{Runner, Solved};
use super::solve::Args;
use super::systems::System;
use super::{exit_code, progress, summary, trace};

const HEADER: [&str; 10] =
    ["#", "matrix", "result", "iterations", "residual", "read", "set-up", "structure", "solve", "method"];

/// One element of what `--json` prints.
#[derive(Serialize)]
struct Entry {
    matrix: String,
    rhs: Option<String>,
    /// The file that was written.
    output: Option<String>,
    #[serde(flatten)]
    ending: Ending,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Ending {
    Tried(Box<Outcome>),
    Untried { converged: bool, status: &'static str, message: String },
}

pub fn run(args: &Args, systems: &[System], json: bool) -> Result<bool> {
    let began = Instant::now();
    args.inputs.options.check()?;
    let matrices: Vec<_> = systems.iter().map(|system| system.matrix.as_path()).collect();
    let mut opening = Opening::begin(&args.inputs, &matrices, args.verify);
    // Several ranks read together, which they cannot do while they solve together.
    let jobs = (!ranks().several()).then(|| read_ahead(systems.to_vec())).transpose()?;
    let lines = Lines::new(systems, json);
    let (mut runner, mut shown, mut entries, mut errors) = (None, None, Vec::new(), Vec::new());
    for system in systems {
        let began = Instant::now();
        let read_now = || (!ranks().any(progress::interrupted())).then(|| (system.load(), None));
        let Some((job, hold)) = jobs.as_ref().map_or_else(read_now, next) else { break };
        if let (Ok(job), None) = (&job, &runner) {
            runner = Some(Runner::new(args, opening.finish(job)?));
        }
        let solved = job.and_then(|mut job| {
            let runner = runner.as_mut().expect("the first job opens the device");
            let named = || system.matrix.display().to_string();
            let mut solved = runner.solve(system, &mut job, began, || drop(hold)).with_context(named)?;
            runner.verify(&job, &mut solved).with_context(named)?;
            shown = args.records.report.is_some().then(|| (system, job, solved.outcome.report.clone()));
            Ok(solved)
        });
        let (entry, written) = match solved {
            Ok(Solved { outcome, written, .. }) => (Entry::new(system, Ending::Tried(outcome.into())), written),
            // The other ranks know only of bad input.
            Err(error) if ranks().several() && exit_code(&error) != 2 => return Err(error),
            Err(error) => {
                let entry = Entry::untried(system, "error", format!("{error:#}"));
                errors.push(error);
                (entry, None)
            }
        };
        lines.print(system.number, &entry)?;
        entry.explain(written.as_deref());
        entries.push(Entry { output: name(&written), ..entry });
    }
    let skipped = |system| Entry::untried(system, "skipped", "the sequence was interrupted before it".into());
    entries.extend(systems[entries.len()..].iter().map(skipped));

    let seconds = Seconds { total: began.elapsed().as_secs_f64(), ..total_seconds(&entries) };
    let (summary, passed) = (tally(&entries, &seconds), entries.iter().all(Entry::passed));
    if json { print::json(&entries) } else { print::result(format_args!("\n{}", print::labelled(&summary))) }?;
    if let Some(runner) = &runner {
        trace::write(args.inputs.trace.as_deref(), &runner.device)?;
    }
    args.records.write_history(runner.iter().flat_map(|runner| &runner.curves))?;
    args.records.write_report(|| {
        let mut section = Section::default();
        if let Some((runner, (system, job, report))) = runner.as_mut().zip(shown) {
            section = runner.section(&job, &Report { seconds, ..report })?;
            let matrix = system.matrix.display();
            section.remark =
                format!("The pattern, the set-up steps, the levels and the kernels are those of {matrix}.");
            section.charts.insert(1, Chart::runs("Time of each system", &runs(&entries)));
        }
        let rows = (1..).zip(&entries).map(|(number, entry)| entry.cells(number));
        let table = std::iter::once(HEADER.map(String::from).to_vec()).chain(rows).collect();
        let title = args.list.as_ref().map_or(format!("{} systems", systems.len()), |list| list.display().to_string());
        let failures = entries.iter().filter_map(Entry::failure).map(|message| ("failed", message));
        let summary = summary.into_iter().chain(failures).collect();
        Ok(vec![Section { title, passed, summary, table, ..section }])
    })?;
    std::mem::forget(runner);

    if let ([_, second], None) = (&args.matrices[..], &args.inputs.rhs)
        && entries[1].outcome().is_none()
    {
        print::note(format_args!("note: if {} is the right-hand side, put --rhs before it", second.display()));
    }
    // An error ends the job, so the other ranks wait until the first has printed everything.
    ranks().any(false);
    let failed = errors.len();
    match errors.into_iter().rev().max_by_key(exit_code) {
        Some(gravest) => Err(gravest.context(format!("{failed} of {} systems met an error", systems.len()))),
        None => Ok(passed),
    }
}

/// A system, and what holds the reader back from the next until it is dropped.
type Delivery = (Result<Job>, Option<Sender<()>>);

/// Reads the systems in order, each while the one before it is solved. During its set-up, which needs every core to
/// feed the device, reading would cost more than it gains.
fn read_ahead(systems: Vec<System>) -> Result<Receiver<Delivery>> {
    // In the solver's pool, a thread that feeds the device could pick up a long piece of parsing.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build()?;
    let (sender, receiver) = mpsc::sync_channel(0);
    std::thread::spawn(move || {
        for system in &systems {
            let (hold, released) = mpsc::channel();
            if sender.send((pool.install(|| system.load()), Some(hold))).is_err() {
                break;
            }
            released.iter().for_each(drop);
        }
    });
    Ok(receiver)
}

/// The next system, unless Ctrl-C comes first.
fn next(jobs: &Receiver<Delivery>) -> Option<Delivery> {
    while !progress::interrupted() {
        match jobs.recv_timeout(Duration::from_millis(50)) {
            Ok(job) => return Some(job),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                return Some((Err(anyhow!("the thread that reads has failed")), None));
            }
        }
    }
    None
}

fn name(path: &Option<PathBuf>) -> Option<String> {
    path.as_ref().map(|path| path.display().to_string())
}

impl Entry {
    fn new(system: &System, ending: Ending) -> Self {
        Self { matrix: system.matrix.display().to_string(), rhs: name(&system.inputs.rhs), output: None, ending }
    }

    fn untried(system: &System, status: &'static str, message: String) -> Self {
        Self::new(system, Ending::Untried { converged: false, status, message })
    }

    fn outcome(&self) -> Option<&Outcome> {
        if let Ending::Tried(outcome) = &self.ending { Some(outcome) } else { None }
    }

    fn passed(&self) -> bool {
        self.outcome().is_some_and(Outcome::passed)
    }

    fn failure(&self) -> Option<String> {
        match &self.ending {
            Ending::Tried(outcome) => Some(format!("{}: {}", self.matrix, outcome.report.message.as_ref()?)),
            Ending::Untried { status, message, .. } => (*status == "error").then(|| message.clone()),
        }
    }

    /// Says on standard error what went wrong, and what `--verbose` asks for.
    fn explain(&self, written: Option<&Path>) {
        match &self.ending {
            Ending::Untried { message, .. } => print::note(format_args!("error: {message}")),
            Ending::Tried(outcome) => {
                if !outcome.report.steps.is_empty() {
                    print::note(format_args!("{}\n", summary::details(&outcome.report)));
                }
                outcome.explain(&format!("{}: ", self.matrix), written);
            }
        }
    }

    /// Its row under [`HEADER`].
    fn cells(&self, number: usize) -> Vec<String> {
        let mut cells = vec![number.to_string(), self.matrix.clone()];
        match &self.ending {
            Ending::Untried { status, .. } => cells.push(status.to_string()),
            Ending::Tried(outcome) => {
                let report = &outcome.report;
                let result = match &outcome.verification {
                    _ if !report.converged => "not solved",
                    Some(verdict) if verdict.passed => "verified",
                    Some(_) => "unverified",
                    None => "solved",
                };
                cells.extend([
                    result.into(),
                    count(report.iterations).to_string(),
                    format!("{:.1e}", report.residuals.worst()),
                    time(report.seconds.read),
                    time(report.seconds.setup),
                    if report.refreshed { "reused" } else { "built" }.into(),
                    time(report.seconds.solve),
                    report.method.to_string(),
                ]);
            }
        }
        cells
    }
}

/// A table that is printed a line at a time, and so has its widths fixed beforehand.
struct Lines {
    widths: [usize; HEADER.len()],
    silent: bool,
}

impl Lines {
    fn new(systems: &[System], silent: bool) -> Self {
        let names = systems.iter().map(|system| system.matrix.to_string_lossy().chars().count());
        let (number, name) = (systems.len().to_string().len(), names.fold(HEADER[1].len(), usize::max));
        Self { widths: [number, name, 10, 10, 8, 7, 7, 9, 7, 0], silent }
    }

    fn print(&self, number: usize, entry: &Entry) -> Result<()> {
        let header = (number == 1).then(|| HEADER.map(String::from).to_vec());
        header.into_iter().chain([entry.cells(number)]).filter(|_| !self.silent).try_for_each(|cells| {
            let cells: Vec<_> = cells.iter().zip(self.widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            print::result(cells.join("  ").trim_end())
        })
    }
}

fn runs(entries: &[Entry]) -> Vec<(String, Seconds)> {
    entries.iter().filter_map(|entry| Some((entry.matrix.clone(), entry.outcome()?.report.seconds))).collect()
}

fn total_seconds(entries: &[Entry]) -> Seconds {
    let sum = |part: fn(Seconds) -> f64| {
        entries.iter().filter_map(Entry::outcome).fold(0.0, |sum, outcome| sum + part(outcome.report.seconds))
    };
    let (read, start, setup, solve) = (sum(|s| s.read), sum(|s| s.start), sum(|s| s.setup), sum(|s| s.solve));
    Seconds { read, start, setup, solve, total: sum(|s| s.total) }
}

/// The lines that end a sequence.
fn tally(entries: &[Entry], seconds: &Seconds) -> Vec<(&'static str, String)> {
    let outcomes = || entries.iter().filter_map(Entry::outcome);
    let solved = outcomes().filter(|outcome| outcome.report.converged).count();
    let refreshed = outcomes().filter(|outcome| outcome.report.refreshed).count();
    let skipped = entries.iter().filter(|entry| matches!(entry.ending, Ending::Untried { status: "skipped", .. }));
    let skipped = match skipped.count() {
        0 => String::new(),
        skipped => format!("; {skipped} skipped after Ctrl-C"),
    };
    let mut lines =
        Vec::from_iter(outcomes().next_back().map(|outcome| ("device", print::device(&outcome.report.device))));
    lines.push((
        "result",
        format!("{solved} of {} systems solved; {refreshed} reused a structure{skipped}", entries.len()),
    ));
    let worst_error = outcomes().filter_map(|outcome| outcome.error).reduce(f64::max);
    lines.extend(worst_error.map(|error| {
        ("error", format!("at most {error:.1e} against the known vector; b is A times it where no --rhs was given"))
    }));
    lines.push(("time", summary::times(seconds)));
    lines
}
