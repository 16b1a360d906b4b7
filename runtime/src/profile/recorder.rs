//! What one thread measures during runs. Nothing here allocates once it is made.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::compiler::{Node, Port};

/// Spans kept for all of the threads together, and the fewest for each.
const SPANS: usize = 1 << 15;
const FEWEST_SPANS: usize = 1 << 9;

/// One thread's measurements. Each of `call`, `task` and `phase` is called as that thing ends.
#[derive(Debug)]
pub(crate) struct Recorder {
    /// For each label, its calls and their bytes.
    pub(super) calls: Vec<(Total, u64)>,
    pub(super) tasks: Lane,
    /// Used on the leader only.
    pub(super) phases: Lane,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Total {
    pub count: u64,
    pub time: Duration,
}

/// Exact totals for each phase, and as many of the earliest spans as there is room for.
#[derive(Debug, Default)]
pub(super) struct Lane {
    pub totals: Vec<Total>,
    pub spans: Vec<(usize, Range<Instant>)>,
    /// When the first span that found no room began.
    pub full_at: Option<Instant>,
}

impl Total {
    fn add(&mut self, time: Duration) {
        self.count += 1;
        self.time += time;
    }
}

impl Lane {
    fn new(phases: usize, spans: usize) -> Self {
        let (totals, spans) = (vec![Total::default(); phases], Vec::with_capacity(spans));
        Self { totals, spans, full_at: None }
    }

    fn record(&mut self, phase: usize, started: Instant) {
        let ended = Instant::now();
        self.totals[phase].add(ended - started);
        if self.spans.len() < self.spans.capacity() {
            self.spans.push((phase, started..ended));
        } else {
            self.full_at.get_or_insert(started);
        }
    }

    fn clear(&mut self) {
        self.totals.fill(Total::default());
        self.spans.clear();
        self.full_at = None;
    }
}

impl Recorder {
    pub(super) fn new(labels: usize, phases: usize, threads: usize, leads: bool) -> Self {
        let lane = || Lane::new(phases, (SPANS / threads).max(FEWEST_SPANS));
        Self {
            calls: vec![Default::default(); labels],
            tasks: lane(),
            phases: if leads { lane() } else { Lane::default() },
        }
    }

    pub(super) fn clear(&mut self) {
        self.calls.fill(Default::default());
        self.tasks.clear();
        self.phases.clear();
    }

    #[inline(never)]
    pub fn call(&mut self, node: &Node, units: Range<usize>, started: Instant) {
        let (total, bytes) = &mut self.calls[node.label.index];
        total.add(started.elapsed());
        *bytes = bytes.saturating_add(traffic(node, units) as u64);
    }

    pub fn task(&mut self, phase: usize, started: Instant) {
        self.tasks.record(phase, started);
    }

    /// On the leader only: a whole phase, barrier included.
    pub fn phase(&mut self, phase: usize, started: Instant) {
        self.phases.record(phase, started);
    }
}

/// The bytes that a call reads plus those that it writes.
///
/// The fields that are not split count with the first unit alone, so that cutting changes nothing,
/// and for no more than the split ones, since a look-up reads only part of its table.
fn traffic(node: &Node, units: Range<usize>) -> usize {
    let moved = |port: &Port, elements: usize| {
        let passes = usize::from(port.direction.reads()) + usize::from(port.direction.writes());
        elements * port.element.size * passes
    };
    let ports = |split| node.ports().filter(move |port| port.split == split);
    let split = ports(true).map(|port| moved(port, port.operand.positions(units.clone()).len()));
    let whole = ports(false).filter(|_| units.start == 0);
    let whole = whole.map(|port| moved(port, port.operand.layout.len()));
    let most = if units.start == 0 && ports(true).next().is_some() {
        node.bytes(true)
    } else {
        usize::MAX
    };
    split.fold(whole.fold(0, usize::saturating_add).min(most), usize::saturating_add)
}
