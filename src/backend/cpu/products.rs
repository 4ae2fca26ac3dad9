//! The twin of `cl/products.cl`.

use std::ops::Range;

use multiversion::multiversion;

use super::block::{prefetch, times, with_edge};
use super::diagonals::apply;
use super::layout::{SLICE, WINDOW, Window};
use super::parallel::total;
use super::vectors::{add_scaled, dot};
use super::{Array, Cpu};
use crate::Result;
use crate::backend::{Diagonal, Diagonals, Ell, Jacobi, Placement, Products, Real};
use crate::parallel::map;

/// The values in one task: fewer are not worth waking a thread for.
const TASK: usize = 1 << 16;
/// How many bytes ahead the matrix is asked for.
const AHEAD: usize = 2048;

/// Multiplies one slice of `H` rows by x. Its blocks have `R` rows and `cols` columns, and `factors` gives element j
/// of x for each lane of a slot.
#[inline(always)]
fn slice_product<T: Real, S, const R: usize, const H: usize>(
    (slots, values): (&[S], &[T]),
    cols: usize,
    factors: impl Fn(&S, usize) -> [T; H],
) -> [[T; H]; R] {
    let mut sums = [[T::zero(); H]; R];
    for (slot, block) in slots.iter().zip(values.as_chunks::<H>().0.chunks_exact(R * cols)) {
        (0..size_of_val(block).div_ceil(64))
            .for_each(|line| prefetch(block, (64 * line + AHEAD) / size_of::<[T; H]>()));
        for j in 0..cols {
            let factors = factors(slot, j);
            for (i, sums) in sums.iter_mut().enumerate() {
                for lane in 0..H {
                    sums[lane] += block[i * cols + j][lane] * factors[lane];
                }
            }
        }
    }
    sums
}

#[inline(always)]
fn slices_product<T: Real, const R: usize>(a: &Ell<Cpu, T>, window: &Window, cols: usize, x: &[T], out: &mut [T]) {
    let (mut values, out) = (&a.values[window.blocks.start * R * cols..], out.as_chunks_mut::<R>().0);
    let mut next = |blocks: usize| values.split_off(..blocks * R * cols).expect("the window holds its slices");
    // SAFETY: a layout's columns are below its `cols`, and `each_window` has checked that x covers those.
    let at = |column: usize, j: usize| unsafe { *x.get_unchecked(column * cols + j) };
    if !window.diagonals.is_empty() {
        for (out, first) in out.as_chunks_mut::<SLICE>().0.iter_mut().zip((0..).step_by(SLICE)) {
            let run = |&start: &u32, j| std::array::from_fn(|lane| at(start as usize + first + lane, j));
            let sums =
                slice_product::<T, _, R, SLICE>((&window.diagonals, next(SLICE * window.diagonals.len())), cols, run);
            *out = std::array::from_fn(|lane| std::array::from_fn(|i| sums[i][lane]));
        }
    }
    let mut columns = &a.layout.columns[window.columns.clone()];
    for (rows, width) in window.slices() {
        let (columns, values) = (columns.split_off(..rows.len() * width).unwrap_or_default(), next(rows.len() * width));
        if let Ok(rows) = <&[u8; SLICE]>::try_from(rows) {
            let gather = |slot: &[u32; SLICE], j| slot.map(|column| at(column as usize, j));
            let sums = slice_product::<T, _, R, SLICE>((columns.as_chunks().0, values), cols, gather);
            for (lane, &row) in rows.iter().enumerate() {
                out[row as usize] = std::array::from_fn(|i| sums[i][lane]);
            }
        } else {
            let sums = slice_product::<T, _, R, 1>((columns, values), cols, |&column, j| [at(column as usize, j)]);
            out[rows[0] as usize] = sums.map(|[sum]| sum);
        }
    }
}

/// The rows of Ax in one window.
#[multiversion(targets("x86_64+avx2+fma"))]
fn window_product<T: Real, const R: usize>(a: &Ell<Cpu, T>, window: &Window, x: &[T], out: &mut [T]) {
    // Square blocks get a copy in which their width is a constant too.
    if a.shape.cols == R {
        slices_product::<T, R>(a, window, R, x, out)
    } else {
        slices_product::<T, R>(a, window, a.shape.cols, x, out)
    }
}

/// Forms Ax a window at a time, and lets `finish` make that part of y from it while it is in the cache.
fn each_window<T: Real, const N: usize>(
    a: &Ell<Cpu, T>,
    x: &[T],
    y: &mut [T],
    finish: impl Fn(Range<usize>, &mut [T], &mut [T]) -> [f64; N] + Sync,
) -> [f64; N] {
    assert!(x.len() >= a.layout.cols * a.shape.cols, "x is shorter than a row");
    let (windows, size) = (&a.layout.windows, WINDOW * a.shape.rows);
    let per_task = (TASK * windows.len()).div_ceil(1 + a.layout.stored() * a.shape.area()).clamp(1, 64);
    let tasks = y.chunks_mut(per_task * size).zip(windows.chunks(per_task)).enumerate();
    let sums = map(tasks, |(task, (y, windows))| {
        let mut product = vec![T::zero(); size];
        let sums = y.chunks_mut(size).zip(windows).enumerate().map(|(number, (y, window))| {
            let (first, product) = ((task * per_task + number) * size, &mut product[..y.len()]);
            with_edge!(a.shape.rows, window_product::<T>(a, window, x, product));
            finish(first..first + y.len(), product, y)
        });
        total(sums.collect())
    });
    total(sums)
}

fn subtract_from<T: Real>(b: &[T], product: &mut [T]) {
    product.iter_mut().zip(b).for_each(|(product, &b)| *product = b - *product);
}

fn scatter<T: Real, const N: usize>(alpha: T, diagonal: Option<&[T]>, from: &[T], targets: &[u32], y: &mut [T]) {
    for (&target, &sum) in targets.iter().zip(from.as_chunks::<N>().0) {
        let sum = diagonal.map_or(sum, |blocks| times::<T, N>(&blocks[target as usize * N * N..], &sum));
        y[target as usize * N..].iter_mut().zip(sum).for_each(|(y, sum)| *y += alpha * sum);
    }
}

impl Products for Cpu {
    fn multiply<T: Real>(&self, a: &Ell<Self, T>, x: &Array<T>, y: &mut Array<T>) -> Result<()> {
        each_window(a, x, y, |_, product, y| {
            y.copy_from_slice(product);
            []
        });
        Ok(())
    }

    fn multiply_add<T: Real>(&self, alpha: f64, a: &Ell<Self, T>, x: &Array<T>, y: &mut Array<T>) -> Result<()> {
        each_window(a, x, y, |_, product, y| {
            add_scaled(T::of(alpha), product, y);
            []
        });
        Ok(())
    }

    fn defect<T: Real>(&self, a: &Ell<Self, T>, x: &Array<T>, b: &Array<T>, y: &mut Array<T>) -> Result<()> {
        each_window(a, x, y, |rows, product, y| {
            subtract_from(&b[rows], product);
            y.copy_from_slice(product);
            []
        });
        Ok(())
    }

    fn restrict<T: Real>(
        &self,
        a: &Ell<Self, T>,
        x: &Array<T>,
        (inverse, omega): (&Diagonal<Self, T>, f64),
        b: &mut Array<T>,
        y: &mut Array<T>,
    ) -> Result<()> {
        self.multiply(a, x, b)?;
        self.apply_diagonal(inverse, omega, b, y)
    }

    fn scatter_add<T: Real>(
        &self,
        (alpha, diagonal): (f64, Option<&Diagonal<Self, T>>),
        a: &Ell<Self, T>,
        x: &Array<T>,
        targets: &Array<u32>,
        y: &mut Array<T>,
    ) -> Result<()> {
        let mut product = Array::new(targets.len() * a.shape.rows)?;
        self.multiply(a, x, &mut product)?;
        let diagonal = diagonal.map(|diagonal| &diagonal.values[..]);
        with_edge!(a.shape.rows, scatter::<T>(T::of(alpha), diagonal, &product, targets, y));
        Ok(())
    }

    fn recur<T: Real>(
        &self,
        a: &Ell<Self, T>,
        step: Jacobi<Self, T>,
        keep: [f64; 2],
        x: &Array<T>,
        y: &mut Array<T>,
    ) -> Result<()> {
        let Jacobi { inverse, omega, b } = step;
        each_window(a, x, y, |rows, product, y| {
            let before = (keep[1] != 0.0).then(|| y.to_vec());
            subtract_from(&b[rows.clone()], product);
            with_edge!(
                inverse.edge,
                apply::<T>(&inverse.values[rows.start * inverse.edge..], T::of(omega), product, y)
            );
            if keep[0] != 0.0 {
                add_scaled(T::of(keep[0]), &x[rows], y);
            }
            before.inspect(|before| add_scaled(T::of(keep[1]), before, y));
            []
        });
        Ok(())
    }

    fn multiply_dots(
        &self,
        a: &Ell<Self>,
        x: &Array<f64>,
        y: &mut Array<f64>,
        w: Option<&Array<f64>>,
        sums: &mut [f64; 4],
    ) -> Result<()> {
        *sums = each_window(a, x, y, |rows, product, y| {
            y.copy_from_slice(product);
            match w.map(|w| &w[rows.clone()]) {
                Some(w) => [dot(y, w), dot(y, y), dot(w, w), 0.0],
                None => [dot(y, &x[rows]), 0.0, 0.0, 0.0],
            }
        });
        Ok(())
    }
}
