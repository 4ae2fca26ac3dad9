//! The fused updates of CG and BiCGStab, and the scalar steps between them.

use crate::backend::cpu::Cpu;
use crate::backend::{
    Backend, Bsr, Memory, ORTHOGONAL, Part, Preconditioned, Products, Recurrences, Scalars, Stabilised, State, Step,
};
use crate::verify::bench::{Bench, Both, Value, both, rounding, widened};
use crate::verify::case::{Case, poisoned, random};
use crate::{Csr, Result};

/// The two monitoring weights of a row; each is exact in the upper half of an f32.
fn weights(i: usize) -> [f32; 2] {
    [1.0 + (i % 3) as f32 / 4.0, 0.5 + (i % 5) as f32 / 8.0]
}

/// A loop's state with this residual and a random iterate.
pub fn state<B: Backend>(device: &B, r: &[f64], scalars: Scalars) -> Result<State<B>> {
    let packed: Vec<u32> = (0..r.len()).map(weights).map(|[a, b]| a.to_bits() | b.to_bits() >> 16).collect();
    Ok(State {
        x: device.upload(&random(r.len(), 11))?,
        r: device.upload(r)?,
        weights: device.upload(&packed)?,
        scalars: device.upload(&[scalars])?,
        sums: Default::default(),
        ranks: Default::default(),
    })
}

/// The first three sums that a kernel has left, read through the steps that copy them. It spoils the scalars.
pub fn sums<B: Backend>(device: &B, state: &mut State<B>) -> Result<[f64; 3]> {
    let mut after = |step| {
        state.scalars = device.upload(&[Scalars { target: -1.0, ..Scalars::default() }])?;
        device.step(step, state)?;
        device.download(&state.scalars).map(|scalars| scalars[0])
    };
    let first = after(Step::Shadow)?;
    Ok([first.rho, first.shadow_norm.powi(2), after(Step::CheckConjugate)?.rho])
}

/// Sums beside the dot products that they should be.
pub fn as_dots(sums: &[f64; 3], pairs: &[(&Vec<f64>, &Vec<f64>)]) -> Vec<Value> {
    let value = |(row, (a, b)): (usize, &(&Vec<f64>, &Vec<f64>))| {
        let terms = || a.iter().zip(*b).map(|(a, b)| a * b);
        let bound = rounding::<f64>(a.len() + 2, terms().map(f64::abs).sum());
        Value { row, got: sums[row], expected: terms().sum(), bound }
    };
    pairs.iter().enumerate().map(value).collect()
}

/// What a kernel has made of a loop's state.
#[derive(Clone)]
pub struct Outcome {
    pub x: Vec<f64>,
    pub r: Vec<f64>,
    pub scalars: Scalars,
    sums: [f64; 3],
}

impl Outcome {
    pub fn of<B: Backend>(device: &B, mut state: State<B>) -> Result<Self> {
        let (x, r, scalars) =
            (device.download(&state.x)?, device.download(&state.r)?, device.download(&state.scalars)?);
        Ok(Self { x, r, scalars: scalars[0], sums: sums(device, &mut state)? })
    }

    /// The sums beside the two weighted norms of r and, if there is one, its product with `third`.
    pub fn monitored(&self, third: Option<&Vec<f64>>) -> Vec<Value> {
        let [plain, scaled] = [0, 1]
            .map(|test| self.r.iter().enumerate().map(|(i, r)| r * f64::from(weights(i)[test])).collect::<Vec<_>>());
        let pairs = [Some((&plain, &plain)), Some((&scaled, &scaled)), third.map(|third| (third, &self.r))];
        as_dots(&self.sums, &pairs.into_iter().flatten().collect::<Vec<_>>())
    }
}

/// Compares x and r, which a stopped loop must leave exactly as they are.
pub fn iterates(bench: &mut Bench, kernel: &str, outcomes: &Both<Outcome>, bound: f64) {
    let bound = if outcomes.cpu.scalars.status == Scalars::RUNNING { bound } else { 0.0 };
    bench.close(kernel, &outcomes.map(|outcome| outcome.x.clone()), |_| bound);
    bench.close(kernel, &outcomes.map(|outcome| outcome.r.clone()), |_| bound);
}

const COEFFICIENTS: Scalars = Scalars {
    recent: [0.0; crate::backend::RECENT],
    rho: 1.5,
    alpha: 0.7,
    beta: -0.3,
    omega: 0.9,
    shadow_norm: 1.0,
    residual: 1.0,
    target: 1e-3,
    milestone: 1.0,
    milestone_at: 2,
    iteration: 5,
    status: Scalars::RUNNING,
    columns: 0,
};

pub fn updates(bench: &mut Bench, case: &Case) -> Result<()> {
    let n = case.blocks.rows();
    dots(bench, n)?;
    directions(bench, n)?;
    // Every update has at most three terms, each below 1.
    let ([r, p, q, t, shadow], bound) = ([1, 2, 3, 4, 5].map(|seed| random::<f64>(n, seed)), rounding::<f64>(3, 3.0));
    let diagonal = random::<f32>(n, 6);
    for status in [Scalars::RUNNING, Scalars::CONVERGED] {
        let (scalars, running) = (Scalars { status, ..COEFFICIENTS }, status == Scalars::RUNNING);
        for d in [None, Some(&diagonal)] {
            let outcomes = both!(bench, device => {
                let (mut state, d) = (state(device, &r, scalars)?, d.map(|d| device.upload(d)).transpose()?);
                device.advance(&device.upload(&p)?, &device.upload(&q)?, d.as_ref(), &mut state)?;
                Outcome::of(device, state)?
            });
            iterates(bench, "advance", &outcomes, bound);
            bench.holds("advance", "the sums of its own vectors", &outcomes, |outcome| {
                let z = d.map(|d| d.iter().zip(&outcome.r).map(|(&d, r)| f64::from(d) * r).collect());
                outcome.monitored(z.as_ref()).into_iter().filter(|_| running)
            });
            let (outcomes, z) = both!(bench, device => {
                let (mut state, d) = (state(device, &r, scalars)?, d.map(|d| device.upload(d)).transpose()?);
                let mut z = device.upload(&q)?;
                device.half_step(&device.upload(&p)?, d.as_ref().map(|d| (d, &mut z)), &mut state)?;
                (Outcome::of(device, state)?, device.download(&z)?)
            })
            .unzip();
            iterates(bench, "half_step", &outcomes, bound);
            bench.close("half_step", &z, |_| bound);
        }
        let outcomes =
            both!(bench, device => Outcome::of(device, full_step(device, [&r, &p, &q, &t, &shadow], scalars)?)?);
        iterates(bench, "full_step", &outcomes, bound);
        bench.holds("full_step", "the sums of its own vectors", &outcomes, |outcome| {
            outcome.monitored(Some(&shadow)).into_iter().filter(|_| running)
        });
    }
    Ok(())
}

fn full_step<B: Backend>(device: &B, [r, vectors @ ..]: [&[f64]; 5], scalars: Scalars) -> Result<State<B>> {
    let (mut state, [p, q, t, shadow]) = (state(device, r, scalars)?, vectors.map(|vector| device.upload(vector)));
    device.full_step(Stabilised { direction: &p?, correction: &q?, image: &t?, shadow: &shadow? }, &mut state)?;
    Ok(state)
}

fn dots(bench: &mut Bench, n: usize) -> Result<()> {
    let (r, other) = (random::<f64>(n, 1), random::<f64>(n, 2));
    for v in [Some(&other), None] {
        let found = both!(bench, device => {
            let mut state = state(device, &r, COEFFICIENTS)?;
            device.residual_dots(v.map(|v| device.upload(v)).transpose()?.as_ref(), &mut state)?;
            let totals = device.totals(&state.sums)?;
            (sums(device, &mut state)?, [totals[0], totals[1], totals[2]])
        });
        let (v, (stepped, totals)) = (v.unwrap_or(&r), found.unzip());
        for (kernel, found) in [("dots", stepped), ("totals", totals)] {
            bench.holds(kernel, "sums on the host", &found, |sums| as_dots(sums, &[(v, &r), (v, v), (&r, &r)]));
        }
    }
    Ok(())
}

/// More work-groups leave a share than the one that adds them up has work-items.
pub fn long_sums(bench: &mut Bench) -> Result<()> {
    dots(bench, 270_001)
}

fn directions(bench: &mut Bench, n: usize) -> Result<()> {
    let ([r, v, old], diagonal) = ([1, 2, 3].map(|seed| random::<f64>(n, seed)), random::<f32>(n, 4));
    // A β of zero must not let the old direction through, even if that is not a number.
    for (beta, d) in [COEFFICIENTS.beta, 0.0].into_iter().flat_map(|beta| [(beta, None), (beta, Some(&diagonal))]) {
        let old = if beta == 0.0 { vec![f64::NAN; n] } else { old.clone() };
        let bent = both!(bench, device => {
            let (state, v) = (state(device, &r, Scalars { beta, ..COEFFICIENTS })?, device.upload(&v)?);
            let (mut bent, mut z) = (device.upload(&old)?, device.upload(&r)?);
            let d = d.map(|d| device.upload(d)).transpose()?;
            device.bend_direction(&v, &mut bent, d.as_ref().map(|d| (d, &mut z)), &state)?;
            [device.download(&bent)?, device.download(&z)?].concat()
        });
        bench.compare("bend_direction", &bent, |i| (i % n, rounding::<f64>(3, 3.0)));
    }
    let forms = [v.clone(), widened(&diagonal), r.iter().zip(&diagonal).map(|(r, &d)| f64::from(d) * r).collect()];
    for (form, beta) in (0..forms.len()).flat_map(|form| [(form, COEFFICIENTS.beta), (form, 0.0)]) {
        let (extended, dot) = both!(bench, device => {
            let (mut state, v, d) = (state(device, &r, Scalars { beta, ..COEFFICIENTS })?, device.upload(&v)?, device.upload(&diagonal)?);
            let z = &[Preconditioned::Double(&v), Preconditioned::Single(&d), Preconditioned::Diagonal(&d)][form];
            let mut p = if beta == 0.0 { poisoned(device, n)? } else { device.upload(&old)? };
            device.extend_direction(z, &mut p, &state)?;
            device.preconditioned_dot(z, &mut state)?;
            (device.download(&p)?, sums(device, &mut state)?)
        })
        .unzip();
        bench.close("extend_direction", &extended, |_| rounding::<f64>(3, 3.0));
        bench.holds("preconditioned_dot", "sums on the host", &dot, |sums| as_dots(sums, &[(&forms[form], &r)]));
    }
    Ok(())
}

/// The fields of the scalars, as numbers.
pub fn fields(s: &Scalars) -> Vec<f64> {
    let counts = [s.milestone_at, s.iteration, s.status, s.columns].map(f64::from);
    [&[s.rho, s.alpha, s.beta, s.omega, s.shadow_norm, s.residual, s.target, s.milestone][..], &counts].concat()
}

/// Every step from several states, on sums of small whole numbers: those are exact, so the twins branch alike.
pub fn steps(bench: &mut Bench) -> Result<()> {
    use Step::*;
    let starts = [
        COEFFICIENTS,
        Scalars { rho: 0.0, omega: 0.0, milestone: 100.0, ..COEFFICIENTS },
        Scalars { target: 100.0, ..COEFFICIENTS },
        Scalars { status: Scalars::BREAKDOWN, ..COEFFICIENTS },
        // These lie on either side of the test for a vanishing r̂·r, which alone reads the fourth sum.
        Scalars { shadow_norm: 0.59 / ORTHOGONAL, ..COEFFICIENTS },
        Scalars { shadow_norm: 0.61 / ORTHOGONAL, ..COEFFICIENTS },
    ];
    let eye = Bsr::upload(&Cpu, &Csr::eye(2))?;
    let (w, zero) = ([1.0, 0.0], [0.0; 2]);
    for v in [[3.0, 4.0], [-3.0, 4.0], [0.0, 2.0], zero, [f64::NAN, 1.0]] {
        for step in [Check, Conjugate, CheckConjugate, Curvature, Shadow, Alpha, Omega, CheckShadow] {
            let found = both!(bench, device => {
                let mut state = full_step(device, [&v, &zero, &zero, &zero, &w], COEFFICIENTS)?;
                if !matches!(step, Check | CheckConjugate | CheckShadow) {
                    let (eye, mut y) = (eye.transfer(&Cpu, device)?.packed(device, Part::All)?, device.alloc(2)?);
                    device.multiply_dots(&eye, &device.upload(&v)?, &mut y, Some(&device.upload(&w)?), &mut state.sums)?;
                }
                let mut all = Vec::new();
                for start in starts {
                    state.scalars = device.upload(&[start])?;
                    device.step(step, &mut state)?;
                    all.extend(fields(&device.download(&state.scalars)?[0]));
                }
                all
            });
            let size = |i: usize| found.cpu[i].abs().min(f64::MAX);
            bench.close(&format!("step, {step:?}"), &found, |i| rounding::<f64>(0, size(i)));
        }
    }
    Ok(())
}
