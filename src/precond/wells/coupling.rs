//! The wells' term as a product.

use std::sync::Arc;

use crate::Result;
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, Bsr, Buf, Ell, Ghosts, Part, Real, Split};

/// The term on a device. Each perforated cell sums what its wells give it, so wells that share a cell cannot race.
pub struct Coupling<B: Backend, T: Real> {
    gather: Split<B, T>,
    /// The rows of Cᵀ that are not empty, and their cells.
    scatter: Ell<B, T>,
    cells: Buf<B, u32>,
    z: Buf<B, T>,
}

impl<B: Backend, T: Real> Coupling<B, T> {
    /// This rank's rows of the term `spread`ᵀ·`gather`. Each rank works out every well that reaches its cells.
    pub fn new(device: &B, gather: &Bsr<Cpu>, spread: &Bsr<Cpu>, ghosts: Option<Arc<Ghosts>>) -> Result<Self> {
        let own = ghosts.as_ref().map_or(spread.pattern.cols, |ghosts| ghosts.own()) as u32;
        let mut equations = spread.pattern.filled_rows();
        equations.retain(|&row| spread.pattern.row(row as usize)[0] < own);
        let by_cell = spread.host_rows().reordered(&equations)?.transposed(&Cpu)?;
        let mut cells = by_cell.pattern.filled_rows();
        cells.retain(|&cell| cell < own);
        Ok(Self {
            gather: gather.host_rows().reordered(&equations)?.moved_to(device, ghosts)?.split(device)?,
            scatter: by_cell.host_rows().reordered(&cells)?.moved_to(device, None)?.packed(device, Part::All)?,
            cells: device.adopt(cells)?,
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
        let (mut coupling, mut y) =
            (Coupling::<B, f64>::new(device, &identity, &spread, None).unwrap(), device.zeros(unknowns).unwrap());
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
