//! Patterns made from one other, and the values that fill them. Nothing here rounds.

use crate::Result;
use crate::backend::cpu::Cpu;
use crate::backend::{Bsr, Conversion, Memory, NONE, Origin, Patterns};
use crate::verify::bench::{Bench, both};
use crate::verify::case::{Case, random, shuffled};

pub fn patterns(bench: &mut Bench, case: &Case) -> Result<()> {
    let a = &*case.blocks.pattern;
    let blocked = both!(bench, device => {
        device.blocked(&case.scalar.pattern.transfer(&Cpu, device)?, case.edge())?.transfer(device, &Cpu)?
    });
    bench.patterns("blocked", &blocked);
    let transposed = both!(bench, device => device.transposed(&a.transfer(&Cpu, device)?)?.transfer(device, &Cpu)?);
    bench.patterns("transposed", &transposed);
    let order = shuffled(a.rows, 1);
    let permuted = both!(bench, device => {
        device.permuted(&a.transfer(&Cpu, device)?, &device.upload(&order)?)?.transfer(device, &Cpu)?
    });
    bench.patterns("permuted", &permuted);
    let map: Vec<u32> = order.iter().map(|&row| if row % 5 == 1 { NONE } else { row / 3 }).collect();
    let mapped = both!(bench, device => {
        device.pattern_of_map(&device.upload(&map)?, a.rows.div_ceil(3))?.transfer(device, &Cpu)?
    });
    bench.patterns("pattern_of_map", &mapped);
    let kept = both!(bench, device => {
        device.columns_within(&a.transfer(&Cpu, device)?, a.cols / 3..a.cols - a.cols / 4)?.transfer(device, &Cpu)?
    });
    bench.patterns("columns_within", &kept);
    bench
        .equal("rows_reaching", &both!(bench, device => device.rows_reaching(&a.transfer(&Cpu, device)?, a.cols / 2)?));
    bench.equal("clusters", &both!(bench, device => device.download(&device.clusters(&a.transfer(&Cpu, device)?)?)?));
    Ok(())
}

/// The transpose of one long column takes a scan over several work-groups, and the sort for long rows.
pub fn long_row(bench: &mut Bench) -> Result<()> {
    let column = Cpu.pattern_of_map(&vec![10_277; 4099].into(), 10_300)?;
    let row = both!(bench, device => device.transposed(&column.transfer(&Cpu, device)?)?.transfer(device, &Cpu)?);
    bench.patterns("transposed", &row);
    Ok(())
}

pub fn values(bench: &mut Bench, case: &Case) -> Result<()> {
    let (a, pattern) = (&case.blocks, &*case.blocks.pattern);
    let scaled = both!(bench, device => {
        let (scalar, to) = (case.scalar.transfer(&Cpu, device)?, pattern.transfer(&Cpu, device)?);
        device.download(&device.block_values(&scalar, &case.scaling(device)?, &to, case.edge())?)?
    });
    bench.entries("block_values", (pattern, a.shape.area()), &scaled, |_, _| f64::MIN_POSITIVE);

    let order = shuffled(pattern.rows, 1);
    let to = Cpu.permuted(pattern, &Cpu.upload(&order)?)?;
    let moved = both!(bench, device => {
        let (a, order) = (a.transfer(&Cpu, device)?, device.upload(&order)?);
        device.download(&device.moved_values(&a, Origin::Permuted(&order), &to.transfer(&Cpu, device)?)?)?
    });
    bench.entries("moved_values, permuted", (&to, a.shape.area()), &moved, |_, _| 0.0);

    let to = Cpu.columns_within(pattern, 0..pattern.cols / 2)?;
    let kept = both!(bench, device => {
        device.download(&device.moved_values(&a.transfer(&Cpu, device)?, Origin::Same, &to.transfer(&Cpu, device)?)?)?
    });
    bench.entries("moved_values, a part", (&to, a.shape.area()), &kept, |_, _| 0.0);

    let diagonal = Cpu.pattern_of_map(
        &(0..pattern.rows as u32).map(|row| if row % 3 == 0 { row } else { NONE }).collect(),
        pattern.cols,
    )?;
    let values = random(diagonal.entries() * a.shape.area(), 2);
    let addend = Bsr::new(diagonal, a.shape, values);
    let sums = both!(bench, device => {
        let (mut sums, to) = (device.upload(&a.values)?, pattern.transfer(&Cpu, device)?);
        device.add_values(&addend.transfer(&Cpu, device)?, &to, &mut sums)?;
        device.add_values(&a.transfer(&Cpu, device)?, &to, &mut sums)?;
        device.download(&sums)?
    });
    bench.entries("add_values", (pattern, a.shape.area()), &sums, |_, _| 0.0);

    let to = Cpu.transposed(pattern)?;
    let oblong = Bsr::new(a.pattern.clone(), case.oblong(), random(pattern.entries() * case.oblong().area(), 1));
    for a in [a, &oblong] {
        let moved = both!(bench, device => {
            let a = a.transfer(&Cpu, device)?;
            device.download(&device.moved_values(&a, Origin::Transposed, &to.transfer(&Cpu, device)?)?)?
        });
        bench.entries("moved_values, transposed", (&to, a.shape.area()), &moved, |_, _| 0.0);
    }
    Ok(())
}
