//! Transfers between host and device through pinned buffers, which a GPU reads several times faster than ordinary
//! memory. All threads fill one buffer while the device takes the one before.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use ocl::core::{self, Event, MapFlags, Mem, MemFlags, MemMap, Result};

use super::lock;
use super::memory::Allocation;
use super::ordering::{Access, Queue};
use super::queues::Queues;
use super::trace::Label;
use crate::parallel::map;

const PIECE: usize = 8 << 20;
/// A device with less memory than this gets pieces of `SMALL_PIECE`. It is likely a simulator, whose race check pays
/// for every allocated byte at every launch.
const SMALL_DEVICE: u64 = 256 << 20;
const SMALL_PIECE: usize = 16 << 10;
const PIECES: usize = 4;
const NO_WAIT: Option<&Event> = None;

struct Pinned {
    mem: Mem,
    map: MemMap<u8>,
    /// The transfer that is using it.
    busy: Option<Event>,
}

pub struct Staging {
    context: ocl::Context,
    queues: Arc<Queues>,
    /// The bytes in a pinned buffer.
    size: usize,
    /// Those that no thread has in hand, the longest unused first. The lock is never held while copying, when rayon
    /// may start another transfer on the same thread.
    ring: Mutex<VecDeque<Pinned>>,
}

impl Staging {
    pub fn new(context: ocl::Context, queues: Arc<Queues>, device_memory: u64) -> Result<Self> {
        let size = if device_memory < SMALL_DEVICE { SMALL_PIECE } else { PIECE };
        let mut staging = Self { context, queues, size, ring: Mutex::default() };
        staging.ring = Mutex::new((0..PIECES).map(|_| staging.pin()).collect::<Result<_>>()?);
        Ok(staging)
    }

    fn pin(&self) -> Result<Pinned> {
        let (flags, access) = (MemFlags::READ_WRITE | MemFlags::ALLOC_HOST_PTR, MapFlags::READ | MapFlags::WRITE);
        let queue = self.queues.get(Queue::Transfers);
        // SAFETY: the buffer has no host memory of ours, and the blocking map covers exactly its bytes.
        unsafe {
            let mem = core::create_buffer::<_, u8>(&self.context, flags, self.size, None)?;
            let map = core::enqueue_map_buffer(queue, &mem, true, access, 0, self.size, NO_WAIT, None::<&mut Event>)?;
            Ok(Pinned { mem, map, busy: None })
        }
    }

    fn borrow(&self) -> Result<Pinned> {
        let oldest = lock(&self.ring).pop_front();
        oldest.map_or_else(|| self.pin(), Ok)
    }

    /// The first bytes of a pinned buffer, once the device has finished with them.
    fn bytes<'a>(&self, pinned: &'a mut Pinned, len: usize) -> Result<&'a mut [u8]> {
        if let Some(transfer) = pinned.busy.take() {
            self.queues.trace.on_host("wait for a transfer", 0, || core::wait_for_event(&transfer))?;
        }
        // SAFETY: the mapping has `size` bytes and lasts as long as `pinned`, and no transfer is using it.
        Ok(unsafe { &mut pinned.map.as_slice_mut(self.size)[..len] })
    }

    /// The queue for a transfer and the size of its pieces. A short one stays with the kernels, because waiting
    /// across queues would take longer than it does; a middling one is cut finer, so that copying and sending overlap.
    fn route(&self, bytes: usize) -> (Queue, usize) {
        let queue = if bytes <= self.size / 16 { Queue::Kernels } else { Queue::Transfers };
        (queue, (bytes / PIECES).next_multiple_of(4096).clamp(self.size / 4, self.size))
    }

    /// Starts a transfer between the first `bytes` of a pinned buffer and `offset` in a device buffer.
    fn start(
        &self,
        queue: Queue,
        (buffer, offset, access): (&Allocation, usize, Access),
        pinned: &mut Pinned,
        bytes: usize,
    ) -> Result<()> {
        let (staged, mut command) = (self.bytes(pinned, bytes)?, self.queues.command(queue));
        command.declare(buffer, access);
        let name = if access == Access::Write { "upload" } else { "download" };
        // SAFETY: `busy` keeps the host away from the staged bytes until the transfer has ended.
        let transfer = command.enqueue(Label { name, bytes, items: 0 }, true, |queue, after, event| unsafe {
            match access {
                Access::Write => core::enqueue_write_buffer(queue, &buffer.mem, false, offset, staged, after, event),
                Access::Read => core::enqueue_read_buffer(queue, &buffer.mem, false, offset, staged, after, event),
            }
        });
        pinned.busy = Some(transfer?);
        core::flush(self.queues.get(queue))
    }

    /// Returns once `from` has been copied; the device may still be taking it.
    pub fn write(&self, from: &[u8], to: &Allocation) -> Result<()> {
        let (queue, step) = self.route(from.len());
        for (number, piece) in from.chunks(step).enumerate() {
            let mut pinned = self.borrow()?;
            copy(piece, self.bytes(&mut pinned, piece.len())?, stream);
            self.start(queue, (to, number * step, Access::Write), &mut pinned, piece.len())?;
            lock(&self.ring).push_back(pinned);
        }
        Ok(())
    }

    pub fn read(&self, from: &Allocation, to: &mut [u8]) -> Result<()> {
        let ((queue, step), mut arriving) = (self.route(to.len()), VecDeque::new());
        for (number, piece) in to.chunks_mut(step).enumerate() {
            if arriving.len() == PIECES {
                arriving.pop_front().map_or(Ok(()), |oldest| self.deliver(oldest))?;
            }
            let mut pinned = self.borrow()?;
            self.start(queue, (from, number * step, Access::Read), &mut pinned, piece.len())?;
            arriving.push_back((pinned, piece));
        }
        arriving.into_iter().try_for_each(|next| self.deliver(next))
    }

    fn deliver(&self, (mut pinned, piece): (Pinned, &mut [u8])) -> Result<()> {
        copy(self.bytes(&mut pinned, piece.len())?, piece, <[u8]>::copy_from_slice);
        lock(&self.ring).push_front(pinned);
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // Nothing can be done here about a device that fails.
        let _ = self.queues.finish();
        for Pinned { mem, map, .. } in lock(&self.ring).iter() {
            let _ = core::enqueue_unmap_mem_object(
                self.queues.get(Queue::Transfers),
                mem,
                map,
                NO_WAIT,
                None::<&mut Event>,
            );
        }
        let _ = self.queues.finish();
    }
}

fn copy(from: &[u8], to: &mut [u8], copy_share: fn(&mut [u8], &[u8])) {
    const SHARE: usize = 128 << 10;
    map(to.chunks_mut(SHARE).zip(from.chunks(SHARE)), |(to, from)| copy_share(to, from));
}

/// Copies past the caches, from which a device would have to fetch each line.
#[cfg(target_arch = "x86_64")]
fn stream(to: &mut [u8], from: &[u8]) {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
    let (head, words, tail) = bytemuck::pod_align_to_mut::<u8, __m128i>(to);
    let (from_head, from) = from.split_at(head.len());
    let (from_words, from_tail) = from.as_chunks::<16>();
    head.copy_from_slice(from_head);
    tail.copy_from_slice(from_tail);
    // SAFETY: each word is aligned and ours, and the fence comes before anything else can use it.
    unsafe {
        words.iter_mut().zip(from_words).for_each(|(to, &from)| _mm_stream_si128(to, bytemuck::cast(from)));
        _mm_sfence();
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn stream(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(from);
}
