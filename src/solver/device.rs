//! Chooses and opens the device that does the work.

use std::time::Instant;

use serde::Serialize;

use crate::backend::cpu::Cpu;
use crate::backend::opencl::{self, OpenCl, OpenClDevice, Span};
use crate::{Error, Ranks, Result};

/// Which device to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceChoice {
    /// The best GPU if there is one and the job is worth starting it for, else the CPU. A job that turns out long moves
    /// to the GPU.
    #[default]
    Auto,
    /// The best OpenCL GPU with double precision.
    Gpu,
    /// The same, or else any OpenCL device with double precision.
    OpenCl,
    /// The native back end; OpenCL is never loaded.
    Cpu,
    /// The OpenCL device with this number in [`opencl_devices`].
    Index(usize),
}

impl std::str::FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text {
            "auto" => Self::Auto,
            "gpu" => Self::Gpu,
            "opencl" => Self::OpenCl,
            "cpu" => Self::Cpu,
            _ => Self::Index(
                text.parse().map_err(|_| "expected auto, gpu, opencl, cpu or a number from `bellsolve devices`")?,
            ),
        })
    }
}

/// The kind of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    /// A GPU, through OpenCL.
    Gpu,
    /// Any other OpenCL device.
    OpenCl,
    /// The native back end.
    Cpu,
}

/// A device as reports name it.
#[derive(Clone, Debug, Serialize)]
pub struct DeviceInfo {
    /// The product's name.
    pub name: String,
    /// Its kind.
    pub kind: DeviceKind,
    /// Why the automatic choice did not take a GPU, or took it late.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// Every OpenCL device of this machine.
pub fn opencl_devices() -> &'static [OpenClDevice] {
    opencl::devices()
}

/// An open device. Clones share it, and any number of solvers may.
#[derive(Clone)]
pub struct Device {
    pub(crate) opencl: Option<OpenCl>,
    note: Option<String>,
    /// Whether the CPU may take over from it.
    pub(super) automatic: bool,
    /// What to open, and whether to trace it, if a job that seemed too short for that turns out long.
    pub(super) postponed: Option<(DeviceChoice, bool)>,
    pub(super) opening_seconds: f64,
}

/// Runs generic code on the back end behind a [`Device`].
macro_rules! on_backend {
    ($device:expr, $backend:ident => $work:expr) => {
        match &$device.opencl {
            Some($backend) => $work,
            None => {
                let $backend = &$crate::backend::cpu::Cpu;
                $work
            }
        }
    };
}
pub(crate) use on_backend;

impl Device {
    /// A matrix with fewer entries gains too little from a GPU to repay its start, however often it is solved.
    pub const SMALL_ENTRIES: u64 = 300_000;

    /// The native back end.
    pub fn cpu() -> Self {
        Self { opencl: None, note: None, automatic: false, postponed: None, opening_seconds: 0.0 }
    }

    pub(super) fn cpu_because(reason: impl std::fmt::Display) -> Self {
        Self { note: Some(reason.to_string()), ..Self::cpu() }
    }

    /// The entries that a matrix counts as in the choice of a device: those of a 7-point stencil that takes the CPU as
    /// long. A row costs it about as much as 14 entries.
    pub fn weight(rows: usize, entries: usize) -> u64 {
        (entries as u64 + 14 * rows as u64) / 3
    }

    /// Whether a matrix of this [weight](Self::weight) takes the CPU longer than a GPU takes to start.
    pub fn worth_a_gpu(entries: u64) -> bool {
        entries as f64 > Self::break_even()
    }

    /// A fit to the times of whole commands on 2 to 16 threads.
    pub(super) fn break_even() -> f64 {
        1.8e6 * (rayon::current_num_threads().min(16) as f64).powf(0.65)
    }

    /// The device that was passed over for a job that seemed short; or the CPU, with the reason why there is none.
    pub(super) fn open_postponed(&self) -> Option<Self> {
        let (choice, trace) = self.postponed?;
        let mut opened = Self::open(choice, u64::MAX, trace).unwrap_or_else(Self::cpu_because);
        opened.note.get_or_insert_with(|| "the job began on the CPU, and turned out long".into());
        Some(opened)
    }

    /// Opens a device for a matrix of about `entries` entries or, better, of that [weight](Self::weight).
    /// With `trace`, it records what it does.
    pub fn open(choice: DeviceChoice, entries: u64, trace: bool) -> Result<Self> {
        Self::open_for_rank(choice, entries, trace, &Ranks::default())
    }

    /// The same for one of several ranks and its share of the entries. The ranks of a node take its GPUs in turn.
    pub fn open_for_rank(choice: DeviceChoice, entries: u64, trace: bool, ranks: &Ranks) -> Result<Self> {
        let best = |gpu_only| opencl::best(gpu_only).map(|best| best.or_peer(ranks.index_on_node()));
        let began = Instant::now();
        let missing = |reason| {
            Error::Device(format!("{reason}; `bellsolve devices` lists what there is, and --device cpu needs nothing"))
        };
        let found = match choice {
            DeviceChoice::Cpu => return Ok(Self::cpu()),
            DeviceChoice::Auto if !Self::worth_a_gpu(entries) => {
                let cpu = Self::cpu_because("the job seemed too short to repay a GPU's start");
                return Ok(Self { postponed: Some((choice, trace)), ..cpu });
            }
            DeviceChoice::Auto => match best(true) {
                Ok(found) => found,
                Err(reason) => return Ok(Self::cpu_because(reason)),
            },
            DeviceChoice::Gpu | DeviceChoice::OpenCl => {
                best(choice == DeviceChoice::Gpu).map_err(|reason| missing(reason.to_owned()))?
            }
            DeviceChoice::Index(index) => match opencl::devices().get(index) {
                Some(OpenClDevice { name, unusable: Some(reason), .. }) => {
                    return Err(missing(format!("{name} has {reason}")));
                }
                Some(found) => found,
                None => return Err(missing(format!("there is no OpenCL device {index}"))),
            },
        };
        let automatic = choice == DeviceChoice::Auto;
        match OpenCl::open(found, trace) {
            Ok(opened) => Ok(Self {
                opencl: Some(opened),
                automatic,
                opening_seconds: began.elapsed().as_secs_f64(),
                ..Self::cpu()
            }),
            Err(Error::Device(cause)) if automatic => Ok(Self::cpu_because(cause)),
            Err(error) => Err(error),
        }
    }

    /// Opens an OpenCL device whatever the job's size, as checking and timing kernels need. Under `Auto`, where there
    /// is none, it gives the CPU with the reason in its note.
    pub fn open_for_kernels(choice: DeviceChoice, trace: bool) -> Result<Self> {
        match (choice, || opencl::best(false)) {
            (DeviceChoice::Auto, best) => best()
                .map_or_else(|reason| Ok(Self::cpu_because(reason)), |_| Self::open(DeviceChoice::OpenCl, 0, trace)),
            _ => Self::open(choice, 0, trace),
        }
    }

    /// The device's name and kind.
    pub fn info(&self) -> DeviceInfo {
        let name = self.opencl.as_ref().map_or_else(Cpu::name, |opencl| opencl.info().name.clone());
        DeviceInfo { name, kind: self.kind(), note: self.note.clone() }
    }

    pub(super) fn kind(&self) -> DeviceKind {
        match self.opencl.as_ref().map(|opencl| opencl.info().gpu) {
            Some(true) => DeviceKind::Gpu,
            Some(false) => DeviceKind::OpenCl,
            None => DeviceKind::Cpu,
        }
    }

    /// The bytes that a GPU offers.
    pub fn gpu_memory(&self) -> Option<u64> {
        self.opencl.as_ref().filter(|opencl| opencl.info().gpu).map(OpenCl::capacity)
    }

    /// The commands that an OpenCL device opened with `trace` has run since the last call.
    pub fn take_trace(&self) -> Result<Vec<Span>> {
        self.opencl.as_ref().map_or(Ok(Vec::new()), OpenCl::take_trace)
    }
}
