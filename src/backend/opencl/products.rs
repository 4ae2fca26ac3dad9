//! Launches `cl/products.cl`.

use super::launch::{ABSENT, Arg, Partials};
use super::{Array, GROUP, OpenCl, PIECES, Source};
use crate::Result;
use crate::backend::{Diagonal, Ell, Jacobi, Memory, Products, Real};

impl OpenCl {
    /// Runs a kernel whose arguments are `PRODUCT` and then `more`.
    fn run_product<T: Real>(
        &self,
        name: &'static str,
        a: &Ell<Self, T>,
        x: &Array<T>,
        more: &[&dyn Arg],
    ) -> Result<()> {
        let (program, lanes) = (self.program(Source::Products).real::<T>().shape(a.shape), &a.layout.lanes);
        let items = lanes.long_rows.len() * PIECES * GROUP;
        let pieces = lanes.in_pieces.then(|| self.alloc::<T>(items * a.shape.rows)).transpose()?;
        let product: &[&dyn Arg] = &[a, x, &pieces];
        if lanes.in_pieces {
            program.run("multiply_pieces", items, product)?;
        }
        program.run(name, lanes.items(), &[product, more].concat())
    }
}

impl Products for OpenCl {
    fn multiply<T: Real>(&self, a: &Ell<Self, T>, x: &Array<T>, y: &mut Array<T>) -> Result<()> {
        self.run_product("multiply", a, x, &[&1.0, ABSENT, y])
    }

    fn multiply_add<T: Real>(&self, alpha: f64, a: &Ell<Self, T>, x: &Array<T>, y: &mut Array<T>) -> Result<()> {
        self.run_product("multiply", a, x, &[&alpha, y, y])
    }

    fn defect<T: Real>(&self, a: &Ell<Self, T>, x: &Array<T>, b: &Array<T>, y: &mut Array<T>) -> Result<()> {
        self.run_product("multiply", a, x, &[&-1.0, b, y])
    }

    fn restrict<T: Real>(
        &self,
        a: &Ell<Self, T>,
        x: &Array<T>,
        (inverse, omega): (&Diagonal<Self, T>, f64),
        b: &mut Array<T>,
        y: &mut Array<T>,
    ) -> Result<()> {
        self.run_product("restrict_and_start", a, x, &[&inverse.values, &omega, b, y])
    }

    fn scatter_add<T: Real>(
        &self,
        (alpha, diagonal): (f64, Option<&Diagonal<Self, T>>),
        a: &Ell<Self, T>,
        x: &Array<T>,
        targets: &Array<u32>,
        y: &mut Array<T>,
    ) -> Result<()> {
        self.run_product("scatter_add", a, x, &[&alpha, &diagonal.map(|blocks| &blocks.values), targets, y])
    }

    fn recur<T: Real>(
        &self,
        a: &Ell<Self, T>,
        step: Jacobi<Self, T>,
        keep: [f64; 2],
        x: &Array<T>,
        y: &mut Array<T>,
    ) -> Result<()> {
        self.run_product("recur", a, x, &[&step.inverse.values, &step.omega, step.b, &keep[0], &keep[1], y])
    }

    fn multiply_dots(
        &self,
        a: &Ell<Self>,
        x: &Array<f64>,
        y: &mut Array<f64>,
        w: Option<&Array<f64>>,
        sums: &mut Partials,
    ) -> Result<()> {
        let items = a.layout.lanes.items();
        match w {
            Some(w) => self.run_product("multiply_dots", a, x, &[y, w, sums.reserve(self, items, 3)?]),
            None => self.run_product("multiply_dot", a, x, &[y, sums.reserve(self, items, 1)?]),
        }
    }
}
