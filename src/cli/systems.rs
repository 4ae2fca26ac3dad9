//! Which files each system of a `solve` command reads and writes.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use bellsolve::{Error, io};

use super::job::{Inputs, Job};
use super::launch::{ranks, require_alike};
use super::list::{self, Line};
use super::print;
use super::solve::Args;

#[derive(Clone)]
pub struct System {
    /// Its place in the sequence, from 1.
    pub number: usize,
    pub matrix: PathBuf,
    pub output: Option<PathBuf>,
    /// The command's, with this system's own right-hand side and start.
    pub inputs: Inputs,
}

impl System {
    pub fn load(&self) -> Result<Job> {
        self.inputs.load(&self.matrix, self.inputs.x0.as_deref())
    }

    /// Where x goes. A stream gets no unconverged iterate.
    pub fn destination(&self, converged: bool) -> Option<PathBuf> {
        let output = self.output.as_deref()?;
        if converged { Some(output.to_owned()) } else { (!io::is_stream(output)).then(|| io::unconverged_path(output)) }
    }

    /// The starting vector, unless it is a file that this system's own x is to replace.
    fn start_to_keep(&self) -> Option<&Path> {
        let is_replaced =
            |x0| [true, false].iter().any(|&converged| self.destination(converged).as_deref() == Some(x0));
        self.inputs.x0.as_deref().filter(|&x0| io::is_stream(x0) || !is_replaced(x0))
    }
}

/// The systems of a command, once it is certain that no output will replace an input or another output.
pub fn of(args: &Args) -> Result<Vec<System>> {
    let lines = match &args.list {
        Some(path) => {
            let lines = ranks().agree(list::read(path))?;
            require_alike(path, format!("{lines:?}").as_bytes())?;
            lines
        }
        None => args.matrices.iter().map(|matrix| Line { matrix: matrix.clone(), ..Line::default() }).collect(),
    };
    let system = |(number, Line { matrix, rhs, output })| {
        let filled = |pattern: &Option<PathBuf>| pattern.as_deref().map(|pattern| fill(pattern, number, &matrix));
        let (rhs, x0) = (rhs.or_else(|| filled(&args.inputs.rhs)), filled(&args.inputs.x0));
        let output = output.or_else(|| filled(&args.output));
        System { number, matrix, output, inputs: Inputs { rhs, x0, ..args.inputs.clone() } }
    };
    let systems: Vec<_> = (1..).zip(lines).map(system).collect();
    check(args, &systems)?;
    Ok(systems)
}

/// Puts a system's number in place of `{number}`, and its matrix's name in place of `{name}`.
fn fill(pattern: &Path, number: usize, matrix: &Path) -> PathBuf {
    let (name, number) = (io::bare_name(matrix), number.to_string());
    let values: [(&[u8], &[u8]); 2] = [(b"{name}", name.as_os_str().as_bytes()), (b"{number}", number.as_bytes())];
    let (mut rest, mut filled) = (pattern.as_os_str().as_bytes(), Vec::new());
    while !rest.is_empty() {
        let (key, value) =
            values.into_iter().find(|(key, _)| rest.starts_with(key)).unwrap_or((&rest[..1], &rest[..1]));
        filled.extend(value);
        rest = &rest[key.len()..];
    }
    OsString::from_vec(filled).into()
}

fn check(args: &Args, systems: &[System]) -> Result<()> {
    let mut inputs: Vec<_> =
        systems.iter().flat_map(|system| system.inputs.system_files(Some(&system.matrix))).collect();
    if args.is_sequence() {
        inputs.extend(systems.iter().filter_map(System::start_to_keep).chain(args.list.as_deref()));
        let mut streams = HashSet::new();
        if let Some(stream) = inputs.iter().find(|&&input| io::is_stream(input) && !streams.insert(input)) {
            let fault = format!("{} can be read only once, but is needed again; save it to a file", stream.display());
            return Err(Error::Input(fault).into());
        }
    }
    let is_shared = |path: &&Path| systems.iter().filter(|system| system.output.as_deref() == Some(path)).count() > 1;
    if let Some(path) = args.output.as_deref().filter(is_shared).filter(|path| *path == "-" || !io::is_stream(path)) {
        return Err(Error::Input(format!(
            "{} would be the output of several systems; put {{name}} or {{number}} in it, as in -o 'x_{{name}}.mtx'. \
             If one of the files is a right-hand side, put --rhs before it",
            path.display()
        ))
        .into());
    }
    let solutions: Vec<_> =
        systems.iter().flat_map(|system| [true, false].map(|converged| system.destination(converged))).collect();
    let records: Vec<_> = args.inputs.trace.as_deref().into_iter().chain(args.records.files()).collect();
    // Only a solution may replace the vector that it started from.
    if ranks().is_first() {
        io::check_outputs(&records, args.inputs.x0.as_deref().as_slice())?;
    }
    print::claim_outputs(solutions.iter().flatten().map(PathBuf::as_path).chain(records), &inputs)
}
