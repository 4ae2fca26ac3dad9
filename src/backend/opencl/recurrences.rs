//! Launches `cl/recurrences.cl` and `cl/gmres.cl`.

use super::launch::{Arg, Partials, spans};
use super::{Array, GROUP, OpenCl, Source};
use crate::Result;
use crate::backend::{Arnoldi, Basis, Buffer, Folded, Memory, Preconditioned, Recurrences, Stabilised, State, Step};

impl OpenCl {
    /// Where there are several ranks, replaces the work-groups' shares by the totals over all of them.
    fn add_across_ranks(&self, State { sums, ranks, .. }: &mut State<Self>) -> Result<()> {
        if ranks.several() {
            let mut totals = self.totals(sums)?;
            ranks.add_up(&mut totals);
            self.copy(&self.upload(&totals)?, sums.array.as_mut().expect("a kernel has left them"), 0)?;
            sums.groups = 1;
        }
        Ok(())
    }
}

impl Recurrences for OpenCl {
    fn step(&self, step: Step, state: &mut State<Self>) -> Result<()> {
        self.add_across_ranks(state)?;
        let State { sums, scalars, .. } = state;
        self.program(Source::Recurrences).run(
            "scalar_step",
            GROUP,
            &[&(step as u32), &sums.array, &sums.groups, &sums.count, scalars],
        )
    }

    fn totals(&self, Partials { array, groups, count }: &Partials) -> Result<Vec<f64>> {
        let totals = self.alloc(*count)?;
        self.program(Source::Recurrences).run("finish_sums", count * GROUP, &[array, groups, &totals])?;
        self.download(&totals)
    }

    fn dots(&self, v: &Array<f64>, w: &Array<f64>, sums: &mut Partials) -> Result<()> {
        let n = v.count();
        self.program(Source::Recurrences).run("dots", spans(n), &[v, w, &n, sums.reserve(self, spans(n), 3)?])
    }

    fn preconditioned_dot(&self, z: &Preconditioned<Self>, state: &mut State<Self>) -> Result<()> {
        let ((single, double), n) = (z.factors(&state.r), state.r.count());
        let args: &[&dyn Arg] = &[&single, &double, &state.r, &n, state.sums.reserve(self, spans(n), 1)?];
        self.program(Source::Recurrences).run("preconditioned_dot", spans(n), args)
    }

    fn extend_direction(&self, z: &Preconditioned<Self>, p: &mut Array<f64>, state: &State<Self>) -> Result<()> {
        let ((single, double), n) = (z.factors(&state.r), p.count());
        self.program(Source::Recurrences).run("extend_direction", spans(n), &[&single, &double, p, &n, &state.scalars])
    }

    fn advance(&self, p: &Array<f64>, q: &Array<f64>, d: Option<&Array<f32>>, state: &mut State<Self>) -> Result<()> {
        let (State { x, r, weights, scalars, sums, .. }, n) = (state, p.count());
        let args: &[&dyn Arg] = &[p, q, &d, x, r, weights, &n, scalars, sums.reserve(self, spans(n), 3)?];
        self.program(Source::Recurrences).run("advance", spans(n), args)
    }

    fn bend_direction(
        &self,
        v: &Array<f64>,
        p: &mut Array<f64>,
        folded: Folded<Self>,
        state: &State<Self>,
    ) -> Result<()> {
        let (n, (d, z)) = (v.count(), folded.map(|(d, z)| (d, &*z)).unzip());
        self.program(Source::Recurrences).run("bend_direction", spans(n), &[&state.r, v, p, &d, &z, &n, &state.scalars])
    }

    fn half_step(&self, v: &Array<f64>, folded: Folded<Self>, state: &mut State<Self>) -> Result<()> {
        let (n, (d, z)) = (v.count(), folded.map(|(d, z)| (d, &*z)).unzip());
        self.program(Source::Recurrences).run("half_step", spans(n), &[v, &state.r, &d, &z, &n, &state.scalars])
    }

    fn full_step(&self, vectors: Stabilised<Self>, state: &mut State<Self>) -> Result<()> {
        let (Stabilised { direction, correction, image, shadow }, n) = (vectors, state.r.count());
        let State { x, r, weights, scalars, sums, .. } = state;
        let args: &[&dyn Arg] =
            &[direction, correction, image, shadow, x, r, weights, &n, scalars, sums.reserve(self, spans(n), 4)?];
        self.program(Source::Recurrences).run("full_step", spans(n), args)
    }
}

impl Arnoldi for OpenCl {
    fn orthogonalise(
        &self,
        basis: &mut Basis<Self>,
        count: usize,
        first: bool,
        w: &mut Array<f64>,
        state: &mut State<Self>,
    ) -> Result<()> {
        let (program, n, Basis { vectors, hessenberg }) = (self.program(Source::Gmres), w.count(), basis);
        let chunks = spans(n) / GROUP;
        let partials = state.sums.reserve(self, spans(n), count)?;
        program.run("project", count * spans(n), &[vectors, w, &n, &chunks, partials])?;
        self.add_across_ranks(state)?;
        let State { sums, scalars, .. } = state;
        program.run("record_projection", count * GROUP, &[&sums.array, &sums.groups, &first, hessenberg, scalars])?;
        program.run(
            "subtract_projection",
            spans(n),
            &[vectors, &count, hessenberg, w, &n, state.sums.reserve(self, spans(n), 1)?],
        )
    }

    fn append(&self, basis: &mut Basis<Self>, count: usize, w: &mut Array<f64>, state: &mut State<Self>) -> Result<()> {
        self.add_across_ranks(state)?;
        let (program, n, State { r, weights, scalars, sums, .. }) = (self.program(Source::Gmres), w.count(), state);
        program.run("rotate_column", GROUP, &[&sums.array, &sums.groups, &count, &basis.hessenberg, scalars])?;
        program.run(
            "append",
            spans(n),
            &[&basis.vectors, &count, w, r, weights, &n, scalars, sums.reserve(self, spans(n), 2)?],
        )
    }

    fn close_cycle(&self, basis: &mut Basis<Self>, directions: &Array<f64>, state: &mut State<Self>) -> Result<()> {
        let (program, n) = (self.program(Source::Gmres), state.x.count());
        program.run("back_substitute", 1, &[&basis.hessenberg, &state.scalars])?;
        program.run("add_combination", spans(n), &[directions, &basis.hessenberg, &state.x, &n, &state.scalars])
    }
}
