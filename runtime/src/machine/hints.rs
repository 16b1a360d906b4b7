//! The few choices of a plan that are worth measuring, as departures from what `tuning` would choose.

use std::ops::RangeInclusive;

/// A choice. A step of a size doubles or halves it. For the others, -1 is never and 1 is wherever it can be done.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Knob {
    Wavefronts,
    Threads,
    Tick,
    Depth,
    Panels,
    Block,
    Streaming,
    Prefetching,
}

impl Knob {
    /// Those that matter most come first.
    pub const ALL: [Self; 8] = [
        Self::Wavefronts,
        Self::Threads,
        Self::Tick,
        Self::Depth,
        Self::Panels,
        Self::Block,
        Self::Streaming,
        Self::Prefetching,
    ];

    /// Users keep these names, in the text of a `Tuning`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wavefronts => "wavefronts",
            Self::Threads => "threads",
            Self::Tick => "tick",
            Self::Depth => "depth",
            Self::Panels => "panels",
            Self::Block => "block",
            Self::Streaming => "streaming",
            Self::Prefetching => "prefetching",
        }
    }

    pub fn steps(self) -> RangeInclusive<i8> {
        match self {
            Self::Wavefronts | Self::Panels | Self::Streaming => -1..=1,
            Self::Prefetching => -1..=0,
            Self::Threads => -10..=0,
            Self::Tick | Self::Depth => -3..=3,
            Self::Block => -2..=6,
        }
    }
}

/// A step for each knob. All are zero by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Hints([i8; Knob::ALL.len()]);

impl Hints {
    pub fn step(self, knob: Knob) -> i8 {
        self.0[knob as usize]
    }

    /// Nothing, if the knob has no such step.
    pub fn with(mut self, knob: Knob, step: i8) -> Option<Self> {
        self.0[knob as usize] = step;
        knob.steps().contains(&step).then_some(self)
    }

    pub fn scaled(self, knob: Knob, size: usize) -> usize {
        match self.step(knob) {
            step @ 0.. => size.saturating_mul(1 << step),
            step => (size >> -step).max(1),
        }
    }

    pub fn forbids(self, knob: Knob) -> bool {
        self.step(knob) < 0
    }

    pub fn urges(self, knob: Knob) -> bool {
        self.step(knob) > 0
    }
}
