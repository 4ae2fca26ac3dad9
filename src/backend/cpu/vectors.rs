//! The twin of `cl/vectors.cl`.

use std::ops::Range;

use multiversion::multiversion;

use super::parallel::{CHUNK, Shared, each_block, each_chunk, fill, tabulate};
use super::{Array, Cpu, scramble};
use crate::Result;
use crate::backend::{Element, Frame, Real, Scaling, Vectors};
use crate::matrix::ldexp;
use crate::parallel::map_pieces;

/// Σaᵢbᵢ, in several chains so that it fills the vector units.
#[multiversion(targets("x86_64+avx2+fma"))]
pub fn dot<T: Real>(a: &[T], b: &[T]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..16 {
            sums[lane] += a[lane].into() * b[lane].into();
        }
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(&a, &b)| a.into() * b.into()).sum::<f64>()
}

/// y += αx.
#[multiversion(targets("x86_64+avx2+fma"))]
pub fn add_scaled<T: Real>(alpha: T, x: &[T], y: &mut [T]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y += alpha * x);
}

impl Scaling<Cpu> {
    pub(super) fn row_shift(&self, row: usize) -> i32 {
        self.shift + self.rows.as_ref().map_or(0, |shifts| shifts[row])
    }

    pub(super) fn column_shift(&self, column: usize) -> i32 {
        self.columns.as_ref().map_or(0, |shifts| shifts[column])
    }
}

impl Frame<Cpu> {
    pub(super) fn user_row(&self, i: usize) -> usize {
        self.order.as_ref().map_or(i, |order| order[i / self.block] as usize * self.block + i % self.block)
    }
}

impl Vectors for Cpu {
    fn convert<S: Real, T: Real>(&self, from: &Array<S>, to: &mut Array<T>) -> Result<()> {
        each_chunk(to, |range, to| to.iter_mut().zip(&from[range]).for_each(|(to, &from)| *to = T::of(from.into())));
        Ok(())
    }

    fn gather<T: Element>(&self, from: &Array<T>, indices: &Array<u32>, width: usize) -> Result<Array<T>> {
        let mut to = Array::new(indices.len() * width)?;
        each_block(&mut to, width, |i, to| {
            to.iter_mut().zip(&from[indices[i] as usize * width..]).for_each(|(to, from)| *to = *from);
        });
        Ok(to)
    }

    fn noise<T: Real>(&self, part: Range<usize>, seed: u32) -> Result<Array<T>> {
        let bits = |i: usize| scramble(((part.start + i) as u32).wrapping_add(scramble(seed)) & 0x7fff_ffff);
        tabulate(part.len(), |i| T::of((f64::from(bits(i)) + 0.5) / f64::from(1 << 30) - 1.0))
    }

    fn largest(&self, x: &Array<f64>) -> Result<f64> {
        // Magnitudes order as their bits do, with NaN above infinity.
        let pieces = map_pieces(x.len(), CHUNK, |range| x[range].iter().map(|x| x.abs().to_bits()).max());
        Ok(f64::from_bits(pieces.into_iter().flatten().max().unwrap_or(0).min(f64::INFINITY.to_bits())))
    }

    fn square_sum<T: Real>(&self, x: &Array<T>) -> Result<f64> {
        Ok(map_pieces(x.len(), CHUNK, |range| dot(&x[range.clone()], &x[range])).iter().sum())
    }

    fn enter(&self, frame: &Frame<Self>, shift: i32, r: &Array<f64>, to: &mut Array<f64>) -> Result<()> {
        fill(to, |i| {
            let row = frame.user_row(i);
            r.get(row).map_or(0.0, |&r| frame.scaling.sign() * ldexp(r, shift + frame.scaling.row_shift(row)))
        });
        Ok(())
    }

    fn leave(&self, frame: &Frame<Self>, shift: i32, correction: &Array<f64>, x: &mut Array<f64>) -> Result<()> {
        let (n, x) = (x.len(), Shared::new(x));
        map_pieces(correction.len(), CHUNK, |range| {
            for (i, row) in range.map(|i| (i, frame.user_row(i))).filter(|&(_, row)| row < n) {
                // SAFETY: the order is a permutation, so no other i has this row.
                let x = unsafe { x.part_mut(row, 1) };
                x[0] += ldexp(correction[i], shift + frame.scaling.column_shift(row));
            }
        });
        Ok(())
    }
}
