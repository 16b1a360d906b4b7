//! What one thread measures during runs. Nothing here allocates once it is made.

use std::ops::Range;
use std::time::{Duration, Instant};

use index_vec::{IndexVec, index_vec};

use crate::base::{LabelId, PhaseId};
use crate::plan::{Call, TensorField};
use crate::vertex::Binding;

/// Spans kept for all of the threads together, and the fewest for each.
const SPANS: usize = 1 << 15;
const FEWEST_SPANS: usize = 1 << 9;

/// One thread's measurements. Each of `call`, `task` and `phase` is called as that thing ends.
#[derive(Debug)]
pub(crate) struct Recorder {
    /// For each label, its calls and their bytes.
    pub(crate) calls: IndexVec<LabelId, (Total, u64)>,
    pub(crate) tasks: Lane,
    /// Used on the leader only.
    pub(crate) phases: Lane,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Total {
    pub count: u64,
    pub time: Duration,
}

/// Exact totals for each phase, and as many of the earliest spans as there is room for.
#[derive(Debug, Default)]
pub(crate) struct Lane {
    pub totals: IndexVec<PhaseId, Total>,
    pub spans: Vec<(PhaseId, Range<Instant>)>,
    /// When the first span that found no room began.
    pub full_at: Option<Instant>,
}

impl Total {
    pub(super) fn add(&mut self, time: Duration) {
        self.count += 1;
        self.time += time;
    }
}

impl Lane {
    fn new(phases: usize, spans: usize) -> Self {
        let (totals, spans) = (index_vec![Total::default(); phases], Vec::with_capacity(spans));
        Self { totals, spans, full_at: None }
    }

    fn record(&mut self, phase: PhaseId, started: Instant) {
        let ended = Instant::now();
        self.totals[phase].add(ended - started);
        if self.spans.len() < self.spans.capacity() {
            self.spans.push((phase, started..ended));
        } else {
            self.full_at.get_or_insert(started);
        }
    }

    fn clear(&mut self) {
        self.totals.raw.fill(Total::default());
        self.spans.clear();
        self.full_at = None;
    }
}

impl Recorder {
    pub(crate) fn new(labels: usize, phases: usize, threads: usize, leads: bool) -> Self {
        let lane = || Lane::new(phases, (SPANS / threads).max(FEWEST_SPANS));
        Self {
            calls: index_vec![Default::default(); labels],
            tasks: lane(),
            phases: if leads { lane() } else { Lane::default() },
        }
    }

    pub(crate) fn clear(&mut self) {
        self.calls.raw.fill(Default::default());
        self.tasks.clear();
        self.phases.clear();
    }

    #[inline(never)]
    pub fn call(&mut self, call: &Call, units: Range<usize>, started: Instant) {
        let (total, bytes) = &mut self.calls[call.origin.label.id];
        total.add(started.elapsed());
        *bytes = bytes.saturating_add(traffic(call, units) as u64);
    }

    pub fn task(&mut self, phase: PhaseId, started: Instant) {
        self.tasks.record(phase, started);
    }

    /// On the leader only: a whole phase, barrier included.
    pub fn phase(&mut self, phase: PhaseId, started: Instant) {
        self.phases.record(phase, started);
    }
}

/// The bytes that a call reads plus those that it writes.
///
/// The fields that are not split count with the first unit alone, so that cutting changes nothing,
/// and for no more than the split ones, since a look-up reads only part of its table.
fn traffic(call: &Call, units: Range<usize>) -> usize {
    let moved = |split: bool| {
        let bytes = |(field, binding): (TensorField, &Binding)| {
            let passes =
                usize::from(field.direction.reads()) + usize::from(field.direction.writes());
            binding.elements(split.then(|| units.clone())) * field.element.size * passes
        };
        let fields = call.tensors().filter(|(_, binding)| binding.is_split() == split);
        fields.map(bytes).fold(0, usize::saturating_add)
    };
    let whole = match units.start {
        0 if call.bindings.iter().any(Binding::is_split) => moved(false).min(call.split_bytes()),
        0 => moved(false),
        _ => 0,
    };
    moved(true).saturating_add(whole)
}
