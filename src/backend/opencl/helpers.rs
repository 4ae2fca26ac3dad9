//! Processes that build programs into the cache, since a driver builds only one at a time in each process.

use std::ffi::OsString;
use std::fs::File;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use super::cache::Entry;
use super::programs::Programs;
use super::{OpenClDevice, devices, likely};

/// The first argument of a helper. The device's index and the block size follow.
const FLAG: &str = "--bellsolve-build-kernels";
/// A helper's context takes as long as half a build, and NVIDIA's driver creates one at a time.
const PROGRAMS_EACH: usize = 3;
const MOST: usize = 6;
/// There is one helper at most for this much of the device's memory, of which a context takes up to 0.5 GiB.
const MEMORY_EACH: u64 = 2 << 30;

/// Set where helpers are allowed. It dates from before OpenCL's start, because Khronos's loader cuts
/// `OCL_ICD_FILENAMES` off after its first path.
static ENVIRONMENT: OnceLock<Vec<(OsString, OsString)>> = OnceLock::new();

/// Lets a solve that finds the kernel cache empty start copies of this executable, which fill it in parallel and have
/// ended before the solve goes on.
///
/// Call this first in `main`. In such a copy it builds the kernels and never returns.
pub fn allow_build_helpers() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == FLAG) {
        // The other end of standard input closes however the parent ends.
        std::thread::spawn(|| {
            let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            exit()
        });
        help(arguments.filter_map(|number| number.to_str()?.parse().ok()));
        exit();
    }
    ENVIRONMENT.get_or_init(|| std::env::vars_os().collect());
}

/// Helpers at work. Dropping this ends them.
pub struct Helpers {
    children: Vec<Child>,
    _lock: File,
}

impl Helpers {
    /// Starts as many as pay for the `missing` likely programs, if that is allowed.
    pub fn start(device: &OpenClDevice, block: usize, missing: usize) -> Option<Self> {
        let environment = ENVIRONMENT.get()?.clone();
        let room = device.memory.div_ceil(MEMORY_EACH) as usize;
        let count = (missing / PROGRAMS_EACH).min(MOST).min(room).min(rayon::current_num_threads() - 1);
        if count == 0 {
            return None;
        }
        // This fails if the cache is read-only, or if another process has helpers for the same job.
        let _lock = Entry::new(&["helpers", &device.name, &block.to_string()])?.try_lock().ok()?;
        let mut command = Command::new(std::env::current_exe().ok()?);
        command.args([FLAG, &device.index.to_string(), &block.to_string()]).envs(environment);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let children: Vec<_> = (0..count).map_while(|_| command.spawn().ok()).collect();
        (!children.is_empty()).then_some(Self { children, _lock })
    }
}

impl Drop for Helpers {
    fn drop(&mut self) {
        self.children.iter_mut().for_each(|child| drop(child.kill()));
        self.children.iter_mut().for_each(|child| drop(child.wait()));
    }
}

fn help(mut numbers: impl Iterator<Item = usize>) -> Option<()> {
    let (device, block) = (devices().get(numbers.next()?)?, numbers.next()?);
    Programs::new(device.context().ok()?, device).prepare(&likely::programs(block));
    Some(())
}

fn exit() -> ! {
    // SAFETY: nothing is left to flush. The driver's own shutdown is skipped, since it may crash during a build.
    unsafe { libc::_exit(0) }
}
