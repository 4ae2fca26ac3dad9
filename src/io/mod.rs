//! Matrices and vectors in files: Matrix Market, plain tables, NumPy and SciPy.
//!
//! Input is recognised by its content and output by its ending; `-` is standard input or output.
//! `docs/files.md` lists the accepted forms.
//!
//! ```
//! # let folder = tempfile::tempdir().unwrap();
//! # let (a, b) = (folder.path().join("a.mtx"), folder.path().join("b.mtx"));
//! use bellsolve::{Csr, io};
//!
//! io::write_matrix(&a, &Csr::eye(2), false, None)?;
//! io::write_vectors(&b, &[&[0.1, 0.2]], false, None)?;
//!
//! let file = io::read_matrix(&a, &|_, _| {})?;
//! assert_eq!(io::read_vectors(&b, &file)?.columns, [[0.1, 0.2]]);
//! # Ok::<(), bellsolve::Error>(())
//! ```

mod archive;
mod assemble;
mod fault;
mod fields;
mod lines;
mod market;
mod matrix_file;
mod memory;
mod numpy;
mod output;
mod share;
mod source;
mod stored;
mod symmetry;
mod table;
mod text;
mod vectors;
mod write;

pub use matrix_file::{MatrixFile, read_matrix};
pub use output::{bare_name, check_output, check_outputs, is_stream, unconverged_path, write_atomically};
pub use share::read_share;
pub use text::MAX_LINE;
pub use vectors::{Vectors, read_table, read_vectors};
pub use write::{convert, write_matrix, write_vectors};
