//! Turns entries in any order into compressed rows.
//!
//! Every step is parallel and keeps the order of the file, so sums of duplicates do not depend on the threads.

use rayon::prelude::*;

use super::fault::{Fault, Result, counted};
use super::memory::{self, TASK, take};
use super::stored::{Shape, Sparse, row_groups};
use super::symmetry::Symmetry;

/// Entries in the order of their file, counted from 0.
pub struct Triplets {
    pub shape: Shape,
    pub rows: Vec<u32>,
    pub cols: Vec<u32>,
    pub values: Vec<f64>,
}

/// A run of triplets for one task to fill.
pub struct Slots<'a> {
    pub rows: &'a mut [u32],
    pub cols: &'a mut [u32],
    pub values: &'a mut [f64],
    pub width: usize,
}

impl<'a> Slots<'a> {
    /// Cuts off the first `count`. An array has values but no indices.
    pub fn take(&mut self, count: usize) -> Slots<'a> {
        let indices = count.min(self.rows.len());
        let (rows, cols) = (take(&mut self.rows, indices), take(&mut self.cols, indices));
        Slots { rows, cols, values: take(&mut self.values, count * self.width), width: self.width }
    }

    #[inline(always)]
    pub fn set(&mut self, at: usize, [row, col]: [u32; 2], value: &[f64]) {
        if !self.rows.is_empty() {
            (self.rows[at], self.cols[at]) = (row, col);
        }
        self.values[at * self.width] = value[0];
        if self.width == 2 {
            self.values[2 * at + 1] = value[1];
        }
    }
}

impl Triplets {
    pub fn zeroed(shape: Shape, count: usize) -> Result<Self> {
        shape.require_room(count as u64)?;
        let values = memory::zeroed(count * shape.width())?;
        Ok(Self { shape, rows: memory::zeroed(count)?, cols: memory::zeroed(count)?, values })
    }

    /// What is not zero among the `entries` of each of `lines` columns or diagonals.
    pub fn without_zeros<'v, I>(shape: Shape, lines: usize, entries: impl Fn(usize) -> I + Sync) -> Result<Self>
    where
        I: Iterator<Item = ([u32; 2], &'v [f64])>,
    {
        let kept = |line: usize| entries(line).filter(|(_, value)| value.iter().any(|&part| part != 0.0));
        let counts: Vec<usize> = (0..lines).into_par_iter().map(|line| kept(line).count()).collect();
        let mut triplets = Self::zeroed(shape, counts.iter().sum())?;
        let mut rest = triplets.slots();
        let tasks: Vec<_> = counts.into_iter().map(|count| rest.take(count)).collect();
        tasks.into_par_iter().enumerate().for_each(|(line, mut slots)| {
            kept(line).enumerate().for_each(|(at, (place, value))| slots.set(at, place, value));
        });
        Ok(triplets)
    }

    pub fn slots(&mut self) -> Slots<'_> {
        Slots { rows: &mut self.rows, cols: &mut self.cols, values: &mut self.values, width: self.shape.width() }
    }

    /// Calls `fill(row, entry, slots, slot)` for every entry of the compressed rows that `starts` describes.
    pub fn fill_by_row(&mut self, starts: &[u32], fill: impl Fn(usize, usize, &mut Slots, usize) + Sync) {
        let mut rest = self.slots();
        let tasks: Vec<_> = row_groups(starts).map(|(rows, entries)| (rows, rest.take(entries))).collect();
        tasks.into_par_iter().for_each(|(rows, mut slots)| {
            let first = starts[rows.start] as usize;
            for row in rows {
                (starts[row] as usize..starts[row + 1] as usize).for_each(|at| fill(row, at, &mut slots, at - first));
            }
        });
    }

    /// The matrix with duplicates summed and every entry off the diagonal mirrored as `symmetry` says.
    pub fn assemble(self, symmetry: Symmetry, notes: &mut Vec<String>) -> Result<Sparse> {
        let sparse = if symmetry == Symmetry::General && is_sorted(&self.rows) {
            self.compress_sorted_rows()?
        } else if self.shape.complex {
            self.sort_by_row::<2>(symmetry)?
        } else {
            self.sort_by_row::<1>(symmetry)?
        };
        sparse.tidy(notes)
    }

    /// Entries that come row by row are already in place.
    fn compress_sorted_rows(self) -> Result<Sparse> {
        let Self { shape, rows, cols, values } = self;
        let mut starts = memory::zeroed(shape.rows + 1)?;
        let group = (TASK * shape.rows / rows.len().max(1)).clamp(1, TASK);
        starts.par_chunks_mut(group).enumerate().for_each(|(task, starts)| {
            let mut at = rows.partition_point(|&row| (row as usize) < task * group);
            for (start, row) in starts.iter_mut().zip((task * group) as u32..) {
                at += rows[at..].iter().take_while(|&&earlier| earlier < row).count();
                *start = at as u32;
            }
        });
        memory::free(rows);
        Ok(Sparse { shape, starts, cols, values })
    }

    /// A counting sort in two steps: into bands of rows, then within each band while it is in the cache.
    fn sort_by_row<const W: usize>(self, symmetry: Symmetry) -> Result<Sparse> {
        let Self { shape, rows, cols, values } = self;
        let mirrored = symmetry != Symmetry::General;
        let shift = band_shift(shape.rows, rows.len() << u8::from(mirrored));
        let bands = shape.rows.div_ceil(1 << shift);
        let share = rows.len().div_ceil(4 * rayon::current_num_threads()).max(TASK);
        let shares = || rows.par_chunks(share).zip(cols.par_chunks(share));

        let count_share = |(rows, cols): (&[u32], &[u32])| {
            let mut counts = vec![0; bands];
            rows.iter().for_each(|&row| counts[row as usize >> shift] += 1);
            if mirrored {
                rows.iter().zip(cols).for_each(|(&row, &col)| counts[col as usize >> shift] += usize::from(row != col));
            }
            counts
        };
        let counts: Vec<Vec<usize>> = shares().map(count_share).collect();
        let sizes: Vec<usize> = (0..bands).map(|band| counts.iter().map(|share| share[band]).sum()).collect();
        let total: usize = sizes.iter().sum();
        shape.require_within_limit(total as u64)?;
        memory::require((total * (6 + 8 * W)) as u64)?;
        let mut local_rows = memory::zeroed(total)?;
        let (starts, sorted_cols) = (memory::zeroed(shape.rows + 1)?, memory::zeroed(total)?);
        let mut sparse = Sparse { shape, starts, cols: sorted_cols, values: memory::zeroed(total * W)? };

        let mut rest = Band::<W>::new(&mut local_rows, &mut sparse.cols, &mut sparse.values);
        let mut targets: Vec<Vec<Band<W>>> = counts.iter().map(|_| Vec::with_capacity(bands)).collect();
        for band in 0..bands {
            targets.iter_mut().zip(&counts).for_each(|(target, share)| target.push(rest.take(share[band])));
        }
        let share_values = values.as_chunks::<W>().0.par_chunks(share);
        shares().zip(share_values).zip(targets).for_each(|(((rows, cols), values), mut target)| {
            let mut put =
                |row: u32, col, value| target[row as usize >> shift].push(row & ((1 << shift) - 1), col, value);
            for ((&row, &col), &value) in rows.iter().zip(cols).zip(values) {
                put(row, col, value);
                if mirrored && row != col {
                    put(col, row, symmetry.mirror(value));
                }
            }
        });
        memory::free(rows);
        memory::free(cols);
        memory::free(values);

        let mut rest = Band::<W>::new(&mut local_rows, &mut sparse.cols, &mut sparse.values);
        let tasks: Vec<_> = sizes.iter().map(|&size| (total - rest.cols.len(), rest.take(size))).collect();
        let band_ends = sparse.starts[1..].par_chunks_mut(1 << shift);
        band_ends.zip(tasks).try_for_each_init(Vec::new, |copy, (ends, (first, band))| band.sort(first, ends, copy))?;
        memory::free(local_rows);
        Ok(sparse)
    }
}

fn is_sorted(rows: &[u32]) -> bool {
    let next = rows.get(1..).unwrap_or_default();
    let ascends = |(rows, next): (&[u32], &[u32])| rows.iter().zip(next).fold(true, |all, (a, b)| all & (a <= b));
    rows.par_chunks(TASK).zip(next.par_chunks(TASK)).all(ascends)
}

/// The logarithm of the rows in a band: few enough for the cache and for 16 bits, yet not too many bands to fill at once.
fn band_shift(rows: usize, entries: usize) -> u32 {
    let bands = (entries / (TASK / 2)).clamp(1, 2048);
    rows.div_ceil(bands).next_power_of_two().ilog2().min(u16::BITS)
}

/// Entries of one band, with rows counted from its first.
struct Band<'a, const W: usize> {
    rows: &'a mut [u16],
    cols: &'a mut [u32],
    values: &'a mut [[f64; W]],
    filled: usize,
}

impl<'a, const W: usize> Band<'a, W> {
    fn new(rows: &'a mut [u16], cols: &'a mut [u32], values: &'a mut [f64]) -> Self {
        Self { rows, cols, values: values.as_chunks_mut().0, filled: 0 }
    }

    fn take(&mut self, count: usize) -> Self {
        let (rows, cols) = (take(&mut self.rows, count), take(&mut self.cols, count));
        Self { rows, cols, values: take(&mut self.values, count), filled: 0 }
    }

    #[inline(always)]
    fn push(&mut self, row: u32, col: u32, value: [f64; W]) {
        let at = self.filled;
        (self.rows[at], self.cols[at], self.values[at]) = (row as u16, col, value);
        self.filled = at + 1;
    }

    /// Sorts by row and sets the zeroed `ends` of the rows, for a band that begins at entry `first`.
    fn sort(self, first: usize, ends: &mut [u32], copy: &mut Vec<(u32, [f64; W])>) -> Result<()> {
        self.rows.iter().for_each(|&row| ends[row as usize] += 1);
        let mut start = first as u32;
        for end in ends.iter_mut() {
            start += std::mem::replace(end, start);
        }
        copy_entries(self.cols, self.values, copy)?;
        for (&row, &entry) in self.rows.iter().zip(&*copy) {
            let at = ends[row as usize] as usize - first;
            (self.cols[at], self.values[at]) = entry;
            ends[row as usize] += 1;
        }
        Ok(())
    }
}

fn copy_entries<V: Copy>(cols: &[u32], values: &[V], copy: &mut Vec<(u32, V)>) -> Result<()> {
    copy.clear();
    memory::reserve(copy, cols.len())?;
    copy.extend(cols.iter().copied().zip(values.iter().copied()));
    Ok(())
}

/// Sorts in linear time and with all threads, by taking the row for a matrix of one column.
fn sort_dense_row<const W: usize>(shape: Shape, cols: &mut [u32], values: &mut [[f64; W]]) -> Result<()> {
    let values = values.as_flattened_mut();
    let column = Triplets {
        shape: Shape { rows: shape.cols, ..shape },
        rows: memory::filled(cols.len(), |at| cols[at])?,
        cols: memory::filled(cols.len(), |at| cols[at])?,
        values: memory::filled(values.len(), |at| values[at])?,
    };
    let sorted = column.sort_by_row::<W>(Symmetry::General)?;
    cols.copy_from_slice(&sorted.cols);
    values.copy_from_slice(&sorted.values);
    Ok(())
}

pub fn repeats_note(repeats: usize) -> Option<String> {
    let entries = counted(repeats, "entry that repeats a position is", "entries that repeat a position are");
    (repeats > 0).then(|| format!("{entries} added to the earlier value"))
}

impl Sparse {
    /// Sorts each row by column and sums duplicates.
    pub fn tidy(mut self, notes: &mut Vec<String>) -> Result<Self> {
        let repeats = if self.shape.complex { self.sort_rows::<2>()? } else { self.sort_rows::<1>()? };
        let Some(note) = repeats_note(repeats.iter().sum()) else { return Ok(self) };
        notes.push(note);
        self.sum_duplicates(&repeats)
    }

    /// Returns, for each group of rows, how many entries repeat a position.
    fn sort_rows<const W: usize>(&mut self) -> Result<Vec<usize>> {
        let (shape, starts) = (self.shape, &self.starts);
        let (mut cols, mut values) = (&mut self.cols[..], self.values.as_chunks_mut::<W>().0);
        let tasks: Vec<_> = row_groups(starts)
            .map(|(rows, entries)| (rows, take(&mut cols, entries), take(&mut values, entries)))
            .collect();
        let sorted = tasks.into_par_iter().map(|(rows, mut cols, mut values)| {
            let (mut repeats, mut copy) = (0, Vec::new());
            for row in rows {
                let len = (starts[row + 1] - starts[row]) as usize;
                let (cols, values) = (take(&mut cols, len), take(&mut values, len));
                if cols.is_sorted_by(|a, b| a < b) {
                    continue;
                }
                if len > TASK.max(shape.cols / 16) {
                    sort_dense_row(shape, cols, values)?;
                } else {
                    copy_entries(cols, values, &mut copy)?;
                    copy.sort_by_key(|entry| entry.0);
                    copy.iter().enumerate().for_each(|(at, &entry)| (cols[at], values[at]) = entry);
                }
                repeats += cols.windows(2).filter(|pair| pair[0] == pair[1]).count();
            }
            Ok(repeats)
        });
        sorted.collect()
    }

    fn sum_duplicates(self, repeats: &[usize]) -> Result<Self> {
        let (shape, width) = (self.shape, self.shape.width());
        let total = self.cols.len() - repeats.iter().sum::<usize>();
        let (starts, cols) = (memory::zeroed(shape.rows + 1)?, memory::zeroed(total)?);
        let mut summed = Self { shape, starts, cols, values: memory::zeroed(total * width)? };
        let (mut ends, mut cols, mut values) = (&mut summed.starts[1..], &mut summed.cols[..], &mut summed.values[..]);
        let tasks: Vec<_> = row_groups(&self.starts)
            .zip(repeats)
            .map(|((rows, entries), repeats)| {
                let (first, kept) = (total - cols.len(), entries - repeats);
                (first, take(&mut ends, rows.len()), take(&mut cols, kept), take(&mut values, kept * width), rows)
            })
            .collect();
        let overflow = tasks.into_par_iter().find_map_first(|(first, ends, cols, values, rows)| {
            let mut kept = 0;
            for (end, row) in ends.iter_mut().zip(rows) {
                let mut at = self.row(row).start;
                for same in self.cols[self.row(row)].chunk_by(|a, b| a == b) {
                    cols[kept] = same[0];
                    for part in 0..width {
                        let sum: f64 = (at..at + same.len()).map(|at| self.values[at * width + part]).sum();
                        if !sum.is_finite() {
                            return Some((row + 1, same[0] + 1));
                        }
                        values[kept * width + part] = sum;
                    }
                    (at, kept) = (at + same.len(), kept + 1);
                }
                *end = (first + kept) as u32;
            }
            None
        });
        if let Some((row, col)) = overflow {
            return Err(Fault::new(format!(
                "the sum of the entries at row {row}, column {col} is not a finite number"
            )));
        }
        memory::free(self.cols);
        memory::free(self.values);
        Ok(summed)
    }
}
