//! Times single kernels against the device's own copy bandwidth.

use serde::Serialize;

use crate::backend::{
    Backend, Bsr, Buffer, Ell, Jacobi, Part, Preconditioned, Real, Scalars, Stabilised, State, seconds_per_call,
};
use crate::krylov::Preconditioner;
use crate::precond::{Log, ilu0};
use crate::solver::problem::Problem;
use crate::solver::{in_pool, on_backend, system};
use crate::{Csr, Device, Options, Result};

/// The speed of one kernel.
#[derive(Clone, Debug, Serialize)]
pub struct KernelTime {
    /// What it computes.
    pub name: &'static str,
    /// The time of one call.
    pub seconds: f64,
    /// The bytes that it must read and write, each counted once, over that time.
    pub gigabytes_per_second: f64,
    /// That rate over the rate of a copy. A problem that fits a cache can exceed 1.
    pub share_of_copy: f64,
}

/// Bytes read plus written per second, in gigabytes, when copying an array that no cache holds.
pub fn copy_bandwidth(device: &Device) -> Result<f64> {
    let bytes = device.gpu_memory().map_or(128 << 20, |bytes| (bytes as usize / 16).min(1 << 30));
    in_pool(|| on_backend!(device, backend => copy_seconds(backend, bytes / 8)))
        .map(|seconds| 2e-9 * bytes as f64 / seconds)
}

fn copy_seconds<B: Backend>(device: &B, len: usize) -> Result<f64> {
    let (from, mut to) = (device.noise::<f64>(0..len, 0)?, device.alloc::<f64>(len)?);
    seconds_per_call(device, || device.convert(&from, &mut to))
}

/// Times the kernels of the iteration on one matrix. `copy` is the device's [`copy_bandwidth`].
pub fn kernels(device: &Device, matrix: &Csr, options: &Options, copy: f64) -> Result<Vec<KernelTime>> {
    in_pool(|| on_backend!(device, device => Timer { device, copy, times: Vec::new() }.all(matrix, options)))
}

struct Timer<'a, B> {
    device: &'a B,
    copy: f64,
    times: Vec<KernelTime>,
}

impl<B: Backend> Timer<'_, B> {
    fn time(&mut self, name: &'static str, bytes: usize, call: impl FnMut() -> Result<()>) -> Result<()> {
        let seconds = seconds_per_call(self.device, call)?;
        let rate = 1e-9 * bytes as f64 / seconds;
        self.times.push(KernelTime { name, seconds, gigabytes_per_second: rate, share_of_copy: rate / self.copy });
        Ok(())
    }

    fn all(mut self, matrix: &Csr, options: &Options) -> Result<Vec<KernelTime>> {
        let device = self.device;
        let (problem, structure) = Problem::with_structure(device, std::borrow::Cow::Borrowed(matrix), options)?;
        let (_, a) = structure.fill(device, &problem.a, system::scaling(device, &problem, false)?)?;
        drop((problem, structure));
        self.products(&a)?;
        self.preconditioners::<f64>(
            &a,
            options,
            ["block Jacobi", "neumann step", "chebyshev step", "filu0 sweep on L", "filu0 sweep on U", "ILU0 solves"],
        )?;
        self.preconditioners::<f32>(
            &a,
            options,
            [
                "block Jacobi, f32",
                "neumann step, f32",
                "chebyshev step, f32",
                "filu0 sweep on L, f32",
                "filu0 sweep on U, f32",
                "ILU0 solves, f32",
            ],
        )?;
        self.updates(a.rows())?;
        Ok(self.times)
    }

    fn products(&mut self, a: &Bsr<B>) -> Result<()> {
        let (device, n) = (self.device, a.rows());
        let (x, mut y) = (device.noise(0..n, 0)?, device.zeros(n)?);
        let whole: Ell<B> = a.packed(device, Part::All)?;
        self.time("y = Ax", matrix_bytes::<B, f64>(a) + 16 * n, || device.multiply(&whole, &x, &mut y))?;
        for (name, part) in [("y += aLx", Part::Lower), ("y += aUx", Part::Upper)] {
            let triangle: Ell<B> = a.packed(device, part)?;
            self.time(name, triangle_bytes::<B, f64>(a) + 24 * n, || device.multiply_add(0.5, &triangle, &x, &mut y))?;
        }
        Ok(())
    }

    fn preconditioners<T: Real>(&mut self, a: &Bsr<B>, options: &Options, names: [&'static str; 6]) -> Result<()> {
        let (device, n, log) = (self.device, a.rows(), &mut Log::default());
        let (b, x, mut y) = (device.noise::<T>(0..n, 0)?, device.noise(0..n, 1)?, device.alloc(n)?);
        let (vector, matrix) = (n * size_of::<T>(), matrix_bytes::<B, T>(a));
        let (packed, inverse) = (a.packed(device, Part::All)?, device.diagonal(a, false)?.narrowed(device)?);
        let diagonal = inverse.values.count() * size_of::<T>();
        self.time(names[0], diagonal + 2 * vector, || device.apply_diagonal(&inverse, 1.0, &b, &mut y))?;
        let step = || Jacobi { inverse: &inverse, omega: 0.8, b: &b };
        self.time(names[1], matrix + diagonal + 3 * vector, || device.recur(&packed, step(), [1.0, 0.0], &x, &mut y))?;
        self.time(names[2], matrix + diagonal + 4 * vector, || device.recur(&packed, step(), [1.5, -0.5], &x, &mut y))?;
        let (triangle, lower) = (triangle_bytes::<B, T>(a), a.packed(device, Part::Lower)?);
        self.time(names[3], triangle + 3 * vector, || device.defect(&lower, &x, &b, &mut y))?;
        let upper = a.packed(device, Part::Upper)?;
        self.time(names[4], triangle + diagonal + 3 * vector, || device.recur(&upper, step(), [0.0; 2], &x, &mut y))?;
        drop((packed, lower, upper));
        let mut ilu = ilu0::build(device.into(), a, &ilu0::order(device.into(), (a, 1), options.ordering)?, log)?;
        self.time(names[5], matrix + 4 * vector, || ilu.apply(device, &b, &mut y))
    }

    fn updates(&mut self, n: usize) -> Result<()> {
        let device = self.device;
        let vector = |seed| device.noise(0..n, seed);
        let scalars = device.upload(&[Scalars { alpha: 1e-3, beta: 0.5, omega: 1e-3, ..Scalars::default() }])?;
        let state = &mut State {
            x: vector(0)?,
            r: vector(1)?,
            weights: device.zeros(n)?,
            scalars,
            sums: Default::default(),
            ranks: Default::default(),
        };
        let (mut p, q, s, t) = (vector(2)?, vector(3)?, vector(4)?, vector(5)?);
        self.time("dot product", 16 * n, || device.residual_dots(Some(&q), state))?;
        self.time("CG direction", 24 * n, || device.extend_direction(&Preconditioned::Double(&q), &mut p, state))?;
        self.time("CG update", 52 * n, || device.advance(&p, &q, None, state))?;
        self.time("BiCGStab update", 68 * n, || {
            device.full_step(Stabilised { direction: &p, correction: &q, image: &s, shadow: &t }, state)
        })
    }
}

/// The values and one index for each block, without padding.
fn matrix_bytes<B: Backend, T>(a: &Bsr<B>) -> usize {
    a.pattern.entries() * (size_of::<T>() * a.shape.area() + 4)
}

/// The same for one triangle, taken as half of what is off the diagonal.
fn triangle_bytes<B: Backend, T>(a: &Bsr<B>) -> usize {
    (a.pattern.entries() - a.pattern.rows) / 2 * (size_of::<T>() * a.shape.area() + 4)
}
