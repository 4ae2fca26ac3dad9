//! The twin of `cl/patterns.cl` and `cl/product_pattern.cl`.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::parallel::tabulate;
use super::{Cpu, scramble, zeroed};
use crate::Result;
use crate::backend::{CLUSTER, CLUSTER_REACH, NONE, Pattern, Patterns};
use crate::matrix::inverse_order;

/// Collects the distinct columns of one row after another.
struct Marks(Vec<u32>);

impl Marks {
    fn new(cols: usize) -> Self {
        Self(vec![0; cols])
    }

    /// Appends those of `columns` that are new to this row. It has no branch, since they repeat without a rhythm.
    #[inline(always)]
    fn add(&mut self, row: usize, columns: impl ExactSizeIterator<Item = u32>, to: &mut Vec<u32>) {
        let mut end = to.len();
        to.resize(end + columns.len(), 0);
        for column in columns {
            to[end] = column;
            end += usize::from(std::mem::replace(&mut self.0[column as usize], row as u32 + 1) != row as u32 + 1);
        }
        to.truncate(end);
    }
}

impl Patterns for Cpu {
    fn blocked(&self, a: &Pattern<Self>, block: usize) -> Result<Pattern<Self>> {
        let (rows, cols) = (a.rows.div_ceil(block), a.cols.div_ceil(block));
        Pattern::build_with(
            (rows, cols),
            || Marks::new(cols),
            |marks, row, columns| {
                let (first, mut previous) = (columns.len(), &[][..]);
                for own in (row * block..a.rows.min((row + 1) * block)).map(|i| a.row(i)) {
                    if std::mem::replace(&mut previous, own) != own {
                        marks.add(row, own.iter().map(|column| column / block as u32), columns);
                    }
                }
                marks.add(row, std::iter::once(row as u32), columns);
                columns[first..].sort_unstable();
            },
        )
    }

    fn columns_within(&self, a: &Pattern<Self>, wanted: Range<usize>) -> Result<Pattern<Self>> {
        Pattern::build((a.rows, wanted.end), |row, columns| {
            let from_the_end = a.row(row).iter().rev().take_while(|&&column| column as usize >= wanted.start).count();
            let tail = &a.row(row)[a.row(row).len() - from_the_end..];
            columns.extend(tail.iter().take_while(|&&column| (column as usize) < wanted.end));
        })
    }

    fn pattern_of_map(&self, map: &Vec<u32>, cols: usize) -> Result<Pattern<Self>> {
        Pattern::build((map.len(), cols), |row, columns| columns.extend((map[row] != NONE).then_some(map[row])))
    }

    fn transposed(&self, a: &Pattern<Self>) -> Result<Pattern<Self>> {
        let mut lengths = zeroed::<u32>(a.cols + 1)?;
        a.columns.iter().for_each(|&column| lengths[column as usize + 1] += 1);
        let mut to = Pattern::from_lengths(lengths, a.rows)?;
        let mut next = to.starts.clone();
        for row in 0..a.rows {
            for &column in a.row(row) {
                to.columns[next[column as usize] as usize] = row as u32;
                next[column as usize] += 1;
            }
        }
        Ok(to)
    }

    fn permuted(&self, a: &Pattern<Self>, order: &Vec<u32>) -> Result<Pattern<Self>> {
        let positions = inverse_order(order);
        Pattern::build((a.rows, a.cols), |row, columns| {
            let first = columns.len();
            columns.extend(a.row(order[row] as usize).iter().map(|&column| positions[column as usize]));
            columns[first..].sort_unstable();
        })
    }

    fn product_pattern(
        &self,
        a: &Pattern<Self>,
        b: &Pattern<Self>,
        mask: Option<&Vec<u32>>,
        limit: usize,
    ) -> Result<Option<Pattern<Self>>> {
        // Each thread reports its entries in lots, and all stop once there are too many.
        const LOT: usize = 1 << 16;
        let reported = AtomicUsize::new(0);
        let product = Pattern::build_with(
            (a.rows, b.cols),
            || (Marks::new(b.cols), 0),
            |(marks, own), row, columns| {
                if mask.is_some_and(|mask| mask[row] == NONE) || reported.load(Relaxed) > limit {
                    return;
                }
                let first = columns.len();
                for &middle in a.row(row) {
                    marks.add(row, b.row(middle as usize).iter().copied(), columns);
                }
                columns[first..].sort_unstable();
                *own += columns.len() - first;
                if *own >= LOT {
                    reported.fetch_add(std::mem::take(own), Relaxed);
                }
            },
        )?;
        Ok((product.entries() <= limit).then_some(product))
    }

    fn clusters(&self, a: &Pattern<Self>) -> Result<Vec<u32>> {
        grow_clusters(0..a.rows, CLUSTER, |row| a.row(row).iter().copied(), Ok)
    }
}

/// Labels every row with a cluster of about `size` neighbours. This caller works on the `own` rows, and `completed`
/// turns their labels into those of all.
pub fn grow_clusters<I: Iterator<Item = u32>>(
    own: Range<usize>,
    size: usize,
    neighbours: impl Fn(usize) -> I + Sync,
    completed: impl Fn(Vec<u32>) -> Result<Vec<u32>>,
) -> Result<Vec<u32>> {
    let run = |row: usize| (row / size) as u32;
    let seed = |row: usize| if row % size == scramble(run(row)) as usize % size { run(row) } else { NONE };
    let mut labels = completed(tabulate(own.len(), |i| seed(own.start + i))?)?;
    for round in 1..=CLUSTER_REACH {
        let grown = |row: usize| {
            let around = std::iter::once(row as u32).chain(std::iter::once(row).flat_map(&neighbours));
            let first = around.map(|other| labels[other as usize]).find(|&label| label != NONE);
            first.unwrap_or(if round == CLUSTER_REACH { run(row) } else { NONE })
        };
        labels = completed(tabulate(own.len(), |i| grown(own.start + i))?)?;
    }
    Ok(labels)
}
