//! The preconditioners, one file each, and the list that builds them by name.

pub mod amg;
mod cpr;
mod filu0;
mod gathered;
pub mod ilu0;
pub mod ilut;
mod jacobi;
mod log;
mod polynomial;
mod precision;
pub mod triangular;
pub mod wells;

use std::sync::Arc;

pub use log::{Level, Log, Step};
pub use precision::narrowed;
use serde::Serialize;

use self::amg::{Amg, Modes};
use self::cpr::Cpr;
use self::filu0::Filu0;
use self::gathered::Gathered;
use self::jacobi::{BlockJacobi, Identity, PointJacobi};
use self::polynomial::Polynomial;
use self::precision::InSingle;
use self::wells::WellTerm;
use crate::Result;
use crate::backend::{Backend, Bsr, Builder, Real};
use crate::krylov::Preconditioner;

/// A kind of preconditioner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Precond {
    /// Chosen from the matrix and the device, and replaced if it does not converge
    #[default]
    Auto,
    /// No preconditioner
    None,
    /// The inverse of the diagonal
    Jacobi,
    /// The inverses of the diagonal blocks
    BlockJacobi,
    /// Block incomplete LU with no fill
    Ilu0,
    /// ILU0 with Jacobi sweeps in place of its triangular solves
    Filu0,
    /// Incomplete LU with a threshold, after matching and reordering; set up on the host
    Ilut,
    /// A Chebyshev polynomial, for spectra near the real axis
    Chebyshev,
    /// A truncated Neumann series
    Neumann,
    /// Smoothed-aggregation algebraic multigrid
    Amg,
    /// Multigrid on the pressure, then ILU0; for reservoir blocks
    Cpr,
}

/// The order in which ILU0 eliminates the rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Ordering {
    /// Whichever should solve fastest on the device
    #[default]
    Auto,
    /// The file's order: the fewest iterations, but little work in parallel
    Natural,
    /// Rows that do not touch each other together: a few wide stages
    Multicolour,
}

/// The settings of single preconditioners.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Tuning {
    /// For chebyshev and neumann, the degree: the products with A in one application
    #[arg(long, value_name = "N", default_value_t = Self::default().degree)]
    pub degree: u16,
    /// For filu0, the Jacobi sweeps on each triangle
    #[arg(long, value_name = "N", default_value_t = Self::default().sweeps)]
    pub sweeps: u16,
    /// For filu0, factorise by this many fixed-point sweeps [default: exactly]
    #[arg(long, value_name = "N")]
    pub factor_sweeps: Option<u16>,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { degree: 4, sweeps: 3, factor_sweeps: None }
    }
}

/// What a preconditioner is built from.
pub struct Input<'a, B: Backend> {
    pub on: Builder<'a, B>,
    /// The matrix that is iterated on; it stores its diagonal.
    pub a: &'a Bsr<B>,
    pub layout: &'a Arc<B::Layout>,
    pub wells: Option<&'a WellTerm>,
    pub tuning: Tuning,
    pub symmetric: bool,
    pub ordering: Ordering,
    /// The place of pressure in a block.
    pub pressure: usize,
    pub modes: Option<Modes<B>>,
    /// Those of this rank's own rows and columns, or of the whole matrix.
    pub factors: Option<ilut::Factors>,
}

type Boxed<B, T = f64> = Box<dyn Preconditioner<B, T>>;

/// With `single`, the preconditioner is stored and applied in f32.
pub fn build<B: Backend>(kind: Precond, single: bool, input: Input<B>, log: &mut Log) -> Result<Boxed<B>> {
    let (device, rows) = (input.on.device, input.a.rows());
    // Multigrid on a scalar equation takes the wells in whole. The others see their diagonal blocks.
    let takes_wells =
        kind == Precond::Cpr || (kind == Precond::Amg && input.a.shape.rows == 1 && input.modes.is_none());
    let corrected =
        input.wells.filter(|_| !takes_wells).map(|wells| wells.with_diagonal(device, input.a)).transpose()?;
    let input = Input { a: corrected.as_ref().unwrap_or(input.a), wells: input.wells.filter(|_| takes_wells), ..input };
    Ok(match kind {
        Precond::Auto | Precond::None => Box::new(Identity),
        Precond::Jacobi => Box::new(PointJacobi::new(device, input.a)?),
        _ if single => Box::new(InSingle::new(device, build_in::<B, f32>(kind, input, log)?, rows)?),
        _ => build_in::<B, f64>(kind, input, log)?,
    })
}

fn build_in<B: Backend, T: Real>(kind: Precond, input: Input<B>, log: &mut Log) -> Result<Boxed<B, T>> {
    let (on, device) = (input.on, input.on.device);
    Ok(match (kind, input.factors.as_ref()) {
        (_, Some(factors)) => match Box::new(triangular::Triangular::from_host(device, factors)?) {
            own if factors.rows.len() == input.a.rows() => own,
            whole => Box::new(Gathered::new(device, whole, &input.a.pattern.ranks(), input.a.rows())?),
        },
        (Precond::Ilu0, _) => {
            let own = input.a.own_part(device)?;
            let order = ilu0::order(on, (&own, input.a.pattern.ranks().count()), input.ordering)?;
            Box::new(ilu0::build(on, &own, &order, log)?)
        }
        (Precond::Filu0, _) => Box::new(Filu0::new(&input, log)?),
        (Precond::Chebyshev, _) => Box::new(Polynomial::chebyshev(&input, input.tuning.degree.into())?),
        (Precond::Neumann, _) => Box::new(Polynomial::neumann(&input, input.tuning.degree.into())?),
        (Precond::Amg, _) => match input.wells {
            Some(wells) => wells.multigrid(on, input.a, (None, 0), input.symmetric, log)?,
            None => Box::new(Amg::new(on, input.a, input.layout, input.symmetric, input.modes, log)?),
        },
        (Precond::Cpr, _) => Box::new(Cpr::new(input, log)?),
        _ => Box::new(BlockJacobi::new(device, input.a)?),
    })
}
