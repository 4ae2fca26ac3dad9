//! The twin of `cl/coarsening.cl` and `cl/modes.cl`.

use super::block::{add_product, with_edge};
use super::parallel::{each_block, tabulate};
use super::{Cpu, aggregation, zeroed};
use crate::Result;
use crate::backend::{Bsr, Coarsening, DEPENDENT, DOMINATED, Diagonal, Pattern, Shape, Side, Strength};
use crate::parallel::map;

/// How strongly block k ties two rows: for scalars, how far it opposes the diagonal, whose sign is `sign`.
#[inline(always)]
pub(super) fn coupling(a: &Bsr<Cpu>, k: usize, sign: f64) -> f64 {
    match a.shape.area() {
        1 => -sign * a.values[k],
        area => a.values[k * area..][..area].iter().map(|entry| entry * entry).sum::<f64>().sqrt(),
    }
}

/// Fills the weights of a row's connections. The diagonal's is zero, and all are if the row is to stay out of the
/// coarse levels.
fn weigh_row(a: &Bsr<Cpu>, strength: Strength, row: usize, weights: &mut [f32]) {
    if weights.len() > strength.longest {
        return;
    }
    let diagonal = a.pattern.find(row, row).map_or(0.0, |k| coupling(a, k, -1.0));
    let (sign, mut total) = (if diagonal < 0.0 { -1.0 } else { 1.0 }, 0.0);
    for ((k, &column), weight) in a.pattern.range(row).zip(a.pattern.row(row)).zip(weights.iter_mut()) {
        if column as usize != row {
            let own = coupling(a, k, sign);
            let mirrored = || a.pattern.find(column as usize, row).map_or(0.0, |mirror| coupling(a, mirror, sign));
            *weight = if strength.symmetric { own } else { (own + mirrored()) / 2.0 } as f32;
            total += own.abs();
        }
    }
    if total <= DOMINATED * diagonal.abs() {
        weights.fill(0.0);
    }
}

/// The strong connections and the diagonal.
fn strong_graph(a: &Bsr<Cpu>, strength: Strength) -> Result<Pattern<Cpu>> {
    let pattern = &*a.pattern;
    let weights = pattern.values(1, |row, weights| weigh_row(a, strength, row, weights))?;
    let strongest =
        tabulate(pattern.rows, |row| weights[pattern.range(row)].iter().fold(0.0, |most, &weight| weight.max(most)))?;
    let strongest = pattern.extended(&Cpu, strongest)?;
    let threshold = f64::from(strength.threshold);
    Pattern::build((pattern.rows, pattern.cols), |row, columns| {
        let (own, first) = (f64::from(strongest[row]), columns.len());
        for (&column, &weight) in pattern.row(row).iter().zip(&weights[pattern.range(row)]) {
            let (weight, other) = (f64::from(weight), f64::from(strongest[column as usize]));
            let enough = weight >= own.min(other) || weight * weight >= threshold * threshold * (own * other);
            if weight > 0.0 && other > 0.0 && enough {
                columns.push(column);
            }
        }
        columns.insert(first + columns[first..].partition_point(|&column| (column as usize) < row), row as u32);
    })
}

fn bound_row<const N: usize>(a: &Bsr<Cpu>, inverse: &[f64], row: usize, out: &mut [f64]) {
    let (pivot, mut own, mut others) = (&inverse[row * N * N..][..N * N], [0.0; N], [0.0; N]);
    for k in a.pattern.range(row) {
        let mut product = [[0.0; N]; N];
        add_product(1.0, pivot, &a.values[k * N * N..], product.as_flattened_mut(), Shape::square(N), N);
        let sums = if a.pattern.columns[k] as usize == row { &mut own } else { &mut others };
        *sums = std::array::from_fn(|i| sums[i] + product[i].iter().map(|entry| entry.abs()).sum::<f64>());
    }
    let bound = (0..N).map(|i| own[i] + own[i].max(others[i])).fold(0.0, f64::max);
    out.iter_mut().zip(pivot).for_each(|(out, entry)| *out = if bound > 0.0 { entry / bound } else { 0.0 });
}

fn filter_row<const N: usize>(a: &Bsr<Cpu>, strong: &[u32], row: usize, out: &mut [f64]) {
    let (diagonal, mut next) = (strong.partition_point(|&column| (column as usize) < row), 0);
    for k in a.pattern.range(row).filter(|_| strong.len() > 1) {
        next += usize::from(next == diagonal);
        let is_strong = strong.get(next) == Some(&a.pattern.columns[k]);
        let sum = &mut out[if is_strong { next } else { diagonal } * N * N..][..N * N];
        sum.iter_mut().zip(&a.values[k * N * N..]).for_each(|(sum, entry)| *sum += entry);
        next += usize::from(is_strong);
    }
}

fn jacobi_row<const N: usize>(a: &Bsr<Cpu>, inverse: &[f64], omega: f64, side: Side, row: usize, out: &mut [f64]) {
    let (shape, area) = (Shape::square(N), N * N);
    for (k, out) in a.pattern.range(row).zip(out.chunks_exact_mut(area)) {
        let (column, block) = (a.pattern.columns[k] as usize, &a.values[k * area..]);
        (0..N).for_each(|i| out[i * (N + 1)] = f64::from(column == row));
        match side {
            Side::Left => add_product(-omega, &inverse[row * area..], block, out, shape, N),
            Side::Right => add_product(-omega, block, &inverse[column * area..], out, shape, N),
        }
    }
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
        strong_graph(a, strength)
    }

    fn filtered_values(&self, a: &Bsr<Self>, graph: &Pattern<Self>) -> Result<Vec<f64>> {
        graph.values(a.shape.area(), |row, out| with_edge!(a.shape.rows, filter_row(a, graph.row(row), row, out)))
    }

    fn aggregate(&self, filtered: &Bsr<Self>) -> Result<(Vec<u32>, usize)> {
        aggregation::aggregate(filtered)
    }

    fn bounded_inverse(&self, a: &Bsr<Self>, inverse: &Diagonal<Self>) -> Result<Diagonal<Self>> {
        let mut values = zeroed(inverse.values.len())?;
        each_block(&mut values, a.shape.area(), |row, out| {
            with_edge!(inverse.edge, bound_row(a, &inverse.values, row, out))
        });
        Ok(Diagonal { edge: inverse.edge, values })
    }

    fn jacobi_values(&self, a: &Bsr<Self>, inverse: &Diagonal<Self>, omega: f64, side: Side) -> Result<Vec<f64>> {
        a.pattern.values(a.shape.area(), |row, out| {
            with_edge!(inverse.edge, jacobi_row(a, &inverse.values, omega, side, row, out))
        })
    }

    fn identity_blocks(&self, count: usize, edge: usize) -> Result<Vec<f64>> {
        Ok((0..edge * edge).map(|e| f64::from(e % (edge + 1) == 0)).collect::<Vec<_>>().repeat(count))
    }

    fn orthonormalise(
        &self,
        tentative: &Pattern<Self>,
        members: &Pattern<Self>,
        modes: &Vec<f64>,
        shape: Shape,
    ) -> Result<[Vec<f64>; 2]> {
        let (area, mut r) = (shape.area(), zeroed::<f64>(members.rows * shape.cols * shape.cols)?);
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
