//! The ways in which the CPU kernels share out work.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Mutex;

use super::{Array, Cpu};
use crate::Result;
use crate::backend::{Element, Stages};
use crate::matrix::row_range;
use crate::parallel::{lock, map, map_pieces, pieces};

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

/// Works through one stage. Rows in different pieces do not touch each other, which is what the `unsafe` of its callers
/// relies on: a row writes only itself, and reads only rows of its own piece or of finished stages.
pub fn each_run(stages: &Stages<Cpu>, stage: usize, work: impl Fn(Range<usize>) + Sync) {
    let (rows, size) = (row_range(&stages.starts, stage), ROW_CHUNK.next_multiple_of(stages.run));
    map_pieces(rows.len(), size, |piece| work(rows.start + piece.start..rows.start + piece.end));
}

/// Sets each element from its index.
pub fn fill<T: Send>(out: &mut [T], value: impl Fn(usize) -> T + Sync) {
    each_chunk(out, |range, chunk| chunk.iter_mut().zip(range).for_each(|(element, i)| *element = value(i)));
}

/// A new array, each element from its index.
pub fn tabulate<T: Element>(len: usize, value: impl Fn(usize) -> T + Sync) -> Result<Array<T>> {
    let mut out = Array::new(len)?;
    fill(&mut out, value);
    Ok(out)
}

/// Adds the pieces' sums in order.
pub fn total<const N: usize>(pieces: Vec<[f64; N]>) -> [f64; N] {
    pieces.into_iter().fold([0.0; N], |sums, piece| std::array::from_fn(|k| sums[k] + piece[k]))
}

/// Cuts a slice into parts of these lengths.
pub fn split<T>(mut slice: &mut [T], lengths: impl Iterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.map(|length| slice.split_off_mut(..length).expect("the lengths add up to the slice's")).collect()
}

/// Working space that is too large to make for each piece. There are as many as pieces that run at once.
pub struct Scratch<S, F> {
    idle: Mutex<Vec<S>>,
    make: F,
}

impl<S, F: Fn() -> S> Scratch<S, F> {
    pub fn new(make: F) -> Self {
        Self { idle: Mutex::default(), make }
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut S) -> R) -> R {
        let spare = lock(&self.idle).pop();
        let mut space = spare.unwrap_or_else(&self.make);
        let result = work(&mut space);
        lock(&self.idle).push(space);
        result
    }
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
