//! Refuses a matrix that no set-up could take.

use super::Options;
use crate::matrix::{Csr, MAX_ENTRIES, MAX_ROWS};
use crate::{Error, Result};

/// All ranks get the same answer.
pub fn check(matrix: &Csr, options: &Options) -> Result<()> {
    options.ranks.agree(check_share(matrix, options.ranks.total(matrix.rows()), options))
}

fn check_share(matrix: &Csr, rows: usize, options: &Options) -> Result<()> {
    options.check()?;
    let (own, cols) = matrix.shape();
    let fault = if !matrix.is_csr() {
        "the matrix is stored by columns; convert it with `to_csr`".into()
    } else if rows != cols || rows == 0 {
        format!("the matrix is {rows} x {cols}, but only a square one with rows can be solved")
    } else if rows > MAX_ROWS || matrix.nnz() > MAX_ENTRIES {
        format!("the matrix exceeds the limit of {MAX_ROWS} rows and {MAX_ENTRIES} entries")
    } else if options.complex && !holds_pairs(matrix) {
        "a complex matrix must store each entry as a full 2x2 block".into()
    } else if options.near_null.iter().any(|mode| mode.len() != own || !mode.iter().all(|value| value.is_finite())) {
        format!("each near-null vector must have {own} finite values")
    } else if options.complex && options.wells.is_some() {
        "wells cannot be used with a complex system".into()
    } else {
        return options.wells.as_ref().map_or(Ok(()), |wells| wells.check(rows));
    };
    Err(Error::Input(fault))
}

fn holds_pairs(matrix: &Csr) -> bool {
    let starts_even = matrix.proper_indptr().iter().all(|start| start % 2 == 0);
    matrix.rows().is_multiple_of(2)
        && starts_even
        && matrix.indices().as_chunks().0.iter().all(|&[re, im]| re % 2 == 0 && im == re + 1)
}
