//! The wells' term as a product.

use std::sync::Arc;

use rayon::slice::ParallelSliceMut;

use crate::Result;
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, Bsr, Buf, Ell, Ghosts, Part, Pattern, Real, Split};

/// The rows of Cᵀ that are this rank's and not empty. Each rank works out every well that reaches its cells.
pub struct Perforations {
    /// The cell of each row.
    pub cells: Vec<u32>,
    /// The well equation of each column.
    pub equations: Vec<u32>,
    pub by_cell: Bsr<Cpu>,
}

impl Perforations {
    /// Those of C, in the first `own` cells. A sort finds them, since a transposition would pass over all cells.
    pub fn new(spread: &Bsr<Cpu>, own: usize) -> Result<Self> {
        let (pattern, edge) = (&*spread.pattern, spread.shape.cols);
        let mut equations = pattern.filled_rows();
        equations.retain(|&row| (pattern.row(row as usize)[0] as usize) < own);
        let mut entries = Vec::with_capacity(pattern.entries());
        for (&row, column) in equations.iter().zip(0_u32..) {
            let all = pattern.range(row as usize).map(|k| (pattern.columns[k], column, k as u32));
            entries.extend(all.take_while(|&(cell, ..)| (cell as usize) < own));
        }
        entries.par_sort_unstable_by_key(|&(cell, column, _)| u64::from(cell) << 32 | u64::from(column));
        let rows: Vec<_> = entries.chunk_by(|a, b| a.0 == b.0).collect();
        let by_cell =
            Pattern::build((rows.len(), equations.len()), |row, to| to.extend(rows[row].iter().map(|entry| entry.1)))?;
        let values = by_cell.values(edge, |row, blocks: &mut [f64]| {
            for (block, &(.., k)) in blocks.chunks_mut(edge).zip(rows[row]) {
                block.copy_from_slice(spread.block(k as usize));
            }
        })?;
        let cells = rows.iter().map(|row| row[0].0).collect();
        Ok(Self { cells, equations, by_cell: Bsr::new(by_cell, spread.shape.transposed(), values) })
    }
}

/// The term on a device. Each perforated cell sums what its wells give it, so wells that share a cell cannot race.
pub struct Coupling<B: Backend, T: Real> {
    gather: Split<B, T>,
    scatter: Ell<B, T>,
    cells: Buf<B, u32>,
    z: Buf<B, T>,
}

impl<B: Backend, T: Real> Coupling<B, T> {
    /// This rank's rows of the term Cᵀ·`gather`.
    pub fn new(device: &B, gather: &Bsr<Cpu>, of_c: &Perforations, ghosts: &Option<Arc<Ghosts>>) -> Result<Self> {
        let Perforations { cells, equations, by_cell } = of_c;
        let some =
            (equations.len() < gather.pattern.rows).then(|| gather.host_rows().reordered(equations)).transpose()?;
        let on_device = |Bsr { pattern, shape, values, .. }: &Bsr<Cpu>, ghosts| -> Result<Bsr<B>> {
            Ok(Bsr::new(pattern.transfer(&Cpu, device)?.with_ghosts(ghosts), *shape, device.upload(values)?))
        };
        Ok(Self {
            gather: on_device(some.as_ref().unwrap_or(gather), ghosts)?.split(device)?,
            scatter: on_device(by_cell, &None)?.packed(device, Part::All)?,
            cells: device.upload(cells)?,
            z: device.alloc(equations.len())?,
        })
    }

    /// y += αCᵀD⁻¹Bx.
    pub fn add(&mut self, device: &B, alpha: f64, x: &Buf<B, T>, y: &mut Buf<B, T>) -> Result<()> {
        self.gather.multiply(device, x, &mut self.z)?;
        device.scatter_add((alpha, None), &self.scatter, &self.z, &self.cells, y)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::opencl::tests::open;
    use crate::matrix::Csr;
    use crate::precond::wells::by_cells;

    /// y[cell] − Σ c·z for the perforations of a trace whose lines are y's index, c, c's offset, z, z's offset and the
    /// running sum. C has a row-major 4 × 3 block for each perforation.
    fn follows_the_trace<B: Backend>(device: &B) {
        let lines = include_str!("../../../tests/data/well_trace.tsv").lines().skip(1);
        let terms: Vec<Vec<f64>> =
            lines.map(|line| line.split('\t').map(|field| field.parse().unwrap()).collect()).collect();
        let (equations, unknowns) = (60, 54_267);
        let (mut c, mut z) = (sprs::TriMatI::new((equations, unknowns)), vec![0.0; equations]);
        for term in &terms {
            let [y_index, c_offset, z_offset] = [0, 2, 4].map(|field| term[field] as usize);
            assert_eq!((c_offset % 12 / 3, c_offset % 3), (z_offset % 4, y_index % 3));
            c.add_triplet(z_offset, y_index, term[1]);
            z[z_offset] = term[3];
        }
        let spread = by_cells(&Bsr::upload(&Cpu, &c.to_csr()).unwrap(), 3, None, &|_, value| value).unwrap();
        let identity = Bsr::upload(&Cpu, &Csr::eye(equations)).unwrap();
        let (mut coupling, mut y) = (
            Coupling::<B, f64>::new(device, &identity, &Perforations::new(&spread, unknowns / 3).unwrap(), &None)
                .unwrap(),
            device.zeros(unknowns).unwrap(),
        );
        coupling.add(device, -1.0, &device.upload(&z).unwrap(), &mut y).unwrap();
        let y = device.download(&y).unwrap();
        let finals: Vec<_> = terms.iter().skip(3).step_by(4).collect();
        assert_eq!(finals.len(), 27);
        assert!(finals.iter().all(|last| (y[last[0] as usize] + last[5]).abs() <= 1e-7));
    }

    #[test]
    fn the_scatter_gives_the_sums_of_a_recorded_run() {
        follows_the_trace(&Cpu);
        follows_the_trace(&open(false));
    }
}
