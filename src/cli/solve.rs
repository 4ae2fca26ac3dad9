//! `bellsolve solve`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;

use super::job::Inputs;
use super::records::Records;
use super::report::Section;
use super::runner::Runner;
use super::systems::{self, System};
use super::{print, sequence, summary, trace};

#[derive(clap::Args)]
pub struct Args {
    /// The matrix A, in Matrix Market or .npz form and perhaps compressed; - for standard input. Several are solved
    /// in turn
    #[arg(value_name = "MATRIX", required_unless_present = "list")]
    pub matrices: Vec<PathBuf>,
    /// Solve the systems that this file lists, one on each line: MATRIX [RHS [OUTPUT]]
    #[arg(long, value_name = "FILE", conflicts_with = "matrices")]
    pub list: Option<PathBuf>,
    /// Write x here, as Matrix Market, .csv, .npy or .npz by the ending; - for standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Then check the OpenCL kernels on this matrix, and x, against the CPU
    #[arg(long)]
    pub verify: bool,
    #[command(flatten)]
    pub records: Records,
    #[command(flatten)]
    pub inputs: Inputs,
}

impl Args {
    /// A list is a sequence even with one line, so that a script always gets the same kind of output.
    pub fn is_sequence(&self) -> bool {
        self.matrices.len() != 1
    }
}

pub fn run(args: Args, json: bool) -> Result<bool> {
    let systems = systems::of(&args)?;
    if args.is_sequence() { sequence::run(&args, &systems, json) } else { single(&args, &systems[0], json) }
}

fn single(args: &Args, system: &System, json: bool) -> Result<bool> {
    let began = Instant::now();
    let (mut job, device) = system.inputs.load_and_open(&system.matrix, args.verify)?;
    let mut runner = Runner::new(args, device);
    let mut solved = runner.solve(system, &mut job, began, || ())?;
    trace::write(args.inputs.trace.as_deref(), &runner.device)?;
    runner.verify(&job, &mut solved)?;

    let outcome = &solved.outcome;
    if json { print::json(outcome) } else { print::result(summary::of(outcome)) }?;
    if json && job.options.verbose {
        print::note(summary::details(&outcome.report));
    }
    outcome.explain("", solved.written.as_deref());

    args.records.write_history(&runner.curves)?;
    args.records.write_report(|| {
        let section = Section {
            title: system.matrix.display().to_string(),
            passed: outcome.passed(),
            summary: summary::lines(outcome),
            ..runner.section(&job, &outcome.report)?
        };
        Ok(vec![section])
    })?;
    let passed = outcome.passed();
    // The process is about to end, which frees gigabytes faster than dropping them does.
    std::mem::forget((runner, job, solved));
    Ok(passed)
}
