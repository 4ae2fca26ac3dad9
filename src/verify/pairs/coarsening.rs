//! The steps that make one multigrid level.

use super::sparse_product::product;
use crate::backend::cpu::{Array, Cpu};
use crate::backend::{
    Bsr, Coarsening, DEPENDENT, DOMINATED, Diagonal, Memory, Pattern, Patterns, Shape, Side, Strength,
};
use crate::verify::bench::{Bench, Both, Value, both, moduli, rounding};
use crate::verify::case::{Case, random};
use crate::verify::dense::{dense_product, identity};
use crate::{Csr, Result};

const LONGEST: usize = 256;

pub fn level(bench: &mut Bench, case: &Case) -> Result<()> {
    let filtered = filter(bench, &without_ties(&case.blocks))?;
    let found = both!(bench, device => {
        let (aggregates, count) = device.aggregate(&filtered.transfer(&Cpu, device)?)?;
        [device.download(&aggregates)?, vec![count as u32]].concat()
    });
    bench.equal("aggregate", &found);
    smoothing(bench, &case.blocks)?;
    let ones = both!(bench, device => device.download(&device.identity_blocks(filtered.pattern.rows, case.edge())?)?);
    bench.equal("identity_blocks", &ones);

    let (aggregates, count) = Cpu.aggregate(&filtered)?;
    if count > 0 {
        let p = orthonormalise(bench, Cpu.pattern_of_map(&aggregates, count)?, case.oblong())?;
        galerkin(bench, &case.blocks, &p, &aggregates)?;
    }
    Ok(())
}

/// A matrix near `a` on which rounding cannot tip a decision about strength: sums of its short values and of their
/// squares are exact, and no row is on the edge of being dominated by its diagonal.
fn without_ties(a: &Bsr<Cpu>) -> Bsr<Cpu> {
    let short = a.with_values(a.values.iter().map(|value| (value * 256.0).round() / 256.0).collect());
    let (mut values, area) = (short.values.to_vec(), a.shape.area());
    let norm = |k: usize| short.block(k).iter().map(|entry| entry * entry).sum::<f64>().sqrt();
    for row in 0..a.pattern.rows {
        let diagonal = a.pattern.find(row, row).expect("the diagonal is stored");
        let others: f64 = a.pattern.range(row).filter(|&k| k != diagonal).map(norm).sum();
        if (others - DOMINATED * norm(diagonal)).abs() <= rounding::<f32>(LONGEST, others) {
            values[diagonal * area..][..area].iter_mut().for_each(|entry| *entry *= 2.0);
        }
    }
    a.with_values(values)
}

/// Returns the CPU's filtered matrix.
fn filter(bench: &mut Bench, a: &Bsr<Cpu>) -> Result<Bsr<Cpu>> {
    let mut compare = |symmetric| -> Result<_> {
        let strength = Strength { threshold: 0.25, symmetric, longest: LONGEST };
        let found = both!(bench, device => {
            let filtered = a.transfer(&Cpu, device)?.filtered(device, strength)?;
            (filtered.pattern.transfer(device, &Cpu)?, device.download(&filtered.values)?)
        });
        let (patterns, values) = found.unzip();
        bench.patterns("filtered", &patterns);
        bench.entries("filtered", (&patterns.cpu, a.shape.area()), &values, |_, _| 0.0);
        Ok(Bsr::new(patterns.cpu, a.shape, values.cpu))
    };
    compare(true)?;
    compare(false)
}

fn smoothing(bench: &mut Bench, a: &Bsr<Cpu>) -> Result<()> {
    let (edge, area, omega) = (a.shape.rows, a.shape.area(), 0.625);
    let inverse = random::<f64>(a.rows() * edge, 1);
    let bounded = both!(bench, device => {
        let (a, inverse) = (a.transfer(&Cpu, device)?, Diagonal { edge, values: device.upload(&inverse)? });
        device.download(&device.bounded_inverse(&a, &inverse)?.values)?
    });
    bench.compare("bounded_inverse", &bounded, |i| {
        let entries = a.pattern.range(i / area);
        let size: f64 = a.values[entries.start * area..entries.end * area].iter().map(|value| value.abs()).sum();
        // The share of the row's norm that rounding can change; the norm divides the block.
        let doubt = rounding::<f64>((entries.len() + 1) * edge, 2.0 * size) * (bounded.cpu[i] / inverse[i]);
        (i / edge, if doubt < 0.5 { 2.0 * doubt * bounded.cpu[i].abs() } else { f64::INFINITY })
    });
    for side in [Side::Left, Side::Right] {
        let values = both!(bench, device => {
            let (a, inverse) = (a.transfer(&Cpu, device)?, Diagonal { edge, values: device.upload(&inverse)? });
            device.download(&device.jacobi_values(&a, &inverse, omega, side)?)?
        });
        let sizes =
            Cpu.jacobi_values(&a.moduli(), &Diagonal { edge, values: moduli(&inverse).into() }, -omega, side)?;
        bench.entries("jacobi_values", (&a.pattern, area), &values, |_, i| rounding::<f64>(edge, sizes[i]));
    }
    Ok(())
}

/// Checks QR = B and QᵀQ = I in each aggregate, and returns the CPU's Q.
fn orthonormalise(bench: &mut Bench, tentative: Pattern<Cpu>, shape: Shape) -> Result<Bsr<Cpu>> {
    let (members, area, cols) = (Cpu.transposed(&tentative)?, shape.area(), shape.cols);
    let modes = random::<f64>(tentative.rows * area, 1);
    let found = both!(bench, device => {
        let (tentative, members) = (tentative.transfer(&Cpu, device)?, members.transfer(&Cpu, device)?);
        let [q, r] = device.orthonormalise(&tentative, &members, &device.upload(&modes)?, shape)?;
        (device.download(&q)?, device.download(&r)?)
    });
    let gather = |aggregate: usize, from: &[f64], place: &dyn Fn(usize) -> usize| -> Vec<f64> {
        members.row(aggregate).iter().flat_map(|&row| &from[place(row as usize) * area..][..area]).copied().collect()
    };
    let q_of = |aggregate, q: &[f64]| gather(aggregate, q, &|row| tentative.starts[row] as usize);
    let lines = |aggregate: usize| members.range(aggregate).len() * shape.rows;
    let (modes, cpu_r) = (&modes, &found.cpu.1);
    // No column of the modes is longer than the root of its number of lines.
    let step = |aggregate| rounding::<f64>(lines(aggregate) * cols, 1.0);
    let length = |aggregate| (lines(aggregate) as f64).sqrt();
    bench.holds("orthonormalise", "QR = B", &found, |(q, r)| {
        (0..members.rows).flat_map(move |row| {
            let product = dense_product(&q_of(row, q), &r[row * cols * cols..][..cols * cols], cols);
            let bound = (step(row) + DEPENDENT) * length(row);
            product.into_iter().zip(gather(row, modes, &|row| row)).map(move |(got, expected)| Value {
                row,
                got,
                expected,
                bound,
            })
        })
    });
    bench.holds("orthonormalise", "QᵀQ = I", &found, |(q, _)| {
        (0..members.rows).flat_map(move |row| {
            let (q, lines) = (q_of(row, q), lines(row));
            let transposed: Vec<f64> = (0..q.len()).map(|e| q[e % lines * cols + e / lines]).collect();
            // Gram-Schmidt loses orthogonality by the condition of the modes, which this product bounds.
            let condition: f64 =
                (0..cols.min(lines)).map(|j| length(row) / cpu_r[(row * cols + j) * cols + j]).product();
            let bound = Some(step(row) * condition).filter(|&bound| bound < 1e-3).unwrap_or(f64::INFINITY);
            // An aggregate with fewer lines than modes spans only the first of them.
            let spanned = move |e: &usize| e / cols < lines && e % cols < lines;
            let product = dense_product(&transposed, &q, lines);
            (0..cols * cols).filter(spanned).map(move |e| Value {
                row,
                got: product[e],
                expected: identity(cols, e),
                bound,
            })
        })
    });
    Ok(Bsr::new(tentative, shape, found.cpu.0))
}

/// PᵀAP in two products, as the set-up forms it, against sprs.
fn galerkin(bench: &mut Bench, a: &Bsr<Cpu>, p: &Bsr<Cpu>, aggregates: &Array<u32>) -> Result<()> {
    let r = p.transposed(&Cpu)?;
    let ap = product(bench, "A·P", a, p, Some(aggregates))?.cpu;
    let rap = product(bench, "R·AP", &r, &ap, None)?;
    let rap = Both { opencl: rap.opencl.download(&Cpu)?, cpu: rap.cpu.download(&Cpu)? };
    let by_sprs = |a: &Bsr<Cpu>, p: &Bsr<Cpu>| -> Result<Csr> {
        let p = p.download(&Cpu)?;
        Ok(&p.transpose_view().to_csr() * &(&a.download(&Cpu)? * &p))
    };
    let (expected, sizes) = (by_sprs(a, p)?, by_sprs(&a.moduli(), &p.moduli())?);
    let terms = (r.pattern.longest + a.pattern.longest.min(LONGEST)) * a.shape.rows;
    let (expected, sizes) = (&expected, &sizes);
    bench.holds("Galerkin product", "RAP by sprs", &rap, |rap| {
        sizes.iter().map(move |(&size, (row, column))| {
            let entry = |matrix: &Csr| matrix.get(row as usize, column as usize).copied().unwrap_or(0.0);
            Value { row: row as usize, got: entry(rap), expected: entry(expected), bound: rounding::<f64>(terms, size) }
        })
    });
    Ok(())
}
