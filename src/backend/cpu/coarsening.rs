//! The twin of `cl/coarsening.cl` and `cl/modes.cl`.

use super::block::{product, with_edge};
use super::parallel::{Shared, each_block};
use super::rows::{Blocks, Square, squares, squares_mut};
use super::{Array, Cpu, aggregation};
use crate::Result;
use crate::backend::{Bsr, Coarsening, DEPENDENT, DOMINATED, Diagonal, Pattern, Shape, Side, Strength};
use crate::matrix::row_range;
use crate::parallel::map;

/// How strongly a block ties two rows: for scalars, how far it opposes the diagonal, whose sign is `sign`.
#[inline(always)]
pub(super) fn coupling(block: &[f64], sign: f64) -> f64 {
    match block {
        [value] => -sign * value,
        _ => block.iter().map(|entry| entry * entry).sum::<f64>().sqrt(),
    }
}

/// Fills the weights of a row's connections, and gives the strongest: zero if the row is to stay out of the coarse
/// levels. The diagonal's weight is zero.
#[inline(always)]
fn weigh_row<const N: usize>(a: Blocks<N>, strength: Strength, row: usize, weights: &mut [f32]) -> f32 {
    if weights.len() > strength.longest {
        return 0.0;
    }
    let tie = |block: Option<&Square<N>>, sign| block.map_or(0.0, |block| coupling(block.as_flattened(), sign));
    let diagonal = tie(a.get(row, row), -1.0);
    let (sign, mut total, mut strongest) = (if diagonal < 0.0 { -1.0 } else { 1.0 }, 0.0, 0.0);
    for ((column, block), weight) in a.entries(row).zip(weights) {
        let unless_diagonal = |tie: f64| f64::from_bits(tie.to_bits() & u64::from(column != row).wrapping_neg());
        let own = unless_diagonal(tie(Some(block), sign));
        *weight =
            if strength.symmetric { own } else { (own + unless_diagonal(tie(a.get(column, row), sign))) / 2.0 } as f32;
        total += own.abs();
        strongest = if *weight > strongest { *weight } else { strongest };
    }
    if total <= DOMINATED * diagonal.abs() { 0.0 } else { strongest }
}

/// The strong connections and the diagonal.
fn strong_graph<const N: usize>(a: &Bsr<Cpu>, strength: Strength) -> Result<Pattern<Cpu>> {
    let (pattern, blocks, mut strongest) = (&*a.pattern, Blocks::<N>::of(a), Array::new(a.pattern.rows)?);
    let shared = Shared::new(&mut strongest);
    // SAFETY: each row is visited once.
    let weights =
        pattern.values(1, |row, out| unsafe { shared.part_mut(row, 1)[0] = weigh_row(blocks, strength, row, out) })?;
    let (strongest, weights) = (&pattern.extended(&Cpu, strongest)?[..], &weights[..]);
    let threshold = f64::from(strength.threshold);
    Pattern::build((pattern.rows, pattern.cols), |row, columns| {
        let (own, first, range) = (f64::from(strongest[row]), columns.len(), row_range(blocks.starts, row));
        let all = if own > 0.0 { &blocks.columns[range.clone()] } else { &[] };
        columns.extend_from_slice(all);
        let (kept, mut count, mut has_diagonal) = (&mut columns[first..], 0, false);
        // Without a branch, since strong and weak alternate with no rhythm.
        for (&column, &weight) in all.iter().zip(&weights[range]) {
            let (weight, other) = (f64::from(weight), f64::from(strongest[column as usize]));
            let enough =
                (weight >= own) | (weight >= other) | (weight * weight >= threshold * threshold * (own * other));
            kept[count] = column;
            count += usize::from((weight > 0.0) & (other > 0.0) & enough | (column as usize == row));
            has_diagonal |= column as usize == row;
        }
        let place = (!has_diagonal).then(|| first + kept[..count].partition_point(|&column| (column as usize) < row));
        columns.truncate(first + count);
        if let Some(place) = place {
            columns.insert(place, row as u32);
        }
    })
}

fn bounded_inverse<const N: usize>(a: &Bsr<Cpu>, inverse: &[f64], out: &mut [f64]) {
    let (a, inverse) = (Blocks::<N>::of(a), squares::<N>(inverse));
    each_block(out, N * N, |row, out| {
        let (pivot, mut own, mut others) = (&inverse[row], [0.0; N], [0.0; N]);
        for (column, block) in a.entries(row) {
            let sums = product(pivot, block).map(|line| line.iter().fold(0.0, |sum, entry| sum + entry.abs()));
            let on_diagonal = u64::from(column == row).wrapping_neg();
            for i in 0..N {
                own[i] += f64::from_bits(sums[i].to_bits() & on_diagonal);
                others[i] += f64::from_bits(sums[i].to_bits() & !on_diagonal);
            }
        }
        let bound = (0..N).map(|i| own[i] + own[i].max(others[i])).fold(0.0, f64::max);
        squares_mut(out)[0] = pivot.map(|line| line.map(|entry| if bound > 0.0 { entry / bound } else { 0.0 }));
    });
}

fn filtered_values<const N: usize>(a: &Bsr<Cpu>, graph: &Pattern<Cpu>) -> Result<Array<f64>> {
    let a = Blocks::<N>::of(a);
    graph.values(N * N, |row, out| {
        let (strong, out, mut lumped, mut next) = (graph.row(row), squares_mut::<N>(out), [[0.0; N]; N], 0);
        let diagonal = strong.iter().filter(|&&column| (column as usize) < row).count();
        for (column, block) in a.entries(row).take_while(|_| strong.len() > 1) {
            // Without a branch: a weak block is written where the next strong one, or the diagonal, will be.
            next += usize::from(next == diagonal);
            let place = if next < strong.len() { next } else { diagonal };
            let is_strong = (strong[place] as usize == column) & (column != row);
            out[place] = *block;
            next += usize::from(is_strong);
            for (sum, entry) in lumped.as_flattened_mut().iter_mut().zip(block.as_flattened()) {
                *sum += f64::from_bits(entry.to_bits() & u64::from(!is_strong).wrapping_neg());
            }
        }
        out[diagonal] = lumped;
    })
}

fn jacobi_values<const N: usize>(a: &Bsr<Cpu>, inverse: &[f64], omega: f64, side: Side) -> Result<Array<f64>> {
    let (blocks, inverse) = (Blocks::<N>::of(a), squares::<N>(inverse));
    a.pattern.values(N * N, |row, out| {
        for ((column, block), out) in blocks.entries(row).zip(squares_mut::<N>(out)) {
            let step =
                if side == Side::Left { product(&inverse[row], block) } else { product(block, &inverse[column]) };
            let unit = f64::from(column == row);
            *out =
                std::array::from_fn(|i| std::array::from_fn(|j| if i == j { unit } else { 0.0 } - omega * step[i][j]));
        }
    })
}

/// Modified Gram-Schmidt on the `cols` columns of `q`. A column that the earlier ones already span becomes zero.
fn gram_schmidt(q: &mut [f64], r: &mut [f64], cols: usize) {
    for j in 0..cols {
        for i in 0..j {
            let share: f64 = q.chunks(cols).map(|line| line[i] * line[j]).sum();
            q.chunks_mut(cols).for_each(|line| line[j] -= share * line[i]);
            r[i * cols + j] = share;
        }
        let removed: f64 = (0..j).map(|i| r[i * cols + j].powi(2)).sum();
        let rest: f64 = q.chunks(cols).map(|line| line[j] * line[j]).sum();
        let norm = if rest > DEPENDENT * DEPENDENT * removed { rest.sqrt() } else { 0.0 };
        r[j * cols + j] = norm;
        q.chunks_mut(cols).for_each(|line| line[j] = if norm > 0.0 { line[j] / norm } else { 0.0 });
    }
}

impl Coarsening for Cpu {
    fn strong_graph(&self, a: &Bsr<Self>, strength: Strength) -> Result<Pattern<Self>> {
        with_edge!(a.shape.rows, strong_graph(a, strength))
    }

    fn filtered_values(&self, a: &Bsr<Self>, graph: &Pattern<Self>) -> Result<Array<f64>> {
        with_edge!(a.shape.rows, filtered_values(a, graph))
    }

    fn aggregate(&self, filtered: &Bsr<Self>) -> Result<(Array<u32>, usize)> {
        aggregation::aggregate(filtered)
    }

    fn bounded_inverse(&self, a: &Bsr<Self>, inverse: &Diagonal<Self>) -> Result<Diagonal<Self>> {
        let mut values = Array::new(inverse.values.len())?;
        with_edge!(inverse.edge, bounded_inverse(a, &inverse.values, &mut values));
        Ok(Diagonal { edge: inverse.edge, values })
    }

    fn jacobi_values(&self, a: &Bsr<Self>, inverse: &Diagonal<Self>, omega: f64, side: Side) -> Result<Array<f64>> {
        with_edge!(inverse.edge, jacobi_values(a, &inverse.values, omega, side))
    }

    fn identity_blocks(&self, count: usize, edge: usize) -> Result<Array<f64>> {
        Ok((0..edge * edge).map(|e| f64::from(e % (edge + 1) == 0)).collect::<Vec<_>>().repeat(count).into())
    }

    fn orthonormalise(
        &self,
        tentative: &Pattern<Self>,
        members: &Pattern<Self>,
        modes: &Array<f64>,
        shape: Shape,
    ) -> Result<[Array<f64>; 2]> {
        let (area, mut r) = (shape.area(), Array::<f64>::zeros(members.rows * shape.cols * shape.cols)?);
        let by_aggregate = map(r.chunks_mut(shape.cols * shape.cols).enumerate(), |(aggregate, r)| {
            let mut q: Vec<f64> =
                members.row(aggregate).iter().flat_map(|&row| &modes[row as usize * area..][..area]).copied().collect();
            gram_schmidt(&mut q, r, shape.cols);
            q
        });
        let q = tentative.values(area, |row, out| {
            if let Some(&aggregate) = tentative.row(row).first() {
                let place = members.row(aggregate as usize).partition_point(|&member| (member as usize) < row);
                out.copy_from_slice(&by_aggregate[aggregate as usize][place * area..][..area]);
            }
        })?;
        Ok([q, r])
    }
}
