//! A sparse row times a sparse matrix, summed in arrays with a place for every column.

use std::hint::select_unpredictable;
use std::ops::Range;

use multiversion::multiversion;

use super::Cpu;
use super::block::add_product;
use super::rows::Found;
use crate::backend::{Bsr, Pattern, Shape};

/// The terms that `add_scalars` lists in one step, and before it adds them.
const RUN: usize = 8;
const LIST: usize = 1024;

/// The columns and the blocks of a row.
type Row<'a> = (&'a [u32], &'a [f64]);

/// A factor, whose values may be absent if its shape is empty.
#[derive(Clone, Copy)]
pub struct Factor<'a> {
    pub pattern: &'a Pattern<Cpu>,
    pub shape: Shape,
    pub values: &'a [f64],
    /// Further rows, perhaps with further columns.
    pub below: Option<&'a Bsr<Cpu>>,
}

impl<'a> From<&'a Bsr<Cpu>> for Factor<'a> {
    fn from(a: &'a Bsr<Cpu>) -> Self {
        Self { pattern: &a.pattern, shape: a.shape, values: &a.values, below: a.below.as_deref() }
    }
}

impl<'a> Factor<'a> {
    pub fn cols(self) -> usize {
        self.below.map_or(self.pattern.cols, |below| below.pattern.cols)
    }

    /// A bound on the length of `left` times this, with one place to spare.
    fn room_for(self, left: Row) -> usize {
        let longest = self.pattern.longest.max(self.below.map_or(0, |below| below.pattern.longest));
        (left.0.len() * longest).min(self.cols()) + 1
    }

    /// The arrays that hold a row, and where it lies in them.
    #[inline(always)]
    fn row(self, row: u32) -> (Row<'a>, Range<usize>) {
        match (row as usize).checked_sub(self.pattern.rows).zip(self.below) {
            None => ((&self.pattern.columns, self.values), self.pattern.range(row as usize)),
            Some((row, below)) => ((&below.pattern.columns, &below.values), below.pattern.range(row)),
        }
    }
}

/// One row of a product after another. Each `set` is followed by one `take` or `append_to`.
pub trait RowSum: Send {
    fn new(cols: usize) -> Self;
    /// Becomes a row, whose blocks have `rows` rows, times `right`.
    fn set(&mut self, left: Row, rows: usize, right: Factor);
    /// The row, with its columns in the order in which they were met.
    fn take(&mut self) -> Row<'_>;
    /// Appends the row in the order of its columns, with `area` values for each.
    fn append_to(&mut self, found: &mut Found, area: usize);
}

/// Keeps the blocks side by side, and only their places by column.
#[derive(Default)]
pub struct BlockSum {
    /// For each column, its place plus `base`. Less is left from an earlier row.
    places: Vec<u32>,
    base: u32,
    len: usize,
    columns: Vec<u32>,
    /// Zero beyond the row.
    values: Vec<f64>,
}

impl RowSum for BlockSum {
    fn new(cols: usize) -> Self {
        Self { places: vec![0; cols], base: 1, ..Self::default() }
    }

    fn set(&mut self, left: Row, rows: usize, right: Factor) {
        let (area, room) = (rows * right.shape.cols, right.room_for(left));
        self.values[..self.len * area].fill(0.0);
        self.base += self.len as u32;
        if self.base > u32::MAX / 2 {
            self.places.fill(0);
            self.base = 1;
        }
        if self.columns.len() < room {
            self.columns.resize(room, 0);
            self.values.resize(room * area, 0.0);
        }
        let add = match (rows, right.shape.rows, right.shape.cols) {
            (2, 2, 2) => add_blocks::<2, 2, 2>,
            (3, 3, 3) => add_blocks::<3, 3, 3>,
            (4, 4, 4) => add_blocks::<4, 4, 4>,
            (5, 5, 5) => add_blocks::<5, 5, 5>,
            (6, 6, 6) => add_blocks::<6, 6, 6>,
            (7, 7, 7) => add_blocks::<7, 7, 7>,
            (8, 8, 8) => add_blocks::<8, 8, 8>,
            (6, 3, 3) => add_blocks::<6, 3, 3>,
            (6, 3, 6) => add_blocks::<6, 3, 6>,
            _ => add_blocks::<0, 0, 0>,
        };
        self.len = add(self, left, rows, right) as usize;
    }

    fn take(&mut self) -> Row<'_> {
        (&self.columns[..self.len], &self.values)
    }

    fn append_to(&mut self, found: &mut Found, area: usize) {
        let columns = &mut self.columns[..self.len];
        columns.sort_unstable();
        found.columns.extend_from_slice(columns);
        for place in columns.iter().map(|&column| (self.places[column as usize] - self.base) as usize) {
            found.values.extend_from_slice(&self.values[place * area..][..area]);
        }
    }
}

/// Adds the terms for blocks of R × I and I × C; or with zeros, of any shape. Gives the row's length.
#[multiversion(targets("x86_64+avx2+fma"))]
fn add_blocks<const R: usize, const I: usize, const C: usize>(
    sum: &mut BlockSum,
    left: Row,
    rows: usize,
    right: Factor,
) -> u32 {
    let (rows, inner, cols) = if R > 0 { (R, I, C) } else { (rows, right.shape.rows, right.shape.cols) };
    let (places, met, values, base) = (&mut sum.places[..], &mut sum.columns[..], &mut sum.values[..], sum.base);
    let mut len = 0;
    for (k, &middle) in left.0.iter().enumerate() {
        let (block, ((columns, blocks), terms)) = (&left.1[k * rows * inner..], right.row(middle));
        for (term, &column) in (terms.start..).zip(&columns[terms]) {
            // Without a branch, since columns repeat with no rhythm.
            let known = &mut places[column as usize];
            let is_new = *known < base;
            *known = select_unpredictable(is_new, base + len, *known);
            met[len as usize] = column;
            len += u32::from(is_new);
            let to = &mut values[(*known - base) as usize * rows * cols..];
            add_product(1.0, block, &blocks[term * inner * cols..], to, Shape { rows, cols }, inner);
        }
    }
    len
}

/// Keeps each sum at its column, which spares a term the look-up of its place.
pub struct ScalarSum {
    /// The sums negated. No term is −0, so no sum is either, and +0 can mark the columns outside the row. Pages of
    /// those cost nothing until a row reaches them.
    negated: Vec<f64>,
    len: usize,
    columns: Vec<u32>,
    values: Vec<f64>,
    list: Box<([u32; LIST], [f64; LIST])>,
}

impl RowSum for ScalarSum {
    fn new(cols: usize) -> Self {
        let list = Box::new(([0; LIST], [0.0; LIST]));
        Self { negated: vec![0.0; cols], len: 0, columns: Vec::new(), values: Vec::new(), list }
    }

    fn set(&mut self, left: Row, _: usize, right: Factor) {
        self.columns.resize(self.columns.len().max(right.room_for(left)), 0);
        self.len = add_scalars(self, left, right);
    }

    fn take(&mut self) -> Row<'_> {
        let (columns, negated) = (&self.columns[..self.len], &mut self.negated[..]);
        self.values.clear();
        self.values.extend(columns.iter().map(|&column| -std::mem::take(&mut negated[column as usize])));
        (columns, &self.values)
    }

    fn append_to(&mut self, found: &mut Found, _: usize) {
        self.columns[..self.len].sort_unstable();
        let (columns, values) = self.take();
        found.columns.extend_from_slice(columns);
        found.values.extend_from_slice(values);
    }
}

/// `RUN` elements, with zeros past the end.
#[inline(always)]
fn run<T: Copy + Default>(all: &[T], start: usize) -> [T; RUN] {
    let at_the_end = || std::array::from_fn(|k| all.get(start + k).copied().unwrap_or_default());
    all[start..].first_chunk().copied().unwrap_or_else(at_the_end)
}

/// Adds terms to their sums, and appends the new columns to the first `len` that were met. Gives the new length.
#[inline(always)]
fn add_listed(negated: &mut [f64], (met, mut len): (&mut [u32], usize), columns: &[u32], terms: &[f64]) -> usize {
    for (columns, terms) in columns.chunks(64).zip(terms.chunks(64)) {
        // Were a column appended at once, each load of a sum might wait to learn where that store goes.
        let mut new = 0u64;
        for (&column, term) in columns.iter().zip(terms) {
            let sum = &mut negated[column as usize];
            new = new << 1 | u64::from(sum.to_bits() == 0);
            *sum = -(term - *sum);
        }
        new = new.reverse_bits() >> (64 - columns.len());
        while new != 0 {
            met[len] = columns[new.trailing_zeros() as usize];
            (len, new) = (len + 1, new & (new - 1));
        }
    }
    len
}

/// Rows of scalars are so short that a loop over each would mostly wait for its mispredicted end. So the terms are
/// first listed, `RUN` at a time whatever a row's length, and then added. Gives the row's length.
#[multiversion(targets("x86_64+avx2+fma"))]
fn add_scalars(sum: &mut ScalarSum, left: Row, right: Factor) -> usize {
    let (negated, met, (columns, terms)) = (&mut sum.negated[..], &mut sum.columns[..], &mut *sum.list);
    let (mut len, mut listed) = (0, 0);
    for (&middle, &factor) in left.0.iter().zip(left.1) {
        let ((all_columns, all_values), Range { mut start, end }) = right.row(middle);
        loop {
            let (its_columns, its_values) = (run(all_columns, start), run(all_values, start));
            columns[listed..][..RUN].copy_from_slice(&its_columns);
            // Adding zero turns −0 into +0.
            terms[listed..][..RUN].copy_from_slice(&its_values.map(|value| factor * value + 0.0));
            listed += RUN.min(end - start);
            if listed + RUN > LIST {
                len = add_listed(negated, (met, len), &columns[..std::mem::take(&mut listed)], terms);
            }
            start += RUN;
            if start >= end {
                break;
            }
        }
    }
    add_listed(negated, (met, len), &columns[..listed], terms)
}
