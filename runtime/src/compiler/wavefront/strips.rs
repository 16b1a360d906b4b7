//! Which bands each task runs.
//!
//! A strip begins as the same stretch of every node. Each node then gives up the bands that would wait
//! for one outside the strip, so after `n` three-point stencils a strip of rows 100..200 is left with
//! 100 + n..200 - n. What two strips leave between them is a seam. A private node is no obstacle, since a
//! task also runs whichever of its bands it needs.

use std::ops::Range;

use super::front::Front;
use crate::base::arithmetic::{intersection, share};
use crate::machine::Machine;
use crate::region::RangeSet;

/// One task's work.
pub(super) struct Assignment {
    /// Its part of the axis. A seam lies around an empty one.
    stretch: Range<usize>,
    /// In program order.
    pub legs: Vec<BandsOf>,
    pub cost: usize,
}

/// Some bands of the node with this number.
#[derive(Debug, PartialEq)]
pub(super) struct BandsOf {
    pub node: usize,
    pub bands: Range<usize>,
}

impl Assignment {
    /// `sets` has the bands of each node.
    fn new(stretch: Range<usize>, sets: &[RangeSet], front: &Front<'_>) -> Self {
        let mut assignment = Self { stretch, legs: Vec::new(), cost: 0 };
        for (node, set) in sets.iter().enumerate() {
            for bands in set.runs() {
                let cost =
                    share(front.chain.nodes[node].cost(), bands.len(), front.bands.counts[node]);
                assignment.cost = assignment.cost.saturating_add(cost);
                assignment.legs.push(BandsOf { node, bands });
            }
        }
        assignment
    }

    pub fn centre(&self) -> usize {
        self.stretch.start.midpoint(self.stretch.end)
    }

    /// The numbers of a node's legs.
    pub fn legs_of(&self, node: usize) -> Range<usize> {
        self.legs.partition_point(|leg| leg.node < node)
            ..self.legs.partition_point(|leg| leg.node <= node)
    }
}

/// Up to `count` strips, whose edges are multiples of `quantum`, and the seams around them.
pub(super) fn cut(front: &Front<'_>, count: usize, quantum: usize) -> [Vec<Assignment>; 2] {
    let edge = |strip| {
        if strip == count {
            front.axis
        } else {
            share(front.axis / quantum, strip, count) * quantum
        }
    };
    let no_bands = vec![RangeSet::default(); front.positions.len()];
    let mut strips = Vec::new();
    // One before each strip, and one after the last.
    let mut seam_sets = vec![no_bands.clone(); count + 1];
    for strip in 0..count {
        let stretch = edge(strip)..edge(strip + 1);
        let mut sets = no_bands.clone();
        for (node, own) in own_bands(front, &stretch).into_iter().enumerate() {
            let all = bands_within(front, node, &stretch);
            seam_sets[strip][node].insert(all.start..own.start);
            seam_sets[strip + 1][node].insert(own.end..all.end);
            sets[node].insert(own);
        }
        add_private_needs(front, &mut sets);
        strips.push(Assignment::new(stretch, &sets, front));
    }
    for sets in &mut seam_sets {
        add_private_needs(front, sets);
    }
    merge_dependent(front, &mut seam_sets);
    let mut seams = Vec::new();
    for (seam, sets) in seam_sets.iter().enumerate() {
        seams.push(Assignment::new(edge(seam)..edge(seam), sets, front));
    }
    strips.retain(|strip| !strip.legs.is_empty());
    seams.retain(|seam| !seam.legs.is_empty());
    [strips, seams]
}

/// A strip as panels of up to `width`, to be run in order. Each has what a strip that ended there could do, less what
/// those before it have done.
pub(super) fn in_panels(
    front: &Front<'_>,
    strip: &Assignment,
    width: usize,
    machine: &Machine,
) -> Vec<Assignment> {
    let Range { start, end } = strip.stretch;
    let quantum = machine.band_quantum(width);
    let quanta = (end - start).div_ceil(quantum);
    let count = quanta.div_ceil(width / quantum);
    let all = own_bands(front, &strip.stretch);
    let mut done = vec![RangeSet::default(); all.len()];
    let mut panels = Vec::new();
    for panel in 1..=count {
        let so_far = start..end.min(start + share(quanta, panel, count) * quantum);
        let mut sets = Vec::new();
        for (node, own) in own_bands(front, &so_far).iter().enumerate() {
            let own = intersection(own, &all[node]);
            sets.push(done[node].gaps(own.clone()).collect());
            done[node].insert(own);
        }
        add_private_needs(front, &mut sets);
        panels.push(Assignment::new(so_far, &sets, front));
    }
    panels
}

fn bands_within(front: &Front<'_>, node: usize, stretch: &Range<usize>) -> Range<usize> {
    let band =
        |place: usize| place.saturating_sub(front.positions[node]).min(front.bands.counts[node]);
    band(stretch.start)..band(stretch.end)
}

/// For each node, the longest run of its bands in `stretch` that waits for no other task.
fn own_bands(front: &Front<'_>, stretch: &Range<usize>) -> Vec<Range<usize>> {
    let nodes = front.positions.len();
    let mut strip =
        Growing { front, own: Vec::new(), blocked: Vec::new(), elsewhere: vec![None; nodes] };
    for node in 0..nodes {
        let blocked = strip.blocked_bands(node);
        let all = bands_within(front, node, stretch);
        let middle = all.start.midpoint(all.end);
        strip.own.push(blocked.gaps(all).max_by_key(Range::len).unwrap_or(middle..middle));
        strip.blocked.push(blocked);
    }
    strip.own
}

/// A strip whose nodes are being given their bands, in order.
struct Growing<'a> {
    front: &'a Front<'a>,
    /// For each node so far: its bands here, and those anywhere that would have to wait for another task.
    own: Vec<Range<usize>>,
    blocked: Vec<RangeSet>,
    /// For each node, once it has been asked for.
    elsewhere: Vec<Option<RangeSet>>,
}

impl Growing<'_> {
    fn blocked_bands(&mut self, node: usize) -> RangeSet {
        let front = self.front;
        let mut blocked = RangeSet::default();
        for link in front.links.to(node) {
            let missing = if !front.is_in_window(link) {
                self.bands_run_elsewhere(link.earlier)
            } else if link.feeds {
                // This strip can make any of a window for itself, but for what waits in its turn.
                &self.blocked[link.earlier]
            } else {
                // Each task has its own windows, so overwriting one waits for no other task.
                continue;
            };
            for bands in missing.runs() {
                blocked.insert(link.after(&bands));
            }
        }
        blocked
    }

    /// A node's bands that some other task runs: those that are not ours, and those that such bands need in
    /// their windows. All the nodes that it feeds through windows have their own by now.
    fn bands_run_elsewhere(&mut self, node: usize) -> &RangeSet {
        if self.elsewhere[node].is_none() {
            let front = self.front;
            let mut set = RangeSet::default();
            set.insert(0..self.own[node].start);
            set.insert(self.own[node].end..front.bands.counts[node]);
            for link in front.links.from(node).filter(|link| link.feeds && front.is_in_window(link))
            {
                for bands in self.bands_run_elsewhere(link.later).runs() {
                    set.insert(link.before(&bands));
                }
            }
            self.elsewhere[node] = Some(set);
        }
        self.elsewhere[node].as_ref().expect("it has just been worked out")
    }
}

/// Adds the bands of private nodes that the others need.
fn add_private_needs(front: &Front<'_>, sets: &mut [RangeSet]) {
    for link in
        front.links.all.iter().rev().filter(|link| link.feeds && front.is_private[link.earlier])
    {
        let (earlier, later) = sets.split_at_mut(link.later);
        for bands in later[0].runs() {
            earlier[link.earlier].insert(link.before(&bands));
        }
    }
}

/// Seams that depend on one another, as the two ends of a periodic axis do, move into the first of them.
fn merge_dependent(front: &Front<'_>, seams: &mut [Vec<RangeSet>]) {
    for (seam, first) in first_dependents(front, seams).into_iter().enumerate() {
        if first == seam {
            continue;
        }
        let (earlier, later) = seams.split_at_mut(seam);
        for (kept, moved) in earlier[first].iter_mut().zip(&mut later[0]) {
            *kept = kept.union(&std::mem::take(moved));
        }
    }
}

/// For each seam, the first that it is linked to, directly or not.
fn first_dependents(front: &Front<'_>, seams: &[Vec<RangeSet>]) -> Vec<usize> {
    // For each node, its runs of bands with their seams.
    let mut runs = vec![Vec::new(); front.positions.len()];
    for (seam, sets) in seams.iter().enumerate() {
        for (node, set) in sets.iter().enumerate() {
            runs[node].extend(set.runs().map(|bands| (seam, bands)));
        }
    }
    let mut firsts: Vec<usize> = (0..seams.len()).collect();
    for link in front.links.all.iter().filter(|link| !front.is_in_window(link)) {
        for (seam, bands) in &runs[link.earlier] {
            let blocked = link.after(bands);
            for (other, bands) in &runs[link.later] {
                if !intersection(bands, &blocked).is_empty() {
                    unite(&mut firsts, *seam, *other);
                }
            }
        }
    }
    firsts
}

fn unite(firsts: &mut [usize], a: usize, b: usize) {
    let kept = firsts[a].min(firsts[b]);
    let gone = firsts[a].max(firsts[b]);
    if kept != gone {
        for first in firsts.iter_mut().filter(|first| **first == gone) {
            *first = kept;
        }
    }
}
