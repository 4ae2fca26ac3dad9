//! The text that sums up a solve.

use bellsolve::{Attempt, Report, Residuals, Seconds, Traffic};

use super::outcome::Outcome;
use super::print::{self, bytes, count, time};

pub fn of(outcome: &Outcome) -> String {
    let Outcome { report, verification, .. } = outcome;
    let details = if report.steps.is_empty() { String::new() } else { format!("\n\n{}", details(report)) };
    let verdict = verification.as_ref().map(|verdict| format!("\n\n{}", verdict.text())).unwrap_or_default();
    print::labelled(&lines(outcome)) + &details + &verdict
}

pub fn lines(Outcome { report, error, host_memory, columns, .. }: &Outcome) -> Vec<(&'static str, String)> {
    let Report { iterations, status, .. } = *report;
    let mut lines = vec![("matrix", size(report)), ("device", print::device(&report.device))];
    lines.extend(report.partition.map(|partition| ("ranks", ranks(report, partition))));
    lines.extend(report.wells.map(|wells| ("wells", count(wells).to_string())));
    let given_up = |Attempt { method, status, iterations }: &Attempt| {
        format!("{method} ({}): {status} after {iterations} iterations", method.reason)
    };
    lines.extend(report.given_up.iter().map(|attempt| ("tried", given_up(attempt))));
    lines.push(("method", format!("{} ({})", method(report), report.method.reason)));
    lines.push(("result", format!("{status} after {iterations} iteration{}", if iterations == 1 { "" } else { "s" })));
    if !columns.is_empty() {
        let solved = columns.iter().filter(|column| column.converged).count();
        lines.push(("columns", format!("{solved} of {} right-hand sides solved; the worst is shown", columns.len())));
        let failed = (1..).zip(columns).filter(|(_, column)| !column.converged);
        lines.extend(failed.map(|(number, column)| {
            ("unsolved", format!("right-hand side {number} {} at {:.1e}", column.status, column.residuals.worst()))
        }));
    }
    lines.push(("residual", residuals(&report.residuals, report.tol)));
    lines.extend(error.map(|error| {
        ("error", format!("{error:.1e} against the known vector; b is A times it, since no --rhs was given"))
    }));
    lines.push(("time", times(&report.seconds)));
    let on_device = report.device_memory.map(|held| format!(", {} on the device", bytes(held))).unwrap_or_default();
    lines.push(("memory", format!("{} on the host{on_device}", bytes(*host_memory))));
    lines
}

fn ranks(report: &Report, partition: &str) -> String {
    let sent = |Traffic { halo_bytes, messages, reductions, .. }| {
        let halo = bytes(halo_bytes as u64);
        format!("; in an iteration one sends up to {halo} (messages: {messages:.0}, reductions: {reductions:.0})")
    };
    format!("{}, partition: {partition}{}", report.ranks, report.traffic.map(sent).unwrap_or_default())
}

pub fn phases(&Seconds { read, start, setup, solve, total }: &Seconds) -> [(&'static str, f64); 5] {
    [("read", read), ("start", start), ("set-up", setup), ("solve", solve), ("in all", total)]
}

pub fn times(seconds: &Seconds) -> String {
    phases(seconds).map(|(name, seconds)| format!("{name} {}", time(seconds))).join(", ")
}

pub fn size(&Report { rows, entries, block, .. }: &Report) -> String {
    format!("{} rows, {} entries, {block}x{block} blocks", count(rows), count(entries))
}

/// The method, with the ordering of its ILU0.
pub fn method(report: &Report) -> String {
    report.ordering.map_or(report.method.to_string(), |ordering| format!("{}, {ordering} ordering", report.method))
}

pub fn residuals(residuals: &Residuals, tol: f64) -> String {
    let Residuals { residual, scaled_residual, reduced_residual, backward_error } = *residuals;
    let telling = reduced_residual > residual.max(scaled_residual).max(tol);
    let reduced = if telling { format!(", without penalty rows {reduced_residual:.1e}") } else { String::new() };
    format!(
        "{residual:.1e}, row-scaled {scaled_residual:.1e}{reduced} (tolerance {tol:e}); backward error {backward_error:.1e}"
    )
}

/// The multigrid levels and the steps of the set-up.
pub fn details(report: &Report) -> String {
    let mut parts = Vec::new();
    if let Some(complexity) = report.operator_complexity() {
        let mut rows = vec![["level", "rows", "entries", "block"].map(String::from).to_vec()];
        rows.extend(report.levels.iter().enumerate().map(|(number, level)| {
            [number, level.rows, level.entries, level.block].map(|number| count(number).to_string()).to_vec()
        }));
        parts.push(format!("{}\noperator complexity {complexity:.2}", print::table(&rows, 1)));
    }
    let steps: Vec<_> = report.steps.iter().map(|step| vec![step.name.to_owned(), time(step.seconds)]).collect();
    parts.push(print::table(&steps, 1));
    parts.join("\n\n")
}
