//! Launches `cl/vectors.cl`.

use std::ops::Range;

use super::launch::spans;
use super::{Array, OpenCl, Source};
use crate::Result;
use crate::backend::{Buffer, Element, Frame, Memory, Real, Vectors};

impl Vectors for OpenCl {
    fn convert<S: Real, T: Real>(&self, from: &Array<S>, to: &mut Array<T>) -> Result<()> {
        let (program, n) = (self.program(Source::Vectors), from.count());
        let (program, name) =
            if size_of::<S>() == 8 { (program.real::<T>(), "narrow") } else { (program.real::<S>(), "widen") };
        program.run(name, spans(n), &[from, to, &(n as u64)])
    }

    fn gather<T: Element>(&self, from: &Array<T>, indices: &Array<u32>, width: usize) -> Result<Array<T>> {
        let (to, words) = (self.alloc(indices.count() * width)?, width * size_of::<T>() / 4);
        let items = indices.count() * words;
        self.program(Source::Vectors).run("gather", items, &[from, indices, &words, &to, &(items as u64)])?;
        Ok(to)
    }

    fn noise<T: Real>(&self, part: Range<usize>, seed: u32) -> Result<Array<T>> {
        let (x, len) = (self.alloc(part.len())?, part.len());
        self.program(Source::Vectors).real::<T>().run("fill_noise", spans(len), &[&x, &len, &part.start, &seed])?;
        Ok(x)
    }

    fn largest(&self, x: &Array<f64>) -> Result<f64> {
        self.program(Source::Vectors).largest("largest", spans(x.count()), &[x, &x.count()])
    }

    fn square_sum<T: Real>(&self, x: &Array<T>) -> Result<f64> {
        let [sum] = self.program(Source::Vectors).real::<T>().sums("square_sum", spans(x.count()), &[x, &x.count()])?;
        Ok(sum)
    }

    fn enter(&self, frame: &Frame<Self>, shift: i32, r: &Array<f64>, to: &mut Array<f64>) -> Result<()> {
        let padded = to.count();
        self.program(Source::Vectors).run("enter", spans(padded), &[frame, &shift, r, &r.count(), to, &padded])
    }

    fn leave(&self, frame: &Frame<Self>, shift: i32, correction: &Array<f64>, x: &mut Array<f64>) -> Result<()> {
        let (padded, n) = (correction.count(), x.count());
        self.program(Source::Vectors).run("leave", spans(padded), &[frame, &shift, correction, &padded, x, &n])
    }
}
