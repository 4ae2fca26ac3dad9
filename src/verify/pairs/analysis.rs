//! The passes over the user's own matrix.

use super::vectors::frame;
use crate::Result;
use crate::backend::cpu::Cpu;
use crate::backend::{Analysis, Bsr, Memory, Rows, Scaling};
use crate::matrix::{Csr, ldexp, product};
use crate::verify::bench::{Bench, Value, both, moduli, rounding};
use crate::verify::case::{Case, random};
use crate::verify::dense::largest;

/// The CPU's survey of the rows, on a device.
fn rows_on<B: Memory>(device: &B, rows: &Rows<Cpu>) -> Result<Rows<B>> {
    let Rows { largest, diagonal, fixed } = rows;
    Ok(Rows { largest: device.upload(largest)?, diagonal: device.upload(diagonal)?, fixed: device.upload(fixed)? })
}

pub fn survey(bench: &mut Bench, case: &Case) -> Result<()> {
    let pairs = case.scalar.blocked(&Cpu, &Scaling::IDENTITY, 2)?.download(&Cpu)?;
    for (kernel, matrix, complex) in [("survey", &case.matrix, false), ("survey, complex", &pairs, true)] {
        let found = both!(bench, device => {
            let (rows, survey) = device.survey(&Bsr::upload(device, matrix)?, complex)?;
            let flags = bytemuck::cast_slice::<_, u32>(&[survey]).to_vec();
            (device.download(&rows.largest)?, device.download(&rows.diagonal)?, device.download(&rows.fixed)?, flags)
        });
        // `hypot` may be a few units off in the last place, and so the exponents at the survey's end by one.
        let slack = f64::from(complex);
        bench.close(kernel, &found.map(|found| found.0.clone()), |i| rounding::<f64>(2, slack * found.cpu.0[i]));
        bench.equal(kernel, &found.map(|found| found.1.clone()));
        bench.equal(kernel, &found.map(|found| found.2.clone()));
        bench.close(kernel, &found.map(|found| found.3.clone()), |field| if field < 7 { 0.0 } else { slack });
    }

    let halved = case.matrix.map(|value| value / 2.0);
    let symmetric: Csr = &halved + &halved.transpose_view().to_csr();
    for (matrix, symmetric) in [(&case.matrix, false), (&symmetric, true)] {
        let rows = Cpu.survey(&Bsr::upload(&Cpu, matrix)?, false)?.0;
        let found = both!(bench, device => {
            let (a, rows) = (Bsr::upload(device, matrix)?, rows_on(device, &rows)?);
            let [by_row, by_column] = device.equilibrate(&a, &rows, symmetric)?;
            (device.is_symmetric(&a, &rows.diagonal)?, device.download(&by_row)?, device.download(&by_column)?)
        });
        bench.equal("is_symmetric", &found.map(|found| [found.0]));
        bench.equal("equilibrate", &found.map(|found| found.1.clone()));
        bench.equal("equilibrate", &found.map(|found| found.2.clone()));
    }
    Ok(())
}

pub fn residuals(bench: &mut Bench, case: &Case) -> Result<()> {
    let (n, (rows, survey)) = (case.matrix.rows(), Cpu.survey(&case.scalar, false)?);
    let x = random::<f64>(n, 1);
    let v: Vec<f64> = random::<f64>(n, 2).iter().zip(&rows.largest).map(|(draw, size)| draw * size).collect();
    residual(bench, case, &x, &v)?;

    let fixed = both!(bench, device => {
        device.download(&device.fixed_unknowns(&rows_on(device, &rows)?, &device.upload(&v)?)?)?
    });
    bench.equal("fixed_unknowns", &fixed);
    for scale in [0.5, ldexp(1.0, -survey.exponents().1.max(-1000))] {
        let norms = both!(bench, device => device.square_norms(&rows_on(device, &rows)?, &device.upload(&v)?, scale)?);
        bench.close("square_norms", &norms, |test| rounding::<f64>(n, norms.cpu[test]));
    }
    for full in [true, false] {
        let weights = both!(bench, device => {
            let (mut weights, limits) = (device.upload(&vec![u32::MAX; case.blocks.rows()])?, [0.7, 0.3, 0.2, 0.11]);
            device.monitor_weights(&rows_on(device, &rows)?, &frame(device, case, full)?, 2, limits, &mut weights)?;
            let halves = |word: u32| [word & 0xffff_0000, word << 16].map(f32::from_bits);
            device.download(&weights)?.into_iter().flat_map(halves).collect::<Vec<_>>()
        });
        bench.compare("monitor_weights", &weights, |i| (i / 2, 2.0 * f64::from(f32::MIN_POSITIVE)));
    }
    Ok(())
}

fn residual(bench: &mut Bench, case: &Case, x: &[f64], other: &[f64]) -> Result<()> {
    let (n, image) = (x.len(), product(&case.matrix, x));
    // Where b is Ax but for rounding, only a compensated sum gets any digit of the residual right.
    let b: Vec<f64> = (0..n).map(|i| if i % 2 == 0 { image[i] } else { other[i] }).collect();
    let sizes = product(&case.matrix.map(|value| value.abs()), &moduli(x));
    let found = both!(bench, device => {
        let found = device.residual(&Bsr::upload(device, &case.matrix)?, &device.upload(&b)?, &device.upload(x)?)?;
        let vectors = [&found.plain, &found.exact, &found.magnitude].map(|vector| device.download(vector));
        (vectors.into_iter().collect::<Result<Vec<_>>>()?, found.backward_error)
    });
    let length = |i: usize| case.scalar.pattern.range(i).len();
    let plain = |i: usize| rounding::<f64>(length(i), sizes[i] + b[i].abs());
    bench.close("residual", &found.map(|found| found.0[0].clone()), plain);
    bench.close("residual", &found.map(|found| found.0[2].clone()), plain);
    bench.holds("residual", "sprs", &found, |found| {
        (0..n).map(|row| Value { row, got: found.0[0][row], expected: b[row] - image[row], bound: plain(row) })
    });
    bench.close("residual, compensated", &found.map(|found| found.0[1].clone()), |i| {
        rounding::<f64>(0, found.cpu.0[1][i].abs()) + rounding::<f64>(length(i), plain(i))
    });
    bench.holds("residual, backward error", "its own residual", &found, |(vectors, got)| {
        let share = |i: usize| if vectors[1][i] == 0.0 { 0.0 } else { vectors[1][i] / (vectors[2][i] + b[i].abs()) };
        let expected = largest(n, share);
        [Value { row: 0, got: *got, expected, bound: rounding::<f64>(0, expected) }]
    });
    Ok(())
}
