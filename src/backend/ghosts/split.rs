//! A matrix as products use it: block-ELLPACK for the own columns, and another for the ghost columns.

use std::sync::Arc;

use super::exchange::Boundary;
use super::{Ghosts, Halo};
use crate::Result;
use crate::backend::{Backend, Bsr, Buf, Builder, Diagonal, Ell, Jacobi, Part, Real};
use crate::distributed::Route;

pub struct Split<B: Backend, T: Real = f64> {
    local: Ell<B, T>,
    /// Present on every rank of a shared matrix.
    external: Option<External<B, T>>,
}

struct External<B: Backend, T: Real> {
    /// The rows that reach a ghost, and which they are.
    matrix: Ell<B, T>,
    targets: Buf<B, u32>,
    route: Route,
    /// The blocks of x that other ranks need.
    wanted: Buf<B, u32>,
}

impl<B: Backend> Bsr<B> {
    pub fn split<'a, T: Real>(&self, on: impl Into<Builder<'a, B>>) -> Result<Split<B, T>> {
        let on = on.into();
        self.split_in(on.device, &on.recall(|| on.device.layout(&self.pattern, Part::All))?)
    }

    /// The same in a layout that has been made from its pattern.
    pub fn split_in<T: Real>(&self, device: &B, layout: &Arc<B::Layout>) -> Result<Split<B, T>> {
        let external = self.pattern.ghosts.as_ref().map(|ghosts| self.external(device, ghosts)).transpose()?;
        Ok(Split { local: device.pack(self, layout)?, external })
    }

    fn external<T: Real>(&self, device: &B, ghosts: &Ghosts) -> Result<External<B, T>> {
        let (Boundary { rows, entries }, global) = (self.boundary(device)?, ghosts.to_global());
        // A product leaves ghosts behind that no entry is in. These are the others, in the order of their arrival.
        let used = Ghosts::reached_by(ghosts.shares.clone(), entries.pattern.columns.iter().map(|&it| global(it)), 1);
        let place = |column| used.place(global(column)).expect("they were found from these columns");
        let matrix = entries.host_rows().renumbered(used.ids.len(), place)?.moved_to(device, None)?;
        let Halo { route, wanted } = used.halo()?;
        Ok(External {
            matrix: matrix.packed(device, Part::All)?,
            targets: device.upload(&rows)?,
            route: route.clone(),
            wanted: device.upload(wanted)?,
        })
    }
}

impl<B: Backend, T: Real> Split<B, T> {
    /// Lets `local` do the own columns' part of y while the ghosts of x are on their way, then adds theirs: αDAx.
    fn overlapped(
        &self,
        device: &B,
        (alpha, diagonal): (f64, Option<&Diagonal<B, T>>),
        (x, y): (&Buf<B, T>, &mut Buf<B, T>),
        local: &dyn Fn(&mut Buf<B, T>) -> Result<()>,
    ) -> Result<()> {
        let Some(External { matrix, targets, route, wanted }) = &self.external else { return local(y) };
        let edge = matrix.shape.cols;
        let boundary = || device.download(&device.gather(x, wanted, edge)?);
        let ghosts = route.carry_during(edge, boundary, || local(y).and_then(|()| device.flush()))?;
        device.scatter_add((alpha, diagonal), matrix, &device.adopt(ghosts)?, targets, y)
    }

    /// y = Ax.
    pub fn multiply(&self, device: &B, x: &Buf<B, T>, y: &mut Buf<B, T>) -> Result<()> {
        self.overlapped(device, (1.0, None), (x, y), &|y| device.multiply(&self.local, x, y))
    }

    /// y += Ax.
    pub fn multiply_add(&self, device: &B, x: &Buf<B, T>, y: &mut Buf<B, T>) -> Result<()> {
        self.overlapped(device, (1.0, None), (x, y), &|y| device.multiply_add(1.0, &self.local, x, y))
    }

    /// y = b − Ax.
    pub fn defect(&self, device: &B, x: &Buf<B, T>, b: &Buf<B, T>, y: &mut Buf<B, T>) -> Result<()> {
        self.overlapped(device, (-1.0, None), (x, y), &|y| device.defect(&self.local, x, b, y))
    }

    /// y = k₀x + k₁y + ωD⁻¹(b − Ax).
    pub fn recur(
        &self,
        device: &B,
        step: Jacobi<B, T>,
        keep: [f64; 2],
        x: &Buf<B, T>,
        y: &mut Buf<B, T>,
    ) -> Result<()> {
        let factor = (-step.omega, Some(step.inverse));
        self.overlapped(device, factor, (x, y), &|y| device.recur(&self.local, Jacobi { ..step }, keep, x, y))
    }

    /// b = Ax and y = ωD⁻¹b.
    pub fn restrict(
        &self,
        device: &B,
        x: &Buf<B, T>,
        (inverse, omega): (&Diagonal<B, T>, f64),
        b: &mut Buf<B, T>,
        y: &mut Buf<B, T>,
    ) -> Result<()> {
        if self.external.is_none() {
            return device.restrict(&self.local, x, (inverse, omega), b, y);
        }
        self.multiply(device, x, b)?;
        device.apply_diagonal(inverse, omega, b, y)
    }

    /// The matrix, if one kernel can finish its rows and so take sums of them too.
    pub fn whole(&self) -> Option<&Ell<B, T>> {
        self.external.is_none().then_some(&self.local)
    }
}
