//! The twin of `cl/values.cl`.

use std::sync::Arc;

use super::Cpu;
use super::block::add_product;
use super::layout::Layout;
use crate::Result;
use crate::backend::{Bsr, Conversion, Ell, Origin, Part, Pattern, Real, Scaling, Shape};
use crate::matrix::ldexp;

/// One row of AB by Gustavson's method; `places` is scratch space with a word for each column.
#[inline(always)]
fn product_row(
    (a, b): (&Bsr<Cpu>, &Bsr<Cpu>),
    row: usize,
    columns: &[u32],
    places: &mut [u32],
    out: &mut [f64],
    shape: Shape,
    inner: usize,
) {
    if columns.is_empty() {
        return;
    }
    columns.iter().zip(0..).for_each(|(&column, place)| places[column as usize] = place);
    let (b_pattern, b_values, b_area) = (&*b.pattern, &b.values[..], inner * shape.cols);
    for k in a.pattern.range(row) {
        let (left, terms) = (&a.values[k * shape.rows * inner..], b_pattern.range(a.pattern.columns[k] as usize));
        let blocks = b_values[terms.start * b_area..terms.end * b_area].chunks_exact(b_area);
        for (&column, right) in b_pattern.columns[terms].iter().zip(blocks) {
            add_product(1.0, left, right, &mut out[places[column as usize] as usize * shape.area()..], shape, inner);
        }
    }
}

impl Conversion for Cpu {
    fn block_values(
        &self,
        a: &Bsr<Self>,
        scaling: &Scaling<Self>,
        to: &Pattern<Self>,
        block: usize,
    ) -> Result<Vec<f64>> {
        let (area, sign) = (block * block, scaling.sign());
        to.values(area, |block_row, out| {
            let columns = to.row(block_row);
            for (i, row) in (block_row * block..(block_row + 1) * block).enumerate() {
                if row >= a.rows() {
                    out[columns.partition_point(|&column| (column as usize) < block_row) * area + i * block + i] = 1.0;
                    continue;
                }
                let (mut place, shift) = (0, scaling.row_shift(row));
                for (&column, &value) in a.pattern.row(row).iter().zip(&a.values[a.pattern.range(row)]) {
                    let column = column as usize;
                    while (columns[place] as usize + 1) * block <= column {
                        place += 1;
                    }
                    let j = column - columns[place] as usize * block;
                    out[place * area + i * block + j] = sign * ldexp(value, shift + scaling.column_shift(column));
                }
            }
        })
    }

    fn moved_values(&self, a: &Bsr<Self>, origin: Origin<Self>, to: &Pattern<Self>) -> Result<Vec<f64>> {
        let (Shape { rows, cols }, area) = (a.shape, a.shape.area());
        let block = |row: usize, column: usize| {
            &a.values[a.pattern.find(row, column).expect("`to` was made from this pattern") * area..][..area]
        };
        to.values(area, |row, out| {
            for (&column, out) in to.row(row).iter().zip(out.chunks_exact_mut(area)) {
                match origin {
                    Origin::Same => out.copy_from_slice(block(row, column as usize)),
                    Origin::Permuted(order) => {
                        out.copy_from_slice(block(order[row] as usize, order[column as usize] as usize))
                    }
                    Origin::Transposed => {
                        let from = block(column as usize, row);
                        (0..rows).for_each(|i| (0..cols).for_each(|j| out[j * rows + i] = from[i * cols + j]));
                    }
                }
            }
        })
    }

    fn product_values(&self, a: &Bsr<Self>, b: &Bsr<Self>, to: &Pattern<Self>) -> Result<Vec<f64>> {
        let (shape, inner) = (Shape { rows: a.shape.rows, cols: b.shape.cols }, a.shape.cols);
        to.values_with(
            shape.area(),
            || vec![0; to.cols],
            |places, row, out| match (shape.rows, inner, shape.cols) {
                // The common shapes get a copy in which they are constants.
                (1, 1, 1) => product_row((a, b), row, to.row(row), places, out, Shape::SCALAR, 1),
                (3, 3, 3) => product_row((a, b), row, to.row(row), places, out, Shape::square(3), 3),
                _ => product_row((a, b), row, to.row(row), places, out, shape, inner),
            },
        )
    }

    fn add_values(&self, a: &Bsr<Self>, to: &Pattern<Self>, values: &mut Vec<f64>) -> Result<()> {
        let area = a.shape.area();
        *values = to.values(area, |row, sums| {
            sums.copy_from_slice(&values[to.range(row).start * area..][..sums.len()]);
            for k in if row < a.pattern.rows { a.pattern.range(row) } else { 0..0 } {
                let place = to.row(row).partition_point(|&column| column < a.pattern.columns[k]);
                sums[place * area..].iter_mut().zip(a.block(k)).for_each(|(sum, entry)| *sum += entry);
            }
        })?;
        Ok(())
    }

    fn staged_layout(&self, a: &Pattern<Self>, part: Part, _: usize) -> Result<Arc<Layout>> {
        Layout::new(a, part).map(Arc::new)
    }

    fn pack<T: Real>(&self, a: &Bsr<Self>, layout: &Arc<Layout>) -> Result<Ell<Self, T>> {
        Ok(Ell { layout: layout.clone(), shape: a.shape, values: layout.pack(a)? })
    }
}
