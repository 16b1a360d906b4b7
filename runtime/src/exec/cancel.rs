//! Stopping a run: because a task has failed, or from outside.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::pool::Padded;
use crate::base::{Error, ErrorKind, Result};

const FAILED: u8 = 1;
const CANCELLED: u8 = 2;
/// `tune` is out of time.
const EXPIRED: u8 = 4;

/// Cancels an engine's run from another thread. Get one from
/// [`Engine::cancel_handle`](crate::Engine::cancel_handle).
#[derive(Clone, Debug)]
pub struct CancelHandle(Arc<Padded<AtomicU8>>);

impl CancelHandle {
    /// Makes the run that is in progress return [`ErrorKind::Cancelled`], as soon as its vertices'
    /// current calls have returned. If no run takes note of it, the next one does.
    pub fn cancel(&self) {
        self.0.0.fetch_or(CANCELLED, Relaxed);
    }

    /// Withdraws a cancellation that no run has taken note of, such as a timeout that came too late.
    pub fn reset(&self) {
        self.0.0.fetch_and(!CANCELLED, Relaxed);
    }

    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// Whether to go on. After another task's failure there is no need, and no error to add.
    #[inline(always)]
    pub(super) fn may_go_on(&self) -> Result<bool> {
        match self.0.0.load(Relaxed) {
            0 => Ok(true),
            flags if flags & FAILED == 0 => Err(cancelled()),
            _ => Ok(false),
        }
    }

    pub(super) fn fail(&self) {
        self.0.0.fetch_or(FAILED, Relaxed);
    }

    pub(super) fn expire(&self) {
        self.0.0.fetch_or(EXPIRED, Relaxed);
    }

    pub(super) fn has_expired(&self) -> bool {
        self.0.0.load(Relaxed) & EXPIRED != 0
    }

    pub(super) fn renew(&self) {
        self.0.0.fetch_and(!EXPIRED, Relaxed);
    }

    /// Gets ready for the run after one that ended with this error.
    pub(super) fn recover(&self, error: &Error) {
        let is_noted = error.kind() == ErrorKind::Cancelled && !self.has_expired();
        let noted = if is_noted { FAILED | CANCELLED } else { FAILED };
        self.0.0.fetch_and(!noted, Relaxed);
    }
}

#[cold]
fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "the run was cancelled")
}
