//! The embedded kernel sources, each built on first use for the precision and block shape in hand.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ocl::core::{self, Kernel, ProgramInfo, ProgramInfoResult};

use super::atomics::Atomics;
use super::cache::Entry;
use super::helpers::Helpers;
use super::queues::Queues;
use super::{GROUP, LONG_ROW, OpenClDevice, PIECES, SET_SLOTS, SLICE, SPAN, WIDE_BLOCK, likely, lock};
use crate::Result;
use crate::backend::{self, Real, Shape, Survey};

/// A program: one file of `cl/`, after the files that it builds on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(clap::ValueEnum))]
pub enum Source {
    Aggregation,
    Analysis,
    Coarsening,
    Diagonals,
    Gmres,
    Ilu0,
    Layout,
    Modes,
    Patterns,
    Pressure,
    ProbeArithmetic,
    ProbeBarriers,
    ProbeCounters,
    ProbeMessages,
    ProductPattern,
    Products,
    Recurrences,
    Triangles,
    Values,
    Vectors,
}

impl Source {
    fn text(self) -> String {
        macro_rules! files {
            ($($name:literal),*) => { [include_str!("../../../cl/common.cl"), $(include_str!(concat!("../../../cl/", $name, ".cl"))),*].concat() };
        }
        match self {
            Self::Aggregation => files!("block", "aggregation"),
            Self::Analysis => files!("frame", "rows", "analysis"),
            Self::Coarsening => files!("block", "rows", "coarsening"),
            Self::Modes => files!("modes"),
            Self::Diagonals => files!("block", "diagonals"),
            Self::Gmres => files!("scalars", "gmres"),
            Self::Ilu0 => files!("block", "ilu0"),
            Self::Layout => files!("ell", "layout"),
            Self::Patterns => files!("rows", "patterns"),
            Self::Pressure => files!("block", "pressure"),
            Self::ProbeArithmetic => files!("probe_arithmetic"),
            Self::ProbeBarriers => files!("probe_barriers"),
            Self::ProbeCounters => files!("probe_cells", "probe_counters"),
            Self::ProbeMessages => files!("probe_cells", "probe_messages"),
            Self::ProductPattern => files!("scan", "product_pattern"),
            Self::Products => files!("ell", "products"),
            Self::Recurrences => files!("scalars", "recurrences"),
            Self::Triangles => files!("ell", "triangles"),
            Self::Values => files!("frame", "values"),
            Self::Vectors => files!("frame", "vectors"),
        }
    }
}

/// The name of every kernel in `cl/`.
#[cfg(test)]
pub fn kernel_names() -> Vec<String> {
    let text: String = <Source as clap::ValueEnum>::value_variants().iter().map(|source| source.text()).collect();
    text.lines().filter_map(|line| Some(line.strip_prefix("KERNEL ")?.split_once('(')?.0.to_owned())).collect()
}

/// A source with its compile-time parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub source: Source,
    /// The name and size of the type `real`.
    pub real: (&'static str, usize),
    pub shape: Shape,
    /// The inner size of a product of blocks.
    pub inner: usize,
    /// The size of a work-group, which only probes vary.
    pub group: usize,
    pub atomics: Option<Atomics>,
}

impl Variant {
    /// The source for scalars in f64.
    pub fn of(source: Source) -> Self {
        Self { source, real: (f64::NAME, 8), shape: Shape::SCALAR, inner: 1, group: GROUP, atomics: None }
    }

    fn options(&self, device: &OpenClDevice) -> String {
        let whole = [
            ("REAL_BYTES", self.real.1),
            ("ROWS", self.shape.rows),
            ("COLS", self.shape.cols),
            ("INNER", self.inner),
            ("GROUP", self.group),
            ("SPAN", SPAN),
            ("SLICE", SLICE),
            ("SET_SLOTS", SET_SLOTS),
            ("LONG_ROW", LONG_ROW),
            ("PIECES", PIECES),
            ("WIDE_BLOCK", WIDE_BLOCK),
            ("CLUSTER", backend::CLUSTER),
            ("CANDIDATES", backend::CANDIDATES),
            ("RECENT", backend::RECENT),
            ("RESTART", backend::RESTART),
            ("BIAS", Survey::BIAS as usize),
        ];
        let fractional = [
            ("PENALTY", backend::PENALTY),
            ("ASYMMETRY", backend::ASYMMETRY),
            ("CANCELLED", backend::CANCELLED),
            ("DOMINATED", backend::DOMINATED),
            ("ORTHOGONAL", backend::ORTHOGONAL),
            ("DEPENDENT", backend::DEPENDENT),
        ];
        let language = self.atomics.and_then(|atomics| atomics.order).map_or("1.2", |_| device.ordered_language());
        let mut options = vec![format!("-cl-std=CL{language} -w -Dreal={}", self.real.0)];
        options.extend(whole.map(|(name, value)| format!("-D{name}={value}")));
        options.extend(fractional.map(|(name, value)| format!("-D{name}={value:e}")));
        options.extend(device.nvidia.then(|| "-DNVIDIA".to_owned()));
        options.extend(self.atomics.into_iter().flat_map(Atomics::defines));
        options.join(" ")
    }
}

/// What the driver is given for a variant, and where the result is kept.
struct Recipe {
    text: String,
    options: String,
    entry: Option<Entry>,
}

impl Recipe {
    fn binary(&self) -> Option<Vec<u8>> {
        self.entry.as_ref()?.load()
    }
}

#[derive(Default)]
struct Built {
    programs: HashMap<Variant, core::Program>,
    kernels: HashMap<(Variant, &'static str), Kernel>,
    time: Duration,
}

pub struct Programs {
    context: ocl::Context,
    info: &'static OpenClDevice,
    built: Mutex<Built>,
    built_ahead: AtomicBool,
    #[cfg(test)]
    pub planted: std::sync::OnceLock<(&'static str, &'static str)>,
}

impl Programs {
    pub fn new(context: ocl::Context, info: &'static OpenClDevice) -> Self {
        Self {
            context,
            info,
            built: Mutex::default(),
            built_ahead: AtomicBool::new(false),
            #[cfg(test)]
            planted: Default::default(),
        }
    }

    pub fn build_time(&self) -> Duration {
        lock(&self.built).time
    }

    /// Lends a kernel to one caller at a time, since its arguments are shared.
    pub fn with_kernel(
        &self,
        variant: Variant,
        name: &'static str,
        queues: &Queues,
        launch: impl FnOnce(&Kernel) -> Result<()>,
    ) -> Result<()> {
        let mut built = lock(&self.built);
        if let Some(kernel) = built.kernels.get(&(variant, name)) {
            return launch(kernel);
        }
        // Work that ran during the build would go uncounted in the times of set-up and solve.
        queues.finish()?;
        let began = Instant::now();
        if !built.programs.contains_key(&variant) {
            queues.trace.on_host("build a program", 0, || self.build(variant, &mut built.programs))?;
        }
        let kernel = core::create_kernel(&built.programs[&variant], name)?;
        built.time += began.elapsed();
        launch(built.kernels.entry((variant, name)).or_insert(kernel))
    }

    #[cfg(test)]
    pub fn used(&self) -> std::collections::HashSet<Variant> {
        lock(&self.built).kernels.keys().map(|key| key.0).collect()
    }

    /// Builds those programs that are neither in the cache nor being built by another process.
    pub fn prepare(&self, variants: &[Variant]) -> Vec<(Variant, core::Program)> {
        let build = |&variant| {
            let recipe = self.recipe(variant);
            let _lock = recipe.entry.as_ref()?.try_lock().ok().filter(|_| recipe.binary().is_none())?;
            // Whoever needs a program that fails meets the fault again, and reports it.
            Some((variant, self.compile(&recipe).ok()?))
        };
        variants.iter().filter_map(build).collect()
    }

    /// Adds the program to `programs`, and perhaps others.
    fn build(&self, variant: Variant, programs: &mut HashMap<Variant, core::Program>) -> Result<()> {
        let recipe = self.recipe(variant);
        let program = self.load(&recipe).map(Ok).unwrap_or_else(|| {
            let _lock = recipe.entry.as_ref().and_then(|entry| {
                programs.extend(self.build_ahead(variant, entry));
                entry.lock()
            });
            self.load(&recipe).map_or_else(|| self.compile(&recipe), Ok)
        })?;
        programs.insert(variant, program);
        Ok(())
    }

    /// Builds the programs that are likely to follow a missed one, if helpers or other solves share the work. Returns
    /// this process's share.
    fn build_ahead(&self, missed: Variant, entry: &Entry) -> Vec<(Variant, core::Program)> {
        let block = missed.shape.rows;
        let mut missing = likely::programs(block);
        if self.built_ahead.load(Relaxed) || !missing.contains(&missed) {
            return Vec::new();
        }
        missing.retain(|&variant| self.recipe(variant).binary().is_none());
        // Helpers end before the solve goes on, since their contexts take device memory and stall the driver.
        let helpers = Helpers::start(self.info, block, missing.len());
        if helpers.is_none() && !entry.is_locked() {
            return Vec::new();
        }
        // Only once: on a full disk they would stay missing.
        self.built_ahead.store(true, Relaxed);
        let share = self.prepare(&missing);
        // Each lock is free once its program is built.
        missing.iter().filter_map(|&variant| self.recipe(variant).entry?.lock()).for_each(drop);
        share
    }

    fn recipe(&self, variant: Variant) -> Recipe {
        let (text, options) = (variant.source.text(), variant.options(self.info));
        #[cfg(test)]
        let text = self.planted.get().map_or(text.clone(), |(right, wrong)| text.replace(right, wrong));
        let info = self.info;
        let entry = Entry::new(&[&text, &options, &info.platform, &info.name, &info.version, &info.driver]);
        Recipe { text, options, entry }
    }

    fn load(&self, recipe: &Recipe) -> Option<core::Program> {
        let program = core::create_program_with_binary(&self.context, &[self.info.handles.1], &[&recipe.binary()?]);
        self.finish(program.ok()?, recipe).ok()
    }

    fn compile(&self, recipe: &Recipe) -> Result<core::Program> {
        let program = core::create_program_with_source(&self.context, &[c_string(&recipe.text)?])?;
        let program = self.finish(program, recipe)?;
        if let Some(entry) = &recipe.entry {
            entry.store(|| match core::get_program_info(&program, ProgramInfo::Binaries) {
                Ok(ProgramInfoResult::Binaries(binaries)) => binaries.into_iter().next(),
                _ => None,
            });
        }
        Ok(program)
    }

    fn finish(&self, program: core::Program, recipe: &Recipe) -> core::Result<core::Program> {
        core::build_program(&program, Some(&[self.info.handles.1]), &c_string(&recipe.options)?, None, None)?;
        Ok(program)
    }
}

fn c_string(text: &str) -> core::Result<CString> {
    Ok(CString::new(text)?)
}
