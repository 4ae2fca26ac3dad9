//! Dense references, by matrixmultiply, and what rounding can do to the inverse of a block.

use super::bench::rounding;
use crate::Result;
use crate::backend::cpu::Cpu;
use crate::backend::{CANCELLED, Diagonal, Diagonals, Memory};
use crate::matrix::dense::add_product;

/// The product of two row-major matrices; `a` has `inner` columns and `b` as many rows.
pub fn dense_product(a: &[f64], b: &[f64], inner: usize) -> Vec<f64> {
    let (rows, cols) = (a.len() / inner, b.len() / inner);
    let mut product = vec![0.0; rows * cols];
    add_product(a, b, &mut product, inner, cols);
    product
}

/// Element `place` of a row-major identity matrix.
pub fn identity(edge: usize, place: usize) -> f64 {
    f64::from(place.is_multiple_of(edge + 1))
}

/// The CPU's inverse of a block, and how far each entry of a right one can lie from it, if the block itself is only
/// known within `doubt`. The bounds are infinite for a block that may be singular.
///
/// Scaled so that each row's and then each column's largest entry is 1, the block is eliminated with partial
/// pivoting, and a change of δ in its entries changes those of the inverse X by at most about δ·(n·max|X|)².
pub fn inverse_with_bounds(block: &[f64], doubt: &[f64], n: usize) -> Result<(Vec<f64>, Vec<f64>)> {
    let mut inverse = Diagonal::<Cpu> { edge: n, values: Cpu.upload(block)? };
    Cpu.invert(&mut inverse)?;
    let inverse = inverse.values.to_vec();
    let rows: Vec<f64> = (0..n).map(|i| largest(n, |j| block[i * n + j])).collect();
    let columns: Vec<f64> = (0..n).map(|j| largest(n, |i| block[i * n + j] / rows[i])).collect();
    let norm = n as f64 * largest(n * n, |e| inverse[e] * columns[e / n] * rows[e % n]);
    let elimination = n as f64 * (rounding::<f64>(n, 4.0) + CANCELLED);
    let change = elimination + largest(n * n, |e| doubt[e] / rows[e / n] / columns[e % n]);
    // A replaced pivot gives a tame X that is no inverse.
    let product = dense_product(block, &inverse, n);
    let defect = largest(n * n, |e| (product[e] - identity(n, e)) / rows[e / n] * rows[e % n]);
    let error = if defect < 1e-3 && change * norm < 1e-3 { 2.0 * change * norm * norm } else { f64::INFINITY };
    Ok((inverse, (0..n * n).map(|e| error / columns[e / n] / rows[e % n]).collect()))
}

/// The largest modulus, infinite in place of NaN.
pub fn largest(count: usize, value: impl Fn(usize) -> f64) -> f64 {
    (0..count).map(value).fold(0.0, |most, value| if value.is_nan() { f64::INFINITY } else { value.abs().max(most) })
}
