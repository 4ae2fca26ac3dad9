//! The twin of `cl/aggregation.cl`.

use super::coarsening::coupling;
use super::parallel::{each_chunk, tabulate};
use super::{Cpu, scramble, zeroed};
use crate::Result;
use crate::backend::{Bsr, CANDIDATES, NONE};

const OUT_OF_SET: u32 = 0;
const ROOT: u32 = NONE;

/// The state of each row once every one is a root or within two steps of one.
fn independent_set(filtered: &Bsr<Cpu>) -> Result<Vec<u32>> {
    let graph = &*filtered.pattern;
    let priority = |row: usize| {
        let size = graph.find(row, row).map_or(0.0, |k| tie(filtered, k));
        1 + (size.to_bits() & 0x7f80_0000 | scramble(row as u32) >> 8)
    };
    let highest_around =
        |row: usize, of: &[u32]| graph.row(row).iter().fold(0, |most, &column| of[column as usize].max(most));
    let undecided = |state: u32| state != OUT_OF_SET && state != ROOT;
    let has_neighbour = |row: usize| row < graph.rows && graph.row(row).len() > 1;
    let mut states = tabulate(graph.cols, |row| if has_neighbour(row) { priority(row) } else { OUT_OF_SET })?;
    let mut nearby = zeroed::<u32>(graph.cols)?;
    while states.iter().any(|&state| undecided(state)) {
        each_chunk(&mut nearby[..graph.rows], |rows, nearby| {
            rows.zip(nearby)
                .filter(|(_, seen)| **seen != ROOT)
                .for_each(|(row, seen)| *seen = highest_around(row, &states));
        });
        each_chunk(&mut states, |rows, states| {
            for (row, state) in rows.zip(states).filter(|(_, state)| undecided(**state)) {
                match highest_around(row, &nearby) {
                    ROOT => *state = OUT_OF_SET,
                    highest if highest == *state => *state = ROOT,
                    _ => {}
                }
            }
        });
    }
    Ok(states)
}

fn tie(filtered: &Bsr<Cpu>, k: usize) -> f32 {
    coupling(filtered, k, 1.0).abs() as f32
}

/// The aggregate that a row is most strongly tied to, of the first `CANDIDATES`.
fn closest(filtered: &Bsr<Cpu>, cores: &[u32], row: usize) -> u32 {
    let mut candidates = [(NONE, 0.0); CANDIDATES];
    for k in filtered.pattern.range(row) {
        let aggregate = cores[filtered.pattern.columns[k] as usize];
        let place = candidates.iter_mut().find(|(candidate, _)| *candidate == aggregate || *candidate == NONE);
        if let Some(place) = place.filter(|_| aggregate != NONE) {
            *place = (aggregate, place.1 + tie(filtered, k));
        }
    }
    candidates.into_iter().fold(candidates[0], |best, next| if next.1 > best.1 { next } else { best }).0
}

pub fn aggregate(filtered: &Bsr<Cpu>) -> Result<(Vec<u32>, usize)> {
    let (graph, mut numbers, mut count) = (&*filtered.pattern, independent_set(filtered)?, 0);
    for state in &mut numbers {
        (*state, count) = if *state == ROOT { (count, count + 1) } else { (NONE, count) };
    }
    let cores = tabulate(graph.cols, |row| {
        if row >= graph.rows {
            return NONE;
        }
        let candidates = std::iter::once(row).chain(graph.row(row).iter().rev().map(|&column| column as usize));
        candidates.map(|row| numbers[row]).find(|&number| number != NONE).unwrap_or(NONE)
    })?;
    let joined = |row: usize| if cores[row] != NONE { cores[row] } else { closest(filtered, &cores, row) };
    Ok((tabulate(graph.rows, joined)?, count as usize))
}
