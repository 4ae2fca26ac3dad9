//! Built programs on disk. Any fault here only means that a program is built again.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_128;

/// How long a lock is waited for, since its holder may be suspended.
const PATIENCE: Duration = Duration::from_secs(5);

/// The file for one program on one device and driver: a checksum, then the driver's binary. A process locks it while
/// it builds the program. An entry that is only ever locked stays empty.
pub struct Entry(PathBuf);

impl Entry {
    /// `identity` is everything that the binary depends on.
    pub fn new(identity: &[&str]) -> Option<Self> {
        let folder = std::env::var_os("BELLSOLVE_CACHE")
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("bellsolve")))?;
        Some(Self(folder.join(format!("{:032x}.bin", xxh3_128(identity.join("\0").as_bytes())))))
    }

    /// The binary, if it is whole: drivers crash on damaged ones.
    pub fn load(&self) -> Option<Vec<u8>> {
        let stored = std::fs::read(&self.0).ok()?;
        let (checksum, binary) = stored.split_first_chunk()?;
        (u128::from_le_bytes(*checksum) == xxh3_128(binary)).then(|| binary.to_vec())
    }

    pub fn store(&self, binary: impl FnOnce() -> Option<Vec<u8>>) -> Option<()> {
        // Some drivers take long to give the binary. So try the folder first, with a file that a kill cannot leave.
        let folder = self.folder().ok()?;
        tempfile::tempfile_in(folder).ok()?;
        let binary = binary()?;
        let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
        file.write_all(&[&xxh3_128(&binary).to_le_bytes()[..], &binary].concat()).ok()?;
        file.persist(&self.0).ok().map(drop)
    }

    /// A lock that lasts until the file is closed or the process ends.
    pub fn try_lock(&self) -> io::Result<File> {
        self.folder()?;
        let file = File::options().append(true).create(true).open(&self.0)?;
        // SAFETY: the call takes no pointer, and the file is open.
        let failed = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } != 0;
        if failed { Err(io::Error::last_os_error()) } else { Ok(file) }
    }

    /// Whether another process holds the lock.
    pub fn is_locked(&self) -> bool {
        self.try_lock().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    /// Waits for the lock, if it can be had.
    pub fn lock(&self) -> Option<File> {
        let began = Instant::now();
        loop {
            match self.try_lock() {
                Err(error) if error.kind() == ErrorKind::WouldBlock && began.elapsed() < PATIENCE => {
                    std::thread::sleep(Duration::from_millis(2));
                }
                settled => return settled.ok(),
            }
        }
    }

    fn folder(&self) -> io::Result<&Path> {
        let folder = self.0.parent().ok_or(ErrorKind::NotFound)?;
        std::fs::create_dir_all(folder).map(|()| folder)
    }
}
