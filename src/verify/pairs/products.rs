//! Block-ELLPACK products. Each back end has a layout of its own, so `layout` and `pack` are judged through these.

use super::recurrences::{as_dots, state, sums};
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, Bsr, Diagonal, Ell, Jacobi, Memory, Part, Products, Real, Scalars, Scaling, Shape};
use crate::matrix::product;
use crate::verify::Term;
use crate::verify::bench::{Bench, Both, Value, both, moduli, named, rounding, widened};
use crate::verify::case::{Case, from_rows, poisoned, random, shuffled};
use crate::{Csr, Result};

/// The most terms of a wrong row that are traced; each takes a product.
const TRACED: usize = 200;
const ALPHA: f64 = -0.75;
const OMEGA: f64 = 0.625;

pub fn products(bench: &mut Bench, case: &Case) -> Result<()> {
    in_precision::<f64>(bench, case)?;
    in_precision::<f32>(bench, case)?;
    with_dots(bench, case)?;

    let unscaled = case.scalar.blocked(&Cpu, &Scaling::IDENTITY, case.edge())?;
    let operands = Operands::<f64> { host: case.matrix.clone(), ..Operands::new(&unscaled, Part::All)? };
    operands.multiply(bench, "multiply, unscaled")
}

/// Enough uneven rows for a layout to sort them and shorten their columns, of which some lie just within the reach
/// of a 16-bit offset, and some just beyond.
pub fn far_columns(bench: &mut Bench) -> Result<()> {
    let a = from_rows(4500, 40_000, |row| {
        let shift = if row % 97 == 5 { 32_766 + row / 97 % 4 } else { 0 };
        (0..20 + row % 21).map(|k| shift + 3 * k).collect()
    })?;
    Operands::<f64>::new(&a, Part::All)?.multiply(bench, "multiply, far columns")
}

fn in_precision<T: Real>(bench: &mut Bench, case: &Case) -> Result<()> {
    let whole = Operands::<T>::new(&case.blocks, Part::All)?;
    whole.multiply(bench, &named::<T>("multiply"))?;
    whole.multiply_add(bench, &named::<T>("multiply_add"))?;
    whole.defect(bench, &named::<T>("defect"))?;
    whole.restrict(bench, &named::<T>("restrict"))?;
    whole.recur(bench, &named::<T>("recur, as neumann and multigrid"), [1.0, 0.0])?;
    whole.recur(bench, &named::<T>("recur, as chebyshev"), [1.25, -0.25])?;
    Operands::<T>::new(&case.blocks, Part::Lower)?.defect(bench, &named::<T>("defect with L, as filu0"))?;
    Operands::<T>::new(&case.blocks, Part::Upper)?.recur(bench, &named::<T>("recur with U, as filu0"), [0.0; 2])?;
    Operands::<T>::new(&case.blocks, Part::Lower)?.multiply_add(bench, &named::<T>("multiply_add with L"))?;
    Operands::<T>::new(&case.blocks, Part::Upper)?.multiply_add(bench, &named::<T>("multiply_add with U"))?;

    // Prolongators have wide blocks, and restrictions and the pressure columns of CPR tall ones.
    let tall = Shape { rows: case.edge(), cols: 1 };
    for shape in [case.oblong(), tall] {
        let a = Bsr::new(case.blocks.pattern.clone(), shape, random(case.blocks.pattern.entries() * shape.area(), 4));
        let operands = Operands::<T>::new(&a, Part::All)?;
        operands.defect(bench, &named::<T>("defect, rectangular blocks"))?;
        operands.restrict(bench, &named::<T>("restrict, rectangular blocks"))?;
        operands.scatter_add(bench, &named::<T>("scatter_add, as wells and ghosts"))?;
    }
    Ok(())
}

/// A matrix and the vectors for its products.
struct Operands<'a, T: Real> {
    a: &'a Bsr<Cpu>,
    part: Part,
    /// That part of `a`, for sprs. It may leave out the rows that pad the last block.
    host: Csr,
    x: Vec<T>,
    b: Vec<T>,
}

impl<'a, T: Real> Operands<'a, T> {
    fn new(a: &'a Bsr<Cpu>, part: Part) -> Result<Self> {
        let mut host = a.download(&Cpu)?;
        for (row, mut entries) in host.outer_iterator_mut().enumerate().filter(|_| part != Part::All) {
            let wanted = if part == Part::Lower { std::cmp::Ordering::Less } else { std::cmp::Ordering::Greater };
            let outside = |column: usize| (column / a.shape.cols).cmp(&(row / a.shape.rows)) != wanted;
            entries.iter_mut().filter(|entry| outside(entry.0)).for_each(|entry| *entry.1 = 0.0);
        }
        Ok(Self { a, part, x: random(host.cols(), 1), b: random(host.rows(), 2), host })
    }

    fn packed<B: Backend>(&self, device: &B) -> Result<Ell<B, T>> {
        let a = self.a.transfer(&Cpu, device)?;
        device.pack(&a, &device.layout(&a.pattern, self.part)?)
    }

    fn image<B: Backend>(&self, device: &B, a: &Ell<B, T>, x: &[T]) -> Result<Vec<T>> {
        let mut y = poisoned(device, self.b.len())?;
        device.multiply(a, &device.upload(x)?, &mut y)?;
        device.download(&y)
    }

    /// βb + αAx by sprs, and the bound for each row.
    fn reference(&self, beta: f64, alpha: f64) -> Vec<(f64, f64)> {
        let x = widened(&self.x[..self.host.cols()]);
        let (image, sizes) = (product(&self.host, &x), product(&self.host.map(|value| value.abs()), &moduli(&x)));
        let row = |(i, entries): (usize, sprs::CsVecViewI<f64, u32>)| {
            let start = beta * self.b[i].into();
            (start + alpha * image[i], rounding::<T>(entries.nnz(), start.abs() + alpha.abs() * sizes[i]))
        };
        self.host.outer_iterator().enumerate().map(row).collect()
    }

    fn judge(&self, bench: &mut Bench, kernel: &str, y: &Both<Vec<T>>, reference: &[(f64, f64)]) -> Result<()> {
        let (device, failed_before) = (bench.device, bench.mismatch(kernel).is_some());
        bench.close(kernel, y, |i| reference.get(i).map_or(0.0, |row| row.1));
        bench.holds(kernel, "sprs", y, |y| {
            let value = |(row, &(expected, bound)): (usize, &_)| Value { row, got: y[row].into(), expected, bound };
            reference.iter().enumerate().map(value).collect::<Vec<_>>()
        });
        if let Some(mismatch) = bench.mismatch(kernel).filter(|_| !failed_before) {
            mismatch.terms = self.terms(device, mismatch.row - 1)?;
        }
        Ok(())
    }

    /// The device's running sum along a row, found by letting x in one element at a time.
    fn terms<B: Backend>(&self, device: &B, row: usize) -> Result<Vec<Term>> {
        let Some(entries) = self.host.outer_view(row) else { return Ok(Vec::new()) };
        let (a, mut x, mut reference_sum) = (self.packed(device)?, vec![T::zero(); self.x.len()], 0.0);
        let term = |(column, &matrix): (usize, &f64)| {
            let vector = self.x[column].into();
            x[column] = self.x[column];
            reference_sum += matrix * vector;
            Ok(Term { column: column + 1, matrix, vector, sum: self.image(device, &a, &x)?[row].into(), reference_sum })
        };
        entries.iter().filter(|entry| *entry.1 != 0.0).take(TRACED).map(term).collect()
    }

    fn multiply(&self, bench: &mut Bench, kernel: &str) -> Result<()> {
        let y = both!(bench, device => self.image(device, &self.packed(device)?, &self.x)?);
        self.judge(bench, kernel, &y, &self.reference(0.0, 1.0))
    }

    fn multiply_add(&self, bench: &mut Bench, kernel: &str) -> Result<()> {
        let y = both!(bench, device => {
            let mut y = device.upload(&self.b)?;
            device.multiply_add(ALPHA, &self.packed(device)?, &device.upload(&self.x)?, &mut y)?;
            device.download(&y)?
        });
        self.judge(bench, kernel, &y, &self.reference(1.0, ALPHA))
    }

    fn defect(&self, bench: &mut Bench, kernel: &str) -> Result<()> {
        let y = both!(bench, device => {
            let mut y = poisoned(device, self.b.len())?;
            device.defect(&self.packed(device)?, &device.upload(&self.x)?, &device.upload(&self.b)?, &mut y)?;
            device.download(&y)?
        });
        self.judge(bench, kernel, &y, &self.reference(1.0, -1.0))
    }

    fn inverse<B: Backend>(&self, device: &B) -> Result<Diagonal<B, T>> {
        let edge = self.a.shape.rows;
        Ok(Diagonal { edge, values: device.upload(&random(self.b.len() * edge, 3))? })
    }

    /// start + ωD⁻¹v and its bounds, for a v that is known within bounds.
    fn damped(&self, start: impl Fn(usize) -> f64, v: &[(f64, f64)]) -> Result<Vec<(f64, f64)>> {
        let Diagonal { edge, values } = self.inverse(&Cpu)?;
        let row = |i: usize| {
            (0..edge).fold((start(i), rounding::<T>(edge, start(i).abs())), |(sum, bound), j| {
                let (weight, (element, doubt)) = (OMEGA * values[i * edge + j].into(), v[i / edge * edge + j]);
                (sum + weight * element, bound + weight.abs() * (doubt + rounding::<T>(edge, element.abs())))
            })
        };
        Ok((0..v.len()).map(row).collect())
    }

    fn restrict(&self, bench: &mut Bench, kernel: &str) -> Result<()> {
        let (b, y) = both!(bench, device => {
            let (mut b, mut y) = (poisoned(device, self.b.len())?, poisoned(device, self.b.len())?);
            let (a, x) = (self.packed(device)?, device.upload(&self.x)?);
            device.restrict(&a, &x, (&self.inverse(device)?, OMEGA), &mut b, &mut y)?;
            (device.download(&b)?, device.download(&y)?)
        })
        .unzip();
        let image = self.reference(0.0, 1.0);
        self.judge(bench, kernel, &b, &image)?;
        self.judge(bench, kernel, &y, &self.damped(|_| 0.0, &image)?)
    }

    fn recur(&self, bench: &mut Bench, kernel: &str, keep: [f64; 2]) -> Result<()> {
        // Against x, as its factor is negative: the two kept terms then do not cancel.
        let before: Vec<T> = self.x.iter().map(|&x| x * T::of(-0.5)).collect();
        let y = both!(bench, device => {
            let step = Jacobi { inverse: &self.inverse(device)?, omega: OMEGA, b: &device.upload(&self.b)? };
            let mut y = if keep[1] != 0.0 { device.upload(&before)? } else { poisoned(device, self.b.len())? };
            device.recur(&self.packed(device)?, step, keep, &device.upload(&self.x)?, &mut y)?;
            device.download(&y)?
        });
        let kept = |i: usize| keep[0] * self.x[i].into() + keep[1] * before[i].into();
        self.judge(bench, kernel, &y, &self.damped(kept, &self.reference(1.0, -1.0))?)
    }

    fn scatter_add(&self, bench: &mut Bench, kernel: &str) -> Result<()> {
        let (targets, edge) = (shuffled(self.a.pattern.rows, 1), self.a.shape.rows);
        let (mut scattered, place) = (self.b.clone(), |i: usize| targets[i / edge] as usize * edge + i % edge);
        self.b.iter().enumerate().for_each(|(i, &b)| scattered[place(i)] = b);
        let blocks = self.inverse(&Cpu)?.values;
        let mut at_targets = blocks.clone();
        (0..blocks.len()).for_each(|e| at_targets[place(e / edge) * edge + e % edge] = blocks[e]);
        let damped = self.damped(|i| self.b[i].into(), &self.reference(0.0, 1.0))?;
        for (alpha, blocks, reference) in [(ALPHA, None, self.reference(1.0, ALPHA)), (OMEGA, Some(at_targets), damped)]
        {
            let y = both!(bench, device => {
                let (mut y, targets) = (device.upload(&scattered)?, device.upload(&targets)?);
                let diagonal = blocks.as_ref().map(|blocks| device.upload(blocks).map(|values| Diagonal { edge, values }));
                let (diagonal, x) = (diagonal.transpose()?, device.upload(&self.x)?);
                device.scatter_add((alpha, diagonal.as_ref()), &self.packed(device)?, &x, &targets, &mut y)?;
                device.download(&y)?
            });
            self.judge(bench, kernel, &y.map(|y| (0..y.len()).map(|i| y[place(i)]).collect()), &reference)?;
        }
        Ok(())
    }
}

fn with_dots(bench: &mut Bench, case: &Case) -> Result<()> {
    let operands = Operands::<f64>::new(&case.blocks, Part::All)?;
    let Operands { x, b, .. } = &operands;
    for w in [None, Some(b)] {
        let found = both!(bench, device => {
            let (mut state, mut y) = (state(device, &[0.0], Scalars::default())?, poisoned(device, b.len())?);
            let w = w.map(|w| device.upload(w)).transpose()?;
            device.multiply_dots(&operands.packed(device)?, &device.upload(x)?, &mut y, w.as_ref(), &mut state.sums)?;
            (device.download(&y)?, sums(device, &mut state)?)
        });
        operands.judge(bench, "multiply_dots", &found.map(|found| found.0.clone()), &operands.reference(0.0, 1.0))?;
        bench.holds("multiply_dots", "the sums of its own vectors", &found, |(y, sums)| match w {
            Some(w) => as_dots(sums, &[(y, w), (y, y), (w, w)]),
            None => as_dots(sums, &[(y, x)]),
        });
    }
    Ok(())
}
