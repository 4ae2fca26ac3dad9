//! Constrained pressure residual: one multigrid cycle on the pressure equation, then ILU0 on what that leaves.

use super::amg::Amg;
use super::gathered::{self, Gathered};
use super::wells::Coupling;
use super::{Boxed, Input, Log, Ordering, ilu0, narrowed};
use crate::Result;
use crate::backend::{Backend, Bsr, Buf, PressureSystem, Real, Shape, Split};
use crate::krylov::Preconditioner;

pub struct Cpr<B: Backend, T: Real> {
    unknown: usize,
    weights: Buf<B, T>,
    /// The pressure columns of A: all that a correction of pressure alone needs.
    columns: Split<B, T>,
    /// The same of the wells' term.
    wells: Option<Coupling<B, T>>,
    amg: Boxed<B, T>,
    ilu: Boxed<B, T>,
    pressure_residual: Buf<B, T>,
    pressure: Buf<B, T>,
    rest: Buf<B, T>,
}

impl<B: Backend, T: Real> Cpr<B, T> {
    pub fn new(input: Input<B>, log: &mut Log) -> Result<Self> {
        let Input { on, a, layout, pressure: unknown, ordering, wells, .. } = input;
        let device = on.device;
        // Multigrid does the long-range work here, so the natural order would not repay its stages.
        let ordering = if B::QUEUED && ordering == Ordering::Auto { Ordering::Multicolour } else { ordering };
        let multigrid = || -> Result<_> {
            let PressureSystem { weights, columns, values } =
                device.pressure_system(&a.with_mirrors(device)?, unknown)?;
            let columns =
                Bsr::new(a.pattern.clone(), Shape { rows: a.shape.rows, cols: 1 }, columns).split_in(device, layout)?;
            log.step(device, "pressure equation")?;
            let pressure = Bsr::new(a.pattern.clone(), Shape::SCALAR, values);
            let amg: Boxed<B, T> = match wells {
                Some(wells) => wells.multigrid(on, &pressure, (Some(&weights), unknown), false, log)?,
                None => Box::new(Amg::new(on, &pressure, layout, false, None, log)?),
            };
            Ok((narrowed(device, &weights)?, columns, amg))
        };
        let (corrected, whole) =
            (wells.map(|wells| wells.with_diagonal(device, a)).transpose()?, gathered::suits(a, false));
        let smoothed = corrected.as_ref().unwrap_or(a);
        let smoothed = if whole { smoothed.gathered(device)? } else { smoothed.own_part(device)? };
        let shares = if whole { 1 } else { a.pattern.ranks().count() };
        let (order, (weights, columns, amg)) = ilu0::order_during(on, (&smoothed, shares), ordering, multigrid)?;
        let wells = wells.map(|wells| wells.coupling(device, Some(unknown))).transpose()?;
        let (mut ilu, cells): (Boxed<B, T>, _) = (Box::new(ilu0::build(on, &smoothed, &order, log)?), a.pattern.rows);
        if whole {
            ilu = Box::new(Gathered::new(device, ilu, &a.pattern.ranks(), a.rows())?);
        }
        let (pressure_residual, pressure, rest) = (device.alloc(cells)?, device.alloc(cells)?, device.alloc(a.rows())?);
        Ok(Self { unknown, weights, columns, wells, amg, ilu, pressure_residual, pressure, rest })
    }
}

impl<B: Backend, T: Real> Preconditioner<B, T> for Cpr<B, T> {
    fn apply(&mut self, device: &B, r: &Buf<B, T>, z: &mut Buf<B, T>) -> Result<()> {
        device.restrict_pressure(&self.weights, r, &mut self.pressure_residual)?;
        self.amg.apply(device, &self.pressure_residual, &mut self.pressure)?;
        self.columns.defect(device, &self.pressure, r, &mut self.rest)?;
        if let Some(wells) = &mut self.wells {
            wells.add(device, 1.0, &self.pressure, &mut self.rest)?;
        }
        self.ilu.apply(device, &self.rest, z)?;
        device.add_pressure(&self.pressure, self.unknown, z)
    }
}
