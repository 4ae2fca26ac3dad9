//! The fields of a line and the numbers in them, as programs and people spell them.

use super::fault::{Fault, Result, quoted};

/// White space, and the mark that DOS puts at the end of a text.
pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r' | 0x1a)
}

fn starts_comment(byte: u8) -> bool {
    matches!(byte, b'%' | b'#')
}

/// False for blank lines, comments, and a spreadsheet's empty rows.
pub fn holds_data(line: &[u8]) -> bool {
    let first = line.iter().find(|&&byte| !is_blank(byte) && !matches!(byte, b',' | b';' | b'"'));
    first.is_some_and(|&byte| !starts_comment(byte))
}

/// What a comma does in a line.
#[derive(Clone, Copy, PartialEq)]
pub enum Comma {
    Separates,
    Decimal,
}

impl Comma {
    /// For a line that begins with a whole number: a comma right after that can only separate.
    pub fn after_index(line: &[u8]) -> Self {
        let mut words = fields(line, Self::Decimal);
        let separates = words.next().is_some_and(|first| first.contains(&b','))
            || words.next().is_some_and(|second| second.starts_with(b","));
        if separates { Self::Separates } else { Self::Decimal }
    }
}

/// The fields before any comment, without their quotes.
pub fn fields(line: &[u8], comma: Comma) -> impl Iterator<Item = &[u8]> {
    let mut in_quotes = false;
    let parts = line.split(move |&byte| {
        in_quotes ^= byte == b'"';
        is_blank(byte) || matches!(byte, b';' | b'"') || (byte == b',' && comma == Comma::Separates && !in_quotes)
    });
    parts.filter(|field| !field.is_empty()).take_while(|field| !starts_comment(field[0]))
}

/// A size or index. Array languages write these like any other number, as in `3.0e+00`.
pub fn whole_number(field: &[u8], what: &str) -> Result<u64> {
    match fast_float2::parse::<f64, _>(field) {
        Ok(number) if number >= 1e15 => Err(Fault::new(format!("the {what} {} is too large", quoted(field)))),
        Ok(number) if number < 0.0 => Err(Fault::new(format!("the {what} {} is negative", quoted(field)))),
        Ok(number) if number.fract() == 0.0 => Ok(number as u64),
        _ => Err(Fault::new(format!("the {what} {} is not a whole number", quoted(field)))),
    }
}

/// Reads values, and remembers the unusual spellings among them.
#[derive(Default)]
pub struct Spellings {
    fortran: bool,
    /// A comma was seen that can only be a decimal mark.
    decimal_comma: bool,
    /// The first value like `1,234`, which may be a thousand times larger.
    doubtful_comma: Option<(u64, String)>,
    respelt: Vec<u8>,
}

impl Spellings {
    pub fn value(&mut self, field: &[u8], line: u64) -> Result<f64> {
        let complaint = match fast_float2::parse(field).ok().or_else(|| self.unusual_value(field, line)) {
            Some(value) if f64::is_finite(value) => return Ok(value),
            Some(_) if field.iter().any(u8::is_ascii_digit) => "is too large for double precision",
            Some(_) => "is not a finite number",
            None => "is not a number",
        };
        Err(Fault::at(line, format!("the value {} {complaint}", quoted(field))))
    }

    fn unusual_value(&mut self, field: &[u8], line: u64) -> Option<f64> {
        const LONGEST: usize = 1024;
        if field.len() > LONGEST {
            return None;
        }
        self.respelt.clear();
        for (at, &byte) in field.iter().enumerate() {
            match byte {
                b',' if may_group_thousands(field) => {
                    self.doubtful_comma.get_or_insert_with(|| (line, quoted(field)));
                    self.respelt.push(b'.');
                }
                b',' if field.get(at + 1).is_some_and(u8::is_ascii_digit) => {
                    self.decimal_comma = true;
                    self.respelt.push(b'.');
                }
                b'D' | b'd' | b'Q' | b'q' => {
                    self.fortran = true;
                    self.respelt.push(b'e');
                }
                // Fortran drops the letter to make room for a third digit: 0.25-101.
                b'+' | b'-' if at + 4 == field.len() && self.respelt.contains(&b'.') && !self.has_exponent() => {
                    self.fortran = true;
                    self.respelt.extend([b'e', byte]);
                }
                _ => self.respelt.push(byte),
            }
        }
        fast_float2::parse(&self.respelt).ok()
    }

    fn has_exponent(&self) -> bool {
        matches!(self.respelt.last(), Some(b'e' | b'E'))
    }

    /// Adds what was seen in a later part of the file.
    pub fn merge(&mut self, later: Self) {
        self.fortran |= later.fortran;
        self.decimal_comma |= later.decimal_comma;
        self.doubtful_comma = self.doubtful_comma.take().or(later.doubtful_comma);
    }

    /// With what the other ranks have seen in their parts.
    pub fn shared(self, ranks: &crate::Ranks) -> Self {
        Self { fortran: ranks.any(self.fortran), decimal_comma: ranks.any(self.decimal_comma), ..self }
    }

    /// Notes the unusual spellings of a whole file, or refuses it if they leave a value in doubt.
    pub fn conclude(self, notes: &mut Vec<String>) -> Result<()> {
        if self.decimal_comma {
            notes.push("commas in values are read as decimal marks".into());
        } else if let Some((line, value)) = self.doubtful_comma {
            let cause = "is ambiguous: its comma may mark decimals or thousands; write decimal points and no grouping";
            return Err(Fault::at(line, format!("the value {value} {cause}")));
        }
        if self.fortran {
            notes.push("exponents are read in Fortran's notation".into());
        }
        Ok(())
    }
}

fn may_group_thousands(field: &[u8]) -> bool {
    let unsigned = field.strip_prefix(b"-").or(field.strip_prefix(b"+")).unwrap_or(field);
    match unsigned {
        [b'1'..=b'9', lead @ .., b',', a, b, c] => {
            lead.len() <= 2 && lead.iter().chain([a, b, c]).all(u8::is_ascii_digit)
        }
        _ => false,
    }
}
