//! Restarted flexible GMRES. It carries the residual vector along, so it stops by the same norms as the others.

use super::{Equation, Monitor, Stop};
use crate::Result;
use crate::backend::{Backend, Basis, Buffer, RESTART, State, Step};

/// Large systems restart sooner, so that the vectors of a cycle take no more than this, but not sooner than every 10.
const CYCLE_BYTES: usize = 2 << 30;

/// Improves `state.x`, whose residual is `state.r`, until the monitor says stop.
pub fn gmres<B: Backend>(
    Equation { device, a, m }: Equation<B>,
    state: &mut State<B>,
    monitor: &mut Monitor<B>,
) -> Result<Stop> {
    let n = state.r.count();
    let length = (CYCLE_BYTES / (16 * state.ranks.largest([n as f64])[0] as usize)).clamp(10, RESTART);
    let mut basis = Basis { vectors: device.alloc((length + 1) * n)?, hessenberg: device.zeros(1)? };
    let (mut directions, mut w, mut z) = (device.alloc(length * n)?, device.alloc(n)?, device.alloc(n)?);
    loop {
        device.copy(&state.r, &mut w, 0)?;
        device.residual_dots(None, state)?;
        device.append(&mut basis, 0, &mut w, state)?; // v₀ = w = r / ‖r‖
        let mut stop = None;
        for count in 1..=length {
            m.apply(device, &w, &mut z)?;
            device.copy(&z, &mut directions, (count - 1) * n)?;
            a.apply(device, &z, &mut w)?; // w = AM⁻¹v
            // Classical Gram-Schmidt needs few launches, and done twice it is as exact as the modified one.
            device.orthogonalise(&mut basis, count, true, &mut w, state)?;
            device.orthogonalise(&mut basis, count, false, &mut w, state)?;
            device.append(&mut basis, count, &mut w, state)?;
            device.step(Step::Check, state)?;
            stop = monitor.after_iteration(device, state)?;
            if stop.is_some() {
                break;
            }
        }
        device.close_cycle(&mut basis, &directions, state)?;
        if let Some(stop) = stop {
            return Ok(stop);
        }
    }
}
