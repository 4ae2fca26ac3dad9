//! `--report`: one web page that needs no other file, no script and no network.

mod charts;
mod convergence;
mod pattern;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use askama::Template;
use bellsolve::{Report, io};

pub use self::charts::Chart;
use super::history::Curve;
use super::job::Job;

/// The template escapes everything but [`Plot::svg`].
#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    version: &'static str,
    command: String,
    sections: &'a [Section],
}

/// One system, sequence or benchmark problem.
#[derive(Default)]
pub struct Section {
    pub title: String,
    pub passed: bool,
    pub remark: String,
    pub summary: Vec<(&'static str, String)>,
    /// Rows under a row of titles, or nothing.
    pub table: Vec<Vec<String>>,
    pub plots: Vec<Plot>,
    pub charts: Vec<Chart>,
}

pub struct Plot {
    title: &'static str,
    /// It holds numbers and fixed words only.
    svg: String,
    /// Colours and what they stand for.
    legend: Vec<(String, String)>,
    note: String,
}

/// A section with the plots of a job, for the caller to title and sum up.
pub fn section(job: &Job, report: &Report, curves: &[&Curve], charts: Vec<Chart>) -> Result<Section> {
    let mut plots = vec![convergence::plot(curves, report.tol)?];
    if report.ranks == 1 {
        plots.push(pattern::plot(&job.matrix, job.options.complex)?);
    }
    Ok(Section { remark: report.message.clone().unwrap_or_default(), plots, charts, ..Section::default() })
}

pub fn write(path: &Path, sections: &[Section]) -> Result<()> {
    let page = Page { version: env!("CARGO_PKG_VERSION"), command: command()?, sections };
    Ok(io::write_atomically(path, |out| page.write_into(out))?)
}

/// This run's command, quoted for a shell.
fn command() -> Result<String> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let quoted = shlex::bytes::try_join(arguments.iter().map(|argument| argument.as_bytes()))?;
    Ok(format!("bellsolve {}", String::from_utf8_lossy(&quoted)))
}

/// The colour of axes and their labels.
const INK: plotters::style::RGBColor = plotters::style::RGBColor(90, 100, 115);
/// The colour of grid lines and frames.
const GRID: plotters::style::RGBColor = plotters::style::RGBColor(228, 232, 238);
