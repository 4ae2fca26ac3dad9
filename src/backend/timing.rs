//! Times work on a device.

use std::time::Instant;

use super::Memory;
use crate::Result;

/// The mean time of a call, in the best of several batches of a few milliseconds each.
pub fn seconds_per_call<B: Memory>(device: &B, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut batch = |calls: usize| {
        device.finish()?;
        let began = Instant::now();
        (0..calls).try_for_each(|_| call())?;
        device.finish().map(|()| began.elapsed().as_secs_f64() / calls as f64)
    };
    // The first call may build the kernel.
    batch(1)?;
    let calls = ((0.01 / batch(1)?) as usize).clamp(1, 200);
    (0..3).try_fold(f64::INFINITY, |best, _| Ok(batch(calls)?.min(best)))
}
