//! Arithmetic on single row-major blocks; the twin of `cl/block.cl`.

use super::rows::Square;
use crate::backend::{CANCELLED, Real, Shape};

/// Calls a function with a block's edge as its last generic argument.
macro_rules! with_edge {
    ($edge:expr, $function:ident $(::<$real:ty>)? ($($argument:expr),*)) => {
        match $edge {
            1 => $function::<$($real,)? 1>($($argument),*),
            2 => $function::<$($real,)? 2>($($argument),*),
            3 => $function::<$($real,)? 3>($($argument),*),
            4 => $function::<$($real,)? 4>($($argument),*),
            5 => $function::<$($real,)? 5>($($argument),*),
            6 => $function::<$($real,)? 6>($($argument),*),
            7 => $function::<$($real,)? 7>($($argument),*),
            8 => $function::<$($real,)? 8>($($argument),*),
            edge => unreachable!("blocks of {edge} are refused at the start"),
        }
    };
}
pub(super) use with_edge;

/// sum += factor·ab, for a sum of `shape` and `inner` columns in a.
#[inline(always)]
pub fn add_product(factor: f64, a: &[f64], b: &[f64], sum: &mut [f64], shape: Shape, inner: usize) {
    let (a, b, sum) = (&a[..shape.rows * inner], &b[..inner * shape.cols], &mut sum[..shape.area()]);
    for i in 0..shape.rows {
        for m in 0..inner {
            let scaled = factor * a[i * inner + m];
            for j in 0..shape.cols {
                sum[i * shape.cols + j] += scaled * b[m * shape.cols + j];
            }
        }
    }
}

#[inline(always)]
pub fn product<const N: usize>(a: &Square<N>, b: &Square<N>) -> Square<N> {
    let mut sum = [[0.0; N]; N];
    add_product(1.0, a.as_flattened(), b.as_flattened(), sum.as_flattened_mut(), Shape::square(N), N);
    sum
}

/// A square block times a vector.
#[inline(always)]
pub fn times<T: Real, const N: usize>(block: &[T], v: &[T]) -> [T; N] {
    let (block, v) = (&block[..N * N], &v[..N]);
    std::array::from_fn(|i| (1..N).fold(block[i * N] * v[0], |sum, j| sum + block[i * N + j] * v[j]))
}

/// `value`, or zero if it is only the noise left by subtracting from `before`.
#[inline(always)]
pub fn unless_cancelled(value: f64, before: f64) -> f64 {
    if value.abs() <= CANCELLED * before.abs() { 0.0 } else { value }
}

/// Gauss-Jordan elimination. Pivots are chosen relative to their rows, so units do not matter.
#[inline]
pub fn invert<const N: usize>(block: &mut [f64]) {
    let mut a: [[f64; N]; N] = std::array::from_fn(|i| std::array::from_fn(|j| block[i * N + j]));
    let mut inverse: [[f64; N]; N] = std::array::from_fn(|i| std::array::from_fn(|j| f64::from(i == j)));
    let mut size = a
        .map(|row| row.iter().fold(0.0, |most, entry| entry.abs().max(most)))
        .map(|most| if most > 0.0 { most } else { 1.0 });
    for k in 0..N {
        for i in k + 1..N {
            if a[i][k].abs() / size[i] > a[k][k].abs() / size[k] {
                size.swap(i, k);
                a.swap(i, k);
                inverse.swap(i, k);
            }
        }
        let pivot = if a[k][k] != 0.0 { a[k][k] } else { size[k] };
        (a[k], inverse[k]) = (a[k].map(|entry| entry / pivot), inverse[k].map(|entry| entry / pivot));
        for i in (0..N).filter(|&i| i != k) {
            let factor = a[i][k];
            a[i] = std::array::from_fn(|j| unless_cancelled(a[i][j] - factor * a[k][j], a[i][j]));
            inverse[i] = std::array::from_fn(|j| inverse[i][j] - factor * inverse[k][j]);
        }
    }
    block[..N * N].copy_from_slice(inverse.as_flattened());
}

/// Asks for an element's cache line ahead of its use. The index need not be in bounds.
#[inline(always)]
pub fn prefetch<T>(values: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, and cannot fault.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (values, index);
}
