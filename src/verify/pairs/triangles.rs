//! ILU0 and the triangular solves, in natural and in multicolour order.

use crate::backend::cpu::Cpu;
use crate::backend::{Bsr, CANCELLED, Diagonal, Memory, Real, Stages, Triangles};
use crate::matrix::Schedule;
use crate::precond::triangular::Triangular;
use crate::verify::bench::{Bench, Value, both, moduli, named, rounding, widened};
use crate::verify::case::{Case, poisoned, random, shuffled};
use crate::verify::dense::inverse_with_bounds;
use crate::{Csr, Result};

/// Each order's name and schedule, with the matrix in it.
fn orders(a: &Bsr<Cpu>) -> Result<[(&'static str, Schedule, Bsr<Cpu>); 2]> {
    let (starts, columns) = (&a.pattern.starts, &a.pattern.columns);
    let ordered = |name, schedule: Schedule| {
        a.permuted(&Cpu, schedule.order.clone().map(Into::into).as_ref()).map(|a| (name, schedule, a))
    };
    Ok([
        ordered("natural", Schedule::levels(starts, columns))?,
        ordered("multicolour", Schedule::colours(starts, columns, 1, 1))?,
    ])
}

/// Errors in a factorisation can grow without limit from row to row, so the twins cannot be compared with each
/// other. Each must instead satisfy the equations that define the factors, given its own earlier rows.
pub fn factorisation(bench: &mut Bench, case: &Case) -> Result<()> {
    for (order, schedule, a) in orders(&case.blocks)? {
        let factors = both!(bench, device => {
            let lu = device.factorise(&a.transfer(&Cpu, device)?, &Stages::upload(device, &schedule)?)?;
            let lu = a.with_values(device.download(&lu.values)?);
            defining_equations(&a, &lu, &lu)?
        });
        bench.holds(&format!("factorise, {order}"), "(LU)ij = aij", &factors, |values| values.iter().copied());
    }
    // A sweep costs a row the square of its length, which is why filu0 does not sweep long ones either.
    if case.blocks.pattern.longest <= 1024 {
        let (a, old) = (&case.blocks, case.blocks.with_values(random(case.blocks.values.len(), 1)));
        let swept = both!(bench, device => {
            let next = device.refine_factors(&a.transfer(&Cpu, device)?, &device.upload(&old.values)?)?;
            defining_equations(a, &old, &a.with_values(device.download(&next)?))?
        });
        bench.holds("refine_factors, as filu0", "the equations of ILU0", &swept, |values| values.iter().copied());
    }
    Ok(())
}

/// sum += sign·ab and size += |a||b| for square blocks, where `a_size` stands for |a|.
fn accumulate(sign: f64, (a, a_size): (&[f64], &[f64]), b: &[f64], (sum, size): (&mut [f64], &mut [f64]), n: usize) {
    for (e, m) in (0..n * n).flat_map(|e| (0..n).map(move |m| (e, m))) {
        let (left, right) = (e / n * n + m, b[m * n + e % n]);
        sum[e] += sign * a[left] * right;
        size[e] += (a_size[left] * right).abs();
    }
}

/// With Sᵢⱼ = Aᵢⱼ − ΣLᵢₖUₖⱼ: Lᵢⱼ = SᵢⱼDⱼ⁻¹, Dᵢ⁻¹ = Sᵢᵢ⁻¹ and Uᵢⱼ = Sᵢⱼ.
/// The right sides come from `lu`, and the left sides from `result`.
fn defining_equations(a: &Bsr<Cpu>, lu: &Bsr<Cpu>, result: &Bsr<Cpu>) -> Result<Vec<Value>> {
    let (pattern, n, area, mut values) = (&*a.pattern, a.shape.rows, a.shape.area(), Vec::new());
    for row in 0..pattern.rows {
        let (entries, terms) = (pattern.range(row), n * (pattern.range(row).len() + 1));
        let mut rest = a.values[entries.start * area..entries.end * area].to_vec();
        let mut sizes = moduli(&rest);
        for (place, k) in entries.clone().enumerate() {
            let (column, own) = (pattern.columns[k] as usize, place * area..(place + 1) * area);
            let doubts = |sizes: &[f64]| sizes.iter().map(|&size| rounding::<f64>(terms, size)).collect::<Vec<_>>();
            let (expected, bounds) = if column < row {
                let pivot = pattern.find(column, column).expect("the diagonal is stored");
                let (mut factor, mut size) = (vec![0.0; area], vec![0.0; area]);
                // The sizes are kept off zero, since the pivot also magnifies what underflow has lost.
                let padded: Vec<_> = sizes[own.clone()].iter().map(|size| size + 1e-290).collect();
                accumulate(1.0, (&rest[own], &padded), lu.block(pivot), (&mut factor, &mut size), n);
                for (later, upper) in shared(lu, k + 1..entries.end, pivot + 1..pattern.range(column).end) {
                    let start = (later - entries.start) * area;
                    let out = (&mut rest[start..], &mut sizes[start..]);
                    accumulate(-1.0, (lu.block(k), lu.block(k)), lu.block(upper), out, n);
                }
                (factor, doubts(&size))
            } else if column == row {
                let mut doubts = doubts(&sizes[own.clone()]);
                doubts.iter_mut().zip(a.block(k)).for_each(|(doubt, entry)| *doubt += CANCELLED * entry.abs());
                inverse_with_bounds(&rest[own], &doubts, n)?
            } else {
                (rest[own.clone()].to_vec(), doubts(&sizes[own]))
            };
            let value =
                |e| Value { row: row * n + e / n, got: result.block(k)[e], expected: expected[e], bound: bounds[e] };
            values.extend((0..area).map(value));
        }
    }
    Ok(values)
}

type Entries = std::ops::Range<usize>;

/// The places of the columns that two parts of rows share, found from the shorter one.
fn shared(a: &Bsr<Cpu>, first: Entries, second: Entries) -> Vec<(usize, usize)> {
    if first.len() > second.len() {
        return shared(a, second, first).into_iter().map(|(j, i)| (i, j)).collect();
    }
    let columns = &a.pattern.columns;
    first.filter_map(|i| Some((i, second.start + columns[second.clone()].binary_search(&columns[i]).ok()?))).collect()
}

/// The solves run on the matrix's pattern with values that damp errors, so that the bounds stay tight in every row.
pub fn solves(bench: &mut Bench, case: &Case) -> Result<()> {
    for (order, schedule, a) in orders(&case.blocks)? {
        let (mut values, area) = (random::<f64>(a.values.len(), 1), a.shape.area());
        for entries in (0..a.pattern.rows).map(|row| a.pattern.range(row)) {
            let count = (entries.len() * case.edge()) as f64;
            values[entries.start * area..entries.end * area].iter_mut().for_each(|value| *value /= count);
        }
        let (lu, mapped) = (a.with_values(values), order != "natural");
        substitute::<f64>(bench, &format!("substitute, {order}"), &lu, &schedule, mapped)?;
        substitute::<f32>(bench, &format!("substitute, {order}"), &lu, &schedule, mapped)?;
    }
    Ok(())
}

fn substitute<T: Real>(bench: &mut Bench, name: &str, lu: &Bsr<Cpu>, schedule: &Schedule, mapped: bool) -> Result<()> {
    let (n, edge, kernel) = (lu.rows(), lu.shape.rows, named::<T>(name));
    let pivots: Vec<f64> = random::<f64>(n * edge, 2).iter().map(|value| value / edge as f64).collect();
    let (r, maps) = (random::<T>(n, 3), [1, 2].map(|seed| mapped.then(|| shuffled(lu.pattern.rows, seed))));
    let z = both!(bench, device => {
        let [sources, targets] = maps.each_ref().map(|map| map.as_ref().map(|map| device.upload(map)).transpose());
        let (lu, pivots) = (lu.transfer(&Cpu, device)?, Diagonal { edge, values: device.upload(&pivots)? });
        let stages = Stages::upload(device, schedule)?;
        let factors = Triangular::<_, T>::new(device.into(), &lu, &pivots, stages, [sources?, targets?])?.factors;
        let (mut work, mut z) = (poisoned(device, n)?, poisoned(device, n)?);
        device.substitute(&factors, &device.upload(&r)?, &mut work, &mut z)?;
        device.download(&z)?
    });
    let through =
        |map: &Option<Vec<u32>>, i: usize| map.as_ref().map_or(i, |map| map[i / edge] as usize * edge + i % edge);
    let r: Vec<f64> = widened(&(0..n).map(|i| r[through(&maps[0], i)]).collect::<Vec<_>>());
    let mut reference = vec![(0.0, 0.0); n];
    for (i, row) in solved::<T>(&lu.download(&Cpu)?, &pivots, edge, &r).into_iter().enumerate() {
        reference[through(&maps[1], i)] = row;
    }
    bench.close(&kernel, &z, |i| reference[i].1);
    bench.holds(&kernel, "substitution on the host", &z, |z| {
        (0..n).map(|row| Value { row, got: z[row].into(), expected: reference[row].0, bound: reference[row].1 })
    });
    Ok(())
}

/// (D + U)⁻¹(I + L)⁻¹r in f64, each element with a running bound on its error in precision `T`.
fn solved<T: Real>(lu: &Csr, pivots: &[f64], edge: usize, r: &[f64]) -> Vec<(f64, f64)> {
    // start − Σ factor·known, with the bound that its terms inherit and add.
    let reduced = |start: (f64, f64), terms: Vec<(f64, (f64, f64))>| {
        let size = terms.iter().map(|(factor, known)| (factor * known.0).abs()).sum::<f64>() + start.0.abs();
        let first = (start.0, start.1 + rounding::<T>(terms.len(), size));
        terms.iter().fold(first, |sum, (factor, known)| (sum.0 - factor * known.0, sum.1 + factor.abs() * known.1))
    };
    let side = |y: &[(f64, f64)], i: usize, wanted| {
        let row = lu.outer_view(i).expect("the row exists");
        let inside = row.iter().filter(|entry| (entry.0 / edge).cmp(&(i / edge)) == wanted);
        reduced(y[i], inside.map(|(column, &value)| (value, y[column])).collect())
    };
    let mut y: Vec<_> = r.iter().map(|&r| (r, 0.0)).collect();
    (0..r.len()).for_each(|i| y[i] = side(&y, i, std::cmp::Ordering::Less));
    for first in (0..r.len()).step_by(edge).rev() {
        let rest: Vec<_> = (first..first + edge).map(|i| side(&y, i, std::cmp::Ordering::Greater)).collect();
        for i in first..first + edge {
            y[i] = reduced((0.0, 0.0), (0..edge).map(|j| (-pivots[i * edge + j], rest[j])).collect());
        }
    }
    y
}
