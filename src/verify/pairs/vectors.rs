//! Transfers, plain vector operations, and the way into and out of a frame.

use crate::Result;
use crate::backend::{Frame, Memory, Real, Scaling, Vectors};
use crate::verify::bench::{Bench, both, named, rounding};
use crate::verify::case::{Case, poisoned, random, shuffled};

pub fn transfers(bench: &mut Bench) -> Result<()> {
    // The longest goes round the ring of staging buffers more than once.
    for len in [0, 1, 1027, 9_000_001] {
        let words: Vec<u32> = (0..len).collect();
        bench.equal("upload and read", &both!(bench, device => device.download(&device.upload(&words)?)?));
    }
    let bytes: Vec<u8> = (1..=251).collect();
    let copied = both!(bench, device => {
        let mut to = device.zeros(1027)?;
        device.copy(&device.upload(&bytes)?, &mut to, 5)?;
        device.download(&to)?
    });
    bench.equal("zeros and copy", &copied);
    Ok(())
}

pub fn plain(bench: &mut Bench, case: &Case) -> Result<()> {
    let n = case.matrix.rows();
    in_precision::<f64>(bench, n)?;
    in_precision::<f32>(bench, n)?;
    for last in [0.25, -7.0, f64::NEG_INFINITY, f64::NAN] {
        let x = [&random(n - 1, 1)[..], &[last]].concat();
        bench.equal("largest", &both!(bench, device => [device.largest(&device.upload(&x)?)?]));
    }
    Ok(())
}

fn in_precision<T: Real>(bench: &mut Bench, n: usize) -> Result<()> {
    let (wide, narrow) = (random::<f64>(n, 1), random::<T>(n, 2));
    let converted = both!(bench, device => {
        let (mut there, mut back) = (poisoned::<_, T>(device, n)?, poisoned::<_, f64>(device, n)?);
        device.convert(&device.upload(&wide)?, &mut there)?;
        device.convert(&there, &mut back)?;
        device.download(&back)?
    });
    bench.equal(&named::<T>("convert"), &converted);
    bench.equal(&named::<T>("noise"), &both!(bench, device => device.download(&device.noise::<T>(3..n + 3, 7)?)?));
    let gathered = both!(bench, device => {
        device.download(&device.gather(&device.upload(&narrow)?, &device.upload(&shuffled(n / 3, 1))?, 3)?)?
    });
    bench.equal(&named::<T>("gather"), &gathered);
    let sums = both!(bench, device => [device.square_sum(&device.upload(&narrow)?)?]);
    bench.close(&named::<T>("square_sum"), &sums, |_| rounding::<f64>(n, sums.cpu[0]));
    Ok(())
}

/// A frame with every part in use, or with none.
pub fn frame<B: Memory>(device: &B, case: &Case, full: bool) -> Result<Frame<B>> {
    let order = full.then(|| device.upload(&shuffled(case.blocks.pattern.rows, 1))).transpose()?;
    Ok(Frame { scaling: if full { case.scaling(device)? } else { Scaling::IDENTITY }, order, block: case.edge() })
}

pub fn frames(bench: &mut Bench, case: &Case) -> Result<()> {
    let (user, inner) = (random::<f64>(case.matrix.rows(), 1), random::<f64>(case.blocks.rows(), 2));
    for full in [true, false] {
        let entered = both!(bench, device => {
            let mut to = poisoned(device, inner.len())?;
            device.enter(&frame(device, case, full)?, 5, &device.upload(&user)?, &mut to)?;
            device.download(&to)?
        });
        // Powers of two round nothing but subnormal numbers.
        bench.close("enter", &entered, |_| f64::MIN_POSITIVE);
        let left = both!(bench, device => {
            let mut x = device.upload(&user)?;
            device.leave(&frame(device, case, full)?, -5, &device.upload(&inner)?, &mut x)?;
            device.download(&x)?
        });
        bench.equal("leave", &left);
    }
    Ok(())
}
