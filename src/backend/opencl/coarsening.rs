//! Launches `cl/aggregation.cl`, `cl/coarsening.cl` and `cl/modes.cl`.

use super::launch::{ABSENT, Arg, spans};
use super::rows::{Deal, Team};
use super::{Array, OpenCl, Source};
use crate::Result;
use crate::backend::{Bsr, Coarsening, Diagonal, Memory, Pattern, Shape, Side, Strength};

/// The longest row for which looking two steps ahead, which costs its square, beats a second launch.
const TWO_STEPS: usize = 16;

impl OpenCl {
    /// The state of each row once every one is a root or within two steps of one.
    fn independent_set(&self, filtered: &Bsr<Self>) -> Result<Array<u32>> {
        let (program, graph) = (self.program(Source::Aggregation).shape(filtered.shape), &*filtered.pattern);
        let n = graph.rows;
        let (mut states, mut next, open_round) = (self.alloc(n)?, self.alloc(n)?, self.zeros::<u32>(1)?);
        program.run("draw_priorities", n, &[filtered, &states])?;
        // Rounds after the last change nothing, so the host looks only when the set may well be complete.
        let likely = n.max(2).ilog2() / 2 + 3;
        let spread = (graph.longest > TWO_STEPS).then(|| self.alloc::<u32>(n)).transpose()?;
        for round in 0u32.. {
            if let Some(spread) = &spread {
                program.run("spread_states", n, &[graph, &states, spread])?;
            }
            program.run("decide_states", n, &[graph, &states, &spread, &round, &next, &open_round])?;
            std::mem::swap(&mut states, &mut next);
            if round >= likely && (round - likely).is_multiple_of(4) && self.download(&open_round)?[0] <= round {
                break;
            }
        }
        Ok(states)
    }
}

impl Coarsening for OpenCl {
    fn strong_graph(&self, a: &Bsr<Self>, strength: Strength) -> Result<Pattern<Self>> {
        let (program, pattern) = (self.program(Source::Coarsening).shape(a.shape), &*a.pattern);
        let (n, team, threshold) =
            (pattern.rows, Team::at_least(pattern.mean_length() / 4), f64::from(strength.threshold));
        let (weights, strongest, counts) =
            (self.alloc::<f32>(pattern.entries())?, self.alloc::<f32>(n)?, self.alloc(n + 1)?);
        program.run(
            "weigh_connections",
            team.items(n),
            &[a, &strength.symmetric, &strength.longest, &team, &weights, &strongest],
        )?;
        let strongest = pattern.extended(self, strongest)?;
        program.run("keep_strong", n, &[pattern, &weights, &strongest, &threshold, &counts, ABSENT])?;
        let mut graph = self.pattern_with(counts, pattern.cols)?;
        if graph.entries() == pattern.entries() {
            self.copy(&pattern.columns, &mut graph.columns, 0)?;
        } else {
            program.run(
                "keep_strong",
                n,
                &[pattern, &weights, &strongest, &threshold, &graph.starts, &graph.columns],
            )?;
        }
        Ok(graph)
    }

    fn filtered_values(&self, a: &Bsr<Self>, graph: &Pattern<Self>) -> Result<Array<f64>> {
        let deal = Deal::with(Team::at_least(graph.mean_length() / 2), graph);
        let values = self.alloc(graph.entries() * a.shape.area())?;
        self.program(Source::Coarsening).shape(a.shape).run(
            "filtered_values",
            deal.items,
            &[a, graph, &deal, &values],
        )?;
        Ok(values)
    }

    fn aggregate(&self, filtered: &Bsr<Self>) -> Result<(Array<u32>, usize)> {
        let (program, graph) = (self.program(Source::Aggregation).shape(filtered.shape), &*filtered.pattern);
        let (n, states) = (graph.rows, self.independent_set(filtered)?);
        let (mut numbers, cores, aggregates) = (self.alloc(n + 1)?, self.alloc::<u32>(n)?, self.alloc(n)?);
        program.run("count_roots", spans(n), &[&states, &n, &numbers])?;
        let count = self.scan(&mut numbers)?.sum;
        program.run("join_roots", n, &[graph, &states, &numbers, &cores])?;
        program.run("join_neighbours", n, &[filtered, &cores, &aggregates])?;
        Ok((aggregates, count))
    }

    fn bounded_inverse(&self, a: &Bsr<Self>, inverse: &Diagonal<Self>) -> Result<Diagonal<Self>> {
        let (values, long) = (self.alloc(a.pattern.rows * a.shape.area())?, self.long_rows(&a.pattern, 1)?);
        self.program(Source::Coarsening).shape(a.shape).run(
            "bounded_inverse",
            long.items(a.pattern.rows),
            &[a, &long, &inverse.values, &values],
        )?;
        Ok(Diagonal { edge: inverse.edge, values })
    }

    fn jacobi_values(&self, a: &Bsr<Self>, inverse: &Diagonal<Self>, omega: f64, side: Side) -> Result<Array<f64>> {
        let (deal, values) = (Deal::of(&a.pattern), self.alloc(a.pattern.entries() * a.shape.area())?);
        let args: &[&dyn Arg] = &[a, &inverse.values, &omega, &(side == Side::Left), &deal, &values];
        self.program(Source::Coarsening).shape(a.shape).run("jacobi_values", deal.items, args)?;
        Ok(values)
    }

    fn identity_blocks(&self, count: usize, edge: usize) -> Result<Array<f64>> {
        let len = count * edge * edge;
        let values = self.alloc(len)?;
        self.program(Source::Coarsening).shape(Shape::square(edge)).run(
            "identity_blocks",
            len,
            &[&values, &(len as u64)],
        )?;
        Ok(values)
    }

    fn orthonormalise(
        &self,
        tentative: &Pattern<Self>,
        members: &Pattern<Self>,
        modes: &Array<f64>,
        shape: Shape,
    ) -> Result<[Array<f64>; 2]> {
        let (q, r) =
            (self.alloc(tentative.entries() * shape.area())?, self.alloc(members.rows * shape.cols * shape.cols)?);
        self.program(Source::Modes).shape(shape).run(
            "orthonormalise",
            members.rows,
            &[tentative, members, modes, &q, &r],
        )?;
        Ok([q, r])
    }
}
