//! Products of sparse matrices; the twin of `cl/product_pattern.cl` and of `product_values`.
//!
//! Each row is summed in one pass, pattern and values together. Of three factors, the product of the first two exists
//! only a row at a time.

use super::row_sums::{BlockSum, Factor, RowSum, ScalarSum};
use super::rows::collect_rows;
use super::{Array, Cpu};
use crate::Result;
use crate::backend::{Bsr, Pattern, Shape};

type Wanted<'a> = &'a (dyn Fn(usize) -> bool + Sync);
type Product = Option<(Pattern<Cpu>, Array<f64>)>;

/// The `wanted` rows of the product of two or three factors. Nothing if they have more than `limit` blocks.
pub fn product(factors: &[Factor], wanted: Wanted, limit: usize) -> Result<Product> {
    match factors.iter().all(|factor| factor.shape == Shape::SCALAR) {
        true => product_by::<ScalarSum>(factors, wanted, limit),
        false => product_by::<BlockSum>(factors, wanted, limit),
    }
}

fn product_by<S: RowSum>(factors: &[Factor], wanted: Wanted, limit: usize) -> Result<Product> {
    let (rows, last) = (factors[0].pattern.rows, factors[factors.len() - 1]);
    let sums = || [S::new(factors[1].cols()), S::new(factors.get(2).map_or(0, |it| it.cols()))];
    let (Factor { pattern, shape, values, .. }, area) = (factors[0], factors[0].shape.rows * last.shape.cols);
    collect_rows((rows, last.cols()), (area, limit), sums, |[first, second], row, found| {
        let terms = if wanted(row) { pattern.range(row) } else { 0..0 };
        first.set((&pattern.columns[terms.clone()], &values[terms.start * shape.area()..]), shape.rows, factors[1]);
        let Some(&third) = factors.get(2) else { return first.append_to(found, area) };
        // Aggregates that follow each other lie apart, so the processor cannot foresee what the next one reads.
        let (middle, next) = (factors[1], pattern.row((row + 1).min(rows - 1)));
        for &own in next.iter().filter(|&&it| (it as usize) < middle.pattern.rows) {
            middle.pattern.prefetch_row(own, (middle.values, middle.shape.area()));
        }
        second.set(first.take(), shape.rows, third);
        second.append_to(found, area);
    })
}

/// The product of whole matrices.
pub fn fused(matrices: &[Bsr<Cpu>], limit: usize) -> Result<Option<Bsr<Cpu>>> {
    let factors: Vec<_> = matrices.iter().map(Factor::from).collect();
    let shape = Shape { rows: factors[0].shape.rows, cols: factors[factors.len() - 1].shape.cols };
    Ok(product(&factors, &|_| true, limit)?.map(|(pattern, values)| Bsr::new(pattern, shape, values)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::matrix::testing::{entries, from_entries, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn zeros_and_sums_that_cancel_keep_one_entry(
            all in prop::collection::vec((0..6usize, 0..6usize, prop::sample::select(&[-1.0, -0.0, 0.0, 1.0][..])), 0..24)
        ) {
            let a = from_entries(6, all);
            let mut expected = std::collections::BTreeMap::new();
            for (i, j, left) in entries(&a) {
                for (_, k, middle) in entries(&a).filter(|entry| entry.0 == j) {
                    for (_, l, right) in entries(&a).filter(|entry| entry.0 == k) {
                        *expected.entry((i, l)).or_insert(0.0) += left * middle * right;
                    }
                }
            }
            let cube = fused(&vec![Bsr::of_csr(a); 3], usize::MAX).unwrap().unwrap().download(&Cpu).unwrap();
            prop_assert_eq!(Vec::from_iter(entries(&cube).map(|(i, j, sum)| ((i, j), sum))), Vec::from_iter(expected));
        }
    }
}
