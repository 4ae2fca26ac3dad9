//! The banner, the comments and the size line.

use crate::io::fault::{Fault, Result, quoted};
use crate::io::fields::{Comma, fields, whole_number};
use crate::io::stored::Shape;
use crate::io::symmetry::Symmetry;
use crate::io::text::Text;
use crate::matrix::MAX_BLOCK;

const EXAMPLE: &str = "\"%%MatrixMarket matrix coordinate real general\"";

/// What each line of data holds.
#[derive(Clone, Copy)]
pub struct Banner {
    /// 0 in an array, 1 in a sparse vector, 2 in a sparse matrix.
    pub indices: usize,
    /// 0 in a pattern, 1 for real values, 2 for complex ones.
    pub numbers: usize,
    pub symmetry: Symmetry,
    /// The size line gives a length instead of rows and columns.
    vector: bool,
}

/// All that comes before the size line.
#[derive(Default)]
pub struct Preamble {
    pub banner: Option<Banner>,
    block: Option<usize>,
    notes: Vec<String>,
}

pub struct Header {
    pub banner: Banner,
    /// There was no banner; the lines' own form stands in for it.
    pub inferred: bool,
    pub shape: Shape,
    /// The lines of data that should follow.
    pub entries: usize,
    pub size_line: u64,
    pub block: Option<usize>,
    pub notes: Vec<String>,
}

impl Preamble {
    pub fn read(text: &mut Text) -> Result<Self> {
        let mut preamble = Self::default();
        text.peek_data(|number, line| preamble.read_comment(line).map_err(|fault| fault.or_at(number)))?;
        Ok(preamble)
    }

    fn read_comment(&mut self, line: &[u8]) -> Result<()> {
        const LOOKED_AT: usize = 1024;
        let lowered = line[..line.len().min(LOOKED_AT)].to_ascii_lowercase();
        let start = lowered.iter().position(u8::is_ascii_alphabetic).unwrap_or(lowered.len());
        let words: Vec<&[u8]> = fields(&lowered[start..], Comma::Separates).collect();
        let doubled = lowered[..start].ends_with(b"%%");
        match words[..] {
            [b"istl_struct", b"blocked", rows, cols] if rows == cols => match whole_number(rows, "block size") {
                Ok(edge) if (1..=MAX_BLOCK as u64).contains(&edge) => self.block = Some(edge as usize),
                _ => self.notes.push(format!("the block size {} is not from 1 to {MAX_BLOCK}; ignored", quoted(rows))),
            },
            _ if self.banner.is_some() => {}
            [b"matrixmarket", ..] if doubled => self.banner = Some(Banner::parse(&words[1..])?),
            [b"matrixmarket", b"matrix" | b"vector", b"coordinate" | b"array", ..] => {
                self.banner = Some(Banner::parse(&words[1..])?);
                self.notes.push("the banner does not begin with exactly \"%%\"; it is read all the same".into());
            }
            // Taking a damaged banner for a comment would drop its symmetry without a word.
            [first, ..] if doubled && (first.starts_with(b"matrix") || words.contains(&&b"coordinate"[..])) => {
                return Err(Fault::new(format!("the banner is misspelt; it should read like {EXAMPLE}")));
            }
            _ => {}
        }
        Ok(())
    }
}

impl Banner {
    fn parse(words: &[&[u8]]) -> Result<Self> {
        fn choose<T: Copy>(word: Option<&&[u8]>, what: &str, choices: &[(&str, T)]) -> Result<T> {
            let word = word.ok_or_else(|| Fault::new(format!("the banner names no {what}, as in {EXAMPLE}")))?;
            choices.iter().find(|(name, _)| name.as_bytes() == *word).map(|choice| choice.1).ok_or_else(|| {
                let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
                Fault::new(format!("the banner's {what} {} is not one of {}", quoted(word), names.join(", ")))
            })
        }
        let vector = choose(words.first(), "object", &[("matrix", false), ("vector", true)])?;
        let indices = choose(words.get(1), "format", &[("coordinate", 2 - usize::from(vector)), ("array", 0)])?;
        let kinds =
            [("real", 1), ("double", 1), ("integer", 1), ("unsigned-integer", 1), ("complex", 2), ("pattern", 0)];
        let numbers = choose(words.get(2), "field", &kinds)?;
        let symmetries = [Symmetry::General, Symmetry::Symmetric, Symmetry::Skew, Symmetry::Hermitian];
        let symmetry = choose(words.get(3), "symmetry", &symmetries.map(|symmetry| (symmetry.name(), symmetry)))?;
        if indices + numbers == 0 {
            return Err(Fault::new("an array cannot be a pattern: it has no positions to list"));
        }
        Ok(Self { indices, numbers, symmetry, vector })
    }

    /// The banner that fits a size line of `sizes` numbers followed by a line of `first` fields.
    fn infer(sizes: &[u64], first: Option<usize>) -> Option<Self> {
        let (indices, numbers) = match (sizes, first) {
            ([_, _, _], Some(first @ 2..=4)) => (2, first - 2),
            // A larger array might run along its rows or down its columns.
            ([_, 1] | [1, _], Some(1)) => (0, 1),
            _ => return None,
        };
        Some(Self { indices, numbers, symmetry: Symmetry::General, vector: false })
    }
}

impl Header {
    /// The entries may be as many as `readers` can hold together.
    pub fn read(mut preamble: Preamble, text: &mut Text, readers: usize) -> Result<Self> {
        let Some(line) = text.peek_data(|_, _| Ok(()))? else {
            return Err(match text.line - 1 {
                0 => Fault::new("the file is empty"),
                last => Fault::at(last, "the file ends before its size line"),
            });
        };
        let sizes: Result<Vec<u64>> =
            fields(line, Comma::Separates).take(4).map(|field| whole_number(field, "size")).collect();
        let (shown, size_line) = (quoted(line.trim_ascii()), text.line);
        text.skip_line()?;
        let banner = match preamble.banner {
            Some(banner) => banner,
            None => {
                let first = text.peek_data(|_, _| Ok(()))?.map(|line| fields(line, Comma::after_index(line)).count());
                sizes.as_ref().ok().and_then(|sizes| Banner::infer(sizes, first)).ok_or_else(|| {
                    let cause = format!("a banner like {EXAMPLE} and a size line are expected, not {shown}");
                    Fault::at(size_line, cause)
                })?
            }
        };
        let (shape, entries) =
            sizes.and_then(|sizes| measure(banner, &sizes, readers)).map_err(|fault| fault.or_at(size_line))?;
        if banner.numbers == 0 {
            preamble.notes.push("it holds only a pattern; every entry is taken as 1".into());
        }
        let inferred = preamble.banner.is_none();
        Ok(Self { banner, inferred, shape, entries, size_line, block: preamble.block, notes: preamble.notes })
    }
}

/// The shape, and the lines of data, that a size line declares.
fn measure(banner: Banner, sizes: &[u64], readers: usize) -> Result<(Shape, usize)> {
    let (rows, cols, listed) = match (banner.vector, banner.indices > 0, sizes) {
        (false, true, &[rows, cols, entries]) => (rows, cols, Some(entries)),
        (_, false, &[rows, cols]) => (rows, cols, None),
        (true, true, &[rows, entries]) => (rows, 1, Some(entries)),
        (true, false, &[rows]) => (rows, 1, None),
        (vector, sparse, _) => {
            let extent = if vector { "the length" } else { "rows and columns" };
            let count = if sparse { ", then the number of entries" } else { ", and nothing else" };
            return Err(Fault::new(format!("the size line must give {extent}{count}")));
        }
    };
    let shape = Shape::new(rows, cols, banner.numbers == 2)?;
    if banner.symmetry != Symmetry::General && rows != cols {
        return Err(Fault::new(format!("a {} matrix must be square, not {rows} x {cols}", banner.symmetry.name())));
    }
    let entries = listed.unwrap_or(banner.symmetry.stored_before(shape.cols, shape.rows) as u64);
    shape.require_within_limit(entries.div_ceil(readers as u64))?;
    if entries > 0 && rows.min(cols) == 0 {
        return Err(Fault::new(format!("a {rows} x {cols} matrix cannot have entries")));
    }
    Ok((shape, entries as usize))
}
