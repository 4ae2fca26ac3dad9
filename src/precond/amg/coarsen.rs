//! Makes one level from the one above: strength, aggregates, prolongator and Galerkin product.

use std::sync::Arc;

use crate::backend::{Backend, Bsr, Buf, Builder, Diagonal, Pattern, Real, Shape, Side, Split, Strength};
use crate::precond::Log;
use crate::{Ranks, Result};

/// The strength threshold on the finest level, and on the others, whose rows are longer.
const THRESHOLDS: [f32; 2] = [0.25, 0.15];
/// The damping of the Jacobi step on the prolongator; and on the coarse levels of a symmetric matrix, whose Gershgorin
/// bounds are loose. Complex eigenvalues do not bear the larger one.
const DAMPING: [f64; 2] = [1.5, 1.8];
/// A coarse level must have at most this share of the rows above it.
const LEAST_PROGRESS: f64 = 0.75;
/// With a smoothed prolongator, AP may have this many times the values of A, and the coarse matrix half as many.
const FILL: usize = 3;

/// Vectors that A nearly maps to zero, interleaved: `count` values for each scalar row.
pub struct Modes<B: Backend> {
    pub count: usize,
    pub values: Buf<B>,
}

impl<B: Backend> Modes<B> {
    pub fn gathered(self, device: &B, ranks: &Ranks) -> Result<Self> {
        Ok(Self { values: device.adopt(ranks.gather_all(&device.download(&self.values)?)?)?, ..self })
    }
}

pub struct Fine<'a, B: Backend> {
    pub a: &'a Bsr<B>,
    pub inverse: Diagonal<B>,
    /// How far the rows' Gershgorin bounds exceed the spectral radius.
    pub slack: f64,
    /// Without these, the constant in each unknown of a block.
    pub modes: Option<&'a Modes<B>>,
    pub symmetric: bool,
    pub finest: bool,
}

pub struct Coarser<B: Backend, T: Real> {
    pub a: Bsr<B>,
    pub modes: Option<Modes<B>>,
    pub restrict: Split<B, T>,
    pub prolong: Split<B, T>,
}

/// The next level, or nothing where coarsening stalls.
pub fn coarsen<B: Backend, T: Real>(on: Builder<B>, fine: Fine<B>, log: &mut Log) -> Result<Option<Coarser<B, T>>> {
    let (device, a) = (on.device, fine.a);
    let threshold = THRESHOLDS[usize::from(!fine.finest)];
    let longest = 256.max(16 * a.pattern.mean_length());
    let filtered = a.filtered(on, Strength { threshold, symmetric: fine.symmetric, longest })?;
    log.step(device, "strength")?;
    let ranks = a.pattern.ranks();
    let (aggregates, membership) = on.recall(|| {
        let (aggregates, count) = device.aggregate(&filtered)?;
        // The modes of an aggregate are made orthogonal on one device.
        let membership = super::across::membership(device, &filtered, (&aggregates, count), fine.modes.is_none())?;
        Ok((Arc::new(aggregates), Arc::new(membership)))
    })?;
    let (count, members) = (ranks.total(membership.own_cols()), ranks.total(membership.entries()));
    let edge = fine.modes.map_or(a.shape.rows, |modes| modes.count);
    if members == 0 || count as f64 > LEAST_PROGRESS * ranks.total(a.pattern.rows) as f64 {
        return Ok(None);
    }
    let (tentative, modes) = tentative(device, membership, a.shape.rows, fine.modes)?;
    log.step(device, "aggregation")?;

    // The bound is generous for small levels, which are nearly dense and cost nothing.
    let limit = (FILL * a.pattern.entries() * a.shape.rows / edge).max(1 << 20);
    let level = Galerkin { on, a, aggregates: &aggregates };
    let smoothed = smoothed_transfers(on, &fine, filtered, &tentative)?;
    log.step(device, "prolongation")?;
    // Where smoothing fills in, plain aggregation takes over, which cannot.
    let coarser = match level.build(smoothed, limit, log)? {
        Some(coarser) => Some(coarser),
        None => level.build((tentative, None), usize::MAX, log)?,
    };
    Ok(coarser.map(|coarser| Coarser { modes, ..coarser }))
}

/// The prolongator that is constant, or follows the modes, on each aggregate; and the modes of the coarse level.
fn tentative<B: Backend>(
    device: &B,
    pattern: Arc<Pattern<B>>,
    edge: usize,
    modes: Option<&Modes<B>>,
) -> Result<(Bsr<B>, Option<Modes<B>>)> {
    let Some(&Modes { count, ref values }) = modes else {
        let identities = device.identity_blocks(pattern.entries(), edge)?;
        return Ok((Bsr::new(pattern, Shape::square(edge), identities), None));
    };
    let shape = Shape { rows: edge, cols: count };
    let [q, r] = device.orthonormalise(&pattern, &device.transposed(&pattern)?, values, shape)?;
    Ok((Bsr::new(pattern, shape, q), Some(Modes { count, values: r })))
}

/// P, and R unless it is the transpose of P.
type Transfers<B> = (Bsr<B>, Option<Bsr<B>>);

/// One Jacobi step on the tentative prolongator. For a nonsymmetric A the restriction gets its own, with Aᵀ.
fn smoothed_transfers<B: Backend>(
    on: Builder<B>,
    fine: &Fine<B>,
    filtered: Bsr<B>,
    tentative: &Bsr<B>,
) -> Result<Transfers<B>> {
    let device = on.device;
    let omega = DAMPING[usize::from(fine.symmetric && !fine.finest)] * fine.slack;
    let Diagonal { edge, values } = device.bounded_inverse(&filtered, &fine.inverse)?;
    let inverse = Diagonal { edge, values: filtered.pattern.extended(device, values)? };
    let step = |side| -> Result<_> {
        Ok(Bsr::new(filtered.pattern.clone(), filtered.shape, device.jacobi_values(&filtered, &inverse, omega, side)?))
    };
    let restrict = if fine.symmetric { None } else { Some(tentative.transposed(on)?.times(on, &step(Side::Right)?)?) };
    let left = step(Side::Left)?;
    drop(filtered);
    let prolong = left.times(on, tentative)?;
    Ok((prolong, restrict))
}

struct Galerkin<'a, B: Backend> {
    on: Builder<'a, B>,
    a: &'a Bsr<B>,
    aggregates: &'a Buf<B, u32>,
}

impl<B: Backend> Galerkin<'_, B> {
    /// RAP, or nothing if AP has more than `limit` blocks or RAP more than half as many.
    fn build<T: Real>(&self, (p, r): Transfers<B>, limit: usize, log: &mut Log) -> Result<Option<Coarser<B, T>>> {
        let Builder { device, .. } = self.on;
        let r = r.map_or_else(|| p.transposed(self.on), Ok)?;
        log.step(device, "transposition")?;
        if let Some(fused) = B::FUSED_PRODUCT {
            let Some(a) = r.times_at_once(device, fused, &[self.a, &p], limit / 2)? else { return Ok(None) };
            log.step(device, "Galerkin product")?;
            let prolong = { p }.split(self.on)?;
            return Ok(Some(Coarser { a, modes: None, restrict: r.split(self.on)?, prolong }));
        }
        // R does not read the rows outside the aggregates, and those may be dense.
        let Some(ap) = self.a.times_within(self.on, &p, Some(self.aggregates), limit)? else { return Ok(None) };
        log.step(device, "Galerkin product")?;
        let prolong = p.split(self.on)?;
        drop(p);
        log.step(device, "level layouts")?;
        let Some(a) = r.times_within(self.on, &ap, None, limit / 2)? else { return Ok(None) };
        drop(ap);
        log.step(device, "Galerkin product")?;
        Ok(Some(Coarser { a, modes: None, restrict: r.split(self.on)?, prolong }))
    }
}
