//! The files and options that `solve`, `benchmark` and `verify` share, and their loading.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use bellsolve::io::{self, MatrixFile, Vectors};
use bellsolve::matrix::MAX_BLOCK;
use bellsolve::{Block, Csr, Device, DeviceChoice, Error, Options, Wells};

use super::launch::{ranks, require_alike};
use super::opening::Opening;
use super::{print, progress};

#[derive(Clone, clap::Args)]
pub struct Inputs {
    /// The right-hand side b, with a column for each solve [default: A times a known vector]
    #[arg(short = 'b', long, value_name = "FILE")]
    pub rhs: Option<PathBuf>,
    /// The vector to start from [default: zero]
    #[arg(long, value_name = "FILE")]
    pub x0: Option<PathBuf>,
    /// Solve (A - C^T D^-1 B) x = b: B and C are m x n, and D has a diagonal block for each well
    #[arg(long, num_args = 3, value_names = ["B", "C", "D"], action = clap::ArgAction::Set)]
    pub wells: Vec<PathBuf>,
    /// For multigrid, up to 8 columns that A nearly maps to zero
    #[arg(long, value_name = "FILE", conflicts_with = "coordinates")]
    pub near_null: Option<PathBuf>,
    /// For multigrid on elasticity, a row of x, y and perhaps z for each node
    #[arg(long, value_name = "FILE")]
    pub coordinates: Option<PathBuf>,
    /// Where to work; `bellsolve devices` lists the numbers
    #[arg(long, value_name = "auto|gpu|opencl|cpu|INDEX", default_value = "auto")]
    pub device: DeviceChoice,
    /// Write what the OpenCL device did, in the Chrome trace format that Perfetto opens
    #[arg(long, value_name = "FILE.json")]
    pub trace: Option<PathBuf>,
    #[command(flatten)]
    pub options: Options,
}

/// A system in host memory; with several ranks, this one's rows of it.
pub struct Job {
    pub matrix: Csr,
    /// The right-hand sides.
    pub b: Vec<Vec<f64>>,
    /// The solution, where b was made from it.
    pub known: Option<Vec<f64>>,
    /// The vectors of `--x0`, or of the file that replaces it: none, one for all, or one for each right-hand side.
    pub x: Vec<Vec<f64>>,
    /// The options, completed from the files.
    pub options: Options,
    pub read_seconds: f64,
}

impl Job {
    /// The given x for one right-hand side.
    pub fn x_for(&self, column: usize) -> Option<&[f64]> {
        self.x.get(column).or(self.x.first()).map(Vec::as_slice)
    }
}

/// The options, with what the file says of its blocks and numbers.
pub fn options_for(file: &MatrixFile, options: &Options) -> Options {
    let declared = file
        .block
        .filter(|&block| (1..=MAX_BLOCK >> u8::from(file.complex)).contains(&block) && options.block == Block::Auto);
    Options { block: declared.map_or(options.block, Block::Size), complex: file.complex, ..options.clone() }
}

fn read_vectors(path: Option<&Path>, file: &MatrixFile) -> Result<Option<Vectors>> {
    Ok(path.map(|path| io::read_vectors(path, file)).transpose()?.inspect(|vectors| print::notes(&vectors.notes)))
}

impl Inputs {
    /// Every file that is read.
    pub fn files<'a>(&'a self, matrix: Option<&'a Path>) -> Vec<&'a Path> {
        self.system_files(matrix).into_iter().chain(self.x0.as_deref()).collect()
    }

    /// Those files but `--x0`, which `solve` may improve in place.
    pub fn system_files<'a>(&'a self, matrix: Option<&'a Path>) -> Vec<&'a Path> {
        let files = [matrix, self.rhs.as_deref(), self.near_null.as_deref(), self.coordinates.as_deref()];
        files.into_iter().flatten().chain(self.wells.iter().map(PathBuf::as_path)).collect()
    }

    /// Reads the system, and opens the device meanwhile. With `for_kernels` that is an OpenCL device if there is one.
    pub fn load_and_open(&self, matrix: &Path, for_kernels: bool) -> Result<(Job, Device)> {
        self.options.check()?;
        let mut opening = Opening::begin(self, &[matrix], for_kernels);
        let job = self.load(matrix, self.x0.as_deref())?;
        let device = opening.finish(&job)?;
        Ok((job, device))
    }

    /// Reads the system, and from `x` a starting vector or a solution.
    pub fn load(&self, matrix: &Path, x: Option<&Path>) -> Result<Job> {
        let began = Instant::now();
        let mut file = io::read_share(matrix, ranks(), &progress::reading())?;
        print::notes(&file.notes);
        let [read_seconds] = ranks().largest([began.elapsed().as_secs_f64()]);
        let b = read_vectors(self.rhs.as_deref(), &file)?.or(file.rhs.take());
        let mut vectors = [b, read_vectors(x, &file)?, read_vectors(self.near_null.as_deref(), &file)?];
        if file.complex || vectors.iter().flatten().any(|vectors| vectors.complex) {
            file.make_complex()?;
            vectors.iter_mut().flatten().for_each(Vectors::make_complex);
        }
        let [b, given, near_null] = vectors.map(|vectors| vectors.map(|vectors| vectors.columns).unwrap_or_default());
        if let Some(path) = x.filter(|_| given.len() > 1 && given.len() != b.len()) {
            let fault = format!(
                "{} has {} columns, but there are {} right-hand sides",
                path.display(),
                given.len(),
                b.len().max(1)
            );
            return Err(Error::Input(fault).into());
        }
        let mut options = Options { near_null, ranks: ranks().clone(), ..options_for(&file, &self.options) };
        if let Some(path) = &self.coordinates {
            let (block, modes) = modes_from_coordinates(path, &file)?;
            (options.block, options.near_null) =
                (if options.block == Block::Auto { Block::Size(block) } else { options.block }, modes);
        }
        options.wells = ranks().agree(read_wells(&self.wells, file.matrix.cols()))?.map(Arc::new);
        for (path, matrix) in self.wells.iter().zip(options.wells.iter().flat_map(|wells| wells.matrices())) {
            require_alike(path, bytemuck::cast_slice(matrix.indptr().raw_storage()))?;
            require_alike(path, bytemuck::cast_slice(matrix.indices()))?;
            require_alike(path, bytemuck::cast_slice(matrix.data()))?;
        }
        let (b, known) = if b.is_empty() { made_up(&file, options.wells.as_deref()) } else { (b, None) };
        Ok(Job { matrix: file.matrix, b, known, x: given, options, read_seconds })
    }
}

fn read_wells(paths: &[PathBuf], rows: usize) -> bellsolve::Result<Option<Wells>> {
    let [b, c, d] = paths else { return Ok(None) };
    let read = |path: &PathBuf| {
        let file = io::read_matrix(path, &|_, _| {})?;
        print::notes(&file.notes);
        if file.complex { Err(Error::Input(format!("{}: wells must be real", file.name))) } else { Ok(file.matrix) }
    };
    let wells = Wells::new(read(b)?, read(c)?, read(d)?).and_then(|wells| wells.check(rows).map(|()| Some(wells)));
    wells.map_err(|cause| Error::Input(format!("{}, {} and {}: {cause}", b.display(), c.display(), d.display())))
}

/// A right-hand side, and the known solution that it was made from.
fn made_up(file: &MatrixFile, wells: Option<&Wells>) -> (Vec<Vec<f64>>, Option<Vec<f64>>) {
    let x: Vec<_> = (0..file.matrix.cols()).map(|i| 1.0 + 0.5 * (i as f64).sin()).collect();
    let (mut b, own) = (bellsolve::matrix::product(&file.matrix, &x), file.own_rows());
    let terms = wells.map(|wells| wells.coupling(&x)).unwrap_or_default();
    b.iter_mut().zip(terms.iter().skip(own.start)).for_each(|(b, term)| *b -= term);
    (vec![b], Some(x[own].to_vec()))
}

/// The unknowns at a node, which the table's length tells, and the rigid-body modes.
fn modes_from_coordinates(path: &Path, file: &MatrixFile) -> Result<(usize, Vec<Vec<f64>>)> {
    let (rows, mut block) = (file.matrix.cols(), 0);
    let blocks = [3, 2, 6].into_iter().filter(|&block| rows.is_multiple_of(block) && !file.complex);
    let modes = file.share_out(|| {
        let table = io::read_table(path, &blocks.map(|block| rows / block).collect::<Vec<_>>())?;
        block = rows / table.columns[0].len();
        Ok(Vectors { columns: bellsolve::rigid_body_modes(&table.columns, block)?, complex: false, ..table })
    })?;
    print::notes(&modes.notes);
    Ok((ranks().largest([block as f64])[0] as usize, modes.columns))
}
