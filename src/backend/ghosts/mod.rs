//! Matrices whose rows are shared out among ranks.
//!
//! A rank numbers its own columns first, and after them its ghosts: the columns of other ranks that its rows reach.
//! To a kernel that is an ordinary matrix, wider than it is high.

mod exchange;
mod rows;
mod split;

use std::sync::{Arc, OnceLock};

pub use exchange::Boundary;
pub use rows::HostRows;
pub use split::Split;

use super::{Buf, Buffer, Element, Memory, Pattern, Vectors};
use crate::Result;
use crate::distributed::{Ranks, Route, Shares};

/// The columns of one rank's rows.
pub struct Ghosts {
    /// Which rank owns which.
    pub shares: Shares,
    /// The global number of each ghost.
    ids: Vec<u32>,
    /// Those in ascending order, each with its place in `ids`.
    sorted: Vec<(u32, u32)>,
    halo: OnceLock<Halo>,
}

/// How the owners' values reach the ghosts, in the order of `Ghosts::sorted`.
struct Halo {
    route: Route,
    /// The own column that each item that is sent stands for.
    wanted: Vec<u32>,
}

impl Ghosts {
    pub fn new(shares: Shares, ids: Vec<u32>) -> Arc<Self> {
        let mut sorted: Vec<_> = ids.iter().copied().zip(0..).collect();
        sorted.sort_unstable();
        Arc::new(Self { shares, ids, sorted, halo: OnceLock::new() })
    }

    /// Those that rows with these global columns need, in whole blocks of `edge`.
    pub fn reached_by(shares: Shares, columns: impl IntoIterator<Item = u32>, edge: usize) -> Arc<Self> {
        Self::new(shares, Vec::new()).widened(columns, edge)
    }

    /// The same, after the ghosts that there are.
    pub fn widened(&self, columns: impl IntoIterator<Item = u32>, edge: usize) -> Arc<Self> {
        let (own, edge) = (self.shares.own(), edge as u32);
        let foreign = columns.into_iter().filter(|&column| !own.contains(&(column as usize)));
        let mut blocks: Vec<u32> = foreign.map(|column| column / edge).collect();
        blocks.sort_unstable();
        blocks.dedup();
        let added = blocks.into_iter().flat_map(|block| block * edge..(block + 1) * edge);
        let ids = self.ids.iter().copied().chain(added.filter(|&id| self.place(id).is_none())).collect();
        Self::new(self.shares.clone(), ids)
    }

    /// The same columns, counted in blocks of `edge`.
    pub fn in_blocks(&self, edge: usize) -> Arc<Self> {
        let ids = self.ids.iter().step_by(edge).map(|id| id / edge as u32).collect();
        Self::new(self.shares.map(|start| start / edge), ids)
    }

    /// The same ghosts, after the shares have grown at the end.
    pub fn within(&self, shares: Shares) -> Arc<Self> {
        Self::new(shares, self.ids.clone())
    }

    pub fn ranks(&self) -> &Ranks {
        &self.shares.ranks
    }

    /// The number of own columns.
    pub fn own(&self) -> usize {
        self.shares.own().len()
    }

    /// The number of columns, ghosts included.
    pub fn cols(&self) -> usize {
        self.own() + self.ids.len()
    }

    fn place(&self, id: u32) -> Option<u32> {
        self.sorted.binary_search_by_key(&id, |ghost| ghost.0).ok().map(|at| self.sorted[at].1)
    }

    /// This rank's number for a column that it owns or has as a ghost.
    pub fn to_local(&self) -> impl Fn(u32) -> u32 + Sync {
        let (first, own) = (self.shares.own().start as u32, self.own() as u32);
        move |id| match id.wrapping_sub(first) {
            column if column < own => column,
            _ => own + self.place(id).expect("the ghosts were found from these columns"),
        }
    }

    pub fn to_global(&self) -> impl Fn(u32) -> u32 + Sync {
        let (first, own) = (self.shares.own().start as u32, self.own() as u32);
        move |column| if column < own { first + column } else { self.ids[(column - own) as usize] }
    }

    fn halo(&self) -> Result<&Halo> {
        if let Some(halo) = self.halo.get() {
            return Ok(halo);
        }
        let ids: Vec<u32> = self.sorted.iter().map(|ghost| ghost.0).collect();
        let below = |end: usize| ids.partition_point(|&id| (id as usize) < end);
        let asking =
            Route::new(self.ranks(), |rank| below(self.shares.of(rank).end) - below(self.shares.of(rank).start));
        let wanted = asking.carry(&ids, 1)?.into_iter().map(self.to_local()).collect();
        Ok(self.halo.get_or_init(|| Halo { route: asking.reversed(), wanted }))
    }

    /// `width` values for each own column, followed by those of the ghosts.
    pub fn extended<B: Vectors, T: Element>(&self, device: &B, own: &Buf<B, T>, width: usize) -> Result<Buf<B, T>> {
        let Halo { route, wanted } = self.halo()?;
        let arrived = route.carry(&device.download(&device.gather(own, &device.upload(wanted)?, width)?)?, width)?;
        let mut tail = arrived.clone();
        for (&(_, place), values) in self.sorted.iter().zip(arrived.chunks(width)) {
            tail[place as usize * width..][..width].copy_from_slice(values);
        }
        joined(device, own, self.own() * width, &tail)
    }

    /// Given a value for each column, merges those of the ghosts into their owners'.
    pub fn fold<T: Element>(&self, values: &mut [T], merge: impl Fn(T, T) -> T) -> Result<()> {
        let Halo { route, wanted } = self.halo()?;
        let theirs: Vec<T> = self.sorted.iter().map(|&(_, place)| values[self.own() + place as usize]).collect();
        for (&column, value) in wanted.iter().zip(route.reversed().carry(&theirs, 1)?) {
            values[column as usize] = merge(values[column as usize], value);
        }
        Ok(())
    }
}

/// The first `len` elements of `head`, followed by `tail`.
fn joined<B: Memory, T: Element>(device: &B, head: &Buf<B, T>, len: usize, tail: &[T]) -> Result<Buf<B, T>> {
    let mut whole = device.alloc(len + tail.len())?;
    device.copy(head, &mut whole, 0)?;
    device.copy(&device.upload(tail)?, &mut whole, len)?;
    Ok(whole)
}

impl<B: Vectors> Pattern<B> {
    /// The ranks that share its rows.
    pub fn ranks(&self) -> Ranks {
        self.ghosts.as_ref().map(|ghosts| ghosts.ranks().clone()).unwrap_or_default()
    }

    /// The number of columns without the ghosts.
    pub fn own_cols(&self) -> usize {
        self.ghosts.as_ref().map_or(self.cols, |ghosts| ghosts.own())
    }

    /// Values for the own columns with those of the ghosts after them; nothing for a matrix that is not shared.
    pub fn extension<T: Element>(&self, device: &B, own: &Buf<B, T>) -> Result<Option<Buf<B, T>>> {
        self.ghosts.as_ref().map(|ghosts| ghosts.extended(device, own, own.count() / ghosts.own())).transpose()
    }

    /// The same, or else the values as they are.
    pub fn extended<T: Element>(&self, device: &B, own: Buf<B, T>) -> Result<Buf<B, T>> {
        Ok(self.extension(device, &own)?.unwrap_or(own))
    }

    /// Given a number for each column, the largest that any rank has for it.
    pub fn largest_by_column(&self, device: &B, numbers: Buf<B, i32>) -> Result<Buf<B, i32>> {
        let Some(ghosts) = &self.ghosts else { return Ok(numbers) };
        let mut numbers = device.download(&numbers)?;
        ghosts.fold(&mut numbers, i32::max)?;
        ghosts.extended(device, &device.adopt(numbers)?, 1)
    }
}
