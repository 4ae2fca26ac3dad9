//! The ways in which the rows of a pattern are shared out among work-items.

use ocl::core;

use super::launch::{Arg, Binder, spans};
use super::{Array, GROUP, LONG_ROW, OpenCl, Source};
use crate::Result;
use crate::backend::{Buffer, Memory, NONE, Pattern};

/// The turns that a team may take for the longest row.
const MOST_TURNS: usize = 8;

/// The work-items that share a row: 2^`bits` of them.
#[derive(Clone, Copy)]
pub struct Team {
    bits: u32,
}

impl Team {
    /// The smallest team of at least `size`, up to a whole work-group.
    pub fn at_least(size: usize) -> Self {
        Self { bits: size.clamp(1, GROUP).next_power_of_two().ilog2() }
    }

    /// The work-items for this many rows.
    pub fn items(self, rows: usize) -> usize {
        rows << self.bits
    }
}

impl Arg for Team {
    fn bind(&self, to: &mut Binder) -> core::Result<()> {
        self.bits.bind(to)
    }
}

/// How the entries are dealt to a kernel that works on each by itself: a team to each row, or without one a work-item
/// to each entry, which must then search for its row.
pub struct Deal {
    team: Option<Team>,
    pub items: usize,
}

impl Deal {
    /// With teams that take a row of mean length in one or two turns.
    pub fn of(a: &Pattern<OpenCl>) -> Self {
        Self::with(Team::at_least((a.mean_length() * 2).div_ceil(3)), a)
    }

    /// With this team, unless the longest row would keep the others waiting.
    pub fn with(team: Team, a: &Pattern<OpenCl>) -> Self {
        let team = (a.longest <= team.items(MOST_TURNS)).then_some(team);
        Self { team, items: team.map_or(a.entries(), |team| team.items(a.rows)) }
    }

    pub fn by_entry(a: &Pattern<OpenCl>) -> Self {
        Self { team: None, items: a.entries() }
    }
}

impl Arg for Deal {
    fn bind(&self, to: &mut Binder) -> core::Result<()> {
        self.team.map_or(NONE, |team| team.bits).bind(to)
    }
}

/// The rows that get a work-group each in the passes of `cl/rows.cl`.
pub struct LongRows(Option<Array<u32>>);

impl LongRows {
    fn count(&self) -> usize {
        self.0.as_ref().map_or(0, Buffer::count)
    }

    /// The work-items for this many rows in all.
    pub fn items(&self, rows: usize) -> usize {
        self.count() * GROUP + rows
    }
}

impl Arg for LongRows {
    fn bind(&self, to: &mut Binder) -> core::Result<()> {
        to.read_only(&[&self.0, &self.count()])
    }
}

impl OpenCl {
    /// The runs of `block` rows that hold a long one.
    pub(super) fn long_rows(&self, a: &Pattern<Self>, block: usize) -> Result<LongRows> {
        let mut rows: Vec<_> = self.rows_longer_than(a, LONG_ROW)?.iter().map(|row| row / block as u32).collect();
        rows.dedup();
        Ok(LongRows((!rows.is_empty()).then(|| self.upload(&rows)).transpose()?))
    }

    /// The rows with more than `limit` entries, in order.
    pub(super) fn rows_longer_than(&self, a: &Pattern<Self>, limit: usize) -> Result<Vec<u32>> {
        if a.longest <= limit {
            return Ok(Vec::new());
        }
        let list = self.zeros::<u32>(1 + a.entries() / limit)?;
        self.program(Source::Patterns).run("list_long_rows", spans(a.rows), &[a, &limit, &list])?;
        let list = self.download(&list)?;
        let mut rows = list[1..=list[0] as usize].to_vec();
        rows.sort_unstable();
        Ok(rows)
    }
}
