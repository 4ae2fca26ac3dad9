//! The twin of `cl/ilu0.cl` and `cl/triangles.cl`.

use std::ops::Range;

use multiversion::multiversion;

use super::block::{add_product, invert, product, times, unless_cancelled, with_edge};
use super::layout::WINDOW;
use super::parallel::{ROW_CHUNK, Shared};
use super::rows::{squares, squares_mut};
use super::{Array, Cpu};
use crate::Result;
use crate::backend::{Bsr, Ell, Factors, Memory, Pattern, Real, Shape, Stages, Triangles};
use crate::matrix::row_range;
use crate::parallel::map_pieces;

/// Works through one stage. Rows in different pieces do not touch each other, which is what the `unsafe` in this file
/// relies on: a row writes only itself, and reads only rows of its own piece or of finished stages.
fn each_run(stages: &Stages<Cpu>, stage: usize, work: impl Fn(Range<usize>) + Sync) {
    let (rows, size) = (row_range(&stages.starts, stage), ROW_CHUNK.next_multiple_of(stages.run));
    map_pieces(rows.len(), size, |piece| work(rows.start + piece.start..rows.start + piece.end));
}

/// Calls `visit` with the places of each column that two sorted lists share.
#[inline(always)]
fn each_shared(a: &[u32], b: &[u32], mut visit: impl FnMut(usize, usize)) {
    // Searching a far longer list keeps a dense row from costing its length once per row.
    if a.len().max(b.len()) <= 32 + 4 * a.len().min(b.len()) {
        let (mut i, mut j) = (0, 0);
        while let (Some(own), Some(other)) = (a.get(i), b.get(j)) {
            if own == other {
                visit(i, j);
            }
            (i, j) = (i + usize::from(own <= other), j + usize::from(other <= own));
        }
    } else if a.len() <= b.len() {
        a.iter().enumerate().for_each(|(i, column)| b.binary_search(column).into_iter().for_each(|j| visit(i, j)));
    } else {
        b.iter().enumerate().for_each(|(j, column)| a.binary_search(column).into_iter().for_each(|i| visit(i, j)));
    }
}

fn factorise_rows<const N: usize>(a: &Bsr<Cpu>, diagonals: &[u32], values: &Shared<f64>, rows: Range<usize>) {
    let (pattern, shape, area): (&Pattern<Cpu>, _, _) = (&a.pattern, Shape::square(N), N * N);
    for row in rows {
        let (columns, first) = (pattern.row(row), pattern.starts[row] as usize);
        let diagonal = diagonals[row] as usize - first;
        // SAFETY: see `each_run`.
        let own = unsafe { values.part_mut(first * area, columns.len() * area) };
        for (k, &above) in columns[..diagonal].iter().enumerate() {
            let from_pivot = diagonals[above as usize] as usize..pattern.starts[above as usize + 1] as usize;
            // SAFETY: see `each_run`; `above` is an earlier row.
            let (pivot, upper) =
                unsafe { values.part(from_pivot.start * area, from_pivot.len() * area) }.split_at(area);
            let (block, later) = own[k * area..].split_at_mut(area);
            divide::<N>(block, pivot);
            each_shared(&columns[k + 1..], &pattern.columns[from_pivot][1..], |i, j| {
                add_product(-1.0, block, &upper[j * area..], &mut later[i * area..], shape, N);
            });
        }
        finish_pivot::<N>(&mut own[diagonal * area..][..area], a.block(first + diagonal));
    }
}

fn refine_row<const N: usize>(a: &Bsr<Cpu>, factors: &[f64], row: usize, next: &mut [f64]) {
    let (pattern, shape, area) = (&*a.pattern, Shape::square(N), N * N);
    let (columns, first) = (pattern.row(row), pattern.starts[row] as usize);
    next.copy_from_slice(&a.values[first * area..][..next.len()]);
    let diagonal = columns.partition_point(|&column| (column as usize) < row);
    for (k, &above) in columns[..diagonal].iter().enumerate() {
        let pivot = pattern.find(above as usize, above as usize).expect("the diagonal is stored");
        let (block, later) = next[k * area..].split_at_mut(area);
        each_shared(&columns[k + 1..], &pattern.columns[pivot + 1..pattern.range(above as usize).end], |i, j| {
            add_product(
                -1.0,
                &factors[(first + k) * area..],
                &factors[(pivot + 1 + j) * area..],
                &mut later[i * area..],
                shape,
                N,
            );
        });
        divide::<N>(block, &factors[pivot * area..]);
    }
    finish_pivot::<N>(&mut next[diagonal * area..][..area], a.block(first + diagonal));
}

/// block = block·inverse.
#[inline(always)]
fn divide<const N: usize>(block: &mut [f64], inverse: &[f64]) {
    squares_mut::<N>(block)[0] = product(&squares(block)[0], &squares(inverse)[0]);
}

#[inline(always)]
fn finish_pivot<const N: usize>(pivot: &mut [f64], original: &[f64]) {
    pivot.iter_mut().zip(original).for_each(|(new, &old)| *new = unless_cancelled(*new, old));
    invert::<N>(pivot);
}

/// Where the blocks of a triangle's row begin; `row` may be one past the last.
fn row_start<T: Real>(part: &Ell<Cpu, T>, row: usize) -> usize {
    part.layout.windows.get(row / WINDOW).map_or(part.layout.columns.len(), |window| {
        window.columns.start + window.widths[..row % WINDOW].iter().sum::<u32>() as usize
    })
}

#[inline(always)]
fn row_length<T: Real>(part: &Ell<Cpu, T>, row: usize) -> usize {
    part.layout.windows[row / WINDOW].widths[row % WINDOW] as usize
}

/// `rest` less the products of some blocks with their parts of y.
#[inline(always)]
fn reduced<T: Real, const N: usize>(
    mut rest: [T; N],
    part: &Ell<Cpu, T>,
    blocks: impl Iterator<Item = usize>,
    y: &Shared<T>,
) -> [T; N] {
    for k in blocks {
        // SAFETY: see `each_run`.
        let known = unsafe { y.part(part.layout.columns[k] as usize * N, N) };
        let product = times::<T, N>(&part.values[k * N * N..], known);
        rest = std::array::from_fn(|i| rest[i] - product[i]);
    }
    rest
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn forward<T: Real, const N: usize>(factors: &Factors<Cpu, T>, rows: Range<usize>, r: &[T], y: &Shared<T>) {
    let (r, mut start) = (r.as_chunks::<N>().0, row_start(&factors.lower, rows.start));
    for row in rows {
        let source = factors.sources.as_ref().map_or(row, |sources| sources[row] as usize);
        let end = start + row_length(&factors.lower, row);
        let rest = reduced(r[source], &factors.lower, start..end, y);
        // SAFETY: see `each_run`.
        unsafe { y.part_mut(row * N, N) }.copy_from_slice(&rest);
        start = end;
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn backward<T: Real, const N: usize>(factors: &Factors<Cpu, T>, rows: Range<usize>, y: &Shared<T>, z: &Shared<T>) {
    let mut end = row_start(&factors.upper, rows.end);
    for row in rows.rev() {
        let target = factors.targets.as_ref().map_or(row, |targets| targets[row] as usize);
        let start = end - row_length(&factors.upper, row);
        // SAFETY: see `each_run`; the targets are a permutation.
        let (own, out) = unsafe { (y.part_mut(row * N, N), z.part_mut(target * N, N)) };
        // The nearest column comes last, because its value is the last to be ready.
        let rest = reduced::<T, N>(std::array::from_fn(|i| own[i]), &factors.upper, (start..end).rev(), y);
        let solved = times::<T, N>(&factors.pivots.values[row * N * N..], &rest);
        own.copy_from_slice(&solved);
        out.copy_from_slice(&solved);
        end = start;
    }
}

impl Triangles for Cpu {
    fn factorise(&self, a: &Bsr<Self>, stages: &Stages<Self>) -> Result<Bsr<Self>> {
        let diagonals = super::parallel::tabulate(a.pattern.rows, |row| {
            a.pattern.find(row, row).expect("the diagonal is stored") as u32
        })?;
        let mut values = self.duplicate(&a.values)?;
        let shared = Shared::new(&mut values);
        for stage in 0..stages.starts.len() - 1 {
            each_run(stages, stage, |rows| with_edge!(a.shape.rows, factorise_rows(a, &diagonals, &shared, rows)));
        }
        Ok(Bsr::new(a.pattern.clone(), a.shape, values))
    }

    fn refine_factors(&self, a: &Bsr<Self>, factors: &Array<f64>) -> Result<Array<f64>> {
        a.pattern.values(a.shape.area(), |row, next| with_edge!(a.shape.rows, refine_row(a, factors, row, next)))
    }

    fn substitute<T: Real>(
        &self,
        factors: &Factors<Self, T>,
        r: &Array<T>,
        work: &mut Array<T>,
        z: &mut Array<T>,
    ) -> Result<()> {
        let (stages, edge, y, z) = (&factors.stages, factors.pivots.edge, Shared::new(work), Shared::new(z));
        for stage in 0..stages.starts.len() - 1 {
            each_run(stages, stage, |rows| with_edge!(edge, forward::<T>(factors, rows, r, &y)));
        }
        for stage in (0..stages.starts.len() - 1).rev() {
            each_run(stages, stage, |rows| with_edge!(edge, backward::<T>(factors, rows, &y, &z)));
        }
        Ok(())
    }
}
