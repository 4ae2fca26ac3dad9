//! Text for people: results to standard output, everything else to standard error.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use bellsolve::{DeviceKind, io};

use super::launch::ranks;
use super::progress;

/// Whether standard output carries a file, and so nothing else.
static CLAIMED: AtomicBool = AtomicBool::new(false);

/// Checks a command's outputs before any work is done. If one is `-`, results go to standard error from now on.
pub fn claim_outputs<'a>(outputs: impl IntoIterator<Item = &'a Path>, inputs: &[&Path]) -> Result<()> {
    let outputs: Vec<_> = outputs.into_iter().collect();
    CLAIMED.store(outputs.contains(&Path::new("-")), Relaxed);
    if ranks().is_first() { Ok(io::check_outputs(&outputs, inputs)?) } else { Ok(()) }
}

/// Prints a result. Unlike `println!`, it turns a closed pipe into an error and not a panic.
pub fn result(text: impl Display) -> Result<()> {
    if CLAIMED.load(Relaxed) || !ranks().is_first() {
        note(text);
        return Ok(());
    }
    Ok(progress::without_bars(|| io::write_atomically(Path::new("-"), |out| writeln!(out, "{text}")))?)
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    result(serde_json::to_string(value)?)
}

pub fn note(text: impl Display) {
    if ranks().is_first() {
        from_any_rank(text);
    }
}

pub fn from_any_rank(text: impl Display) {
    // There is nowhere left to report that standard error is closed.
    let _ = progress::without_bars(|| writeln!(std::io::stderr(), "{text}"));
}

pub fn notes(lines: &[String]) {
    lines.iter().for_each(|line| note(format_args!("note: {line}")));
}

/// Lines of a label and a text, with the texts aligned.
pub fn labelled(lines: &[(&str, String)]) -> String {
    let width = lines.iter().map(|(label, _)| label.len()).max().unwrap_or(0) + 2;
    lines.iter().map(|(label, text)| format!("{label:width$}{text}")).collect::<Vec<_>>().join("\n")
}

/// A table whose first `left` columns are aligned left, and the others right.
pub fn table(rows: &[Vec<String>], left: usize) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let cell = |(column, cell): (usize, &String)| match width(column) {
        width if column < left => format!("{cell:<width$}"),
        width => format!("{cell:>width$}"),
    };
    rows.iter()
        .map(|row| row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

/// A duration to three digits.
pub fn time(seconds: f64) -> String {
    let (value, unit) = match seconds {
        1.0.. => (seconds, "s"),
        1e-3.. => (seconds * 1e3, "ms"),
        _ => (seconds * 1e6, "us"),
    };
    let decimals = [100.0, 10.0].iter().filter(|&&bound| value > 0.0 && value < bound).count();
    format!("{value:.decimals$} {unit}")
}

pub fn count(number: usize) -> impl Display {
    indicatif::HumanCount(number as u64)
}

pub fn bytes(number: u64) -> impl Display {
    indicatif::BinaryBytes(number)
}

pub fn device(device: &bellsolve::DeviceInfo) -> String {
    device.note.as_ref().map_or(device.name.clone(), |note| format!("{} ({note})", device.name))
}

/// What `--device` calls a kind of device.
pub fn device_flag(kind: DeviceKind) -> &'static str {
    match kind {
        DeviceKind::Gpu => "gpu",
        DeviceKind::OpenCl => "opencl",
        DeviceKind::Cpu => "cpu",
    }
}
