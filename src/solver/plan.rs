//! The automatic plan: which methods are tried on a matrix, in which order.

use self::Effort::{Brief, Heavy, Patient, Trial};
use super::sample::SUMMED_ENTRIES;
use super::{Facts, Krylov, Method, Options, Precision, Signs};
use crate::precond::ilut::Fill;
use crate::precond::{Precond, ilu0};

/// A line of the plan: when it applies, the method, how long it is given, and why. `Krylov::Auto` stands for CG where
/// the matrix may be definite, and else BiCGStab.
#[derive(Clone, Copy)]
struct Line(fn(&Case) -> bool, Krylov, Precond, Effort, &'static str);

/// How much a method is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// It needs next to no set-up, and is given up as soon as it is not fast.
    Trial,
    /// It is given up early, since a better one may follow.
    Brief,
    /// It is waited for.
    Patient,
    /// An ILUT that drops next to nothing.
    Heavy,
}

#[rustfmt::skip]
const PLAN: [Line; 14] = [
    Line(|it| it.reservoir,             Krylov::Auto,     Precond::Cpr,       Brief,   "a reservoir Jacobian"),
    Line(|it| it.shallow,               Krylov::Auto,     Precond::Chebyshev, Trial,   "perhaps too easy to repay a set-up"),
    Line(|it| it.lines,                 Krylov::Auto,     Precond::Ilu0,      Trial,   "coupled along lines"),
    Line(|it| it.easy,                  Krylov::Auto,     Precond::Jacobi,    Trial,   "perhaps too easy to repay a set-up"),
    Line(|it| it.to_match,              Krylov::Gmres,    Precond::Ilut,      Brief,   "small, with zeros on the diagonal"),
    Line(|it| it.elliptic && it.waves,  Krylov::Gmres,    Precond::Amg,       Brief,   "complex, with a diagonal of one sign"),
    Line(|it| it.elliptic && !it.waves, Krylov::Auto,     Precond::Amg,       Brief,   "a diagonal of one sign"),
    Line(|it| it.few_waves,             Krylov::Gmres,    Precond::Ilut,      Brief,   "small and complex"),
    Line(|_| true,                      Krylov::Auto,     Precond::Ilu0,      Brief,   "small, or not suited to multigrid"),
    Line(|it| it.for_cg,                Krylov::Cg,       Precond::Amg,       Patient, "definite so far, but slow to converge"),
    Line(|it| it.large && it.for_cg,    Krylov::Bicgstab, Precond::Ilu0,      Brief,   "symmetric, but perhaps indefinite"),
    Line(|_| true,                      Krylov::Gmres,    Precond::Ilut,      Brief,   "too hard for ILU0"),
    Line(|_| true,                      Krylov::Gmres,    Precond::None,      Brief,   "incomplete factors may be unstable"),
    Line(|it| it.rows <= 200_000,       Krylov::Gmres,    Precond::Ilut,      Heavy,   "too hard for a sparse ILUT"),
];

/// What the lines ask about.
struct Case {
    rows: usize,
    /// Whether multigrid repays its set-up on this device. On a GPU it soon does, since ILU0 takes as many launches.
    large: bool,
    /// Whether a polynomial may be done before multigrid is set up, since a few products cross the whole matrix.
    shallow: bool,
    /// The same for ILU0 on the CPU.
    lines: bool,
    /// The same for Jacobi on the CPU.
    easy: bool,
    /// Whether ILU0 is likely to fail, and that would cost more than ILUT's set-up on the host.
    to_match: bool,
    /// Whether it is a reservoir Jacobian that repays CPR.
    reservoir: bool,
    /// Whether multigrid is worth a try.
    elliptic: bool,
    /// Whether it may well be indefinite, as wave equations are, which multigrid bears only under GMRES.
    waves: bool,
    /// Whether it is also too small for multigrid, and ILUT costs the CPU less than a long wait for ILU0.
    few_waves: bool,
    for_cg: bool,
}

impl Case {
    fn new(facts: &Facts, options: &Options, queued: bool) -> Self {
        let one_sign = matches!(facts.diagonal, Signs::Positive | Signs::Negative);
        let (waves, reservoir) = (options.complex && !facts.symmetric, facts.pressure.is_some());
        let large = facts.rows >= if queued { 200 } else { least_rows_on_cpu(facts, waves) };
        // Each rank's ILU0 knows nothing of the others, which the pressure does not bear.
        let pays_cpr = large || facts.rows >= 2000 || options.ranks.several();
        let (on_gpu, zeros) = (queued && large && !reservoir, facts.diagonal == Signs::WithZeros);
        let elliptic = large && one_sign && !reservoir;
        // Hubs make a graph shallow at any size, and fill its coarse levels.
        let shallow = (facts.depth <= 64 && facts.rows <= 300_000) || (facts.hubs && facts.scattered);
        let is_leaky = facts.entries <= SUMMED_ENTRIES && leaks(facts, 20.0);
        // Multigrid on a 7-point stencil is set up in about the time that a failed trial would waste.
        let is_cheap = elliptic && facts.entries <= 7 * facts.rows && !facts.hubs && !is_leaky;
        let easy = !queued && one_sign && !reservoir && suits_jacobi(facts, options.parts());
        let is_small = facts.rows >= 200 && facts.entries <= 500_000 && !options.ranks.several();
        Self {
            rows: facts.rows,
            large,
            shallow: on_gpu && shallow && !is_cheap && !zeros && options.near_null.is_empty(),
            lines: !queued && (easy || elliptic) && has_lines(facts),
            easy,
            to_match: zeros && !reservoir && is_small,
            reservoir: reservoir && pays_cpr,
            elliptic,
            waves,
            few_waves: waves && is_small && !queued && !elliptic,
            for_cg: facts.symmetric && one_sign,
        }
    }
}

/// The CPU's scalar ILU0 costs the square of a row's length, and is applied without vector instructions.
fn has_dear_factors(facts: &Facts) -> bool {
    facts.block == 1 && facts.entries >= 10 * facts.rows
}

/// Whether ILU0 is likely to be done before multigrid or Jacobi. It takes about 4 iterations times the root of the
/// share that it does not solve exactly, over the leak. Lines with closed ends have no leak.
fn has_lines(facts: &Facts) -> bool {
    let is_near = |share: f64| share < 0.03 && leaks(facts, 15.0 / share.sqrt().max(1e-6));
    facts.block == 1 && facts.rows < ilu0::SLABS_FROM && facts.across_lines.is_some_and(is_near) && !leaks(facts, 6.0)
}

/// The rows from which multigrid beats ILU0 on the CPU.
fn least_rows_on_cpu(facts: &Facts, waves: bool) -> usize {
    // Mixed units and coupled equations mean near-null vectors that multigrid does not know, and so more iterations.
    // Short rows of scalars are one equation, however its coefficients vary.
    match facts {
        Facts { block: 1, .. } if !has_dear_factors(facts) => 10_000,
        _ if facts.spread > 24 => 50_000,
        _ if waves || facts.block == 1 => 2_000,
        Facts { symmetric: true, .. } => 5_000,
        _ => 50_000,
    }
}

/// Whether a row's sum is on average over one part in `ratio`. Fixed unknowns in other units only make it seem so.
fn leaks(facts: &Facts, ratio: f64) -> bool {
    facts.spread <= 12 && facts.leak.is_some_and(|leak| leak * ratio > 1.0)
}

/// Whether Jacobi may be done on the CPU before another method is set up. Multigrid's set-up costs some 200 steps of
/// it, and CG takes about 3.5 over the leak. A number has this many real `parts`.
fn suits_jacobi(facts: &Facts, parts: usize) -> bool {
    // A step of BiCGStab costs two of CG. Blocks share the work on the pattern, which makes the others cheaper.
    let ratio = match facts {
        Facts { symmetric: false, .. } => 10.0,
        Facts { block: 1, .. } => 50.0,
        Facts { block: 2, .. } => 33.0,
        _ => 25.0,
    };
    // Coupled equations only seem to leak.
    let is_leaky = (facts.symmetric || facts.block == parts) && leaks(facts, ratio);
    // BiCGStab seldom wins such a trial, so what it may spare must be all the dearer.
    let spares_much = has_dear_factors(facts) && (facts.symmetric || facts.entries >= 40 * facts.rows);
    // ILU0 gains little on a numbering without locality.
    let is_shallow = facts.symmetric && facts.depth <= 8;
    is_leaky || (facts.rows < 10_000 && (spares_much || is_shallow)) || (is_shallow && facts.hubs)
}

/// A method to try.
#[derive(Clone, Copy, Debug)]
pub struct Rung {
    pub method: Method,
    pub effort: Effort,
    /// Whether it only repeats the rung before in f64.
    pub repeats: bool,
}

/// The methods to try, in order. `queued` says that the device is a GPU or like one.
pub fn plan(facts: &Facts, options: &Options, queued: bool) -> Vec<Rung> {
    let case = Case::new(facts, options, queued);
    let named = |solver, reason| Line(|_| true, solver, options.precond, Patient, reason);
    let lines = match options.precond {
        Precond::Auto => PLAN.into_iter().filter(|line| line.0(&case)).collect(),
        Precond::Ilut => vec![named(Krylov::Gmres, "as asked")],
        _ => vec![named(Krylov::Auto, "as asked"), named(Krylov::Gmres, "the most robust method")],
    };
    let mut rungs = Vec::<Rung>::new();
    for Line(_, solver, precond, effort, reason) in lines {
        let symmetric = !matches!(precond, Precond::Cpr | Precond::Ilut);
        let solver = match (options.solver, solver) {
            (Krylov::Auto, Krylov::Auto) if case.for_cg && symmetric => Krylov::Cg,
            (Krylov::Auto, Krylov::Auto) => Krylov::Bicgstab,
            (Krylov::Auto, planned) => planned,
            (Krylov::Cg, _) if !symmetric => continue,
            (named, _) => named,
        };
        if rungs.iter().any(|rung| (rung.method.solver, rung.method.precond, rung.effort) == (solver, precond, effort))
        {
            continue;
        }
        let first = rungs.iter().all(|rung| rung.effort == Trial);
        let precisions = precisions(facts, options.precision, (solver, precond), first);
        for (repeat, &precision) in precisions[..if effort == Trial { 1 } else { precisions.len() }].iter().enumerate()
        {
            let reason = if repeat > 0 { "f32 was not enough" } else { reason };
            rungs.push(Rung { method: Method { solver, precond, precision, reason }, effort, repeats: repeat > 0 });
        }
    }
    rungs
}

/// f32 is for a first try where bytes are the cost, and where the values stay far inside its range.
fn precisions(facts: &Facts, asked: Precision, method: (Krylov, Precond), first: bool) -> &'static [Precision] {
    let suits = match method {
        (_, Precond::None | Precond::Jacobi) => return &[Precision::F64],
        (_, Precond::Amg | Precond::Cpr) => facts.spread <= 64,
        // The hundreds of iterations that these need do not bear the noise of f32 under BiCGStab.
        (solver, _) => solver == Krylov::Cg,
    };
    match asked {
        Precision::F32 => &[Precision::F32],
        Precision::Auto if first && suits && facts.entries >= 1_000_000 => &[Precision::F32, Precision::F64],
        _ => &[Precision::F64],
    }
}

impl Rung {
    /// The iterations within which the residual must halve.
    pub fn patience(&self, facts: &Facts) -> usize {
        let root = facts.rows.isqrt();
        match (self.method.precond, self.effort) {
            // The residual of CG often rises at first.
            (Precond::Jacobi, Trial) => 30,
            (_, Trial) if self.method.solver == Krylov::Bicgstab => 4,
            // Rows of very different sizes mean units, or a structure, whose near-null vectors multigrid does not know.
            (_, Trial) if facts.spread > 30 => 40,
            (_, Trial) => 8,
            (Precond::Ilut, _) => 300,
            (Precond::Amg | Precond::Cpr, Brief) => 40,
            (Precond::Amg | Precond::Cpr, _) => 1000,
            (Precond::Ilu0, Brief) if facts.diagonal == Signs::WithZeros => (root / 2).clamp(100, 2000),
            (Precond::Ilu0, Brief) => (2 * root).clamp(150, 2000),
            (_, Brief) => 500,
            _ => (2 * facts.rows).clamp(500, 10_000),
        }
    }

    /// For a trial, the iterations that cost about as much as the set-up that it may spare.
    pub fn allowance(&self) -> Option<usize> {
        (self.effort == Trial).then_some(if self.method.precond == Precond::Jacobi { 200 } else { 100 })
    }

    /// The growth of the residual that counts as divergence.
    pub fn ceiling(&self) -> f64 {
        match self.effort {
            Trial => 16.0,
            Brief => 1e12,
            Patient | Heavy => 1e30,
        }
    }

    /// What ILUT keeps, if that is the preconditioner. The heavy one has room for some 10⁸ entries.
    pub fn fill(&self, facts: &Facts) -> Option<Fill> {
        let heavy = Fill { drop: 1e-9, extra: (40_000_000 / facts.rows).clamp(200, 600) };
        (self.method.precond == Precond::Ilut).then_some(if self.effort == Heavy {
            heavy
        } else {
            Fill { drop: 1e-3, extra: 20 }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solver::facts::POISSON;

    fn names(facts: Facts, options: Options) -> Vec<String> {
        plan(&facts, &options, true).iter().map(|rung| rung.method.to_string()).collect()
    }

    #[test]
    fn auto_starts_with_the_fastest_and_ends_with_the_most_robust() {
        assert_eq!(
            names(POISSON, Options::default()),
            ["cg + amg in f32", "cg + amg", "cg + ilu0", "cg + amg", "bicgstab + ilu0", "gmres + ilut", "gmres + none"]
        );
        let reservoir = Facts { symmetric: false, block: 3, pressure: Some(1), spread: 200, ..POISSON };
        assert_eq!(
            names(reservoir, Options::default()),
            ["bicgstab + cpr", "bicgstab + ilu0", "gmres + ilut", "gmres + none"]
        );
    }

    #[test]
    fn a_polynomial_is_tried_first_only_where_few_products_cross_the_matrix() {
        let start = |facts| names(facts, Options::default())[..2].join(", ");
        let (cube, graph) = (
            Facts { rows: 200_000, entries: 5_400_000, depth: 58, ..POISSON },
            Facts { scattered: true, hubs: true, ..POISSON },
        );
        for facts in [cube, graph] {
            assert_eq!(start(facts), "cg + chebyshev in f32, cg + amg in f32");
        }
        assert_eq!(start(Facts { rows: 1000, entries: 7000, leak: Some(0.1), ..cube }), "cg + chebyshev, cg + amg");
        for facts in
            [Facts { depth: 447, ..cube }, Facts { entries: 1_400_000, ..cube }, Facts { hubs: false, ..graph }]
        {
            assert_eq!(start(facts), "cg + amg in f32, cg + amg");
        }
    }

    #[test]
    fn the_cpu_tries_jacobi_first_only_where_errors_die_quickly() {
        let first = |leak| plan(&Facts { leak: Some(leak), ..POISSON }, &Options::default(), false)[0].method.precond;
        assert_eq!([first(0.05), first(0.01)], [Precond::Jacobi, Precond::Amg]);
    }

    #[test]
    fn the_cpu_keeps_ilu0_for_small_real_systems_with_short_rows() {
        let start = |facts, complex| {
            let rungs = plan(&facts, &Options { complex, ..Options::default() }, false);
            [rungs[0].method.precond, rungs[1].method.precond]
        };
        let small = Facts { rows: 4000, entries: 28_000, symmetric: false, ..POISSON };
        assert_eq!(start(small, false)[0], Precond::Ilu0);
        assert_eq!(start(Facts { leak: Some(0.5), ..small }, false), [Precond::Jacobi, Precond::Ilu0]);
        let long_rows = Facts { entries: 100_000, ..small };
        assert_eq!(start(long_rows, false), [Precond::Amg, Precond::Ilu0]);
        for facts in [Facts { symmetric: true, ..long_rows }, Facts { entries: 200_000, ..small }] {
            assert_eq!(start(facts, false), [Precond::Jacobi, Precond::Amg]);
        }
        assert_eq!(start(Facts { block: 2, ..small }, true)[0], Precond::Amg);
        assert_eq!(start(Facts { block: 2, rows: 1000, ..small }, true)[0], Precond::Ilut);
    }

    #[test]
    fn the_cpu_tries_ilu0_first_where_few_couplings_cross_the_lines() {
        let first = |facts| plan(&facts, &Options::default(), false)[0].method.precond;
        let lines = Facts { rows: 100_000, across_lines: Some(1e-3), leak: Some(3e-3), ..POISSON };
        assert_eq!([lines, Facts { leak: Some(0.5), ..lines }].map(first), [Precond::Ilu0, Precond::Jacobi]);
        let others = [
            Facts { across_lines: Some(0.1), ..lines },
            Facts { leak: Some(1e-5), ..lines },
            Facts { rows: 1 << 20, ..lines },
        ];
        assert_eq!(others.map(first), [Precond::Amg; 3]);
    }

    #[test]
    fn nonsymmetric_blocks_get_multigrid() {
        let blocks = Facts { symmetric: false, block: 2, ..POISSON };
        assert_eq!(names(blocks, Options::default())[0], "bicgstab + amg in f32");
        assert_eq!(names(blocks, Options { complex: true, ..Options::default() })[0], "gmres + amg in f32");
    }

    #[test]
    fn what_the_user_named_is_never_replaced() {
        assert!(
            names(POISSON, Options { solver: Krylov::Cg, ..Options::default() })
                .iter()
                .all(|name| name.starts_with("cg "))
        );
        assert_eq!(
            names(POISSON, Options { precond: Precond::Jacobi, ..Options::default() }),
            ["cg + jacobi", "gmres + jacobi"]
        );
    }
}
