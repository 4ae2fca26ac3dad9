//! Colours a graph by greedy passes in the vertices' own order. Those give a grid its two or eight colours, where the
//! methods made for a GPU give three times as many.

use std::ops::Range;

use crate::parallel::{map, map_pieces, pieces};

/// The colours that a bit mask holds.
const MASKED: u32 = u64::BITS;
/// A large graph is coloured in up to this many parts at once, of at least `LEAST_PART` vertices.
const PARTS: usize = 16;
const LEAST_PART: usize = 1 << 16;

fn bit(colour: u32) -> u64 {
    1_u64.checked_shl(colour).unwrap_or(0)
}

/// The first colour from `wanted` to the cycle's end that is not taken, or else the first of all.
fn free_colour(taken: u64, wanted: u32, cycle: u32) -> Option<u32> {
    let in_cycle = Some(wanted + (taken >> wanted).trailing_ones()).filter(|&colour| colour < cycle);
    in_cycle.or((taken != u64::MAX).then(|| taken.trailing_ones()))
}

/// A colour for each vertex that no neighbour has. The levels of their own order are dealt round the first `cycle`.
pub fn colours<'a>(count: usize, cycle: u32, neighbours: impl Fn(usize) -> &'a [u32] + Sync) -> Vec<u32> {
    let (mut colours, size) = (vec![0; count], count.div_ceil(PARTS).max(LEAST_PART));
    // Seams can cost further colours, above all in a short cycle, so a graph must be large to gain by parts.
    if count > PARTS * LEAST_PART / 2 && cycle > 4 {
        map(pieces(count, size).zip(colours.chunks_mut(size)), |(part, own)| greedy(part, cycle, &neighbours, own));
        if mend(&mut colours, cycle, &neighbours) {
            return colours;
        }
    }
    greedy(0..count, cycle, &neighbours, &mut colours);
    colours
}

/// Colours a part of the graph as if the rest were not there. Each vertex also tells its neighbours its colour,
/// because they need not list it in turn.
fn greedy<'a>(part: Range<usize>, cycle: u32, neighbours: impl Fn(usize) -> &'a [u32], colours: &mut [u32]) {
    // Until a vertex's turn, `told` has the colours of earlier neighbours, and `colours` the least one past the mask.
    let (mut told, mut levels) = (vec![0_u64; part.len()], vec![0_u32; part.len()]);
    colours.fill(0);
    for own in 0..part.len() {
        let all = neighbours(part.start + own);
        let within = |other: &u32| Some((*other as usize).wrapping_sub(part.start)).filter(|&it| it < part.len());
        let (mut taken, mut level, mut beyond, mut earlier) = (told[own], 0, colours[own].max(MASKED), 0);
        for other in all.iter().take_while(|&&other| (other as usize) < part.start + own) {
            earlier += 1;
            let Some(other) = within(other) else { continue };
            (taken, level, beyond) =
                (taken | bit(colours[other]), level.max(levels[other] + 1), beyond.max(colours[other] + 1));
        }
        // Past the mask, a vertex simply comes after its earlier neighbours.
        let colour = free_colour(taken, level % cycle, cycle).unwrap_or(beyond);
        for other in all[earlier..].iter().filter_map(within) {
            if colour < MASKED { told[other] |= bit(colour) } else { colours[other] = colours[other].max(colour + 1) }
        }
        (colours[own], levels[own]) = (colour, level);
    }
}

/// Recolours the vertices that clash across the seams between parts, in rounds, and says whether no clash is left.
fn mend<'a>(colours: &mut [u32], cycle: u32, neighbours: &(impl Fn(usize) -> &'a [u32] + Sync)) -> bool {
    const ROUNDS: usize = 16;
    // Nothing for a vertex that may stay, and a change to no colour for one that finds none free.
    let change = |colours: &[u32], own: usize| {
        // Of two that clash the later gives way, unless it does not list the earlier.
        let gives_way = |&other: &u32| {
            colours[other as usize] == colours[own]
                && other != own as u32
                && (other < own as u32 || neighbours(other as usize).binary_search(&(own as u32)).is_err())
        };
        neighbours(own).iter().any(gives_way).then(|| {
            let taken = neighbours(own).iter().fold(0, |taken, &other| taken | bit(colours[other as usize]));
            (own, free_colour(taken, colours[own] % cycle, cycle))
        })
    };
    for _ in 0..ROUNDS {
        let find = |piece: Range<usize>| Vec::from_iter(piece.filter_map(|own| change(colours, own)));
        let changes = map_pieces(colours.len(), LEAST_PART / 4, find);
        let count: usize = changes.iter().map(Vec::len).sum();
        if count == 0 {
            return true;
        }
        // Neighbours that change at once may clash again, so if they are few, each looks again at its turn.
        let are_few = count <= colours.len() / 8;
        for &found in changes.iter().flatten() {
            match if are_few { change(colours, found.0) } else { Some(found) } {
                Some((own, Some(colour))) => colours[own] = colour,
                Some((_, None)) => return false,
                None => {}
            }
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of colours for a graph in which each vertex lists those at these distances.
    fn colours_needed(distances: &[isize], cycle: u32) -> u32 {
        let count = 9 * LEAST_PART + 7;
        let listed = |own: usize| distances.iter().filter_map(move |&step| own.checked_add_signed(step));
        let graph: Vec<Vec<u32>> =
            (0..count).map(|own| listed(own).filter(|&it| it < count).map(|it| it as u32).collect()).collect();
        let found = colours(count, cycle, |own| &graph[own]);
        for (own, neighbours) in graph.iter().enumerate() {
            assert!(neighbours.iter().all(|&other| other as usize == own || found[other as usize] != found[own]));
        }
        found.into_iter().max().unwrap() + 1
    }

    #[test]
    fn the_seams_between_parts_leave_no_clash_and_need_no_more_colours() {
        for cycle in [6, 8, 12] {
            assert_eq!(colours_needed(&[-1001, -1, 0, 1, 1001], cycle), cycle);
        }
    }

    #[test]
    fn one_sided_and_far_neighbours_do_not_clash() {
        for distances in [&[-70_000, -1, 0][..], &[0, 1, 2, 65_536], &[-65_536, 0, 65_536]] {
            assert!(colours_needed(distances, 5) <= 6);
        }
    }
}
