//! A field along one dimension: which of its indices go with which points, and which of those its view holds.

use std::ops::Range;

use super::Reach;
use crate::base::arithmetic::intersection;
use crate::vertex::{AccessMap, Direction, Steps};
use crate::view::Extent;

/// Point `p` touches the indices within `reach` of `step * p`. Soundness rests on these being the field's own.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    pub step: isize,
    pub reach: Reach,
}

impl Footprint {
    pub const ONE: Self = Self { step: 1, reach: [0, 0] };

    /// From the first index that some points touch to just past the last.
    #[inline]
    pub fn of(self, points: &Range<isize>) -> Range<isize> {
        points.start * self.step + self.reach[0]..(points.end - 1) * self.step + self.reach[1] + 1
    }

    /// The points that touch only these indices.
    pub fn within(self, indices: &Range<isize>) -> Range<isize> {
        let end = (indices.end - 1 - self.reach[1]).div_euclid(self.step) + 1;
        -(self.reach[0] - indices.start).div_euclid(self.step)..end
    }

    /// By how many indices those of neighbouring points overlap.
    pub fn overlap(self) -> usize {
        (self.step..self.reach[1] - self.reach[0] + 1).len()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Course {
    pub(super) footprint: Footprint,
    /// The grid's own dimension, if it has one for this.
    pub own_dim: Option<usize>,
    pub extent: Extent,
    pub is_broadcast: bool,
    /// The indices that the field's view holds.
    pub held: Range<isize>,
    /// Whether a call sees only the indices that its own points touch.
    pub(super) is_split: bool,
    /// Whether the view has its border too, as entries of its own.
    pub(super) is_padded: bool,
    /// The indices whose elements lie in the view as they are to be read.
    pub(super) plain: Range<isize>,
}

impl Course {
    /// That of an input, if `is_split`, has its border in the view.
    pub(super) fn read(
        extent: Extent,
        footprint: Footprint,
        points: &Range<isize>,
        is_split: bool,
    ) -> Self {
        let needed = footprint.of(points);
        let held = if is_split { needed.clone() } else { extent.sources(&needed) };
        let mut plain = extent.readable.clone();
        let is_in_view = |side: usize| {
            is_split && extent.edges[side].as_ref().is_some_and(|edge| edge.map.is_none())
        };
        if is_in_view(0) {
            plain.start = needed.start;
        }
        if is_in_view(1) {
            plain.end = needed.end;
        }
        Self {
            footprint,
            own_dim: None,
            extent,
            is_broadcast: false,
            held,
            is_split,
            is_padded: is_split,
            plain,
        }
    }

    /// It holds just its own indices. Where a block hangs over, it reads as clamped.
    pub(super) fn written(mut extent: Extent, footprint: Footprint, is_split: bool) -> Self {
        extent.readable = extent.own.clone();
        extent.edges = [None, None];
        extent.clamp_open_edges();
        let [held, plain] = [extent.own.clone(), extent.own.clone()];
        Self {
            footprint,
            own_dim: None,
            extent,
            is_broadcast: false,
            held,
            is_split,
            is_padded: false,
            plain,
        }
    }

    pub(super) fn broadcast(extent: Extent, footprint: Footprint) -> Self {
        let [held, plain] = [extent.own.clone(), extent.own.clone()];
        Self {
            footprint,
            own_dim: None,
            extent,
            is_broadcast: true,
            held,
            is_split: false,
            is_padded: false,
            plain,
        }
    }

    /// The indices that some points use. What a written block has over an edge is not among them.
    pub(super) fn touched(&self, points: &Range<isize>, direction: Direction) -> Range<isize> {
        let all = self.footprint.of(points);
        if direction.writes() { intersection(&all, &self.held) } else { all }
    }

    /// The points that touch nothing beyond an edge.
    pub(super) fn interior(&self) -> Range<isize> {
        self.footprint.within(&self.extent.readable)
    }

    /// How the units go through the planes, in the dimension that is cut.
    pub(super) fn access(&self, points: &Range<isize>) -> AccessMap {
        let (step, reach) = (self.footprint.step as usize, self.footprint.overlap());
        if !self.is_split {
            return AccessMap::Whole;
        } else if step == 1 {
            return AccessMap::with_reach(reach);
        }
        let skip = (self.footprint.of(points).start..self.held.start).len();
        let is_exact = reach == 0 && self.held.len() == points.len() * step;
        AccessMap::Stepped(Steps { step, skip, reach, is_exact })
    }
}
