//! The twin of `cl/ilu0.cl`.

use std::ops::Range;

use super::block::{add_product, invert, product, unless_cancelled, with_edge};
use super::parallel::{ROW_CHUNK, Scratch, Shared, each_run, tabulate};
use super::rows::{squares, squares_mut};
use super::{Array, Cpu};
use crate::Result;
use crate::backend::{Bsr, Memory, NONE, Shape, Stages};
use crate::parallel::map_pieces;

/// Finds the columns that one row shares with others.
struct Overlap {
    /// For each column, its place in that row or `NONE`.
    places: Vec<u32>,
    pairs: Vec<[u32; 2]>,
}

impl Overlap {
    fn new(a: &Bsr<Cpu>) -> Self {
        Self { places: vec![NONE; a.pattern.cols], pairs: vec![[0; 2]; a.pattern.longest + 1] }
    }

    /// The places, in the row and in `other`, of each column that both have.
    #[inline(always)]
    fn with(&mut self, row: &[u32], other: &[u32]) -> &[[u32; 2]] {
        // Whether a column is shared cannot be predicted, so each is listed and only those are counted.
        let mut count = 0;
        let mut list = |pair: [u32; 2]| {
            self.pairs[count] = pair;
            count += usize::from(!pair.contains(&NONE));
        };
        if other.len() <= 32 + 8 * row.len() {
            other.iter().zip(0..).for_each(|(&column, j)| list([self.places[column as usize], j]));
        } else {
            // Searching keeps a dense row from costing its length once for each row below it.
            row.iter()
                .zip(0..)
                .for_each(|(column, i)| list([i, other.binary_search(column).map_or(NONE, |j| j as u32)]));
        }
        &self.pairs[..count]
    }
}

/// Eliminates some rows of `values`, which start as those of `a`. The rows above come from `values` too, which gives
/// the exact factors; or from `earlier` ones, as do the multipliers, which gives a sweep towards them.
fn eliminate<const N: usize>(
    (a, diagonals): (&Bsr<Cpu>, &[u32]),
    earlier: Option<&[f64]>,
    values: &Shared<f64>,
    rows: Range<usize>,
    overlap: &mut Overlap,
) {
    let (pattern, area) = (&*a.pattern, N * N);
    for row in rows {
        let (columns, first) = (pattern.row(row), pattern.starts[row] as usize);
        let diagonal = diagonals[row] as usize - first;
        // SAFETY: each row is given to one call.
        let own = unsafe { values.part_mut(first * area, columns.len() * area) };
        columns.iter().zip(0..).for_each(|(&column, place)| overlap.places[column as usize] = place);
        for (k, &above) in columns[..diagonal].iter().enumerate() {
            let from_pivot = diagonals[above as usize] as usize..pattern.starts[above as usize + 1] as usize;
            let (start, len) = (from_pivot.start * area, from_pivot.len() * area);
            // SAFETY: see `each_run`; `above` is an earlier row.
            let above = earlier.map_or_else(|| unsafe { values.part(start, len) }, |all| &all[start..][..len]);
            let (pivot, upper) = above.split_at(area);
            let block = &mut squares_mut::<N>(own)[k];
            *block = product(block, &squares(pivot)[0]);
            let multiplier = earlier.map_or(*block, |all| squares(all)[first + k]);
            for &[i, j] in overlap.with(columns, &pattern.columns[from_pivot][1..]) {
                let (upper, own) = (&upper[j as usize * area..], &mut own[i as usize * area..]);
                add_product(-1.0, multiplier.as_flattened(), upper, own, Shape::square(N), N);
            }
        }
        columns.iter().for_each(|&column| overlap.places[column as usize] = NONE);
        let pivot = &mut own[diagonal * area..][..area];
        pivot.iter_mut().zip(a.block(first + diagonal)).for_each(|(new, &old)| *new = unless_cancelled(*new, old));
        invert::<N>(pivot);
    }
}

/// The exact factors, made stage by stage; or one sweep from `earlier` ones, in which no row waits for another.
pub fn factors(a: &Bsr<Cpu>, from: Source) -> Result<Array<f64>> {
    let diagonals = tabulate(a.pattern.rows, |row| a.pattern.find(row, row).expect("the diagonal is stored") as u32)?;
    let (mut values, overlaps) = (Cpu.duplicate(&a.values)?, Scratch::new(|| Overlap::new(a)));
    let shared = Shared::new(&mut values);
    let work = |earlier, rows| {
        overlaps.with(|overlap| with_edge!(a.shape.rows, eliminate((a, &diagonals), earlier, &shared, rows, overlap)))
    };
    match from {
        Source::Stages(stages) => {
            (0..stages.starts.len() - 1).for_each(|it| each_run(stages, it, |rows| work(None, rows)))
        }
        Source::Earlier(earlier) => drop(map_pieces(a.pattern.rows, ROW_CHUNK, |rows| work(Some(earlier), rows))),
    }
    Ok(values)
}

/// Where a row finds the factors of the rows above it.
pub enum Source<'a> {
    Stages(&'a Stages<Cpu>),
    Earlier(&'a [f64]),
}
