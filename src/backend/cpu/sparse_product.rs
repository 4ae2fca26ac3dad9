//! Products of sparse matrices; the twin of `cl/product_pattern.cl` and of `product_values`.
//!
//! Each row is summed in one pass, pattern and values together. Of three factors, the product of the first two exists
//! only a row at a time.

use std::ops::Range;

use multiversion::multiversion;

use super::block::add_product;
use super::rows::{Found, collect_rows};
use super::{Array, Cpu};
use crate::Result;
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
    fn cols(self) -> usize {
        self.below.map_or(self.pattern.cols, |below| below.pattern.cols)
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

/// One row of a product, with its columns in the order in which they were met.
struct Sum {
    /// For each column, its place plus `base`. Less is left from an earlier row.
    places: Vec<u32>,
    base: u32,
    len: usize,
    columns: Vec<u32>,
    /// Zero beyond the row.
    values: Vec<f64>,
    list: Box<([u32; LIST], [f64; LIST])>,
}

impl Sum {
    fn new(cols: usize) -> Self {
        let list = Box::new(([0; LIST], [0.0; LIST]));
        Self { places: vec![0; cols], base: 1, len: 0, columns: Vec::new(), values: Vec::new(), list }
    }

    /// Becomes a row, whose blocks have `rows` rows, times `right`.
    fn set(&mut self, left: Row, rows: usize, right: Factor) {
        let area = rows * right.shape.cols;
        self.values[..self.len * area].fill(0.0);
        self.base += self.len as u32;
        if self.base > u32::MAX / 2 {
            self.places.fill(0);
            self.base = 1;
        }
        let longest = right.pattern.longest.max(right.below.map_or(0, |below| below.pattern.longest));
        let most = (left.0.len() * longest).min(self.places.len()) + 1;
        if self.columns.len() < most {
            self.columns.resize(most, 0);
            self.values.resize(most * area, 0.0);
        }
        let add = match (rows, right.shape.rows, right.shape.cols) {
            (1, 1, 1) => add_scalars,
            (2, 2, 2) => add_blocks::<2, 2, 2>,
            (3, 3, 3) => add_blocks::<3, 3, 3>,
            (4, 4, 4) => add_blocks::<4, 4, 4>,
            (6, 6, 6) => add_blocks::<6, 6, 6>,
            (6, 3, 3) => add_blocks::<6, 3, 3>,
            (6, 3, 6) => add_blocks::<6, 3, 6>,
            _ => add_blocks::<0, 0, 0>,
        };
        self.len = add(self, left, rows, right) as usize;
    }

    fn append_to(&mut self, found: &mut Found, area: usize) {
        let columns = &mut self.columns[..self.len];
        columns.sort_unstable();
        found.columns.extend_from_slice(columns);
        let block = |column: &u32| &self.values[(self.places[*column as usize] - self.base) as usize * area..][..area];
        match area {
            1 => found.values.extend(columns.iter().map(|column| block(column)[0])),
            _ => columns.iter().for_each(|column| found.values.extend_from_slice(block(column))),
        }
    }
}

/// The arrays of a sum while its terms are added.
struct Adder<'a> {
    places: &'a mut [u32],
    columns: &'a mut [u32],
    base: u32,
    len: u32,
}

impl Adder<'_> {
    /// The place of a column, which is appended if it is new. It has no branch, since columns repeat with no rhythm.
    #[inline(always)]
    fn place(&mut self, column: u32) -> usize {
        let known = &mut self.places[column as usize];
        let is_new = *known < self.base;
        let place = std::hint::select_unpredictable(is_new, self.base + self.len, *known);
        (*known, self.columns[self.len as usize]) = (place, column);
        self.len += u32::from(is_new);
        (place - self.base) as usize
    }

    /// Adds terms to their columns' sums. In one loop, each load of a sum would wait for the store before it.
    #[inline(always)]
    fn add(&mut self, sums: &mut [f64], columns: &mut [u32], terms: &[f64]) {
        columns.iter_mut().for_each(|column| *column = self.place(*column) as u32);
        columns.iter().zip(terms).for_each(|(&place, term)| sums[place as usize] += term);
    }
}

/// The terms of `Sum::set`, for blocks of R × I and I × C; or with zeros, of any shape. Gives the row's length.
#[multiversion(targets("x86_64+avx2+fma"))]
fn add_blocks<const R: usize, const I: usize, const C: usize>(
    sum: &mut Sum,
    left: Row,
    rows: usize,
    right: Factor,
) -> u32 {
    let (rows, inner, cols) = if R > 0 { (R, I, C) } else { (rows, right.shape.rows, right.shape.cols) };
    let mut adder = Adder { places: &mut sum.places, columns: &mut sum.columns, base: sum.base, len: 0 };
    let values = &mut sum.values[..];
    for (k, &middle) in left.0.iter().enumerate() {
        let (block, ((columns, blocks), terms)) = (&left.1[k * rows * inner..], right.row(middle));
        for (term, &column) in (terms.start..).zip(&columns[terms]) {
            let to = &mut values[adder.place(column) * rows * cols..];
            add_product(1.0, block, &blocks[term * inner * cols..], to, Shape { rows, cols }, inner);
        }
    }
    adder.len
}

/// `RUN` elements, with zeros past the end.
#[inline(always)]
fn run<T: Copy + Default>(all: &[T], start: usize) -> [T; RUN] {
    let at_the_end = || std::array::from_fn(|k| all.get(start + k).copied().unwrap_or_default());
    all[start..].first_chunk().copied().unwrap_or_else(at_the_end)
}

/// The same for scalars. Their rows are so short that a loop over each would mostly wait for its mispredicted end. So
/// the terms are first listed, `RUN` at a time whatever a row's length, and then added.
#[multiversion(targets("x86_64+avx2+fma"))]
fn add_scalars(sum: &mut Sum, left: Row, _: usize, right: Factor) -> u32 {
    let mut adder = Adder { places: &mut sum.places, columns: &mut sum.columns, base: sum.base, len: 0 };
    let (values, (columns, terms), mut listed) = (&mut sum.values[..], &mut *sum.list, 0);
    for (&middle, &factor) in left.0.iter().zip(left.1) {
        let ((all_columns, all_values), Range { mut start, end }) = right.row(middle);
        loop {
            let (its_columns, its_values) = (run(all_columns, start), run(all_values, start));
            columns[listed..][..RUN].copy_from_slice(&its_columns);
            terms[listed..][..RUN].copy_from_slice(&its_values.map(|value| factor * value));
            listed += RUN.min(end - start);
            if listed + RUN > LIST {
                adder.add(values, &mut columns[..std::mem::take(&mut listed)], terms);
            }
            start += RUN;
            if start >= end {
                break;
            }
        }
    }
    adder.add(values, &mut columns[..listed], terms);
    adder.len
}

/// The `wanted` rows of the product of two or three factors. Nothing if they have more than `limit` blocks.
pub fn product(
    factors: &[Factor],
    wanted: &(dyn Fn(usize) -> bool + Sync),
    limit: usize,
) -> Result<Option<(Pattern<Cpu>, Array<f64>)>> {
    let (rows, last) = (factors[0].pattern.rows, factors[factors.len() - 1]);
    let sums = || [Sum::new(factors[1].cols()), Sum::new(factors.get(2).map_or(0, |it| it.cols()))];
    let (Factor { pattern, shape, values, .. }, area) = (factors[0], factors[0].shape.rows * last.shape.cols);
    collect_rows((rows, last.cols()), (area, limit), sums, |[first, second], row, found| {
        let terms = if wanted(row) { pattern.range(row) } else { 0..0 };
        first.set((&pattern.columns[terms.clone()], &values[terms.start * shape.area()..]), shape.rows, factors[1]);
        let Some(&third) = factors.get(2) else { return first.append_to(found, area) };
        second.set((&first.columns[..first.len], &first.values), shape.rows, third);
        second.append_to(found, area);
    })
}

/// The product of whole matrices.
pub fn fused(matrices: &[Bsr<Cpu>], limit: usize) -> Result<Option<Bsr<Cpu>>> {
    let factors: Vec<_> = matrices.iter().map(Factor::from).collect();
    let shape = Shape { rows: factors[0].shape.rows, cols: factors[factors.len() - 1].shape.cols };
    Ok(product(&factors, &|_| true, limit)?.map(|(pattern, values)| Bsr::new(pattern, shape, values)))
}
