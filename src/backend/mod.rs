//! What a device must offer. Algorithms are generic over [`Backend`]; each operation exists twice, in `cl/` with its
//! launch in `opencl/`, and in `cpu/`.

mod algebra;
pub mod cpu;
mod families;
mod ghosts;
mod matrices;
mod memo;
pub mod opencl;
mod recurrence;
mod timing;

use std::iter::Sum;
use std::time::Duration;

pub use families::*;
pub use ghosts::{Boundary, Ghosts, HostRows, Split};
pub use matrices::*;
pub use memo::{Builder, Memo};
pub use recurrence::*;
pub use timing::seconds_per_call;

use crate::Result;

/// Stands where there is no row, column or aggregate.
pub const NONE: u32 = u32::MAX;

/// A device with every kernel family.
pub trait Backend:
    Vectors
    + Analysis
    + Patterns
    + Conversion
    + Diagonals
    + Products
    + Triangles
    + Recurrences
    + Arnoldi
    + Coarsening
    + Pressure
{
    /// For a device that is fastest where it finds the pattern and the values of a product together.
    const FUSED_PRODUCT: Option<FusedProduct<Self>> = None;
}

/// The product of two or three matrices, or nothing if it has more than so many blocks.
pub type FusedProduct<B> = fn(&[Bsr<B>], usize) -> Result<Option<Bsr<B>>>;

/// What a buffer can hold.
pub trait Element: bytemuck::Pod + Send + Sync {}

impl<T: bytemuck::Pod + Send + Sync> Element for T {}

/// A precision that matrices are stored and applied in.
pub trait Real: Element + num_traits::Float + num_traits::NumAssign + Sum + Into<f64> {
    /// The type's name in OpenCL C.
    const NAME: &'static str;
    /// The nearest value of this type.
    fn of(value: f64) -> Self;
}

impl Real for f32 {
    const NAME: &'static str = "float";
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const NAME: &'static str = "double";
    fn of(value: f64) -> Self {
        value
    }
}

/// An array in a device's memory.
pub trait Buffer: Send + Sync {
    /// The number of elements.
    fn count(&self) -> usize;
    /// Forgets all but the first `len`.
    fn shorten(&mut self, len: usize);
}

/// The buffer type of back end `B`.
pub type Buf<B, T = f64> = <B as Memory>::Buf<T>;

/// A device's memory and its queue of work. A value of this type is a cheap handle.
pub trait Memory: Clone + Send + Sync + 'static {
    /// Whether work is queued, so that reading a result stalls the device and many small steps are dear.
    const QUEUED: bool;
    /// An array on this device.
    type Buf<T: Element>: Buffer;
    /// Where the entries of a block-ELLPACK matrix lie.
    type Layout: Placement;
    /// Sums that a kernel has left for the next scalar step.
    type Sums: Default + Send;

    /// An array whose contents are unspecified.
    fn alloc<T: Element>(&self, len: usize) -> Result<Self::Buf<T>>;
    /// An array of zeros.
    fn zeros<T: Element>(&self, len: usize) -> Result<Self::Buf<T>>;
    /// A copy of a host array.
    fn upload<T: Element>(&self, from: &[T]) -> Result<Self::Buf<T>>;
    /// Fills `to` from the start of `from`.
    fn read<T: Element>(&self, from: &Self::Buf<T>, to: &mut [T]) -> Result<()>;
    /// Copies as much of `from` as fits into `to`, starting at `offset`.
    fn copy<T: Element>(&self, from: &Self::Buf<T>, to: &mut Self::Buf<T>, offset: usize) -> Result<()>;
    /// Waits for all queued work.
    fn finish(&self) -> Result<()>;
    /// The time spent building kernels so far.
    fn build_time(&self) -> Duration;

    /// Starts all queued work, for a host that is about to wait for something else.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// A host array that is not needed there any more.
    fn adopt<T: Element>(&self, from: impl Into<cpu::Array<T>>) -> Result<Self::Buf<T>> {
        self.upload(&from.into())
    }

    /// Makes sure that this many f64 arrays of `len` can be had without asking a driver.
    fn reserve(&self, _count: usize, _len: usize) -> Result<()> {
        Ok(())
    }

    /// Freed arrays may be kept for reuse while all arrays together take no more than this.
    fn set_budget(&self, _bytes: usize) {}

    /// A host copy of a device array.
    fn download<T: Element>(&self, from: &Self::Buf<T>) -> Result<Vec<T>> {
        let mut host = crate::memory::zeroed(from.count())?;
        self.read(from, &mut host)?;
        Ok(host)
    }

    /// A second array with the same contents.
    fn duplicate<T: Element>(&self, from: &Self::Buf<T>) -> Result<Self::Buf<T>> {
        let mut to = self.alloc(from.count())?;
        self.copy(from, &mut to, 0)?;
        Ok(to)
    }
}
