//! Right-hand sides, starting vectors and solutions, read to suit a matrix.

use std::path::Path;

use super::fault::{Fault, Result, counted};
use super::market::{self, Preamble};
use super::matrix_file::{MatrixFile, read_document};
use super::source::{self, Source};
use super::stored::{Content, Document, Shape};
use super::{memory, table};
use crate::{Csr, Error};

/// One or more vectors of the same length.
#[derive(Clone, Debug, PartialEq)]
pub struct Vectors {
    /// The vectors; there is at least one.
    pub columns: Vec<Vec<f64>>,
    /// Whether each value is a real part followed by an imaginary part.
    pub complex: bool,
    /// One line for each unusual reading, beginning with the file's name.
    pub notes: Vec<String>,
}

impl Vectors {
    /// Gives real vectors imaginary parts of zero, to suit a complex matrix.
    pub fn make_complex(&mut self) {
        if !std::mem::replace(&mut self.complex, true) {
            for column in &mut self.columns {
                *column = column.iter().flat_map(|&re| [re, 0.0]).collect();
            }
        }
    }
}

/// Reads vectors that have one value for each row of `matrix`. They are real or complex as their file says.
///
/// For a matrix from [`read_share`](super::read_share), all ranks call it, and each gets the values of its rows.
pub fn read_vectors(path: &Path, matrix: &MatrixFile) -> crate::Result<Vectors> {
    matrix.share_out(|| {
        let name = source::name_of(path);
        let document = source::open(path, &|_, _| {}, |source| read_beside(source, matrix));
        suit(document.map_err(|fault| fault.in_file(&name))?, &name, matrix)
    })
}

pub(super) fn read_beside(source: Source, matrix: &MatrixFile) -> Result<Document> {
    match source {
        Source::Text(mut text) => match Preamble::read(&mut text)? {
            Preamble { banner: None, .. } => table::read(&mut text, matrix.shape()),
            preamble => market::read(preamble, &mut text),
        },
        other => read_document(other),
    }
}

pub(super) fn suit(document: Document, name: &str, matrix: &MatrixFile) -> crate::Result<Vectors> {
    let (shape, length) = (document.content.shape(), matrix.shape().rows);
    let Shape { rows, cols, complex } = shape;
    if !table::fits(shape, length) || rows.min(cols) == 0 {
        let found = match shape.is_vector() {
            true => counted(rows * cols, "value", "values"),
            false => format!("{rows} rows and {cols} columns"),
        };
        // A note may explain the count, as when a damaged first value was taken for a title.
        let notes: String = document.notes.iter().map(|note| format!("; {note}")).collect();
        let rows = counted(length, "row", "rows");
        return Err(Error::Input(format!("{} has {rows}, but {name} has {found}{notes}", matrix.name)));
    }
    if matrix.counts_from_zero && document.base.is_none() {
        let cause = format!(
            "the indices are ambiguous: {} counts from 0, and these would fit counting from 0 or from 1; \
             save the vector as an array, or list its first or last entry even if that is zero",
            matrix.name
        );
        return Err(Fault { line: document.size_line, cause }.in_file(name));
    }
    let mut notes = document.notes;
    if rows != length {
        notes.push("its one row is taken as the vector".into());
    }
    let columns = into_columns(document.content, length);
    let columns = columns.map_err(|fault| Fault { line: document.size_line, ..fault }.in_file(name))?;
    Ok(Vectors { columns, complex, notes: notes.iter().map(|note| format!("{name}: {note}")).collect() })
}

fn into_columns(content: Content, length: usize) -> Result<Vec<Vec<f64>>> {
    let dense = content.into_dense()?;
    if dense.shape.rows != length || dense.shape.cols == 1 {
        return Ok(vec![dense.values]);
    }
    // A sparse file of a few bytes can declare very many short columns, and each costs more than its values.
    const COLUMN_OVERHEAD: usize = 64;
    memory::require((size_of_val(&dense.values[..]) + COLUMN_OVERHEAD * dense.shape.cols) as u64)?;
    Ok(dense.columns().into_iter().map(<[f64]>::to_vec).collect())
}

/// Reads a table that has one of several numbers of rows, such as the coordinates of a mesh's nodes.
pub fn read_table(path: &Path, lengths: &[usize]) -> crate::Result<Vectors> {
    let mut first_fault = None;
    for &length in lengths {
        match read_vectors(path, &MatrixFile::new("the list of nodes", Csr::zero((length, length)))) {
            Ok(table) => return Ok(table),
            Err(fault) => first_fault = first_fault.or(Some(fault)),
        }
    }
    Err(first_fault
        .unwrap_or_else(|| Error::Input(format!("{} cannot suit a matrix of this size", source::name_of(path)))))
}
