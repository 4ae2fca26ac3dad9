//! The wells' share of the true residual, from the user's own B, C and D.

use std::borrow::Cow;

use crate::Result;
use crate::backend::{Backend, Bsr, Buf, Residual};
use crate::distributed::Shares;
use crate::matrix::{Csr, Wells};

/// Each is stored so that the back end's compensated `residual`, b − Mx, gives the product that is needed.
pub struct ExactWells<B: Backend> {
    minus_b: Bsr<B>,
    d: Bsr<B>,
    minus_inverse: Bsr<B>,
    minus_c_transposed: Bsr<B>,
    zero: Buf<B>,
}

impl<B: Backend> ExactWells<B> {
    pub fn new(device: &B, wells: &Wells, rows: &Shares) -> Result<Self> {
        let minus = |matrix: &Csr| matrix.map(|value| -value);
        Ok(Self {
            minus_b: Bsr::shared(device, Cow::Owned(minus(&wells.b)), rows, 1)?,
            d: Bsr::upload(device, &wells.d)?,
            minus_inverse: Bsr::upload(device, &minus(&wells.inverse))?,
            minus_c_transposed: Bsr::shared(device, Cow::Owned(minus(&wells.c)), rows, 1)?
                .own_part(device)?
                .transposed(device)?,
            zero: device.zeros(wells.d.rows())?,
        })
    }

    /// b + CᵀD⁻¹Bx in `exact`, and the size of the wells' terms in `magnitude`.
    pub fn moved_to_the_right(&self, device: &B, b: &Buf<B>, x: &Buf<B>) -> Result<Residual<B>> {
        let flows = self.minus_b.residual(device, &self.zero, x)?.exact;
        let z = device.residual(&self.minus_inverse, &self.zero, &flows)?.exact;
        // One step of refinement takes out the error of the inverse.
        let rest = device.residual(&self.d, &flows, &z)?.exact;
        let z = device.residual(&self.minus_inverse, &z, &rest)?.exact;
        device.residual(&self.minus_c_transposed, b, &z)
    }
}
