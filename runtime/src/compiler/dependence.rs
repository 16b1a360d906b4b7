//! Which nodes depend on one another, and whether they can then be cut alike.
//!
//! Nodes that conflict belong in one group, which runs them in program order. If every conflict in
//! a group is between split fields with the same elements in the same order, then equal fractions
//! of its nodes touch the same elements. So 1024 rows of 8 and then their 8192 elements can be cut
//! into gcd(1024, 8192) grains. After any other conflict the group is one indivisible grain.

use std::collections::HashMap;

use super::node::Port;
use crate::base::Result;
use crate::base::arithmetic::{gcd, lcm};
use crate::graph::Variables;
use crate::machine::tuning::fusion_budget;
use crate::region::{Access, StridedSet, conflicts_within};
use crate::view::{Layout, RowShape};

/// One field of some node in a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Use {
    pub group: usize,
    footprint: usize,
    split: bool,
    writes: bool,
}

impl Use {
    pub fn in_group(self, group: usize) -> Self {
        Self { group, ..self }
    }
}

/// Numbers the distinct ways in which fields lay out elements.
#[derive(Default)]
pub(super) struct Footprints {
    /// Even rows are cut at the same fractions as a slice is; ragged ones are not.
    numbers: HashMap<(Layout, Option<RowShape>), usize>,
    elements: Vec<Vec<StridedSet>>,
}

impl Footprints {
    pub fn use_of(&mut self, group: usize, port: &Port, variables: &Variables) -> Use {
        let layout = &without_inner_repeats(&port.operand.layout);
        let ragged = port.operand.rows.clone().filter(|rows| matches!(rows, RowShape::Ragged(_)));
        let footprint = *self.numbers.entry((layout.clone(), ragged)).or_insert_with(|| {
            self.elements.push(variables.elements(layout).collect());
            self.elements.len() - 1
        });
        Use { group, footprint, split: port.is_disjoint(), writes: port.field.direction.writes() }
    }

    /// For each of `groups`, whether it conflicts with `next`, and if so whether it is always cut alike.
    pub fn relations(&self, uses: &[Use], groups: usize, next: &[Use]) -> Result<Vec<Relation>> {
        let mut relations = vec![Relation::Independent; groups];
        let next = next.iter().map(|used| used.in_group(groups));
        self.conflicts(&uses.iter().copied().chain(next).collect::<Vec<_>>(), |a, b, alike, _| {
            if a.min(b) < groups && a.max(b) == groups {
                relations[a.min(b)] =
                    relations[a.min(b)].max(if alike { Relation::Alike } else { Relation::Unlike });
            }
        })?;
        Ok(relations)
    }

    /// Visits pairs of groups that conflict, with whether they are cut alike there, and an element.
    fn conflicts(
        &self,
        uses: &[Use],
        mut visit: impl FnMut(usize, usize, bool, usize),
    ) -> Result<()> {
        let accesses = uses.iter().flat_map(|used| {
            let access = move |set| Access { set, writes: used.writes, tag: used };
            self.elements[used.footprint].iter().map(access)
        });
        conflicts_within(fusion_budget(accesses.clone().count()), accesses, |a, b, elements| {
            visit(
                a.group,
                b.group,
                a.split && b.split && a.footprint == b.footprint,
                elements.start,
            );
            Ok(())
        })
    }

    /// Merges the groups whose `uses` conflict. Returns an element that two of them divide
    /// differently, if there is one.
    pub fn merge_conflicting(&self, uses: &[Use], merger: &mut Merger) -> Result<Option<usize>> {
        let mut unlike_at = None;
        self.conflicts(uses, |a, b, alike, element| {
            if !alike && a != b {
                unlike_at.get_or_insert(element);
            }
            merger.link(a, b, alike);
        })?;
        Ok(unlike_at)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Relation {
    Independent,
    Alike,
    Unlike,
}

/// A view that repeats each element in a run, as a broadcast along rows does, meets the same elements in
/// each fraction as the view without the repeats, wherever that one can be cut.
fn without_inner_repeats(layout: &Layout) -> Layout {
    let run = layout
        .single()
        .and_then(|patch| patch.axes.last())
        .filter(|axis| (axis.step, axis.stride) == (1, 0));
    let firsts = run.and_then(|run| layout.select(run.len, 0..1, layout.len() / run.len).ok());
    firsts.unwrap_or_else(|| layout.clone())
}

/// How finely a group can be cut, and what it costs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Work {
    pub grains: usize,
    /// Cuts fall on multiples of this many grains.
    pub multiple: usize,
    pub cost: usize,
}

impl Work {
    /// The cost of its largest part that cannot be cut.
    pub fn least_cost(&self) -> usize {
        (self.cost as u128 * self.multiple as u128).div_ceil(self.grains as u128) as usize
    }
}

/// Union-find over groups. A root's entry in `works` is that of its whole set.
pub(super) struct Merger {
    parents: Vec<usize>,
    works: Vec<Work>,
}

impl Merger {
    pub fn new(works: Vec<Work>) -> Self {
        Self { parents: (0..works.len()).collect(), works }
    }

    fn root(&mut self, mut group: usize) -> usize {
        while self.parents[group] != group {
            self.parents[group] = self.parents[self.parents[group]];
            group = self.parents[group];
        }
        group
    }

    fn link(&mut self, a: usize, b: usize, alike: bool) {
        let (a, b) = (self.root(a), self.root(b));
        let (root, other) = (a.min(b), a.max(b));
        let grains = if alike { gcd(self.works[a].grains, self.works[b].grains) } else { 1 };
        let multiple = |work: Work| work.multiple / gcd(work.multiple, work.grains / grains);
        let multiple = lcm(multiple(self.works[a]), multiple(self.works[b])).min(grains);
        self.works[root] = Work { grains, multiple, ..self.works[root] };
        if root != other {
            self.parents[other] = root;
            self.works[root].cost = self.works[root].cost.saturating_add(self.works[other].cost);
        }
    }

    /// The merged groups, and which of them each old group belongs to.
    pub fn finish(mut self) -> (Vec<Work>, Vec<usize>) {
        let (mut works, mut numbers) = (Vec::new(), Vec::new());
        for group in 0..self.parents.len() {
            let root = self.root(group);
            numbers.push(if root == group { works.len() } else { numbers[root] });
            if root == group {
                works.push(self.works[group]);
            }
        }
        (works, numbers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_groups_keep_the_cuts_that_they_share() {
        let work = |grains, cost| Work { grains, multiple: 1, cost };
        let mut merger = Merger::new([1024, 6, 8192, 9, 5].map(|grains| work(grains, 10)).into());
        merger.link(2, 0, true);
        merger.link(1, 3, false);
        let merged = vec![work(1024, 20), work(1, 20), work(5, 10)];
        assert_eq!(merger.finish(), (merged, vec![0, 1, 0, 1, 2]));
    }
}
