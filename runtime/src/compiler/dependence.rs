//! Which groups depend on one another, and whether they can then be cut alike.
//!
//! Nodes that conflict belong in one group, which runs them in program order. If every conflict in
//! a group is between ports with disjoint access maps and the same elements in the same order, then equal
//! fractions of its nodes touch the same elements. So 1024 rows of 8 and then their 8192 elements can be cut
//! into gcd(1024, 8192) grains. After any other conflict the group is one indivisible grain.

use std::collections::HashMap;

use super::port::Port;
use crate::base::arithmetic::{gcd, lcm};
use crate::base::{Result, sort_by_key};
use crate::graph::Variables;
use crate::machine::tuning::fusion_budget;
use crate::region::{Access, StridedSet, conflicts_within};
use crate::view::{Layout, RowShape};

/// One port of some node in a group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Use {
    pub group: usize,
    footprint: usize,
    is_disjoint: bool,
    writes: bool,
}

impl Use {
    pub fn in_group(self, group: usize) -> Self {
        Self { group, ..self }
    }
}

/// Leaves each use once, in order of group.
pub(super) fn drop_repeats(uses: &mut Vec<Use>) {
    sort_by_key(uses, |used| {
        4 * used.footprint + 2 * usize::from(used.is_disjoint) + usize::from(used.writes)
    });
    sort_by_key(uses, |used| used.group);
    uses.dedup();
}

/// Two groups, one of which writes an element that the other uses.
pub(super) struct Conflict {
    pub groups: [usize; 2],
    pub is_cut_alike: bool,
    /// Its number among those of all the variables.
    pub element: usize,
}

/// Numbers the distinct ways in which ports lay out elements.
#[derive(Default)]
pub(super) struct Footprints {
    /// Even rows are cut at the same fractions as a slice is; ragged ones are not.
    numbers: HashMap<(Layout, Option<RowShape>), usize>,
    elements: Vec<Vec<StridedSet>>,
}

impl Footprints {
    pub fn use_of(&mut self, group: usize, port: &Port, variables: &Variables) -> Use {
        let layout = without_inner_repeats(port.layout());
        let ragged = port.operand().rows.clone().filter(|rows| matches!(rows, RowShape::Ragged(_)));
        let new = self.elements.len();
        let footprint = *self.numbers.entry((layout.clone(), ragged)).or_insert(new);
        if footprint == new {
            self.elements.push(variables.elements(&layout).collect());
        }
        Use { group, footprint, is_disjoint: port.access.is_disjoint(), writes: port.writes() }
    }

    /// Visits enough conflicts to connect all the groups that have any. It fails if that would take too long.
    pub fn conflicts(&self, uses: &[Use], visit: &mut dyn FnMut(Conflict)) -> Result<()> {
        let mut accesses = Vec::new();
        for used in uses {
            for set in &self.elements[used.footprint] {
                accesses.push(Access { set, writes: used.writes, tag: used });
            }
        }
        conflicts_within(fusion_budget(accesses.len()), accesses, |a, b, elements| {
            let is_cut_alike = a.is_disjoint && b.is_disjoint && a.footprint == b.footprint;
            visit(Conflict { groups: [a.group, b.group], is_cut_alike, element: elements.start });
            Ok(())
        })
    }
}

/// A view that repeats each element in a run, as a broadcast along rows does, meets the same elements in
/// each fraction as the view without the repeats, wherever that one can be cut.
fn without_inner_repeats(layout: &Layout) -> Layout {
    if let Some(patch) = layout.single()
        && let Some(run) = patch.axes.last()
        && (run.step == 1 && run.stride == 0)
        && let Ok(firsts) = layout.select(run.len, 0..1, layout.len() / run.len)
    {
        return firsts;
    }
    layout.clone()
}

/// How finely a group can be cut, and what it costs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Granularity {
    pub grains: usize,
    /// Cuts fall on multiples of this many grains.
    pub multiple: usize,
    pub cost: usize,
}

impl Granularity {
    /// The cost of its largest part that cannot be cut.
    pub fn least_cost(&self) -> usize {
        (self.cost as u128 * self.multiple as u128).div_ceil(self.grains as u128) as usize
    }

    /// Its `multiple`, were it cut into fewer and larger `grains`.
    fn multiple_in(&self, grains: usize) -> usize {
        debug_assert!(self.grains.is_multiple_of(grains));
        self.multiple / gcd(self.multiple, self.grains / grains)
    }
}

/// Union-find over groups. A root's granularity is that of its whole set.
pub(super) struct Merger {
    parents: Vec<usize>,
    granularities: Vec<Granularity>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Merged {
    pub groups: Vec<Granularity>,
    /// For each old group, the new one that holds it.
    pub numbers: Vec<usize>,
}

impl Merger {
    pub fn new(granularities: Vec<Granularity>) -> Self {
        Self { parents: (0..granularities.len()).collect(), granularities }
    }

    fn root(&mut self, mut group: usize) -> usize {
        while self.parents[group] != group {
            self.parents[group] = self.parents[self.parents[group]];
            group = self.parents[group];
        }
        group
    }

    pub fn merge(&mut self, groups: [usize; 2], is_cut_alike: bool) {
        let [a, b] = groups.map(|group| self.root(group));
        let root = a.min(b);
        let other = a.max(b);
        let kept = self.granularities[root];
        let added = self.granularities[other];
        let grains = if is_cut_alike { gcd(kept.grains, added.grains) } else { 1 };
        let multiple = lcm(kept.multiple_in(grains), added.multiple_in(grains)).min(grains);
        let cost = if root == other { kept.cost } else { kept.cost.saturating_add(added.cost) };
        self.granularities[root] = Granularity { grains, multiple, cost };
        self.parents[other] = root;
    }

    pub fn finish(mut self) -> Merged {
        let mut merged = Merged { groups: Vec::new(), numbers: Vec::new() };
        for group in 0..self.parents.len() {
            let root = self.root(group);
            if root == group {
                merged.numbers.push(merged.groups.len());
                merged.groups.push(self.granularities[group]);
            } else {
                merged.numbers.push(merged.numbers[root]);
            }
        }
        merged
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_groups_keep_the_cuts_that_they_share() {
        let group = |grains, cost| Granularity { grains, multiple: 1, cost };
        let mut merger = Merger::new([1024, 6, 8192, 9, 5].map(|grains| group(grains, 10)).into());
        merger.merge([2, 0], true);
        merger.merge([1, 3], false);
        let groups = vec![group(1024, 20), group(1, 20), group(5, 10)];
        assert_eq!(merger.finish(), Merged { groups, numbers: vec![0, 1, 0, 1, 2] });
    }
}
