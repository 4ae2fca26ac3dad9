//! Damped block Jacobi, each row damped by its own Gershgorin bound.
//!
//! That bound makes the sweep converge on any definite matrix. An estimate of the spectral radius would not: a few
//! power steps miss a mode that lives in a handful of rows, and one such mode ruins the cycle.

use crate::Result;
use crate::backend::{Backend, Bsr, Buf, Diagonal, Jacobi, Real, Split};
use crate::distributed::Shares;

/// The damping on the finest level and on the others, where the bounds are less tight. At 2 it would diverge.
const DAMPING: [f64; 2] = [1.7, 1.9];
/// For blocks the bounds are far from tight, and power steps measure by how much.
const POWER_STEPS: usize = 10;
/// The measured radius is raised by this, so that what the steps have missed stays below 2.
const MARGIN: f64 = 1.3;

pub struct Smoother<B: Backend, T: Real> {
    pub a: Split<B, T>,
    /// D⁻¹ over the bounds.
    pub inverse: Diagonal<B, T>,
    omega: f64,
    /// How far the bounds exceed the spectral radius; 1 or more.
    pub slack: f64,
}

impl<B: Backend, T: Real> Smoother<B, T> {
    /// `packed` is `a`, and `inverse` its inverted block diagonal.
    pub fn new(device: &B, a: &Bsr<B>, packed: Split<B, T>, inverse: &Diagonal<B>, finest: bool) -> Result<Self> {
        let mut smoother = Self::bounded(device, a, packed, inverse)?;
        if a.shape.rows > 1 {
            smoother.measure_slack(device, a)?;
        }
        smoother.omega = DAMPING[usize::from(!finest)] * smoother.slack;
        Ok(smoother)
    }

    /// With no damping but the bounds.
    pub fn bounded(device: &B, a: &Bsr<B>, packed: Split<B, T>, inverse: &Diagonal<B>) -> Result<Self> {
        Ok(Self { a: packed, inverse: device.bounded_inverse(a, inverse)?.narrowed(device)?, omega: 1.0, slack: 1.0 })
    }

    pub fn measure_slack(&mut self, device: &B, a: &Bsr<B>) -> Result<()> {
        self.slack = (1.0 / (MARGIN * self.radius(device, a.pattern.ranks().shares(a.rows()))?)).max(1.0);
        Ok(())
    }

    /// An estimate from below of the spectral radius ρ of the bounded D⁻¹A.
    fn radius(&self, device: &B, rows: Shares) -> Result<f64> {
        // A sweep on Ax = 0 with this damping multiplies by a matrix whose largest eigenvalue is 1 − 16ρ.
        const OVERDAMPED: f64 = 16.0;
        let own = rows.own();
        let (zero, mut y, mut x) = (device.zeros(own.len())?, device.alloc(own.len())?, device.noise(own, 0)?);
        for _ in 0..POWER_STEPS {
            self.a.recur(
                device,
                Jacobi { inverse: &self.inverse, omega: OVERDAMPED, b: &zero },
                [1.0, 0.0],
                &x,
                &mut y,
            )?;
            std::mem::swap(&mut x, &mut y);
        }
        let [last, before] = rows.ranks.sums([device.square_sum(&x)?, device.square_sum(&y)?]);
        Ok(((last / before).sqrt() + 1.0) / OVERDAMPED)
    }

    /// The first sweep, from x = 0.
    pub fn start(&self, device: &B, b: &Buf<B, T>, x: &mut Buf<B, T>) -> Result<()> {
        device.apply_diagonal(&self.inverse, self.omega, b, x)
    }

    /// The first sweep on b = Rr, which it also forms.
    pub fn start_on_restricted(
        &self,
        device: &B,
        restrict: &Split<B, T>,
        r: &Buf<B, T>,
        b: &mut Buf<B, T>,
        x: &mut Buf<B, T>,
    ) -> Result<()> {
        restrict.restrict(device, r, (&self.inverse, self.omega), b, x)
    }

    pub fn sweep(&self, device: &B, b: &Buf<B, T>, x: &Buf<B, T>, next: &mut Buf<B, T>) -> Result<()> {
        self.a.recur(device, Jacobi { inverse: &self.inverse, omega: self.omega, b }, [1.0, 0.0], x, next)
    }
}
