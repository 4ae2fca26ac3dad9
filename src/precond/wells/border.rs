//! Multigrid with the wells as further rows and columns of the matrix.

use std::ops::Range;
use std::sync::Arc;

use super::WellTerm;
use crate::Result;
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, Bsr, Buf, Builder, Ghosts, Part, Pattern, Real, Shape};
use crate::krylov::Preconditioner;
use crate::matrix::Csr;
use crate::parallel::map;
use crate::precond::amg::Amg;
use crate::precond::{Boxed, Log};

impl WellTerm {
    /// One more row and column of the pressure matrix for each well, whose elimination gives the well's term back.
    ///
    /// That term, weighted and in pressure alone, is taken as uvᵀ/δ with its own row sums u and column sums v. That is
    /// exact for a well with one pressure, whichever of its unknowns that is, and keeps the matrix sparse.
    fn border(&self, weight: impl Fn(usize) -> f64 + Sync, unknown: usize) -> Result<Bsr<Cpu>> {
        let (cells, edge) = (self.gather.pattern.cols, self.gather.shape.cols);
        let weighted = |k: usize| {
            let cell = self.spread.pattern.columns[k];
            (
                cell,
                self.spread
                    .block(k)
                    .iter()
                    .enumerate()
                    .map(|(i, entry)| weight(cell as usize * edge + i) * entry)
                    .sum::<f64>(),
            )
        };
        let pressure = |k: usize| (self.gather.pattern.columns[k], self.gather.block(k)[unknown]);
        let entries = |(well, rows): (usize, &Range<usize>)| {
            let (mut u, mut v, own) = (Vec::new(), Vec::new(), cells + well);
            for row in rows.clone() {
                let (outs, ins) =
                    (self.spread.pattern.range(row).map(weighted), self.gather.pattern.range(row).map(pressure));
                let (out_sum, in_sum): (f64, f64) =
                    (outs.clone().map(|term| term.1).sum(), ins.clone().map(|term| term.1).sum());
                u.extend(outs.map(|(cell, value)| (cell, value * in_sum)));
                v.extend(ins.map(|(cell, value)| (cell, value * out_sum)));
            }
            let (u, v) = (summed(u), summed(v));
            let total: f64 = u.iter().map(|term| term.1).sum();
            // A well that holds its pressure has no term, and one whose sums cancel has none of this form.
            let fits = [&u, &v].iter().all(|side| 2.0 * total > side.iter().map(|term| term.1.abs()).sum());
            let value = move |value: f64| if fits { -value } else { 0.0 };
            let column = u.into_iter().map(move |(cell, entry)| (cell as usize, own, value(entry)));
            let row = v.into_iter().map(move |(cell, entry)| (own, cell as usize, value(entry)));
            column.chain(row).chain([(own, own, if fits { total } else { 1.0 })])
        };
        let mut triplets = sprs::TriMatI::new((cells + self.rows.len(), cells + self.rows.len()));
        let all = map(self.rows.iter().enumerate(), |well| entries(well).collect::<Vec<_>>());
        all.into_iter().flatten().for_each(|(row, column, value)| triplets.add_triplet(row, column, value));
        let border: Csr = triplets.to_csr();
        Bsr::upload(&Cpu, &border)
    }

    /// This rank's rows of the border, and the columns that those and A's have together. The last rank owns the wells.
    fn share_of(&self, border: Bsr<Cpu>, of_a: &Option<Arc<Ghosts>>) -> Result<(Bsr<Cpu>, Option<Arc<Ghosts>>)> {
        let Some((cells, of_a)) = self.ghosts.as_ref().zip(of_a.as_ref()) else { return Ok((border, None)) };
        let (own, known, total) = (cells.own(), cells.cols(), cells.shares.total());
        let (shares, global) =
            (cells.shares.map(|start| start + self.rows.len() * usize::from(start == total)), cells.to_global());
        let rows = border.host_rows().rearranged(
            (shares.own().len(), |row| if row < own { row } else { row - own + known }),
            (shares.total(), |column| {
                (column as usize).checked_sub(known).map_or_else(|| global(column), |well| (total + well) as u32)
            }),
        )?;
        let ghosts = of_a.within(shares).widened(rows.pattern.columns.iter().copied(), 1);
        let rows = rows.host_rows().renumbered(ghosts.cols(), ghosts.to_local())?;
        Ok((rows, Some(ghosts)))
    }

    /// Multigrid on a scalar matrix that was made from A with `weights`, if any, and unknown `unknown` of each block.
    pub fn multigrid<B: Backend, T: Real>(
        &self,
        on: Builder<B>,
        a: &Bsr<B>,
        (weights, unknown): (Option<&Buf<B>>, usize),
        symmetric: bool,
        log: &mut Log,
    ) -> Result<Boxed<B, T>> {
        let device = on.device;
        let weights = weights.map(|weights| self.fetched(device, weights, self.gather.shape.cols)).transpose()?;
        let border = self.border(|row| weights.as_ref().map_or(1.0, |weights| weights[row]), unknown)?;
        let (border, ghosts) = self.share_of(border, &a.pattern.ghosts)?;
        let (inner, pattern, layout) = on.recall(|| {
            let (mut inner, rows) = (a.pattern.transfer(device, &Cpu)?, border.pattern.rows);
            let (own, wells) = (inner.rows as u32, (rows - inner.rows) as u32);
            inner.columns.iter_mut().filter(|column| **column >= own).for_each(|ghost| *ghost += wells);
            let union = Pattern::build_with((rows, border.pattern.cols), Vec::new, |both, row, columns| {
                both.extend(if row < inner.rows { inner.row(row) } else { &[] });
                both.extend(border.pattern.row(row));
                both.sort_unstable();
                both.dedup();
                columns.append(both);
            });
            let pattern = union?.with_ghosts(&ghosts).transfer(&Cpu, device)?;
            let layout = device.layout(&pattern, Part::All)?;
            let inner = if ghosts.is_some() { Arc::new(inner.transfer(&Cpu, device)?) } else { a.pattern.clone() };
            Ok((inner, Arc::new(pattern), layout))
        })?;
        let (rows, mut values) = (pattern.rows, device.zeros(pattern.entries())?);
        device.add_values(&Bsr { pattern: inner, ..a.clone() }, &pattern, &mut values)?;
        device.add_values(&border.transfer(&Cpu, device)?, &pattern, &mut values)?;
        log.step(device, "wells")?;
        let amg = Amg::new(on, &Bsr::new(pattern, Shape::SCALAR, values), &layout, symmetric, None, log)?;
        Ok(Box::new(Bordered { amg, r: device.zeros(rows)?, z: device.alloc(rows)? }))
    }
}

/// Adds the values of equal cells.
fn summed(mut terms: Vec<(u32, f64)>) -> Vec<(u32, f64)> {
    terms.sort_by_key(|term| term.0);
    terms.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|term| term.1).sum())).collect()
}

/// Multigrid on the cells and the wells, for a residual that has only cells.
struct Bordered<B: Backend, T: Real> {
    amg: Amg<B, T>,
    r: Buf<B, T>,
    z: Buf<B, T>,
}

impl<B: Backend, T: Real> Preconditioner<B, T> for Bordered<B, T> {
    fn apply(&mut self, device: &B, r: &Buf<B, T>, z: &mut Buf<B, T>) -> Result<()> {
        device.copy(r, &mut self.r, 0)?;
        self.amg.apply(device, &self.r, &mut self.z)?;
        device.copy(&self.z, z, 0)
    }
}
