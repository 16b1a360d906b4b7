//! Where a run's time goes.

use std::ops::Range;
use std::time::Instant;

use crate::compiler::Node;

/// One thread's measurements. Each method is called as the thing that it names ends.
#[derive(Debug)]
pub(crate) struct Recorder;

impl Recorder {
    pub fn call(&mut self, _node: &Node, _units: Range<usize>, _started: Instant) {}
    pub fn task(&mut self, _phase: usize, _started: Instant) {}
    /// On the leader only: a whole phase, barrier included.
    pub fn phase(&mut self, _phase: usize, _started: Instant) {}
}
