//! The preconditioners that look at the diagonal at most.

use super::narrowed;
use crate::Result;
use crate::backend::{Backend, Bsr, Buf, Diagonal, Real};
use crate::krylov::Preconditioner;

/// The inverses of the diagonal blocks, or with `points` of the diagonal entries.
pub fn inverse_diagonal<B: Backend>(device: &B, a: &Bsr<B>, points: bool) -> Result<Diagonal<B>> {
    let mut diagonal = device.diagonal(a, points)?;
    device.invert(&mut diagonal)?;
    Ok(diagonal)
}

pub struct Identity;

impl<B: Backend> Preconditioner<B> for Identity {
    fn apply(&mut self, device: &B, r: &Buf<B>, z: &mut Buf<B>) -> Result<()> {
        device.copy(r, z, 0)
    }
}

/// The inverse diagonal. The scaling keeps it within the range of f32.
pub struct PointJacobi<B: Backend>(Buf<B, f32>);

impl<B: Backend> PointJacobi<B> {
    pub fn new(device: &B, a: &Bsr<B>) -> Result<Self> {
        narrowed(device, &inverse_diagonal(device, a, true)?.values).map(Self)
    }
}

impl<B: Backend> Preconditioner<B> for PointJacobi<B> {
    fn apply(&mut self, device: &B, r: &Buf<B>, z: &mut Buf<B>) -> Result<()> {
        device.apply_points(&self.0, r, z)
    }

    fn diagonal(&self) -> Option<&Buf<B, f32>> {
        Some(&self.0)
    }
}

pub struct BlockJacobi<B: Backend, T: Real>(Diagonal<B, T>);

impl<B: Backend, T: Real> BlockJacobi<B, T> {
    pub fn new(device: &B, a: &Bsr<B>) -> Result<Self> {
        inverse_diagonal(device, a, false)?.narrowed(device).map(Self)
    }
}

impl<B: Backend, T: Real> Preconditioner<B, T> for BlockJacobi<B, T> {
    fn apply(&mut self, device: &B, r: &Buf<B, T>, z: &mut Buf<B, T>) -> Result<()> {
        device.apply_diagonal(&self.0, 1.0, r, z)
    }
}
