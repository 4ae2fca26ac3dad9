//! The stopping rule, on the residual recomputed from the user's own matrix and right-hand side.

use super::Residuals;
use super::problem::Problem;
use crate::backend::{Backend, Buf, PerTest, Residual};
use crate::matrix::ldexp;
use crate::{Error, Result};

/// One right-hand side, ready to judge any x.
pub struct Judge<'a, B: Backend> {
    device: &'a B,
    problem: &'a Problem<B>,
    pub b: Buf<B>,
    /// The norms that residuals are measured against.
    pub scales: PerTest,
    tol: f64,
}

/// The judgement of one x.
pub struct Verdict<B: Backend> {
    pub residuals: Residuals,
    /// b − Ax, as exactly as it is known.
    pub r: Buf<B>,
    /// The share of ‖Wb‖ that rounding x alone can leave in ‖Wr‖.
    pub floor: f64,
}

impl<'a, B: Backend> Judge<'a, B> {
    pub fn new(device: &'a B, problem: &'a Problem<B>, b: &[f64], tol: f64) -> Result<Self> {
        let mut judge =
            Self { device, problem, b: problem.upload_vector(device, b, "right-hand side")?, scales: [0.0; 4], tol };
        judge.scales = judge.norms(&judge.b)?;
        if !judge.scales.iter().all(|scale| scale.is_finite()) {
            return Err(not_finite("right-hand side", b.iter().position(|value| !value.is_finite())));
        }
        if problem.survey.fixed_row != 0 {
            // Penalty rows can dwarf the others, which must then pass against what those leave of b.
            let fixed = device.fixed_unknowns(&problem.rows, &judge.b)?;
            let reduced = judge.norms(&judge.residual(&fixed)?.0.exact)?;
            for (test, &norm) in reduced.iter().enumerate().skip(2) {
                judge.scales[test] = if norm > 0.0 && norm.is_finite() { norm } else { judge.scales[test - 2] };
            }
        }
        Ok(judge)
    }

    pub fn is_zero(&self) -> bool {
        self.scales[0] == 0.0
    }

    /// The verdict on x = 0.
    pub fn of_zero(&self) -> Result<Verdict<B>> {
        let norms = if self.problem.survey.fixed_row != 0 { self.norms(&self.b)? } else { self.scales };
        let residuals = self.relative(norms, if self.is_zero() { 0.0 } else { 1.0 });
        Ok(Verdict { residuals, r: self.device.duplicate(&self.b)?, floor: 0.0 })
    }

    /// The residual; and with wells, the size of their terms, which it holds only to working precision.
    fn residual(&self, x: &Buf<B>) -> Result<(Residual<B>, Option<Buf<B>>)> {
        let moved =
            self.problem.wells.as_ref().map(|wells| wells.moved_to_the_right(self.device, &self.b, x)).transpose()?;
        let b = moved.as_ref().map_or(&self.b, |moved| &moved.exact);
        Ok((self.problem.a.residual(self.device, b, x)?, moved.map(|moved| moved.magnitude)))
    }

    pub fn of(&self, x: &Buf<B>) -> Result<Verdict<B>> {
        let (Residual { plain, exact, magnitude, backward_error }, well_terms) = self.residual(x)?;
        let [backward_error] = self.problem.ranks.largest([backward_error]);
        let (mut norms, sizes) = (self.norms(&exact)?, self.norms(&magnitude)?);
        // Where rounding alone may exceed the tolerance, the plain sum says nothing: it can even be zero. Elsewhere
        // it must pass too, since that is what anyone who checks the answer will compute.
        if f64::EPSILON * sizes[1] <= self.tol * self.scales[1] {
            let plain = self.norms(&plain)?;
            norms = std::array::from_fn(|test| norms[test].max(plain[test]));
        }
        if let Some(terms) = well_terms {
            norms.iter_mut().zip(self.norms(&terms)?).for_each(|(norm, size)| *norm += f64::EPSILON * size);
        }
        let floor = f64::EPSILON * self.relative(sizes, 0.0).worst();
        Ok(Verdict { residuals: self.relative(norms, backward_error), r: exact, floor })
    }

    fn relative(&self, norms: PerTest, backward_error: f64) -> Residuals {
        let share = |test: usize| match norms[test] {
            0.0 => 0.0,
            norm if norm.is_finite() => norm / self.scales[test],
            _ => f64::INFINITY,
        };
        Residuals {
            residual: share(0),
            scaled_residual: share(1),
            reduced_residual: share(2).max(share(3)),
            backward_error,
        }
    }

    /// The four norms, infinite in place of NaN. Squares that leave the range of f64 are summed again, scaled.
    fn norms(&self, v: &Buf<B>) -> Result<PerTest> {
        let Problem { rows, ranks, .. } = self.problem;
        let squares = |shift| self.device.square_norms(rows, v, ldexp(1.0, shift)).map(|own| ranks.sums(own));
        let first = squares(0)?;
        let mut norms = first.map(f64::sqrt);
        for (shift, out_of_range) in [(600, 0.0..=1e-280), (-600, 1e280..=f64::INFINITY)] {
            if first.iter().any(|square| out_of_range.contains(square)) {
                let again = squares(shift)?;
                (0..4)
                    .filter(|&test| out_of_range.contains(&first[test]))
                    .for_each(|test| norms[test] = ldexp(again[test].sqrt(), -shift));
            }
        }
        Ok(norms.map(|norm| if norm.is_nan() { f64::INFINITY } else { norm }))
    }
}

impl<B: Backend> Problem<B> {
    /// Uploads a vector after checking its length; `name` is for the message.
    pub fn upload_vector(&self, device: &B, values: &[f64], name: &str) -> Result<Buf<B>> {
        if values.len() != self.a.rows() {
            return Err(wrong_length(name, values, self.a.rows()));
        }
        device.upload(values)
    }
}

pub fn wrong_length(name: &str, values: &[f64], rows: usize) -> Error {
    Error::Input(format!("the matrix has {rows} rows, but the {name} has {} values", values.len()))
}

/// `place` is that of a value that is not finite, if there is one.
pub fn not_finite(name: &str, place: Option<usize>) -> Error {
    Error::Input(match place {
        Some(place) => format!("value {} of the {name} is not a finite number", place + 1),
        None => format!("the {name} is too large for this matrix: its norm, or the solution, would overflow f64"),
    })
}
