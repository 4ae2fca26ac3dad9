//! The twin of `cl/pressure.cl`.

use super::block::{invert, with_edge};
use super::parallel::{each_block, fill, tabulate};
use super::rows::Blocks;
use super::{Array, Cpu};
use crate::Result;
use crate::backend::{Bsr, Pressure, PressureSystem, Real};

fn cell_weights<const N: usize>(a: &Bsr<Cpu>, unknown: usize, row: usize, weights: &mut [f64]) {
    let (a, mut sum) = (Blocks::<N>::of(a), [[0.0; N]; N]);
    for mirror in a.entries(row).filter_map(|(column, _)| a.get(column, row)) {
        sum.as_flattened_mut().iter_mut().zip(mirror.as_flattened()).for_each(|(sum, entry)| *sum += entry);
    }
    invert::<N>(sum.as_flattened_mut());
    let (w, diagonal) = (sum[unknown], a.get(row, row).expect("the diagonal is stored"));
    let most = w.iter().fold(0.0, |most, w| w.abs().max(most));
    let own: f64 = (0..N).map(|i| w[i] * diagonal[i][unknown]).sum();
    weights.copy_from_slice(&w.map(|w| w / if own < 0.0 { -most } else { most }));
}

impl Pressure for Cpu {
    fn pressure_system(&self, a: &Bsr<Self>, unknown: usize) -> Result<PressureSystem<Self>> {
        let (block, mut weights) = (a.shape.rows, Array::new(a.rows())?);
        each_block(&mut weights, block, |row, weights| with_edge!(block, cell_weights(a, unknown, row, weights)));
        let columns = tabulate(a.pattern.entries() * block, |line| a.values[line * block + unknown])?;
        let values = a.pattern.values(1, |row, out| {
            for (out, column) in out.iter_mut().zip(columns[a.pattern.range(row).start * block..].chunks(block)) {
                *out = column.iter().zip(&weights[row * block..]).map(|(entry, weight)| weight * entry).sum();
            }
        })?;
        Ok(PressureSystem { weights, columns, values })
    }

    fn restrict_pressure<T: Real>(&self, weights: &Array<T>, r: &Array<T>, to: &mut Array<T>) -> Result<()> {
        let block = r.len() / to.len();
        fill(to, |cell| {
            r[cell * block..][..block].iter().zip(&weights[cell * block..]).map(|(&r, &weight)| weight * r).sum()
        });
        Ok(())
    }

    fn add_pressure<T: Real>(&self, pressure: &Array<T>, unknown: usize, z: &mut Array<T>) -> Result<()> {
        let block = z.len() / pressure.len();
        each_block(z, block, |cell, z| z[unknown] += pressure[cell]);
        Ok(())
    }
}
