//! The OpenCL back end. A file that is named after a kernel family launches its kernels; the others run the device.

mod analysis;
mod atomics;
mod cache;
mod coarsening;
mod conversion;
mod diagonals;
mod helpers;
mod launch;
mod layout;
mod likely;
mod listing;
mod loader;
mod memory;
mod ordering;
mod patterns;
mod pressure;
mod probes;
mod products;
mod programs;
mod queues;
mod recurrences;
mod rows;
mod staging;
mod trace;
mod triangles;
mod vectors;

use std::sync::Arc;
use std::time::Duration;

pub use atomics::{Atomics, Order, Scope};
pub use helpers::allow_build_helpers;
pub use listing::{OpenClDevice, best, devices};
use ocl::core::Status;
pub use probes::{Advance, Crowd};
#[cfg(test)]
pub use programs::kernel_names;
pub use trace::Span;

use self::memory::{Array, Pool};
use self::ordering::{Access, Queue};
use self::programs::{Programs, Source};
use self::queues::Queues;
use self::staging::Staging;
use self::trace::Label;
use super::{Backend, Buffer, Element, Memory};
use crate::parallel::lock;
use crate::{Error, Result};

/// The work-items in every work-group.
const GROUP: usize = 256;
/// The elements that a work-item takes in a vector kernel.
const SPAN: usize = 4;
/// The lanes in a slice of a block-ELLPACK matrix.
const SLICE: usize = 32;
/// The slots that a work-item adds to its team's hash set in a sparse product.
const SET_SLOTS: usize = 16;
/// A row of more entries than this gets a work-group in the passes of `cl/rows.cl`.
const LONG_ROW: usize = 512;
/// The work-groups that share a very long row in a product.
const PIECES: usize = 64;
/// From this many rows, a block of a sparse product gets a work-item for each, since one would run out of registers.
const WIDE_BLOCK: usize = 4;

/// An open OpenCL device.
#[derive(Clone)]
pub struct OpenCl(Arc<Shared>);

struct Shared {
    info: &'static OpenClDevice,
    queues: Arc<Queues>,
    programs: Programs,
    pool: Arc<Pool>,
    staging: Staging,
}

impl OpenClDevice {
    fn context(&self) -> Result<ocl::Context> {
        let (platform, device) = self.handles;
        Ok(ocl::Context::builder().platform(platform).devices(device).build()?)
    }
}

impl OpenCl {
    /// Creates a context on the device. With `tracing`, it records every command.
    pub fn open(info: &'static OpenClDevice, tracing: bool) -> Result<Self> {
        let context = info.context()?;
        let queues = Arc::new(Queues::new(&context, info.handles.1, tracing)?);
        Ok(Self(Arc::new(Shared {
            info,
            pool: Arc::new(Pool::new(context.clone(), info, queues.trace.clone())?),
            staging: Staging::new(context.clone(), queues.clone(), info.memory)?,
            programs: Programs::new(context, info),
            queues,
        })))
    }

    pub fn info(&self) -> &'static OpenClDevice {
        self.0.info
    }

    /// The bytes that buffers may take.
    pub fn capacity(&self) -> u64 {
        self.0.pool.capacity()
    }

    /// The most bytes that buffers, idle ones included, have taken so far.
    pub fn peak_memory(&self) -> u64 {
        self.0.pool.peak()
    }

    /// The commands recorded since the last call.
    pub fn take_trace(&self) -> Result<Vec<Span>> {
        self.finish()?;
        self.0.queues.trace.take()
    }

    /// Replaces text in the kernels that are built from now on, to test that a wrong one is caught.
    #[cfg(test)]
    pub fn plant_error(&self, right: &'static str, wrong: &'static str) {
        self.0.programs.planted.set((right, wrong)).expect("one error at a time");
    }

    /// Drivers allocate lazily, so any command may be the one that finds the memory gone.
    fn fault(&self, error: ocl::core::Error) -> Error {
        match error.api_status() {
            Some(Status::CL_MEM_OBJECT_ALLOCATION_FAILURE) => self.0.pool.exhausted(0),
            _ => error.into(),
        }
    }
}

impl Backend for OpenCl {}

impl Memory for OpenCl {
    const QUEUED: bool = true;
    type Buf<T: Element> = Array<T>;
    type Layout = layout::Layout;
    type Sums = launch::Partials;

    fn alloc<T: Element>(&self, len: usize) -> Result<Array<T>> {
        self.0.pool.take(len)
    }

    fn reserve(&self, count: usize, len: usize) -> Result<()> {
        // A driver allocates a buffer at its first use; a small one costs it no more than that use.
        let count = if self.0.info.gpu && len > 1 << 17 { count } else { 0 };
        let arrays = (0..count).map(|_| self.alloc::<f64>(len)).collect::<Result<Vec<_>>>()?;
        arrays.iter().try_for_each(|array| self.program(Source::Vectors).run("clear", 1, &[array, &1_u64]))
    }

    fn set_budget(&self, bytes: usize) {
        self.0.pool.set_budget(bytes);
    }

    fn zeros<T: Element>(&self, len: usize) -> Result<Array<T>> {
        let array = self.alloc::<T>(len)?;
        let words = (len * size_of::<T>()).div_ceil(4);
        self.program(Source::Vectors).run("clear", words, &[&array, &(words as u64)])?;
        Ok(array)
    }

    fn upload<T: Element>(&self, from: &[T]) -> Result<Array<T>> {
        let array = self.alloc(from.len())?;
        self.0.staging.write(bytemuck::cast_slice(from), array.allocation()).map_err(|error| self.fault(error))?;
        Ok(array)
    }

    fn read<T: Element>(&self, from: &Array<T>, to: &mut [T]) -> Result<()> {
        self.0.staging.read(from.allocation(), bytemuck::cast_slice_mut(to)).map_err(|error| self.fault(error))
    }

    fn copy<T: Element>(&self, from: &Array<T>, to: &mut Array<T>, offset: usize) -> Result<()> {
        let (bytes, offset) = (from.count().min(to.count() - offset) * size_of::<T>(), offset * size_of::<T>());
        if bytes == 0 {
            return Ok(());
        }
        let (mut command, from, to) = (self.0.queues.command(Queue::Kernels), from.allocation(), to.allocation());
        command.declare(from, Access::Read);
        command.declare(to, Access::Write);
        let copied = command.enqueue(Label { name: "copy", bytes, items: 0 }, false, |queue, after, event| {
            ocl::core::enqueue_copy_buffer::<u8, _, _, _>(queue, &from.mem, &to.mem, 0, offset, bytes, after, event)
        });
        copied.map(drop).map_err(|error| self.fault(error))
    }

    fn finish(&self) -> Result<()> {
        self.0.queues.finish().map_err(|error| self.fault(error))
    }

    fn flush(&self) -> Result<()> {
        ocl::core::flush(self.0.queues.get(Queue::Kernels)).map_err(|error| self.fault(error))
    }

    fn build_time(&self) -> Duration {
        self.0.programs.build_time()
    }
}

impl From<ocl::core::Error> for Error {
    fn from(error: ocl::core::Error) -> Self {
        // ocl's own text for a status is a banner of a dozen lines.
        let cause = error.api_status().map_or_else(|| error.to_string(), |status| format!("{status:?}"));
        Self::Device(format!("the OpenCL device failed: {cause}; --device cpu does without it"))
    }
}

impl From<ocl::Error> for Error {
    fn from(error: ocl::Error) -> Self {
        match error {
            ocl::Error::OclCore(error) => error.into(),
            other => ocl::core::Error::String(other.to_string()).into(),
        }
    }
}

#[cfg(test)]
pub mod tests {
    use std::sync::{LockResult, Mutex, MutexGuard};

    use super::*;

    /// PoCL 3.1 can abort when two contexts of one process run the same kernel, so a test has OpenCL to itself from
    /// here to the end of its thread.
    pub fn open(tracing: bool) -> OpenCl {
        static OPENCL: Mutex<()> = Mutex::new(());
        thread_local!(static TURN: LockResult<MutexGuard<'static, ()>> = OPENCL.lock());
        TURN.with(|_| ());
        OpenCl::open(best(false).expect("these tests need an OpenCL device, such as PoCL"), tracing).unwrap()
    }
}
