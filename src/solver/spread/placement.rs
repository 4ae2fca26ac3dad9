//! Which rank works on which rows, and the way there from the user's shares.

use std::borrow::Cow;

use super::graph;
use crate::backend::{Element, HostRows};
use crate::distributed::{Route, Shares};
use crate::matrix::{self, Csr, inverse_order};
use crate::solver::{Options, Partition};
use crate::{Ordering, Ranks, Result};

/// A rank may have this many times the mean number of entries before rows are moved.
const IMBALANCE: f64 = 1.03;
/// The share of the entries that may lie in other ranks' columns before the graph is partitioned.
const FOREIGN: f64 = 0.2;

pub struct Placement {
    /// How the report calls it.
    pub name: &'static str,
    pub users: Shares,
    moves: Vec<Move>,
    /// With more ranks than block rows, each solves the whole system.
    everywhere: bool,
}

/// One rearrangement of the rows.
struct Move {
    /// The own rows, in the order of the ranks that they go to.
    leaving: Vec<u32>,
    route: Route,
    /// The arrivals, in their new order.
    arriving: Vec<u32>,
    /// The new number of each own row, unless the numbers stay.
    numbers: Option<Vec<u32>>,
}

fn picked<T: Element>(values: &[T], order: &[u32]) -> Vec<T> {
    order.iter().map(|&place| values[place as usize]).collect()
}

/// The order that sorts by `keys`, and leaves equal ones as they are.
fn sorting(keys: &[u32]) -> Vec<u32> {
    let mut order: Vec<u32> = (0..keys.len() as u32).collect();
    order.sort_by_key(|&place| keys[place as usize]);
    order
}

impl Move {
    /// Each own row goes to its destination, and stands there in the order of its key.
    fn new(ranks: &Ranks, destinations: &[u32], keys: Option<&[u32]>) -> Result<Self> {
        let (leaving, mut counts) = (sorting(destinations), vec![0; ranks.count()]);
        destinations.iter().for_each(|&rank| counts[rank as usize] += 1);
        let route = Route::new(ranks, |rank| counts[rank]);
        let arriving = sorting(&route.carry(&picked(keys.unwrap_or(destinations), &leaving), 1)?);
        let mut shift = Self { leaving, route, arriving, numbers: None };
        if keys.is_some() {
            let numbers: Vec<u32> = ranks.shares(shift.arriving.len()).own().map(|row| row as u32).collect();
            shift.numbers = Some(shift.back(&numbers)?);
        }
        Ok(shift)
    }

    fn vector<T: Element>(&self, values: &[T]) -> Result<Vec<T>> {
        Ok(picked(&self.route.carry(&picked(values, &self.leaving), 1)?, &self.arriving))
    }

    fn back<T: Element>(&self, values: &[T]) -> Result<Vec<T>> {
        let returned = self.route.reversed().carry(&picked(values, &inverse_order(&self.arriving)), 1)?;
        Ok(picked(&returned, &inverse_order(&self.leaving)))
    }

    fn rows(&self, ranks: &Ranks, matrix: &Csr) -> Result<Csr> {
        let Some(numbers) = self.numbers.as_ref().map(|own| ranks.gather_all(own)).transpose()? else {
            return Ok(HostRows::from(matrix).carried(&self.route)?.into_csr());
        };
        let order = (self.leaving.len(), |place: usize| self.leaving[place] as usize);
        let sent = HostRows::from(matrix).rearranged(order, (matrix.cols(), |column| numbers[column as usize]))?;
        let arrived = { sent }.host_rows().carried(&self.route)?;
        Ok(arrived.host_rows().reordered(&self.arriving)?.into_csr())
    }
}

impl Placement {
    /// The placement for a matrix with blocks of `block`, and this rank's rows under it.
    pub fn of<'a>(matrix: &'a Csr, users: Shares, block: usize, options: &Options) -> Result<(Self, Cow<'a, Csr>)> {
        let (ranks, everywhere) = (&options.ranks, users.total() / block < options.ranks.count());
        let mut placement = Self { name: "rows", users, moves: Vec::new(), everywhere };
        if everywhere {
            placement.name = "none";
        } else if let Some(balanced) = balanced(matrix, &placement.users, block)? {
            let destinations: Vec<_> = placement.users.own().map(|row| balanced.owner(row) as u32).collect();
            placement.moves.push(Move::new(ranks, &destinations, None)?);
        }
        let mut rows = placement.rows(matrix)?;
        let by_graph = match options.partition {
            _ if everywhere => false,
            Partition::Auto => options.ordering != Ordering::Natural && is_cut_badly(&rows, ranks),
            asked => asked == Partition::Graph,
        };
        let parts = if by_graph { graph::partition(&rows, ranks, block)? } else { None };
        if let Some((parts, clusters)) = parts {
            let scattered = options.ordering != Ordering::Natural && ranks.any(matrix::is_scattered(&rows, block));
            // Where the user's order has no locality, that of the clusters replaces it.
            let shift = Move::new(ranks, &parts, Some(if scattered { &clusters } else { &parts }))?;
            rows = Cow::Owned(shift.rows(ranks, &rows)?);
            placement.moves.push(shift);
            placement.name = "graph";
        }
        Ok((placement, rows))
    }

    /// Those that share the placed rows.
    pub fn ranks(&self) -> Ranks {
        if self.everywhere { Ranks::default() } else { self.users.ranks.clone() }
    }

    pub fn rows<'a>(&self, matrix: &'a Csr) -> Result<Cow<'a, Csr>> {
        let ranks = &self.users.ranks;
        if self.everywhere {
            return Ok(Cow::Owned(HostRows::from(matrix).gathered(ranks)?.into_csr()));
        }
        self.moves.iter().try_fold(Cow::Borrowed(matrix), |rows, shift| shift.rows(ranks, &rows).map(Cow::Owned))
    }

    /// A matrix that every rank has whole, with a column for each row of the system.
    pub fn columns(&self, matrix: &Csr) -> Result<Csr> {
        self.moves.iter().filter_map(|shift| shift.numbers.as_ref()).try_fold(matrix.clone(), |matrix, own| {
            let numbers = self.users.ranks.gather_all(own)?;
            Ok(HostRows::from(&matrix).renumbered(matrix.cols(), |column| numbers[column as usize])?.into_csr())
        })
    }

    pub fn vector<'a, T: Element>(&self, values: &'a [T]) -> Result<Cow<'a, [T]>> {
        if self.everywhere {
            return self.users.gather_all(values).map(Cow::Owned);
        }
        self.moves.iter().try_fold(Cow::Borrowed(values), |values, shift| shift.vector(&values).map(Cow::Owned))
    }

    /// The user's share of a placed vector.
    pub fn back(&self, values: Vec<f64>) -> Result<Vec<f64>> {
        if self.everywhere {
            return self.users.scattering().carry(&values, 1);
        }
        self.moves.iter().rev().try_fold(values, |values, shift| shift.back(&values))
    }
}

/// Whether consecutive rows make poor parts. They do if the numbering has no locality, if they are slabs of about one
/// plane, and if a row has nothing in its own rank's columns, as the constraints at the end of a saddle-point system.
fn is_cut_badly(rows: &Csr, ranks: &Ranks) -> bool {
    let (own, starts) = (ranks.shares(rows.rows()).own(), rows.proper_indptr());
    let is_foreign = |column: &u32| !own.contains(&(*column as usize));
    let is_stranded = |row: usize| {
        let range = matrix::row_range(&starts, row);
        let mut nonzeros =
            rows.indices()[range.clone()].iter().zip(&rows.data()[range]).filter(|entry| *entry.1 != 0.0);
        nonzeros.next().is_some_and(|first| is_foreign(first.0) && nonzeros.all(|entry| is_foreign(entry.0)))
    };
    let foreign = rows.indices().iter().filter(|column| is_foreign(column)).count();
    let [foreign, all] = ranks.sums([foreign as f64, rows.nnz() as f64]);
    ranks.any((0..rows.rows()).any(is_stranded)) || foreign > FOREIGN * all
}

/// Shares of whole blocks with about equal entries, unless the user's are such.
fn balanced(matrix: &Csr, users: &Shares, block: usize) -> Result<Option<Shares>> {
    let (ranks, own, starts) = (&users.ranks, users.own(), matrix.proper_indptr());
    let is_heavy = (matrix.nnz() * ranks.count()) as f64 > IMBALANCE * ranks.total(matrix.nnz()) as f64;
    if !ranks.any(is_heavy || own.is_empty() || !own.start.is_multiple_of(block)) {
        return Ok(None);
    }
    // A block that two ranks share counts with the first.
    let first_rows = (own.start.next_multiple_of(block)..own.end).step_by(block).map(|row| row - own.start);
    let weights: Vec<_> = first_rows.map(|row| (starts[own.len().min(row + block)] - starts[row]) as usize).collect();
    Ok(Some(Shares::balanced(ranks, &weights).map(|blocks| blocks * block)))
}
