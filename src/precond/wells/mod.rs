//! The wells' term CᵀD⁻¹B in the frame of the iteration, and what the preconditioners take from it.

mod border;
mod coupling;

use std::ops::Range;
use std::sync::Arc;

pub use coupling::Coupling;
use coupling::Perforations;

use crate::Result;
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, Bsr, Buf, Frame, Ghosts, HostRows, NONE, Pattern, Real, Shape};
use crate::matrix::{Csr, Wells, inverse_order, ldexp, row_range};
use crate::parallel::join;

/// The term as the product of two host matrices, each with a row for each well equation and a block for each cell.
pub struct WellTerm {
    /// D⁻¹B.
    gather: Bsr<Cpu>,
    /// C.
    spread: Bsr<Cpu>,
    perforations: Perforations,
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
        let fetch = |own: &Buf<B, i32>| {
            let all = ghosts.as_ref().map(|ghosts| ghosts.extended(device, own, edge)).transpose()?;
            device.download(all.as_ref().unwrap_or(own))
        };
        let (by_row, by_column) =
            (scaling.rows.as_ref().map(fetch).transpose()?, scaling.columns.as_ref().map(fetch).transpose()?);
        let shift = |shifts: &Option<Vec<i32>>, i: usize| shifts.as_ref().map_or(0, |shifts| shifts[i]);
        let positions =
            frame.order.as_ref().map(|order| device.download(order)).transpose()?.map(|order| inverse_order(&order));
        let gather = || {
            let b = by_cells(&local(&wells.b)?, edge, positions.as_deref(), &|j, it| ldexp(it, shift(&by_column, j)))?;
            combined(&wells.inverse, &b)
        };
        let (sign, common, own) = (scaling.sign(), scaling.shift, cells.rows);
        let spread = || -> Result<_> {
            let scale = |i, value| sign * ldexp(value, common + shift(&by_row, i));
            let spread = by_cells(&local(&wells.c)?, edge, positions.as_deref(), &scale)?;
            Ok((Perforations::new(&spread, own)?, spread))
        };
        let (gather, spread) = join(gather, spread);
        let (gather, (perforations, spread)) = (gather?, spread?);
        Ok(Self { gather, spread, perforations, rows: wells.rows.clone(), ghosts })
    }

    /// The term on the device; with `only`, just its columns for that unknown of each cell.
    pub fn coupling<B: Backend, T: Real>(&self, device: &B, only: Option<usize>) -> Result<Coupling<B, T>> {
        let gather = only.map_or(self.gather.clone(), |unknown| {
            let values =
                self.gather.values.iter().skip(unknown).step_by(self.gather.shape.cols).copied().collect::<Vec<_>>();
            Bsr::new(self.gather.pattern.clone(), Shape::SCALAR, values)
        });
        Coupling::new(device, &gather, &self.perforations, &self.ghosts)
    }

    /// A less the diagonal blocks of the term: as much of it as fits any pattern.
    pub fn with_diagonal<B: Backend>(&self, device: &B, a: &Bsr<B>) -> Result<Bsr<B>> {
        let (Perforations { cells, equations, by_cell }, edge) = (&self.perforations, a.shape.rows);
        let diagonal = Pattern::build((cells.len(), cells.len()), |row, columns| columns.push(row as u32))?;
        let values = diagonal.values(edge * edge, |row, block: &mut [f64]| {
            block.fill(0.0);
            for k in by_cell.pattern.range(row) {
                let equation = equations[by_cell.pattern.columns[k] as usize];
                let Some(place) = self.gather.pattern.find(equation as usize, cells[row] as usize) else { continue };
                for (line, out) in block.chunks_mut(edge).zip(by_cell.block(k)) {
                    line.iter_mut().zip(self.gather.block(place)).for_each(|(entry, into)| *entry -= out * into);
                }
            }
        })?;
        let mut map = vec![NONE; a.pattern.rows];
        cells.iter().for_each(|&cell| map[cell as usize] = cell);
        let term =
            Bsr::new(device.pattern_of_map(&device.adopt(map)?, a.pattern.rows)?, a.shape, device.adopt(values)?);
        let mut sum = device.duplicate(&a.values)?;
        device.add_values(&term, &a.pattern, &mut sum)?;
        Ok(Bsr::new(a.pattern.clone(), a.shape, sum))
    }
}

/// A pattern from a function that lists a row's columns in any order, and as often as it likes.
fn pattern_of<I: Iterator<Item = u32>>(
    size: (usize, usize),
    listed: impl Fn(usize) -> I + Sync,
) -> Result<Pattern<Cpu>> {
    Pattern::build_with(size, Vec::new, |own, row, columns| {
        own.extend(listed(row));
        // This sort merges the runs that are in order already.
        own.sort();
        own.dedup();
        columns.append(own);
    })
}

/// The sums of rows that `factors` names. The general product would give each thread arrays as long as the reservoir.
fn combined(factors: &Csr, rows: &Bsr<Cpu>) -> Result<Bsr<Cpu>> {
    let (from, area, starts) = (&*rows.pattern, rows.shape.area(), factors.proper_indptr());
    let terms = |row| row_range(&starts, row).map(|k| (factors.indices()[k] as usize, factors.data()[k]));
    let pattern =
        pattern_of((factors.rows(), from.cols), |row| terms(row).flat_map(|(other, _)| from.row(other)).copied())?;
    let values = pattern.values(area, |row, sums: &mut [f64]| {
        sums.fill(0.0);
        for (other, factor) in terms(row) {
            for k in from.range(other) {
                let place = pattern.row(row).partition_point(|&column| column < from.columns[k]);
                sums[place * area..].iter_mut().zip(rows.block(k)).for_each(|(sum, value)| *sum += factor * value);
            }
        }
    })?;
    Ok(Bsr::new(pattern, rows.shape, values))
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
    let pattern =
        pattern_of((scalar.rows, scalar.cols.div_ceil(edge)), |row| scalar.row(row).iter().map(|&it| cell(it)))?;
    let values = pattern.values(edge, |row, blocks| {
        blocks.fill(0.0);
        for (&column, &value) in scalar.row(row).iter().zip(&matrix.values[scalar.range(row)]) {
            let place = pattern.row(row).partition_point(|&other| other < cell(column));
            blocks[place * edge + column as usize % edge] = scale(column as usize, value);
        }
    })?;
    Ok(Bsr::new(pattern, Shape { rows: 1, cols: edge }, values))
}
