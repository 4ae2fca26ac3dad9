//! Reading and making compressed rows on the CPU, a piece of the rows at a time.

use std::ops::Range;

use super::block::prefetch;
use super::parallel::{ROW_CHUNK, Scratch, split};
use super::{Array, Cpu};
use crate::backend::{Bsr, Buffer, Element, Memory, Pattern};
use crate::matrix::{MAX_ENTRIES, row_range};
use crate::parallel::{map, pieces};
use crate::{Error, Result};

/// A square block, row by row.
pub type Square<const N: usize> = [[f64; N]; N];

/// The arrays of a matrix with blocks of N × N, at hand for an inner loop.
#[derive(Clone, Copy)]
pub struct Blocks<'a, const N: usize> {
    pub starts: &'a [u32],
    pub columns: &'a [u32],
    pub values: &'a [Square<N>],
    below: Option<&'a Bsr<Cpu>>,
}

impl<'a, const N: usize> Blocks<'a, N> {
    pub fn of(a: &'a Bsr<Cpu>) -> Self {
        Self {
            starts: &a.pattern.starts,
            columns: &a.pattern.columns,
            values: squares(&a.values),
            below: a.below.as_deref(),
        }
    }

    #[inline(always)]
    pub fn row(self, row: usize) -> (&'a [u32], &'a [Square<N>]) {
        let range = row_range(self.starts, row);
        (&self.columns[range.clone()], &self.values[range])
    }

    #[inline(always)]
    pub fn entries(self, row: usize) -> impl Iterator<Item = (usize, &'a Square<N>)> {
        let (columns, blocks) = self.row(row);
        columns.iter().map(|&column| column as usize).zip(blocks)
    }

    /// An entry, whose row may be one that stands for a ghost.
    #[inline(always)]
    pub fn get(self, row: usize, column: usize) -> Option<&'a Square<N>> {
        let (columns, blocks) = match row.checked_sub(self.starts.len() - 1).zip(self.below) {
            Some((ghost, below)) => Self::of(below).row(ghost),
            None => self.row(row),
        };
        columns.binary_search(&(column as u32)).ok().map(|k| &blocks[k])
    }
}

#[inline(always)]
pub fn squares<const N: usize>(values: &[f64]) -> &[Square<N>] {
    values.as_chunks().0.as_chunks().0
}

#[inline(always)]
pub fn squares_mut<const N: usize>(values: &mut [f64]) -> &mut [Square<N>] {
    values.as_chunks_mut().0.as_chunks_mut().0
}

/// The entries of some rows, as they are found.
#[derive(Default)]
pub struct Found {
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
}

/// A matrix with few rows, as a coarse level is, often has long ones.
fn rows_per_piece(rows: usize) -> usize {
    (rows / 256).clamp(32, ROW_CHUNK)
}

/// Builds a pattern, and `area` values for each entry, from a function that appends a row in the order of its columns.
/// There is nothing if it has more than `limit` entries.
///
/// A few pieces for each thread are found at a time, and copied to their place while they are in the cache.
pub fn collect_rows<S: Send>(
    (rows, cols): (usize, usize),
    (area, limit): (usize, usize),
    scratch: impl Fn() -> S + Sync,
    append: impl Fn(&mut S, usize, &mut Found) + Sync,
) -> Result<Option<(Pattern<Cpu>, Array<f64>)>> {
    let (size, mut starts, scratch) = (rows_per_piece(rows), Array::new(rows + 1)?, Scratch::new(scratch));
    let mut buffers = Vec::from_iter((0..8 * rayon::current_num_threads()).map(|_| Found::default()));
    let (mut columns, mut values, mut entries) = (Array::new(0)?, Array::new(0)?, 0);
    for wave in pieces(rows, size * buffers.len()) {
        let tasks = starts[1..][wave.clone()].chunks_mut(size).zip(wave.clone().step_by(size)).zip(buffers.drain(..));
        let outcomes = map(tasks.collect::<Vec<_>>(), |((lengths, first), mut found)| {
            found.columns.clear();
            found.values.clear();
            let is_whole = scratch.with(|space| {
                lengths.iter_mut().zip(first..).all(|(length, row)| {
                    let before = found.columns.len();
                    append(space, row, &mut found);
                    *length = (found.columns.len() - before) as u32;
                    found.columns.len() <= limit
                })
            });
            is_whole.then_some(found)
        });
        let Some(found) = outcomes.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
        let (before, lengths) = (entries, found.iter().map(|found| found.columns.len()));
        entries += lengths.clone().sum::<usize>();
        if entries > limit {
            return Ok(None);
        }
        if entries > columns.len() {
            // The rows so far tell how many entries there will be, unless a few of them are dense.
            let likely =
                ((entries as f64 / wave.end as f64 * 1.25 * (rows - wave.end) as f64) as usize).min(64 * entries);
            let room = (entries + likely).min(limit);
            (columns, values) = (regrown(columns, before, room)?, regrown(values, before * area, room * area)?);
        }
        let places = split(&mut values[before * area..], lengths.clone().map(|length| length * area));
        map(
            split(&mut columns[before..], lengths).into_iter().zip(places).zip(&found),
            |((columns, values), found)| {
                columns.copy_from_slice(&found.columns);
                values.copy_from_slice(&found.values);
            },
        );
        buffers = found;
    }
    columns.shorten(entries);
    values.shorten(entries * area);
    Ok(Some((Pattern::with_lengths(starts, cols, columns), values)))
}

fn regrown<T: Element>(mut old: Array<T>, kept: usize, len: usize) -> Result<Array<T>> {
    old.shorten(kept);
    let mut new = Array::new(len)?;
    Cpu.copy(&old, &mut new, 0).map(|()| new)
}

impl Pattern<Cpu> {
    #[inline(always)]
    pub fn range(&self, row: usize) -> Range<usize> {
        row_range(&self.starts, row)
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[u32] {
        &self.columns[self.range(row)]
    }

    /// Asks for a row that will soon be read, and for the values that go with it.
    #[inline(always)]
    pub fn prefetch_row(&self, row: u32, (values, area): (&[f64], usize)) {
        let Range { start, end } = self.range(row as usize);
        for k in [start, start.midpoint(end), end] {
            prefetch(&self.columns, k);
            prefetch(values, k * area);
        }
    }

    /// The same, a few steps ahead in a list of rows.
    #[inline(always)]
    pub fn prefetch_rows(&self, coming: &[u32], values: (&[f64], usize)) {
        if let Some(&[.., near, _, _, _, far]) = coming.first_chunk::<8>() {
            prefetch(&self.starts, far as usize);
            self.prefetch_row(near, values);
        }
    }

    /// The rows that are not empty.
    pub fn filled_rows(&self) -> Vec<u32> {
        (0..self.rows as u32).filter(|&row| !self.range(row as usize).is_empty()).collect()
    }

    /// The place of an entry.
    #[inline(always)]
    pub fn find(&self, row: usize, column: usize) -> Option<usize> {
        self.row(row).binary_search(&(column as u32)).ok().map(|k| self.starts[row] as usize + k)
    }

    /// Builds a pattern from a function that appends a row's sorted columns.
    pub fn build(size: (usize, usize), append: impl Fn(usize, &mut Vec<u32>) + Sync) -> Result<Self> {
        Self::build_with(size, || (), |(), row, columns| append(row, columns))
    }

    /// The same, where each thread has a `scratch` of its own.
    pub fn build_with<S: Send>(
        size: (usize, usize),
        scratch: impl Fn() -> S + Sync,
        append: impl Fn(&mut S, usize, &mut Vec<u32>) + Sync,
    ) -> Result<Self> {
        let found = collect_rows(size, (0, MAX_ENTRIES), scratch, |scratch, row, found| {
            append(scratch, row, &mut found.columns)
        });
        Ok(found?.ok_or_else(Error::too_many_blocks)?.0)
    }

    /// `starts` holds each row's length, after one word that does not matter.
    pub fn with_lengths(mut starts: Array<u32>, cols: usize, columns: Array<u32>) -> Self {
        let (mut sum, mut longest) = (0, 0);
        starts[0] = 0;
        for length in starts.iter_mut() {
            longest = longest.max(*length);
            sum += *length;
            *length = sum;
        }
        Self { rows: starts.len() - 1, cols, longest: longest as usize, starts, columns, ghosts: None }
    }

    /// Works on each row's part of an array that has `area` elements for an entry.
    pub fn each_row<T: Send>(&self, values: &mut [T], area: usize, work: impl Fn(usize, &mut [T]) + Sync) {
        let (pieces, starts) = (pieces(self.rows, rows_per_piece(self.rows)), &self.starts[..]);
        let parts = split(values, pieces.clone().map(|rows| (starts[rows.end] - starts[rows.start]) as usize * area));
        map(parts.into_iter().zip(pieces), |(mut part, rows)| {
            for row in rows {
                let (own, rest) = part.split_at_mut(row_range(starts, row).len() * area);
                work(row, own);
                part = rest;
            }
        });
    }

    /// Values for this pattern, `area` to an entry, from a function that sets all of one row's.
    pub fn values<T: Element>(&self, area: usize, fill_row: impl Fn(usize, &mut [T]) + Sync) -> Result<Array<T>> {
        let mut values = Array::new(self.entries() * area)?;
        self.each_row(&mut values, area, fill_row);
        Ok(values)
    }
}

impl Bsr<Cpu> {
    /// The values of one entry.
    #[inline(always)]
    pub fn block(&self, entry: usize) -> &[f64] {
        &self.values[entry * self.shape.area()..][..self.shape.area()]
    }
}
