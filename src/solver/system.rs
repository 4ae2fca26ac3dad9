//! The system that a method iterates on: scaled, cut into blocks, perhaps renumbered, and preconditioned.

use super::plan::{Effort, Rung};
use super::problem::Problem;
use super::structure::Structure;
use super::{Facts, Krylov, Options, Precision, Signs};
use crate::Result;
use crate::backend::{Backend, Buf, Builder, Frame, Scaling, Split};
use crate::krylov::{Operator, Preconditioner};
use crate::matrix::exponent;
use crate::precond::amg::Modes;
use crate::precond::wells::{Coupling, WellTerm};
use crate::precond::{self, Input, Log, Ordering, Precond, ilut};

/// A, less the wells' term if there is one.
pub struct Matrix<B: Backend> {
    packed: Split<B>,
    wells: Option<Coupling<B, f64>>,
}

impl<B: Backend> Operator<B> for Matrix<B> {
    fn apply(&mut self, device: &B, x: &Buf<B>, y: &mut Buf<B>) -> Result<()> {
        self.packed.multiply(device, x, y)?;
        self.wells.as_mut().map_or(Ok(()), |wells| wells.add(device, -1.0, x, y))
    }

    fn apply_dots(
        &mut self,
        device: &B,
        x: &Buf<B>,
        y: &mut Buf<B>,
        w: Option<&Buf<B>>,
        sums: &mut B::Sums,
    ) -> Result<()> {
        if let (Some(whole), None) = (self.packed.whole(), &self.wells) {
            return device.multiply_dots(whole, x, y, w, sums);
        }
        self.apply(device, x, y)?;
        device.dots(y, w.unwrap_or(x), sums)
    }
}

pub struct System<B: Backend> {
    pub frame: Frame<B>,
    pub a: Matrix<B>,
    pub m: Box<dyn Preconditioner<B>>,
    /// The rows, with those that pad the last block.
    pub rows: usize,
}

impl<B: Backend> System<B> {
    pub fn new(
        on: Builder<B>,
        problem: &Problem<B>,
        structure: &Structure<B>,
        rung: &Rung,
        options: &Options,
        log: &mut Log,
    ) -> Result<Self> {
        let (device, facts, kind) = (on.device, &problem.facts, rung.method.precond);
        let (scaling, factors) = match rung.fill(facts) {
            Some(fill) => {
                matched(device, problem, (fill, rung.effort), log).map(|(scaling, factors)| (scaling, Some(factors)))?
            }
            None => (scaling(device, problem, needs_uniform_scaling(rung, facts, options))?, None),
        };
        log.step(device, if factors.is_some() { "matching and ILUT" } else { "scaling" })?;
        // ILUT has an order of its own, and no blocks.
        let scalar =
            factors.as_ref().map(|_| Structure::new(device, &problem.a.pattern, 1, false, false)).transpose()?;
        let structure = scalar.as_ref().unwrap_or(structure);
        let (frame, blocks) = structure.fill(device, &problem.a, scaling)?;
        log.step(device, "blocks")?;
        let wells =
            options.wells.as_ref().map(|wells| WellTerm::new(device, wells, &frame, &blocks.pattern)).transpose()?;
        let input = Input {
            wells: wells.as_ref(),
            tuning: options.tuning,
            on,
            a: &blocks,
            layout: &structure.layout,
            symmetric: facts.symmetric,
            ordering: options.ordering,
            pressure: problem.likeliest_pressure,
            modes: if kind == Precond::Amg { modes(device, &frame, &options.near_null, blocks.rows())? } else { None },
            factors,
        };
        let m = precond::build(kind, rung.method.precision == Precision::F32, input, log)?;
        // These values come last, so that they take memory that the set-up has freed.
        let packed = blocks.split_in(device, &structure.layout)?;
        let a = Matrix { packed, wells: wells.map(|wells| wells.coupling(device, None)).transpose()? };
        log.step(device, "layout")?;
        let rows = blocks.rows();
        drop(blocks);
        // The vectors of a solve: b, the start and its residual, the method's own, and those that judge the result.
        device.reserve(if rung.method.solver == Krylov::Bicgstab { 11 } else { 8 }, rows)?;
        Ok(Self { frame, a, m, rows })
    }
}

/// Multigrid relies on constants being near-null, and CPR on fluxes that cancel, which only a uniform scaling keeps.
/// So does ILU0 in natural order keep the textbook's inner products, and with them its iteration counts. Under CG,
/// Jacobi takes the same steps with any scaling, so it is spared the copy.
fn needs_uniform_scaling(rung: &Rung, facts: &Facts, options: &Options) -> bool {
    match rung.method.precond {
        Precond::Ilu0 => options.ordering == Ordering::Natural && facts.spread <= 64,
        Precond::Jacobi => rung.method.solver == Krylov::Cg && facts.spread <= 64,
        kind => matches!(kind, Precond::None | Precond::Amg | Precond::Cpr),
    }
}

pub fn scaling<B: Backend>(device: &B, problem: &Problem<B>, uniform: bool) -> Result<Scaling<B>> {
    let negate = problem.facts.diagonal == Signs::Negative;
    if uniform {
        // A matrix of ordinary size needs none, and then no copy.
        let (low, high) = problem.survey.exponents();
        let shift = Some(-(low + high) / 2).filter(|shift| shift.abs() > 16).unwrap_or(0);
        return Ok(Scaling { negate, shift, ..Scaling::IDENTITY });
    }
    let [rows, columns] = device.equilibrate(&problem.a, &problem.rows, problem.facts.symmetric)?.map(Some);
    Ok(Scaling { negate, shift: 0, rows, columns })
}

/// The host's part of ILUT: the scaling that goes with the matching, and the factors. Each of several ranks takes its
/// own rows and columns; but as the last resort, which only small systems get, the whole matrix.
fn matched<B: Backend>(
    device: &B,
    Problem { a, ranks, .. }: &Problem<B>,
    (fill, effort): (ilut::Fill, Effort),
    log: &mut Log,
) -> Result<(Scaling<B>, ilut::Factors)> {
    let gathers = ranks.several() && effort == Effort::Heavy;
    let (part, own) =
        if gathers { (a.gathered(device)?, ranks.shares(a.rows()).own()) } else { (a.own_part(device)?, 0..a.rows()) };
    let matrix = part.download(device)?;
    let matching = ilut::match_rows(&matrix);
    log.unmatched = if gathers || !ranks.several() { matching.unmatched } else { 0 };
    let shifts =
        |scales: &[f64]| device.adopt(scales[own.clone()].iter().map(|&scale| exponent(scale)).collect::<Vec<_>>());
    let (rows, columns) = (shifts(&matching.row_scale)?, a.pattern.extended(device, shifts(&matching.column_scale)?)?);
    let scaling = Scaling { rows: Some(rows), columns: Some(columns), ..Scaling::IDENTITY };
    Ok((scaling, ilut::factorise(&matrix, &matching, fill)))
}

/// The near-null vectors, interleaved and in the frame's order.
fn modes<B: Backend>(device: &B, frame: &Frame<B>, vectors: &[Vec<f64>], rows: usize) -> Result<Option<Modes<B>>> {
    let (count, Some(first)) = (vectors.len(), vectors.first()) else { return Ok(None) };
    let order = frame.order.as_ref().map(|order| device.download(order)).transpose()?;
    let value = |place: usize| {
        let (row, mode) = (place / count, place % count);
        let user_row =
            order.as_ref().map_or(row, |order| order[row / frame.block] as usize * frame.block + row % frame.block);
        if user_row < first.len() { vectors[mode][user_row] } else { 0.0 }
    };
    Ok(Some(Modes { count, values: device.upload(&crate::backend::cpu::tabulate(rows * count, value)?)? }))
}
