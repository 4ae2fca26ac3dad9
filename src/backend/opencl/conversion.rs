//! Launches `cl/values.cl`, and packs values with `cl/layout.cl`.

use std::sync::Arc;

use super::launch::Arg;
use super::layout::Layout;
use super::rows::Deal;
use super::{Array, OpenCl, Source, WIDE_BLOCK};
use crate::Result;
use crate::backend::{Bsr, Conversion, Ell, Memory, Origin, Part, Pattern, Placement, Real, Scaling, Shape};

impl Conversion for OpenCl {
    fn block_values(
        &self,
        a: &Bsr<Self>,
        scaling: &Scaling<Self>,
        to: &Pattern<Self>,
        block: usize,
    ) -> Result<Array<f64>> {
        let (shape, deal) = (Shape::square(block), Deal::of(&a.pattern));
        let values = self.zeros(to.entries() * shape.area())?;
        let program = self.program(Source::Values).shape(shape).inner(block);
        program.run("block_values", deal.items.max(block), &[a, scaling, to, &deal, &values])?;
        Ok(values)
    }

    fn moved_values(&self, a: &Bsr<Self>, origin: Origin<Self>, to: &Pattern<Self>) -> Result<Array<f64>> {
        let (order, transposed) = match origin {
            Origin::Same => (None, false),
            Origin::Transposed => (None, true),
            Origin::Permuted(order) => (Some(order), false),
        };
        let (deal, values) = (Deal::of(to), self.alloc(to.entries() * a.shape.area())?);
        let program = self.program(Source::Values).shape(a.shape).inner(a.shape.rows);
        program.run("moved_values", deal.items, &[a, &order, &transposed, to, &deal, &values])?;
        Ok(values)
    }

    fn product_values(&self, a: &Bsr<Self>, b: &Bsr<Self>, to: &Pattern<Self>) -> Result<Array<f64>> {
        let shape = Shape { rows: a.shape.rows, cols: b.shape.cols };
        // The search for an entry's row is little beside a long sum.
        let deal = if a.pattern.mean_length() > 4 { Deal::by_entry(to) } else { Deal::of(to) };
        let parts = if shape.rows < WIDE_BLOCK { 1 } else { shape.rows };
        let values = self.alloc(to.entries() * shape.area())?;
        let program = self.program(Source::Values).shape(shape).inner(a.shape.cols);
        program.run("product_values", deal.items * parts, &[a, b, to, &deal, &values])?;
        Ok(values)
    }

    fn add_values(&self, a: &Bsr<Self>, to: &Pattern<Self>, values: &mut Array<f64>) -> Result<()> {
        let (program, deal) = (self.program(Source::Values).shape(a.shape).inner(a.shape.rows), Deal::of(&a.pattern));
        program.run("add_values", deal.items, &[a, to, &deal, values])
    }

    fn staged_layout(&self, a: &Pattern<Self>, part: Part, stages: usize) -> Result<Arc<Layout>> {
        self.build_layout(a, part, stages).map(Arc::new)
    }

    fn pack<T: Real>(&self, a: &Bsr<Self>, layout: &Arc<Layout>) -> Result<Ell<Self, T>> {
        let values = self.alloc(layout.stored() * a.shape.area())?;
        let args: &[&dyn Arg] = &[a, &layout.held, &layout.lanes, &layout.slice_starts, &values];
        self.program(Source::Layout).real::<T>().shape(a.shape).run("pack_values", layout.lanes.items(), args)?;
        Ok(Ell { layout: layout.clone(), shape: a.shape, values })
    }
}
