//! Device arrays, and the pool that reuses their buffers.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use ocl::core::{Mem, MemFlags};

use super::ordering::Uses;
use super::trace::Trace;
use super::{OpenClDevice, lock};
use crate::backend::{Buffer, Element};
use crate::{Error, Result};

/// The variable that limits the bytes taken on a device.
const LIMIT_VARIABLE: &str = "BELLSOLVE_DEVICE_MEMORY";

/// Idle buffers are always welcome up to this many bytes.
const LEAST_BUDGET: usize = 128 << 20;
/// Buffers up to this size come in powers of two.
const SMALL: usize = 1 << 18;

pub struct Allocation {
    pub mem: Mem,
    pub bytes: usize,
    pub uses: Uses,
}

/// An array in device memory. Its buffer returns to the pool when it is dropped, which is safe at once because the
/// next command on it is ordered after the last.
pub struct Array<T> {
    allocation: Option<Allocation>,
    len: usize,
    pool: Arc<Pool>,
    element: PhantomData<T>,
}

impl<T> Array<T> {
    pub(super) fn allocation(&self) -> &Allocation {
        self.allocation.as_ref().expect("held until the drop")
    }
}

impl<T: Element> Buffer for Array<T> {
    fn count(&self) -> usize {
        self.len
    }

    fn shorten(&mut self, len: usize) {
        self.len = self.len.min(len);
    }
}

impl<T> Drop for Array<T> {
    fn drop(&mut self) {
        if let Some(allocation) = self.allocation.take() {
            self.pool.give_back(allocation);
        }
    }
}

#[derive(Default)]
struct Books {
    idle: Vec<Allocation>,
    /// Bytes in buffers, idle or not.
    held: usize,
    peak: usize,
    budget: usize,
}

/// Keeps freed buffers, because a GPU driver takes far longer to allocate or free one than to launch a kernel.
/// Cutting sub-buffers from one large buffer is no cure: on NVIDIA that made the set-up thirty times slower.
pub struct Pool {
    context: ocl::Context,
    info: &'static OpenClDevice,
    capacity: usize,
    books: Mutex<Books>,
    trace: Trace,
}

impl Pool {
    pub fn new(context: ocl::Context, info: &'static OpenClDevice, trace: Trace) -> Result<Self> {
        let limit = match std::env::var(LIMIT_VARIABLE) {
            Ok(text) => text
                .parse()
                .map_err(|_| Error::Input(format!("{LIMIT_VARIABLE} is \"{text}\", not a number of bytes")))?,
            Err(_) => u64::MAX,
        };
        Ok(Self { context, info, capacity: info.memory.min(limit) as usize, books: Mutex::default(), trace })
    }

    pub fn capacity(&self) -> u64 {
        self.capacity as u64
    }

    pub fn peak(&self) -> u64 {
        lock(&self.books).peak as u64
    }

    pub fn set_budget(&self, bytes: usize) {
        lock(&self.books).budget = bytes;
    }

    /// The error for wanting `more` bytes than are held already.
    pub fn exhausted(&self, more: usize) -> Error {
        let needed = (lock(&self.books).held + more) as u64;
        Error::OutOfMemory { place: self.info.name.clone(), needed, available: self.capacity() }
    }

    pub fn take<T>(self: &Arc<Self>, len: usize) -> Result<Array<T>> {
        let bytes = (len * size_of::<T>()).next_multiple_of(4).max(4);
        let allocation = match self.reuse(bytes) {
            Some(allocation) => allocation,
            // Other devices get exact sizes, so that a checker sees every access out of bounds.
            None => self.allocate(if self.info.gpu { size_class(bytes) } else { bytes })?,
        };
        Ok(Array { allocation: Some(allocation), len, pool: self.clone(), element: PhantomData })
    }

    fn reuse(&self, bytes: usize) -> Option<Allocation> {
        let mut books = lock(&self.books);
        let fitting =
            books.idle.iter().enumerate().filter(|(_, idle)| (bytes..=size_class(bytes) * 5 / 4).contains(&idle.bytes));
        let (best, _) = fitting.min_by_key(|(_, idle)| idle.bytes)?;
        Some(books.idle.swap_remove(best))
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation> {
        let mut books = lock(&self.books);
        // The largest go first, since each costs the driver about the same time.
        while books.held + bytes > books.budget.max(LEAST_BUDGET).min(self.capacity / 2) {
            let Some((largest, _)) = books.idle.iter().enumerate().max_by_key(|(_, idle)| idle.bytes) else { break };
            let idle = books.idle.swap_remove(largest);
            self.free(&mut books, idle);
        }
        // SAFETY: no host memory is given, so there is none to keep alive.
        let create = || unsafe { ocl::core::create_buffer::<_, u8>(&self.context, MemFlags::READ_WRITE, bytes, None) };
        let Some(Ok(mem)) =
            (books.held + bytes <= self.capacity).then(|| self.trace.on_host("allocate", bytes, create))
        else {
            drop(books);
            return Err(self.exhausted(bytes));
        };
        books.held += bytes;
        books.peak = books.peak.max(books.held);
        Ok(Allocation { mem, bytes, uses: Uses::default() })
    }

    fn give_back(&self, allocation: Allocation) {
        let mut books = lock(&self.books);
        if self.info.gpu {
            books.idle.push(allocation);
        } else {
            self.free(&mut books, allocation);
        }
    }

    fn free(&self, books: &mut Books, allocation: Allocation) {
        books.held -= allocation.bytes;
        self.trace.on_host("free", allocation.bytes, || drop(allocation));
    }
}

/// Rounds up so that arrays of about one size share buffers: small ones generously, large ones by 3% at most.
fn size_class(bytes: usize) -> usize {
    let power = bytes.next_power_of_two();
    if bytes <= SMALL { power.max(1 << 14) } else { bytes.next_multiple_of(power / 64) }
}
