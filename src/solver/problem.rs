//! The user's matrix on the device, and what is known of it.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Serialize;

use super::structure::Structure;
use super::wells::ExactWells;
use super::{Block, Options};
use crate::backend::{Backend, Bsr, Pattern, Rows, Shape, Survey};
use crate::matrix::{self, Csr, MAX_BLOCK, MAX_ENTRIES, MAX_ROWS};
use crate::parallel::join;
use crate::precond::{Ordering, Precond};
use crate::{Error, Ranks, Result};

/// The share of block rows that must agree on the pressure unknown.
const MAJORITY: f64 = 0.8;
/// The device memory to stay within, in units of the CSR's size.
const BUDGET: f64 = 5.9;
/// Below this many rows x stays in the cache, however they are numbered.
const CACHED_ROWS: usize = 100_000;

/// The signs on a matrix's diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Signs {
    /// All are positive.
    Positive,
    /// All are negative.
    Negative,
    /// There are both, but no zero.
    Mixed,
    /// Some are zero or not stored.
    WithZeros,
}

/// What the automatic plan knows of a matrix. A complex one is described in its real form.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Facts {
    /// The number of rows.
    pub rows: usize,
    /// The number of stored entries.
    pub entries: usize,
    /// Whether mirrored entries agree to 1e-12·√|aᵢᵢaⱼⱼ|.
    pub symmetric: bool,
    /// The signs on the diagonal.
    pub diagonal: Signs,
    /// The edge of the blocks.
    pub block: usize,
    /// The place of pressure in a block, if it looks like a reservoir Jacobian.
    pub pressure: Option<usize>,
    /// Whether its numbering has so little locality that the rows are renumbered.
    pub scattered: bool,
    /// The binary orders of magnitude between the smallest and the largest row.
    pub spread: u32,
    /// About how many steps along entries lead from the first unknown to the last.
    pub depth: usize,
    /// A row's sum over its largest entry, on average. The smaller it is, the longer an error that is smooth lasts.
    /// Only the CPU's plan asks for it.
    pub leak: Option<f64>,
    /// Whether some row is a hundred times as long as the mean one.
    pub hubs: bool,
}

pub struct Problem<B: Backend> {
    /// The matrix exactly as given.
    pub a: Bsr<B>,
    pub ranks: Ranks,
    pub rows: Rows<B>,
    pub wells: Option<ExactWells<B>>,
    pub survey: Survey,
    pub facts: Facts,
    /// The place of pressure to assume if CPR is used.
    pub likeliest_pressure: usize,
    sampled: Sampled,
}

impl<B: Backend> Problem<B> {
    pub fn new(device: &B, matrix: &Csr, options: &Options) -> Result<Self> {
        if options.ranks.several() {
            return Err(Error::Input("only a solver can work on several ranks".into()));
        }
        check(matrix, options)?;
        Self::analyse(device, Bsr::upload(device, matrix)?, sample::<B>(matrix, options)?, options)
    }

    /// The same, with the structure to iterate on. The host looks at the matrix while its pattern is on the way, and
    /// the device works on the pattern while the values are.
    pub fn with_structure(device: &B, given: Cow<Csr>, options: &Options) -> Result<(Self, Structure<B>)> {
        let matrix = given.as_ref();
        check(matrix, options)?;
        device.set_budget(
            (BUDGET * matrix::csr_bytes(matrix) as f64) as usize * if options.keep_structure { 2 } else { 1 },
        );
        let (ranks, shares) = (&options.ranks, options.ranks.shares(matrix.rows()));
        let stores_diagonal = || !ranks.any(!matrix::stores_diagonal(matrix, shares.own().start));
        let look = || sample::<B>(matrix, options).map(|sampled| (sampled, sampled.block == 1 && stores_diagonal()));
        if ranks.several() || !B::QUEUED {
            let (sampled, has_diagonal) = look()?;
            let a = Bsr::shared(device, given, &shares, sampled.block)?;
            let structure = Structure::new(device, &a.pattern, sampled.block, has_diagonal, sampled.scattered)?;
            return Ok((Self::analyse(device, a, sampled, options)?, structure));
        }
        let (pattern, looked) = join(|| Pattern::upload(device, matrix), look);
        let (pattern, (sampled, has_diagonal)) = (Arc::new(pattern?), looked?);
        let structure = || Structure::new(device, &pattern, sampled.block, has_diagonal, sampled.scattered);
        let (values, structure) = join(|| device.upload(matrix.data()), structure);
        Ok((Self::analyse(device, Bsr::new(pattern, Shape::SCALAR, values?), sampled, options)?, structure?))
    }

    /// The problem with the values of `matrix`, or nothing if that has another pattern than `fingerprint` stands for.
    pub fn with_values(&self, device: &B, matrix: &Csr, fingerprint: u128, options: &Options) -> Result<Option<Self>> {
        let size = ((self.a.rows(), self.facts.rows), self.a.pattern.entries());
        if !matrix.is_csr() || (matrix.shape(), matrix.nnz()) != size {
            return Ok(None);
        }
        let upload = || match &self.a.pattern.ghosts {
            Some(ghosts) => {
                Bsr::shared(device, Cow::Borrowed(matrix), &ghosts.shares, self.facts.block).map(|a| a.values)
            }
            None => device.upload(matrix.data()).map(Arc::new),
        };
        let (values, same) = join(upload, || matrix::fingerprint(matrix) == fingerprint);
        let a = Bsr { values: values?, ..self.a.clone() };
        same.then(|| Self::analyse(device, a, self.sampled, options)).transpose()
    }

    fn analyse(device: &B, a: Bsr<B>, sampled: Sampled, options: &Options) -> Result<Self> {
        let Sampled { block, pressure: (likeliest_pressure, is_reservoir), scattered, depth, leak } = sampled;
        let ((rows, survey), ranks) = (device.survey(&a, options.complex)?, options.ranks.clone());
        let fields = ranks.largest(bytemuck::cast::<_, [u32; 8]>(survey).map(f64::from));
        let survey: Survey = bytemuck::cast(fields.map(|field| field as u32));
        if survey.not_finite != 0 {
            let matrix = a.download(device)?;
            let row = matrix
                .iter()
                .find(|(value, _)| !value.is_finite() && !ranks.several())
                .map(|(_, (row, _))| format!(" in row {}", row + 1));
            return Err(Error::Input(format!("the matrix has a value that is not finite{}", row.unwrap_or_default())));
        }
        let diagonals = a.pattern.extension(device, &rows.diagonal)?;
        let mirrored = device.is_symmetric(&a.with_mirrors(device)?, diagonals.as_ref().unwrap_or(&rows.diagonal))?;
        let shares = ranks.shares(a.rows());
        let symmetric = !ranks.any(!mirrored) && options.wells.as_ref().is_none_or(|wells| wells.is_symmetric());
        let wells = options.wells.as_ref().map(|wells| ExactWells::new(device, wells, &shares)).transpose()?;
        let diagonal = match [survey.zero_diagonal, survey.positive_diagonal, survey.negative_diagonal] {
            [0, _, 0] => Signs::Positive,
            [0, 0, _] => Signs::Negative,
            [0, ..] => Signs::Mixed,
            _ => Signs::WithZeros,
        };
        let pressure = (is_reservoir && (!symmetric || options.pressure.is_some())).then_some(likeliest_pressure);
        let (low, high) = survey.exponents();
        let facts = Facts {
            rows: shares.total(),
            entries: ranks.total(a.pattern.entries()),
            symmetric,
            diagonal,
            block,
            pressure,
            scattered,
            spread: high.abs_diff(low),
            depth: ranks.largest([depth as f64])[0] as usize,
            leak,
            hubs: ranks.any(a.pattern.longest > 100 * a.pattern.mean_length()),
        };
        Ok(Self { a, ranks, rows, wells, survey, facts, likeliest_pressure, sampled })
    }
}

/// Refuses what no set-up could take.
pub fn check(matrix: &Csr, options: &Options) -> Result<()> {
    options.ranks.agree(check_share(matrix, options.ranks.total(matrix.rows()), options))
}

fn check_share(matrix: &Csr, rows: usize, options: &Options) -> Result<()> {
    options.check()?;
    let (own, cols) = matrix.shape();
    let fault = if !matrix.is_csr() {
        "the matrix is stored by columns; convert it with `to_csr`".into()
    } else if rows != cols || rows == 0 {
        format!("the matrix is {rows} x {cols}, but only a square one with rows can be solved")
    } else if rows > MAX_ROWS || matrix.nnz() > MAX_ENTRIES {
        format!("the matrix exceeds the limit of {MAX_ROWS} rows and {MAX_ENTRIES} entries")
    } else if options.complex && !holds_pairs(matrix) {
        "a complex matrix must store each entry as a full 2x2 block".into()
    } else if options.near_null.iter().any(|mode| mode.len() != own || !mode.iter().all(|value| value.is_finite())) {
        format!("each near-null vector must have {own} finite values")
    } else if options.complex && options.wells.is_some() {
        "wells cannot be used with a complex system".into()
    } else {
        return options.wells.as_ref().map_or(Ok(()), |wells| wells.check(rows));
    };
    Err(Error::Input(fault))
}

fn holds_pairs(matrix: &Csr) -> bool {
    let starts_even = matrix.proper_indptr().iter().all(|start| start % 2 == 0);
    matrix.rows().is_multiple_of(2)
        && starts_even
        && matrix.indices().as_chunks().0.iter().all(|&[re, im]| re % 2 == 0 && im == re + 1)
}

#[derive(Clone, Copy)]
struct Sampled {
    block: usize,
    /// The likeliest place of pressure, and whether to trust it.
    pressure: (usize, bool),
    scattered: bool,
    depth: usize,
    leak: Option<f64>,
}

/// The option that most rows vote for, with its share of the votes, given this rank's `rows` and their `share` for one.
fn election(ranks: &Ranks, (choice, share): (usize, f64), rows: usize) -> (usize, f64) {
    let votes =
        ranks.sums::<{ MAX_BLOCK + 1 }>(std::array::from_fn(|it| f64::from(it == choice) * share * rows as f64));
    let winner = (0..votes.len()).max_by(|&a, &b| votes[a].total_cmp(&votes[b])).filter(|&it| votes[it] > 0.0);
    winner.map_or((0, 0.0), |winner| (winner, votes[winner] / ranks.total(rows) as f64))
}

/// The edge of the blocks in real numbers.
pub fn block_size(matrix: &Csr, options: &Options) -> Result<usize> {
    let parts = if options.complex { 2 } else { 1 };
    match options.block {
        Block::Auto => {
            let (block, _) = election(&options.ranks, (matrix::detect_block_size(matrix), 1.0), matrix.rows());
            Ok(if block.is_multiple_of(parts) { block } else { parts })
        }
        Block::Size(size) if (1..=MAX_BLOCK / parts).contains(&size) => Ok(size * parts),
        Block::Size(size) => {
            Err(Error::Input(format!("--block is {size}, but for this matrix it must be 1 to {}", MAX_BLOCK / parts)))
        }
    }
}

fn sample<B: Backend>(matrix: &Csr, options: &Options) -> Result<Sampled> {
    let block = block_size(matrix, options)?;
    let pressure = match options.pressure {
        Some(place) if place >= block => {
            return Err(Error::Input(format!(
                "--pressure is {place}, but a block has the unknowns 0 to {}; --block sets its size",
                block - 1
            )));
        }
        Some(place) => (place, true),
        None if block == 1 || options.complex || !matches!(options.precond, Precond::Auto | Precond::Cpr) => (0, false),
        None => {
            let (place, share) = election(&options.ranks, matrix::pressure_vote(matrix, block), matrix.rows());
            (place, share >= MAJORITY)
        }
    };
    let may_renumber =
        options.ordering != Ordering::Natural && !options.ranks.several() && matrix.rows() >= CACHED_ROWS;
    let scattered = may_renumber && matrix::is_scattered(matrix, block);
    let leak = (!B::QUEUED).then(|| options.ranks.sums(matrix::leak(matrix))).map(|[net, gross]| net / gross);
    Ok(Sampled { block, pressure, scattered, depth: matrix::depth(matrix), leak })
}
