//! Saad's ILUT: Gaussian elimination by rows that keeps only the largest entries of each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Fill;
use crate::matrix::{Csr, MAX_ENTRIES};

/// A pivot below this share of the matrix's row is only what rounding left of a cancellation.
const CANCELLED: f64 = 1e-14;

/// A pivot below this share of its row of U would swamp the rows that it eliminates.
const UNSTABLE: f64 = 1e-8;

/// L and U in one matrix, from the (column, value) of each row of a square matrix, in any order.
pub(super) fn ilut(rows: impl ExactSizeIterator<Item = impl Iterator<Item = (usize, f64)>>, fill: Fill) -> Csr {
    let n = rows.len();
    let mut lu = Rows { starts: vec![0], ..Rows::default() };
    let mut work = WorkRow { values: vec![0.0; n], owner: vec![u32::MAX; n], ..WorkRow::default() };
    let (mut lower, mut upper) = (Largest::default(), Largest::default());
    for (i, row) in rows.enumerate() {
        work.begin(i as u32);
        let (mut length, mut sum, mut largest) = (0usize, 0.0, 0f64);
        for (column, value) in row {
            work.add(column as u32, value);
            (length, sum, largest) = (length + 1, sum + value.abs(), largest.max(value.abs()));
        }
        let room = (MAX_ENTRIES - lu.values.len() - (n - i)) / 2;
        let (keep, floor) = (length.saturating_add(fill.extra).min(room), fill.drop * sum / length.max(1) as f64);

        lower.begin(keep, floor);
        while let Some(Reverse(k)) = work.left.pop() {
            let pivot = lu.pivots[k as usize];
            let multiplier = work.values[k as usize] / lu.values[pivot.at];
            work.values[k as usize] = multiplier;
            // A multiplier that will not be kept is not used either, which stops fill from running along the band.
            if lower.offer(k, multiplier.abs() * pivot.largest_in_row) {
                let rest = pivot.at + 1..lu.starts[k as usize + 1] as usize;
                for (&column, &value) in lu.columns[rest.clone()].iter().zip(&lu.values[rest]) {
                    work.add(column, -multiplier * value);
                }
            }
        }
        upper.begin(keep, floor);
        for &column in &work.right {
            upper.offer(column, work.values[column as usize].abs());
        }

        let beside = upper.largest();
        let pivot = safe_pivot(work.values[i], largest, beside);
        lu.append(&mut lower, &work.values);
        lu.pivots.push(Pivot { at: lu.values.len(), largest_in_row: beside.max(pivot.abs()) });
        lu.columns.push(i as u32);
        lu.values.push(pivot);
        lu.append(&mut upper, &work.values);
        lu.starts.push(lu.values.len() as u32);
    }
    Csr::new((n, n), lu.starts, lu.columns, lu.values)
}

/// `pivot` if it can be divided by, given the largest entries of the matrix's row and of the rest of U's.
fn safe_pivot(pivot: f64, in_matrix: f64, in_u: f64) -> f64 {
    if pivot.is_normal() && pivot.abs() > (CANCELLED * in_matrix).max(UNSTABLE * in_u) {
        return pivot;
    }
    // Any replacement is a change of rank one, which costs GMRES one step. A large one amplifies nothing.
    let size = in_matrix.max(in_u);
    if size.is_normal() { size } else { 1.0 }
}

/// The finished rows of L and U.
#[derive(Default)]
struct Rows {
    starts: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
    pivots: Vec<Pivot>,
}

#[derive(Clone, Copy)]
struct Pivot {
    at: usize,
    /// Of U. Times a multiplier, it is the most that the elimination changes an entry by.
    largest_in_row: f64,
}

impl Rows {
    fn append(&mut self, chosen: &mut Largest, values: &[f64]) {
        let first = self.columns.len();
        self.columns.extend(chosen.heap.drain().map(|Reverse((_, column))| column));
        self.columns[first..].sort_unstable();
        self.values.extend(self.columns[first..].iter().map(|&column| values[column as usize]));
    }
}

/// The row under elimination, spread over a dense array.
#[derive(Default)]
struct WorkRow {
    row: u32,
    values: Vec<f64>,
    /// The row that last wrote each value, which saves clearing them.
    owner: Vec<u32>,
    /// The columns before the diagonal that are still to be eliminated.
    left: BinaryHeap<Reverse<u32>>,
    /// The columns after the diagonal.
    right: Vec<u32>,
}

impl WorkRow {
    fn begin(&mut self, row: u32) {
        self.row = row;
        self.right.clear();
        (self.owner[row as usize], self.values[row as usize]) = (row, 0.0);
    }

    fn add(&mut self, column: u32, value: f64) {
        let at = column as usize;
        if self.owner[at] == self.row {
            self.values[at] += value;
        } else {
            (self.owner[at], self.values[at]) = (self.row, value);
            if column < self.row { self.left.push(Reverse(column)) } else { self.right.push(column) }
        }
    }
}

/// The columns of largest magnitude among those offered.
#[derive(Default)]
struct Largest {
    keep: usize,
    floor: f64,
    /// The bits of a magnitude sort as it does.
    heap: BinaryHeap<Reverse<(u64, u32)>>,
}

impl Largest {
    fn begin(&mut self, keep: usize, floor: f64) {
        (self.keep, self.floor) = (keep, floor);
    }

    /// Whether the column is kept for now. One that has overflowed never is.
    fn offer(&mut self, column: u32, magnitude: f64) -> bool {
        if !magnitude.is_finite() || magnitude <= self.floor {
            return false;
        }
        let entry = Reverse((magnitude.to_bits(), column));
        if self.heap.len() < self.keep {
            self.heap.push(entry);
            return true;
        }
        let beaten = self.heap.peek_mut().filter(|smallest| smallest.0.0 < magnitude.to_bits());
        beaten.map(|mut smallest| *smallest = entry).is_some()
    }

    fn largest(&self) -> f64 {
        f64::from_bits(self.heap.iter().map(|Reverse((bits, _))| *bits).max().unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::nonzeros;
    use super::super::tests::{EXACT, RECIPE, matrices, seeded};
    use super::*;
    use crate::matrix::models::Model;
    use crate::matrix::testing::{entries, from_entries};

    fn factors(a: &Csr, fill: Fill) -> Csr {
        ilut((0..a.rows()).map(|row| nonzeros(a, row)), fill)
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn without_dropping_the_product_is_the_matrix(off_diagonal in matrices(20, 1.0)) {
            let n = off_diagonal.rows();
            let a = from_entries(n, entries(&off_diagonal).chain((0..n).map(|i| (i, i, 100.0))));
            let lu = factors(&a, EXACT);
            let l = from_entries(n, entries(&lu).filter(|(i, j, _)| j < i).chain((0..n).map(|i| (i, i, 1.0))));
            let u = from_entries(n, entries(&lu).filter(|(i, j, _)| j >= i));
            prop_assert!((&(&l * &u) - &a).data().iter().all(|error| error.abs() < 1e-11));
        }
    }

    #[test]
    fn rows_keep_to_their_allowance() {
        let a = Model::Poisson.build(6, 0).unwrap().matrix;
        let lu = factors(&a, Fill { drop: 0.0, extra: 2 });
        for i in 0..a.rows() {
            let side = |before: bool| nonzeros(&lu, i).filter(|&(j, _)| j != i && (j < i) == before).count();
            assert!(side(true).max(side(false)) <= nonzeros(&a, i).count() + 2);
        }
        assert!(factors(&a, RECIPE).nnz() < factors(&a, Fill { drop: 0.0, ..RECIPE }).nnz());
    }

    #[test]
    fn the_scale_of_a_row_does_not_change_what_is_dropped() {
        let a = Model::Convection.build(5, 0).unwrap().matrix;
        let scaled = from_entries(125, entries(&a).map(|(i, j, v)| (i, j, v * 2f64.powi(i as i32 % 3 * 200 - 500))));
        assert_eq!(factors(&a, RECIPE).indices(), factors(&scaled, RECIPE).indices());
    }

    #[test]
    fn a_cancelled_pivot_takes_the_size_of_its_row() {
        let a = from_entries(2, [(0, 0, 1e-80), (0, 1, 2e-80), (1, 0, 2e-80), (1, 1, 4e-80)]);
        assert_eq!(factors(&a, EXACT).get(1, 1), Some(&4e-80));
    }
}
