//! Programs against hand-written MPI, on ranks of one thread. `scripts/mpi bench` starts the jobs.

mod conjugate_gradient;
mod heat;
#[path = "../../../benches/suite/peer.rs"]
#[expect(dead_code, reason = "only its huge pages are wanted")]
mod peer;

use std::ops::Range;
use std::time::Instant;

use tilewright::Result;
use tilewright_mpi::Cluster;
use tilewright_mpi::mpi::{self, topology::SimpleCommunicator, traits::*};

const ROUNDS: usize = 15;

/// A rank's even share of `len`.
fn share(len: usize, rank: i32, ranks: i32) -> Range<usize> {
    len * rank as usize / ranks as usize..len * (rank as usize + 1) / ranks as usize
}

/// Sends the ends of the inside of `data` to the neighbours, and fills its `halo` at each end from theirs.
fn exchange_halos<T: Equivalence>(world: &SimpleCommunicator, data: &mut [T], halo: usize) {
    let (before, rest) = data.split_at_mut(halo);
    let (inside, after) = rest.split_at_mut(rest.len() - halo);
    let ends = [(-1, &inside[..halo], before), (1, &inside[inside.len() - halo..], after)];
    mpi::request::scope(|scope| {
        let mut waits = Vec::new();
        for (way, sent, room) in ends {
            if (0..world.size()).contains(&(world.rank() + way)) {
                let neighbour = world.process_at_rank(world.rank() + way);
                waits.push(neighbour.immediate_receive_into(scope, room));
                waits.push(neighbour.immediate_send(scope, sent));
            }
        }
        waits.into_iter().for_each(|request| request.wait_without_status());
    });
}

/// Times ours and its peers in turn, and prints the medians.
fn race(world: &SimpleCommunicator, case: &str, entrants: &mut [(&str, &mut dyn FnMut())]) {
    let mut times = vec![Vec::new(); entrants.len()];
    for _ in 0..ROUNDS {
        for ((_, run), times) in entrants.iter_mut().zip(&mut times) {
            world.barrier();
            let started = Instant::now();
            run();
            world.barrier();
            times.push(started.elapsed());
        }
    }
    times.iter_mut().for_each(|times| times.sort());
    for ((peer, _), theirs) in entrants.iter().zip(&times).skip(1).filter(|_| world.rank() == 0) {
        let (ours, theirs) = (times[0][ROUNDS / 2], theirs[ROUNDS / 2]);
        println!("{case}: {ours:.1?}; {peer}: {theirs:.1?}; {:.2}x", theirs.div_duration_f64(ours));
    }
}

fn main() -> Result<()> {
    let (cluster, world) = (Cluster::init()?, SimpleCommunicator::world());
    let options = cluster.options().threads(1);
    if std::env::args().any(|word| word == "memory") {
        return heat::memory(&cluster, options);
    }
    heat::speed(&world, options.clone())?;
    conjugate_gradient::speed(&world, options)
}
