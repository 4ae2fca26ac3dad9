//! Matrices in host memory.

mod blocks;
mod colouring;
mod convert;
pub(crate) mod dense;
pub(crate) mod hash;
pub mod models;
mod powers;
mod schedule;
#[cfg(test)]
pub(crate) mod testing;
mod traits;
mod wells;

pub use blocks::detect_block_size;
pub use convert::to_csr;
pub(crate) use powers::{exponent, ldexp};
pub(crate) use schedule::{Schedule, inverse_order, row_range};
pub(crate) use traits::{HUB, across_lines, depth, is_scattered, pressure_vote};
pub use wells::{MAX_WELL_ROWS, Wells};

use crate::parallel::{map, map_pieces};

/// A real matrix in compressed rows, with sorted columns and no duplicates.
pub type Csr = sprs::CsMatI<f64, u32>;

/// The most rows or columns a matrix may have.
pub const MAX_ROWS: usize = 2_000_000_000;

/// The most entries a matrix may store, counting both triangles of a symmetric one.
pub const MAX_ENTRIES: usize = 4_000_000_000;

/// The largest edge of a block.
pub const MAX_BLOCK: usize = 8;

/// A multiple of every edge, so that a cut after this many rows splits no block.
pub(crate) const WHOLE_BLOCKS: usize = 840;

/// The length of the longest row, given where each starts.
pub(crate) fn longest_row(starts: &[u32]) -> usize {
    let longest = |(ends, starts): (&[u32], &[u32])| ends.iter().zip(starts).map(|(end, start)| end - start).max();
    map(starts[1..].chunks(1 << 16).zip(starts.chunks(1 << 16)), longest).into_iter().flatten().max().unwrap_or(0)
        as usize
}

/// The bytes that a matrix takes.
pub fn csr_bytes(matrix: &Csr) -> u64 {
    12 * matrix.nnz() as u64 + 4 * (matrix.rows() as u64 + 1)
}

/// Ax, by sprs: a product that shares no code with the back ends.
pub fn product(matrix: &Csr, x: &[f64]) -> Vec<f64> {
    let mut y = vec![0.0; matrix.rows()];
    sprs::prod::mul_acc_mat_vec_csr(matrix.view(), x, &mut y[..]);
    y
}

/// Whether every diagonal entry is stored, in the rows of a square matrix that begin with row `first`.
pub(crate) fn stores_diagonal(matrix: &Csr, first: usize) -> bool {
    let (starts, columns) = (matrix.proper_indptr(), matrix.indices());
    let stores = |row: usize| columns[row_range(&starts, row)].binary_search(&((first + row) as u32)).is_ok();
    !map_pieces(matrix.rows(), 1 << 14, |mut rows| rows.all(stores)).contains(&false)
}

/// The sizes of the rows' sums, and of their largest entries, each added up. Walls and storage terms make the first.
pub(crate) fn leak(matrix: &Csr) -> [f64; 2] {
    let (starts, add) = (matrix.proper_indptr(), |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]]);
    let of_row = |row: usize| {
        let values = matrix.data()[row_range(&starts, row)].iter();
        let (sum, most) = values.fold((0.0, 0), |(sum, most), it| (sum + it, it.abs().to_bits().max(most)));
        [f64::abs(sum), f64::from_bits(most)]
    };
    map_pieces(matrix.rows(), 1 << 12, |rows| rows.map(of_row).fold([0.0; 2], add)).into_iter().fold([0.0; 2], add)
}

/// A number that two matrices share if they have the same pattern and, but for a chance of 2⁻¹²⁸, only then.
pub(crate) fn fingerprint(matrix: &Csr) -> u128 {
    let hash = |words: &[u32]| xxhash_rust::xxh3::xxh3_128(bytemuck::cast_slice(words));
    let starts = matrix.proper_indptr();
    let pieces = map(starts.chunks(1 << 18).chain(matrix.indices().chunks(1 << 18)), hash);
    hash(bytemuck::cast_slice(&pieces))
}
