//! Completes a matrix whose file promises a symmetry, whichever triangles the file stores.

use rayon::prelude::*;

use super::assemble::Triplets;
use super::fault::{Fault, Result};
use super::memory::TASK;
use super::stored::Sparse;

/// How far, relative to their size, two values that should be equal may differ through rounding in assembly.
const ROUNDING: f64 = 1e-12;

pub const UPPER_NOTE: &str = "the upper triangle is stored instead of the lower; it is mirrored";

#[derive(Clone, Copy, PartialEq)]
pub enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

impl Symmetry {
    pub fn name(self) -> &'static str {
        match self {
            Self::General => "general",
            Self::Symmetric => "symmetric",
            Self::Skew => "skew-symmetric",
            Self::Hermitian => "hermitian",
        }
    }

    /// The value across the diagonal.
    #[inline(always)]
    pub fn mirror<const W: usize>(self, value: [f64; W]) -> [f64; W] {
        std::array::from_fn(|part| match (self, part) {
            (Self::Skew, _) | (Self::Hermitian, 1) => -value[part],
            _ => value[part],
        })
    }

    /// Whether `value` is its own mirror image, as on the diagonal it must be.
    #[inline(always)]
    pub fn fits_diagonal(self, [re, im]: [f64; 2]) -> bool {
        match self {
            Self::General | Self::Symmetric => true,
            Self::Skew => re == 0.0 && im == 0.0,
            Self::Hermitian => im.abs() <= ROUNDING * re.abs(),
        }
    }

    /// Where an array file begins column `col`.
    pub fn first_stored_row(self, col: usize) -> usize {
        match self {
            Self::General => 0,
            Self::Symmetric | Self::Hermitian => col,
            Self::Skew => col + 1,
        }
    }

    /// The values that an array file of `rows` rows holds before column `col`.
    pub fn stored_before(self, col: usize, rows: usize) -> usize {
        let left_out = (self.first_stored_row(0) + self.first_stored_row(col.saturating_sub(1))) * col / 2;
        col * rows - left_out
    }
}

/// Whether there are entries below the diagonal, and above it.
pub fn triangles(triplets: &Triplets) -> (bool, bool) {
    let either = |a: (bool, bool), b: (bool, bool)| (a.0 | b.0, a.1 | b.1);
    let parts = triplets.rows.par_chunks(TASK).zip(triplets.cols.par_chunks(TASK));
    parts
        .map(|(rows, cols)| rows.iter().zip(cols).map(|(row, col)| (row > col, row < col)).fold((false, false), either))
        .reduce(|| (false, false), either)
}

pub fn complete(triplets: Triplets, symmetry: Symmetry, notes: &mut Vec<String>) -> Result<Sparse> {
    if symmetry != Symmetry::General {
        match triangles(&triplets) {
            (true, true) => return from_both_triangles(triplets.assemble(Symmetry::General, notes)?, symmetry, notes),
            (false, true) => notes.push(UPPER_NOTE.into()),
            _ => {}
        }
    }
    triplets.assemble(symmetry, notes)
}

/// How an entry off the diagonal stands to the one across it.
#[derive(Clone, Copy, PartialEq)]
enum Partner {
    Missing,
    Agrees,
    Differs,
}

/// Either every pair is written twice, and must agree, or every pair once. A mixture has two readings.
fn from_both_triangles(written: Sparse, symmetry: Symmetry, notes: &mut Vec<String>) -> Result<Sparse> {
    let promise = format!("the banner says {}, but", symmetry.name());
    let [missing, agrees, differs] = first_partners(&written, symmetry);
    if let Some((row, col)) = differs {
        return Err(Fault::new(format!(
            "{promise} both triangles are stored and the entries ({row}, {col}) and ({col}, {row}) conflict; \
             write \"general\" if the entries are meant as they stand"
        )));
    }
    match (missing, agrees) {
        (None, _) => {
            notes.push(format!("{promise} both triangles are stored; they agree, so each entry counts once"));
            Ok(written)
        }
        (Some(_), None) => {
            notes.push("entries are stored on both sides of the diagonal, each pair once; all are mirrored".into());
            let mut triplets = Triplets::zeroed(written.shape, written.cols.len())?;
            triplets.fill_by_row(&written.starts, |row, at, slots, slot| {
                slots.set(slot, [row as u32, written.cols[at]], written.value(at));
            });
            drop(written);
            triplets.assemble(symmetry, &mut Vec::new())
        }
        (Some(once), Some(twice)) => Err(Fault::new(format!(
            "{promise} the entry {twice:?} is stored in both triangles and {once:?} in only one, \
             so it is ambiguous whether mirrored entries add up; store one triangle"
        ))),
    }
}

/// The first position, counted from 1, with each kind of [`Partner`]. Zeros fit any reading and are passed over.
fn first_partners(matrix: &Sparse, symmetry: Symmetry) -> [Option<(usize, usize)>; 3] {
    let pair = |value: &[f64]| [value[0], value.get(1).copied().unwrap_or(0.0)];
    let size = |[re, im]: [f64; 2]| re.abs().max(im.abs());
    let diagonal_root = |row: usize| matrix.get(row, row).map_or(0.0, |value| size(pair(value)).sqrt());
    let partner = |row: usize, col: usize, value: [f64; 2]| {
        let Some(across) = matrix.get(col, row) else { return Partner::Missing };
        let across = symmetry.mirror(pair(across));
        let gap = size([value[0] - across[0], value[1] - across[1]]);
        let agrees = gap <= ROUNDING * size(value) || gap <= ROUNDING * diagonal_root(row) * diagonal_root(col);
        if agrees { Partner::Agrees } else { Partner::Differs }
    };
    let in_row = |row: usize| {
        let mut first = [None; 3];
        for at in matrix.row(row) {
            let (col, value) = (matrix.cols[at] as usize, pair(matrix.value(at)));
            if col != row && size(value) != 0.0 {
                first[partner(row, col, value) as usize].get_or_insert((row + 1, col + 1));
            }
        }
        first
    };
    let rows = (0..matrix.shape.rows).into_par_iter();
    rows.map(in_row).reduce(|| [None; 3], |a, b| std::array::from_fn(|kind| a[kind].or(b[kind])))
}
