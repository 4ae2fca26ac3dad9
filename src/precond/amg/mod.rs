//! Smoothed-aggregation multigrid: the hierarchy and its V-cycle.

mod across;
pub mod coarsen;
pub mod dense;
mod smoother;

use std::sync::Arc;

pub use coarsen::Modes;

use self::coarsen::{Coarser, Fine};
pub use self::smoother::Smoother;
use super::gathered::{self, Gathered};
use super::jacobi::inverse_diagonal;
use super::{Boxed, Level as Size, Log};
use crate::Result;
use crate::backend::{Backend, Bsr, Buf, Builder, Real, Split};
use crate::krylov::Preconditioner;

/// A level of at most this many rows is inverted, on the host. The time for that grows with the cube.
const DENSE_ROWS: usize = 160;
/// The most entries of a level that is gathered because the ranks cannot coarsen it apart.
const STALLED_ENTRIES: usize = 10_000_000;

struct Transfer<B: Backend, T: Real> {
    restrict: Split<B, T>,
    prolong: Split<B, T>,
    coarse_b: Buf<B, T>,
    coarse_x: Buf<B, T>,
}

struct Level<B: Backend, T: Real> {
    smoother: Smoother<B, T>,
    x: Buf<B, T>,
    /// Absent on a last level that could not be coarsened.
    transfer: Option<Transfer<B, T>>,
}

pub struct Amg<B: Backend, T: Real> {
    levels: Vec<Level<B, T>>,
    /// What solves the level after those.
    bottom: Option<Boxed<B, T>>,
}

impl<B: Backend, T: Real> Amg<B, T> {
    /// `layout` is that of `a`.
    pub fn new(
        on: Builder<B>,
        a: &Bsr<B>,
        layout: &Arc<B::Layout>,
        symmetric: bool,
        modes: Option<Modes<B>>,
        log: &mut Log,
    ) -> Result<Self> {
        Self::from_level(on, a.clone(), (Some(layout), true), symmetric, modes, log)
    }

    fn from_level(
        on: Builder<B>,
        mut a: Bsr<B>,
        (mut layout, mut finest): (Option<&Arc<B::Layout>>, bool),
        symmetric: bool,
        mut modes: Option<Modes<B>>,
        log: &mut Log,
    ) -> Result<Self> {
        let (device, ranks, mut levels) = (on.device, a.pattern.ranks(), Vec::new());
        let mut has_stalled = false;
        loop {
            if has_stalled || gathered::suits(&a, !finest) {
                let modes = modes.map(|modes| modes.gathered(device, &ranks)).transpose()?;
                let whole = Self::from_level(on, a.gathered(device)?, (None, finest), symmetric, modes, log)?;
                let bottom = Gathered::new(device, Box::new(whole), &ranks, a.rows())?;
                return Ok(Self { levels, bottom: Some(Box::new(bottom)) });
            }
            let (rows, entries) = (ranks.total(a.rows()), ranks.total(a.pattern.entries() * a.shape.area()));
            log.levels.push(Size { rows, entries, block: a.shape.rows });
            if rows <= DENSE_ROWS {
                let bottom = dense::inverse(device, &a)?;
                log.step(device, "coarsest level")?;
                return Ok(Self { levels, bottom: Some(Box::new(bottom)) });
            }
            let packed = layout.take().map_or_else(|| a.split(on), |layout| a.split_in(device, layout))?;
            let inverse = inverse_diagonal(device, &a, false)?;
            log.step(device, "level layouts")?;
            let smoother = Smoother::new(device, &a, packed, &inverse, finest)?;
            log.step(device, "smoothers")?;

            let x = device.alloc(a.rows())?;
            let fine = Fine { a: &a, inverse, slack: smoother.slack, modes: modes.as_ref(), symmetric, finest };
            let Some(Coarser { a: coarse, modes: coarse_modes, restrict, prolong }) = coarsen::coarsen(on, fine, log)?
            else {
                // Aggregates with modes end at a rank's boundary, which may be all that stops them.
                has_stalled = ranks.several() && modes.is_some() && !finest && entries <= STALLED_ENTRIES;
                if has_stalled {
                    log.levels.pop();
                    continue;
                }
                levels.push(Level { smoother, x, transfer: None });
                return Ok(Self { levels, bottom: None });
            };
            let (coarse_b, coarse_x) = (device.alloc(coarse.rows())?, device.alloc(coarse.rows())?);
            levels.push(Level { smoother, x, transfer: Some(Transfer { restrict, prolong, coarse_b, coarse_x }) });
            (a, modes, finest) = (coarse, coarse_modes, false);
        }
    }
}

/// The rest of a V(1,1) cycle on Ax = b, into `out`, once the first level has had its first sweep.
fn cycle<B: Backend, T: Real>(
    device: &B,
    levels: &mut [Level<B, T>],
    bottom: Option<&mut Boxed<B, T>>,
    b: &Buf<B, T>,
    out: &mut Buf<B, T>,
) -> Result<()> {
    let Some((Level { smoother, x, transfer }, coarser)) = levels.split_first_mut() else {
        return bottom.expect("a level with a transfer has another below it").apply(device, b, out);
    };
    if let Some(Transfer { restrict, prolong, coarse_b, coarse_x }) = transfer {
        smoother.a.defect(device, x, b, out)?;
        match coarser.first_mut() {
            Some(next) => next.smoother.start_on_restricted(device, restrict, out, coarse_b, &mut next.x)?,
            None => restrict.multiply(device, out, coarse_b)?,
        }
        cycle(device, coarser, bottom, coarse_b, coarse_x)?;
        prolong.multiply_add(device, coarse_x, x)?;
    }
    smoother.sweep(device, b, x, out)
}

impl<B: Backend, T: Real> Preconditioner<B, T> for Amg<B, T> {
    fn apply(&mut self, device: &B, r: &Buf<B, T>, z: &mut Buf<B, T>) -> Result<()> {
        if let Some(finest) = self.levels.first_mut() {
            finest.smoother.start(device, r, &mut finest.x)?;
        }
        cycle(device, &mut self.levels, self.bottom.as_mut(), r, z)
    }
}
