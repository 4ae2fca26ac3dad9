//! Orders the rows of a triangular solve into stages that can each be worked on in parallel.

use super::colouring;
use crate::parallel::{map, map_pieces, pieces};

/// Where a row's entries lie.
#[inline(always)]
pub fn row_range(starts: &[u32], row: usize) -> std::ops::Range<usize> {
    starts[row] as usize..starts[row + 1] as usize
}

/// The position of each element of a permutation.
pub fn inverse_order(order: &[u32]) -> Vec<u32> {
    let mut positions = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&row, position)| positions[row as usize] = position);
    positions
}

/// An order of rows, cut into stages. A stage consists of runs of `run` rows; rows in different runs of a stage share
/// no entry, in either direction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// The row at each position; in order if absent.
    pub order: Option<Vec<u32>>,
    /// The position at which each stage starts, and the number of rows.
    pub starts: Vec<u32>,
    pub run: usize,
}

impl Schedule {
    /// The rows' own order, one after another.
    pub fn serial(rows: usize) -> Self {
        Self { order: None, starts: vec![0, rows as u32], run: rows }
    }

    /// Each row in the first stage after all its earlier neighbours. The factors are those of the rows' own order.
    pub fn levels(starts: &[u32], columns: &[u32]) -> Self {
        Self::levels_within(starts, columns, usize::MAX).expect("there is no limit")
    }

    /// The same, or nothing if that takes more than `limit` stages.
    pub fn levels_within(starts: &[u32], columns: &[u32], limit: usize) -> Option<Self> {
        let mut levels = vec![0_u32; starts.len() - 1];
        for row in 0..levels.len() {
            let own = &columns[row_range(starts, row)];
            let (earlier, later) = own.split_at(own.partition_point(|&column| (column as usize) < row));
            let level = earlier.iter().fold(levels[row], |level, &column| level.max(levels[column as usize] + 1));
            if level as usize >= limit {
                return None;
            }
            later.iter().for_each(|&column| levels[column as usize] = levels[column as usize].max(level + 1));
            levels[row] = level;
        }
        Some(Self::sorted(&levels, 1, levels.len()))
    }

    /// Each run of rows in a stage that holds no neighbour of it. The levels of the rows' own order are dealt round
    /// the first `cycle` stages, so a longer cycle keeps more of that order; with 1, a run takes the first stage it can.
    pub fn colours(starts: &[u32], columns: &[u32], run: usize, cycle: u32) -> Self {
        let rows = starts.len() - 1;
        let colours = if run == 1 {
            colouring::colours(rows, cycle, |row| &columns[row_range(starts, row)])
        } else {
            let touched = |own: usize| {
                let mut marks = vec![false; rows.div_ceil(run)];
                let entries = &columns[starts[own * run] as usize..starts[rows.min((own + 1) * run)] as usize];
                entries.iter().for_each(|column| marks[(column / run as u32) as usize] = true);
                (0..marks.len() as u32).filter(|&other| marks[other as usize]).collect()
            };
            let graph: Vec<Vec<u32>> = map(0..rows.div_ceil(run), touched);
            colouring::colours(graph.len(), cycle, |own| &graph[own])
        };
        Self::sorted(&colours, run, rows)
    }

    /// The number of stages.
    pub fn stages(&self) -> usize {
        self.starts.len() - 1
    }

    fn sorted(stage_of_run: &[u32], run: usize, rows: usize) -> Self {
        let rows_of = |own: usize| (own * run) as u32..rows.min((own + 1) * run) as u32;
        let stages = stage_of_run.iter().max().map_or(0, |last| *last as usize + 1);
        // Each piece counts its rows in every stage, so there are few pieces where there are many stages.
        let size = (256 * stages).max(1 << 16);
        let counts = map_pieces(stage_of_run.len(), size, |piece| {
            let mut counts = vec![0; stages];
            piece.for_each(|own| counts[stage_of_run[own] as usize] += rows_of(own).len());
            counts
        });
        let mut starts = vec![0];
        (0..stages)
            .for_each(|stage| starts.push(starts[stage] + counts.iter().map(|it| it[stage] as u32).sum::<u32>()));
        // Colours past the mask can leave a stage empty.
        starts.dedup();
        if stage_of_run.is_sorted() {
            return Self { order: None, starts, run };
        }
        let mut order = vec![0; rows];
        let (mut rest, mut places) = (order.as_mut_slice(), Vec::from_iter(counts.iter().map(|_| Vec::new())));
        for stage in 0..stages {
            for (places, counts) in places.iter_mut().zip(&counts) {
                places.push(rest.split_off_mut(..counts[stage]).expect("they add up to the rows").iter_mut());
            }
        }
        map(pieces(stage_of_run.len(), size).zip(places), |(piece, mut places)| {
            for own in piece {
                rows_of(own).zip(&mut places[stage_of_run[own] as usize]).for_each(|(row, place)| *place = row);
            }
        });
        Self { order: Some(order), starts, run }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::matrix::models::Model;
    use crate::matrix::testing::{entries, from_entries, seeded};

    #[test]
    fn grids_get_their_fewest_colours() {
        let a = Model::Poisson.build(7, 0).unwrap().matrix;
        assert_eq!(Schedule::colours(&a.proper_indptr(), a.indices(), 1, 1).stages(), 2);
        assert_eq!(Schedule::colours(&a.proper_indptr(), a.indices(), 1, 5).stages(), 5);
        assert_eq!(Schedule::levels_within(&a.proper_indptr(), a.indices(), 19).unwrap().stages(), 19);
        assert_eq!(Schedule::levels_within(&a.proper_indptr(), a.indices(), 18), None);
    }

    #[test]
    fn many_rows_keep_their_order_within_each_stage() {
        let stage_of_row: Vec<u32> = (0..200_000).map(|row| row % 7 % 5).collect();
        let mut expected: Vec<u32> = (0..200_000).collect();
        expected.sort_by_key(|&row| stage_of_row[row as usize]);
        assert_eq!(Schedule::sorted(&stage_of_row, 1, 200_000).order, Some(expected));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn runs_of_one_stage_never_touch(
            (n, pairs) in (1..100_usize).prop_flat_map(|n| (Just(n), prop::collection::vec((0..n, 0..n), 0..2 * n * n))),
            run in 1..5_usize,
            cycle in 1..=64_u32,
        ) {
            let a = from_entries(n, pairs.into_iter().map(|(i, j)| (i, j, 1.0)));
            let (starts, columns) = (a.proper_indptr(), a.indices());
            for (schedule, keeps_order) in [(Schedule::levels(&starts, columns), true), (Schedule::colours(&starts, columns, run, cycle), false)] {
                let positions = inverse_order(&schedule.order.clone().unwrap_or((0..n as u32).collect()));
                let place = |row: usize| {
                    let stage = schedule.starts.partition_point(|&start| start <= positions[row]) - 1;
                    (stage, (positions[row] - schedule.starts[stage]) as usize / schedule.run)
                };
                for (i, j, _) in entries(&a) {
                    prop_assert!(place(i).0 != place(j).0 || place(i).1 == place(j).1);
                    prop_assert!(!keeps_order || i.cmp(&j) == positions[i].cmp(&positions[j]));
                }
            }
        }
    }
}
