//! One system on several ranks: moves the rows to where they suit the solver, and x back.

mod graph;
mod placement;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use self::placement::Placement;
use super::engine::{Engine, Listener};
use super::judge::{not_finite, wrong_length};
use super::{Block, Device, Facts, Options, Progress, Seconds, Solution, sample};
use crate::matrix::{self, Csr, Wells};
use crate::{Error, Ranks, Result, Traffic};

pub struct Spread {
    inner: Box<dyn Engine>,
    placement: Placement,
    device: Device,
    options: Options,
    /// Stands for the pattern of this rank's rows, if the structure is being kept.
    fingerprint: Option<u128>,
    /// What moving the rows has taken.
    seconds: f64,
}

impl Spread {
    pub fn new(device: &Device, given: Cow<Csr>, options: &Options) -> Result<Self> {
        let matrix = given.as_ref();
        let (began, ranks) = (Instant::now(), &options.ranks);
        let shares = ranks.shares(matrix.rows());
        super::check::check(matrix, options)?;
        // The plan depends on the kind of device, and all ranks must follow one.
        let device = match ranks.any(device.opencl.is_none()) && device.opencl.is_some() {
            true => Device::cpu_because("another rank works on its CPU"),
            false => device.clone(),
        };
        // A last block that is not full would leave a gap between a rank's own columns and its ghosts.
        let parts = options.parts();
        let block = Some(sample::block_size(matrix, options)?).filter(|&it| shares.total().is_multiple_of(it));
        if block.is_none() && options.pressure.is_some() {
            return Err(Error::Input("on several ranks, --pressure needs a --block that divides the rows".into()));
        }
        let (placement, rows) = Placement::of(matrix, shares.clone(), block.unwrap_or(parts), options)?;
        let wells = |wells: &Arc<Wells>| -> Result<_> {
            let (b, c) = (placement.columns(&wells.b)?, placement.columns(&wells.c)?);
            Ok(Arc::new(Wells { b, c, ..Wells::clone(wells) }))
        };
        let near_null = options.near_null.iter().map(|mode| placement.vector(mode).map(Cow::into_owned));
        let placed = Options {
            block: Block::Size(block.map_or(1, |block| block / parts)),
            near_null: near_null.collect::<Result<_>>()?,
            wells: options.wells.as_ref().map(wells).transpose()?,
            ranks: placement.ranks(),
            ..options.clone()
        };
        let user_rows = placement.vector(&shares.own().map(|row| row as u32).collect::<Vec<_>>())?.into_owned();
        let fingerprint = options.keep_structure.then(|| matrix::fingerprint(matrix));
        let seconds = began.elapsed().as_secs_f64();
        let rows = if let Cow::Owned(moved) = rows {
            drop(given);
            Cow::Owned(moved)
        } else {
            given
        };
        let inner = super::session(&device, rows, &placed, Some(user_rows))?;
        Ok(Self { inner, placement, device, options: options.clone(), fingerprint, seconds })
    }

    /// Checks a vector while its places are still the user's, and moves it.
    fn placed<'a>(&self, values: &'a [f64], name: &str) -> Result<Cow<'a, [f64]>> {
        let own = self.placement.users.own();
        self.options.ranks.agree(match values.iter().position(|value| !value.is_finite()) {
            _ if values.len() != own.len() => Err(wrong_length(name, values, own.len())),
            Some(place) => Err(not_finite(name, Some(own.start + place))),
            None => Ok(()),
        })?;
        self.placement.vector(values)
    }
}

/// Measures what a rank sends between the first and the last iteration that it is told of.
struct Meter<'a> {
    ranks: &'a Ranks,
    first: (usize, Traffic),
    last: (usize, Traffic),
}

impl Meter<'_> {
    fn note(&mut self, Progress { iteration, .. }: Progress) {
        self.last = (iteration, self.ranks.traffic());
        if iteration == 1 {
            self.first = self.last;
        }
    }

    /// For one iteration, on the rank that sends most.
    fn mean(&self) -> Option<Traffic> {
        let iterations = self.last.0 - self.first.0;
        let mean = |part: fn(Traffic) -> f64| (part(self.last.1) - part(self.first.1)) / iterations.max(1) as f64;
        let own = [mean(|it| it.halo_bytes), mean(|it| it.messages), mean(|it| it.reductions), mean(|it| it.gathers)];
        let [halo_bytes, messages, reductions, gathers] = self.ranks.largest(own);
        (iterations > 0).then_some(Traffic { halo_bytes, messages, reductions, gathers })
    }
}

impl Engine for Spread {
    fn solve(&mut self, b: &[f64], x0: Option<&[f64]>, progress: Listener) -> Result<Solution> {
        let (began, ranks) = (Instant::now(), &self.options.ranks);
        let b = self.placed(b, "right-hand side")?;
        let x0 = x0.map(|x0| self.placed(x0, "starting vector")).transpose()?;
        let (mut meter, there) =
            (Meter { ranks, first: Default::default(), last: Default::default() }, began.elapsed());
        let Solution { x, mut report } = self.inner.solve(&b, x0.as_deref(), &mut |news| {
            meter.note(news);
            progress(news)
        })?;
        let began = Instant::now();
        let (x, own) = (self.placement.back(x)?, report.seconds);
        let (moving, memory) = ((there + began.elapsed()).as_secs_f64(), report.device_memory.unwrap_or(0) as f64);
        let [start, setup, solve, memory] =
            ranks.largest([own.start, own.setup + self.seconds, own.solve + moving, memory]);
        report.seconds = Seconds { start, setup, solve, total: start + setup + solve, ..own };
        report.device_memory = report.device_memory.map(|_| memory as u64);
        (report.ranks, report.partition, report.traffic) = (ranks.count(), Some(self.placement.name), meter.mean());
        Ok(Solution { x, report })
    }

    fn update(&mut self, matrix: &Csr) -> Result<()> {
        let began = Instant::now();
        let is_known = matrix.is_csr() && self.fingerprint == Some(matrix::fingerprint(matrix));
        if self.options.ranks.any(!is_known || matrix.cols() != self.placement.users.total()) {
            let mut options = Options { keep_structure: true, ..self.options.clone() };
            let (old, new) = (&self.placement.users, options.ranks.shares(matrix.rows()));
            if new.total() == old.total() {
                let route = old.route_to(&new);
                options.near_null = options.near_null.iter().map(|mode| route.carry(mode, 1)).collect::<Result<_>>()?;
            }
            return Self::new(&self.device, Cow::Borrowed(matrix), &options).map(|fresh| *self = fresh);
        }
        let rows = self.placement.rows(matrix)?;
        self.seconds = began.elapsed().as_secs_f64();
        self.inner.update(&rows)
    }

    fn facts(&self) -> &Facts {
        self.inner.facts()
    }

    fn matrix(&self) -> Result<Csr> {
        Err(Error::Input("no rank holds the whole matrix".into()))
    }

    fn product_seconds(&mut self) -> Result<f64> {
        Err(Error::Input("a product is timed only on one rank".into()))
    }
}
