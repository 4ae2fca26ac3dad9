//! BiCGStab with the preconditioner on the right, so that r is the system's own residual.

use super::{Equation, Monitor, Stop};
use crate::Result;
use crate::backend::{Backend, Buffer, Stabilised, State, Step};

/// Breakdowns in a row, with no iteration between them, before the method gives up.
const FUTILE_RESTARTS: u32 = 3;

/// Improves `state.x`, whose residual is `state.r`, until the monitor says stop.
///
/// If the half step already solves the system, t is zero, ω is taken as zero, and the full step keeps the half step.
pub fn bicgstab<B: Backend>(
    Equation { device, a, m }: Equation<B>,
    state: &mut State<B>,
    monitor: &mut Monitor<B>,
) -> Result<Stop> {
    let n = state.r.count();
    let vector = || device.alloc(n);
    let (mut p, mut direction, mut v, mut correction, mut t) = (vector()?, vector()?, vector()?, vector()?, vector()?);
    let (mut shadow, mut restarts, mut futile) = (device.duplicate(&state.r)?, 0, 0);
    // A diagonal M⁻¹ is applied inside the vector updates, which saves two passes.
    let folded = m.diagonal().is_some();
    loop {
        let started_at = monitor.iterations();
        device.residual_dots(Some(&shadow), state)?;
        device.step(Step::Shadow, state)?; // ρ = r̂·r, β = 0
        let stop = loop {
            device.bend_direction(&v, &mut p, m.diagonal().zip(Some(&mut direction)), state)?; // p = r + β(p − ωv)
            if !folded {
                m.apply(device, &p, &mut direction)?;
            }
            a.apply_dots(device, &direction, &mut v, Some(&shadow), &mut state.sums)?; // v = AM⁻¹p
            device.step(Step::Alpha, state)?; // α = ρ / r̂·v
            device.half_step(&v, m.diagonal().zip(Some(&mut correction)), state)?; // s = r − αv, in r
            if !folded {
                m.apply(device, &state.r, &mut correction)?;
            }
            a.apply_dots(device, &correction, &mut t, Some(&state.r), &mut state.sums)?; // t = AM⁻¹s
            device.step(Step::Omega, state)?; // ω = t·s / t·t
            let vectors = Stabilised { direction: &direction, correction: &correction, image: &t, shadow: &shadow };
            device.full_step(vectors, state)?; // x += αM⁻¹p + ωM⁻¹s, r = s − ωt
            device.step(Step::CheckShadow, state)?; // ρ = r̂·r, β = (ρ / ρ')(α / ω)
            if let Some(stop) = monitor.after_iteration(device, state)? {
                break stop;
            }
        };
        futile = if monitor.iterations() == started_at { futile + 1 } else { 0 };
        if stop != Stop::Breakdown || futile == FUTILE_RESTARTS {
            return Ok(stop);
        }
        // The residual itself would often break down again; a random shadow has no structure to clash with.
        restarts += 1;
        shadow = device.noise(0..n, restarts)?;
    }
}
