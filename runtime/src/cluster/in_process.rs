//! A cluster whose ranks are threads, for tests. They share nothing but their messages.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, PoisonError};

use super::{Link, Transport};
use crate::base::element::{as_bytes, as_bytes_mut};
use crate::base::{Error, ErrorKind, Result};

#[derive(Debug)]
struct Channels {
    rank: usize,
    to: Vec<Sender<Vec<u8>>>,
    from: Mutex<Vec<Receiver<Vec<u8>>>>,
}

/// Calls `run` on a thread for each rank, and returns what each gave. A panic is passed on.
pub(crate) fn on_threads<R: Send>(ranks: usize, run: impl Fn(Link) -> R + Sync) -> Vec<R> {
    let mut senders = vec![Vec::new(); ranks];
    let mut receiver = |from: usize| {
        let (sender, receiver) = channel();
        senders[from].push(sender);
        receiver
    };
    let receivers: Vec<Vec<_>> =
        (0..ranks).map(|_| (0..ranks).map(&mut receiver).collect()).collect();
    std::thread::scope(|scope| {
        let start = |(rank, (to, from))| {
            let (link, run) =
                (Link::new(Box::new(Channels { rank, to, from: Mutex::new(from) })), &run);
            scope.spawn(move || run(link))
        };
        let threads: Vec<_> = senders.into_iter().zip(receivers).enumerate().map(start).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

impl Transport for Channels {
    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        self.to.len()
    }

    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
    ) -> Result<bool> {
        let died = |rank: usize| Error::new(ErrorKind::Cluster, format!("rank {rank} has died"));
        sends.iter().try_for_each(|&(rank, bytes)| {
            self.to[rank].send(bytes.to_vec()).map_err(|_| died(rank))
        })?;
        let from = self.from.lock().unwrap_or_else(PoisonError::into_inner);
        receives.iter_mut().try_fold(true, |are_full, (rank, room)| {
            let bytes = from[*rank].recv().map_err(|_| died(*rank))?;
            room[..bytes.len()].copy_from_slice(&bytes);
            Ok(are_full && bytes.len() == room.len())
        })
    }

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
