//! What the user may decide; everything has a default that needs no thought.

use serde::Serialize;

use crate::matrix::{MAX_BLOCK, Wells};
use crate::precond::{Ordering, Precond, Tuning};
use crate::{Error, Ranks, Result};

/// A Krylov method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Krylov {
    /// Chosen from the matrix, and replaced if it does not converge
    #[default]
    Auto,
    /// Conjugate gradients, for symmetric definite matrices
    Cg,
    /// Stabilised biconjugate gradients
    Bicgstab,
    /// Restarted flexible GMRES
    Gmres,
}

/// The precision in which the preconditioner is stored and applied. The iteration and the answer are always in f64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    /// f32 on large systems whose values allow it, and f64 if that stalls
    #[default]
    Auto,
    /// Always f32
    F32,
    /// Always f64
    F64,
}

/// How the rows are shared out among MPI ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Partition {
    /// By rows, unless that would make poor parts
    #[default]
    Auto,
    /// Consecutive block rows, with equal entries
    Rows,
    /// Parts with small boundaries, from METIS
    Graph,
}

/// The edge of the matrix's blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Block {
    /// Detected from the pattern.
    #[default]
    Auto,
    /// From 1 to 8; a complex unknown counts once.
    Size(usize),
}

impl std::str::FromStr for Block {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(size @ 1..=MAX_BLOCK) => Ok(Self::Size(size)),
            _ if text == "auto" => Ok(Self::Auto),
            _ => Err(format!("expected auto or a number from 1 to {MAX_BLOCK}")),
        }
    }
}

/// How to solve. The command line's options are these fields.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Method")]
pub struct Options {
    /// The Krylov method
    #[arg(long, value_enum, default_value_t)]
    pub solver: Krylov,
    /// The preconditioner
    #[arg(long, value_enum, default_value_t)]
    pub precond: Precond,
    /// The unknowns in each block, 1 to 8
    #[arg(long, value_name = "auto|N", default_value = "auto")]
    pub block: Block,
    /// The order in which ILU0 eliminates the rows
    #[arg(long, value_enum, default_value_t)]
    pub ordering: Ordering,
    /// The precision of the preconditioner
    #[arg(long, value_enum, default_value_t)]
    pub precision: Precision,
    /// The relative residual to reach, both plain and with each row over its largest entry
    #[arg(long, default_value = "1e-8")]
    pub tol: f64,
    /// Stop after this many iterations in all [default: when the residual stops falling]
    #[arg(long, value_name = "N")]
    pub max_iter: Option<usize>,
    /// For CPR, the place of pressure in a block, counted from 0 [default: detected]
    #[arg(long, value_name = "INDEX")]
    pub pressure: Option<usize>,
    /// Under MPI, how the rows are shared out among the ranks
    #[arg(long, value_enum, default_value_t)]
    pub partition: Partition,
    /// The settings of single preconditioners.
    #[command(flatten)]
    pub tuning: Tuning,
    /// Print the multigrid levels and the time of each set-up step, which slows the set-up a little
    #[arg(short, long)]
    pub verbose: bool,
    /// Whether the matrix holds each complex entry as a block [re −im; im re], and vectors hold re and im in turn.
    #[arg(skip)]
    pub complex: bool,
    /// Whether to keep, from the first set-up on, what [`Solver::update_values`](crate::Solver::update_values) can
    /// reuse. That takes about as much memory again as the matrix.
    #[arg(skip)]
    pub keep_structure: bool,
    /// With wells, the system is (A − CᵀD⁻¹B)x = b. They stay the same when the values of A are updated.
    #[arg(skip)]
    pub wells: Option<std::sync::Arc<Wells>>,
    /// For multigrid, up to 8 vectors that the matrix nearly maps to zero; see [`rigid_body_modes`].
    #[arg(skip)]
    pub near_null: Vec<Vec<f64>>,
    /// The processes that share the system. Each then gives consecutive rows of the matrix and of every vector, with
    /// the columns numbered as in the whole, and the whole of the wells.
    #[arg(skip)]
    pub ranks: Ranks,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            solver: Krylov::Auto,
            precond: Precond::Auto,
            block: Block::Auto,
            ordering: Ordering::Auto,
            precision: Precision::Auto,
            tol: 1e-8,
            max_iter: None,
            pressure: None,
            verbose: false,
            complex: false,
            tuning: Tuning::default(),
            wells: None,
            keep_structure: false,
            near_null: Vec::new(),
            partition: Partition::Auto,
            ranks: Ranks::default(),
        }
    }
}

impl Options {
    /// The real numbers in one unknown.
    pub(crate) fn parts(&self) -> usize {
        1 + usize::from(self.complex)
    }

    /// Refuses options that no matrix could make right.
    pub fn check(&self) -> Result<()> {
        let fault = if !(self.tol > 0.0 && self.tol < 1.0) {
            format!("--tol must lie between 0 and 1, not {}", self.tol)
        } else if self.solver == Krylov::Cg && matches!(self.precond, Precond::Ilut | Precond::Cpr) {
            format!("--precond {} is not symmetric, as CG needs; use --solver bicgstab or gmres", self.precond)
        } else if self.tuning.sweeps == 0 {
            "--sweeps must be at least 1".into()
        } else if self.near_null.len() > MAX_BLOCK {
            format!("there are {} near-null vectors, but the limit is {MAX_BLOCK}", self.near_null.len())
        } else {
            return Ok(());
        };
        Err(Error::Input(fault))
    }
}

/// The translations and rotations of a body with `block` unknowns at each node, for [`Options::near_null`].
///
/// `axes` holds the nodes' x, y and perhaps z. A node has one displacement for each axis, or in space also three
/// rotations after those.
pub fn rigid_body_modes(axes: &[Vec<f64>], block: usize) -> Result<Vec<Vec<f64>>> {
    let (planes, nodes): (&[_], _) = match (axes.len(), block) {
        (2, 2) => (&[(0, 1)], axes[0].len()),
        (3, 3 | 6) => (&[(1, 2), (2, 0), (0, 1)], axes[0].len()),
        (count, _) => return Err(Error::Input(format!("{count} coordinates do not suit nodes with {block} unknowns"))),
    };
    if axes.iter().any(|axis| axis.len() != nodes) {
        return Err(Error::Input("the coordinate axes differ in length".into()));
    }
    // Rotating about the centre keeps the modes apart for a body that is far from the origin.
    let centre: Vec<f64> = axes.iter().map(|axis| axis.iter().sum::<f64>() / nodes as f64).collect();
    let offset = |axis: usize, row: usize| axes[axis][row / block] - centre[axis];
    let translations =
        (0..axes.len()).map(|axis| (0..nodes * block).map(|row| f64::from(row % block == axis)).collect());
    let rotations = planes.iter().enumerate().map(|(about, &(from, to))| {
        let motion = |row| match row % block {
            unknown if unknown == from => -offset(to, row),
            unknown if unknown == to => offset(from, row),
            unknown => f64::from(unknown == 3 + about),
        };
        (0..nodes * block).map(motion).collect()
    });
    Ok(translations.chain(rotations).collect())
}

macro_rules! display_as_on_the_command_line {
    ($($choice:ty),*) => {$(
        impl std::fmt::Display for $choice {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.pad(clap::ValueEnum::to_possible_value(self).expect("no variant is hidden").get_name())
            }
        }
    )*};
}
display_as_on_the_command_line!(Krylov, Precond, Precision);
