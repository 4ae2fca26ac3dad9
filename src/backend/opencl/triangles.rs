//! Launches `cl/ilu0.cl` and `cl/triangles.cl`, a stage or a batch of small stages at a time.

use ocl::core;

use super::launch::{Arg, Binder};
use super::rows::{Deal, Team};
use super::{Array, GROUP, OpenCl, SLICE, Source};
use crate::Result;
use crate::backend::cpu::Cpu;
use crate::backend::{Bsr, Ell, Factors, Memory, Real, Stages, Triangles};

/// One work-item factorises a row, which takes seconds for a longer one than this.
const LONGEST_ON_DEVICE: usize = 1024;
/// The most stages in one launch, so that none runs long enough to trip a display's watchdog.
const LONGEST_BATCH: usize = 4096;

/// The stages of one launch.
struct Batch {
    first: usize,
    stages: usize,
    ordinary_groups: usize,
    /// Which of the matrix's long rows it holds.
    long: std::ops::Range<usize>,
}

impl Batch {
    fn items(&self) -> usize {
        (self.ordinary_groups + self.long.len()) * GROUP
    }

    fn fits_one_group(&self) -> bool {
        self.items() == GROUP
    }
}

impl Arg for Batch {
    fn bind(&self, to: &mut Binder) -> core::Result<()> {
        to.all(&[&self.first, &self.stages, &self.ordinary_groups, &self.long.start])
    }
}

/// Neighbouring stages that fit one work-group share a launch, since a barrier costs less.
fn batches(stages: &Stages<OpenCl>, team: Team, long_rows: &[u32]) -> Vec<Batch> {
    debug_assert_eq!(stages.run, 1, "the rows of a stage must be independent");
    let mut batches = Vec::<Batch>::new();
    for (first, rows) in stages.starts.windows(2).enumerate() {
        let lanes = team.items(rows[1] as usize) - team.items(rows[0] as usize) / SLICE * SLICE;
        let long = long_rows.partition_point(|&row| row < rows[0])..long_rows.partition_point(|&row| row < rows[1]);
        let batch = Batch { first, stages: 1, ordinary_groups: lanes.div_ceil(GROUP), long };
        match batches.last_mut() {
            Some(last) if last.fits_one_group() && batch.fits_one_group() && last.stages < LONGEST_BATCH => {
                last.stages += 1
            }
            _ => batches.push(batch),
        }
    }
    batches
}

impl Triangles for OpenCl {
    fn factorise(&self, a: &Bsr<Self>, stages: &Stages<Self>) -> Result<Bsr<Self>> {
        let values = if a.pattern.longest > LONGEST_ON_DEVICE {
            let in_order = Stages::upload(&Cpu, &crate::matrix::Schedule::serial(a.pattern.rows))?;
            self.upload(&Cpu.factorise(&a.transfer(self, &Cpu)?, &in_order)?.values)?
        } else {
            let (program, values) = (self.program(Source::Ilu0).shape(a.shape), self.duplicate(&a.values)?);
            for batch in batches(stages, Team::at_least(1), &[]) {
                program.run(
                    "factorise",
                    batch.items(),
                    &[&*a.pattern, &values, &stages.on_device, &batch.first, &batch.stages],
                )?;
            }
            values
        };
        Ok(Bsr::new(a.pattern.clone(), a.shape, values))
    }

    fn refine_factors(&self, a: &Bsr<Self>, factors: &Array<f64>) -> Result<Array<f64>> {
        let (deal, next) = (Deal::of(&a.pattern), self.alloc(a.pattern.entries() * a.shape.area())?);
        self.program(Source::Ilu0).shape(a.shape).run("refine_factors", deal.items, &[a, factors, &deal, &next])?;
        Ok(next)
    }

    fn substitute<T: Real>(
        &self,
        factors: &Factors<Self, T>,
        r: &Array<T>,
        work: &mut Array<T>,
        z: &mut Array<T>,
    ) -> Result<()> {
        let Factors { lower, upper, pivots, stages, sources, targets } = factors;
        let program = self.program(Source::Triangles).real::<T>().shape(lower.shape);
        let batches = |part: &Ell<Self, T>| batches(stages, part.layout.lanes.team, &part.layout.lanes.long_rows);
        for batch in batches(lower) {
            program.run("forward", batch.items(), &[lower, &stages.on_device, &batch, sources, r, work])?;
        }
        for batch in batches(upper).iter().rev() {
            program.run(
                "backward",
                batch.items(),
                &[upper, &stages.on_device, batch, &pivots.values, targets, work, z],
            )?;
        }
        Ok(())
    }
}
