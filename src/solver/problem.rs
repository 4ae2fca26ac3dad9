//! The user's matrix on the device, and its analysis there.

use std::borrow::Cow;
use std::sync::Arc;

use super::check::check;
use super::sample::{Sampled, sample};
use super::structure::Structure;
use super::wells::ExactWells;
use super::{Facts, Options, Signs};
use crate::backend::{Backend, Bsr, Pattern, Rows, Shape, Survey};
use crate::matrix::{self, Csr};
use crate::parallel::join;
use crate::{Error, Ranks, Result};

/// The device memory to stay within, in units of the CSR's size.
const BUDGET: f64 = 5.9;

pub struct Problem<B: Backend> {
    /// The matrix exactly as given.
    pub a: Bsr<B>,
    pub ranks: Ranks,
    pub rows: Rows<B>,
    pub wells: Option<ExactWells<B>>,
    pub survey: Survey,
    pub facts: Facts,
    /// The place of pressure to assume if CPR is used.
    pub likeliest_pressure: usize,
    sampled: Sampled,
}

impl<B: Backend> Problem<B> {
    pub fn new(device: &B, matrix: &Csr, options: &Options) -> Result<Self> {
        if options.ranks.several() {
            return Err(Error::Input("only a solver can work on several ranks".into()));
        }
        check(matrix, options)?;
        Self::analyse(device, Bsr::upload(device, matrix)?, sample::<B>(matrix, options)?, options)
    }

    /// The same, with the structure to iterate on. The host looks at the matrix while its pattern is on the way, and
    /// the device works on the pattern while the values are.
    pub fn with_structure(device: &B, given: Cow<Csr>, options: &Options) -> Result<(Self, Structure<B>)> {
        let matrix = given.as_ref();
        check(matrix, options)?;
        device.set_budget(
            (BUDGET * matrix::csr_bytes(matrix) as f64) as usize * if options.keep_structure { 2 } else { 1 },
        );
        let (ranks, shares) = (&options.ranks, options.ranks.shares(matrix.rows()));
        let stores_diagonal = || !ranks.any(!matrix::stores_diagonal(matrix, shares.own().start));
        let look = || sample::<B>(matrix, options).map(|sampled| (sampled, sampled.block == 1 && stores_diagonal()));
        if ranks.several() || !B::QUEUED {
            let (sampled, has_diagonal) = look()?;
            let a = Bsr::shared(device, given, &shares, sampled.block)?;
            let structure = Structure::new(device, &a.pattern, sampled.block, has_diagonal, sampled.scattered)?;
            return Ok((Self::analyse(device, a, sampled, options)?, structure));
        }
        let (pattern, looked) = join(|| Pattern::upload(device, matrix), look);
        let (pattern, (sampled, has_diagonal)) = (Arc::new(pattern?), looked?);
        let structure = || Structure::new(device, &pattern, sampled.block, has_diagonal, sampled.scattered);
        let (values, structure) = join(|| device.upload(matrix.data()), structure);
        Ok((Self::analyse(device, Bsr::new(pattern, Shape::SCALAR, values?), sampled, options)?, structure?))
    }

    /// The problem with the values of `matrix`, or nothing if that has another pattern than `fingerprint` stands for.
    pub fn with_values(&self, device: &B, matrix: &Csr, fingerprint: u128, options: &Options) -> Result<Option<Self>> {
        let size = ((self.a.rows(), self.facts.rows), self.a.pattern.entries());
        if !matrix.is_csr() || (matrix.shape(), matrix.nnz()) != size {
            return Ok(None);
        }
        let upload = || match &self.a.pattern.ghosts {
            Some(ghosts) => {
                Bsr::shared(device, Cow::Borrowed(matrix), &ghosts.shares, self.facts.block).map(|a| a.values)
            }
            None => device.upload(matrix.data()).map(Arc::new),
        };
        let (values, same) = join(upload, || matrix::fingerprint(matrix) == fingerprint);
        let a = Bsr { values: values?, ..self.a.clone() };
        // What the host found stays, so that a method which works is not dropped for a small change in the leak.
        same.then(|| Self::analyse(device, a, self.sampled, options)).transpose()
    }

    fn analyse(device: &B, a: Bsr<B>, sampled: Sampled, options: &Options) -> Result<Self> {
        let Sampled { block, pressure: (likeliest_pressure, is_reservoir), scattered, depth, leak, across_lines } =
            sampled;
        let ((rows, survey), ranks) = (device.survey(&a, options.complex)?, options.ranks.clone());
        let fields = ranks.largest(bytemuck::cast::<_, [u32; 8]>(survey).map(f64::from));
        let survey: Survey = bytemuck::cast(fields.map(|field| field as u32));
        if survey.not_finite != 0 {
            let matrix = a.download(device)?;
            let row = matrix
                .iter()
                .find(|(value, _)| !value.is_finite() && !ranks.several())
                .map(|(_, (row, _))| format!(" in row {}", row + 1));
            return Err(Error::Input(format!("the matrix has a value that is not finite{}", row.unwrap_or_default())));
        }
        let diagonals = a.pattern.extension(device, &rows.diagonal)?;
        let mirrored = device.is_symmetric(&a.with_mirrors(device)?, diagonals.as_ref().unwrap_or(&rows.diagonal))?;
        let shares = ranks.shares(a.rows());
        let symmetric = !ranks.any(!mirrored) && options.wells.as_ref().is_none_or(|wells| wells.is_symmetric());
        let wells = options.wells.as_ref().map(|wells| ExactWells::new(device, wells, &shares)).transpose()?;
        let diagonal = match [survey.zero_diagonal, survey.positive_diagonal, survey.negative_diagonal] {
            [0, _, 0] => Signs::Positive,
            [0, 0, _] => Signs::Negative,
            [0, ..] => Signs::Mixed,
            _ => Signs::WithZeros,
        };
        let pressure = (is_reservoir && (!symmetric || options.pressure.is_some())).then_some(likeliest_pressure);
        let (low, high) = survey.exponents();
        let facts = Facts {
            rows: shares.total(),
            entries: ranks.total(a.pattern.entries()),
            symmetric,
            diagonal,
            block,
            pressure,
            scattered,
            spread: high.abs_diff(low),
            depth,
            leak,
            across_lines,
            hubs: ranks.any(a.pattern.longest > matrix::HUB * a.pattern.mean_length()),
        };
        Ok(Self { a, ranks, rows, wells, survey, facts, likeliest_pressure, sampled })
    }
}
