//! Exact block ILU0, in an order that suits the device.

use std::sync::Arc;

use super::triangular::Triangular;
use super::{Log, Ordering};
use crate::Result;
use crate::backend::{Backend, Bsr, Buf, Builder, Real, Stages};
use crate::matrix::Schedule;
use crate::parallel::join;

/// A CPU thread takes a slab of at least this many rows in their own order, and there are at most `SLABS` slabs.
const SLAB_ROWS: usize = 32_768;
const SLABS: usize = 32;
/// The block rows from which the CPU cuts a matrix into slabs.
pub const SLABS_FROM: usize = 4 * SLAB_ROWS;
/// A matrix of this many values gets two colours at least, and twice as many for each factor of four.
const STAGE_VALUES: usize = 1_000_000;
const LONGEST_CYCLE: usize = 12;

/// A matrix, and the number of such shares that make the system.
pub type Share<'a, B> = (&'a Bsr<B>, usize);

/// The pattern of a matrix on the host, with what the choice of an order depends on.
struct Graph {
    rows: usize,
    starts: Vec<u32>,
    columns: Vec<u32>,
    /// With those of the other ranks, so that their number does not change the colours, and with them the iterations.
    values: usize,
    ordering: Ordering,
    queued: bool,
}

impl Graph {
    fn of<B: Backend>(device: &B, (a, shares): Share<B>, ordering: Ordering) -> Result<Self> {
        let (rows, values) = (a.pattern.rows, shares * a.pattern.entries() * a.shape.area());
        let ordering =
            if ordering == Ordering::Auto && !B::QUEUED && rows < SLABS_FROM { Ordering::Natural } else { ordering };
        let (starts, columns) = match ordering {
            Ordering::Natural if !B::QUEUED => Default::default(),
            _ => (device.download(&a.pattern.starts)?, device.download(&a.pattern.columns)?),
        };
        Ok(Self { rows, starts, columns, values, ordering, queued: B::QUEUED })
    }

    /// The most stages with which the natural order solves faster on a GPU than a coloured one.
    fn stages_to_beat(&self, coloured: &Schedule) -> usize {
        /// How many times the iterations of the natural order a coloured one takes, typically.
        const COLOUR_PENALTY: usize = 2;
        // The rest of an iteration, in units of the 6 µs that a stage takes.
        let rest = 4 + self.values / 750_000;
        COLOUR_PENALTY * (coloured.stages() + rest) - rest
    }
}

/// Chooses the order of elimination.
fn choose(graph: &Graph) -> Order {
    let coloured = |name, run| {
        // More colours cost launches and save iterations, so there are as many as keep each launch worth its while.
        let cycle = if run == 1 { (2 * (graph.values / STAGE_VALUES).isqrt()).clamp(1, LONGEST_CYCLE) } else { 1 };
        (name, Schedule::colours(&graph.starts, &graph.columns, run, cycle as u32))
    };
    let (name, schedule) = match graph.ordering {
        Ordering::Natural if graph.queued => ("natural", Schedule::levels(&graph.starts, &graph.columns)),
        Ordering::Natural => ("natural", Schedule::serial(graph.rows)),
        Ordering::Multicolour => coloured("multicolour", 1),
        Ordering::Auto if !graph.queued => coloured("slabs", graph.rows.div_ceil(SLABS).max(SLAB_ROWS)),
        Ordering::Auto => {
            let coloured = coloured("multicolour", 1);
            let natural = Schedule::levels_within(&graph.starts, &graph.columns, graph.stages_to_beat(&coloured.1));
            natural.map_or(coloured, |natural| ("natural", natural))
        }
    };
    Arc::new((name, schedule))
}

/// An order of elimination and its name.
pub type Order = Arc<(&'static str, Schedule)>;

/// Finds the order on the host, while `meanwhile` keeps the device busy.
pub fn order_during<B: Backend, R: Send>(
    on: Builder<B>,
    a: Share<B>,
    ordering: Ordering,
    meanwhile: impl FnOnce() -> Result<R> + Send,
) -> Result<(Order, R)> {
    // Downloads on a second thread can slow NVIDIA's later launches by a third, which only a large one repays.
    let (device, is_needed, is_large) = (on.device, !on.replays(), a.0.pattern.entries() > 1 << 21);
    let fetch = |is_due: bool| (is_needed && is_due).then(|| Graph::of(device, a, ordering)).transpose();
    let early = fetch(!is_large)?;
    let find = || fetch(is_large).map(|late| early.or(late).as_ref().map(choose));
    let (result, chosen) = join(meanwhile, find);
    let (result, chosen) = (result?, chosen?);
    Ok((on.recall(|| Ok(chosen.expect("an order was chosen, since none is recorded")))?, result))
}

pub fn order<B: Backend>(on: Builder<B>, a: Share<B>, ordering: Ordering) -> Result<Order> {
    on.recall(|| Ok(choose(&Graph::of(on.device, a, ordering)?)))
}

/// The factors in one matrix, the stages of their order, and that order if it is not the matrix's own.
pub struct Factorised<B: Backend> {
    pub lu: Bsr<B>,
    pub stages: Stages<B>,
    pub order: Option<Buf<B, u32>>,
}

pub fn factors<B: Backend>(on: Builder<B>, a: &Bsr<B>, order: &Order, log: &mut Log) -> Result<Factorised<B>> {
    let (device, (name, schedule)) = (on.device, &**order);
    log.ordering = Some((name, schedule.stages()));
    let order = schedule.order.as_deref().map(|order| device.upload(order)).transpose()?;
    let (ordered, stages) = (a.permuted(on, order.as_ref())?, Stages::upload(device, schedule)?);
    log.step(device, "ordering")?;
    let lu = device.factorise(&ordered, &stages)?;
    log.step(device, "factorisation")?;
    Ok(Factorised { lu, stages, order })
}

pub fn build<B: Backend, T: Real>(
    on: Builder<B>,
    a: &Bsr<B>,
    order: &Order,
    log: &mut Log,
) -> Result<Triangular<B, T>> {
    let (device, Factorised { lu, stages, order }) = (on.device, factors(on, a, order, log)?);
    let maps = [order.as_ref().map(|order| device.duplicate(order)).transpose()?, order];
    let triangular = Triangular::new(on, &lu, &device.diagonal(&lu, false)?, stages, maps)?;
    log.step(device, "triangles")?;
    Ok(triangular)
}
