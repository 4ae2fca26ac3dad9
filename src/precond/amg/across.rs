//! Lets aggregates reach across ranks.
//!
//! Each rank aggregates its own rows, which leaves alone those whose strong neighbours all belong to others. They
//! would stay so on every level, and coarsening would stall where the cuts cross the strong direction.

use crate::Result;
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, Boundary, Bsr, Buf, Ghosts, Memory, NONE, Pattern};
use crate::matrix::hash::hash;
use crate::matrix::row_range;

/// One to choose roots among lone rows, and one for each step to them.
const ROUNDS: usize = 3;

/// The pattern of the tentative prolongator, given each row's aggregate out of this rank's `count`. With `joins`, lone
/// rows go to an aggregate of a neighbour. Every rank keeps an aggregate, if need be an empty one.
pub fn membership<B: Backend>(
    device: &B,
    filtered: &Bsr<B>,
    (aggregates, count): (&Buf<B, u32>, usize),
    joins: bool,
) -> Result<Pattern<B>> {
    let Some(ghosts) = &filtered.pattern.ghosts else { return device.pattern_of_map(aggregates, count) };
    let before = ghosts.ranks().shares(count.max(1));
    let mut labels = device.download(aggregates)?;
    labels.iter_mut().filter(|label| **label != NONE).for_each(|label| *label += before.own().start as u32);
    if joins {
        join_lone_rows(&filtered.boundary(device)?, &device.download(&filtered.pattern.starts)?, ghosts, &mut labels)?;
    }

    // The aggregates that are left get new numbers, which the rows of other ranks then learn.
    let old = Ghosts::reached_by(before, labels.iter().copied().filter(|&label| label != NONE), 1);
    let (to_old, mut numbers) = (old.to_local(), vec![NONE; old.cols()]);
    labels.iter().filter(|&&label| label != NONE).for_each(|&label| numbers[to_old(label) as usize] = 0);
    numbers.truncate(old.own());
    let after = ghosts.ranks().shares(numbers.iter().filter(|&&number| number != NONE).count().max(1));
    numbers
        .iter_mut()
        .filter(|number| **number != NONE)
        .zip(after.own())
        .for_each(|(number, new)| *number = new as u32);
    let numbers = old.extended(&Cpu, &numbers.into(), 1)?;
    let new = Ghosts::reached_by(after, numbers[old.own()..].iter().copied(), 1);
    let renumber = new.to_local();
    labels.iter_mut().filter(|label| **label != NONE).for_each(|it| *it = renumber(numbers[to_old(*it) as usize]));
    Ok(device.pattern_of_map(&device.adopt(labels)?, new.cols())?.with_ghosts(&Some(new.clone())))
}

/// Gives each lone row the label of the neighbour that it is most strongly tied to, of those whose own label is final.
fn join_lone_rows(boundary: &Boundary, starts: &[u32], ghosts: &Ghosts, labels: &mut [u32]) -> Result<()> {
    let Boundary { rows, entries } = boundary;
    let is_lone = |&at: &usize| row_range(starts, rows[at] as usize).len() == 1 + entries.pattern.range(at).len();
    let (mut lone, mut settled) = ((0..rows.len()).filter(is_lone).collect::<Vec<_>>(), Cpu.upload(labels)?);
    lone.iter().for_each(|&at| settled[rows[at] as usize] = NONE);
    let global = ghosts.to_global();
    let priority = |column: u32| hash(0, global(column).into());
    let tie = |&k: &usize| entries.block(k).iter().map(|entry| entry.abs()).sum::<f64>().to_bits();
    for _ in 0..ROUNDS {
        let known = ghosts.extended(&Cpu, &settled, 1)?;
        let label_at = |k: usize| known[entries.pattern.columns[k] as usize];
        lone.retain(|&at| {
            let (row, closest) = (rows[at], entries.pattern.range(at).filter(|&k| label_at(k) != NONE).max_by_key(tie));
            let is_root = || entries.pattern.row(at).iter().all(|&column| priority(column) < priority(row));
            let label = closest.map(label_at).or_else(|| is_root().then_some(labels[row as usize]));
            if let Some(label) = label {
                (labels[row as usize], settled[row as usize]) = (label, label);
            }
            label.is_none()
        });
    }
    Ok(())
}
