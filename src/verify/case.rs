//! The inputs of the pairs: a matrix in the forms that the kernels take, and repeatable vectors.

use crate::backend::cpu::{Array, Cpu};
use crate::backend::{Analysis, Bsr, Buf, Memory, Real, Scaling, Shape};
use crate::matrix::hash::{hash, uniform};
use crate::solver::problem::Problem;
use crate::{Csr, Options, Result};

/// One matrix. Every derived input comes from the CPU, so that one wrong kernel does not make the others look wrong.
pub struct Case {
    pub name: String,
    /// The matrix as given.
    pub matrix: Csr,
    /// The same, as a back end holds it.
    pub scalar: Bsr<Cpu>,
    /// The exponents that bring each row's and column's largest entry to between 1 and 2.
    pub shifts: [Array<i32>; 2],
    /// The matrix so scaled, in blocks. It is in the range of f32 whatever the user's units.
    pub blocks: Bsr<Cpu>,
}

impl Case {
    pub fn given(matrix: &Csr, options: &Options) -> Result<Self> {
        let block = Problem::new(&Cpu, matrix, options)?.facts.block;
        Self::new("the given matrix", matrix.clone(), block)
    }

    /// Sizes just past a slice, a work-group and the span of a vector kernel, each with a short last block.
    pub fn built_in(blocks: &[usize], quick: bool) -> Result<Vec<Self>> {
        let mut cases = Vec::new();
        for &block in blocks {
            let mut add = |name, rows, length: fn(usize) -> usize| {
                Self::new(name, awkward(rows, block, length), block).map(|case| cases.push(case))
            };
            add("ragged rows", 257, |row| if row == 130 { 90 } else { row * row % 11 })?;
            add("wide rows", 19, |_| 18)?;
            if quick {
                continue;
            }
            add("one row", 1, |_| 0)?;
            add("wider rows", 65, |_| 64)?;
            add("hub rows", 1025, |row| if row % 1000 == 12 { 600 } else { 2 })?;
            if block == 1 {
                add("many rows", 40_001, |row| row % 7)?;
                add("a full row", 4201, |row| if row == 2100 { 4200 } else { 1 })?;
            }
        }
        Ok(cases)
    }

    fn new(name: &str, matrix: Csr, block: usize) -> Result<Self> {
        let scalar = Bsr::upload(&Cpu, &matrix)?;
        let shifts = Cpu.equilibrate(&scalar, &Cpu.survey(&scalar, false)?.0, false)?;
        let [rows, columns] = shifts.clone().map(Some);
        let blocks = scalar.blocked(&Cpu, &Scaling { rows, columns, ..Scaling::IDENTITY }, block)?;
        let name = format!("{name} ({} rows, {block}x{block} blocks)", matrix.rows());
        Ok(Self { name, matrix, scalar, shifts, blocks })
    }

    pub fn edge(&self) -> usize {
        self.blocks.shape.rows
    }

    /// The blocks of a prolongator for rigid-body modes, which are not square.
    pub fn oblong(&self) -> Shape {
        Shape { rows: self.edge(), cols: if self.edge() == 6 { 3 } else { 6 } }
    }

    /// A scaling with every part in use.
    pub fn scaling<B: Memory>(&self, device: &B) -> Result<Scaling<B>> {
        let [rows, columns] = self.shifts.each_ref().map(|shifts| device.upload(shifts).map(Some));
        Ok(Scaling { negate: true, shift: -3, rows: rows?, columns: columns? })
    }
}

/// A matrix of `rows` block rows, each with `length` blocks beside its diagonal one. Its units vary by row; some
/// blocks have gaps, and there is an empty row, one without a diagonal and a penalty row.
fn awkward(rows: usize, block: usize, length: fn(usize) -> usize) -> Csr {
    let n = rows * block - usize::from(block > 1);
    let (mut triplets, mut draws) = (sprs::TriMatI::new((n, n)), 0..);
    for i in (0..n).filter(|&i| i != 100) {
        let (row, unit) = (i / block, 10_f64.powi(i as i32 % 7 - 3));
        // Steps of a prime meet no column twice.
        let columns = (0..=length(row)).map(|k| (row + k * 37) % rows);
        for j in columns.flat_map(|column| column * block..n.min((column + 1) * block)) {
            let draw = signed(1, draws.next().unwrap_or(0));
            let value = match (i, i == j) {
                (50, true) => continue,
                (20, true) => 1e20,
                (_, true) => draw.signum() * (1 + block * length(row).min(8)) as f64,
                _ if block > 1 && (i + 2 * j) % 13 == 0 => continue,
                _ => draw,
            };
            triplets.add_triplet(i, j, unit * value);
        }
    }
    triplets.to_csr()
}

/// A scalar matrix with random values, given the sorted columns of each row.
pub fn from_rows(rows: u32, cols: u32, row: fn(u32) -> Vec<u32>) -> Result<Bsr<Cpu>> {
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for own in (0..rows).map(row) {
        columns.extend(own);
        starts.push(columns.len() as u32);
    }
    let values = random(columns.len(), 1);
    Bsr::upload(&Cpu, &Csr::new((rows as usize, cols as usize), starts, columns, values))
}

/// A number of either sign with a modulus from ½ to 1, so that no term is too small to be missed.
fn signed(seed: u64, index: usize) -> f64 {
    let draw = uniform(seed, index) - 0.5;
    draw + 0.5_f64.copysign(draw)
}

/// A repeatable vector with moduli from ½ to 1.
pub fn random<T: Real>(len: usize, seed: u64) -> Vec<T> {
    (0..len).map(|i| T::of(signed(hash(seed, 0), i))).collect()
}

/// A repeatable permutation.
pub fn shuffled(len: usize, seed: u64) -> Vec<u32> {
    let mut order: Vec<u32> = (0..len as u32).collect();
    order.sort_by_cached_key(|&i| hash(seed, i.into()));
    order
}

/// An output in which any element that a kernel leaves unwritten shows.
pub fn poisoned<B: Memory, T: Real>(device: &B, len: usize) -> Result<Buf<B, T>> {
    device.upload(&vec![T::nan(); len])
}
