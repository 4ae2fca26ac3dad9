//! A matrix, with what its file says about it.

use std::path::Path;

use super::fault::{Fault, Result};
use super::market::{self, Preamble};
use super::source::{self, Source};
use super::stored::{Document, Shape, real_blocks};
use super::vectors::{self, Vectors};
use super::{archive, numpy};
use crate::{Csr, Ranks};

/// A matrix of any shape, as read from a file.
#[derive(Clone, Debug)]
pub struct MatrixFile {
    /// The entries, stored zeros included. A complex matrix is held as the real one of twice the size,
    /// with the full block [re -im; im re] for each entry.
    pub matrix: Csr,
    /// Whether `matrix` stands for a complex one.
    pub complex: bool,
    /// The block size of an `ISTL_STRUCT` comment, in the file's own rows: not doubled for a complex matrix.
    pub block: Option<usize>,
    /// The right-hand sides that came in the same archive.
    pub rhs: Option<Vectors>,
    /// One line for each unusual reading, beginning with the file's name.
    pub notes: Vec<String>,
    /// How messages call the file.
    pub name: String,
    pub(super) size_line: Option<u64>,
    pub(super) counts_from_zero: bool,
    /// Those that each hold some of the rows.
    pub(super) ranks: Ranks,
}

impl MatrixFile {
    /// Wraps a real matrix that came from no file, so that vectors can be read for it.
    pub fn new(name: &str, matrix: Csr) -> Self {
        let (name, notes, ranks, counts_from_zero) = (name.to_owned(), Vec::new(), Ranks::default(), false);
        Self { matrix, complex: false, block: None, rhs: None, notes, name, size_line: None, counts_from_zero, ranks }
    }

    pub(super) fn of(name: String, document: Document) -> crate::Result<Self> {
        let Document { content, block, size_line, base, notes } = document;
        let complex = content.shape().complex;
        let matrix = content.into_sparse().and_then(|sparse| sparse.into_csr());
        let matrix = matrix.map_err(|fault| Fault { line: size_line, ..fault }.in_file(&name))?;
        Ok(Self { complex, block, notes, size_line, counts_from_zero: base == Some(0), ..Self::new(&name, matrix) })
    }

    /// Turns a real matrix into the form of a complex one, to suit a complex right-hand side.
    /// Fails where that form is past the limits or the memory.
    pub fn make_complex(&mut self) -> crate::Result<()> {
        if !self.complex {
            let real = &self.matrix;
            let blocks =
                real_blocks(Shape { rows: real.rows(), ..self.shape() }, &real.proper_indptr(), real.indices(), |at| {
                    [real.data()[at], 0.0]
                });
            self.matrix = self.ranks.agree(blocks.map_err(|fault| fault.in_file(&self.name)))?;
            self.complex = true;
        }
        Ok(())
    }

    /// Refuses a matrix that is not square or has no rows.
    pub fn require_square(&self) -> crate::Result<()> {
        let Shape { rows, cols, .. } = self.shape();
        let cause = match rows {
            _ if rows != cols => format!("the matrix is {rows} x {cols}, but only a square one can be solved"),
            0 => "the matrix has no rows".into(),
            _ => return Ok(()),
        };
        Err(Fault { line: self.size_line, cause }.in_file(&self.name))
    }

    /// The size as the file gives it.
    pub(super) fn shape(&self) -> Shape {
        let halve = u8::from(self.complex);
        let rows = if self.ranks.several() { self.matrix.cols() } else { self.matrix.rows() };
        Shape { rows: rows >> halve, cols: self.matrix.cols() >> halve, complex: self.complex }
    }
}

/// Reads a matrix in any accepted form; `-` is standard input.
///
/// `progress` is called from any thread with the bytes done and their total, which is 0 for a pipe.
pub fn read_matrix(path: &Path, progress: &(dyn Fn(u64, u64) + Sync)) -> crate::Result<MatrixFile> {
    let Loaded { name, document, rhs } = load(path, progress)?;
    let mut file = MatrixFile::of(name, document)?;
    if let Some((member, bytes)) = rhs {
        let document = source::from_bytes(&bytes, &|_| {}, |source| vectors::read_beside(source, &file));
        let rhs = document.map_err(|fault| fault.in_file(&member)).and_then(|it| vectors::suit(it, &member, &file));
        // The matrix is still of use with another right-hand side.
        file.rhs = rhs.map_err(|error| file.notes.push(format!("a right-hand side is left unused: {error}"))).ok();
    }
    Ok(file)
}

/// A file's matrix in the form it was stored in.
pub(super) struct Loaded {
    pub name: String,
    pub document: Document,
    /// The name and the bytes of an archive's right-hand side.
    pub rhs: Option<(String, Vec<u8>)>,
}

pub(super) fn load(path: &Path, progress: &(dyn Fn(u64, u64) + Sync)) -> crate::Result<Loaded> {
    let name = source::name_of(path);
    let found = source::open(path, progress, |source| match source {
        Source::Tar(stream) => archive::read(stream, &name),
        other => Ok(Ok(Loaded { name: name.clone(), document: read_document(other)?, rhs: None })),
    });
    let mut loaded = found.map_err(|fault| fault.in_file(&name))??;
    loaded.document.notes.iter_mut().for_each(|note| *note = format!("{}: {note}", loaded.name));
    Ok(loaded)
}

pub(super) fn read_document(source: Source) -> Result<Document> {
    match source {
        Source::Text(mut text) => market::read(Preamble::read(&mut text)?, &mut text),
        Source::Npy(bytes) => numpy::read_npy(bytes),
        Source::Npz(bytes) => numpy::read_npz(bytes),
        Source::Tar(_) => Err(Fault::new("a tar archive is not accepted here; unpack it and name the file inside")),
    }
}
