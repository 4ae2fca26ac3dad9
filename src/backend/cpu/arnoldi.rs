//! The twin of `cl/gmres.cl`.

use super::parallel::{CHUNK, each_chunk};
use super::recurrences::update_iterate;
use super::vectors::{add_scaled, dot};
use super::{Array, Cpu};
use crate::Result;
use crate::backend::{Arnoldi, Basis, CANCELLED, Hessenberg, Memory, Scalars, State, Vectors};
use crate::parallel::map_pieces;

/// y += sign·Σcₖvₖ, for vectors that lie end to end.
fn add_combination(sign: f64, coefficients: &[f64], vectors: &[f64], y: &mut [f64]) {
    let n = y.len();
    each_chunk(y, |range, y| {
        vectors.chunks(n).zip(coefficients).for_each(|(v, c)| add_scaled(sign * c, &v[range.clone()], y))
    });
}

impl Hessenberg {
    /// Rotates column `last`, below which stands `norm`, and sets the recurrence for r; or sets the status.
    fn rotate(&mut self, last: usize, norm: f64, s: &mut Scalars) {
        let column = &mut self.columns[last];
        let (mut lower, mut size) = (column[0], norm);
        for i in 0..last {
            let next = column[i + 1];
            column[i] = self.cosines[i] * lower + self.sines[i] * next;
            lower = self.cosines[i] * next - self.sines[i] * lower;
            size = size.max(column[i].abs());
        }
        let length = lower.hypot(norm);
        if !length.is_finite() || length <= CANCELLED * size {
            s.status = if length.is_finite() { Scalars::BREAKDOWN } else { Scalars::NOT_FINITE };
            return;
        }
        let (cosine, sine) = (lower / length, norm / length);
        (self.cosines[last], self.sines[last], column[last]) = (cosine, sine, length);
        self.rhs[last + 1] = -sine * self.rhs[last];
        self.rhs[last] *= cosine;
        (s.columns, s.beta, s.alpha) = (last as u32 + 1, sine * sine, cosine * self.rhs[last + 1]);
    }
}

impl Arnoldi for Cpu {
    fn orthogonalise(
        &self,
        basis: &mut Basis<Self>,
        count: usize,
        first: bool,
        w: &mut Array<f64>,
        state: &mut State<Self>,
    ) -> Result<()> {
        if state.scalars[0].status != Scalars::RUNNING {
            return Ok(());
        }
        let (n, h) = (w.len(), &mut basis.hessenberg[0]);
        let pieces = map_pieces(n, CHUNK, |range| {
            basis.vectors.chunks(n).take(count).map(|v| dot(&v[range.clone()], &w[range.clone()])).collect::<Vec<_>>()
        });
        (0..count).for_each(|k| h.combination[k] = pieces.iter().map(|piece| piece[k]).sum());
        state.ranks.add_up(&mut h.combination[..count]);
        for (k, entry) in h.columns[count - 1][..count].iter_mut().enumerate() {
            *entry = h.combination[k] + if first { 0.0 } else { *entry };
        }
        add_combination(-1.0, &h.combination[..count], &basis.vectors, w);
        state.sums = [self.square_sum(w)?, 0.0, 0.0, 0.0];
        Ok(())
    }

    fn append(&self, basis: &mut Basis<Self>, count: usize, w: &mut Array<f64>, state: &mut State<Self>) -> Result<()> {
        let (s, h) = (&mut state.scalars[0], &mut basis.hessenberg[0]);
        let norm = state.ranks.sums([state.sums[0]])[0].sqrt();
        if count == 0 {
            (s.columns, s.beta, s.alpha, h.rhs[0]) = (0, 1.0, 0.0, norm);
        } else if s.status == Scalars::RUNNING {
            h.rotate(count - 1, norm, s);
        }
        let (Scalars { alpha, beta, .. }, inverse) = (*s, if norm > 0.0 { 1.0 / norm } else { 0.0 });
        each_chunk(w, |_, w| w.iter_mut().for_each(|w| *w *= inverse));
        update_iterate(state, |range, _, r| {
            r.iter_mut().zip(&w[range]).for_each(|(r, v)| *r = beta * *r + alpha * v);
            [0.0; 2]
        });
        self.copy(w, &mut basis.vectors, count * w.len())
    }

    fn close_cycle(&self, basis: &mut Basis<Self>, directions: &Array<f64>, state: &mut State<Self>) -> Result<()> {
        let (count, h) = (state.scalars[0].columns as usize, &mut basis.hessenberg[0]);
        for i in (0..count).rev() {
            let known: f64 = (i + 1..count).map(|j| h.columns[j][i] * h.combination[j]).sum();
            h.combination[i] = (h.rhs[i] - known) / h.columns[i][i];
        }
        add_combination(1.0, &h.combination[..count], directions, &mut state.x);
        Ok(())
    }
}
