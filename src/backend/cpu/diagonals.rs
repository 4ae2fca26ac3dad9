//! The twin of `cl/diagonals.cl`.

use multiversion::multiversion;

use super::block::{invert, times, with_edge};
use super::parallel::{CHUNK, each_block, each_chunk};
use super::{Array, Cpu};
use crate::Result;
use crate::backend::{Bsr, Diagonal, Diagonals, Real};
use crate::parallel::map;

/// y = ωDx on the blocks that `y` has room for.
#[multiversion(targets("x86_64+avx2+fma"))]
pub fn apply<T: Real, const N: usize>(d: &[T], omega: T, x: &[T], y: &mut [T]) {
    for ((y, x), d) in y.as_chunks_mut::<N>().0.iter_mut().zip(x.as_chunks::<N>().0).zip(d.chunks_exact(N * N)) {
        *y = times::<T, N>(d, x).map(|sum| omega * sum);
    }
}

impl Diagonals for Cpu {
    fn diagonal(&self, a: &Bsr<Self>, points: bool) -> Result<Diagonal<Self>> {
        let (edge, stride) = if points { (1, a.shape.rows + 1) } else { (a.shape.rows, 1) };
        let mut values = Array::zeros(a.rows() * edge)?;
        each_block(&mut values, a.shape.rows * edge, |row, out| {
            if let Some(k) = a.pattern.find(row, row) {
                out.iter_mut()
                    .zip(a.values[k * a.shape.area()..].iter().step_by(stride))
                    .for_each(|(out, value)| *out = *value);
            }
        });
        Ok(Diagonal { edge, values })
    }

    fn invert(&self, d: &mut Diagonal<Self>) -> Result<()> {
        let edge = d.edge;
        each_block(&mut d.values, edge * edge, |_, block| with_edge!(edge, invert(block)));
        Ok(())
    }

    fn apply_points(&self, d: &Array<f32>, x: &Array<f64>, y: &mut Array<f64>) -> Result<()> {
        each_chunk(y, |range, y| {
            y.iter_mut().zip(&d[range.clone()]).zip(&x[range]).for_each(|((y, &d), x)| *y = f64::from(d) * x)
        });
        Ok(())
    }

    fn apply_diagonal<T: Real>(&self, d: &Diagonal<Self, T>, omega: f64, x: &Array<T>, y: &mut Array<T>) -> Result<()> {
        let size = CHUNK.next_multiple_of(d.edge);
        let pieces = d.values.chunks(size * d.edge).zip(x.chunks(size)).zip(y.chunks_mut(size));
        map(pieces, |((values, x), y)| with_edge!(d.edge, apply::<T>(values, T::of(omega), x, y)));
        Ok(())
    }
}
