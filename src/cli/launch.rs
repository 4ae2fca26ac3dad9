//! Whether this process is one of several MPI ranks, and how it then starts and ends.

use std::path::Path;
use std::sync::OnceLock;

use bellsolve::{Error, Ranks};

static RANKS: OnceLock<Ranks> = OnceLock::new();

/// The ranks of this run. Only the first prints, and writes files.
pub fn ranks() -> &'static Ranks {
    RANKS.get_or_init(Ranks::default)
}

/// Refuses a file that every rank reads whole, unless all have found the same `contents`.
pub fn require_alike(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let differs = ranks().several() && !ranks().have_alike(contents);
    if differs { Err(Error::Input(format!("{} is not the same file on every node", path.display()))) } else { Ok(()) }
}

/// Gives a rank the whole list of OpenCL drivers.
///
/// Open MPI looks for devices, whereupon Khronos's loader, which NVIDIA ships, overwrites the colons in `mpirun`'s
/// `OCL_ICD_FILENAMES` with zeros. The ranks inherit only the first driver, but the rest is still in its memory.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn mend_driver_list() {
    const NAME: &str = "OCL_ICD_FILENAMES";
    let Some(inherited) = std::env::var("OMPI_COMM_WORLD_SIZE").and(std::env::var(NAME)).ok() else { return };
    let launchers = std::fs::read(format!("/proc/{}/environ", std::os::unix::process::parent_id())).unwrap_or_default();
    let (launchers, head) = (String::from_utf8_lossy(&launchers), format!("{NAME}={inherited}"));
    let after = launchers.split('\0').skip_while(|entry| *entry != head).skip(1);
    let list = after
        .take_while(|path| !path.is_empty() && !path.contains('='))
        .fold(inherited, |list, path| list + ":" + path);
    // SAFETY: as the caller promises.
    unsafe { std::env::set_var(NAME, list) }
}

/// The variable in which a launcher announces several ranks, and their number.
fn announced() -> Option<(&'static str, usize)> {
    // Slurm starts plain tasks too, which have no PMIx.
    let slurm = std::env::var_os("PMIX_RANK").map(|_| "SLURM_STEP_NUM_TASKS");
    let count = |variable| Some((variable, std::env::var(variable).ok()?.parse().ok()?));
    ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"].into_iter().chain(slurm).find_map(count).filter(|&(_, ranks)| ranks > 1)
}

/// Every rank would do the whole job and write the same files.
fn refusal((variable, ranks): (&str, usize), cause: &str) -> anyhow::Error {
    Error::Input(format!(
        "bellsolve was started as one of {ranks} MPI ranks, but {cause}; or unset {variable} if each rank has files \
         of its own"
    ))
    .into()
}

fn explain(error: &anyhow::Error) {
    super::print::from_any_rank(format_args!("error: {error:#}"));
}

/// Runs the command, which is told how many threads suit it or else 0, and gives the exit code.
pub fn run(command: impl FnOnce(usize) -> anyhow::Result<i32>) -> i32 {
    let ended = if let Some(launch) = announced() { on_ranks(launch, command) } else { command(0) };
    ended.unwrap_or_else(|error| {
        explain(&error);
        super::exit_code(&error)
    })
}

#[cfg(not(feature = "mpi"))]
fn on_ranks(launch: (&str, usize), _: impl FnOnce(usize) -> anyhow::Result<i32>) -> anyhow::Result<i32> {
    Err(refusal(launch, "this build has no MPI; install it with `--features mpi`, or run it once"))
}

#[cfg(feature = "mpi")]
fn on_ranks(launch: (&str, usize), command: impl FnOnce(usize) -> anyhow::Result<i32>) -> anyhow::Result<i32> {
    let world = bellsolve::World::start()?;
    if !world.ranks().several() {
        return Err(refusal(
            launch,
            "MPI finds no other; start it with the launcher of the MPI that it was built with",
        ));
    }
    RANKS.get_or_init(|| world.ranks().clone());
    // Ranks that may run on the same cores share them.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let allowed = status.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap_or_default();
    let sharers = world.alike_on_node(xxhash_rust::xxh3::xxh3_64(allowed.as_bytes()));
    let threads = (std::thread::available_parallelism().map_or(1, usize::from) / sharers).max(1);
    // After a panic this rank would wait for the others to end, and they for it to go on.
    let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| command(threads)));
    let code = ended
        .unwrap_or_else(|_| Err(anyhow::anyhow!("rank {} has crashed", world.ranks().index())))
        .unwrap_or_else(|error| world.fail(super::exit_code(&error), || explain(&error)));
    // No rank may end, and have the launcher kill the others, before the first has written everything.
    Ok(world.ranks().largest([code.into()])[0] as i32)
}
