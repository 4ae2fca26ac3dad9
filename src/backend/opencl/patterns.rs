//! Launches `cl/scan.cl`, `cl/patterns.cl` and `cl/product_pattern.cl`.

use std::ops::Range;

use super::launch::{ABSENT, Arg, spans};
use super::rows::{Deal, Team};
use super::{Array, GROUP, OpenCl, SET_SLOTS, Source};
use crate::backend::{Buffer, CLUSTER_REACH, Memory, Pattern, Patterns, Shape};
use crate::matrix::MAX_ENTRIES;
use crate::{Error, Result};

/// The longest row that is sorted by ranking, whose work grows with the square of the length.
const RANKED: usize = 4096;

/// What a scan has found.
pub struct Totals {
    pub sum: usize,
    pub largest: usize,
}

impl OpenCl {
    /// Replaces all but the last of `counts` by their starts, and the last by their sum.
    pub(super) fn scan(&self, counts: &mut Array<u32>) -> Result<Totals> {
        self.scanned(&self.start_scan(counts)?)
    }

    /// The same without waiting; the totals stay on the device.
    pub(super) fn start_scan(&self, counts: &mut Array<u32>) -> Result<Array<[u64; 2]>> {
        let (program, n) = (self.program(Source::ProductPattern), counts.count() - 1);
        // Up to a point, one work-group is faster than two launches.
        let each = if n <= 40 * GROUP { n.div_ceil(GROUP).max(1) } else { n.div_ceil(2048 * GROUP).max(8) };
        let groups = n.div_ceil(each * GROUP).max(1);
        let (totals, result) = (self.alloc::<[u64; 2]>(groups)?, self.alloc(1)?);
        program.run("group_totals", (groups - 1) * GROUP, &[counts, &n, &each, &totals])?;
        program.run("scan", groups * GROUP, &[counts, &n, &each, &totals, &result])?;
        Ok(result)
    }

    pub(super) fn scanned(&self, scanned: &Array<[u64; 2]>) -> Result<Totals> {
        let [sum, largest] = self.download(scanned)?[0];
        Ok(Totals { sum: sum as usize, largest: largest as usize })
    }

    /// A pattern whose rows have the lengths in `counts`, with its columns still to be filled.
    pub(super) fn pattern_with(&self, mut counts: Array<u32>, cols: usize) -> Result<Pattern<Self>> {
        let totals = self.scan(&mut counts)?;
        self.unfilled(counts, totals, cols)
    }

    fn unfilled(&self, starts: Array<u32>, totals: Totals, cols: usize) -> Result<Pattern<Self>> {
        if totals.sum > MAX_ENTRIES {
            return Err(Error::too_many_blocks());
        }
        Ok(Pattern {
            rows: starts.count() - 1,
            cols,
            longest: totals.largest,
            starts,
            columns: self.alloc(totals.sum)?,
            ghosts: None,
        })
    }

    fn sorted(&self, a: Pattern<Self>) -> Result<Pattern<Self>> {
        let (program, deal, columns) = (self.program(Source::Patterns), Deal::of(&a), self.alloc(a.entries())?);
        program.run("sort_short_rows", deal.items, &[&a, &RANKED, &deal, &columns])?;
        if a.longest > RANKED {
            let long = self.upload(&self.rows_longer_than(&a, RANKED)?)?;
            let groups = a.longest.div_ceil(4 * GROUP).min(a.entries().div_ceil(long.count().max(1) * GROUP));
            // Runs of 2^`bit` are merged in pairs: first mirrored, then across halving gaps.
            for bit in 0..a.longest.next_power_of_two().ilog2() {
                for partner in std::iter::once(u32::MAX >> (31 - bit)).chain((0..bit).rev().map(|gap| 1 << gap)) {
                    let args: &[&dyn Arg] = &[&a.starts, &long, &groups, &partner, &columns];
                    program.run("sort_long_rows", long.count() * groups * GROUP, args)?;
                }
            }
        }
        Ok(Pattern { columns, ..a })
    }
}

impl Patterns for OpenCl {
    fn blocked(&self, a: &Pattern<Self>, block: usize) -> Result<Pattern<Self>> {
        let (program, rows) = (self.program(Source::Patterns).shape(Shape::square(block)), a.rows.div_ceil(block));
        let (counts, long, cols) = (self.alloc(rows + 1)?, self.long_rows(a, block)?, a.cols.div_ceil(block));
        let pass = |starts: &Array<u32>, columns: &dyn Arg| {
            let span = cols.max(rows).div_ceil(GROUP);
            program.run("merge_block_rows", long.items(rows), &[a, &long, &rows, &span, starts, columns])
        };
        pass(&counts, ABSENT)?;
        let to = self.pattern_with(counts, cols)?;
        pass(&to.starts, &to.columns)?;
        Ok(to)
    }

    fn columns_within(&self, a: &Pattern<Self>, Range { start, end }: Range<usize>) -> Result<Pattern<Self>> {
        let (program, counts) = (self.program(Source::Patterns), self.alloc(a.rows + 1)?);
        program.run("keep_columns", a.rows, &[a, &start, &end, &counts, ABSENT])?;
        let to = self.pattern_with(counts, end)?;
        program.run("keep_columns", a.rows, &[a, &start, &end, &to.starts, &to.columns])?;
        Ok(to)
    }

    fn pattern_of_map(&self, map: &Array<u32>, cols: usize) -> Result<Pattern<Self>> {
        let (program, n) = (self.program(Source::Patterns), map.count());
        let counts = self.alloc(n + 1)?;
        program.run("count_mapped", spans(n), &[map, &n, &counts])?;
        let to = self.pattern_with(counts, cols)?;
        program.run("fill_mapped", spans(n), &[map, &n, &to.starts, &to.columns])?;
        Ok(to)
    }

    fn transposed(&self, a: &Pattern<Self>) -> Result<Pattern<Self>> {
        let (program, deal) = (self.program(Source::Patterns), Deal::of(a));
        let (counts, tickets) = (self.zeros(a.cols + 1)?, self.alloc::<u32>(a.entries())?);
        program.run("count_columns", a.entries(), &[&a.columns, &a.entries(), &counts, &tickets])?;
        let to = self.pattern_with(counts, a.rows)?;
        program.run("fill_transposed", deal.items, &[a, &tickets, &deal, &to.starts, &to.columns])?;
        drop(tickets);
        self.sorted(to)
    }

    fn permuted(&self, a: &Pattern<Self>, order: &Array<u32>) -> Result<Pattern<Self>> {
        let (program, deal) = (self.program(Source::Patterns), Deal::of(a));
        let (mut counts, positions) = (self.alloc(a.rows + 1)?, self.alloc::<u32>(a.rows)?);
        program.run("count_permuted", spans(a.rows), &[a, order, &counts, &positions])?;
        self.start_scan(&mut counts)?;
        let to = self.unfilled(counts, Totals { sum: a.entries(), largest: a.longest }, a.cols)?;
        program.run("fill_permuted", deal.items, &[a, &positions, &deal, &to.starts, &to.columns])?;
        self.sorted(to)
    }

    fn product_pattern(
        &self,
        a: &Pattern<Self>,
        b: &Pattern<Self>,
        mask: Option<&Array<u32>>,
        limit: usize,
    ) -> Result<Option<Pattern<Self>>> {
        let program = self.program(Source::ProductPattern);
        // A set has room for all the terms of a mean row, since a row that overflows costs as much as many that do not.
        let terms = a.mean_length() * b.mean_length();
        let team = Team::at_least((2 * terms.min(b.cols) / SET_SLOTS).max(a.mean_length() / 2).max(2));
        let room = team.items(SET_SLOTS / 2);
        let may_overflow = b.cols.min(a.longest * b.longest) > room;
        let (mut starts, overflow) =
            (self.alloc(a.rows + 1)?, may_overflow.then(|| self.zeros::<u32>(a.rows + 1)).transpose()?);
        let pass = |starts: &Array<u32>, columns: &dyn Arg, overflowed: bool| {
            program.run("hash_rows", team.items(a.rows), &[a, b, &mask, &team, starts, columns, &overflow])?;
            let groups = if overflowed { a.rows.min(8 * self.info().units as usize) } else { 0 };
            program.run("mark_rows", groups * GROUP, &[a, b, starts, columns, &overflow])
        };
        pass(&starts, ABSENT, may_overflow)?;
        let totals = self.scan(&mut starts)?;
        if totals.sum > limit {
            return Ok(None);
        }
        let to = self.unfilled(starts, totals, b.cols)?;
        pass(&to.starts, &to.columns, to.longest > room)?;
        Ok(Some(to))
    }

    fn clusters(&self, a: &Pattern<Self>) -> Result<Array<u32>> {
        let program = self.program(Source::Patterns);
        let (mut labels, mut grown) = (self.alloc(a.rows)?, self.alloc(a.rows)?);
        program.run("seed_clusters", spans(a.rows), &[&labels, &a.rows])?;
        for round in 1..=CLUSTER_REACH {
            program.run("grow_clusters", a.rows, &[a, &labels, &(round == CLUSTER_REACH), &grown])?;
            std::mem::swap(&mut labels, &mut grown);
        }
        Ok(labels)
    }
}
