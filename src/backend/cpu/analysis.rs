//! The twin of `cl/analysis.cl`.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

use multiversion::multiversion;

use super::parallel::{CHUNK, ROW_CHUNK, fill, tabulate, total};
use super::{Cpu, zeroed};
use crate::Result;
use crate::backend::{ASYMMETRY, Analysis, Bsr, Frame, PENALTY, PerTest, Residual, Rows, Survey};
use crate::matrix::{exponent, ldexp};
use crate::parallel::{map, map_pieces, pieces};

/// A row's largest modulus, its diagonal, whether it is fixed, and its own survey.
fn survey_row(a: &Bsr<Cpu>, row: usize, complex: bool) -> (f64, f64, bool, Survey) {
    let (mut diagonal, mut others, mut most, mut finite) = (0.0_f64, 0.0_f64, 0.0_f64, true);
    for k in a.pattern.range(row) {
        let value = a.values[k];
        finite &= value.is_finite();
        most = most.max(if complex { value.hypot(a.values[k ^ 1]) } else { value.abs() });
        if a.pattern.columns[k] as usize == row { diagonal = value } else { others = others.max(value.abs()) }
    }
    let finite = finite && most.is_finite();
    let fixed = diagonal != 0.0 && diagonal.abs() >= PENALTY * others;
    let biased = |sign: i32| if finite && most > 0.0 { (Survey::BIAS + sign * exponent(most)) as u32 } else { 0 };
    let survey = Survey {
        positive_diagonal: (diagonal > 0.0).into(),
        negative_diagonal: (diagonal < 0.0).into(),
        zero_diagonal: (diagonal == 0.0).into(),
        fixed_row: fixed.into(),
        empty_row: (finite && most == 0.0).into(),
        not_finite: (!finite).into(),
        high: biased(1),
        low: biased(-1),
    };
    (if most > 0.0 { most } else { 1.0 }, diagonal, fixed, survey)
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

impl Analysis for Cpu {
    fn survey(&self, a: &Bsr<Self>, complex: bool) -> Result<(Rows<Self>, Survey)> {
        let n = a.rows();
        let mut rows = Rows::<Self> { largest: zeroed(n)?, diagonal: zeroed(n)?, fixed: zeroed(n)? };
        let outputs = rows
            .largest
            .chunks_mut(ROW_CHUNK)
            .zip(rows.diagonal.chunks_mut(ROW_CHUNK))
            .zip(rows.fixed.chunks_mut(ROW_CHUNK));
        let surveys = map(pieces(n, ROW_CHUNK).zip(outputs), |(rows, ((largest, diagonal), fixed))| {
            rows.enumerate().fold(Survey::default(), |survey, (i, row)| {
                let found = survey_row(a, row, complex);
                (largest[i], diagonal[i], fixed[i]) = (found.0, found.1, found.2.into());
                merged(survey, found.3)
            })
        });
        let survey = surveys.into_iter().fold(Survey::default(), merged);
        Ok((rows, survey))
    }

    fn is_symmetric(&self, a: &Bsr<Self>, diagonal: &Vec<f64>) -> Result<bool> {
        let root = |i: usize| diagonal[i].abs().sqrt();
        let is_mirrored = |row: usize| {
            a.pattern.range(row).all(|k| {
                let column = a.pattern.columns[k] as usize;
                let gap = (a.values[k] - a.pattern.find(column, row).map_or(0.0, |mirror| a.values[mirror])).abs();
                gap == 0.0 || gap <= ASYMMETRY * root(row) * root(column)
            })
        };
        let symmetric = AtomicBool::new(true);
        map_pieces(a.rows(), ROW_CHUNK, |mut rows| {
            symmetric.fetch_and(symmetric.load(Relaxed) && rows.all(is_mirrored), Relaxed)
        });
        Ok(symmetric.into_inner())
    }

    fn equilibrate(&self, a: &Bsr<Self>, rows: &Rows<Self>, symmetric: bool) -> Result<[Vec<i32>; 2]> {
        let n = a.rows();
        if symmetric {
            let shifts = tabulate(n, |i| {
                -(exponent(if rows.diagonal[i] != 0.0 { rows.diagonal[i] } else { rows.largest[i] }) >> 1)
            })?;
            return Ok([shifts.clone(), a.pattern.extended(self, shifts)?]);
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

    fn residual(&self, a: &Bsr<Self>, b: &Vec<f64>, x: &Vec<f64>) -> Result<Residual<Self>> {
        let (mut plain, mut exact, mut magnitude) = (zeroed(b.len())?, zeroed(b.len())?, zeroed(b.len())?);
        let outputs = plain.chunks_mut(ROW_CHUNK).zip(exact.chunks_mut(ROW_CHUNK)).zip(magnitude.chunks_mut(ROW_CHUNK));
        let errors = map(outputs.enumerate(), |(number, ((plain, exact), size))| {
            residual_piece(a, number * ROW_CHUNK, b, x, (plain, exact, size))
        });
        let backward_error = errors.into_iter().fold(0.0, f64::max);
        Ok(Residual { plain, exact, magnitude, backward_error })
    }

    fn fixed_unknowns(&self, rows: &Rows<Self>, b: &Vec<f64>) -> Result<Vec<f64>> {
        tabulate(b.len(), |i| if rows.fixed[i] != 0 { b[i] / rows.diagonal[i] } else { 0.0 })
    }

    fn square_norms(&self, rows: &Rows<Self>, v: &Vec<f64>, scale: f64) -> Result<PerTest> {
        Ok(total(map_pieces(v.len(), CHUNK, |range| {
            range.fold([0.0; 4], |[a, b, c, d], i| {
                let (plain, scaled) = ((v[i] * scale).powi(2), (v[i] / rows.largest[i] * scale).powi(2));
                if rows.fixed[i] != 0 {
                    [a + plain, b + scaled, c, d]
                } else {
                    [a + plain, b + scaled, c + plain, d + scaled]
                }
            })
        })))
    }

    fn monitor_weights(
        &self,
        rows: &Rows<Self>,
        frame: &Frame<Self>,
        shift: i32,
        limits: PerTest,
        weights: &mut Vec<u32>,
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
