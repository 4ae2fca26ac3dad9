//! The twin of `cl/analysis.cl`.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

use multiversion::multiversion;

use super::parallel::{CHUNK, ROW_CHUNK, fill, tabulate, total};
use super::rows::Blocks;
use super::{Array, Cpu};
use crate::Result;
use crate::backend::{ASYMMETRY, Analysis, Bsr, Frame, Memory, PENALTY, PerTest, Residual, Rows, Survey};
use crate::matrix::hash::hash;
use crate::matrix::{exponent, ldexp};
use crate::parallel::{map, map_pieces};

/// Fills the largest modulus, the diagonal and whether it is fixed for a piece of the rows, and surveys them.
fn survey_piece(a: Blocks<1>, first: usize, complex: bool, out: (&mut [f64], &mut [f64], &mut [u8])) -> Survey {
    // Magnitudes order as their bits do, with NaN above infinity.
    let size = |value: f64| value.abs().to_bits();
    let (mut survey, mut highest, mut lowest) = (Survey::default(), 0.0_f64, f64::INFINITY);
    for (row, ((largest, diagonal), fixed)) in (first..).zip(out.0.iter_mut().zip(out.1).zip(out.2)) {
        let (columns, blocks) = a.row(row);
        let values = blocks.as_flattened().as_flattened();
        let (mut own, mut others) = (0, 0);
        for (&column, &value) in columns.iter().zip(values) {
            let on_diagonal = u64::from(column as usize == row).wrapping_neg();
            (own, others) = (own | value.to_bits() & on_diagonal, others.max(size(value) & !on_diagonal));
        }
        let own = f64::from_bits(own);
        let moduli = values.as_chunks().0.iter().take_while(|_| complex).map(|&[re, im]| size(re.hypot(im)));
        let most = f64::from_bits(moduli.fold(others.max(size(own)), u64::max));
        (*largest, *diagonal) = (if most > 0.0 { most } else { 1.0 }, own);
        *fixed = u8::from(own != 0.0 && own.abs() >= PENALTY * f64::from_bits(others));
        survey.positive_diagonal |= u32::from(own > 0.0);
        survey.negative_diagonal |= u32::from(own < 0.0);
        survey.zero_diagonal |= u32::from(own == 0.0);
        survey.fixed_row |= u32::from(*fixed);
        survey.empty_row |= u32::from(most == 0.0);
        survey.not_finite |= u32::from(!most.is_finite());
        if most.is_finite() && most > 0.0 {
            (highest, lowest) = (highest.max(most), lowest.min(most));
        }
    }
    if highest > 0.0 {
        (survey.high, survey.low) =
            ((Survey::BIAS + exponent(highest)) as u32, (Survey::BIAS - exponent(lowest)) as u32);
    }
    survey
}

/// A sum over a row's entries in own columns, in which an entry and an equal mirror image cancel. Others do so with a
/// chance of 2⁻⁶⁴. Unlike a search for each image, it reads the matrix in order.
#[inline(always)]
fn imbalance(a: Blocks<1>, row: usize, own: usize) -> u64 {
    a.entries(row).fold(0, |sum: u64, (column, &[[value]])| {
        let place = (row.min(column) as u64) << 32 | row.max(column) as u64;
        let term = hash(value.to_bits(), place) & u64::from(column != row && column < own).wrapping_neg();
        if column < row { sum.wrapping_sub(term) } else { sum.wrapping_add(term) }
    })
}

fn merged(a: Survey, b: Survey) -> Survey {
    let [a, b]: [[u32; 8]; 2] = bytemuck::cast([a, b]);
    bytemuck::cast::<[u32; 8], _>(std::array::from_fn(|field| a[field].max(b[field])))
}

/// Fills a piece of the plain and compensated residuals and of |A||x|, and returns its backward error.
#[multiversion(targets("x86_64+avx2+fma"))]
fn residual_piece(a: &Bsr<Cpu>, first: usize, b: &[f64], x: &[f64], out: (&mut [f64], &mut [f64], &mut [f64])) -> f64 {
    let mut backward = 0.0_f64;
    for i in 0..out.0.len() {
        let (row, mut sum, mut lost, mut size) = (first + i, 0.0_f64, 0.0, 0.0);
        for (&column, &value) in a.pattern.row(row).iter().zip(&a.values[a.pattern.range(row)]) {
            let unknown = x[column as usize];
            let term = value * unknown;
            let next = sum + term;
            let taken = next - sum;
            lost += value.mul_add(unknown, -term) + ((sum - (next - taken)) + (term - taken));
            sum = next;
            size += term.abs();
        }
        let r = b[row] - sum;
        (out.0[i], out.1[i], out.2[i]) = (r, r - lost, size);
        if r != lost {
            let error = (r - lost).abs() / (size + b[row].abs());
            backward = if error.is_nan() { f64::INFINITY } else { backward.max(error) };
        }
    }
    backward
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn norms_piece(v: &[f64], largest: &[f64], fixed: &[u8], scale: f64) -> PerTest {
    const LANES: usize = 4;
    let mut sums = [[0.0; LANES]; 4];
    let mut add = |lane: usize, v: f64, largest: f64, fixed: u8| {
        let (plain, scaled) = ((v * scale).powi(2), (v / largest * scale).powi(2));
        let free = |square: f64| f64::from_bits(square.to_bits() & u64::from(fixed == 0).wrapping_neg());
        sums.iter_mut().zip([plain, scaled, free(plain), free(scaled)]).for_each(|(sum, term)| sum[lane] += term);
    };
    for ((v, largest), fixed) in
        v.as_chunks::<LANES>().0.iter().zip(largest.as_chunks::<LANES>().0).zip(fixed.as_chunks::<LANES>().0)
    {
        (0..LANES).for_each(|lane| add(lane, v[lane], largest[lane], fixed[lane]));
    }
    (v.len() / LANES * LANES..v.len()).for_each(|i| add(0, v[i], largest[i], fixed[i]));
    sums.map(|lanes| lanes.iter().sum())
}

impl Analysis for Cpu {
    fn survey(&self, a: &Bsr<Self>, complex: bool) -> Result<(Rows<Self>, Survey)> {
        let n = a.rows();
        let mut rows = Rows::<Self> { largest: Array::new(n)?, diagonal: Array::new(n)?, fixed: Array::new(n)? };
        let outputs = rows
            .largest
            .chunks_mut(ROW_CHUNK)
            .zip(rows.diagonal.chunks_mut(ROW_CHUNK))
            .zip(rows.fixed.chunks_mut(ROW_CHUNK));
        let surveys = map(outputs.enumerate(), |(number, ((largest, diagonal), fixed))| {
            survey_piece(Blocks::of(a), number * ROW_CHUNK, complex, (largest, diagonal, fixed))
        });
        let survey = surveys.into_iter().fold(Survey::default(), merged);
        Ok((rows, survey))
    }

    fn is_symmetric(&self, a: &Bsr<Self>, diagonal: &Array<f64>) -> Result<bool> {
        let root = |i: usize| diagonal[i].abs().sqrt();
        let (n, a) = (a.rows(), Blocks::<1>::of(a));
        let is_mirrored = |row: usize, from: usize| {
            let (columns, values) = a.row(row);
            let mut entries =
                columns.iter().map(|&column| column as usize).zip(values).rev().take_while(|it| it.0 >= from);
            entries.all(|(column, [[value]])| {
                let gap = (value - a.get(column, row).map_or(0.0, |[[mirror]]| *mirror)).abs();
                gap == 0.0 || gap <= ASYMMETRY * root(row) * root(column)
            })
        };
        if !(0..n).step_by(n.div_ceil(64)).all(|row| is_mirrored(row, 0)) {
            return Ok(false);
        }
        let sums = map_pieces(n, ROW_CHUNK, |rows| rows.map(|row| imbalance(a, row, n)).fold(0, u64::wrapping_add));
        // If the own columns are symmetric to the bit, only the ghost columns are left to search.
        let from = if sums.into_iter().fold(0, u64::wrapping_add) == 0 { n } else { 0 };
        let symmetric = AtomicBool::new(true);
        map_pieces(if from < diagonal.len() { n } else { 0 }, ROW_CHUNK, |mut rows| {
            symmetric.fetch_and(symmetric.load(Relaxed) && rows.all(|row| is_mirrored(row, from)), Relaxed)
        });
        Ok(symmetric.into_inner())
    }

    fn equilibrate(&self, a: &Bsr<Self>, rows: &Rows<Self>, symmetric: bool) -> Result<[Array<i32>; 2]> {
        let n = a.rows();
        if symmetric {
            let shifts = tabulate(n, |i| {
                -(exponent(if rows.diagonal[i] != 0.0 { rows.diagonal[i] } else { rows.largest[i] }) >> 1)
            })?;
            return Ok([self.duplicate(&shifts)?, a.pattern.extended(self, shifts)?]);
        }
        let nonzeros = |row: usize| {
            a.pattern
                .range(row)
                .filter(|&k| a.values[k] != 0.0)
                .map(|k| (a.pattern.columns[k] as usize, exponent(a.values[k])))
        };
        let highest: Vec<_> = (0..a.pattern.cols).map(|_| AtomicI32::new(i32::MIN)).collect();
        let raise = |row: usize| {
            let shift = -(exponent(rows.largest[row]) >> 1);
            for (highest, own) in nonzeros(row).map(|(column, own)| (&highest[column], own + shift)) {
                if own > highest.load(Relaxed) {
                    highest.fetch_max(own, Relaxed);
                }
            }
        };
        map_pieces(n, ROW_CHUNK, |rows| rows.for_each(raise));
        let highest = a.pattern.largest_by_column(self, highest.into_iter().map(AtomicI32::into_inner).collect())?;
        let by_column = tabulate(highest.len(), |j| highest[j].checked_neg().unwrap_or(0))?;
        let by_row = tabulate(n, |row| -nonzeros(row).map(|(column, own)| own + by_column[column]).max().unwrap_or(0))?;
        Ok([by_row, by_column])
    }

    fn residual(&self, a: &Bsr<Self>, b: &Array<f64>, x: &Array<f64>) -> Result<Residual<Self>> {
        let (mut plain, mut exact, mut magnitude) = (Array::new(b.len())?, Array::new(b.len())?, Array::new(b.len())?);
        let outputs = plain.chunks_mut(ROW_CHUNK).zip(exact.chunks_mut(ROW_CHUNK)).zip(magnitude.chunks_mut(ROW_CHUNK));
        let errors = map(outputs.enumerate(), |(number, ((plain, exact), size))| {
            residual_piece(a, number * ROW_CHUNK, b, x, (plain, exact, size))
        });
        let backward_error = errors.into_iter().fold(0.0, f64::max);
        Ok(Residual { plain, exact, magnitude, backward_error })
    }

    fn fixed_unknowns(&self, rows: &Rows<Self>, b: &Array<f64>) -> Result<Array<f64>> {
        tabulate(b.len(), |i| if rows.fixed[i] != 0 { b[i] / rows.diagonal[i] } else { 0.0 })
    }

    fn square_norms(&self, rows: &Rows<Self>, v: &Array<f64>, scale: f64) -> Result<PerTest> {
        let piece = |at: Range<usize>| norms_piece(&v[at.clone()], &rows.largest[at.clone()], &rows.fixed[at], scale);
        Ok(total(map_pieces(v.len(), CHUNK, piece)))
    }

    fn monitor_weights(
        &self,
        rows: &Rows<Self>,
        frame: &Frame<Self>,
        shift: i32,
        limits: PerTest,
        weights: &mut Array<u32>,
    ) -> Result<()> {
        let upper_half = |weight: f64| ((weight.min(1e38) as f32).to_bits() + 0x8000) >> 16;
        fill(weights, |i| {
            let row = frame.user_row(i);
            let Some(largest) = rows.largest.get(row) else { return 0 };
            let unit = ldexp(1.0, -shift - frame.scaling.row_shift(row));
            let limit =
                |test: usize| if rows.fixed[row] != 0 { limits[test] } else { limits[test].min(limits[test + 2]) };
            upper_half(unit / limit(0)) << 16 | upper_half(unit / largest / limit(1))
        });
        Ok(())
    }
}
