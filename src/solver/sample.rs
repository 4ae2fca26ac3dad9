//! What the host finds out about a matrix before it is on the device. All ranks find the same.

use super::{Block, Options};
use crate::backend::Backend;
use crate::matrix::{self, Csr, MAX_BLOCK};
use crate::precond::{Ordering, Precond};
use crate::{Error, Ranks, Result};

/// The share of block rows that must agree on the pressure unknown.
const MAJORITY: f64 = 0.8;
/// Below this many rows x stays in the cache, however they are numbered.
const CACHED_ROWS: usize = 100_000;
/// The most entries that the host adds up while a GPU waits.
pub const SUMMED_ENTRIES: usize = 100_000;

#[derive(Clone, Copy)]
pub struct Sampled {
    pub block: usize,
    /// The likeliest place of pressure, and whether to trust it.
    pub pressure: (usize, bool),
    pub scattered: bool,
    pub depth: usize,
    pub leak: Option<f64>,
    pub across_lines: Option<f64>,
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
    let parts = options.parts();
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

pub fn sample<B: Backend>(matrix: &Csr, options: &Options) -> Result<Sampled> {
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
    let [depth] = options.ranks.largest([matrix::depth(matrix) as f64]);
    let is_quick = !B::QUEUED || options.ranks.total(matrix.nnz()) <= SUMMED_ENTRIES;
    let leak = is_quick.then(|| options.ranks.sums(matrix::leak(matrix))).map(|[net, gross]| net / gross);
    let across_lines = (!B::QUEUED && !options.ranks.several()).then(|| matrix::across_lines(matrix));
    Ok(Sampled { block, pressure, scattered, depth: depth as usize, leak, across_lines })
}
