//! The runs of one variable that each rank wants to write for itself: those that it owns, or will read.

use std::ops::Range;

use super::parts::{Key, Parts};
use crate::base::{VariableId, sort_by_key};
use crate::region::RangeSet;
use crate::view::Patch;

/// Sorted by start.
pub(super) struct Wants(Vec<Want>);

struct Want {
    offsets: Range<usize>,
    rank: usize,
    /// The furthest end of this and the earlier ones, for searching.
    furthest_end: usize,
}

impl Wants {
    #[inline]
    pub fn of(variable: VariableId, owners: &Parts, read: &Parts) -> Self {
        let mut all = Vec::new();
        let mut add = |rank, set: &RangeSet| {
            all.extend(set.runs().map(|offsets| Want { offsets, rank, furthest_end: 0 }))
        };
        for (rank, owned) in owners.of(variable) {
            add(rank, &owned.union(read.get(Key { variable, rank })));
        }
        for (rank, read) in read.of(variable) {
            if owners.get(Key { variable, rank }).is_empty() {
                add(rank, read);
            }
        }
        sort_by_key(&mut all, |want| want.offsets.start);
        let mut furthest_end = 0;
        for want in &mut all {
            furthest_end = furthest_end.max(want.offsets.end);
            want.furthest_end = furthest_end;
        }
        Self(all)
    }

    /// For each run that meets a patch, its rank and positions of the patch that hold all that they share.
    #[inline]
    pub fn in_patch(&self, patch: &Patch) -> Vec<(usize, Range<usize>)> {
        let bounds = patch.slab().bounds();
        let first = self.0.partition_point(|want| want.furthest_end <= bounds.start);
        let mut found = Vec::new();
        for want in self.0[first..].iter().take_while(|want| want.offsets.start < bounds.end) {
            if let Some(positions) = patch.positions_at(&want.offsets) {
                found.push((want.rank, positions));
            }
        }
        found
    }
}
