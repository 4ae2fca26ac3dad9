//! Products of two sparse matrices.

use crate::Result;
use crate::backend::cpu::Cpu;
use crate::backend::{Bsr, Buf, Conversion, Memory, NONE, Patterns};
use crate::matrix::MAX_ENTRIES;
use crate::verify::bench::{Bench, Both, both, rounding};
use crate::verify::case::{Case, from_rows};

/// Compares the pattern and the values of AB, and returns each back end's values on the CPU's pattern.
pub fn product(
    bench: &mut Bench,
    name: &str,
    a: &Bsr<Cpu>,
    b: &Bsr<Cpu>,
    mask: Option<&Buf<Cpu, u32>>,
) -> Result<Both<Bsr<Cpu>>> {
    let sizes =
        a.moduli().times_within(&Cpu, &b.moduli(), mask, MAX_ENTRIES)?.ok_or_else(crate::Error::too_many_blocks)?;
    let (to, kernel) = (&*sizes.pattern, format!("product_pattern, {name}"));
    // The limit is met exactly, and then missed by one.
    for limit in [Some(to.entries()), to.entries().checked_sub(1)].into_iter().flatten() {
        let found = both!(bench, device => {
            let (a, b) = (a.pattern.transfer(&Cpu, device)?, b.pattern.transfer(&Cpu, device)?);
            let mask = mask.map(|mask| device.upload(mask)).transpose()?;
            device.product_pattern(&a, &b, mask.as_ref(), limit)?.map(|found| found.transfer(device, &Cpu)).transpose()?
        });
        bench.equal(&kernel, &found.map(|found| [found.is_some()]));
        if let Both { opencl: Some(opencl), cpu: Some(cpu) } = found {
            bench.patterns(&kernel, &Both { opencl, cpu });
        }
    }
    let values = both!(bench, device => {
        let (a, b) = (a.transfer(&Cpu, device)?, b.transfer(&Cpu, device)?);
        device.download(&device.product_values(&a, &b, &to.transfer(&Cpu, device)?)?)?
    });
    bench.entries(&format!("product_values, {name}"), (to, sizes.shape.area()), &values, |row, i| {
        rounding::<f64>(a.pattern.range(row).len() * a.shape.cols, sizes.values[i])
    });
    Ok(values.map(|values| sizes.with_values(values.clone())))
}

/// A², in as many rows as cost a few passes over A: with a full row and column the whole of it would be dense.
pub fn square(bench: &mut Bench, case: &Case) -> Result<()> {
    let (a, pattern) = (&case.blocks, &*case.blocks.pattern);
    let mut budget = 8 * pattern.entries() + 10_000;
    let wanted = |row: usize| {
        let terms: usize = pattern.row(row).iter().map(|&middle| pattern.range(middle as usize).len()).sum();
        let affordable = row % 7 != 3 && terms <= budget && pattern.range(row).len() <= 1000;
        budget -= if affordable { terms } else { 0 };
        if affordable { 0 } else { NONE }
    };
    product(bench, "A·A", a, a, Some(&(0..pattern.rows).map(wanted).collect())).map(drop)
}

/// Rows that overflow their hash sets, with columns too far apart for one bitmap, among rows that do not.
pub fn overflow(bench: &mut Bench) -> Result<()> {
    let a = from_rows(41, 300, |row| if row % 13 == 0 { (row..300).collect() } else { vec![row, row + 1] })?;
    let b = from_rows(300, 1_000_000, |row| (0..9).map(|k| row % 290 * 7 + k * k * 15_013).collect())?;
    product(bench, "overflowing rows", &a, &b, None).map(drop)
}
