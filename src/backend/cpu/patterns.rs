//! The twin of `cl/patterns.cl` and `cl/product_pattern.cl`.

use std::ops::Range;

use super::block::with_edge;
use super::parallel::{split, tabulate};
use super::row_sums::Factor;
use super::{Array, Cpu, scramble, sparse_product};
use crate::Result;
use crate::backend::{CLUSTER, CLUSTER_REACH, NONE, Pattern, Patterns, Shape};
use crate::matrix::{inverse_order, row_range};
use crate::parallel::{map, pieces};

fn blocked<const N: usize>(a: &Pattern<Cpu>) -> Result<Pattern<Cpu>> {
    Pattern::build_with((a.rows.div_ceil(N), a.cols.div_ceil(N)), Vec::new, |blocks, row, columns| {
        let mut previous = &[][..];
        for own in (row * N..a.rows.min((row + 1) * N)).map(|i| a.row(i)) {
            if std::mem::replace(&mut previous, own) != own {
                blocks.extend(own.iter().map(|column| column / N as u32));
            }
        }
        // Several sorted runs, which this sort merges.
        blocks.sort();
        blocks.dedup();
        if let Err(place) = blocks.binary_search(&(row as u32)) {
            blocks.insert(place, row as u32);
        }
        columns.append(blocks);
    })
}

/// Visits the entries in some columns, row by row, with the column counted from the first.
#[inline(always)]
fn each_within(a: &Pattern<Cpu>, wanted: Range<usize>, mut visit: impl FnMut(usize, usize, usize)) {
    let (starts, all) = (&a.starts[..], &a.columns[..]);
    for row in 0..a.rows {
        let (range, columns) = (row_range(starts, row), &all[row_range(starts, row)]);
        let ends = columns.first().zip(columns.last());
        if ends.is_some_and(|(&first, &last)| (first as usize) < wanted.end && last as usize >= wanted.start) {
            for (k, column) in range.zip(columns.iter().map(|&column| (column as usize).wrapping_sub(wanted.start))) {
                if column < wanted.len() {
                    visit(row, k, column);
                }
            }
        }
    }
}

/// Columns in one part for each thread, since each part costs a look at every row.
fn column_parts(a: &Pattern<Cpu>, cols: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    pieces(cols, cols.div_ceil(rayon::current_num_threads().min(1 + a.entries() / 50_000)).max(1))
}

/// Fills `area` elements for each entry of the transpose, whose rows have these starts, from the row and the place of
/// the entry in A.
pub fn each_transposed<T: Send>(
    a: &Pattern<Cpu>,
    starts: &[u32],
    (out, area): (&mut [T], usize),
    fill: impl Fn(usize, usize, &mut [T]) + Sync,
) {
    let parts = column_parts(a, starts.len() - 1);
    let places = split(out, parts.clone().map(|part| (starts[part.end] - starts[part.start]) as usize * area));
    map(parts.zip(places), |(part, out)| {
        let mut next: Vec<u32> = starts[part.clone()].iter().map(|start| start - starts[part.start]).collect();
        each_within(a, part, |row, k, column| {
            fill(row, k, &mut out[next[column] as usize * area..][..area]);
            next[column] += 1;
        });
    });
}

impl Patterns for Cpu {
    fn blocked(&self, a: &Pattern<Self>, block: usize) -> Result<Pattern<Self>> {
        with_edge!(block, blocked(a))
    }

    fn columns_within(&self, a: &Pattern<Self>, wanted: Range<usize>) -> Result<Pattern<Self>> {
        Pattern::build((a.rows, wanted.end), |row, columns| {
            let from_the_end = a.row(row).iter().rev().take_while(|&&column| column as usize >= wanted.start).count();
            let tail = &a.row(row)[a.row(row).len() - from_the_end..];
            columns.extend(tail.iter().take_while(|&&column| (column as usize) < wanted.end));
        })
    }

    fn rows_reaching(&self, a: &Pattern<Self>, column: usize) -> Result<Vec<u32>> {
        let reaches = |&row: &u32| a.row(row as usize).last().is_some_and(|&last| last as usize >= column);
        Ok((0..a.rows as u32).filter(reaches).collect())
    }

    fn pattern_of_map(&self, map: &Array<u32>, cols: usize) -> Result<Pattern<Self>> {
        Pattern::build((map.len(), cols), |row, columns| columns.extend((map[row] != NONE).then_some(map[row])))
    }

    fn transposed(&self, a: &Pattern<Self>) -> Result<Pattern<Self>> {
        let (mut lengths, parts) = (Array::<u32>::zeros(a.cols + 1)?, column_parts(a, a.cols));
        let counts = split(&mut lengths[1..], parts.clone().map(|part| part.len()));
        map(parts.zip(counts), |(part, counts)| each_within(a, part, |_, _, column| counts[column] += 1));
        let mut to = Pattern::with_lengths(lengths, a.rows, Array::new(a.entries())?);
        each_transposed(a, &to.starts, (&mut to.columns, 1), |row, _, out| out[0] = row as u32);
        Ok(to)
    }

    fn permuted(&self, a: &Pattern<Self>, order: &Array<u32>) -> Result<Pattern<Self>> {
        let positions = inverse_order(order);
        Pattern::build((a.rows, a.cols), |row, columns| {
            let first = columns.len();
            a.prefetch_rows(&order[row..], (&[], 0));
            columns.extend(a.row(order[row] as usize).iter().map(|&column| positions[column as usize]));
            columns[first..].sort_unstable();
        })
    }

    fn product_pattern(
        &self,
        a: &Pattern<Self>,
        b: &Pattern<Self>,
        mask: Option<&Array<u32>>,
        limit: usize,
    ) -> Result<Option<Pattern<Self>>> {
        let factors = [a, b].map(|pattern| Factor { pattern, shape: Shape::square(0), values: &[], below: None });
        let wanted = |row: usize| mask.is_none_or(|mask| mask[row] != NONE);
        Ok(sparse_product::product(&factors, &wanted, limit)?.map(|(pattern, _)| pattern))
    }

    fn clusters(&self, a: &Pattern<Self>) -> Result<Array<u32>> {
        grow_clusters(0..a.rows, CLUSTER, |row| a.row(row).iter().copied(), Ok)
    }
}

/// Labels every row with a cluster of about `size` neighbours. This caller works on the `own` rows, and `completed`
/// turns their labels into those of all.
pub fn grow_clusters<I: Iterator<Item = u32>>(
    own: Range<usize>,
    size: usize,
    neighbours: impl Fn(usize) -> I + Sync,
    completed: impl Fn(Array<u32>) -> Result<Array<u32>>,
) -> Result<Array<u32>> {
    let run = |row: usize| (row / size) as u32;
    let seed = |row: usize| if row % size == scramble(run(row)) as usize % size { run(row) } else { NONE };
    let mut labels = completed(tabulate(own.len(), |i| seed(own.start + i))?)?;
    for round in 1..=CLUSTER_REACH {
        let grown = |row: usize| {
            if labels[row] != NONE {
                return labels[row];
            }
            let first = neighbours(row).map(|other| labels[other as usize]).find(|&label| label != NONE);
            first.unwrap_or(if round == CLUSTER_REACH { run(row) } else { NONE })
        };
        labels = completed(tabulate(own.len(), |i| grown(own.start + i))?)?;
        if !labels.contains(&NONE) {
            break;
        }
    }
    Ok(labels)
}
