//! ILU0 in natural order with Jacobi sweeps in place of its triangular solves, so that it is made of products alone.
//!
//! With as many sweeps as the order has levels, it is exact ILU0.

use super::polynomial::ending_in;
use super::{Input, Log, Ordering, ilu0};
use crate::Result;
use crate::backend::{Backend, Bsr, Buf, Builder, Diagonal, Ell, Jacobi, Origin, Part, Real};
use crate::krylov::Preconditioner;
use crate::matrix::inverse_order;

/// A sweep of the factorisation costs a row the square of its length; with a longer row it is done exactly.
const LONGEST_SWEPT: usize = 4096;

pub struct Filu0<B: Backend, T: Real> {
    lower: Ell<B, T>,
    upper: Ell<B, T>,
    pivots: Diagonal<B, T>,
    sweeps: usize,
    y: Buf<B, T>,
    other: Buf<B, T>,
}

impl<B: Backend, T: Real> Filu0<B, T> {
    pub fn new(input: &Input<B>, log: &mut Log) -> Result<Self> {
        let Input { on, a, tuning, .. } = *input;
        let (device, a) = (on.device, &a.own_part(on.device)?);
        let lu = match tuning.factor_sweeps.filter(|_| a.pattern.longest <= LONGEST_SWEPT) {
            Some(sweeps) => swept_factors(device, a, sweeps.into())?,
            None => exact_factors(on, a, log)?,
        };
        log.step(device, "factorisation")?;
        let (lower, upper) = (lu.packed(on, Part::Lower)?, lu.packed(on, Part::Upper)?);
        let (pivots, y, other) =
            (device.diagonal(&lu, false)?.narrowed(device)?, device.alloc(a.rows())?, device.alloc(a.rows())?);
        Ok(Self { lower, upper, pivots, sweeps: tuning.sweeps.into(), y, other })
    }
}

/// The fixed-point iteration of Chow and Patel. From zero, two sweeps give its usual start: L = AD⁻¹ and U = A.
fn swept_factors<B: Backend>(device: &B, a: &Bsr<B>, sweeps: usize) -> Result<Bsr<B>> {
    let zero = device.zeros(a.pattern.entries() * a.shape.area())?;
    let values = (0..sweeps + 2).try_fold(zero, |factors, _| device.refine_factors(a, &factors))?;
    Ok(Bsr::new(a.pattern.clone(), a.shape, values))
}

/// The exact factors, brought back from the order of their levels to that of the matrix.
fn exact_factors<B: Backend>(on: Builder<B>, a: &Bsr<B>, log: &mut Log) -> Result<Bsr<B>> {
    let order = ilu0::order(on, (a, 1), Ordering::Natural)?;
    let lu = ilu0::factors(on, a, &order, log)?.lu;
    let Some(order) = &order.1.order else { return Ok(lu) };
    let values =
        on.device.moved_values(&lu, Origin::Permuted(&on.device.upload(&inverse_order(order))?), &a.pattern)?;
    Ok(Bsr::new(a.pattern.clone(), a.shape, values))
}

impl<B: Backend, T: Real> Preconditioner<B, T> for Filu0<B, T> {
    fn apply(&mut self, device: &B, r: &Buf<B, T>, z: &mut Buf<B, T>) -> Result<()> {
        let (mut y, mut next) = ending_in(&mut self.y, &mut self.other, self.sweeps - 1);
        device.defect(&self.lower, r, r, y)?;
        for _ in 1..self.sweeps {
            device.defect(&self.lower, y, r, next)?; // y = r − Ly
            std::mem::swap(&mut y, &mut next);
        }
        let (mut x, mut next) = ending_in(z, &mut self.other, self.sweeps);
        device.apply_diagonal(&self.pivots, 1.0, &self.y, x)?;
        for _ in 0..self.sweeps {
            device.recur(&self.upper, Jacobi { inverse: &self.pivots, omega: 1.0, b: &self.y }, [0.0; 2], x, next)?; // x = D⁻¹(y − Ux)
            std::mem::swap(&mut x, &mut next);
        }
        Ok(())
    }
}
