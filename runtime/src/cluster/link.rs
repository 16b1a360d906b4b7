//! What ranks say to one another, over any transport.
//!
//! Whatever they do together begins with an *agreement*: one reduction that tells each of them whether
//! any has failed, has left, or is about to do something else. So no rank waits for a message that is
//! never sent.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, MutexGuard, OnceLock, TryLockError};

use super::Transport;
use crate::base::{Error, ErrorKind, Result};

/// MPI counts bytes in an `int`.
const LONGEST_MESSAGE: usize = 1 << 30;
/// What a rank that has nothing to say puts into a minimum.
const SILENT: i64 = i64::MAX;

#[derive(Debug)]
pub(crate) struct Link {
    transport: Box<dyn Transport>,
    /// A rank that has left. Nothing can be agreed after that.
    left: OnceLock<i64>,
    in_use: Mutex<()>,
}

/// It is equal on ranks that run the same build.
pub(crate) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Link {
    pub fn new(transport: Box<dyn Transport>) -> Self {
        Self { transport, left: OnceLock::new(), in_use: Mutex::new(()) }
    }

    pub fn rank(&self) -> usize {
        self.transport.rank()
    }

    pub fn ranks(&self) -> usize {
        self.transport.ranks()
    }

    /// Whoever speaks to the other ranks holds this meanwhile, or two conversations would be mixed up.
    pub fn reserve(&self) -> Result<MutexGuard<'_, ()>> {
        self.in_use.try_lock().or_else(|error| match error {
            TryLockError::Poisoned(guard) => Ok(guard.into_inner()),
            TryLockError::WouldBlock => Err(Error::new(
                ErrorKind::Cluster,
                "another engine is using the cluster\n\
                 help: compile, run and read one at a time, or give each thread a cluster of its own",
            )),
        })
    }

    /// Each rank brings a digest of what it is about to do, or its error. All return the error of the lowest
    /// rank that has one, or else `difference` if the digests are not all equal.
    pub fn agree(&self, outcome: Result<u64>, difference: &str) -> Result<()> {
        let mut words = match outcome {
            Ok(digest) => [SILENT, SILENT, digest as i64, !digest as i64],
            Err(_) => [SILENT, self.rank() as i64, SILENT, SILENT],
        };
        match self.left.get() {
            Some(&left) => words[0] = left,
            None => self.transport.minimum(&mut words)?,
        }
        match words {
            [SILENT, SILENT, least, not_greatest] if least == !not_greatest => Ok(()),
            [SILENT, SILENT, ..] => Err(Error::new(ErrorKind::Cluster, difference)),
            [SILENT, failed, ..] => {
                Err(self.spread(outcome.err().filter(|_| failed == self.rank() as i64))?)
            }
            [left, ..] => {
                let left = self.left.get_or_init(|| left);
                let help = "every rank must compile, run and read alike, and in the same order";
                Err(Error::new(
                    ErrorKind::Cluster,
                    format!("rank {left} has left the cluster\nhelp: {help}"),
                ))
            }
        }
    }

    /// Gives every rank the error that just one of them brings.
    fn spread(&self, error: Option<Error>) -> Result<Error> {
        let text = error.as_ref().map(Error::to_string).unwrap_or_default();
        let mut head = error.map_or([SILENT; 2], |error| [error.kind() as i64, text.len() as i64]);
        self.transport.minimum(&mut head)?;
        let mut words: Vec<i64> = text.bytes().map(i64::from).collect();
        words.resize(head[1] as usize, SILENT);
        self.transport.minimum(&mut words)?;
        let bytes: Vec<u8> = words.into_iter().map(|word| word as u8).collect();
        Ok(Error::new(ErrorKind::ALL[head[0] as usize], String::from_utf8_lossy(&bytes)))
    }

    /// As [`Transport::exchange`], for messages of any length. Unless `is_sound`, it sends empty ones in
    /// their place, which tell the others that some rank has failed.
    pub fn exchange<'a>(
        &self,
        sends: impl Iterator<Item = (usize, &'a [u8])>,
        receives: impl Iterator<Item = (usize, &'a mut [u8])>,
        is_sound: bool,
    ) -> Result<bool> {
        let sends = sends.flat_map(|(rank, bytes)| {
            bytes.chunks(LONGEST_MESSAGE).map(move |part| (rank, if is_sound { part } else { &[] }))
        });
        let receives = receives.flat_map(|(rank, room)| {
            room.chunks_mut(LONGEST_MESSAGE).map(move |part| (rank, part))
        });
        self.transport.exchange(&Vec::from_iter(sends), &mut Vec::from_iter(receives))
    }
}

impl Drop for Link {
    /// Leaving takes this rank's place in the others' next agreement, unless they leave too.
    fn drop(&mut self) {
        if self.left.get().is_none() && !std::thread::panicking() {
            self.transport.leave([self.rank() as i64, SILENT, SILENT, SILENT]);
        }
    }
}
