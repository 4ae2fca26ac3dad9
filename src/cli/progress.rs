//! Progress bars, which indicatif draws only on a terminal, and Ctrl-C.

use std::ops::ControlFlow;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use bellsolve::Progress;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::launch::ranks;

const STEPS: u64 = 1000;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// A sequence reads and solves at once, each with its own bar.
static BARS: LazyLock<MultiProgress> = LazyLock::new(|| MultiProgress::with_draw_target(screen()));

/// A launcher gives its ranks a pipe for standard error, so it is the launcher's own that must be a terminal.
fn screen() -> ProgressDrawTarget {
    let launchers = format!("/proc/{}/fd/2", std::os::unix::process::parent_id());
    let is_watched = || std::fs::read_link(&launchers).is_ok_and(|to| to.starts_with("/dev/pts"));
    match (ranks().several(), ranks().is_first()) {
        (true, true) if is_watched() => {
            ProgressDrawTarget::term_like_with_hz(Box::new(console::Term::buffered_stderr()), 20)
        }
        (_, true) => ProgressDrawTarget::stderr(),
        _ => ProgressDrawTarget::hidden(),
    }
}

fn bar(prefix: &'static str, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constants").progress_chars("=> ");
    BARS.add(ProgressBar::new(STEPS).with_style(style).with_prefix(prefix).with_finish(ProgressFinish::AndClear))
}

/// Takes the bars off the terminal while something is printed.
pub fn without_bars<T>(print: impl FnOnce() -> T) -> T {
    BARS.suspend(print)
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

/// Shows the bytes read of their total; the bar goes when this is dropped.
pub fn reading() -> impl Fn(u64, u64) + Sync {
    let bar = bar("reading", "{prefix} [{bar:30}] {bytes} of {total_bytes}");
    move |done, total| {
        bar.update(|state| {
            state.set_len(total.max(done));
            state.set_pos(done);
        })
    }
}

/// Shows the residual on its way from 1 to `tol`, in digits, and breaks off after Ctrl-C.
pub fn solving(tol: f64) -> impl FnMut(Progress) -> ControlFlow<()> + Send {
    let bar = bar("solving", "{prefix} [{bar:30}] {wide_msg}");
    move |Progress { method, iteration, residual, .. }| {
        if !bar.is_hidden() {
            bar.set_position((STEPS as f64 * residual.ln() / tol.ln()) as u64);
            bar.set_message(format!("{method}, iteration {iteration}, residual {residual:.1e}"));
        }
        if interrupted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Shows how many stages of their total are done, and the name of the current one.
pub fn stages(activity: &'static str) -> impl FnMut(usize, usize, &str) {
    let bar = bar(activity, "{prefix} [{bar:30}] {wide_msg}");
    move |done, total, name| {
        bar.set_position(STEPS * done as u64 / total as u64);
        bar.set_message(name.to_owned());
    }
}

/// From now on the first Ctrl-C ends the iteration, so that its best iterate is saved, and the second the program.
pub fn catch_interrupt() -> Result<()> {
    let caught = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Relaxed) {
            std::process::exit(130);
        }
    });
    match caught {
        Err(ctrlc::Error::MultipleHandlers) => Ok(()),
        caught => Ok(caught?),
    }
}
