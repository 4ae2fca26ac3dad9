//! The twin of `cl/recurrences.cl`.

use std::ops::Range;

use multiversion::multiversion;

use super::parallel::{CHUNK, each_chunk, total};
use super::vectors::{add_scaled, dot};
use super::{Array, Cpu};
use crate::Result;
use crate::backend::{
    Diagonals, Folded, ORTHOGONAL, Preconditioned, RECENT, Recurrences, Scalars, Stabilised, State, Step,
};
use crate::parallel::{map, map_pieces, pieces};

impl Scalars {
    fn check(&mut self, plain: f64, scaled: f64) {
        self.iteration += 1;
        self.residual = if (plain + scaled).is_nan() { f64::INFINITY } else { plain.max(scaled).sqrt() };
        self.recent[self.iteration as usize % RECENT] = self.residual as f32;
        if self.residual <= self.milestone / 2.0 {
            (self.milestone, self.milestone_at) = (self.residual, self.iteration);
        }
        if self.residual <= self.target {
            self.status = Self::CONVERGED;
        } else if self.residual.is_infinite() {
            self.status = Self::NOT_FINITE;
        }
    }

    fn conjugate(&mut self, rho: f64) {
        self.beta = if self.rho != 0.0 { rho / self.rho } else { 0.0 };
        self.rho = rho;
        if rho == 0.0 {
            self.status = Self::BREAKDOWN;
        }
    }

    fn take(&mut self, step: Step, sums: [f64; 4]) {
        let vanishes =
            |product: f64, square: f64, other_norm: f64| product.abs() <= ORTHOGONAL * square.sqrt() * other_norm;
        if step == Step::Shadow && self.status == Self::BREAKDOWN {
            self.status = Self::RUNNING;
        }
        if self.status != Self::RUNNING {
            return;
        }
        if matches!(step, Step::Check | Step::CheckConjugate | Step::CheckShadow) {
            self.check(sums[0], sums[1]);
        } else if !(sums[0] + sums[1]).is_finite() {
            self.status = Self::NOT_FINITE;
        }
        match step {
            _ if self.status != Self::RUNNING => {}
            Step::Check => {}
            Step::Conjugate => self.conjugate(sums[0]),
            Step::CheckConjugate => self.conjugate(sums[2]),
            Step::Curvature if sums[0] > 0.0 => self.alpha = self.rho / sums[0],
            Step::Curvature => self.status = Self::INDEFINITE,
            Step::Shadow => (self.rho, self.shadow_norm, self.beta) = (sums[0], sums[1].sqrt(), 0.0),
            Step::Alpha if vanishes(sums[0], sums[1], self.shadow_norm) => self.status = Self::BREAKDOWN,
            Step::Alpha => self.alpha = self.rho / sums[0],
            Step::Omega if sums[1] == 0.0 => self.omega = 0.0,
            // The best ω is zero, which would end the recurrence; any other one lets it go on.
            Step::Omega if vanishes(sums[0], sums[1], sums[2].sqrt()) => self.omega = (sums[2] / sums[1]).sqrt() / 2.0,
            Step::Omega => self.omega = sums[0] / sums[1],
            Step::CheckShadow if self.omega == 0.0 || vanishes(sums[2], sums[3], self.shadow_norm) => {
                self.status = Self::BREAKDOWN
            }
            Step::CheckShadow => (self.beta, self.rho) = (sums[2] / self.rho * (self.alpha / self.omega), sums[2]),
        }
    }
}

/// The sum of `term` over the elements of r and their weights, in several chains.
#[inline(always)]
fn paired_sum<W: Copy>(r: &[f64], weights: &[W], term: impl Fn(f64, W) -> f64) -> f64 {
    let ((r, r_rest), (weights, weights_rest)) = (r.as_chunks::<8>(), weights.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (r, weights) in r.iter().zip(weights) {
        (0..8).for_each(|lane| sums[lane] += term(r[lane], weights[lane]));
    }
    sums.iter().sum::<f64>() + r_rest.iter().zip(weights_rest).map(|(&r, &weight)| term(r, weight)).sum::<f64>()
}

fn diagonal_square(r: &[f64], d: &[f32]) -> f64 {
    paired_sum(r, d, |r, d| r * (f64::from(d) * r))
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn monitored(r: &[f64], weights: &[u32]) -> [f64; 2] {
    let square = |r: f64, bits: u32| (r * f64::from(f32::from_bits(bits))).powi(2);
    [
        paired_sum(r, weights, |r, both| square(r, both & 0xffff_0000)),
        paired_sum(r, weights, |r, both| square(r, both << 16)),
    ]
}

/// Unless the loop has stopped, lets `update` change each piece of x and r. The sums are the two squared weighted
/// norms of r, then the two that `update` returns.
pub(super) fn update_iterate(
    state: &mut State<Cpu>,
    update: impl Fn(Range<usize>, &mut [f64], &mut [f64]) -> [f64; 2] + Sync,
) {
    if state.scalars[0].status != Scalars::RUNNING {
        return;
    }
    let (n, weights) = (state.r.len(), &state.weights);
    let parts = pieces(n, CHUNK).zip(state.x.chunks_mut(CHUNK).zip(state.r.chunks_mut(CHUNK)));
    state.sums = total(map(parts, |(range, (x, r))| {
        let [c, d] = update(range.clone(), x, r);
        let [a, b] = monitored(r, &weights[range]);
        [a, b, c, d]
    }));
}

impl Recurrences for Cpu {
    fn step(&self, step: Step, state: &mut State<Self>) -> Result<()> {
        state.scalars[0].take(step, state.ranks.sums(state.sums));
        Ok(())
    }

    fn totals(&self, sums: &[f64; 4]) -> Result<Vec<f64>> {
        Ok(sums.to_vec())
    }

    fn dots(&self, v: &Array<f64>, w: &Array<f64>, sums: &mut [f64; 4]) -> Result<()> {
        *sums = total(map_pieces(v.len(), CHUNK, |range| {
            let (v, w) = (&v[range.clone()], &w[range]);
            [dot(v, w), dot(v, v), dot(w, w), 0.0]
        }));
        Ok(())
    }

    fn preconditioned_dot(&self, z: &Preconditioned<Self>, state: &mut State<Self>) -> Result<()> {
        let r = &state.r;
        let sums = map_pieces(r.len(), CHUNK, |range| match z {
            Preconditioned::Double(z) => dot(&z[range.clone()], &r[range]),
            Preconditioned::Single(z) => paired_sum(&r[range.clone()], &z[range], |r, z| r * f64::from(z)),
            Preconditioned::Diagonal(d) => diagonal_square(&r[range.clone()], &d[range]),
        });
        state.sums = [sums.iter().sum(), 0.0, 0.0, 0.0];
        Ok(())
    }

    fn extend_direction(&self, z: &Preconditioned<Self>, p: &mut Array<f64>, state: &State<Self>) -> Result<()> {
        let beta = state.scalars[0].beta;
        let extend = |p: &mut f64, z: f64| *p = z + if beta != 0.0 { beta * *p } else { 0.0 };
        each_chunk(p, |range, p| match z {
            Preconditioned::Double(z) => p.iter_mut().zip(&z[range]).for_each(|(p, &z)| extend(p, z)),
            Preconditioned::Single(z) => p.iter_mut().zip(&z[range]).for_each(|(p, &z)| extend(p, z.into())),
            Preconditioned::Diagonal(d) => {
                let z = d[range.clone()].iter().zip(&state.r[range]).map(|(&d, r)| f64::from(d) * r);
                p.iter_mut().zip(z).for_each(|(p, z)| extend(p, z));
            }
        });
        Ok(())
    }

    fn advance(&self, p: &Array<f64>, q: &Array<f64>, d: Option<&Array<f32>>, state: &mut State<Self>) -> Result<()> {
        let alpha = state.scalars[0].alpha;
        update_iterate(state, |range, x, r| {
            add_scaled(alpha, &p[range.clone()], x);
            add_scaled(-alpha, &q[range.clone()], r);
            [d.map_or(0.0, |d| diagonal_square(r, &d[range])), 0.0]
        });
        Ok(())
    }

    fn bend_direction(
        &self,
        v: &Array<f64>,
        p: &mut Array<f64>,
        folded: Folded<Self>,
        state: &State<Self>,
    ) -> Result<()> {
        let Scalars { beta, omega, .. } = state.scalars[0];
        each_chunk(p, |range, p| {
            for ((p, r), v) in p.iter_mut().zip(&state.r[range.clone()]).zip(&v[range]) {
                *p = r + if beta != 0.0 { beta * (*p - omega * v) } else { 0.0 };
            }
        });
        folded.map_or(Ok(()), |(d, z)| self.apply_points(d, p, z))
    }

    fn half_step(&self, v: &Array<f64>, folded: Folded<Self>, state: &mut State<Self>) -> Result<()> {
        let Scalars { alpha, status, .. } = state.scalars[0];
        if status != Scalars::RUNNING {
            return Ok(());
        }
        each_chunk(&mut state.r, |range, r| add_scaled(-alpha, &v[range], r));
        folded.map_or(Ok(()), |(d, z)| self.apply_points(d, &state.r, z))
    }

    fn full_step(&self, vectors: Stabilised<Self>, state: &mut State<Self>) -> Result<()> {
        let Scalars { alpha, omega, .. } = state.scalars[0];
        update_iterate(state, |range, x, r| {
            add_scaled(alpha, &vectors.direction[range.clone()], x);
            add_scaled(omega, &vectors.correction[range.clone()], x);
            add_scaled(-omega, &vectors.image[range.clone()], r);
            [dot(&vectors.shadow[range], r), dot(r, r)]
        });
        Ok(())
    }
}
