//! What a sample of rows tells about a matrix: whether it is a reservoir Jacobian, and how it is numbered and coupled.

use super::hash::hash;
use super::{Csr, MAX_BLOCK, row_range};

const SAMPLE: usize = 256;
/// Entries looked at in one row.
const REACH: usize = 1024;
/// A hub is a row this many times as long as the mean one.
pub const HUB: usize = 100;

fn sample(count: usize) -> impl Iterator<Item = usize> {
    (0..SAMPLE.min(count)).map(move |draw| if count <= SAMPLE { draw } else { hash(1, draw as u64) as usize % count })
}

fn row_entries(matrix: &Csr, row: usize) -> impl Iterator<Item = (usize, f64)> {
    let range = row_range(matrix.indptr().raw_storage(), row);
    matrix.indices()[range.clone()]
        .iter()
        .zip(&matrix.data()[range])
        .take(REACH)
        .map(|(&column, &value)| (column as usize, value))
}

/// Which unknown of each block is most like a pressure, and the share of the sampled block rows that say so.
///
/// Pressure drives flow by its differences, so its coefficients in a row nearly cancel; saturations are upwinded and
/// stored, so theirs do not.
pub fn pressure_vote(matrix: &Csr, block: usize) -> (usize, f64) {
    let (mut votes, mut voters) = ([0; MAX_BLOCK], 0);
    for cell in sample(matrix.rows() / block) {
        let (mut net, mut gross) = ([0.0; MAX_BLOCK], [0.0; MAX_BLOCK]);
        for row in cell * block..(cell + 1) * block {
            let mut sums = [0.0; MAX_BLOCK];
            for (column, value) in row_entries(matrix, row) {
                sums[column % block] += value;
                gross[column % block] += value.abs();
            }
            net.iter_mut().zip(sums).for_each(|(net, sum)| *net += f64::abs(sum));
        }
        let imbalance = |unknown: usize| if gross[unknown] > 0.0 { net[unknown] / gross[unknown] } else { 1.0 };
        let best = (0..block).min_by(|&a, &b| imbalance(a).total_cmp(&imbalance(b))).unwrap_or(0);
        // An inactive cell has nothing but its diagonal, and no opinion.
        if imbalance(best) < 1.0 {
            voters += 1;
            // In a flow of momentum or in elasticity several unknowns cancel; in a reservoir at most temperature too.
            let unbalanced = (0..block).filter(|&other| imbalance(other) > (2.0 * imbalance(best)).max(0.005)).count();
            votes[best] += usize::from(unbalanced + 1 + usize::from(block > 3) >= block);
        }
    }
    let winner = (0..block).rev().max_by_key(|&unknown| votes[unknown]).unwrap_or(0);
    (winner, votes[winner] as f64 / f64::from(voters.max(1)))
}

/// Whether most entries read a part of x that the block row before did not come near, so that products miss the cache.
pub fn is_scattered(matrix: &Csr, block: usize) -> bool {
    let (mut near, mut all, distance) = (0, 0, 64 * block);
    for row in sample(matrix.rows() - block.min(matrix.rows())) {
        let before = &matrix.indices()[row_range(matrix.indptr().raw_storage(), row)];
        for (column, _) in row_entries(matrix, row + block) {
            let next = before.partition_point(|&other| other as usize + distance < column);
            near += usize::from(before.get(next).is_some_and(|&other| other as usize <= column + distance));
            all += 1;
        }
    }
    2 * near < all
}

/// About how many steps along entries lead from the first unknown to the last: for a grid, the cells along an edge.
/// Steps through a hub do not count, since one unknown carries too little.
pub fn depth(matrix: &Csr) -> usize {
    let row = |row: usize| &matrix.indices()[row_range(matrix.indptr().raw_storage(), row)];
    // A rank's share of the rows does not tell how long the others are.
    let is_whole = matrix.rows() == matrix.cols();
    let is_plain = |&&column: &&u32| !is_whole || row(column as usize).len() <= HUB * matrix.nnz() / matrix.rows();
    let width = |own| {
        let mut columns = row(own).iter().filter(is_plain);
        columns.next().zip(columns.next_back()).map(|(first, last)| (last - first) as usize)
    };
    let mut widths: Vec<_> = sample(matrix.rows()).filter_map(width).collect();
    widths.sort_unstable();
    widths.get(widths.len() / 2).map_or(0, |median| 2 * matrix.cols() / median)
}

/// The mean share of a row's couplings that is not in the strongest on each side of its diagonal. Where it is small,
/// the unknowns form lines, which ILU0 solves exactly.
pub fn across_lines(matrix: &Csr) -> f64 {
    let share = |row: usize| {
        let (mut all, mut strongest) = (0.0, [0.0; 2]);
        for (column, value) in row_entries(matrix, row).filter(|entry| entry.0 != row) {
            let side = &mut strongest[usize::from(column > row)];
            (all, *side) = (all + value.abs(), value.abs().max(*side));
        }
        (all > 0.0).then(|| 1.0 - (strongest[0] + strongest[1]) / all)
    };
    let shares: Vec<_> = sample(matrix.rows()).filter_map(share).collect();
    (shares.iter().sum::<f64>() / shares.len().max(1) as f64).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::models::Model;
    use crate::matrix::testing::from_entries;

    #[test]
    fn only_the_reservoir_has_a_pressure() {
        let vote = |model: Model| pressure_vote(&model.build(12, 3).unwrap().matrix, 3);
        assert!(matches!(vote(Model::Reservoir), (1, share) if share > 0.9));
        assert!(vote(Model::Elasticity).1 < 0.6);
    }

    #[test]
    fn a_cube_is_as_deep_as_its_edge() {
        assert_eq!(depth(&Model::Poisson.build(30, 0).unwrap().matrix), 30);
        assert_eq!(depth(&Csr::eye(30)), 0);
    }

    #[test]
    fn a_hub_is_no_short_cut() {
        let chain = (1..1000).flat_map(|i| [(i - 1, i, -1.0), (i, i, 3.0), (i, i - 1, -1.0)]);
        let ties = (0..1000).flat_map(|i| [(i, 1000, -1.0), (1000, i, -1.0)]);
        assert_eq!(depth(&from_entries(1001, chain.chain(ties).collect::<Vec<_>>())), 1001);
    }

    #[test]
    fn lines_hold_the_strongest_coupling_on_each_side() {
        let middle = [(2, 0, -1.0), (2, 1, -9.0), (2, 2, 50.0), (2, 3, -1.0), (2, 4, 9.0)];
        assert!((across_lines(&from_entries(5, middle.to_vec())) - 0.1).abs() < 1e-15);
        assert!(across_lines(&Model::Poisson.build(30, 0).unwrap().matrix) > 0.6);
    }

    #[test]
    fn only_random_numbering_is_scattered() {
        assert!(is_scattered(&Model::Unstructured.build(30, 0).unwrap().matrix, 1));
        assert!(!is_scattered(&Model::Poisson.build(30, 0).unwrap().matrix, 1));
        assert!(!is_scattered(&Model::Elasticity.build(10, 0).unwrap().matrix, 3));
    }
}
