//! The programs that a large solve without options will ask for, so that they can be built side by side.

use super::programs::Source::{self, *};
use super::programs::Variant;
use crate::backend::{Real, Shape};

/// Those of multigrid, and for blocks of CPR too. Slow builds come first, so that all builders end together.
pub fn programs(block: usize) -> Vec<Variant> {
    let (scalar, square, column) = (Shape::SCALAR, Shape::square(block), Shape { rows: block, cols: 1 });
    let (double, single) = (variant::<f64>, variant::<f32>);
    let mut all = vec![double(Products, square)];
    all.extend([Analysis, Recurrences, ProductPattern, Vectors].map(|source| double(source, scalar)));
    all.push(single(Vectors, scalar));
    if block > 1 {
        all.extend([double(Ilu0, square), single(Triangles, square), double(Pressure, square)]);
        all.extend([single(Pressure, square), single(Layout, column), single(Products, column)]);
        all.extend(multigrid(square));
    }
    all.extend(multigrid(scalar));
    all
}

fn multigrid(shape: Shape) -> impl Iterator<Item = Variant> {
    let singles = [Products, Layout, Diagonals].map(|source| variant::<f32>(source, shape));
    let doubles = [Coarsening, Layout, Aggregation, Patterns, Diagonals].map(|source| variant::<f64>(source, shape));
    singles.into_iter().chain(doubles).chain([Variant { inner: shape.rows, ..variant::<f64>(Values, shape) }])
}

fn variant<T: Real>(source: Source, shape: Shape) -> Variant {
    Variant { real: (T::NAME, size_of::<T>()), shape, ..Variant::of(source) }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::matrix::models::Model;
    use crate::{Device, Options, Solver};

    fn used_by(models: [Model; 2]) -> HashSet<Variant> {
        let mut device = Device::cpu();
        device.opencl = Some(super::super::tests::open(false));
        for model in models {
            // Smaller systems get a plan without f32.
            let size = (1..).find(|&size| model.entries(size) > 1_100_000).unwrap();
            let problem = model.build(size, 0).unwrap();
            let mut solver = Solver::on(&device, &problem.matrix, &Options::default()).unwrap();
            assert!(solver.solve(&problem.rhs).unwrap().report.converged);
        }
        device.opencl.unwrap().0.programs.used()
    }

    #[test]
    fn the_list_is_what_large_solves_use() {
        for (block, models) in [(1, [Model::Poisson, Model::Convection]), (3, [Model::Reservoir, Model::Elasticity])] {
            let (used, listed) = (used_by(models), HashSet::from_iter(programs(block)));
            let differing: Vec<_> = used.symmetric_difference(&listed).collect();
            assert!(differing.is_empty(), "only used or only listed for blocks of {block}: {differing:#?}");
        }
    }
}
