//! Rows on the host, on their way from one numbering or rank to another.

use std::sync::Arc;

use super::Ghosts;
use crate::Result;
use crate::backend::cpu::{Cpu, split};
use crate::backend::{Bsr, Pattern, Shape};
use crate::distributed::{Ranks, Route};
use crate::matrix::Csr;
use crate::memory::zeroed;
use crate::parallel::{map, pieces};

/// Borrowed block CSR arrays.
#[derive(Clone, Copy)]
pub struct HostRows<'a> {
    /// They may begin above zero, as those of a sliced matrix do.
    starts: &'a [u32],
    columns: &'a [u32],
    values: &'a [f64],
    cols: usize,
    shape: Shape,
}

impl<'a> From<&'a Csr> for HostRows<'a> {
    fn from(matrix: &'a Csr) -> Self {
        let (starts, cols) = (matrix.indptr().into_raw_storage(), matrix.cols());
        Self { starts, columns: matrix.indices(), values: matrix.data(), cols, shape: Shape::SCALAR }
    }
}

impl Bsr<Cpu> {
    pub fn host_rows(&self) -> HostRows<'_> {
        let Pattern { starts, columns, cols, .. } = &*self.pattern;
        let values = &self.values[..columns.len() * self.shape.area()];
        HostRows { starts, columns, values, cols: *cols, shape: self.shape }
    }

    /// Gives a new scalar matrix the numbering of `ghosts` in place of the global one. They must be in ascending order.
    pub(super) fn localise(&mut self, ghosts: &Ghosts) {
        let (pattern, values) = Arc::get_mut(&mut self.pattern).zip(Arc::get_mut(&mut self.values)).expect("it is new");
        let (own, number) = (ghosts.shares.own(), ghosts.to_local());
        // The own columns move ahead of the lower ghosts.
        let places = |columns: &[u32]| {
            let before = |column: usize| columns.partition_point(|&it| (it as usize) < column);
            let has_lower = columns.first().is_some_and(|&first| (first as usize) < own.start);
            if has_lower { (before(own.start), before(own.end)) } else { (0, 0) }
        };
        pattern.each_row(values, 1, |row, values| {
            let (lower, end) = places(pattern.row(row));
            values[..end].rotate_left(lower);
        });
        let mut columns = std::mem::replace(&mut pattern.columns, Vec::new().into());
        pattern.each_row(&mut columns, 1, |_, columns| {
            let (lower, end) = places(columns);
            columns[..end].rotate_left(lower);
            columns.iter_mut().for_each(|column| *column = number(*column));
        });
        (pattern.columns, pattern.cols) = (columns, ghosts.cols());
    }
}

impl HostRows<'_> {
    fn rows(self) -> usize {
        self.starts.len() - 1
    }

    fn lengths(self) -> Vec<u32> {
        self.starts.windows(2).map(|ends| ends[1] - ends[0]).collect()
    }

    /// The rows that `source` names, with each column replaced by what `number` gives, out of `cols`.
    pub fn rearranged(
        self,
        (rows, source): (usize, impl Fn(usize) -> usize + Sync),
        (cols, number): (usize, impl Fn(u32) -> u32 + Sync),
    ) -> Result<Bsr<Cpu>> {
        const PIECE: usize = 2048;
        let (area, base) = (self.shape.area(), self.starts[0] as usize);
        let span = |row| self.starts[source(row)] as usize - base..self.starts[source(row) + 1] as usize - base;
        let lengths = std::iter::once(0).chain((0..rows).map(|row| span(row).len() as u32));
        let mut pattern = Pattern::with_lengths(lengths.collect(), cols, Vec::new().into());
        pattern.columns = zeroed(pattern.starts[rows] as usize)?.into();
        let mut values = zeroed(pattern.entries() * area)?;
        let sizes = pieces(rows, PIECE).map(|rows| (pattern.starts[rows.end] - pattern.starts[rows.start]) as usize);
        let parts = split(&mut values, sizes.clone().map(|size| size * area));
        let tasks = pieces(rows, PIECE).zip(split(&mut pattern.columns, sizes)).zip(parts);
        map(tasks, |((rows, columns), values)| {
            let (mut end, mut order) = (0, Vec::new());
            for from in rows.map(span) {
                let (columns, values) = (&mut columns[end..][..from.len()], &mut values[end * area..]);
                let blocks = &self.values[from.start * area..from.end * area];
                columns.iter_mut().zip(&self.columns[from]).for_each(|(to, &column)| *to = number(column));
                end += columns.len();
                if columns.is_sorted() {
                    values[..blocks.len()].copy_from_slice(blocks);
                    continue;
                }
                order.clear();
                order.extend(columns.iter().zip(0..).map(|(&column, k)| u64::from(column) << 32 | k));
                order.sort_unstable();
                for ((&key, column), block) in order.iter().zip(columns).zip(values.chunks_mut(area)) {
                    *column = (key >> 32) as u32;
                    block.iter_mut().zip(&blocks[key as u32 as usize * area..]).for_each(|(to, from)| *to = *from);
                }
            }
        });
        Ok(Bsr::new(pattern, self.shape, values))
    }

    /// Each column replaced by what `number` gives, out of `cols`.
    pub fn renumbered(self, cols: usize, number: impl Fn(u32) -> u32 + Sync) -> Result<Bsr<Cpu>> {
        self.rearranged((self.rows(), |row| row), (cols, number))
    }

    /// Row i of the result is row `order[i]`.
    pub fn reordered(self, order: &[u32]) -> Result<Bsr<Cpu>> {
        self.rearranged((order.len(), |row| order[row] as usize), (self.cols, |column| column))
    }

    /// The rows that arrive when these take a route.
    pub fn carried(self, route: &Route) -> Result<Bsr<Cpu>> {
        let (lengths, route) = route.of_lists(&self.lengths())?;
        self.with_arrays(lengths, route.carry(self.columns, 1)?, route.carry(self.values, self.shape.area())?)
    }

    /// The rows of all ranks.
    pub fn gathered(self, ranks: &Ranks) -> Result<Bsr<Cpu>> {
        let lengths = ranks.gather_all(&self.lengths())?;
        self.with_arrays(lengths, ranks.gather_all(self.columns)?, ranks.gather_all(self.values)?)
    }

    fn with_arrays(self, mut lengths: Vec<u32>, columns: Vec<u32>, values: Vec<f64>) -> Result<Bsr<Cpu>> {
        lengths.insert(0, 0);
        Ok(Bsr::new(Pattern::with_lengths(lengths.into(), self.cols, columns.into()), self.shape, values))
    }
}
