//! Launches `cl/analysis.cl`.

use super::launch::{Arg, spans};
use super::rows::Deal;
use super::{Array, OpenCl, Source};
use crate::Result;
use crate::backend::{Analysis, Bsr, Buffer, Frame, Memory, PerTest, Residual, Rows, Survey};

impl Analysis for OpenCl {
    fn survey(&self, a: &Bsr<Self>, complex: bool) -> Result<(Rows<Self>, Survey)> {
        let (n, long) = (a.rows(), self.long_rows(&a.pattern, 1)?);
        let rows = Rows::<Self> { largest: self.alloc(n)?, diagonal: self.alloc(n)?, fixed: self.alloc(n)? };
        let result = self.zeros::<Survey>(1)?;
        self.program(Source::Analysis).run(
            "survey",
            long.items(n),
            &[a, &long, &complex, &rows.largest, &rows.diagonal, &rows.fixed, &result],
        )?;
        Ok((rows, self.download(&result)?[0]))
    }

    fn is_symmetric(&self, a: &Bsr<Self>, diagonal: &Array<f64>) -> Result<bool> {
        let (deal, found) = (Deal::of(&a.pattern), self.zeros::<u32>(1)?);
        self.program(Source::Analysis).run("find_asymmetry", deal.items, &[a, diagonal, &deal, &found])?;
        Ok(self.download(&found)?[0] == 0)
    }

    fn equilibrate(&self, a: &Bsr<Self>, rows: &Rows<Self>, symmetric: bool) -> Result<[Array<i32>; 2]> {
        let (program, n, deal) = (self.program(Source::Analysis), a.rows(), Deal::of(&a.pattern));
        let (by_row, cols) = (self.alloc(n)?, a.pattern.cols);
        let mut by_column = self.zeros(if symmetric { n } else { cols })?;
        if symmetric {
            program.run("symmetric_shifts", spans(n), &[&rows.largest, &rows.diagonal, &n, &by_row, &by_column])?;
            by_column = a.pattern.extended(self, by_column)?;
        } else {
            program.run("column_exponents", deal.items, &[a, &rows.largest, &deal, &by_column])?;
            by_column = a.pattern.largest_by_column(self, by_column)?;
            program.run("column_shifts", spans(cols), &[&by_column, &cols])?;
            let long = self.long_rows(&a.pattern, 1)?;
            program.run("row_shifts", long.items(n), &[a, &long, &by_column, &by_row])?;
        }
        Ok([by_row, by_column])
    }

    fn residual(&self, a: &Bsr<Self>, b: &Array<f64>, x: &Array<f64>) -> Result<Residual<Self>> {
        let (n, long) = (a.rows(), self.long_rows(&a.pattern, 1)?);
        let (plain, exact, magnitude) = (self.alloc(n)?, self.alloc(n)?, self.alloc(n)?);
        let backward_error = self.program(Source::Analysis).largest(
            "residual",
            long.items(n),
            &[a, &long, b, x, &plain, &exact, &magnitude],
        )?;
        Ok(Residual { plain, exact, magnitude, backward_error })
    }

    fn fixed_unknowns(&self, rows: &Rows<Self>, b: &Array<f64>) -> Result<Array<f64>> {
        let (n, x) = (b.count(), self.alloc(b.count())?);
        self.program(Source::Analysis).run("fixed_unknowns", spans(n), &[&rows.diagonal, &rows.fixed, b, &n, &x])?;
        Ok(x)
    }

    fn square_norms(&self, rows: &Rows<Self>, v: &Array<f64>, scale: f64) -> Result<PerTest> {
        self.program(Source::Analysis).sums(
            "square_norms",
            spans(v.count()),
            &[&rows.largest, &rows.fixed, v, &v.count(), &scale],
        )
    }

    fn monitor_weights(
        &self,
        rows: &Rows<Self>,
        frame: &Frame<Self>,
        shift: i32,
        limits: PerTest,
        weights: &mut Array<u32>,
    ) -> Result<()> {
        let (n, padded, [a, b, c, d]) = (rows.largest.count(), weights.count(), limits);
        let args: &[&dyn Arg] = &[&rows.largest, &rows.fixed, &n, frame, &shift, &a, &b, &c, &d, weights, &padded];
        self.program(Source::Analysis).run("monitor_weights", spans(padded), args)
    }
}
