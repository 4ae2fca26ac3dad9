//! The processes that share one system, and what they can do together. Only `mpi.rs` names MPI.
//!
//! Every operation is collective: all ranks call it in the same order. For a process that is alone it costs nothing,
//! so the algorithms above are written once. A branch around such a call may depend only on what all ranks share.

#[cfg(feature = "mpi")]
mod mpi;
mod route;

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
pub(crate) use route::Route;
use serde::Serialize;

#[cfg(feature = "mpi")]
pub use self::mpi::World;
use crate::{Error, Result};

#[derive(Clone, Copy)]
enum Reduction {
    Sum,
    Largest,
}

/// What the ranks need of a message-passing library.
trait Transport: Send + Sync {
    fn reduce(&self, how: Reduction, values: &mut [f64]);
    /// Each rank's number for this one, given this one's for each.
    fn transpose(&self, numbers: &[u64]) -> Vec<u64>;
    /// Fills `all` with the words of every rank, given how many each has.
    fn gather_all(&self, own: &[u32], counts: &[usize], all: &mut [u32]);
    /// Posts a receive from each of these ranks, runs `meanwhile`, and waits for them.
    fn receive(&self, messages: Vec<(usize, &mut [u8])>, meanwhile: &mut dyn FnMut());
    /// The same for sending.
    fn send(&self, messages: Vec<(usize, &[u8])>, meanwhile: &mut dyn FnMut());
    /// What this rank has sent so far.
    fn traffic(&self) -> Traffic;
}

/// What one rank sends.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Traffic {
    /// Bytes of boundary values, to its neighbours.
    pub halo_bytes: f64,
    /// The messages that carry those.
    pub messages: f64,
    /// Sums and maxima over all ranks.
    pub reductions: f64,
    /// Vectors that every rank gets whole, as on the small levels of multigrid.
    pub gathers: f64,
}

/// This process among those that solve one system. The default is a process alone.
#[derive(Clone)]
pub struct Ranks {
    index: usize,
    count: usize,
    on_node: usize,
    /// Absent for a process alone.
    transport: Option<Arc<dyn Transport>>,
}

impl Default for Ranks {
    fn default() -> Self {
        Self { index: 0, count: 1, on_node: 0, transport: None }
    }
}

impl std::fmt::Debug for Ranks {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "rank {} of {}", self.index, self.count)
    }
}

impl Ranks {
    /// This process's number, from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The number of processes.
    pub fn count(&self) -> usize {
        self.count
    }

    /// This process's number among those on its node.
    pub fn index_on_node(&self) -> usize {
        self.on_node
    }

    /// Whether there is more than one.
    pub fn several(&self) -> bool {
        self.count > 1
    }

    /// Whether this is rank 0.
    pub fn is_first(&self) -> bool {
        self.index == 0
    }

    /// What this rank has sent so far.
    pub fn traffic(&self) -> Traffic {
        self.transport.as_ref().map(|transport| transport.traffic()).unwrap_or_default()
    }

    fn reduce(&self, how: Reduction, values: &mut [f64]) {
        self.transport.iter().for_each(|transport| transport.reduce(how, values));
    }

    /// Replaces each value by its sum over the ranks. MPI gives all of them the same bits.
    pub(crate) fn add_up(&self, values: &mut [f64]) {
        self.reduce(Reduction::Sum, values);
    }

    pub(crate) fn sums<const N: usize>(&self, mut values: [f64; N]) -> [f64; N] {
        self.add_up(&mut values);
        values
    }

    pub(crate) fn total(&self, count: usize) -> usize {
        self.sums([count as f64])[0] as usize
    }

    /// The largest of each value over the ranks. None may be NaN.
    pub fn largest<const N: usize>(&self, mut values: [f64; N]) -> [f64; N] {
        self.reduce(Reduction::Largest, &mut values);
        values
    }

    /// Whether it holds on any rank.
    pub fn any(&self, holds: bool) -> bool {
        self.largest([holds.into()])[0] > 0.0
    }

    /// Whether all ranks have the same bytes, but for a chance of 2⁻⁴⁸.
    pub fn have_alike(&self, bytes: &[u8]) -> bool {
        let hash = (xxhash_rust::xxh3::xxh3_64(bytes) >> 16) as f64;
        let [most, least] = self.largest([hash, -hash]);
        most == -least
    }

    /// Where each rank's share begins, given this one's length.
    pub(crate) fn shares(&self, own: usize) -> Shares {
        let mut ends: Vec<f64> =
            (0..=self.count).map(|rank| if rank > self.index { own as f64 } else { 0.0 }).collect();
        self.add_up(&mut ends);
        Shares { ranks: self.clone(), starts: ends.into_iter().map(|end| end as usize).collect() }
    }

    /// The values of all ranks, end to end, on every rank.
    pub(crate) fn gather_all<T: Pod>(&self, own: &[T]) -> Result<Vec<T>> {
        self.shares(own.len()).gather_all(own)
    }

    /// The values of all ranks, end to end, on the first rank; the others get none.
    pub fn collect<T: Pod>(&self, own: &[T]) -> Result<Vec<T>> {
        Route::new(self, |rank| if rank == 0 { own.len() } else { 0 }).carry(own, 1)
    }

    /// The result of a step that may fail on some ranks: on all of them, the error of the first that has one.
    pub fn agree<T>(&self, result: Result<T>) -> Result<T> {
        let [failed] = self.largest([if result.is_err() { (self.count - self.index) as f64 } else { 0.0 }]);
        let speaker = self.count - failed as usize;
        if !self.several() || speaker == self.count {
            return result;
        }
        let own = result.err().filter(|_| self.index == speaker);
        let is_input = self.any(matches!(own, Some(Error::Input(_))));
        let text = self.text_from(own.as_ref().map(Error::to_string))?;
        Err(own.unwrap_or(if is_input { Error::Input(text) } else { Error::Device(text) }))
    }

    /// The text that one rank has, on all.
    fn text_from(&self, own: Option<String>) -> Result<String> {
        Ok(self
            .gather_all(&own.unwrap_or_default().chars().map(u32::from).collect::<Vec<_>>())?
            .into_iter()
            .filter_map(char::from_u32)
            .collect())
    }
}

/// How consecutive things, such as rows, are shared out among the ranks.
#[derive(Clone)]
pub(crate) struct Shares {
    pub ranks: Ranks,
    /// Where each rank's begin, and their number.
    pub starts: Vec<usize>,
}

impl Shares {
    /// Shares of about equal weight, given that of each of this rank's things. Where there are enough, none is empty.
    pub fn balanced(ranks: &Ranks, weights: &[usize]) -> Self {
        let (things, weight) = (ranks.shares(weights.len()), ranks.shares(weights.iter().sum()));
        let (mut lengths, mut before) = (vec![0.0; ranks.count], weight.own().start);
        for &own in weights {
            let middle = (before as f64 + own as f64 / 2.0) / weight.total().max(1) as f64;
            lengths[((middle * ranks.count as f64) as usize).min(ranks.count - 1)] += 1.0;
            before += own;
        }
        ranks.add_up(&mut lengths);
        let (mut starts, mut end, total) = (vec![0], 0, things.total());
        for (rank, length) in lengths.into_iter().enumerate() {
            end += length as usize;
            starts.push(end.min(total.saturating_sub(ranks.count - 1 - rank)).max(starts[rank] + 1).min(total));
        }
        Self { ranks: ranks.clone(), starts }
    }

    pub fn of(&self, rank: usize) -> Range<usize> {
        self.starts[rank]..self.starts[rank + 1]
    }

    pub fn own(&self) -> Range<usize> {
        self.of(self.ranks.index)
    }

    pub fn total(&self) -> usize {
        self.starts[self.ranks.count]
    }

    pub fn owner(&self, thing: usize) -> usize {
        self.starts.partition_point(|&start| start <= thing) - 1
    }

    /// The same shares, counted in other units.
    pub fn map(&self, convert: impl Fn(usize) -> usize) -> Self {
        Self { ranks: self.ranks.clone(), starts: self.starts.iter().copied().map(convert).collect() }
    }

    /// The whole on every rank, given this one's share. `T` consists of 32-bit words.
    pub fn gather_all<T: Pod>(&self, own: &[T]) -> Result<Vec<T>> {
        let Some(transport) = &self.ranks.transport else { return Ok(own.to_vec()) };
        let mut all = crate::memory::zeroed(self.total())?;
        let words: Vec<_> = (0..self.ranks.count).map(|rank| self.of(rank).len() * size_of::<T>() / 4).collect();
        transport.gather_all(cast_slice(own), &words, cast_slice_mut(&mut all));
        Ok(all)
    }

    /// The way to other shares of the same things.
    #[cfg(feature = "mpi")]
    pub fn route_to(&self, other: &Self) -> Route {
        let own = self.own();
        Route::new(&self.ranks, |rank| {
            own.end.min(other.of(rank).end).saturating_sub(own.start.max(other.of(rank).start))
        })
    }

    /// The way from the first rank, which has the whole, to each rank's share.
    pub fn scattering(&self) -> Route {
        Route::new(&self.ranks, |rank| if self.ranks.is_first() { self.of(rank).len() } else { 0 })
    }
}
