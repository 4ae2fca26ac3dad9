//! The twin of `cl/values.cl`.

use std::sync::Arc;

use super::block::with_edge;
use super::layout::Layout;
use super::patterns::each_transposed;
use super::rows::{Blocks, squares_mut};
use super::{Array, Cpu, sparse_product};
use crate::Result;
use crate::backend::{Bsr, Conversion, Ell, Origin, Part, Pattern, Real, Scaling, Shape};
use crate::matrix::{MAX_ENTRIES, ldexp};

fn block_values<const N: usize>(a: &Bsr<Cpu>, scaling: &Scaling<Cpu>, to: &Pattern<Cpu>) -> Result<Array<f64>> {
    let (scalars, sign) = (Blocks::<1>::of(a), scaling.sign());
    let uniform = (scaling.rows.is_none() && scaling.shift.abs() <= 1000).then(|| sign * ldexp(1.0, scaling.shift));
    to.values(N * N, |block_row, out| {
        let (columns, out) = (to.row(block_row), squares_mut::<N>(out));
        for (i, row) in (block_row * N..(block_row + 1) * N).enumerate() {
            let (own, values) = if row < a.rows() { scalars.row(row) } else { Default::default() };
            let values = values.as_flattened().as_flattened();
            if let Some(factor) = uniform.filter(|_| values.len() == out.len() * N) {
                out.iter_mut()
                    .zip(values.as_chunks().0)
                    .for_each(|(block, line)| block[i] = line.map(|it| factor * it));
                continue;
            }
            out.iter_mut().for_each(|block| block[i] = [0.0; N]);
            if row >= a.rows() {
                out[columns.partition_point(|&column| (column as usize) < block_row)][i][i] = 1.0;
                continue;
            }
            let (mut place, shift) = (0, scaling.row_shift(row));
            for (column, &value) in own.iter().map(|&column| column as usize).zip(values) {
                while (columns[place] as usize) < column / N {
                    place += 1;
                }
                out[place][i][column % N] = sign * ldexp(value, shift + scaling.column_shift(column));
            }
        }
    })
}

/// Copies a block, without a call where it is one number.
#[inline(always)]
fn copy_block(from: &[f64], to: &mut [f64]) {
    if let ([from], [to]) = (from, &mut *to) { *to = *from } else { to.copy_from_slice(from) }
}

impl Conversion for Cpu {
    fn block_values(
        &self,
        a: &Bsr<Self>,
        scaling: &Scaling<Self>,
        to: &Pattern<Self>,
        block: usize,
    ) -> Result<Array<f64>> {
        with_edge!(block, block_values(a, scaling, to))
    }

    fn moved_values(&self, a: &Bsr<Self>, origin: Origin<Self>, to: &Pattern<Self>) -> Result<Array<f64>> {
        let (Shape { rows, cols }, area, from) = (a.shape, a.shape.area(), &a.values[..]);
        let order = match origin {
            Origin::Same => None,
            Origin::Permuted(order) => Some(&order[..]),
            Origin::Transposed => {
                let mut values = Array::new(to.entries() * area)?;
                each_transposed(&a.pattern, &to.starts, (&mut values, area), |_, k, out| match out {
                    [out] => *out = from[k],
                    _ => (0..rows)
                        .for_each(|i| (0..cols).for_each(|j| out[j * rows + i] = from[k * area + i * cols + j])),
                });
                return Ok(values);
            }
        };
        let source = |index: usize| order.map_or(index, |order| order[index] as usize);
        to.values(area, |row, out| {
            a.pattern.prefetch_rows(order.map_or(&[], |order| &order[row..]), (from, area));
            let old = a.pattern.range(source(row));
            let (columns, blocks) = (&a.pattern.columns[old.clone()], &from[old.start * area..]);
            for (k, &column) in to.row(row).iter().enumerate() {
                let place = columns.partition_point(|&it| it < source(column as usize) as u32);
                copy_block(&blocks[place * area..][..area], &mut out[k * area..][..area]);
            }
        })
    }

    fn product_values(&self, a: &Bsr<Self>, b: &Bsr<Self>, to: &Pattern<Self>) -> Result<Array<f64>> {
        let found = sparse_product::product(&[a.into(), b.into()], &|row| !to.range(row).is_empty(), MAX_ENTRIES)?;
        Ok(found.ok_or_else(crate::Error::too_many_blocks)?.1)
    }

    fn add_values(&self, a: &Bsr<Self>, to: &Pattern<Self>, values: &mut Array<f64>) -> Result<()> {
        let area = a.shape.area();
        to.each_row(values, area, |row, sums| {
            for k in if row < a.pattern.rows { a.pattern.range(row) } else { 0..0 } {
                let place = to.row(row).partition_point(|&column| column < a.pattern.columns[k]);
                sums[place * area..].iter_mut().zip(a.block(k)).for_each(|(sum, entry)| *sum += entry);
            }
        });
        Ok(())
    }

    fn staged_layout(&self, a: &Pattern<Self>, part: Part, _: usize) -> Result<Arc<Layout>> {
        Layout::new(a, part, false).map(Arc::new)
    }

    fn layout(&self, a: &Pattern<Self>, part: Part) -> Result<Arc<Layout>> {
        Layout::new(a, part, true).map(Arc::new)
    }

    fn pack<T: Real>(&self, a: &Bsr<Self>, layout: &Arc<Layout>) -> Result<Ell<Self, T>> {
        Ok(Ell { layout: layout.clone(), shape: a.shape, values: layout.pack(a)? })
    }
}
