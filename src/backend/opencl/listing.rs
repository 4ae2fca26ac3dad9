//! Finds the OpenCL devices of this machine.

use std::sync::LazyLock;

use ocl::core::{DeviceInfo as Ask, DeviceInfoResult as Answer};
use ocl::{DeviceType, Platform};
use serde::Serialize;

use super::{GROUP, loader};

/// An OpenCL device, as its driver describes it.
#[derive(Clone, Debug, Serialize)]
pub struct OpenClDevice {
    /// What `--device` takes to choose it.
    pub index: usize,
    /// The product's name.
    pub name: String,
    /// The name of its platform.
    pub platform: String,
    /// The driver's version.
    pub driver: String,
    /// The OpenCL version.
    pub version: String,
    /// Whether it is a GPU.
    pub gpu: bool,
    /// Its global memory in bytes.
    pub memory: u64,
    /// The number of compute units.
    pub units: u32,
    /// Why it cannot be used, if so.
    pub unusable: Option<&'static str>,
    #[serde(skip)]
    pub(super) handles: (Platform, ocl::Device),
    /// Whether kernels may use inline PTX.
    #[serde(skip)]
    pub(super) nvidia: bool,
}

/// Every device of every platform. A platform or device that does not answer is left out.
pub fn devices() -> &'static [OpenClDevice] {
    // Listing once also keeps threads from starting a driver at the same time, which some do not survive.
    static DEVICES: LazyLock<Vec<OpenClDevice>> = LazyLock::new(|| {
        let platforms = Platform::list_from_core(ocl::core::get_platform_ids().unwrap_or_default());
        let pairs = platforms.into_iter().flat_map(|platform| {
            ocl::Device::list_all(platform).unwrap_or_default().into_iter().map(move |device| (platform, device))
        });
        let described = pairs.filter_map(|(platform, device)| describe(platform, device));
        described.enumerate().map(|(index, device)| OpenClDevice { index, ..device }).collect()
    });
    &DEVICES
}

/// The usable device that should be fastest: a GPU before others, then by compute units and memory.
pub fn best(gpu_only: bool) -> Result<&'static OpenClDevice, &'static str> {
    let usable = devices().iter().filter(|device| device.unusable.is_none() && (device.gpu || !gpu_only));
    usable.rev().max_by_key(|device| (device.gpu, device.units, device.memory)).ok_or(if !loader::is_installed() {
        "no OpenCL loader (libOpenCL.so.1) is installed"
    } else if devices().is_empty() {
        "OpenCL lists no device"
    } else if gpu_only {
        "OpenCL lists no GPU with double precision"
    } else {
        "OpenCL lists no device with double precision"
    })
}

impl OpenClDevice {
    /// The device at place `turn` in the ring of this one and the others of its kind.
    pub(crate) fn or_peer(&self, turn: usize) -> &'static Self {
        let is_peer = |other: &&Self| (&other.platform, other.gpu, other.unusable) == (&self.platform, self.gpu, None);
        let mut ring = devices().iter().filter(is_peer).cycle().skip_while(|other| other.index != self.index);
        ring.nth(turn).expect("a usable device is its own peer")
    }
}

fn describe(platform: Platform, device: ocl::Device) -> Option<OpenClDevice> {
    let text = |what| device.info(what).ok().map(|answer| answer.to_string());
    let Answer::Type(kind) = device.info(Ask::Type).ok()? else { return None };
    let extensions = text(Ask::Extensions)?;
    let unusable = if !extensions.contains("cl_khr_fp64") {
        Some("no double precision")
    } else if device.max_wg_size().ok()? < GROUP {
        Some("work-groups of fewer than 256 items")
    } else {
        None
    };
    Some(OpenClDevice {
        index: 0,
        name: device.name().ok()?.trim().to_owned(),
        platform: platform.name().ok()?,
        driver: text(Ask::DriverVersion)?,
        version: text(Ask::Version)?,
        // A simulator claims every type at once.
        gpu: kind.contains(DeviceType::GPU) && !kind.contains(DeviceType::CPU),
        memory: text(Ask::GlobalMemSize)?.parse().ok()?,
        units: text(Ask::MaxComputeUnits)?.parse().ok()?,
        unusable,
        handles: (platform, device),
        nvidia: extensions.contains("cl_nv_compiler_options"),
    })
}
