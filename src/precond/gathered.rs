//! Applies a preconditioner for the whole of a small system on every rank, which costs one exchange.

use super::Boxed;
use crate::Result;
use crate::backend::{Backend, Bsr, Buf, Real};
use crate::distributed::{Ranks, Shares};
use crate::krylov::Preconditioner;

/// A matrix of at most this many block rows is gathered; and a coarse level on a GPU, where an exchange costs as much
/// as several launches.
const FEW_ROWS: [usize; 2] = [2048, 32_768];
/// So is one that leaves each rank fewer block rows than this.
const LEAST_SHARE: usize = 64;

/// Whether a matrix is shared among ranks, but too small for that to pay.
pub fn suits<B: Backend>(a: &Bsr<B>, coarse: bool) -> bool {
    let (ranks, few) = (a.pattern.ranks(), FEW_ROWS[usize::from(B::QUEUED && coarse)]);
    // A coarse level has many times the entries of the finest in a row, all the more in blocks.
    let few = if coarse { few / a.shape.rows } else { few };
    ranks.several() && ranks.total(a.pattern.rows) <= few.max(LEAST_SHARE * ranks.count())
}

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
        let own = device.adopt(shares.own().map(|row| row as u32).collect::<Vec<_>>())?;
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
