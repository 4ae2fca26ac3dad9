//! Matrices in a device's memory: block CSR for set-up, block-ELLPACK for products.

use std::sync::Arc;

use super::cpu::Cpu;
use super::{Buf, Buffer, Ghosts, Memory, Real};
use crate::Result;
use crate::matrix::{Csr, Schedule};

/// The size of a matrix's blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub rows: usize,
    pub cols: usize,
}

impl Shape {
    pub const SCALAR: Self = Self::square(1);

    pub const fn square(edge: usize) -> Self {
        Self { rows: edge, cols: edge }
    }

    pub fn area(self) -> usize {
        self.rows * self.cols
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows }
    }
}

/// Which blocks a matrix stores, in compressed rows with sorted columns. Sizes count blocks.
pub struct Pattern<B: Memory> {
    pub rows: usize,
    pub cols: usize,
    /// The length of the longest row.
    pub longest: usize,
    pub starts: Buf<B, u32>,
    pub columns: Buf<B, u32>,
    /// What the columns stand for, if these are one rank's rows of a shared matrix.
    pub ghosts: Option<Arc<Ghosts>>,
}

impl<B: Memory> Pattern<B> {
    /// The pattern of a host matrix.
    pub fn upload(device: &B, matrix: &Csr) -> Result<Self> {
        let starts = matrix.proper_indptr();
        let (rows, cols, longest) = (matrix.rows(), matrix.cols(), crate::matrix::longest_row(&starts));
        let (starts, columns) = (device.upload(&starts)?, device.upload(matrix.indices())?);
        Ok(Self { rows, cols, longest, starts, columns, ghosts: None })
    }

    /// The same entries, with the ghosts of the matrix that they were made from.
    pub fn with_ghosts(self, ghosts: &Option<Arc<Ghosts>>) -> Self {
        Self { ghosts: ghosts.clone(), ..self }
    }

    pub fn entries(&self) -> usize {
        self.columns.count()
    }

    /// The mean length of a row, rounded up.
    pub fn mean_length(&self) -> usize {
        self.entries().div_ceil(self.rows.max(1))
    }

    /// The same pattern on another device.
    pub fn transfer<C: Memory>(&self, from: &B, to: &C) -> Result<Pattern<C>> {
        let starts = to.upload(&from.download(&self.starts)?)?;
        let columns = to.upload(&from.download(&self.columns)?)?;
        Ok(Pattern {
            rows: self.rows,
            cols: self.cols,
            longest: self.longest,
            starts,
            columns,
            ghosts: self.ghosts.clone(),
        })
    }
}

/// A block CSR matrix with row-major blocks. Clones share their arrays.
#[derive(Clone)]
pub struct Bsr<B: Memory> {
    pub pattern: Arc<Pattern<B>>,
    pub shape: Shape,
    pub values: Arc<Buf<B>>,
    /// Rows that stand for ghosts, in the CPU's set-up steps. Any other device gets them after its own rows.
    pub below: Option<Arc<Bsr<Cpu>>>,
}

impl<B: Memory> Bsr<B> {
    pub fn new(pattern: impl Into<Arc<Pattern<B>>>, shape: Shape, values: impl Into<Buf<B>>) -> Self {
        Self { pattern: pattern.into(), shape, values: Arc::new(values.into()), below: None }
    }

    /// A host matrix as it stands, with 1×1 blocks.
    pub fn upload(device: &B, matrix: &Csr) -> Result<Self> {
        Ok(Self::new(Pattern::upload(device, matrix)?, Shape::SCALAR, device.upload(matrix.data())?))
    }

    /// A host copy with every block written out.
    pub fn download(&self, device: &B) -> Result<Csr> {
        let (starts, columns) = (device.download(&self.pattern.starts)?, device.download(&self.pattern.columns)?);
        let blocks = device.download(&self.values)?;
        let size = (self.rows(), self.pattern.cols * self.shape.cols);
        let (mut ends, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in 0..size.0 {
            let (block_row, i) = (row / self.shape.rows, row % self.shape.rows);
            for k in starts[block_row] as usize..starts[block_row + 1] as usize {
                indices.extend((0..self.shape.cols as u32).map(|j| columns[k] * self.shape.cols as u32 + j));
                values.extend_from_slice(&blocks[k * self.shape.area() + i * self.shape.cols..][..self.shape.cols]);
            }
            ends.push(indices.len() as u32);
        }
        Csr::try_new(size, ends, indices, values)
            .map_err(|fault| crate::Error::Device(format!("the device returned a damaged matrix: {}", fault.3)))
    }

    /// The same matrix on another device.
    pub fn transfer<C: Memory>(&self, from: &B, to: &C) -> Result<Bsr<C>> {
        Ok(Bsr::new(self.pattern.transfer(from, to)?, self.shape, to.upload(&from.download(&self.values)?)?))
    }

    /// The number of scalar rows.
    pub fn rows(&self) -> usize {
        self.pattern.rows * self.shape.rows
    }
}

impl Bsr<Cpu> {
    /// A host matrix with 1×1 blocks, in the arrays that it has.
    pub fn of_csr(matrix: Csr) -> Self {
        let ((rows, cols), starts) = (matrix.shape(), matrix.proper_indptr().into_owned());
        let (longest, (_, columns, values)) = (crate::matrix::longest_row(&starts), matrix.into_raw_storage());
        let pattern = Pattern { rows, cols, longest, starts: starts.into(), columns: columns.into(), ghosts: None };
        Self::new(pattern, Shape::SCALAR, values)
    }

    /// The arrays of a matrix that has not been cloned.
    fn into_arrays(self) -> (Pattern<Cpu>, Buf<Cpu>) {
        Arc::into_inner(self.pattern).zip(Arc::into_inner(self.values)).expect("the matrix has just been made")
    }

    /// A new matrix on a device, with these ghosts.
    pub fn moved_to<B: Memory>(self, device: &B, ghosts: Option<Arc<Ghosts>>) -> Result<Bsr<B>> {
        let (shape, (Pattern { rows, cols, longest, starts, columns, .. }, values)) = (self.shape, self.into_arrays());
        let (starts, columns) = (device.adopt(starts)?, device.adopt(columns)?);
        Ok(Bsr::new(Pattern { rows, cols, longest, starts, columns, ghosts }, shape, device.adopt(values)?))
    }

    /// A new scalar matrix as sprs holds it.
    #[cfg(feature = "mpi")]
    pub fn into_csr(self) -> Csr {
        let (Pattern { rows, cols, starts, columns, .. }, values) = self.into_arrays();
        // SAFETY: a pattern's columns are sorted, distinct and in range.
        unsafe { Csr::new_unchecked(sprs::CSR, (rows, cols), starts.into_vec(), columns.into_vec(), values.into_vec()) }
    }
}

/// The blocks that a layout holds, none of them in a ghost column. The triangles leave out the diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    All,
    Lower,
    Upper,
}

/// What every back end's block-ELLPACK layout can tell.
pub trait Placement: Send + Sync {
    /// The number of blocks stored, padding included.
    fn stored(&self) -> usize;
}

/// A sliced block-ELLPACK matrix. Matrices with one pattern share a layout.
pub struct Ell<B: Memory, T: Real = f64> {
    pub layout: Arc<B::Layout>,
    pub shape: Shape,
    pub values: Buf<B, T>,
}

/// Square blocks along a diagonal, row-major.
pub struct Diagonal<B: Memory, T: Real = f64> {
    pub edge: usize,
    pub values: Buf<B, T>,
}

impl<B: Memory, T: Real> Diagonal<B, T> {
    /// The number of blocks.
    pub fn blocks(&self) -> usize {
        self.values.count() / (self.edge * self.edge)
    }
}

/// Triangular factors (I + L)(D + U) of a matrix whose rows stand in the order of a schedule.
pub struct Factors<B: Memory, T: Real> {
    pub lower: Ell<B, T>,
    pub upper: Ell<B, T>,
    /// D⁻¹.
    pub pivots: Diagonal<B, T>,
    pub stages: Stages<B>,
    /// For each block row of the factors, the block of the right-hand side that it takes; in order if absent.
    pub sources: Option<Buf<B, u32>>,
    /// For each block row of the factors, the block of the solution that it gives; in order if absent.
    pub targets: Option<Buf<B, u32>>,
}

/// The stages of a [`Schedule`], on the host and on the device.
pub struct Stages<B: Memory> {
    pub starts: Vec<u32>,
    pub on_device: Buf<B, u32>,
    pub run: usize,
}

impl<B: Memory> Stages<B> {
    pub fn upload(device: &B, schedule: &Schedule) -> Result<Self> {
        Ok(Self { starts: schedule.starts.clone(), on_device: device.upload(&schedule.starts)?, run: schedule.run })
    }
}

/// Scaling by powers of two, which rounds nothing: entry (i, j) is multiplied by ±2^(shift + rowsᵢ + columnsⱼ).
pub struct Scaling<B: Memory> {
    pub negate: bool,
    pub shift: i32,
    pub rows: Option<Buf<B, i32>>,
    pub columns: Option<Buf<B, i32>>,
}

impl<B: Memory> Scaling<B> {
    pub const IDENTITY: Self = Self { negate: false, shift: 0, rows: None, columns: None };

    pub fn is_identity(&self) -> bool {
        !self.negate && self.shift == 0 && self.rows.is_none() && self.columns.is_none()
    }

    pub fn sign(&self) -> f64 {
        if self.negate { -1.0 } else { 1.0 }
    }
}

/// How the user's vectors map to those of the system that is iterated on.
pub struct Frame<B: Memory> {
    pub scaling: Scaling<B>,
    /// The user's block row at each position; in order if absent.
    pub order: Option<Buf<B, u32>>,
    pub block: usize,
}
