//! Chooses and builds the block-ELLPACK layout that `cl/ell.cl` describes.

use ocl::core;

use super::launch::{Arg, Binder};
use super::rows::Team;
use super::{Array, GROUP, OpenCl, SLICE, Source};
use crate::Result;
use crate::backend::{Buffer, Ell, Memory, NONE, Part, Pattern, Placement, Real};

/// Up to this many entries the time of a product is that of its launch, and no step is spent on saving bytes.
const SMALL: usize = 1 << 17;
/// A small matrix may take this many blocks, if that saves asking the device for the exact number.
const SPARE_ROOM: usize = 1 << 19;

/// A small matrix whose lanes have at most this many blocks gets one width for all slices, which saves two launches.
const SHORT_ROW: usize = 16;

/// A work-group takes longer for a row of more blocks than this than a launch does.
const VERY_LONG: usize = 4096;
/// More long rows than this fill the device by themselves.
const FEW_ROWS: usize = 64;

/// The work-items that keep one compute unit busy.
const BUSY_ITEMS: usize = 1024;

/// Which work-items serve which row.
pub struct Lanes {
    places: Option<Array<u32>>,
    rows: usize,
    pub team: Team,
    /// The rows that have a work-group each, in order.
    pub long_rows: Vec<u32>,
    /// Whether those are so few and so long that a product shares each among several work-groups.
    pub in_pieces: bool,
}

impl Lanes {
    fn ordinary(&self) -> usize {
        self.team
            .items(if self.places.is_some() { self.rows.next_multiple_of(GROUP) } else { self.rows })
            .next_multiple_of(GROUP)
    }

    /// The number of lanes.
    pub fn items(&self) -> usize {
        self.ordinary() + self.long_rows.len() * GROUP
    }
}

impl Arg for Lanes {
    fn bind(&self, to: &mut Binder) -> core::Result<()> {
        to.read_only(&[&self.places, &self.rows, &(self.ordinary() as u64), &self.team])
    }
}

/// The entries that a layout holds.
pub struct Held {
    part: Part,
    ghosts_from: u32,
}

impl Arg for Held {
    fn bind(&self, to: &mut Binder) -> core::Result<()> {
        to.all(&[&(self.part as u32), &self.ghosts_from])
    }
}

pub struct Layout {
    pub held: Held,
    pub lanes: Lanes,
    pub slice_starts: Array<u32>,
    short_slices: Option<Array<u8>>,
    columns: Array<u32>,
}

impl Placement for Layout {
    fn stored(&self) -> usize {
        self.columns.count()
    }
}

impl<T: Real> Arg for Ell<OpenCl, T> {
    fn bind(&self, to: &mut Binder) -> core::Result<()> {
        to.read_only(&[
            &self.layout.lanes,
            &self.layout.slice_starts,
            &self.layout.short_slices,
            &self.layout.columns,
            &self.values,
        ])
    }
}

impl OpenCl {
    pub(super) fn build_layout(&self, a: &Pattern<Self>, part: Part, stages: usize) -> Result<Layout> {
        let (program, lanes) = (self.program(Source::Layout), self.assign_lanes(a, part, stages)?);
        let held = Held { part, ghosts_from: a.ghosts.as_ref().map_or(NONE, |ghosts| ghosts.own() as u32) };
        let mut slice_starts = self.alloc(lanes.items() / SLICE + 1)?;
        // A triangle is solved stage after stage, and each would wait for the padding.
        let widest = a.longest.div_ceil(lanes.team.items(1)).max(1);
        let is_small = a.entries() <= SMALL && lanes.items() * widest <= SPARE_ROOM;
        let width = if is_small && stages == 1 && widest <= SHORT_ROW { widest } else { 0 };
        let mut stored = lanes.items() * widest;
        if width == 0 {
            program.run("slice_widths", lanes.items(), &[a, &held, &lanes, &slice_starts])?;
            let scanned = self.start_scan(&mut slice_starts)?;
            if !is_small {
                stored = self.scanned(&scanned)?.sum * SLICE;
            }
        }
        let (mut columns, mut short_slices) = (self.alloc(stored)?, None);
        program.run("pack_columns", lanes.items(), &[a, &held, &lanes, &width, &slice_starts, &columns])?;
        if a.entries() > SMALL {
            let wide = std::mem::replace(&mut columns, self.alloc(stored)?);
            let marks = short_slices.insert(self.alloc(lanes.items() / SLICE)?);
            program.run("shorten_columns", lanes.items(), &[&slice_starts, &wide, &columns, marks])?;
        }
        Ok(Layout { held, lanes, slice_starts, short_slices, columns })
    }

    fn assign_lanes(&self, a: &Pattern<Self>, part: Part, stages: usize) -> Result<Lanes> {
        let (length, at_once) = (a.mean_length() / if part == Part::All { 1 } else { 2 }, a.rows / stages);
        // Rows are shared out until the device is full, but a lane keeps between 2 and 32 entries of a mean row.
        let to_fill = (BUSY_ITEMS * self.info().units as usize).div_ceil(at_once.max(1));
        let team = Team::at_least(to_fill.clamp(length / 32, length / 2).min(SLICE));
        let limit = team.items(64).max(8 * a.mean_length());
        let long_rows = self.rows_longer_than(a, limit)?;
        // A triangle's rows must stay in their stages.
        let sort = part == Part::All
            && a.entries() > SMALL
            && a.longest.div_ceil(team.items(1)) * team.items(a.rows) > a.entries() + a.entries() / 8;
        let mut places = None;
        if sort || !long_rows.is_empty() {
            let ordinary = a.rows.next_multiple_of(GROUP);
            let places = places.insert(self.alloc(ordinary + long_rows.len())?);
            self.program(Source::Layout).run("place_rows", ordinary, &[a, &limit, &sort, places])?;
            self.copy(&self.upload(&long_rows)?, places, ordinary)?;
        }
        let in_pieces = a.longest > VERY_LONG && (1..=FEW_ROWS).contains(&long_rows.len());
        Ok(Lanes { places, rows: a.rows, team, long_rows, in_pieces })
    }
}
