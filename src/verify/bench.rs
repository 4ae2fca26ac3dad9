//! Runs an operation on both back ends, and books the comparison of its results.

use super::{Check, Mismatch};
use crate::backend::cpu::Cpu;
use crate::backend::opencl::OpenCl;
use crate::backend::{Bsr, Pattern, Real};

/// A result from each back end.
pub struct Both<T> {
    pub opencl: T,
    pub cpu: T,
}

impl<T> Both<T> {
    pub fn map<U>(&self, part: impl Fn(&T) -> U) -> Both<U> {
        Both { opencl: part(&self.opencl), cpu: part(&self.cpu) }
    }
}

impl<T, U> Both<(T, U)> {
    pub fn unzip(self) -> (Both<T>, Both<U>) {
        (Both { opencl: self.opencl.0, cpu: self.cpu.0 }, Both { opencl: self.opencl.1, cpu: self.cpu.1 })
    }
}

/// Evaluates one piece of code with each back end as `$device`.
macro_rules! both {
    ($bench:expr, $device:ident => $work:expr) => {
        $crate::verify::bench::Both {
            opencl: {
                let $device = $bench.device;
                $work
            },
            cpu: {
                let $device = &$crate::backend::cpu::Cpu;
                $work
            },
        }
    };
}
pub(super) use both;

/// How far apart two sums of `terms` products can be in precision `T`, whatever their order and whether or not they
/// are fused or flush to zero. `magnitude` is the sum of the products' moduli.
pub fn rounding<T: Real>(terms: usize, magnitude: f64) -> f64 {
    (terms + 4) as f64 * (T::epsilon().into() * magnitude + 4.0 * T::min_positive_value().into())
}

/// The name of an operation in precision `T`.
pub fn named<T: Real>(kernel: &str) -> String {
    format!("{kernel}, f{}", 8 * size_of::<T>())
}

/// One number of a result, and what it should be.
#[derive(Clone, Copy)]
pub struct Value {
    pub row: usize,
    pub got: f64,
    pub expected: f64,
    /// Not finite where nothing can be claimed.
    pub bound: f64,
}

/// Where one family of pairs runs on one input.
pub struct Bench<'a> {
    pub device: &'a OpenCl,
    family: &'static str,
    case: &'a str,
    checks: &'a mut Vec<Check>,
}

impl<'a> Bench<'a> {
    pub fn new(device: &'a OpenCl, family: &'static str, case: &'a str, checks: &'a mut Vec<Check>) -> Self {
        Self { device, family, case, checks }
    }

    fn check(&mut self, kernel: &str) -> &mut Check {
        let place = self.checks.iter().position(|check| check.kernel == kernel).unwrap_or_else(|| {
            let (family, kernel) = (self.family, kernel.to_owned());
            self.checks.push(Check { family, kernel, compared: 0, unbounded: 0, mismatch: None });
            self.checks.len() - 1
        });
        &mut self.checks[place]
    }

    /// The first mismatch of an operation so far.
    pub fn mismatch(&mut self, kernel: &str) -> Option<&mut Mismatch> {
        self.check(kernel).mismatch.as_mut()
    }

    fn book(
        &mut self,
        kernel: &str,
        (side, reference): (&'static str, &'static str),
        values: impl IntoIterator<Item = Value>,
    ) {
        let (case, check) = (self.case, self.check(kernel));
        for Value { row, got, expected, bound } in values {
            if !bound.is_finite() {
                check.unbounded += 1;
                continue;
            }
            check.compared += 1;
            let agrees = got == expected || (got - expected).abs() <= bound;
            if !agrees && check.mismatch.is_none() {
                let (case, terms) = (case.to_owned(), Vec::new());
                check.mismatch = Some(Mismatch { case, side, reference, row: row + 1, got, expected, bound, terms });
            }
        }
    }

    /// Holds each back end's result against something that must be true of it.
    pub fn holds<'r, T, I: IntoIterator<Item = Value>>(
        &mut self,
        kernel: &str,
        claim: &'static str,
        results: &'r Both<T>,
        values: impl Fn(&'r T) -> I,
    ) {
        self.book(kernel, ("OpenCL", claim), values(&results.opencl));
        self.book(kernel, ("CPU", claim), values(&results.cpu));
    }

    /// Compares the twins' arrays; `place` gives the row and the bound of an element.
    pub fn compare<T: Copy + Into<f64>>(
        &mut self,
        kernel: &str,
        results: &Both<impl AsRef<[T]>>,
        place: impl Fn(usize) -> (usize, f64),
    ) {
        let (opencl, cpu) = (results.opencl.as_ref(), results.cpu.as_ref());
        let values = opencl.iter().zip(cpu).enumerate().map(|(i, (&got, &expected))| {
            let (row, bound) = place(i);
            Value { row, got: got.into(), expected: expected.into(), bound }
        });
        self.book(kernel, ("OpenCL", "the CPU twin"), values);
        let lengths = Value { row: 0, got: opencl.len() as f64, expected: cpu.len() as f64, bound: 0.0 };
        self.book(kernel, ("OpenCL", "the CPU twin's length"), (opencl.len() != cpu.len()).then_some(lengths));
    }

    /// Compares vectors, within a bound for each element.
    pub fn close<T: Copy + Into<f64>>(
        &mut self,
        kernel: &str,
        results: &Both<impl AsRef<[T]>>,
        bound: impl Fn(usize) -> f64,
    ) {
        self.compare(kernel, results, |i| (i, bound(i)));
    }

    /// Compares vectors that involve no rounding.
    pub fn equal<T: Copy + Into<f64>>(&mut self, kernel: &str, results: &Both<impl AsRef<[T]>>) {
        self.close(kernel, results, |_| 0.0);
    }

    /// Compares the values, `area` to an entry, of matrices with one pattern; `bound` gets the row and the place.
    pub fn entries(
        &mut self,
        kernel: &str,
        (pattern, area): (&Pattern<Cpu>, usize),
        results: &Both<Vec<f64>>,
        bound: impl Fn(usize, usize) -> f64,
    ) {
        self.compare(kernel, results, |i| {
            let row = row_of(pattern, i / area);
            (row, bound(row, i))
        });
    }

    pub fn patterns(&mut self, kernel: &str, results: &Both<Pattern<Cpu>>) {
        self.compare(kernel, &results.map(|pattern| pattern.starts.to_vec()), |i| (i.saturating_sub(1), 0.0));
        self.compare(kernel, &results.map(|pattern| pattern.columns.to_vec()), |k| (row_of(&results.cpu, k), 0.0));
        self.equal(kernel, &results.map(|pattern| [pattern.cols as f64, pattern.longest as f64]));
    }
}

fn row_of(pattern: &Pattern<Cpu>, entry: usize) -> usize {
    pattern.starts.partition_point(|&start| start as usize <= entry) - 1
}

impl Bsr<Cpu> {
    /// The same pattern and shape with other values.
    pub(super) fn with_values(&self, values: Vec<f64>) -> Self {
        Self::new(self.pattern.clone(), self.shape, values)
    }

    /// The moduli of the entries. An operation on those gives the magnitudes that its rounding is relative to.
    pub(super) fn moduli(&self) -> Self {
        self.with_values(moduli(&self.values))
    }
}

pub fn moduli(values: &[f64]) -> Vec<f64> {
    values.iter().map(|value| value.abs()).collect()
}

pub fn widened<T: Real>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}
