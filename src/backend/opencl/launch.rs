//! Launches a kernel by name, with arguments that expand as the macros in `cl/` expect.

use ocl::core::{self, ArgVal, Kernel};

use super::atomics::Atomics;
use super::memory::Array;
use super::ordering::{Access, Queue};
use super::programs::{Source, Variant};
use super::queues::Command;
use super::trace::Label;
use super::{GROUP, OpenCl, SPAN};
use crate::Result;
use crate::backend::{Buffer, Element, Frame, Memory, Pattern, Real, Scaling, Shape};

/// Sets a kernel's arguments in order, and declares their use. An array counts as written unless it is given as part
/// of something that kernels only read, so a missing declaration costs a wait and never a wrong result.
pub struct Binder<'a> {
    kernel: &'a Kernel,
    next: u32,
    command: Command<'a>,
    access: Access,
    bytes: usize,
}

impl Binder<'_> {
    fn set(&mut self, value: ArgVal) -> core::Result<()> {
        self.next += 1;
        core::set_kernel_arg(self.kernel, self.next - 1, value)
    }

    pub fn all(&mut self, args: &[&dyn Arg]) -> core::Result<()> {
        args.iter().try_for_each(|arg| arg.bind(self))
    }

    pub fn read_only(&mut self, args: &[&dyn Arg]) -> core::Result<()> {
        let before = std::mem::replace(&mut self.access, Access::Read);
        self.all(args).map(|()| self.access = before)
    }
}

/// One or more arguments of a kernel.
pub trait Arg {
    fn bind(&self, to: &mut Binder) -> core::Result<()>;
}

macro_rules! scalar_args {
    ($($host:ty => $device:ty),*) => {$(
        impl Arg for $host {
            fn bind(&self, to: &mut Binder) -> core::Result<()> {
                to.set(ArgVal::scalar(&(*self as $device)))
            }
        }
    )*};
}
// Rows and entries are limited so that they fit a `uint`; a count that may not is passed as u64.
scalar_args!(bool => u32, u32 => u32, usize => u32, u64 => u64, i32 => i32, f64 => f64);

impl<T: Element> Arg for Array<T> {
    fn bind(&self, to: &mut Binder) -> core::Result<()> {
        to.command.declare(self.allocation(), to.access);
        to.bytes += self.count() * size_of::<T>();
        to.set(ArgVal::mem(&self.allocation().mem))
    }
}

impl<A: Arg> Arg for &A {
    fn bind(&self, to: &mut Binder) -> core::Result<()> {
        A::bind(self, to)
    }
}

/// An absent array is a null pointer.
impl<A: Arg> Arg for Option<A> {
    fn bind(&self, to: &mut Binder) -> core::Result<()> {
        match self {
            Some(array) => array.bind(to),
            None => to.set(ArgVal::mem_null()),
        }
    }
}

/// A null pointer.
pub const ABSENT: &Option<&Array<u32>> = &None;

impl Arg for Pattern<OpenCl> {
    fn bind(&self, to: &mut Binder) -> core::Result<()> {
        to.read_only(&[&self.starts, &self.columns, &self.rows])
    }
}

impl Arg for crate::backend::Bsr<OpenCl> {
    fn bind(&self, to: &mut Binder) -> core::Result<()> {
        to.read_only(&[&*self.pattern, &*self.values])
    }
}

impl Arg for Scaling<OpenCl> {
    fn bind(&self, to: &mut Binder) -> core::Result<()> {
        to.read_only(&[&self.sign(), &self.shift, &self.rows, &self.columns])
    }
}

impl Arg for Frame<OpenCl> {
    fn bind(&self, to: &mut Binder) -> core::Result<()> {
        to.read_only(&[&self.scaling, &self.order, &self.block])
    }
}

/// The work-items of a vector kernel on `len` elements.
pub fn spans(len: usize) -> usize {
    len.div_ceil(SPAN * GROUP) * GROUP
}

/// Each work-group's share of some sums, sum by sum.
#[derive(Default)]
pub struct Partials {
    pub array: Option<Array<f64>>,
    pub groups: usize,
    pub count: usize,
}

impl Partials {
    /// Room for `count` sums from a kernel of `items` work-items.
    pub fn reserve(&mut self, device: &OpenCl, items: usize, count: usize) -> Result<&Array<f64>> {
        (self.groups, self.count) = (items.div_ceil(GROUP), count);
        let roomy = self.array.take().filter(|array| array.count() >= self.groups * count);
        Ok(self.array.insert(roomy.map_or_else(|| device.alloc(self.groups * count), Ok)?))
    }
}

/// A program on a device, built when its first kernel runs.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    device: &'a OpenCl,
    variant: Variant,
}

impl OpenCl {
    /// The program for scalars in f64.
    pub(super) fn program(&self, source: Source) -> Program<'_> {
        Program { device: self, variant: Variant::of(source) }
    }
}

impl Program<'_> {
    pub fn real<T: Real>(mut self) -> Self {
        self.variant.real = (T::NAME, size_of::<T>());
        self
    }

    pub fn shape(mut self, shape: Shape) -> Self {
        self.variant.shape = shape;
        self
    }

    pub fn inner(mut self, inner: usize) -> Self {
        self.variant.inner = inner;
        self
    }

    pub fn group(mut self, size: usize) -> Self {
        self.variant.group = size;
        self
    }

    pub fn atomics(mut self, atomics: Atomics) -> Self {
        self.variant.atomics = Some(atomics);
        self
    }

    /// Queues a kernel on at least `items` work-items, in whole work-groups.
    pub fn run(self, name: &'static str, items: usize, args: &[&dyn Arg]) -> Result<()> {
        if items == 0 {
            return Ok(());
        }
        let shared = &self.device.0;
        shared.programs.with_kernel(self.variant, name, &shared.queues, |kernel| {
            let command = shared.queues.command(Queue::Kernels);
            let mut binder = Binder { kernel, next: 0, command, access: Access::Write, bytes: 0 };
            binder.all(args)?;
            let (size, group) = ([items.next_multiple_of(self.variant.group), 1, 1], Some([self.variant.group, 1, 1]));
            // SAFETY: the kernels are this crate's own, and stay within the arrays whose sizes they are given.
            let queued = binder.command.enqueue(
                Label { name, bytes: binder.bytes, items },
                false,
                |queue, after, event| unsafe {
                    core::enqueue_kernel(queue, kernel, 1, None, &size, group, after, event)
                },
            );
            queued.map(drop).map_err(|error| self.device.fault(error))
        })
    }

    /// Runs a kernel whose last argument takes `count` numbers from each work-group, and fetches those.
    fn partials(self, name: &'static str, items: usize, args: &[&dyn Arg], count: usize) -> Result<Vec<f64>> {
        let partials = self.device.alloc(items.div_ceil(GROUP) * count)?;
        self.run(name, items, &[args, &[&partials]].concat())?;
        self.device.download(&partials)
    }

    /// Runs a kernel that ends in `leave_sums`, and waits for the totals.
    pub fn sums<const N: usize>(self, name: &'static str, items: usize, args: &[&dyn Arg]) -> Result<[f64; N]> {
        let partials = self.partials(name, items, args, N)?;
        let groups = partials.len() / N;
        Ok(std::array::from_fn(|k| partials[k * groups..][..groups].iter().sum()))
    }

    /// Runs a kernel that ends in `leave_largest`, and waits for the result.
    pub fn largest(self, name: &'static str, items: usize, args: &[&dyn Arg]) -> Result<f64> {
        Ok(self.partials(name, items, args, 1)?.into_iter().fold(0.0, f64::max))
    }
}
