//! The twin of `cl/aggregation.cl`.

use std::hint::select_unpredictable;

use super::coarsening::coupling;
use super::parallel::{ROW_CHUNK, tabulate};
use super::{Array, Cpu, scramble};
use crate::Result;
use crate::backend::{Bsr, CANDIDATES, NONE};
use crate::matrix::row_range;
use crate::parallel::{map, pieces};

const OUT_OF_SET: u32 = 0;
const ROOT: u32 = NONE;

/// The state of each row once every one is a root or within two steps of one.
fn independent_set(filtered: &Bsr<Cpu>) -> Result<Array<u32>> {
    let graph = &*filtered.pattern;
    let priority = |row: usize| {
        let size = graph.find(row, row).map_or(0.0, |k| tie(filtered, k));
        1 + (size.to_bits() & 0x7f80_0000 | scramble(row as u32) >> 8)
    };
    let (starts, columns) = (&graph.starts[..], &graph.columns[..]);
    let highest_around =
        |row: usize, of: &[u32]| columns[row_range(starts, row)].iter().fold(0, |most, &it| of[it as usize].max(most));
    let has_neighbour = |row: usize| row < graph.rows && graph.row(row).len() > 1;
    let mut states = tabulate(graph.cols, |row| if has_neighbour(row) { priority(row) } else { OUT_OF_SET })?;
    // The highest state next to each row.
    let mut nearby = Array::zeros(graph.cols)?;
    let [mut open_states, mut open_nearby] = [(); 2].map(|()| Open::all(graph.rows));
    while !open_states.0.iter().all(Vec::is_empty) {
        open_nearby.update(&mut nearby, |row, _| highest_around(row, &states));
        open_states.update(&mut states, |row, state| {
            let highest = highest_around(row, &nearby);
            let unless_beaten = select_unpredictable(highest == state, ROOT, state);
            select_unpredictable((highest == ROOT) | (state == OUT_OF_SET), OUT_OF_SET, unless_beaten)
        });
    }
    Ok(states)
}

/// For each piece of the rows, those whose number is still a priority, and so may change.
struct Open(Vec<Vec<u16>>);

impl Open {
    fn all(rows: usize) -> Self {
        Self(pieces(rows, ROW_CHUNK).map(|piece| (0..piece.len() as u16).collect()).collect())
    }

    fn update(&mut self, numbers: &mut [u32], next: impl Fn(usize, u32) -> u32 + Sync) {
        let pieces = self.0.iter_mut().zip(numbers.chunks_mut(ROW_CHUNK)).enumerate();
        map(pieces.filter(|(_, (open, _))| !open.is_empty()), |(piece, (open, numbers))| {
            for &row in open.iter() {
                numbers[row as usize] = next(piece * ROW_CHUNK + row as usize, numbers[row as usize]);
            }
            let mut kept = 0;
            for at in 0..open.len() {
                open[kept] = open[at];
                kept += usize::from(!matches!(numbers[open[at] as usize], OUT_OF_SET | ROOT));
            }
            open.truncate(kept);
        });
    }
}

fn tie(filtered: &Bsr<Cpu>, k: usize) -> f32 {
    coupling(filtered.block(k), 1.0).abs() as f32
}

/// The aggregate that a row is most strongly tied to, of the first `CANDIDATES`.
fn closest(filtered: &Bsr<Cpu>, cores: &[u32], row: usize) -> u32 {
    let mut candidates = [(NONE, 0.0); CANDIDATES];
    for k in filtered.pattern.range(row) {
        let aggregate = cores[filtered.pattern.columns[k] as usize];
        if aggregate != NONE
            && let Some(place) = candidates.iter_mut().find(|it| it.0 == aggregate || it.0 == NONE)
        {
            *place = (aggregate, place.1 + tie(filtered, k));
        }
    }
    candidates.into_iter().fold(candidates[0], |best, next| if next.1 > best.1 { next } else { best }).0
}

pub fn aggregate(filtered: &Bsr<Cpu>) -> Result<(Array<u32>, usize)> {
    let (graph, mut numbers, mut count) = (&*filtered.pattern, independent_set(filtered)?, 0);
    for state in numbers.iter_mut() {
        let is_root = *state == ROOT;
        *state = select_unpredictable(is_root, count, NONE);
        count += u32::from(is_root);
    }
    let cores = tabulate(graph.cols, |row| {
        if row >= graph.rows {
            return NONE;
        }
        // Roots are numbered in order, so the last next to the row has the largest number.
        let last = graph.row(row).iter().fold(-1, |last, &column| last.max(numbers[column as usize] as i32));
        if numbers[row] != NONE { numbers[row] } else { last as u32 }
    })?;
    let joined = |row: usize| if cores[row] != NONE { cores[row] } else { closest(filtered, &cores, row) };
    Ok((tabulate(graph.rows, joined)?, count as usize))
}
