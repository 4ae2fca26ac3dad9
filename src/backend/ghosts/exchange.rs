//! Brings a rank the rows of its neighbours that a set-up step needs, so that the kernels of one device can do it.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Ghosts, Halo, joined};
use crate::Result;
use crate::backend::cpu::{Cpu, tabulate};
use crate::backend::{Backend, Bsr, Origin, Pattern, Shape};
use crate::distributed::Shares;
use crate::matrix::{Csr, inverse_order};

/// The entries in ghost columns, for the rows that have any.
pub struct Boundary {
    pub rows: Vec<u32>,
    pub entries: Bsr<Cpu>,
}

impl<B: Backend> Bsr<B> {
    /// Host rows on a device. `columns` says which rank owns which, and ghosts come in whole blocks of `edge`.
    pub fn shared(device: &B, matrix: Cow<Csr>, columns: &Shares, edge: usize) -> Result<Self> {
        let mut rows = match matrix {
            Cow::Borrowed(matrix) if !columns.ranks.several() => return Self::upload(device, matrix),
            Cow::Borrowed(matrix) => Bsr::upload(&Cpu, matrix)?,
            Cow::Owned(matrix) => Bsr::of_csr(matrix),
        };
        let ghosts = columns.ranks.several().then(|| {
            let ghosts = Ghosts::reached_by(columns.clone(), rows.pattern.columns.iter().copied(), edge);
            rows.localise(&ghosts);
            ghosts
        });
        rows.moved_to(device, ghosts)
    }

    /// The rows on the host, with global columns.
    pub fn with_global_columns(&self, device: &B) -> Result<Bsr<Cpu>> {
        let rows = self.transfer(device, &Cpu)?;
        let Some(ghosts) = &self.pattern.ghosts else { return Ok(rows) };
        rows.host_rows().renumbered(ghosts.shares.total(), ghosts.to_global())
    }

    /// The whole matrix, on every rank.
    pub fn gathered(&self, device: &B) -> Result<Self> {
        self.with_global_columns(device)?.host_rows().gathered(&self.pattern.ranks())?.moved_to(device, None)
    }

    /// The matrix without its ghost columns, as one that is not shared.
    pub fn own_part(&self, device: &B) -> Result<Self> {
        self.pattern.ghosts.as_ref().map_or(Ok(self.clone()), |ghosts| self.columns_within(device, 0..ghosts.own()))
    }

    fn columns_within(&self, device: &B, columns: std::ops::Range<usize>) -> Result<Self> {
        let pattern = device.columns_within(&self.pattern, columns)?;
        let values = device.moved_values(self, Origin::Same, &pattern)?;
        Ok(Self::new(pattern, self.shape, values))
    }

    /// Some rows, on the host.
    fn chosen(&self, device: &B, rows: &[u32]) -> Result<Bsr<Cpu>> {
        let choice = device.pattern_of_map(&device.upload(rows)?, self.pattern.rows)?;
        let (edge, identities) = (self.shape.rows, device.identity_blocks(rows.len(), self.shape.rows)?);
        Self::new(choice, Shape::square(edge), identities).times(device, self)?.transfer(device, &Cpu)
    }

    pub fn boundary(&self, device: &B) -> Result<Boundary> {
        let ghosts = self.pattern.own_cols()..self.pattern.cols;
        let rows = device.rows_reaching(&self.pattern, ghosts.start)?;
        Ok(Boundary { entries: self.chosen(device, &rows)?.columns_within(&Cpu, ghosts)?, rows })
    }

    /// The right side of a product whose left side has these ghosts: the same rows, and those of the ghosts below.
    pub(in crate::backend) fn with_rows_for(&self, device: &B, left: &Ghosts) -> Result<(Self, Arc<Ghosts>)> {
        let (Halo { route, wanted }, Some(ghosts)) = (left.halo()?, &self.pattern.ghosts) else {
            unreachable!("both sides of a product are shared, or neither");
        };
        let sent = self.chosen(device, wanted)?.host_rows().renumbered(ghosts.shares.total(), ghosts.to_global())?;
        let arrived = sent.host_rows().carried(route)?;

        let ghosts = ghosts.widened(arrived.pattern.columns.iter().copied(), 1);
        let arrivals = inverse_order(&left.sorted.iter().map(|ghost| ghost.1).collect::<Vec<_>>());
        let rows = (arrivals.len(), |ghost: usize| arrivals[ghost] as usize);
        let below = arrived.host_rows().rearranged(rows, (ghosts.cols(), ghosts.to_local()))?;
        Ok((self.above(device, below, self.pattern.rows + arrivals.len(), &ghosts)?, ghosts))
    }

    /// The matrix with more rows below. The CPU reads them where they are, which saves a copy of its own.
    fn above(&self, device: &B, below: Bsr<Cpu>, rows: usize, ghosts: &Arc<Ghosts>) -> Result<Self> {
        if B::QUEUED {
            return self.stacked(device, &below, rows, ghosts.clone());
        }
        Ok(Self { below: Some(Arc::new(below)), ..self.clone() })
    }

    /// The entries that other ranks have in the own columns, as a row for each ghost of a numbering of the rows, which
    /// is `known` with whatever else that takes.
    fn foreign_entries(&self, device: &B, known: &Ghosts) -> Result<(Bsr<Cpu>, Arc<Ghosts>)> {
        let ghosts = self.pattern.ghosts.as_ref().expect("only a shared matrix has any");
        let (Halo { route, wanted }, Boundary { rows, entries }) = (ghosts.halo()?, self.boundary(device)?);
        let (by_column, first) = (entries.transposed(&Cpu)?, known.shares.own().start as u32);
        let sent = by_column.host_rows().rearranged(
            (ghosts.ids.len(), |at| ghosts.own() + ghosts.sorted[at].1 as usize),
            (known.shares.total(), |row| first + rows[row as usize]),
        )?;
        let arrived = sent.host_rows().carried(&route.reversed())?;

        let known = known.widened(arrived.pattern.columns.iter().copied(), 1);
        let place = |id| known.place(id).expect("they were widened by these");
        let by_row = arrived.host_rows().renumbered(known.ids.len(), place)?.transposed(&Cpu)?;
        Ok((by_row.host_rows().renumbered(ghosts.own(), |item| wanted[item as usize])?, known))
    }

    /// A square matrix in which a kernel finds the mirror image of every entry: it has uncounted rows for its ghosts.
    pub fn with_mirrors(&self, device: &B) -> Result<Self> {
        let Some(ghosts) = &self.pattern.ghosts else { return Ok(self.clone()) };
        self.above(device, self.foreign_entries(device, ghosts)?.0, self.pattern.rows, ghosts)
    }

    /// The matrix whose transpose begins with this rank's rows of the transpose, and the ghosts of those.
    pub(in crate::backend) fn with_whole_columns(
        &self,
        device: &B,
        ghosts: &Arc<Ghosts>,
    ) -> Result<(Self, Arc<Ghosts>)> {
        let own_rows = Ghosts::new(ghosts.ranks().shares(self.pattern.rows), Vec::new());
        let (below, rows) = self.foreign_entries(device, &own_rows)?;
        Ok((self.stacked(device, &below, rows.cols(), ghosts.clone())?, rows))
    }

    fn stacked(&self, device: &B, below: &Bsr<Cpu>, rows: usize, ghosts: Arc<Ghosts>) -> Result<Self> {
        let whole = self.pattern.stacked(device, &below.pattern)?;
        let pattern = Pattern { rows, cols: ghosts.cols(), ghosts: Some(ghosts), ..whole };
        let values = joined(device, &self.values, self.pattern.entries() * self.shape.area(), &below.values)?;
        Ok(Self::new(pattern, self.shape, values))
    }
}

impl<B: Backend> Pattern<B> {
    /// These rows and then those of `below`, with as many columns as that has.
    pub fn stacked(&self, device: &B, below: &Pattern<Cpu>) -> Result<Self> {
        let entries = self.entries();
        if entries + below.entries() > crate::matrix::MAX_ENTRIES {
            return Err(crate::Error::too_many_blocks());
        }
        let starts = tabulate(below.rows + 1, |row| entries as u32 + below.starts[row])?;
        Ok(Self {
            rows: self.rows + below.rows,
            cols: below.cols,
            longest: self.longest.max(below.longest),
            starts: joined(device, &self.starts, self.rows, &starts)?,
            columns: joined(device, &self.columns, entries, &below.columns)?,
            ghosts: None,
        })
    }
}
