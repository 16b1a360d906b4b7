//! A cluster whose ranks are threads, for tests. They share nothing but their messages.
//!
//! All of it is `inline`, so that only the programs that use it compile it.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::{Link, Transport};
use crate::base::element::{as_bytes, as_bytes_mut};
use crate::base::{Error, ErrorKind, Result};

/// The messages from one rank to another. `mpsc` would add half a second to every clean build.
#[derive(Debug, Default)]
struct Channel {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct Queue {
    messages: VecDeque<Vec<u8>>,
    /// Whether the rank at either end has gone.
    is_closed: bool,
}

impl Channel {
    #[inline]
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn send(&self, message: Vec<u8>) -> Option<()> {
        let mut queue = self.queue();
        if queue.is_closed {
            return None;
        }
        queue.messages.push_back(message);
        self.changed.notify_one();
        Some(())
    }

    /// What was sent before the channel closed still arrives.
    #[inline]
    fn receive(&self) -> Option<Vec<u8>> {
        let mut queue = self.queue();
        while queue.messages.is_empty() && !queue.is_closed {
            queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
        }
        queue.messages.pop_front()
    }

    #[inline]
    fn close(&self) {
        self.queue().is_closed = true;
        self.changed.notify_all();
    }
}

#[derive(Debug)]
struct Channels {
    rank: usize,
    ranks: usize,
    /// One for each pair of ranks, by sender and then by receiver.
    all: Arc<Vec<Channel>>,
}

impl Channels {
    #[inline]
    fn between(&self, from: usize, to: usize) -> &Channel {
        &self.all[from * self.ranks..][..self.ranks][to]
    }
}

impl Drop for Channels {
    #[inline]
    fn drop(&mut self) {
        for other in 0..self.ranks {
            self.between(self.rank, other).close();
            self.between(other, self.rank).close();
        }
    }
}

#[inline]
fn links(ranks: usize) -> Vec<Link> {
    let mut all = Vec::new();
    all.resize_with(ranks * ranks, Channel::default);
    let all = Arc::new(all);
    let mut links = Vec::new();
    for rank in 0..ranks {
        links.push(Link::new(Box::new(Channels { rank, ranks, all: all.clone() })));
    }
    links
}

/// Calls `run` on a thread for each rank, and returns what each gave. A panic is passed on.
#[inline]
pub(crate) fn on_threads<R: Send>(ranks: usize, run: impl Fn(Link) -> R + Sync) -> Vec<R> {
    let run = &run;
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for link in links(ranks) {
            threads.push(scope.spawn(move || run(link)));
        }
        let mut results = Vec::new();
        for thread in threads {
            results.push(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}

impl Transport for Channels {
    #[inline]
    fn rank(&self) -> usize {
        self.rank
    }

    #[inline]
    fn ranks(&self) -> usize {
        self.ranks
    }

    #[inline]
    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
    ) -> Result<bool> {
        let died = |rank: usize| Error::new(ErrorKind::Cluster, format!("rank {rank} has died"));
        for &(rank, bytes) in sends {
            self.between(self.rank, rank).send(bytes.to_vec()).ok_or_else(|| died(rank))?;
        }
        let mut are_full = true;
        for (rank, room) in receives {
            let bytes = self.between(*rank, self.rank).receive().ok_or_else(|| died(*rank))?;
            room[..bytes.len()].copy_from_slice(&bytes);
            are_full &= bytes.len() == room.len();
        }
        Ok(are_full)
    }

    #[inline]
    fn minimum(&self, words: &mut [i64]) -> Result<()> {
        let mut all = vec![words.to_vec(); self.ranks()];
        let sends: Vec<_> = (0..self.ranks()).map(|rank| (rank, as_bytes(words))).collect();
        let mut receives: Vec<_> =
            all.iter_mut().map(|words| as_bytes_mut(words)).enumerate().collect();
        self.exchange(&sends, &mut receives)?;
        for theirs in all {
            words.iter_mut().zip(theirs).for_each(|(word, their)| *word = their.min(*word));
        }
        Ok(())
    }
}
