//! The command line: one file for each subcommand, and all printing.

mod benchmark;
mod compare;
mod devices;
mod generate;
mod help;
mod history;
mod info;
mod job;
mod launch;
mod list;
mod opening;
mod outcome;
mod print;
mod progress;
mod records;
mod report;
mod runner;
mod sequence;
mod solve;
mod summary;
mod systems;
mod timing;
mod trace;
mod verify;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
pub use launch::mend_driver_list;

/// Solves large sparse linear systems Ax = b on the GPU, with no settings to tune
#[derive(Parser)]
#[command(version, after_help = help::MAIN, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The number of CPU threads [default: one for each core]
    #[arg(long, global = true, help_heading = "General", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Print one JSON value in place of text
    #[arg(long, global = true, help_heading = "General")]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Solve Ax = b, for one matrix or a sequence
    #[command(after_help = help::SOLVE)]
    Solve(solve::Args),
    /// Time kernels and methods, on a matrix or on built-in problems
    #[command(after_help = help::BENCHMARK)]
    Benchmark(benchmark::Args),
    /// Check the OpenCL kernels against the CPU, or judge an answer
    #[command(after_help = help::VERIFY)]
    Verify(verify::Args),
    /// Describe a matrix, and say what would be done with it
    #[command(after_help = help::INFO)]
    Info(info::Args),
    /// Rewrite a matrix as Matrix Market, SciPy .npz or NumPy .npy, by the ending of OUT
    #[command(after_help = help::CONVERT)]
    Convert {
        /// A matrix or vector of any shape, in any accepted form
        #[arg(value_name = "IN")]
        from: PathBuf,
        /// The file to write; - for standard output
        #[arg(value_name = "OUT")]
        to: PathBuf,
    },
    /// Write a model problem
    #[command(after_help = help::GENERATE)]
    Generate(generate::Args),
    /// List the devices that can be used
    #[command(after_help = help::DEVICES)]
    Devices,
    /// Print the script that completes commands in a shell
    #[command(after_help = help::COMPLETIONS)]
    Completions {
        /// The shell to print it for
        shell: clap_complete::Shell,
    },
    /// Print the manual page, or write one for each command
    #[command(after_help = help::MAN)]
    Man {
        /// Write all pages to this folder, which is made if need be
        #[arg(long, value_name = "FOLDER")]
        dir: Option<PathBuf>,
    },
}

/// Runs the command that the arguments ask for, and gives its exit code.
pub fn run() -> i32 {
    launch::run(|threads| match Cli::try_parse() {
        Ok(cli) => cli.run(threads).map(|passed| i32::from(!passed)),
        Err(usage) => {
            // As with `clap::Error::exit`, a closed pipe does not change the code.
            let _ = launch::ranks().is_first().then(|| usage.print());
            Ok(usage.exit_code())
        }
    })
}

impl Cli {
    /// Whether the system was solved, or the check passed.
    fn run(self, threads: usize) -> Result<bool> {
        if launch::ranks().several() && !matches!(&self.command, Command::Solve(args) if !args.verify) {
            let fault = "only `solve` runs on several ranks, and without --verify; start this command without mpirun";
            return Err(bellsolve::Error::Input(fault.into()).into());
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(threads, usize::from));
        pool.build_global().context("cannot start the threads; try a smaller --threads")?;
        match self.command {
            Command::Solve(args) => solve::run(args, self.json),
            Command::Benchmark(args) => benchmark::run(args, self.json),
            Command::Verify(args) => verify::run(args, self.json),
            Command::Info(args) => info::run(args, self.json).map(|()| true),
            Command::Convert { from, to } => {
                bellsolve::io::check_output(&to, &[&from])?;
                print::notes(&bellsolve::io::convert(&from, &to)?);
                Ok(true)
            }
            Command::Generate(args) => generate::run(args).map(|()| true),
            Command::Devices => devices::run(self.json).map(|()| true),
            Command::Completions { shell } => help::completions(shell).map(|()| true),
            Command::Man { dir } => help::man(dir.as_deref()).map(|()| true),
        }
    }
}

/// 2 for bad input, and 3 for a fault of the device or the system.
fn exit_code(error: &anyhow::Error) -> i32 {
    if matches!(error.downcast_ref(), Some(bellsolve::Error::Input(_))) { 2 } else { 3 }
}
