//! `bellsolve info`.

use std::path::PathBuf;

use anyhow::Result;
use bellsolve::matrix::csr_bytes;
use bellsolve::{Device, Inspection, Method, Options, Signs, io};
use serde::Serialize;

use super::print::{self, bytes, count};
use super::{job, progress};

#[derive(clap::Args)]
pub struct Args {
    /// A matrix of any shape
    matrix: PathBuf,
    #[command(flatten)]
    options: Options,
}

#[derive(Serialize)]
struct Info {
    rows: usize,
    cols: usize,
    entries: usize,
    complex: bool,
    shortest_row: usize,
    longest_row: usize,
    csr_bytes: u64,
    /// Only a square matrix has these; a complex one is described in its real form.
    #[serde(skip_serializing_if = "Option::is_none")]
    solver: Option<Inspection>,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let file = io::read_matrix(&args.matrix, &progress::reading())?;
    print::notes(&file.notes);
    let (matrix, parts) = (&file.matrix, 1 + usize::from(file.complex));
    let lengths = || matrix.outer_iterator().map(|row| row.nnz() / parts);
    let inspect = || bellsolve::inspect(matrix, &job::options_for(&file, &args.options));
    let info = Info {
        rows: matrix.rows() / parts,
        cols: matrix.cols() / parts,
        entries: matrix.nnz() / (parts * parts),
        complex: file.complex,
        shortest_row: lengths().min().unwrap_or(0),
        longest_row: lengths().max().unwrap_or(0),
        csr_bytes: csr_bytes(matrix),
        solver: file.require_square().is_ok().then(inspect).transpose()?,
    };
    if json { print::json(&info) } else { print::result(text(&info)) }
}

fn text(info: &Info) -> String {
    let Info { rows, cols, entries, shortest_row, longest_row, .. } = *info;
    let field = if info.complex { "complex" } else { "real" };
    let mut lines = vec![
        (
            "size",
            format!(
                "{} x {}, {} {field} entries, {} as CSR",
                count(rows),
                count(cols),
                count(entries),
                bytes(info.csr_bytes)
            ),
        ),
        (
            "row lengths",
            format!("{shortest_row} to {}, {:.1} on average", count(longest_row), entries as f64 / rows.max(1) as f64),
        ),
    ];
    let Some(Inspection { facts, block_fill, padding, gpu_plan, cpu_plan }) = &info.solver else {
        lines.push(("auto", "nothing: only a square matrix can be solved".into()));
        return print::labelled(&lines);
    };
    let symmetry = [["not symmetric", "symmetric"], ["not Hermitian", "Hermitian"]][usize::from(info.complex)]
        [usize::from(facts.symmetric)];
    let diagonal = match facts.diagonal {
        Signs::Positive => "positive",
        Signs::Negative => "negative",
        Signs::Mixed => "of both signs",
        Signs::WithZeros => "with zeros",
    };
    let pressure = facts
        .pressure
        .map(|place| format!("; a reservoir Jacobian with pressure at place {place}"))
        .unwrap_or_default();
    let plan = |methods: &[Method]| methods.iter().map(Method::to_string).collect::<Vec<_>>().join(", then ");
    let device = if Device::worth_a_gpu(Device::weight(facts.rows, facts.entries)) {
        "a GPU, if there is one"
    } else {
        "the CPU, unless the solve turns out long"
    };
    lines.extend([
        ("values", format!("{symmetry}, diagonal {diagonal}")),
        ("blocks", format!("{0}x{0}, {1:.0}% filled{pressure}", facts.block, 100.0 / block_fill)),
        ("padding", format!("{:.1}% in block-ELLPACK", 100.0 * (padding - 1.0))),
        ("auto device", device.into()),
        ("auto on a GPU", plan(gpu_plan)),
        ("auto on the CPU", plan(cpu_plan)),
    ]);
    print::labelled(&lines)
}
