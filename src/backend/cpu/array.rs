//! The CPU's arrays. A set-up makes and drops many large ones, and touching fresh pages can cost more than the
//! arithmetic on them. So they come from an allocator that reuses what was freed, and are not cleared unless asked.

use std::alloc::{GlobalAlloc, Layout};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use mimalloc::MiMalloc;

use super::parallel::each_chunk;
use crate::backend::{Buffer, Element};
use crate::{Error, Result};

const CACHE_LINE: usize = 64;

pub struct Array<T> {
    start: NonNull<T>,
    len: usize,
    owner: Owner<T>,
}

enum Owner<T> {
    Allocator(Layout),
    /// A vector that was handed over.
    Vector(Vec<T>),
}

// SAFETY: an array owns its elements, as a vector does.
unsafe impl<T: Send> Send for Array<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Array<T> {}

impl<T: Element> Array<T> {
    /// Its elements are whatever the memory held. A debug build sets every bit, so that tests catch their use.
    pub fn new(len: usize) -> Result<Self> {
        let shortage = || Error::HostMemory { needed: (len as u64).saturating_mul(size_of::<T>() as u64) };
        let layout = Layout::array::<T>(len.max(1)).and_then(|it| it.align_to(CACHE_LINE)).map_err(|_| shortage())?;
        // SAFETY: the size is not zero. The bytes are pages from the system, perhaps written since by foreign code;
        // behind `black_box` the compiler cannot take them for uninitialised, and any bits are a valid element.
        let start = NonNull::new(std::hint::black_box(unsafe { MiMalloc.alloc(layout) })).ok_or_else(shortage)?;
        if cfg!(debug_assertions) {
            // SAFETY: they have just been allocated.
            unsafe { start.write_bytes(u8::MAX, layout.size()) };
        }
        Ok(Self { start: start.cast(), len, owner: Owner::Allocator(layout) })
    }

    pub fn zeros(len: usize) -> Result<Self> {
        let mut array = Self::new(len)?;
        each_chunk(&mut array, |_, chunk| chunk.fill(T::zeroed()));
        Ok(array)
    }

    pub fn into_vec(mut self) -> Vec<T> {
        let Owner::Vector(vector) = &mut self.owner else { return self.to_vec() };
        vector.truncate(self.len);
        std::mem::take(vector)
    }
}

impl<T> From<Vec<T>> for Array<T> {
    fn from(mut vector: Vec<T>) -> Self {
        let start = NonNull::new(vector.as_mut_ptr()).expect("a vector's pointer is never null");
        Self { start, len: vector.len(), owner: Owner::Vector(vector) }
    }
}

impl<T> FromIterator<T> for Array<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Vec::from_iter(elements).into()
    }
}

impl<T: Clone> Clone for Array<T> {
    fn clone(&self) -> Self {
        self.to_vec().into()
    }
}

impl<'a, T> IntoIterator for &'a Array<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T> Deref for Array<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the owner holds `len` elements at `start`.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T> DerefMut for Array<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl<T> Drop for Array<T> {
    fn drop(&mut self) {
        if let Owner::Allocator(layout) = self.owner {
            // SAFETY: `new` got the memory there, with this layout.
            unsafe { MiMalloc.dealloc(self.start.as_ptr().cast(), layout) }
        }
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
