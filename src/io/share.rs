//! Each rank's rows of a matrix in a file, and its part of vectors that the first rank reads.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::matrix_file::{MatrixFile, read_matrix};
use super::vectors::Vectors;
use super::{market, source};
use crate::distributed::{Ranks, Shares};
use crate::matrix::WHOLE_BLOCKS;
use crate::{Csr, Result};

/// Reads this rank's rows of a square matrix, with the columns numbered as in the file. All ranks must call it, and
/// all get the same notes or error.
///
/// Each rank parses its own part of a plain Matrix Market file. The first reads any other input, and sends the rows.
pub fn read_share(path: &Path, ranks: &Ranks, progress: &(dyn Fn(u64, u64) + Sync)) -> Result<MatrixFile> {
    let whole = || read_matrix(path, progress).and_then(|file| file.require_square().map(|()| file));
    if !ranks.several() {
        return whole();
    }
    let (name, text) = (source::name_of(path), source::map_text(path));
    // A node may lack the file, or have an older one. The first rank's then counts.
    let about = path.metadata().ok().filter(|_| text.is_some()).map(|file| (file.len(), file.modified().ok()));
    let is_shared = ranks.have_alike(format!("{about:?}").as_bytes());
    if let Some(text) = text.filter(|_| is_shared) {
        let length = text.len() as u64;
        let done = AtomicU64::new(0);
        let advance = |bytes: usize| {
            let share = (bytes * ranks.count()) as u64;
            progress(length.min(done.fetch_add(share, Relaxed) + share), length);
        };
        if let Some(mut document) = market::share::read(&text, &name, ranks, &advance)? {
            document.notes.iter_mut().for_each(|note| *note = format!("{name}: {note}"));
            let file = ranks.agree(MatrixFile::of(name, document))?;
            return Ok(MatrixFile { ranks: ranks.clone(), ..file });
        }
    }
    let absent = || Ok(MatrixFile::new(&name, Csr::zero((0, 0))));
    scattered(ranks.agree(if ranks.is_first() { whole() } else { absent() })?, ranks)
}

/// Shares out a file that only the first rank has.
fn scattered(mut file: MatrixFile, ranks: &Ranks) -> Result<MatrixFile> {
    let facts = [file.matrix.cols(), file.complex.into(), file.block.unwrap_or(0), file.rhs.is_some().into()];
    let [cols, complex, block, has_rhs] = ranks.largest(facts.map(|fact| fact as f64)).map(|fact| fact as usize);
    let starts = file.matrix.proper_indptr();
    let bands = crate::parallel::pieces(file.matrix.rows(), WHOLE_BLOCKS);
    let weights: Vec<_> = bands.map(|rows| (starts[rows.end] - starts[rows.start]) as usize).collect();
    let shares = Shares::balanced(ranks, &weights).map(|bands| cols.min(bands * WHOLE_BLOCKS));
    let (lengths, route) =
        shares.scattering().of_lists(&starts.windows(2).map(|row| row[1] - row[0]).collect::<Vec<_>>())?;
    let mut ends = vec![0];
    lengths.iter().for_each(|length| ends.push(ends[ends.len() - 1] + length));
    let (columns, values) = (route.carry(file.matrix.indices(), 1)?, route.carry(file.matrix.data(), 1)?);
    let matrix = Csr::new((lengths.len(), cols), ends, columns, values);
    let (rhs, block) = (file.rhs.take(), (block > 0).then_some(block));
    file = MatrixFile { matrix, complex: complex > 0, block, ranks: ranks.clone(), ..file };
    if has_rhs > 0 {
        file.rhs = Some(file.share_out(|| Ok(rhs.expect("the first rank has it")))?);
    }
    Ok(file)
}

impl MatrixFile {
    /// The rows of the whole matrix that `matrix` holds. All ranks must call it.
    pub fn own_rows(&self) -> std::ops::Range<usize> {
        self.ranks.shares(self.matrix.rows()).own()
    }

    /// This rank's part of the vectors that `make` gives, which runs on the first rank only.
    pub fn share_out(&self, make: impl FnOnce() -> Result<Vectors>) -> Result<Vectors> {
        let ranks = &self.ranks;
        if !ranks.several() {
            return make();
        }
        let absent = Vectors { columns: Vec::new(), complex: false, notes: Vec::new() };
        let whole = ranks.agree(if ranks.is_first() { make() } else { Ok(absent) })?;
        let [count, complex] = ranks.largest([whole.columns.len() as f64, whole.complex.into()]);
        let route = ranks.shares(self.matrix.rows() >> u8::from(self.complex)).scattering();
        let part = |column| route.carry(whole.columns.get(column).map_or(&[][..], Vec::as_slice), 1 + complex as usize);
        let columns = (0..count as usize).map(part).collect::<Result<_>>()?;
        Ok(Vectors { columns, complex: complex > 0.0, notes: whole.notes })
    }
}
