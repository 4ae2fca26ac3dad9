//! The native back end: the fallback for machines without a GPU, and the reference for the OpenCL kernels.
//!
//! Work is cut into pieces whose size does not depend on the number of threads, so neither do the results.

mod aggregation;
mod analysis;
mod arnoldi;
mod array;
mod block;
mod coarsening;
mod conversion;
mod diagonals;
mod ilu0;
mod layout;
mod parallel;
mod patterns;
mod pressure;
mod products;
mod recurrences;
mod row_sums;
mod rows;
mod sparse_product;
mod triangles;
mod vectors;

use std::time::Duration;

pub use array::Array;
pub use parallel::{split, tabulate};
#[cfg(feature = "mpi")]
pub use patterns::grow_clusters;

use super::{Backend, Element, FusedProduct, Memory};
use crate::Result;

/// The host's cores.
#[derive(Clone, Copy)]
pub struct Cpu;

impl Cpu {
    /// How reports call it.
    pub fn name() -> String {
        match rayon::current_num_threads() {
            1 => "CPU, 1 thread".into(),
            threads => format!("CPU, {threads} threads"),
        }
    }
}

impl Backend for Cpu {
    const FUSED_PRODUCT: Option<FusedProduct<Self>> = Some(sparse_product::fused);
}

impl Memory for Cpu {
    const QUEUED: bool = false;
    type Buf<T: Element> = Array<T>;
    type Layout = layout::Layout;
    type Sums = [f64; 4];

    fn alloc<T: Element>(&self, len: usize) -> Result<Array<T>> {
        Array::new(len)
    }

    fn zeros<T: Element>(&self, len: usize) -> Result<Array<T>> {
        Array::zeros(len)
    }

    fn upload<T: Element>(&self, from: &[T]) -> Result<Array<T>> {
        let mut to = Array::new(from.len())?;
        copy(from, &mut to);
        Ok(to)
    }

    fn adopt<T: Element>(&self, from: impl Into<Array<T>>) -> Result<Array<T>> {
        Ok(from.into())
    }

    fn read<T: Element>(&self, from: &Array<T>, to: &mut [T]) -> Result<()> {
        copy(from, to);
        Ok(())
    }

    fn copy<T: Element>(&self, from: &Array<T>, to: &mut Array<T>, offset: usize) -> Result<()> {
        let end = to.len().min(offset + from.len());
        copy(from, &mut to[offset..end]);
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }

    fn build_time(&self) -> Duration {
        Duration::ZERO
    }
}

fn copy<T: Element>(from: &[T], to: &mut [T]) {
    parallel::each_chunk(to, |range, to| to.copy_from_slice(&from[range]));
}

/// The twin of `scramble` in `cl/common.cl`: a bijection on 31 bits that looks random.
fn scramble(i: u32) -> u32 {
    let i = (i ^ (i >> 15)).wrapping_mul(0x2c1b_3c6d) & 0x7fff_ffff;
    let i = (i ^ (i >> 13)).wrapping_mul(0x297a_2d39) & 0x7fff_ffff;
    i ^ (i >> 16)
}
