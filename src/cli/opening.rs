//! Opens the device while the first matrix is being read.

use std::path::Path;
use std::thread::JoinHandle;

use anyhow::Result;
use bellsolve::{Device, DeviceChoice, Error, Precond};

use super::job::{Inputs, Job};
use super::launch::ranks;

/// About the most text that stands for one entry of [`Device::weight`], as where rows are long.
const BYTES_PER_ENTRY: u64 = 50;

pub struct Opening {
    request: Request,
    systems: usize,
    early: Option<JoinHandle<bellsolve::Result<Device>>>,
}

#[derive(Clone, Copy)]
struct Request {
    choice: DeviceChoice,
    trace: bool,
    for_kernels: bool,
}

impl Request {
    fn open(self, entries: u64) -> bellsolve::Result<Device> {
        let Self { choice, trace, for_kernels } = self;
        if for_kernels {
            Device::open_for_kernels(choice, trace)
        } else {
            Device::open_for_rank(choice, entries, trace, ranks())
        }
    }
}

impl Opening {
    /// Starts at once if the flags or the sizes of the files tell which device it will be.
    pub fn begin(inputs: &Inputs, matrices: &[&Path], for_kernels: bool) -> Self {
        let request = Request { choice: inputs.device, trace: inputs.trace.is_some(), for_kernels };
        let share = |bytes: u64| bytes / BYTES_PER_ENTRY / ranks().count() as u64;
        let guess = work(matrices.iter().map(|path| path.metadata().map_or(0, |file| share(file.len()))));
        let early = (for_kernels || request.choice != DeviceChoice::Auto || Device::worth_a_gpu(guess))
            .then(|| std::thread::spawn(move || request.open(guess)));
        Self { request, systems: matrices.len(), early }
    }

    /// The device. Where the sizes of the files left that open, it is chosen only now, by the first system.
    pub fn finish(&mut self, first: &Job) -> Result<Device> {
        Ok(match self.early.take() {
            Some(early) => early.join().map_err(|_| Error::Device("the OpenCL driver failed while starting".into()))?,
            None => {
                let weight = Device::weight(first.matrix.rows(), first.matrix.nnz());
                let entries = work(std::iter::repeat_n(weight, self.systems));
                self.request.open(entries + entries / 3 * further_solves(first))
            }
        }?)
    }
}

fn work(entries: impl Iterator<Item = u64>) -> u64 {
    entries.filter(|&entries| entries >= Device::SMALL_ENTRIES).sum()
}

/// The right-hand sides after the first, each about a third of a system's work. None count if ILUT is likely, whose
/// solves are faster on the CPU.
fn further_solves(Job { matrix, b, options, .. }: &Job) -> u64 {
    let has_diagonal = || matrix.diag_iter().all(|value| value.is_some_and(|&value| value != 0.0));
    if b.len() > 1 && options.precond != Precond::Ilut && has_diagonal() { b.len() as u64 - 1 } else { 0 }
}
