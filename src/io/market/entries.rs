//! The lines of data. They are counted first, so that each thread parses straight into its final place.

use rayon::prelude::*;

use super::header::{Banner, Header};
use crate::io::assemble::{Slots, Triplets};
use crate::io::fault::{Fault, Result, counted, quoted};
use crate::io::fields::{Comma, Spellings, fields, holds_data, whole_number};
use crate::io::memory;
use crate::io::text::{LineCount, Text, first_line, lines, pieces};

/// What the lines showed besides their entries.
#[derive(Default)]
pub struct Seen {
    pub spellings: Spellings,
    /// The first line with an index 0.
    pub zero_index: Option<u64>,
}

/// Reads the `expected` entries with 1 taken off every index, so that an index 0 wraps around. An array gets only
/// values.
pub fn read(header: &Header, text: &mut Text, expected: usize) -> Result<(Triplets, Seen)> {
    // A header that the rest of the file is too short for must not cost any memory.
    if text.left().is_some_and(|bytes| expected > bytes.div_ceil(2)) {
        let found = pieces(text.window()?).into_par_iter().map(|piece| LineCount::of(piece).data).sum();
        return Err(too_few(header, found));
    }
    let mut triplets = allocate(header, expected).map_err(|fault| fault.or_at(header.size_line))?;
    let (mut free, mut found, mut seen) = (triplets.slots(), 0, Seen::default());
    loop {
        let (first, advance) = (text.line, text.advance);
        let window = text.window()?;
        if window.is_empty() {
            break;
        }
        let pieces = pieces(window);
        let counts: Vec<_> = pieces.par_iter().map(|piece| LineCount::of(piece)).collect();
        let (mut line, mut tasks, mut surplus) = (first, Vec::new(), None);
        for (piece, count) in pieces.into_iter().zip(counts) {
            let room = expected.saturating_sub(found);
            if count.data > room && surplus.is_none() {
                surplus = (line..).zip(lines(piece)).filter(|(_, line)| holds_data(line)).nth(room);
            }
            tasks.push((piece, line, free.take(count.data.min(room))));
            (line, found) = (line + count.all, found + count.data);
        }
        let parsed: Vec<_> = tasks
            .into_par_iter()
            .map(|(piece, line, slots)| parse_piece(header, piece, line, slots).inspect(|_| advance(piece.len())))
            .collect();
        for later in parsed {
            let later = later?;
            seen.spellings.merge(later.spellings);
            seen.zero_index = seen.zero_index.or(later.zero_index);
        }
        if let Some((number, line)) = surplus {
            let cause = format!("{}, but more follow, starting with {}", promise(header), quoted(line.trim_ascii()));
            return Err(Fault::at(number, cause));
        }
        let bytes = window.len();
        text.consume(bytes, line - first);
    }
    if found < expected {
        return Err(too_few(header, found));
    }
    Ok((triplets, seen))
}

fn allocate(header: &Header, entries: usize) -> Result<Triplets> {
    if header.banner.indices > 0 {
        return Triplets::zeroed(header.shape, entries);
    }
    let numbers = entries * header.shape.width();
    memory::require(8 * numbers as u64)?;
    Ok(Triplets { shape: header.shape, rows: Vec::new(), cols: Vec::new(), values: memory::zeroed(numbers)? })
}

fn promise(header: &Header) -> String {
    let (one, many) = if header.banner.indices == 0 { ("value", "values") } else { ("entry", "entries") };
    format!("the size line declares {}", counted(header.entries, one, many))
}

pub fn too_few(header: &Header, found: usize) -> Fault {
    Fault::at(header.size_line, format!("{}, but the file ends after {found}; is it truncated?", promise(header)))
}

/// The indices and the value of one line, as written.
struct Entry {
    place: [u64; 2],
    value: [f64; 2],
}

impl Entry {
    /// What a line leaves unsaid: a vector has only column 1, and a pattern's entries are 1.
    const IMPLIED: Self = Self { place: [1, 1], value: [1.0, 0.0] };
}

fn parse_piece(header: &Header, mut piece: &[u8], mut line: u64, mut slots: Slots) -> Result<Seen> {
    let (banner, mut seen) = (header.banner, Seen::default());
    let (rows, cols) = (header.shape.rows as u64, header.shape.cols as u64);
    let (mut at, count) = (0, slots.values.len() / slots.width);
    while at < count && !piece.is_empty() {
        let entry = match plain_entry(banner, piece) {
            Some((entry, rest)) => {
                piece = rest;
                Some(entry)
            }
            None => {
                let text = first_line(piece);
                piece = &piece[text.len()..];
                any_entry(banner, text, line, &mut seen.spellings).map_err(|fault| fault.or_at(line))?
            }
        };
        if let Some(Entry { place: [row, col], value }) = entry {
            if row.wrapping_sub(1) >= rows || col.wrapping_sub(1) >= cols {
                require_in_range(header, [row, col], line)?;
                seen.zero_index.get_or_insert(line);
            }
            if banner.indices == 2 && !banner.symmetry.fits_diagonal(value) && row == col {
                let cause = format!("a {} matrix cannot have this value on its diagonal", banner.symmetry.name());
                return Err(Fault::at(line, cause));
            }
            slots.set(at, [row, col].map(|index| (index as u32).wrapping_sub(1)), &value);
            at += 1;
        }
        line += 1;
    }
    Ok(seen)
}

#[cold]
fn require_in_range(header: &Header, [row, col]: [u64; 2], line: u64) -> Result<()> {
    let (rows, cols) = (header.shape.rows as u64, header.shape.cols as u64);
    if row <= rows && col <= cols {
        return Ok(());
    }
    let index = if row > rows { format!("row index {row}") } else { format!("column index {col}") };
    let size_line = header.size_line;
    Err(Fault::at(line, format!("the {index} is outside the size {rows} x {cols} that line {size_line} declares")))
}

/// The entry at the start of `text` and the text after its line, if it is written in the usual way.
#[inline(always)]
fn plain_entry(banner: Banner, mut text: &[u8]) -> Option<(Entry, &[u8])> {
    #[inline(always)]
    fn skip_blanks(mut text: &[u8]) -> &[u8] {
        while let [b' ' | b'\t' | b'\r', rest @ ..] = text {
            text = rest;
        }
        text
    }
    #[inline(always)]
    fn after_field(text: &[u8], len: usize) -> Option<&[u8]> {
        match &text[len..] {
            [b' ' | b'\t' | b'\r', rest @ ..] => Some(skip_blanks(rest)),
            rest @ [b'\n', ..] => Some(rest),
            _ => None,
        }
    }
    let mut entry = Entry::IMPLIED;
    text = skip_blanks(text);
    for index in entry.place.iter_mut().take(banner.indices) {
        let (number, len) = atoi_simd::parse_prefix_pos::<u64, false>(text).ok()?;
        (*index, text) = (number, after_field(text, len)?);
    }
    for part in entry.value.iter_mut().take(banner.numbers) {
        let (number, len) = fast_float2::parse_partial::<f64, _>(text).ok().filter(|parsed| parsed.0.is_finite())?;
        (*part, text) = (number, after_field(text, len)?);
    }
    Some((entry, text.strip_prefix(b"\n")?))
}

/// The entry of a line in any accepted spelling; `None` for a line without data.
#[inline(never)]
fn any_entry(banner: Banner, text: &[u8], line: u64, spellings: &mut Spellings) -> Result<Option<Entry>> {
    if !holds_data(text) {
        return Ok(None);
    }
    let comma = if banner.indices > 0 { Comma::after_index(text) } else { Comma::Decimal };
    let miscount = || {
        let indices = ["", "an index", "a row and a column"][banner.indices];
        let numbers = ["", "one value", "a real and an imaginary part"][banner.numbers];
        let joint = if banner.indices.min(banner.numbers) > 0 { ", then " } else { "" };
        let found = counted(fields(text, comma).count(), "field", "fields");
        Fault::new(format!("expected {indices}{joint}{numbers}, but {} has {found}", quoted(text.trim_ascii())))
    };
    let (mut entry, mut fields) = (Entry::IMPLIED, fields(text, comma));
    for (index, what) in entry.place.iter_mut().zip(["row index", "column index"]).take(banner.indices) {
        *index = whole_number(fields.next().ok_or_else(miscount)?, what)?;
    }
    for part in entry.value.iter_mut().take(banner.numbers) {
        *part = spellings.value(fields.next().ok_or_else(miscount)?, line)?;
    }
    if fields.next().is_some() { Err(miscount()) } else { Ok(Some(entry)) }
}
