//! The twin of `cl/triangles.cl`.

use std::ops::Range;

use multiversion::multiversion;

use super::block::{times, with_edge};
use super::ilu0::{self, Source};
use super::layout::WINDOW;
use super::parallel::{Shared, each_run};
use super::{Array, Cpu};
use crate::Result;
use crate::backend::{Bsr, Ell, Factors, NONE, Real, Stages, Triangles};

/// Where the blocks of a triangle's row begin; `row` may be one past the last.
fn row_start<T: Real>(part: &Ell<Cpu, T>, row: usize) -> usize {
    part.layout.windows.get(row / WINDOW).map_or(part.layout.columns.len(), |window| {
        window.columns.start + window.widths[..row % WINDOW].iter().sum::<u32>() as usize
    })
}

/// Some rows, cut where windows end, with the blocks in each row of the triangle.
fn by_window<T: Real>(part: &Ell<Cpu, T>, rows: Range<usize>) -> impl DoubleEndedIterator<Item = (usize, &[u32])> {
    (rows.start / WINDOW..rows.end.div_ceil(WINDOW)).map(move |window| {
        let (first, base) = (rows.start.max(window * WINDOW), window * WINDOW);
        (first, &part.layout.windows[window].widths[first - base..WINDOW.min(rows.end - base)])
    })
}

/// The row that was solved last, and its part of y.
type Latest<T, const N: usize> = (u32, [T; N]);

/// `rest` less the products of some blocks with their parts of y. Each row waits for the latest, so that comes last;
/// and if it is small, from a register, since through memory the wait is twice as long.
#[inline(always)]
fn reduced<'a, T: Real, const N: usize>(
    mut rest: [T; N],
    mut blocks: impl DoubleEndedIterator<Item = (&'a u32, &'a [T])>,
    y: &Shared<T>,
    latest: Latest<T, N>,
) -> [T; N] {
    // SAFETY: see `each_run`.
    let known = |column: u32| unsafe { y.part(column as usize * N, N) };
    let last = if N <= 2 { blocks.next_back() } else { None };
    for (&column, block) in blocks {
        rest = less(rest, block, known(column));
    }
    match last {
        Some((&column, block)) if column == latest.0 => less(rest, block, &latest.1),
        Some((&column, block)) => less(rest, block, known(column)),
        None => rest,
    }
}

#[inline(always)]
fn less<T: Real, const N: usize>(rest: [T; N], block: &[T], v: &[T]) -> [T; N] {
    let product = times::<T, N>(block, v);
    std::array::from_fn(|i| rest[i] - product[i])
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn forward<T: Real, const N: usize>(factors: &Factors<Cpu, T>, rows: Range<usize>, r: &[T], y: &Shared<T>) {
    let (part, r, sources) = (&factors.lower, r.as_chunks::<N>().0, factors.sources.as_deref());
    let (start, mut latest) = (row_start(part, rows.start), (NONE, [T::zero(); N]));
    let (mut columns, mut values) = (&part.layout.columns[start..], &part.values[start * N * N..]);
    for (first, widths) in by_window(part, rows) {
        for (&width, row) in widths.iter().zip(first..) {
            let (own_columns, own_values);
            ((own_columns, columns), (own_values, values)) =
                (columns.split_at(width as usize), values.split_at(width as usize * N * N));
            let source = sources.map_or(row, |sources| sources[row] as usize);
            let blocks = own_columns.iter().zip(own_values.chunks_exact(N * N));
            latest = (row as u32, reduced(r[source], blocks, y, latest));
            // SAFETY: see `each_run`.
            unsafe { y.part_mut(row * N, N) }.copy_from_slice(&latest.1);
        }
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn backward<T: Real, const N: usize>(factors: &Factors<Cpu, T>, rows: Range<usize>, y: &Shared<T>, z: &Shared<T>) {
    let (part, pivots, targets) = (&factors.upper, &factors.pivots.values[..], factors.targets.as_deref());
    let (end, mut latest) = (row_start(part, rows.end), (NONE, [T::zero(); N]));
    let (mut columns, mut values) = (&part.layout.columns[..end], &part.values[..end * N * N]);
    for (first, widths) in by_window(part, rows).rev() {
        for (&width, row) in widths.iter().zip(first..first + widths.len()).rev() {
            let (start, own_columns, own_values);
            start = columns.len() - width as usize;
            ((columns, own_columns), (values, own_values)) = (columns.split_at(start), values.split_at(start * N * N));
            let target = targets.map_or(row, |targets| targets[row] as usize);
            // SAFETY: see `each_run`; the targets are a permutation.
            let (own, out) = unsafe { (y.part_mut(row * N, N), z.part_mut(target * N, N)) };
            let blocks = own_columns.iter().zip(own_values.chunks_exact(N * N)).rev();
            let rest = reduced(std::array::from_fn(|i| own[i]), blocks, y, latest);
            latest = (row as u32, times::<T, N>(&pivots[row * N * N..], &rest));
            own.copy_from_slice(&latest.1);
            out.copy_from_slice(&latest.1);
        }
    }
}

impl Triangles for Cpu {
    fn factorise(&self, a: &Bsr<Self>, stages: &Stages<Self>) -> Result<Bsr<Self>> {
        Ok(Bsr::new(a.pattern.clone(), a.shape, ilu0::factors(a, Source::Stages(stages))?))
    }

    fn refine_factors(&self, a: &Bsr<Self>, factors: &Array<f64>) -> Result<Array<f64>> {
        ilu0::factors(a, Source::Earlier(factors))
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
