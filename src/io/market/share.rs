//! One coordinate file read by several ranks: each parses its own bytes, and sends the entries to their rows' owners.

use rayon::prelude::*;

use super::header::{Header, Preamble};
use super::{entries, settle_base};
use crate::distributed::{Ranks, Route, Shares};
use crate::io::assemble::{Triplets, repeats_note};
use crate::io::fault::Fault;
use crate::io::memory;
use crate::io::stored::{Content, Document, Shape};
use crate::io::symmetry::{self, Symmetry};
use crate::io::text::{LineCount, Text, first_line, pieces};
use crate::matrix::WHOLE_BLOCKS;

/// This rank's rows. Nothing for a file that is not a square matrix with a banner and each entry once, since what is
/// wrong with that, or what it means, shows only in the whole.
pub fn read(
    bytes: &[u8],
    name: &str,
    ranks: &Ranks,
    advance: &(dyn Fn(usize) + Sync),
) -> crate::Result<Option<Document>> {
    let mut text = Text::whole(bytes, advance);
    let header = Preamble::read(&mut text).and_then(|preamble| Header::read(preamble, &mut text, ranks.count()));
    let is_usual = |it: &Header| it.banner.indices == 2 && !it.inferred && it.shape.rows == it.shape.cols;
    let Some(mut header) = header.ok().filter(|header| is_usual(header) && header.entries > 0) else { return Ok(None) };
    let body = &bytes[bytes.len() - text.left().unwrap_or(0)..];
    let line_start = |rank: usize| match (body.len() as u128 * rank as u128 / ranks.count() as u128) as usize {
        0 => 0,
        cut => cut - 1 + first_line(&body[cut - 1..]).len(),
    };
    let own = &body[line_start(ranks.index())..line_start(ranks.index() + 1)];
    let counts: Vec<_> = pieces(own).into_par_iter().map(LineCount::of).collect();
    let lines = ranks.shares(counts.iter().map(|count| count.all as usize).sum());
    let data = ranks.shares(counts.iter().map(|count| count.data).sum());

    let (mut part, mut notes) = (Text::whole(own, advance), std::mem::take(&mut header.notes));
    part.line = text.line + lines.own().start as u64;
    let in_file = |fault: Fault| fault.in_file(name);
    let expected = header.entries.saturating_sub(data.own().start).min(data.own().len());
    let (mut triplets, seen) = ranks.agree(entries::read(&header, &mut part, expected).map_err(in_file))?;
    // SAFETY: the map is not read again.
    unsafe { memory::discard(own) };
    if data.total() < header.entries {
        return Err(in_file(entries::too_few(&header, data.total())));
    }
    ranks.agree(seen.spellings.shared(ranks).conclude(&mut notes).map_err(in_file))?;
    let [zero_index] = ranks.largest([seen.zero_index.map_or(f64::NEG_INFINITY, |line| -(line as f64))]);
    let zero_index = zero_index.is_finite().then_some(-zero_index as u64);
    let base = settle_base(&header, &mut triplets, zero_index, ranks, &mut notes).map_err(in_file)?;

    let symmetry = header.banner.symmetry;
    if symmetry != Symmetry::General {
        let (lower, upper) = symmetry::triangles(&triplets);
        match (ranks.any(lower), ranks.any(upper)) {
            (true, true) => return Ok(None),
            (false, true) => notes.push(symmetry::UPPER_NOTE.into()),
            _ => {}
        }
    }
    let triplets = sent_to_owners(triplets, symmetry, ranks)?;
    let (written, assembled) = (triplets.rows.len(), triplets.assemble(Symmetry::General, &mut Vec::new()));
    let (false, Ok(sparse)) = (ranks.any(assembled.is_err()), assembled) else { return Ok(None) };
    notes.extend(repeats_note(ranks.total(written - sparse.cols.len())));
    let (block, size_line) = (header.block, Some(header.size_line));
    Ok(Some(Document { content: Content::Sparse(sparse), block, size_line, base, notes }))
}

/// Visits each entry and its mirror image.
fn each_entry(triplets: &Triplets, symmetry: Symmetry, mut visit: impl FnMut([u32; 2], [f64; 2])) {
    let values = triplets.values.chunks_exact(triplets.shape.width());
    for ((&row, &col), value) in triplets.rows.iter().zip(&triplets.cols).zip(values) {
        let value = [value[0], value.get(1).copied().unwrap_or(0.0)];
        visit([row, col], value);
        if symmetry != Symmetry::General && row != col {
            visit([col, row], symmetry.mirror(value));
        }
    }
}

/// The entries of this rank's rows, counted from its first. The ranks get about equally many.
fn sent_to_owners(triplets: Triplets, symmetry: Symmetry, ranks: &Ranks) -> crate::Result<Triplets> {
    let shape = triplets.shape;
    let band = WHOLE_BLOCKS * shape.rows.div_ceil(WHOLE_BLOCKS * 1024 * ranks.count());
    let mut in_band = vec![0; shape.rows.div_ceil(band)];
    each_entry(&triplets, symmetry, |[row, _], _| in_band[(row / band as u32) as usize] += 1);
    let mut all: Vec<f64> = in_band.iter().map(|&count| count as f64).collect();
    ranks.add_up(&mut all);
    let weights: Vec<usize> = all.into_iter().map(|count| count as usize).filter(|_| ranks.is_first()).collect();
    let bands = Shares::balanced(ranks, &weights);
    let rows = bands.map(|bands| shape.rows.min(bands * band));

    let count = |rank: usize| in_band[bands.of(rank)].iter().sum::<usize>();
    let mut sent = Triplets::zeroed(shape, in_band.iter().sum()).map_err(|fault| crate::Error::Device(fault.cause))?;
    let mut rest = sent.slots();
    let mut targets: Vec<_> = (0..ranks.count()).map(|rank| (rest.take(count(rank)), 0)).collect();
    let owners: Vec<usize> = (0..bands.total()).map(|band| bands.owner(band)).collect();
    each_entry(&triplets, symmetry, |[row, col], value| {
        let owner = owners[(row / band as u32) as usize];
        let (slots, filled) = &mut targets[owner];
        slots.set(*filled, [row - rows.starts[owner] as u32, col], &value);
        *filled += 1;
    });
    drop(triplets);
    let (route, Triplets { rows: sent_rows, cols, values, .. }) = (Route::new(ranks, count), sent);
    let values = route.carry(&{ values }, shape.width())?;
    let (shape, cols) = (Shape { rows: rows.own().len(), ..shape }, route.carry(&{ cols }, 1)?);
    Ok(Triplets { shape, rows: route.carry(&sent_rows, 1)?, cols, values })
}
