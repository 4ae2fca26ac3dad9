//! Says why a system was not solved, and what to try.

use super::{Attempt, Facts, Krylov, Options, Residuals, Status};
use crate::Result;
use crate::backend::Bsr;
use crate::backend::cpu::Cpu;
use crate::precond::Precond;

/// A proof that no x meets the tolerance, for the two ways in which models most often have no solution.
pub fn inconsistency(a: &Bsr<Cpu>, b: &[f64], user_rows: Option<&[u32]>, options: &Options) -> Result<Option<String>> {
    let ranks = &options.ranks;
    let [largest] = ranks.largest([b.iter().fold(0.0, |most, value| value.abs().max(most))]);
    let squares = b.iter().map(|value| (value / largest).powi(2)).sum();
    let [squares, total, rows] = ranks.sums([squares, b.iter().sum(), b.len() as f64]);
    let matters = |value: f64| (value / largest).abs() > options.tol * squares.sqrt();

    let is_empty = |row: usize| a.values[a.pattern.range(row)].iter().all(|&value| value == 0.0);
    let number = |row: usize| user_rows.map_or(row, |numbers| numbers[row] as usize);
    let own = (0..a.rows()).filter(|&row| matters(b[row]) && is_empty(row)).map(|row| [number(row) as f64, b[row]]);
    let first = |found: &[[f64; 2]]| found.iter().copied().min_by(|a, b| a[0].total_cmp(&b[0]));
    if let Some([row, value]) = first(&ranks.gather_all(first(&own.collect::<Vec<_>>()).as_slice())?) {
        let number = row as usize / options.parts() + 1;
        return Ok(Some(format!(
            "the system is inconsistent: empty row {number} has no nonzero entry, but its right-hand side is {value}; \
             check how that equation is assembled"
        )));
    }

    let (mut sums, add) = (vec![[0.0; 2]; a.pattern.cols], |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]]);
    for (&column, &value) in a.pattern.columns.iter().zip(a.values.iter()) {
        sums[column as usize] = add(sums[column as usize], [value, value.abs()]);
    }
    a.pattern.ghosts.iter().try_for_each(|ghosts| ghosts.fold(&mut sums, add))?;
    let is_unbalanced = sums[..b.len()].iter().any(|&[net, gross]| net.abs() > 4.0 * f64::EPSILON * gross);
    Ok((!ranks.any(is_unbalanced) && matters(total / rows.sqrt())).then(|| {
        format!(
            "the system is inconsistent: every column sums to zero, as in a pure Neumann problem, but the right-hand \
             side sums to {total:.3e}; subtract its mean or fix one unknown"
        )
    }))
}

fn reached(best: &Residuals) -> String {
    let Residuals { residual, scaled_residual, reduced_residual, .. } = *best;
    let is_worst = reduced_residual > 2.0 * residual.max(scaled_residual);
    let reduced = if is_worst { format!(", without penalty rows {reduced_residual:.1e}") } else { String::new() };
    format!("residual {residual:.1e}, row-scaled {scaled_residual:.1e}{reduced}")
}

pub fn structurally_singular(unmatched: usize, best: &Residuals) -> String {
    format!(
        "the matrix is singular by its pattern alone, which leaves {unmatched} of the equations without an unknown of \
         their own, and the system looks inconsistent ({}); look for empty columns and repeated constraints",
        reached(best)
    )
}

/// The message for the attempt that tells most.
pub fn explain(attempt: &Attempt, best: &Residuals, facts: &Facts, options: &Options) -> String {
    let Attempt { method, status, iterations } = attempt;
    let reached = reached(best);
    let advice = match (options.solver, options.precond) {
        (Krylov::Cg, _) if !facts.symmetric => "CG needs a symmetric matrix and this one is not, so leave out --solver",
        (Krylov::Auto, Precond::Auto) => {
            "the matrix may be singular or the system inconsistent, so check the boundary conditions and for repeated equations"
        }
        (Krylov::Auto, _) => "leave out --precond to let stronger ones be tried",
        (_, Precond::Auto) => "leave out --solver to let other methods be tried",
        _ => "leave out --solver and --precond to let stronger methods be tried",
    };
    match status {
        Status::NotPositiveDefinite => format!(
            "CG met a direction of negative or no curvature at iteration {}, so the matrix is not positive definite; try --solver gmres",
            iterations + 1
        ),
        Status::RoundingFloor => format!(
            "the rounding floor of f64 keeps this system from --tol {:e}: the best x has {reached}; --tol {} would pass",
            options.tol,
            passing_tolerance(best.worst())
        ),
        Status::Singular => format!(
            "the matrix is singular to working precision and the system looks inconsistent: x grows until rounding \
             hides b ({reached}); check the boundary conditions and for repeated equations"
        ),
        Status::MaxIterations => format!("{method} reached --max-iter at {reached}; raise it, or resume with --x0"),
        Status::Interrupted => format!("interrupted after {iterations} iterations at {reached}; resume with --x0"),
        _ => format!("{method} {status} after {iterations} iterations at {reached}; {advice}"),
    }
}

/// A round number with some room, since the residual at the floor varies from run to run of the iteration.
fn passing_tolerance(worst: f64) -> String {
    let power = (2.0 * worst).log10().floor();
    format!("{:.0e}", (2.0 * worst / 10_f64.powf(power)).ceil() * 10_f64.powf(power))
}
