//! Preconditioners that are polynomials in D⁻¹A: nothing but products, and no set-up to speak of.

use super::Input;
use super::amg::Smoother;
use super::jacobi::inverse_diagonal;
use crate::Result;
use crate::backend::{Backend, Buf, Jacobi, Real};
use crate::krylov::Preconditioner;

/// The factors of the current iterate, the one before it, and D⁻¹(b − Ax), in one step.
type Step = ([f64; 2], f64);

pub struct Polynomial<B: Backend, T: Real> {
    smoother: Smoother<B, T>,
    /// The factor of the first iterate, D⁻¹b.
    first: f64,
    steps: Vec<Step>,
    other: Buf<B, T>,
}

impl<B: Backend, T: Real> Polynomial<B, T> {
    /// The Neumann series ω(I + N + … + Nᵈ)D⁻¹ with N = I − ωD⁻¹A, which is d + 1 Jacobi sweeps.
    pub fn neumann(input: &Input<B>, degree: usize) -> Result<Self> {
        // Beyond 1 the largest eigenvalues are overshot, by a factor that still dies away.
        const DAMPING: f64 = 1.5;
        Self::new(input, |bound| (DAMPING / bound, vec![([1.0, 0.0], DAMPING / bound); degree]))
    }

    /// The polynomial of degree d that is best on the upper part of the spectrum; the Krylov method takes the rest.
    pub fn chebyshev(input: &Input<B>, degree: usize) -> Result<Self> {
        Self::new(input, |bound| {
            let low = bound / (2 * (degree + 1).pow(2)) as f64;
            let (centre, radius) = ((bound + low) / 2.0, (bound - low) / 2.0);
            let mut ratio = radius / centre;
            let mut steps: Vec<Step> = Vec::new();
            for number in 0..degree {
                let next = 1.0 / (2.0 * centre / radius - ratio);
                let momentum = next * std::mem::replace(&mut ratio, next);
                // The iterate before the first is zero.
                steps.push(([1.0 + momentum, if number == 0 { 0.0 } else { -momentum }], 2.0 * next / radius));
            }
            (1.0 / centre, steps)
        })
    }

    fn new(input: &Input<B>, coefficients: impl FnOnce(f64) -> (f64, Vec<Step>)) -> Result<Self> {
        let (device, a) = (input.on.device, input.a);
        let mut smoother =
            Smoother::bounded(device, a, a.split_in(device, input.layout)?, &inverse_diagonal(device, a, false)?)?;
        smoother.measure_slack(device, a)?;
        let (first, steps) = coefficients(1.0 / smoother.slack);
        Ok(Self { smoother, first, steps, other: device.alloc(a.rows())? })
    }
}

impl<B: Backend, T: Real> Preconditioner<B, T> for Polynomial<B, T> {
    fn apply(&mut self, device: &B, r: &Buf<B, T>, z: &mut Buf<B, T>) -> Result<()> {
        let Smoother { a, inverse, .. } = &self.smoother;
        let (mut x, mut before) = ending_in(z, &mut self.other, self.steps.len());
        device.apply_diagonal(inverse, self.first, r, x)?;
        for &(keep, omega) in &self.steps {
            a.recur(device, Jacobi { inverse, omega, b: r }, keep, x, before)?;
            std::mem::swap(&mut x, &mut before);
        }
        Ok(())
    }
}

/// Two vectors, in the order in which `last` is the first after they have changed places `swaps` times.
pub fn ending_in<'a, V>(last: &'a mut V, other: &'a mut V, swaps: usize) -> (&'a mut V, &'a mut V) {
    if swaps.is_multiple_of(2) { (last, other) } else { (other, last) }
}
