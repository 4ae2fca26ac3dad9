//! The CPU's block-ELLPACK layout; the twin of `cl/layout.cl`.
//!
//! Rows are sorted by length within windows and cut into slices of `SLICE`, one row to a vector lane: entry e of the
//! k-th block of lane l lies at (k·area + e)·SLICE + l from the slice's start. Rows that would be padded too much
//! form slices of one, as do all rows of a triangle, which are solved one after another.

use std::ops::Range;

use super::parallel::split;
use super::{Cpu, zeroed};
use crate::Result;
use crate::backend::{Bsr, Element, Part, Pattern, Placement, Real};
use crate::parallel::{map, map_pieces};

pub const SLICE: usize = 8;
pub const WINDOW: usize = 256;
const WINDOWS_IN_A_TASK: usize = 4;

/// `WINDOW` neighbouring rows.
pub struct Window {
    /// Its rows, counted from its first, in the order of their lanes.
    pub order: Vec<u8>,
    /// How many of its slices are `SLICE` high; they come first.
    pub full_slices: usize,
    /// The blocks in each lane of each slice.
    pub widths: Vec<u32>,
    /// Where its blocks lie.
    pub blocks: Range<usize>,
}

impl Window {
    fn new(lengths: &[u32], part: Part) -> Self {
        let mut order: Vec<u8> = (0..lengths.len()).map(|row| row as u8).collect();
        let length = |row: &u8| lengths[*row as usize];
        let mut full_slices = 0;
        if part == Part::All {
            order.sort_by_key(length);
            let is_compact = |slice: &&[u8]| {
                length(&slice[SLICE - 1]) as usize * SLICE <= 2 * slice.iter().map(length).sum::<u32>() as usize + 64
            };
            full_slices = order.chunks_exact(SLICE).take_while(is_compact).count();
        }
        let (full, single) = order.split_at(full_slices * SLICE);
        let widths: Vec<_> = full.iter().skip(SLICE - 1).step_by(SLICE).chain(single).map(length).collect();
        let mut window = Self { order, full_slices, widths, blocks: 0..0 };
        window.blocks.end = window.slices().map(|(rows, width)| rows.len() * width).sum();
        window
    }

    /// The rows and the width of each slice.
    #[inline(always)]
    pub fn slices(&self) -> impl Iterator<Item = (&[u8], usize)> {
        let (full, single) = self.order.split_at(self.full_slices * SLICE);
        full.chunks(SLICE).chain(single.chunks(1)).zip(self.widths.iter().map(|&width| width as usize))
    }
}

pub struct Layout {
    part: Part,
    /// The number of block columns.
    pub cols: usize,
    pub windows: Vec<Window>,
    /// Padding has column 0 and the value zero.
    pub columns: Vec<u32>,
}

impl Placement for Layout {
    fn stored(&self) -> usize {
        self.columns.len()
    }
}

fn span(a: &Pattern<Cpu>, part: Part, row: usize) -> Range<usize> {
    let whole = a.range(row);
    let before = |column: usize| whole.start + a.row(row).partition_point(|&own| (own as usize) < column);
    match part {
        Part::All if a.ghosts.is_none() => whole,
        Part::All => whole.start..before(a.own_cols()),
        Part::Lower => whole.start..before(row),
        Part::Upper => before(row + 1)..span(a, Part::All, row).end,
    }
}

impl Layout {
    pub fn new(a: &Pattern<Cpu>, part: Part) -> Result<Self> {
        let window = |rows: Range<usize>| {
            Window::new(&rows.map(|row| span(a, part, row).len() as u32).collect::<Vec<_>>(), part)
        };
        let mut windows = map_pieces(a.rows, WINDOW, window);
        let mut end = 0;
        for window in &mut windows {
            window.blocks = end..end + window.blocks.len();
            end = window.blocks.end;
        }
        let mut layout = Self { part, cols: a.own_cols(), windows, columns: Vec::new() };
        layout.columns = layout.arrange(a, 1, &a.columns, |column| column)?;
        Ok(layout)
    }

    pub fn pack<T: Real>(&self, a: &Bsr<Cpu>) -> Result<Vec<T>> {
        self.arrange(&a.pattern, a.shape.area(), &a.values, T::of)
    }

    /// Moves `area` elements for each entry of `a` to their places.
    fn arrange<S: Element, T: Element>(
        &self,
        a: &Pattern<Cpu>,
        area: usize,
        from: &[S],
        convert: impl Fn(S) -> T + Sync,
    ) -> Result<Vec<T>> {
        let mut arranged = zeroed(self.windows.last().map_or(0, |last| last.blocks.end) * area)?;
        let tasks = self.windows.chunks(WINDOWS_IN_A_TASK);
        let parts = split(
            &mut arranged,
            tasks.clone().map(|windows| windows.iter().map(|window| window.blocks.len() * area).sum()),
        );
        map(parts.into_iter().zip(tasks).enumerate(), |(task, (mut rest, windows))| {
            for (window, number) in windows.iter().zip(task * WINDOWS_IN_A_TASK..) {
                for (rows, width) in window.slices() {
                    let slice = rest.split_off_mut(..rows.len() * width * area).expect("the window holds its slices");
                    for (lane, &row) in rows.iter().enumerate() {
                        let span = span(a, self.part, number * WINDOW + row as usize);
                        for (k, &element) in from[span.start * area..span.end * area].iter().enumerate() {
                            slice[k * rows.len() + lane] = convert(element);
                        }
                    }
                }
            }
        });
        Ok(arranged)
    }
}
