//! The coarsest level: a dense inverse that tolerates a singular matrix.

use crate::Result;
use crate::backend::{Backend, Bsr, Buf, Ell, Part, Pattern, Real, Shape};
use crate::krylov::Preconditioner;
use crate::matrix::{dense, row_range};

/// The inverse of a small matrix, as a matrix with 1×1 blocks.
pub struct Inverse<B: Backend, T: Real>(Ell<B, T>);

impl<B: Backend, T: Real> Preconditioner<B, T> for Inverse<B, T> {
    fn apply(&mut self, device: &B, r: &Buf<B, T>, z: &mut Buf<B, T>) -> Result<()> {
        device.multiply(&self.0, r, z)
    }
}

pub fn inverse<B: Backend, T: Real>(device: &B, a: &Bsr<B>) -> Result<Inverse<B, T>> {
    let (n, edge) = (a.rows(), a.shape.rows);
    let (starts, columns) = (device.download(&a.pattern.starts)?, device.download(&a.pattern.columns)?);
    let (blocks, mut values) = (device.download(&a.values)?, vec![0.0; n * n]);
    for (row, line) in values.chunks_mut(n).enumerate() {
        for k in row_range(&starts, row / edge) {
            line[columns[k] as usize * edge..][..edge]
                .copy_from_slice(&blocks[(k * edge + row % edge) * edge..][..edge]);
        }
    }
    // A mode that is weaker than the working precision can resolve would only amplify its noise.
    dense::invert(&mut values, n, (10.0 * T::epsilon().into()).max(1e-11), true);
    let starts = device.upload(&(0..=n as u32).map(|row| row * n as u32).collect::<Vec<_>>())?;
    let columns = device.upload(&(0..n as u32).collect::<Vec<_>>().repeat(n))?;
    let pattern = Pattern { rows: n, cols: n, longest: n, starts, columns, ghosts: None };
    Bsr::new(pattern, Shape::SCALAR, device.upload(&values)?).packed(device, Part::All).map(Inverse)
}
