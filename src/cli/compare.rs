//! `benchmark --compare`: a race of the methods that apply to a matrix.

use anyhow::Result;
use bellsolve::{DeviceChoice, Error, Facts, Krylov, Options, Precond, Signs};
use clap::ValueEnum;

use super::print::{self, count, time};
use super::timing::{Run, Timer};
use super::{progress, summary};

/// A method is stopped once it has taken this many times as long as the fastest so far.
const HOPELESS: f64 = 10.0;
/// But not before this many seconds, so that small systems get a full ranking.
const GRACE_SECONDS: f64 = 1.0;
/// ILUT is set up by one host thread, which takes at least this many seconds for an entry.
const ILUT_SECONDS: f64 = 50e-9;

pub struct Race {
    /// The methods, best first; there is at least one.
    pub ranking: Vec<Run>,
    /// What `solve` does when no method is named.
    pub auto: Option<Run>,
}

/// Gives each method `limit` seconds. A solver or preconditioner that the job names is the only one of its kind.
pub fn race(timer: &Timer, limit: f64) -> Result<Race> {
    let job = timer.job;
    let entrants = entrants(&job.options, &bellsolve::inspect(&job.matrix, &job.options)?.facts);
    let mut show = progress::stages("racing");
    let (mut ranking, mut refusal) = (Vec::<Run>::new(), None);
    // The automatic choice is likely to be good, and so sets the pace.
    show(0, entrants.len() + 1, "auto");
    let auto = timer.fastest(&job.options, limit / timer.repeat as f64, limit).ok();
    for (number, &(solver, precond)) in entrants.iter().enumerate() {
        let name = format!("{solver} + {precond}");
        show(number + 1, entrants.len() + 1, &name);
        let solved = ranking.iter().chain(&auto).filter(|run| run.report.converged);
        let has_answer = solved.clone().next().is_some() && job.options.precond == Precond::Auto;
        let allowed = solved.map(|run| (HOPELESS * run.seconds()).max(GRACE_SECONDS)).fold(limit, f64::min);
        // A set-up cannot be broken off, so one that is known to be too slow is not begun.
        let foreseen =
            if precond == Precond::Ilut && has_answer { ILUT_SECONDS * job.matrix.nnz() as f64 } else { 0.0 };
        let earlier = ranking.iter().filter(|run| run.report.method.precond == precond);
        if earlier.map(setup_alone).fold(foreseen, f64::max) > allowed {
            print::note(format_args!("note: {name} is left out: its set-up alone takes over {}", time(allowed)));
            continue;
        }
        match timer.fastest(&Options { solver, precond, ..job.options.clone() }, allowed / timer.repeat as f64, allowed)
        {
            Ok(run) => ranking.push(run),
            Err(error) => {
                print::note(format_args!("note: {name} is left out: {error}"));
                refusal = Some(error);
            }
        }
    }
    if ranking.is_empty() {
        return Err(refusal.unwrap_or_else(|| Error::Input("no method applies to this matrix".into()).into()));
    }
    ranking.sort_by(Run::order);
    Ok(Race { ranking, auto })
}

/// The set-up's time, where no attempt that was given up is part of it.
fn setup_alone(run: &Run) -> f64 {
    if run.report.given_up.is_empty() { run.report.seconds.setup } else { 0.0 }
}

fn entrants(options: &Options, facts: &Facts) -> Vec<(Krylov, Precond)> {
    let may_be_definite = facts.symmetric && matches!(facts.diagonal, Signs::Positive | Signs::Negative);
    let solvers = choices(options.solver, |solver| solver != Krylov::Cg || may_be_definite);
    let preconds = choices(options.precond, |precond| match precond {
        Precond::Cpr => facts.pressure.is_some(),
        Precond::BlockJacobi => facts.block > 1,
        _ => true,
    });
    let pairs = preconds.into_iter().flat_map(|precond| solvers.iter().map(move |&solver| (solver, precond)));
    pairs.filter(|&(solver, precond)| Options { solver, precond, ..Options::default() }.check().is_ok()).collect()
}

/// The one that is named, or under `auto` all that apply.
fn choices<T: ValueEnum + Copy + Default + PartialEq>(named: T, applies: impl Fn(T) -> bool) -> Vec<T> {
    let auto = T::default();
    let all = T::value_variants().iter().copied().filter(|&choice| choice != auto && applies(choice));
    if named == auto { all.collect() } else { vec![named] }
}

/// The flags that make `solve` do what a run did, if it solved the system.
pub fn flags(Run { report, .. }: &Run, device: DeviceChoice) -> Option<String> {
    let device = match device {
        DeviceChoice::Index(index) => index.to_string(),
        _ => print::device_flag(report.device.kind).into(),
    };
    report
        .converged
        .then(|| format!("--solver {} --precond {} --device {device}", report.method.solver, report.method.precond))
}

/// The ranking, under a row of titles.
pub fn table(ranking: &[Run]) -> Vec<Vec<String>> {
    let titles = ["rank", "method", "result", "iterations", "residual", "set-up", "solve", "in all"];
    let row = |(rank, run): (usize, &Run)| {
        let report = &run.report;
        vec![
            if report.converged { rank.to_string() } else { "-".into() },
            summary::method(report),
            result(run),
            count(report.iterations).to_string(),
            format!("{:.1e}", report.residuals.worst()),
            time(report.seconds.setup),
            time(report.seconds.solve),
            time(run.seconds()),
        ]
    };
    std::iter::once(titles.map(String::from).to_vec()).chain((1..).zip(ranking).map(row)).collect()
}

fn result(run: &Run) -> String {
    if run.timed_out() { "ran out of time".into() } else { run.report.status.to_string() }
}

/// The lines under the ranking.
pub fn verdict(auto: Option<&Run>, winner: Option<&str>) -> Vec<(&'static str, String)> {
    let auto = auto.map(|run| ("auto", format!("{} {} in {}", run.report.method, result(run), time(run.seconds()))));
    auto.into_iter().chain([("winner", winner.unwrap_or("none").to_owned())]).collect()
}
