//! Strips: the tasks of a wavefront, in which each call lags behind those that it depends on.

use std::ops::Range;
use std::sync::Arc;

use crate::base::VariableId;
use crate::vertex::Window;

/// On each of its `ticks`, every leg in turn runs the units that are then due. In a wavefront with panels, a task
/// has one for each panel, and the group's `multiple` keeps them together.
#[derive(Clone, Debug)]
pub(crate) struct Strip {
    pub legs: Vec<Leg>,
    pub ticks: usize,
    /// In order of variable.
    pub windows: Vec<Window>,
    pub prefetches: Vec<Prefetch>,
}

impl Strip {
    /// How many legs run on an average tick, given the units that each call does on one, if it counts.
    pub fn calls_in_a_tick(&self, tick_units: impl Fn(usize) -> Option<usize>) -> usize {
        let ticks_of = |leg: &Leg| Some(leg.units.len().div_ceil(tick_units(leg.call)?));
        let busy: usize = self.legs.iter().filter_map(ticks_of).sum();
        (busy / self.ticks.max(1)).max(1)
    }
}

/// Some units of one of the group's calls.
#[derive(Clone, Debug)]
pub(crate) struct Leg {
    pub call: usize,
    pub units: Range<usize>,
    /// The unit that would be due on the first tick, were it one of `units`.
    pub front: isize,
}

impl Leg {
    /// Whatever the figures, these are among its `units`, which is all that the verifier goes by.
    #[inline(always)]
    pub fn due(&self, tick: usize, tick_units: usize) -> Range<usize> {
        let at = |tick: usize| {
            self.front.wrapping_add_unsigned(tick.wrapping_mul(tick_units)).max(0) as usize
        };
        at(tick).max(self.units.start)..at(tick + 1).min(self.units.end)
    }
}

/// Memory that the next block or tick is the first to touch. A share of it is asked for before each
/// call, so that loads overlap with arithmetic. A prefetch cannot fault, so this needs no verifying.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Prefetch {
    pub variable: VariableId,
    /// In bytes: where grain or tick zero begins, how much further each of the next does, how much of each is wanted, and a share.
    pub start: isize,
    pub stride: usize,
    pub len: usize,
    pub share: usize,
    /// Whether only calls that walk tiles have shares, and ask for them as they go.
    pub is_paced: bool,
}

/// What became of the attempt to run a phase's steps in a wavefront.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Blocking {
    /// It runs the scalar steps of the next phase ahead of time.
    Scalars,
    /// It does the work of so many phases, for so many turns of a loop.
    Wavefront {
        phases: usize,
        turns: usize,
        /// The points of a tile in each dimension, if it has panels.
        tile: Vec<usize>,
        /// The share of its work that is in seams, or is done more than once.
        surplus: f64,
    },
    /// It does what the strips of the phase before left between them.
    Seams,
    /// It runs the small steps that each turn of the wavefront before it left for later.
    Totals,
    /// It is not in a wavefront with the phase before.
    Apart(Refusal),
}

/// Why a loop takes one turn at a time.
#[derive(Clone, Debug)]
pub(crate) struct Unblocked {
    pub why: Refusal,
    /// Whether a wavefront in its body spans an inner loop's turns, or the steps on both sides of a swap.
    pub is_blocked_within: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Refusal {
    /// The data fit in the caches.
    Small,
    /// Steps use this variable at distances that are not constant.
    Irregular(Arc<str>),
    /// Strips would be mostly seams.
    Narrow,
    /// The data between the first call and the last would not fit in the cache.
    Deep,
    NoSaving,
    /// It would save traffic, but lose as much to seams and to short calls.
    Dear,
    TooManyCalls,
    /// This temporary would have to exist whole, though it need not without the wavefront.
    Unshrunk(Arc<str>),
    /// Each turn's totals would keep too many pieces.
    ManyResults,
    /// What the loop's body has. A `sync` comes with the op that added it, if one did.
    Sync(Option<Arc<str>>),
    Branch,
    LongLoop,
    /// A hint forbids it.
    Tuned,
}
