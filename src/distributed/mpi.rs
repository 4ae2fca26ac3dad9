//! The ranks of an MPI job.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::environment::{Threading, Universe};
use mpi::request::{self, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use super::{Ranks, Reduction, Traffic, Transport};
use crate::parallel::lock;
use crate::{Error, Result};

/// MPI counts in 32 bits, so longer messages are cut.
const LONGEST_MESSAGE: usize = 1 << 30;

struct Mpi {
    communicator: SimpleCommunicator,
    traffic: Mutex<Traffic>,
}

// SAFETY: a communicator is a handle that any thread may use under `Threading::Serialized`, which `Ranks::of` asks
// for. Calls never overlap, because every rank must make them in one order.
unsafe impl Send for Mpi {}
// SAFETY: as above.
unsafe impl Sync for Mpi {}

impl Ranks {
    /// The ranks of a communicator, of which they take a copy. They must be dropped before MPI is finalised.
    ///
    /// MPI must offer [`Threading::Serialized`] at least, and the program may not call it while a solver does.
    pub fn of(communicator: &impl Communicator) -> Result<Self> {
        if mpi::environment::threading_support() < Threading::Serialized {
            return Err(Error::Device("MPI must be started with MPI_THREAD_SERIALIZED or more".into()));
        }
        let (index, count) = (communicator.rank() as usize, communicator.size() as usize);
        let transport = Mpi { communicator: communicator.duplicate(), traffic: Mutex::default() };
        let on_node = communicator.split_shared(0).rank() as usize;
        Ok(Self { index, count, on_node, transport: (count > 1).then(|| Arc::new(transport) as _) })
    }
}

impl Transport for Mpi {
    fn reduce(&self, how: Reduction, values: &mut [f64]) {
        lock(&self.traffic).reductions += 1.0;
        let operation = match how {
            Reduction::Sum => SystemOperation::sum(),
            Reduction::Largest => SystemOperation::max(),
        };
        self.communicator.all_reduce_into(&values.to_vec(), values, operation);
    }

    fn transpose(&self, numbers: &[u64]) -> Vec<u64> {
        let mut theirs = vec![0; numbers.len()];
        self.communicator.all_to_all_into(numbers, &mut theirs[..]);
        theirs
    }

    fn gather_all(&self, own: &[u32], counts: &[usize], all: &mut [u32]) {
        lock(&self.traffic).gathers += 1.0;
        let counts: Vec<i32> = counts.iter().map(|&count| count as i32).collect();
        let starts: Vec<i32> = counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
        self.communicator.all_gather_varcount_into(own, &mut PartitionMut::new(all, counts, starts));
    }

    fn receive(&self, messages: Vec<(usize, &mut [u8])>, meanwhile: &mut dyn FnMut()) {
        request::scope(|scope| {
            let mut posted = Vec::new();
            for (rank, room) in messages {
                let from = self.communicator.process_at_rank(rank as i32);
                posted.extend(room.chunks_mut(LONGEST_MESSAGE).map(|part| from.immediate_receive_into(scope, part)));
            }
            meanwhile();
            posted.into_iter().for_each(|request| request.wait_without_status());
        });
    }

    fn send(&self, messages: Vec<(usize, &[u8])>, meanwhile: &mut dyn FnMut()) {
        request::scope(|scope| {
            let mut posted = Vec::new();
            for (rank, bytes) in messages {
                let (to, mut traffic) = (self.communicator.process_at_rank(rank as i32), lock(&self.traffic));
                posted.extend(bytes.chunks(LONGEST_MESSAGE).map(|part| to.immediate_send(scope, part)));
                traffic.messages += 1.0;
                traffic.halo_bytes += bytes.len() as f64;
            }
            meanwhile();
            posted.into_iter().for_each(|request| request.wait_without_status());
        });
    }

    fn traffic(&self) -> Traffic {
        *lock(&self.traffic)
    }
}

/// MPI from start to end, for a program that uses it for nothing else. Dropping it waits for all ranks.
pub struct World {
    universe: Universe,
    ranks: Ranks,
}

impl World {
    /// Starts MPI.
    pub fn start() -> Result<Self> {
        let (universe, _) = mpi::initialize_with_threading(Threading::Serialized)
            .ok_or_else(|| Error::Device("MPI has been started already".into()))?;
        let ranks = Ranks::of(&universe.world())?;
        // Clones may outlive MPI, when their communicator can no longer be freed.
        std::mem::forget(ranks.clone());
        Ok(Self { universe, ranks })
    }

    /// All ranks of the job.
    pub fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// How many ranks of this node, this one included, give the same `key`.
    pub fn alike_on_node(&self, key: u64) -> usize {
        let node = self.universe.world().split_shared(0);
        let mut keys = vec![0; node.size() as usize];
        node.all_gather_into(&key, &mut keys[..]);
        keys.into_iter().filter(|&other| other == key).count()
    }

    /// Ends the job with this exit code, whatever the other ranks are doing. Of all that fail, one calls `explain`.
    ///
    /// A rank that fails first tells the others, and the lowest of those that do so at about the same time speaks.
    pub fn fail(&self, code: i32, explain: impl FnOnce()) -> ! {
        const GRACE: Duration = Duration::from_millis(100);
        const PATIENCE: Duration = Duration::from_secs(10);
        let world = self.universe.world();
        let has_failed = |rank| world.process_at_rank(rank).immediate_probe().is_some();
        let fails_within = |time, ranks: std::ops::Range<i32>| {
            let began = Instant::now();
            std::iter::repeat(()).take_while(|()| began.elapsed() < time).any(|()| ranks.clone().any(has_failed))
        };
        let mut speaks = !fails_within(GRACE / 10, 0..world.size());
        if speaks {
            let others = (0..world.size()).filter(|&rank| rank != world.rank());
            others.for_each(|rank| std::mem::forget(world.process_at_rank(rank).immediate_send(StaticScope, &0_u8)));
            speaks = !fails_within(GRACE, 0..world.rank());
        }
        if !speaks {
            std::thread::sleep(PATIENCE);
        }
        explain();
        world.abort(code)
    }
}
