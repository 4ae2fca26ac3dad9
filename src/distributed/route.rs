//! Who sends how many items to whom. It is agreed once and then carries any data about those items.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::Ranks;
use crate::Result;
use crate::memory::zeroed;

/// Ranks in ascending order, each with a number of items that is not zero.
type Counts = Vec<(usize, usize)>;

#[derive(Clone)]
pub struct Route {
    ranks: Ranks,
    sent: Counts,
    received: Counts,
}

fn listed(counts: impl IntoIterator<Item = (usize, usize)>) -> Counts {
    counts.into_iter().filter(|&(_, count)| count > 0).collect()
}

impl Route {
    /// This rank sends `count(rank)` items to each rank.
    pub fn new(ranks: &Ranks, count: impl Fn(usize) -> usize) -> Self {
        let sent: Vec<u64> = (0..ranks.count).map(|rank| count(rank) as u64).collect();
        let received = ranks.transport.as_ref().map_or(sent.clone(), |transport| transport.transpose(&sent));
        let [sent, received] = [sent, received].map(|all| listed(all.into_iter().map(|it| it as usize).enumerate()));
        Self { ranks: ranks.clone(), sent, received }
    }

    /// The way back, for answers.
    pub fn reversed(&self) -> Self {
        Self { ranks: self.ranks.clone(), sent: self.received.clone(), received: self.sent.clone() }
    }

    /// Sends `width` values for each item, which stand in the order of their ranks. So do those that arrive.
    pub fn carry<T: Pod>(&self, values: &[T], width: usize) -> Result<Vec<T>> {
        self.carry_during(width, || Ok(values), || Ok(()))
    }

    /// The same in steps: posts the receives, gets the values from `gather`, sends them, and runs `meanwhile`.
    pub fn carry_during<T: Pod, V: AsRef<[T]>>(
        &self,
        width: usize,
        mut gather: impl FnMut() -> Result<V>,
        mut meanwhile: impl FnMut() -> Result<()>,
    ) -> Result<Vec<T>> {
        let Some(transport) = &self.ranks.transport else {
            return gather().and_then(|values| meanwhile().map(|()| values.as_ref().to_vec()));
        };
        let length = |counts: &Counts| counts.iter().map(|(_, count)| count * width).sum();
        let (mut arrived, bytes, mut outcome) = (zeroed(length(&self.received))?, width * size_of::<T>(), Ok(()));
        let mut room: &mut [u8] = cast_slice_mut(&mut arrived);
        let places =
            self.received.iter().map_while(|&(rank, count)| Some((rank, room.split_off_mut(..count * bytes)?)));
        transport.receive(places.collect(), &mut || {
            let send = |values: &[T], meanwhile: &mut dyn FnMut()| {
                let mut rest: &[u8] = cast_slice(values);
                let mut cut = |count: usize| rest.split_off(..count * bytes).expect("each item has its values");
                transport.send(self.sent.iter().map(|&(rank, count)| (rank, cut(count))).collect(), meanwhile);
            };
            match gather() {
                Ok(values) => send(values.as_ref(), &mut || outcome = meanwhile()),
                // The receives are posted, and can only end if the other ranks get something.
                Err(error) => {
                    outcome = Err(error);
                    send(&vec![T::zeroed(); length(&self.sent)], &mut || ());
                }
            }
        });
        outcome.map(|()| arrived)
    }

    /// For items that are lists of these lengths: the lengths that arrive, and the route of the lists' elements.
    pub fn of_lists(&self, lengths: &[u32]) -> Result<(Vec<u32>, Self)> {
        let arrived = self.carry(lengths, 1)?;
        let elements = |counts: &Counts, lengths: &[u32]| {
            let mut lengths = lengths.iter().map(|&length| length as usize);
            listed(counts.iter().map(|&(rank, count)| (rank, lengths.by_ref().take(count).sum())))
        };
        let (sent, received) = (elements(&self.sent, lengths), elements(&self.received, &arrived));
        Ok((arrived, Self { ranks: self.ranks.clone(), sent, received }))
    }
}
