//! The residual of every iteration, collected from the progress callback.

use std::path::Path;

use anyhow::Result;
use bellsolve::{DeviceKind, Method, Progress, io};

use super::print;
use super::records::Records;

/// One method's try at one right-hand side. The three numbers count from 1.
pub struct Curve {
    pub system: usize,
    pub rhs: usize,
    pub attempt: usize,
    pub device: DeviceKind,
    pub method: Method,
    /// Iterations and their residuals.
    pub points: Vec<(usize, f64)>,
}

/// Collects the curves of one system, if a file is to show them.
pub struct Recorder {
    wanted: bool,
    system: usize,
    pub curves: Vec<Curve>,
}

impl Recorder {
    pub fn new(records: &Records, system: usize) -> Self {
        let wanted = records.files().next().is_some();
        Self { wanted, system, curves: Vec::new() }
    }

    pub fn record(&mut self, column: usize, Progress { device, method, iteration, residual }: Progress) {
        if !self.wanted {
            return;
        }
        let (system, rhs, point) = (self.system, column + 1, (iteration, residual));
        match self.curves.last_mut().filter(|curve| curve.rhs == rhs) {
            // The same method counts from 1 again after a new set-up.
            Some(curve) if curve.method == method && curve.points.last().is_some_and(|last| last.0 < iteration) => {
                curve.points.push(point);
            }
            earlier => {
                let attempt = earlier.map_or(1, |curve| curve.attempt + 1);
                self.curves.push(Curve { system, rhs, attempt, device, method, points: vec![point] });
            }
        }
    }
}

/// Writes CSV. No field is free text, so none needs quotes.
pub fn write<'a>(path: &Path, curves: impl IntoIterator<Item = &'a Curve>) -> Result<()> {
    Ok(io::write_atomically(path, |out| {
        writeln!(out, "system,rhs,attempt,device,solver,precond,precision,iteration,residual")?;
        for Curve { system, rhs, attempt, device, method, points } in curves {
            let (device, Method { solver, precond, precision, .. }) = (print::device_flag(*device), method);
            for (iteration, residual) in points {
                writeln!(
                    out,
                    "{system},{rhs},{attempt},{device},{solver},{precond},{precision},{iteration},{residual:e}"
                )?;
            }
        }
        Ok(())
    })?)
}
