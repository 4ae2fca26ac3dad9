//! The CPU's block-ELLPACK layout; the twin of `cl/layout.cl`.
//!
//! Rows come in windows, which are cut into slices of `SLICE`, one row to a vector lane: entry e of the k-th block of
//! lane l lies at (k·area + e)·SLICE + l from the slice's start.
//!
//! A window whose entries lie on a few diagonals, as on a grid, stores those whole. It then needs no column indices,
//! and reads x in runs. In any other the rows are sorted by length. Those that would be padded too much form slices of
//! one, as do all rows of a triangle that is solved, one row after another.

use std::ops::Range;

use super::parallel::split;
use super::{Array, Cpu};
use crate::Result;
use crate::backend::{Bsr, Element, Part, Pattern, Placement, Real};
use crate::parallel::{map, map_pieces};

pub const SLICE: usize = 8;
pub const WINDOW: usize = 256;
const WINDOWS_IN_A_TASK: usize = 8;
/// Whole diagonals may take this many times the blocks of their entries.
const DIAGONAL_PADDING: f64 = 1.15;

/// `WINDOW` neighbouring rows.
#[derive(Default)]
pub struct Window {
    /// If it stores diagonals, the column of each in its first row. The next three fields are then empty.
    pub diagonals: Vec<u32>,
    /// Its rows, counted from its first, in the order of their lanes.
    pub order: Vec<u8>,
    /// How many of its slices are `SLICE` high; they come first.
    pub full_slices: usize,
    /// The blocks in each lane of each slice.
    pub widths: Vec<u32>,
    /// Where its blocks lie.
    pub blocks: Range<usize>,
    /// Where their columns do.
    pub columns: Range<usize>,
}

/// The diagonals that hold the entries of these rows, if they are few and stay within `cols`.
fn diagonals(rows: &[&[u32]], cols: usize) -> Option<Vec<u32>> {
    let most = (DIAGONAL_PADDING * rows.iter().map(|row| row.len()).sum::<usize>() as f64) as usize / WINDOW;
    let mut found = Vec::<u32>::new();
    for (&row, shift) in rows.iter().zip(0..) {
        if row.len() == found.len() && row.iter().zip(&found).fold(true, |all, (&own, &it)| all & (own == it + shift)) {
            continue;
        }
        for &column in row {
            let start = column.checked_sub(shift).filter(|&start| start as usize + WINDOW <= cols)?;
            if let Err(place) = found.binary_search(&start) {
                found.insert(place, start);
                (found.len() <= most).then_some(())?;
            }
        }
    }
    (rows.len() == WINDOW && !found.is_empty()).then_some(found)
}

impl Window {
    fn new(rows: &[&[u32]], sliced: bool, cols: usize) -> Self {
        if let Some(diagonals) = sliced.then(|| diagonals(rows, cols)).flatten() {
            return Self { blocks: 0..diagonals.len() * WINDOW, diagonals, ..Self::default() };
        }
        let length = |row: &u8| rows[*row as usize].len() as u32;
        let (mut order, mut full_slices) = ((0..rows.len()).map(|row| row as u8).collect::<Vec<_>>(), 0);
        if sliced {
            sort_by_length(&mut order, length);
            let is_compact = |slice: &&[u8]| {
                length(&slice[SLICE - 1]) as usize * SLICE <= 2 * slice.iter().map(length).sum::<u32>() as usize + 64
            };
            full_slices = order.chunks_exact(SLICE).take_while(is_compact).count();
        }
        let (full, single) = order.split_at(full_slices * SLICE);
        let widths: Vec<_> = full.iter().skip(SLICE - 1).step_by(SLICE).chain(single).map(length).collect();
        let window = Self { order, full_slices, widths, ..Self::default() };
        let size = window.slices().map(|(rows, width)| rows.len() * width).sum();
        Self { blocks: 0..size, columns: 0..size, ..window }
    }

    /// The rows and the width of each slice, unless it stores diagonals.
    #[inline(always)]
    pub fn slices(&self) -> impl Iterator<Item = (&[u8], usize)> {
        let (full, single) = self.order.split_at(self.full_slices * SLICE);
        full.chunks(SLICE).chain(single.chunks(1)).zip(self.widths.iter().map(|&width| width as usize))
    }
}

/// A stable sort, by counting for all but long rows.
fn sort_by_length(order: &mut [u8], length: impl Fn(&u8) -> u32) {
    const LONG: usize = 63;
    let (class, mut ends) = (|row: u8| LONG.min(length(&row) as usize), [0; LONG + 2]);
    order.iter().for_each(|&row| ends[class(row) + 1] += 1);
    (1..ends.len()).for_each(|class| ends[class] += ends[class - 1]);
    for row in (0..order.len()).map(|row| row as u8) {
        order[ends[class(row)]] = row;
        ends[class(row)] += 1;
    }
    order[ends[LONG - 1]..].sort_by_key(length);
}

pub struct Layout {
    part: Part,
    /// The number of block columns.
    pub cols: usize,
    pub windows: Vec<Window>,
    /// Padding has column 0 and the value zero.
    pub columns: Array<u32>,
}

impl Placement for Layout {
    fn stored(&self) -> usize {
        self.windows.last().map_or(0, |last| last.blocks.end)
    }
}

/// Where the entries of a row lie that a part holds, which has `cols` columns.
#[inline(always)]
fn span(a: &Pattern<Cpu>, (part, cols): (Part, usize), row: usize) -> Range<usize> {
    let whole = a.range(row);
    let before = |column: usize| whole.start + a.row(row).partition_point(|&own| (own as usize) < column);
    let has_ghosts = cols < a.cols && a.row(row).last().is_some_and(|&last| last as usize >= cols);
    let end = if has_ghosts { before(cols) } else { whole.end };
    match part {
        Part::All => whole.start..end,
        Part::Lower => whole.start..before(row),
        Part::Upper => before(row + 1)..end,
    }
}

/// Fills a slice with one row in each lane, and zeros after it.
#[inline(always)]
fn interleave<S: Element, T: Element>(rows: [&[S]; SLICE], slice: &mut [T], convert: impl Fn(S) -> T) {
    let shortest = rows.iter().fold(usize::MAX, |least, row| least.min(row.len()));
    let ((common, rest), heads) = (slice.as_chunks_mut().0.split_at_mut(shortest), rows.map(|row| &row[..shortest]));
    for (k, lanes) in common.iter_mut().enumerate() {
        *lanes = heads.map(|row| convert(row[k]));
    }
    for (lanes, k) in rest.iter_mut().zip(shortest..) {
        *lanes = rows.map(|row| row.get(k).map_or(T::zeroed(), |&element| convert(element)));
    }
}

/// `row` gives the columns of a row of the window, and `area` elements for each.
impl Window {
    #[inline(always)]
    fn fill_slices<'a, S: Element, T: Element>(
        &self,
        mut place: &mut [T],
        area: usize,
        row: impl Fn(usize) -> (&'a [u32], &'a [S]),
        convert: impl Fn(S) -> T,
    ) {
        for (rows, width) in self.slices() {
            let slice = place.split_off_mut(..rows.len() * width * area).expect("the window holds its slices");
            match <[u8; SLICE]>::try_from(rows) {
                Ok(rows) => interleave(rows.map(|own| row(own.into()).1), slice, &convert),
                Err(_) => slice.iter_mut().zip(row(rows[0].into()).1).for_each(|(to, &from)| *to = convert(from)),
            }
        }
    }

    #[inline(always)]
    fn fill_diagonals<'a, S: Element, T: Element>(
        &self,
        place: &mut [T],
        area: usize,
        row: impl Fn(usize) -> (&'a [u32], &'a [S]),
        convert: impl Fn(S) -> T,
    ) {
        let width = self.diagonals.len();
        for (slice, first) in place.chunks_mut(SLICE * width * area).zip((0..).step_by(SLICE)) {
            let rows: [_; SLICE] = std::array::from_fn(|lane| row(first + lane));
            interleave(rows.map(|(_, elements)| elements), slice, &convert);
            // A row that lacks a diagonal moves its blocks up to their own, the last first.
            for (lane, (columns, _)) in rows.into_iter().enumerate().filter(|(_, row)| row.0.len() < width) {
                let at = |slot: usize, element: usize| (slot * area + element) * SLICE + lane;
                for (k, &column) in columns.iter().enumerate().rev() {
                    let slot = self.diagonals.partition_point(|&start| start < column - (first + lane) as u32);
                    (0..area).for_each(|element| slice.swap(at(k, element), at(slot, element)));
                }
            }
        }
    }
}

impl Layout {
    pub fn new(a: &Pattern<Cpu>, part: Part, sliced: bool) -> Result<Self> {
        let cols = a.own_cols();
        let window = |rows: Range<usize>| {
            Window::new(&rows.map(|row| &a.columns[span(a, (part, cols), row)]).collect::<Vec<_>>(), sliced, cols)
        };
        let (mut windows, mut ends) = (map_pieces(a.rows, WINDOW, window), [0, 0]);
        for window in &mut windows {
            for (range, end) in [&mut window.blocks, &mut window.columns].into_iter().zip(&mut ends) {
                *range = *end..*end + range.len();
                *end = range.end;
            }
        }
        let mut layout = Self { part, cols, windows, columns: Array::new(0)? };
        layout.columns = layout.arrange(a, (&a.columns, 1), |window| window.columns.len(), |column| column)?;
        Ok(layout)
    }

    pub fn pack<T: Real>(&self, a: &Bsr<Cpu>) -> Result<Array<T>> {
        self.arrange(&a.pattern, (&a.values, a.shape.area()), |window| window.blocks.len(), T::of)
    }

    /// Moves `area` elements for each entry of `a` to their places; a window has `size` of those.
    fn arrange<S: Element, T: Element>(
        &self,
        a: &Pattern<Cpu>,
        (from, area): (&[S], usize),
        size: fn(&Window) -> usize,
        convert: impl Fn(S) -> T + Sync,
    ) -> Result<Array<T>> {
        let sizes = self.windows.chunks(WINDOWS_IN_A_TASK).map(|task| task.iter().map(size).sum::<usize>() * area);
        let mut arranged = Array::new(sizes.clone().sum())?;
        let tasks = split(&mut arranged, sizes).into_iter().zip(self.windows.chunks(WINDOWS_IN_A_TASK));
        map(tasks.enumerate(), |(task, (mut rest, windows))| {
            for (window, number) in windows.iter().zip(task * WINDOWS_IN_A_TASK..).filter(|it| size(it.0) > 0) {
                let row = |row: usize| {
                    let span = span(a, (self.part, self.cols), number * WINDOW + row);
                    (&a.columns[span.clone()], &from[span.start * area..span.end * area])
                };
                let place = rest.split_off_mut(..size(window) * area).expect("the task holds its windows");
                match window.diagonals.is_empty() {
                    true => window.fill_slices(place, area, row, &convert),
                    false => window.fill_diagonals(place, area, row, &convert),
                }
            }
        });
        Ok(arranged)
    }
}
