//! Opens an input, takes off its compression and tells what is inside.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use super::fault::{Fault, Result};
use super::memory;
use super::text::Text;

/// An opened input.
pub enum Source<'a> {
    Text(Text<'a>),
    Npy(&'a [u8]),
    Npz(&'a [u8]),
    Tar(Box<dyn Read + 'a>),
}

/// How messages call an input.
pub fn name_of(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

/// Hands the opened `path` to `read`. Files are mapped; pipes, and files that cannot be mapped, are streamed.
pub fn open<T>(path: &Path, progress: &(dyn Fn(u64, u64) + Sync), read: impl FnOnce(Source) -> Result<T>) -> Result<T> {
    let file = if path == "-" { None } else { Some(open_file(path)?) };
    let total = file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |about| about.len());
    let done = AtomicU64::new(0);
    let advance = |bytes: usize| progress(done.fetch_add(bytes as u64, Ordering::Relaxed) + bytes as u64, total);
    let map = file.as_ref().filter(|_| total > 0).and_then(mapped);
    let found = match (&map, file) {
        (Some(map), _) => from_bytes(map, &advance, read),
        (None, Some(file)) => from_stream(Box::new(Counted(file, &advance)), read),
        (None, None) => from_stream(Box::new(Counted(io::stdin().lock(), &advance)), read),
    }?;
    if let Some(map) = map {
        // SAFETY: the map is dropped next.
        unsafe { memory::discard(&map) };
        progress(total, total);
    }
    Ok(found)
}

/// The bytes of a file that is plain text.
pub fn map_text(path: &Path) -> Option<memmap2::Mmap> {
    let file = File::open(Some(path).filter(|&path| path != "-" && path.is_file())?).ok()?;
    mapped(&file).filter(|map| matches!(Kind::of(map), Kind::Text))
}

fn mapped(file: &File) -> Option<memmap2::Mmap> {
    // SAFETY: as with any mapped input, another process must not change the file while it is read.
    unsafe { memmap2::Mmap::map(file) }.ok()
}

fn open_file(path: &Path) -> Result<File> {
    if path.is_dir() {
        return Err(Fault::new("is a folder, not a file"));
    }
    File::open(path).map_err(|error| Fault::new(format!("cannot be opened: {error}")))
}

pub fn from_bytes<T>(
    bytes: &[u8],
    advance: &(dyn Fn(usize) + Sync),
    read: impl FnOnce(Source) -> Result<T>,
) -> Result<T> {
    match Kind::of(bytes) {
        Kind::Text => read(Source::Text(Text::whole(bytes, advance))),
        Kind::Npy => read(Source::Npy(bytes)),
        Kind::Npz => read(Source::Npz(bytes)),
        _ => from_stream(Box::new(Counted(bytes, advance)), read),
    }
}

pub fn from_stream<T>(mut stream: Box<dyn Read + '_>, read: impl FnOnce(Source) -> Result<T>) -> Result<T> {
    // A bound, since an archive can be made to unpack to itself.
    const MOST_LAYERS: usize = 4;
    for _ in 0..MOST_LAYERS {
        let mut head = Vec::new();
        stream.by_ref().take(Kind::HEAD).read_to_end(&mut head)?;
        let kind = Kind::of(&head);
        let mut whole = Cursor::new(head).chain(stream);
        stream = match kind {
            Kind::Gzip => Box::new(Unpacked(flate2::read::MultiGzDecoder::new(whole), "gzip")),
            Kind::Bzip2 => Box::new(Unpacked(bzip2::read::MultiBzDecoder::new(whole), "bzip2")),
            Kind::Xz => Box::new(Unpacked(liblzma::read::XzDecoder::new_multi_decoder(whole), "xz")),
            Kind::Zstd => Box::new(Unpacked(zstd::Decoder::new(whole)?, "zstd")),
            Kind::ByteOrderMark => Box::new(encoding_rs_io::DecodeReaderBytes::new(whole)),
            Kind::Text => return read(Source::Text(Text::stream(Box::new(whole)))),
            Kind::Tar => return read(Source::Tar(Box::new(whole))),
            Kind::Npy | Kind::Npz => {
                let mut bytes = Vec::new();
                whole.read_to_end(&mut bytes)?;
                return from_bytes(&bytes, &|_| {}, read);
            }
        };
    }
    Err(Fault::new("it is compressed too many times over"))
}

enum Kind {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
    ByteOrderMark,
    Tar,
    Npy,
    Npz,
    Text,
}

impl Kind {
    /// Bytes that suffice to tell the kinds apart.
    const HEAD: u64 = 512;

    fn of(head: &[u8]) -> Self {
        match head {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [b'B', b'Z', b'h', ..] => Self::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Self::Xz,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Self::ByteOrderMark,
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Self::Npy,
            [b'P', b'K', 3, 4, ..] => Self::Npz,
            _ if matches!(head.get(257..265), Some(b"ustar\x0000" | b"ustar  \0")) => Self::Tar,
            _ => Self::Text,
        }
    }
}

/// A reader that reports the bytes it passes on.
struct Counted<'a, R>(R, &'a (dyn Fn(usize) + Sync));

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| self.1(bytes))
    }
}

/// A decoder whose errors say which format was being unpacked.
struct Unpacked<R>(R, &'static str);

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.raw_os_error() {
            Some(_) => error,
            None => io::Error::other(format!("the {} data is damaged or truncated ({error})", self.1)),
        })
    }
}
