//! The wells' term CᵀD⁻¹B in the frame of the iteration, and what the preconditioners take from it.

mod border;
mod coupling;

use std::ops::Range;
use std::sync::Arc;

pub use coupling::Coupling;

use crate::Result;
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, Bsr, Buf, Element, Frame, Ghosts, HostRows, Pattern, Real, Shape};
use crate::matrix::{Csr, Wells, inverse_order, ldexp};

/// The term as the product of two host matrices, each with a row for each well equation and a block for each cell.
pub struct WellTerm {
    /// D⁻¹B.
    gather: Bsr<Cpu>,
    /// C.
    spread: Bsr<Cpu>,
    rows: Vec<Range<usize>>,
    /// With several ranks, the cells are the own ones and then every perforated one of the others.
    ghosts: Option<Arc<Ghosts>>,
}

impl WellTerm {
    /// `cells` is the pattern of the matrix that is iterated on.
    pub fn new<B: Backend>(device: &B, wells: &Wells, frame: &Frame<B>, cells: &Pattern<B>) -> Result<Self> {
        let (edge, scaling) = (frame.block, &frame.scaling);
        let perforated = || wells.b.indices().iter().chain(wells.c.indices()).map(|&column| column / edge as u32);
        let ghosts = cells.ghosts.as_ref().map(|ghosts| Ghosts::reached_by(ghosts.shares.clone(), perforated(), 1));
        let local = |matrix: &Csr| {
            let Some(ghosts) = &ghosts else { return Bsr::upload(&Cpu, matrix) };
            let (cell, size) = (ghosts.to_local(), edge as u32);
            HostRows::from(matrix).renumbered(ghosts.cols() * edge, |column| cell(column / size) * size + column % size)
        };
        let (gather, spread) = (Bsr::upload(&Cpu, &wells.inverse)?.times(&Cpu, &local(&wells.b)?)?, local(&wells.c)?);
        let mut term = Self { gather, spread, rows: wells.rows.clone(), ghosts };

        let fetch = |shifts: &Option<Buf<B, i32>>| shifts.as_ref().map(|it| term.fetched(device, it, edge)).transpose();
        let (by_row, by_column) = (fetch(&scaling.rows)?, fetch(&scaling.columns)?);
        let shift = |shifts: &Option<Vec<i32>>, i: usize| shifts.as_ref().map_or(0, |shifts| shifts[i]);
        let positions =
            frame.order.as_ref().map(|order| device.download(order)).transpose()?.map(|order| inverse_order(&order));
        term.gather =
            by_cells(&term.gather, edge, positions.as_deref(), &|j, value| ldexp(value, shift(&by_column, j)))?;
        term.spread = by_cells(&term.spread, edge, positions.as_deref(), &|i, value| {
            scaling.sign() * ldexp(value, scaling.shift + shift(&by_row, i))
        })?;
        Ok(term)
    }

    /// `width` values for each of the term's cells, given those of the own ones.
    fn fetched<B: Backend, T: Element>(&self, device: &B, own: &Buf<B, T>, width: usize) -> Result<Vec<T>> {
        let all = self.ghosts.as_ref().map(|ghosts| ghosts.extended(device, own, width)).transpose()?;
        device.download(all.as_ref().unwrap_or(own))
    }

    /// The term on the device; with `only`, just its columns for that unknown of each cell.
    pub fn coupling<B: Backend, T: Real>(&self, device: &B, only: Option<usize>) -> Result<Coupling<B, T>> {
        let gather = only.map_or(self.gather.clone(), |unknown| {
            let values =
                self.gather.values.iter().skip(unknown).step_by(self.gather.shape.cols).copied().collect::<Vec<_>>();
            Bsr::new(self.gather.pattern.clone(), Shape::SCALAR, values)
        });
        Coupling::new(device, &gather, &self.spread, self.ghosts.clone())
    }

    /// A less the diagonal blocks of the term: as much of it as fits any pattern.
    pub fn with_diagonal<B: Backend>(&self, device: &B, a: &Bsr<B>) -> Result<Bsr<B>> {
        let (by_cell, cells, edge) = (self.spread.transposed(&Cpu)?, a.pattern.rows, a.shape.rows);
        let is_perforated = |cell: usize| !by_cell.pattern.row(cell).is_empty();
        let pattern =
            Pattern::build((cells, cells), |cell, columns| columns.extend(is_perforated(cell).then_some(cell as u32)))?;
        let values = pattern.values(edge * edge, |cell, block: &mut [f64]| {
            block.fill(0.0);
            for k in by_cell.pattern.range(cell) {
                let Some(place) = self.gather.pattern.find(by_cell.pattern.columns[k] as usize, cell) else {
                    continue;
                };
                block
                    .iter_mut()
                    .enumerate()
                    .for_each(|(e, entry)| *entry -= by_cell.block(k)[e / edge] * self.gather.block(place)[e % edge]);
            }
        })?;
        let mut sum = device.duplicate(&a.values)?;
        device.add_values(&Bsr::new(pattern, a.shape, values).transfer(&Cpu, device)?, &a.pattern, &mut sum)?;
        Ok(Bsr::new(a.pattern.clone(), a.shape, sum))
    }
}

/// A scalar matrix with its columns scaled and in blocks of `edge`, each at its cell's position.
fn by_cells(
    matrix: &Bsr<Cpu>,
    edge: usize,
    positions: Option<&[u32]>,
    scale: &(dyn Fn(usize, f64) -> f64 + Sync),
) -> Result<Bsr<Cpu>> {
    let (scalar, cell) = (&*matrix.pattern, |column: u32| {
        positions.map_or(column / edge as u32, |positions| positions[column as usize / edge])
    });
    let pattern = Pattern::build_with((scalar.rows, scalar.cols.div_ceil(edge)), Vec::new, |cells, row, columns| {
        cells.extend(scalar.row(row).iter().map(|&column| cell(column)));
        cells.sort_unstable();
        cells.dedup();
        columns.append(cells);
    })?;
    let values = pattern.values(edge, |row, blocks| {
        blocks.fill(0.0);
        for (&column, &value) in scalar.row(row).iter().zip(&matrix.values[scalar.range(row)]) {
            let place = pattern.row(row).partition_point(|&other| other < cell(column));
            blocks[place * edge + column as usize % edge] = scale(column as usize, value);
        }
    })?;
    Ok(Bsr::new(pattern, Shape { rows: 1, cols: edge }, values))
}
