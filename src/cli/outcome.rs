//! What is known of one system once all its right-hand sides have been tried.

use std::path::Path;

use bellsolve::{Report, Solution, Status};
use serde::Serialize;

use super::job::Job;
use super::launch::ranks;
use super::print;
use super::verify::Verdict;

/// What `--json` prints.
#[derive(Serialize)]
pub struct Outcome {
    /// That of the worst right-hand side.
    #[serde(flatten)]
    pub report: Report,
    /// max |x − known| / max |known|, where b was made from a known vector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<f64>,
    /// The most bytes that the process has held, or any one rank.
    pub host_memory: u64,
    /// The report of each right-hand side, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<Report>,
    /// What `--verify` has found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verdict>,
}

impl Outcome {
    pub fn of(job: &Job, solutions: &[Solution]) -> Self {
        let reports: Vec<Report> = solutions.iter().map(|solution| solution.report.clone()).collect();
        let badness = |report: &Report| (report.status == Status::Interrupted, report.residuals.worst());
        let worst = (0..reports.len())
            .fold(0, |worst, next| if badness(&reports[next]) > badness(&reports[worst]) { next } else { worst });
        let mut report = reports[worst].clone();
        report.seconds = reports[reports.len() - 1].seconds;
        (report.seconds.read, report.seconds.solve) =
            (job.read_seconds, reports.iter().map(|report| report.seconds.solve).sum());
        let several = reports.len() > 1;
        report.message = report
            .message
            .map(|message| if several { format!("right-hand side {}: {message}", worst + 1) } else { message });
        let largest = |values: &mut dyn Iterator<Item = f64>| values.fold(0.0, |most, value| value.abs().max(most));
        let error = job.known.as_ref().map(|known| {
            let gaps = &mut known.iter().zip(&solutions[0].x).map(|(known, x)| x - known);
            let [gap, size] = ranks().largest([largest(gaps), largest(&mut known.iter().copied())]);
            gap / size
        });
        let columns = if several { reports } else { Vec::new() };
        Self {
            report,
            error,
            host_memory: ranks().largest([peak_memory() as f64])[0] as u64,
            columns,
            verification: None,
        }
    }

    pub fn passed(&self) -> bool {
        self.report.converged && self.verification.as_ref().is_none_or(|verdict| verdict.passed)
    }

    /// Says on standard error what failed, and where the best iterate has gone.
    pub fn explain(&self, prefix: &str, written: Option<&Path>) {
        if let Some(message) = &self.report.message {
            print::note(format_args!("not solved: {prefix}{message}"));
            written.inspect(|path| print::note(format_args!("the best iterate is in {}", path.display())));
        }
        self.verification.iter().for_each(Verdict::explain);
    }
}

fn peak_memory() -> u64 {
    // SAFETY: `rusage` is plain numbers, and the call only fills it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    usage.ru_maxrss as u64 * 1024
}
