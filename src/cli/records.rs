//! The files that `solve` and `benchmark` can leave about a run.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::history::{self, Curve};
use super::launch::ranks;
use super::report::{self, Section};

#[derive(clap::Args)]
pub struct Records {
    /// Write one web page with the convergence, the pattern, the times and the speed of the kernels
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Write the residual of every iteration
    #[arg(long, value_name = "FILE.csv")]
    history: Option<PathBuf>,
}

impl Records {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        [&self.report, &self.history].into_iter().filter_map(Option::as_deref)
    }

    pub fn write_history<'a>(&self, curves: impl IntoIterator<Item = &'a Curve>) -> Result<()> {
        self.history.as_deref().filter(|_| ranks().is_first()).map_or(Ok(()), |path| history::write(path, curves))
    }

    /// `sections` is called only if a page was asked for.
    pub fn write_report(&self, sections: impl FnOnce() -> Result<Vec<Section>>) -> Result<()> {
        self.report.as_deref().filter(|_| ranks().is_first()).map_or(Ok(()), |path| report::write(path, &sections()?))
    }
}
