//! Applies a preconditioner for the whole of a small system on every rank, which costs one exchange.

use super::Boxed;
use crate::Result;
use crate::backend::{Backend, Buf, Real};
use crate::distributed::{Ranks, Shares};
use crate::krylov::Preconditioner;

pub struct Gathered<B: Backend, T: Real> {
    whole: Boxed<B, T>,
    shares: Shares,
    own: Buf<B, u32>,
    z: Buf<B, T>,
}

impl<B: Backend, T: Real> Gathered<B, T> {
    /// This rank has `rows` of the rows.
    pub fn new(device: &B, whole: Boxed<B, T>, ranks: &Ranks, rows: usize) -> Result<Self> {
        let shares = ranks.shares(rows);
        let own = device.adopt(shares.own().map(|row| row as u32).collect())?;
        Ok(Self { whole, own, z: device.alloc(shares.total())?, shares })
    }
}

impl<B: Backend, T: Real> Preconditioner<B, T> for Gathered<B, T> {
    fn apply(&mut self, device: &B, r: &Buf<B, T>, z: &mut Buf<B, T>) -> Result<()> {
        let r = device.adopt(self.shares.gather_all(&device.download(r)?)?)?;
        self.whole.apply(device, &r, &mut self.z)?;
        device.gather(&self.z, &self.own, 1).map(|own| *z = own)
    }
}
