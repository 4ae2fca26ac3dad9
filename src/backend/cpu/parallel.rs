//! The ways in which the CPU kernels share out work.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Mutex;

use super::{Cpu, zeroed};
use crate::backend::{Bsr, Element, Pattern};
use crate::matrix::{MAX_ENTRIES, row_range};
use crate::parallel::{lock, map, pieces};
use crate::{Error, Result};

/// The elements in one piece of a vector: a few such pieces fit a core's second-level cache.
pub const CHUNK: usize = 8192;
/// The rows in one piece of a matrix.
pub const ROW_CHUNK: usize = 2048;

/// Works on each piece of a vector, given its range.
pub fn each_chunk<T: Send>(out: &mut [T], work: impl Fn(Range<usize>, &mut [T]) + Sync) {
    map(pieces(out.len(), CHUNK).zip(out.chunks_mut(CHUNK)), |(range, chunk)| work(range, chunk));
}

/// Works on each block of `size` elements, given its number.
pub fn each_block<T: Send>(out: &mut [T], size: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    map(out.chunks_mut(ROW_CHUNK * size).enumerate(), |(number, piece)| {
        piece.chunks_exact_mut(size).zip(number * ROW_CHUNK..).for_each(|(block, index)| work(index, block));
    });
}

/// Scratch space that pieces of work borrow in turn, since it can be as long as a row of the matrix.
struct Scratch<S, F>(Mutex<Vec<S>>, F);

impl<S, F: Fn() -> S> Scratch<S, F> {
    fn lend<R>(&self, work: impl FnOnce(&mut S) -> R) -> R {
        let idle = lock(&self.0).pop();
        let mut space = idle.unwrap_or_else(&self.1);
        let result = work(&mut space);
        lock(&self.0).push(space);
        result
    }
}

/// Sets each element from its index.
pub fn fill<T: Send>(out: &mut [T], value: impl Fn(usize) -> T + Sync) {
    each_chunk(out, |range, chunk| chunk.iter_mut().zip(range).for_each(|(element, i)| *element = value(i)));
}

/// A new vector, each element from its index.
pub fn tabulate<T: Element>(len: usize, value: impl Fn(usize) -> T + Sync) -> Result<Vec<T>> {
    let mut out = zeroed(len)?;
    fill(&mut out, value);
    Ok(out)
}

/// Adds the pieces' sums in order.
pub fn total<const N: usize>(pieces: Vec<[f64; N]>) -> [f64; N] {
    pieces.into_iter().fold([0.0; N], |sums, piece| std::array::from_fn(|k| sums[k] + piece[k]))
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
        (rows, cols): (usize, usize),
        scratch: impl Fn() -> S + Sync,
        append: impl Fn(&mut S, usize, &mut Vec<u32>) + Sync,
    ) -> Result<Self> {
        let (mut starts, size, scratch) =
            (zeroed::<u32>(rows + 1)?, rows_per_piece(rows), Scratch(Mutex::default(), scratch));
        let pieces = map(pieces(rows, size).zip(starts[1..].chunks_mut(size)), |(rows, lengths)| {
            let mut columns = Vec::with_capacity(8 * size);
            scratch.lend(|scratch| {
                for (length, row) in lengths.iter_mut().zip(rows) {
                    let before = columns.len();
                    append(scratch, row, &mut columns);
                    *length = (columns.len() - before) as u32;
                }
            });
            columns
        });
        Self::from_pieces(starts, cols, pieces)
    }

    fn from_pieces(starts: Vec<u32>, cols: usize, pieces: Vec<Vec<u32>>) -> Result<Self> {
        let entries: usize = pieces.iter().map(Vec::len).sum();
        if entries > MAX_ENTRIES {
            return Err(Error::too_many_blocks());
        }
        let mut pattern = Self::from_lengths(starts, cols)?;
        let parts = split(&mut pattern.columns, pieces.iter().map(Vec::len));
        map(parts.into_iter().zip(pieces), |(part, piece)| part.copy_from_slice(&piece));
        Ok(pattern)
    }

    /// A pattern with columns still to be filled, from a zero followed by the length of each row.
    pub fn from_lengths(mut starts: Vec<u32>, cols: usize) -> Result<Self> {
        let (mut sum, mut longest) = (0, 0);
        for length in &mut starts {
            longest = longest.max(*length);
            sum += *length;
            *length = sum;
        }
        let (rows, longest) = (starts.len() - 1, longest as usize);
        Ok(Self { rows, cols, longest, starts, columns: zeroed(sum as usize)?, ghosts: None })
    }

    /// Values for this pattern, `area` to an entry, from a function that fills one row's; they start at zero.
    pub fn values<T: Element>(&self, area: usize, fill_row: impl Fn(usize, &mut [T]) + Sync) -> Result<Vec<T>> {
        self.values_with(area, || (), |(), row, values| fill_row(row, values))
    }

    /// The same, where each thread has a `scratch` of its own.
    pub fn values_with<T: Element, S: Send>(
        &self,
        area: usize,
        scratch: impl Fn() -> S + Sync,
        fill_row: impl Fn(&mut S, usize, &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        let (mut values, scratch) = (zeroed(self.entries() * area)?, Scratch(Mutex::default(), scratch));
        let pieces = pieces(self.rows, rows_per_piece(self.rows));
        let parts = split(
            &mut values,
            pieces.clone().map(|rows| (self.starts[rows.end] - self.starts[rows.start]) as usize * area),
        );
        map(parts.into_iter().zip(pieces), |(mut part, rows)| {
            scratch.lend(|scratch| {
                for row in rows {
                    let (own, rest) = part.split_at_mut(self.range(row).len() * area);
                    fill_row(scratch, row, own);
                    part = rest;
                }
            });
        });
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

/// A matrix with few rows, as a coarse level is, often has long ones.
fn rows_per_piece(rows: usize) -> usize {
    (rows / 128).clamp(128, ROW_CHUNK)
}

/// Cuts a slice into parts of these lengths.
pub fn split<T>(mut slice: &mut [T], lengths: impl Iterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.map(|length| slice.split_off_mut(..length).expect("the lengths add up to the slice's")).collect()
}

/// A slice of which several threads each write their own parts.
pub struct Shared<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it stands for a `&mut [T]` whose parts the callers of `part` and `part_mut` keep apart.
unsafe impl<T: Send + Sync> Sync for Shared<'_, T> {}

impl<'a, T> Shared<'a, T> {
    pub fn new(slice: &'a mut [T]) -> Self {
        Self { start: slice.as_mut_ptr(), len: slice.len(), borrow: PhantomData }
    }

    /// # Safety
    /// Nothing may write these elements while the result lives.
    #[inline(always)]
    pub unsafe fn part(&self, first: usize, len: usize) -> &'a [T] {
        assert!(first + len <= self.len);
        // SAFETY: the range is in bounds, and the caller vouches for the rest.
        unsafe { std::slice::from_raw_parts(self.start.add(first), len) }
    }

    /// # Safety
    /// Nothing else may read or write these elements while the result lives.
    #[inline(always)]
    pub unsafe fn part_mut(&self, first: usize, len: usize) -> &'a mut [T] {
        assert!(first + len <= self.len);
        // SAFETY: as in `part`.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(first), len) }
    }
}
