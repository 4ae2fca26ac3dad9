//! Matrix Market text.

mod entries;
mod header;
pub mod share;
pub mod write;

use rayon::prelude::*;

use super::assemble::Triplets;
use super::fault::{Fault, Result};
use super::fields::{Comma, fields};
use super::memory::TASK;
use super::stored::{Content, Dense, Document, Sparse};
use super::symmetry::{self, Symmetry};
use super::table::Table;
use super::text::Text;
use crate::Ranks;
use header::Header;
pub use header::Preamble;

/// Reads what follows the preamble.
pub fn read(preamble: Preamble, text: &mut Text) -> Result<Document> {
    let mut header = Header::read(preamble, text, 1)?;
    let mut notes = std::mem::take(&mut header.notes);
    let (content, base) = if header.banner.indices == 0 {
        (read_array(&header, text, &mut notes)?, Some(1))
    } else {
        read_coordinates(&header, text, &mut notes)?
    };
    if header.inferred {
        let format = if header.banner.indices == 0 { "array" } else { "coordinate" };
        let field = ["pattern", "real", "complex"][header.banner.numbers];
        notes.push(format!("there is no banner; it is read as \"matrix {format} {field} general\""));
    }
    Ok(Document { content, block: header.block, size_line: Some(header.size_line), base, notes })
}

fn read_array(header: &Header, text: &mut Text, notes: &mut Vec<String>) -> Result<Content> {
    let (shape, symmetry) = (header.shape, header.banner.symmetry);
    let is_run_on = |line: &[u8]| fields(line, Comma::Decimal).nth(1).is_some();
    let values = if shape.is_vector() && !shape.complex && text.peek_data(|_, _| Ok(()))?.is_some_and(is_run_on) {
        read_run_on_vector(header, text, notes)?
    } else {
        let (array, seen) = entries::read(header, text, header.entries)?;
        seen.spellings.conclude(notes)?;
        array.values
    };
    if symmetry == Symmetry::General {
        return Ok(Content::Dense(Dense { shape, values }));
    }
    let matrix = Sparse::from_array(shape, symmetry, &values)?;
    let misfit = |&row: &usize| matches!(matrix.get(row, row), Some(&[re, im]) if !symmetry.fits_diagonal([re, im]));
    match (0..shape.rows).find(misfit) {
        Some(row) => Err(Fault::new(format!("a hermitian matrix has a real diagonal, but not in row {}", row + 1))),
        None => Ok(Content::Sparse(matrix)),
    }
}

/// A vector has only one order, however its values are spread over lines.
fn read_run_on_vector(header: &Header, text: &mut Text, notes: &mut Vec<String>) -> Result<Vec<f64>> {
    let line = text.line;
    let table = Table::parse(text.rest()?, line, Comma::Decimal)?;
    table.spellings.conclude(notes)?;
    if table.values.len() != header.entries {
        let cause = format!("the size line declares {} values, but {} follow", header.entries, table.values.len());
        return Err(Fault::at(header.size_line, cause));
    }
    notes.push("several values share a line; they are read in order".into());
    Ok(table.values)
}

fn read_coordinates(header: &Header, text: &mut Text, notes: &mut Vec<String>) -> Result<(Content, Option<u8>)> {
    let (mut triplets, seen) = entries::read(header, text, header.entries)?;
    seen.spellings.conclude(notes)?;
    let base = settle_base(header, &mut triplets, seen.zero_index, &Ranks::default(), notes)?;
    if header.inferred && header.shape.rows == header.shape.cols {
        let (lower, upper) = symmetry::triangles(&triplets);
        if lower != upper {
            let cause = "there is no banner and only one triangle is stored, so it is ambiguous whether the matrix is \
                triangular or symmetric; begin the file with \"%%MatrixMarket matrix coordinate real general\", \
                or the same with \"symmetric\"";
            return Err(Fault::at(1, cause));
        }
    }
    Ok((Content::Sparse(symmetry::complete(triplets, header.banner.symmetry, notes)?), base))
}

/// Finds whether indices start at 0 or 1, and leaves them counted from 0.
fn settle_base(
    header: &Header,
    triplets: &mut Triplets,
    zero_index: Option<u64>,
    ranks: &Ranks,
    notes: &mut Vec<String>,
) -> Result<Option<u8>> {
    let Triplets { shape, rows, cols, .. } = triplets;
    let reaches = |indices: &[u32], size: usize| {
        indices.par_chunks(TASK).any(|part| part.contains(&(size as u32).wrapping_sub(1)))
    };
    let Some(line) = zero_index else {
        // A sorted file ends with the last index, which spares the search.
        let (indices, size) = if shape.rows == 1 { (cols, shape.cols) } else { (rows, shape.rows) };
        let proven = indices.last().is_none_or(|&last| last as usize + 1 == size) || reaches(indices, size);
        return Ok(ranks.any(proven).then_some(1));
    };
    for (indices, size) in [(rows, shape.rows), (cols, shape.cols)].into_iter().take(header.banner.indices) {
        if ranks.any(reaches(indices, size)) {
            let cause = format!("an index is 0, but the index {size} occurs too, so the file counts from 1");
            return Err(Fault::at(line, cause));
        }
        indices.par_chunks_mut(TASK).for_each(|part| part.iter_mut().for_each(|index| *index = index.wrapping_add(1)));
    }
    notes.push(format!("indices are counted from 0, as line {line} shows"));
    Ok(Some(0))
}
