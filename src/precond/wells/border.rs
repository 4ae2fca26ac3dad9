//! Multigrid with the wells as further rows and columns of the matrix.

use std::ops::Range;
use std::sync::Arc;

use rayon::slice::ParallelSliceMut;

use super::WellTerm;
use crate::backend::cpu::{Cpu, tabulate};
use crate::backend::{Backend, Bsr, Buf, Builder, Ghosts, Part, Pattern, Real, Shape};
use crate::krylov::Preconditioner;
use crate::matrix::MAX_ENTRIES;
use crate::parallel::map;
use crate::precond::amg::Amg;
use crate::precond::{Boxed, Log};
use crate::{Error, Result};

impl WellTerm {
    /// One more row and column of the pressure matrix for each well, whose elimination gives the well's term back.
    ///
    /// That term, weighted and in pressure alone, is taken as uvᵀ/δ with its own row sums u and column sums v. That is
    /// exact for a well with one pressure, whichever of its unknowns that is, and keeps the matrix sparse.
    /// `weights` has a block for each one of C.
    fn border(&self, weights: Option<&[f64]>, unknown: usize) -> Result<Bsr<Cpu>> {
        let (cells, edge) = (self.gather.pattern.cols, self.gather.shape.cols);
        let weighted = |k: usize| {
            let weight = |i: usize| weights.map_or(1.0, |weights| weights[k * edge + i]);
            let terms = self.spread.block(k).iter().enumerate().map(|(i, entry)| weight(i) * entry);
            (self.spread.pattern.columns[k], terms.sum::<f64>())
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
        let mut all = map(self.rows.iter().enumerate(), |well| entries(well).collect::<Vec<_>>()).concat();
        all.par_sort_unstable_by_key(|&(row, column, _)| (row, column));
        let pattern = Pattern::build((cells + self.rows.len(), cells + self.rows.len()), |row, columns| {
            let own = all[all.partition_point(|entry| entry.0 < row)..].iter().take_while(|entry| entry.0 == row);
            columns.extend(own.map(|entry| entry.1 as u32));
        })?;
        Ok(Bsr::new(pattern, Shape::SCALAR, tabulate(all.len(), |k| all[k].2)?))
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
        let fetch = |own| {
            let (edge, cells) = (self.gather.shape.cols, device.upload(&self.spread.pattern.columns)?);
            let all = self.ghosts.as_ref().map(|ghosts| ghosts.extended(device, own, edge)).transpose()?;
            device.download(&device.gather(all.as_ref().unwrap_or(own), &cells, edge)?)
        };
        let border = self.border(weights.map(fetch).transpose()?.as_deref(), unknown)?;
        let (border, ghosts) = self.share_of(border, &a.pattern.ghosts)?;
        let (inner, pattern, layout) = on.recall(|| {
            let mut inner = a.pattern.clone();
            if ghosts.is_some() {
                let mut moved = inner.transfer(device, &Cpu)?;
                let (own, wells) = (moved.rows as u32, (border.pattern.rows - moved.rows) as u32);
                moved.columns.iter_mut().filter(|column| **column >= own).for_each(|ghost| *ghost += wells);
                inner = Arc::new(moved.transfer(&Cpu, device)?);
            }
            let pattern = union(device, &inner, &border.pattern)?.with_ghosts(&ghosts);
            let layout = device.layout(&pattern, Part::All)?;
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

/// The entries of either pattern, as the product [I I]·[A; border], so that A's can stay on the device.
fn union<B: Backend>(device: &B, a: &Pattern<B>, border: &Pattern<Cpu>) -> Result<Pattern<B>> {
    let (above, stacked) = (a.rows, a.stacked(device, border)?);
    let identities = Pattern::build((border.rows, stacked.rows), |row, columns| {
        columns.extend((row < above).then_some(row as u32));
        columns.push((above + row) as u32);
    })?;
    let product = device.product_pattern(&identities.transfer(&Cpu, device)?, &stacked, None, MAX_ENTRIES)?;
    product.ok_or_else(Error::too_many_blocks)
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
