//! The units of each node's bands, sized so that all nodes move through a variable at one speed.
//!
//! If one node writes rows of 100 elements and the next reads them as a slice, their bands are one row
//! and 100 elements. If a third makes one row from two, all bands double. The bytes by which a band
//! moves through a variable are that variable's *pitch*.
//!
//! Nodes that are connected through variables that are written form a *family*. It grows from its costliest node,
//! and each newcomer adapts to the pitches so far, or has them all multiplied.

use std::collections::BinaryHeap;

use super::super::node::Node;
use super::super::port::Port;
use super::bands::{parts, rises};
use crate::base::arithmetic::{gcd, lcm};
use crate::base::{IdMap, VariableId, VariableSet};

/// A node with fewer bands than this is a border, and must not make the others' coarser.
const FEW_BANDS: usize = 4;
/// Nor may an unrelated family leave another with fewer than this.
const ENOUGH_BANDS: usize = 256;

pub(super) struct Pace {
    /// For each node, those of a band.
    pub units: Vec<usize>,
    pub pitches: IdMap<VariableId, usize>,
}

impl Pace {
    pub fn of(nodes: &[Node]) -> Self {
        let mut families = Finder::new(nodes).families();
        bring_into_step(&mut families, nodes);
        let mut pace = Self { units: vec![0; nodes.len()], pitches: IdMap::default() };
        for family in &families {
            for (node, &units) in family.units.iter() {
                pace.units[node] = units.min(nodes[node].units);
            }
            for (variable, &pitch) in family.pitches.iter() {
                pace.pitches.insert(variable, pitch);
            }
        }
        debug_assert!(!pace.units.contains(&0));
        pace
    }
}

/// How the largest part of a port moves: by `bytes` for every `units`.
struct Slope {
    variable: VariableId,
    units: usize,
    bytes: usize,
}

impl Slope {
    fn of(port: &Port) -> Option<Self> {
        let width = port.operand().unit_width()? * port.access.steps()?.step;
        if width == 0 || port.holds_results {
            return None;
        }
        let largest = parts(port)?
            .into_iter()
            .max_by_key(|slab| slab.axes().map(|axis| axis.len).product::<usize>())?;
        if !rises(&largest) {
            return None;
        }
        // The fewest units that make whole turns of its outer loop.
        let common = gcd(largest.outer.step, width);
        let turns = width / common;
        let bytes = turns.checked_mul(largest.outer.stride as usize * port.field.element.size)?;
        Some(Self { variable: largest.variable, units: largest.outer.step / common, bytes })
    }

    fn bytes_for(&self, units: usize) -> usize {
        (units / self.units).saturating_mul(self.bytes)
    }
}

#[derive(Default)]
struct Family {
    /// By the node's number.
    units: IdMap<usize, usize>,
    pitches: IdMap<VariableId, usize>,
}

impl Family {
    fn coarsen(&mut self, factor: usize) {
        for size in self.units.values_mut().iter_mut().chain(self.pitches.values_mut()) {
            *size = size.saturating_mul(factor);
        }
    }

    /// Makes room for a newcomer, and returns the units of its bands. It keeps pace exactly, even if the family must become coarser for that,
    /// unless it is only a border.
    fn admit(&mut self, node: &Node, slopes: &[Slope]) -> usize {
        let least = slopes.iter().map(|slope| slope.units).fold(node.piece.unwrap_or(1), lcm);
        let Some(shared) = slopes.iter().find(|slope| self.pitches.contains(slope.variable)) else {
            return least;
        };
        let pitch = self.pitches[shared.variable];
        let advance = shared.bytes_for(least);
        let common = gcd(advance, pitch);
        let exact = least.saturating_mul(pitch / common);
        if node.units / exact >= FEW_BANDS {
            // Both then move by `lcm(advance, pitch)` bytes a band.
            self.coarsen(advance / common);
            exact
        } else {
            least.saturating_mul(pitch.div_ceil(advance))
        }
    }

    /// Of its node with the most.
    fn band_count(&self, nodes: &[Node]) -> usize {
        self.units.iter().map(|(node, units)| nodes[node].units / units).fold(1, usize::max)
    }

    /// Of its node with the largest.
    fn band_bytes(&self, nodes: &[Node]) -> usize {
        let bytes = |node: &Node, units: usize| node.split_bytes() / (node.units / units).max(1);
        self.units.iter().map(|(node, &units)| bytes(&nodes[node], units)).fold(1, usize::max)
    }
}

struct Finder<'a> {
    nodes: &'a [Node],
    /// For each node, those through variables that some node writes. Only these tie nodes together.
    slopes: Vec<Vec<Slope>>,
    users: IdMap<VariableId, Vec<usize>>,
    has_family: Vec<bool>,
}

impl<'a> Finder<'a> {
    fn new(nodes: &'a [Node]) -> Self {
        let mut written = VariableSet::new();
        for node in nodes {
            written.extend(node.written());
        }
        let has_family = vec![false; nodes.len()];
        let mut finder = Self { nodes, slopes: Vec::new(), users: IdMap::default(), has_family };
        for (at, node) in nodes.iter().enumerate() {
            let mut slopes = Vec::new();
            for slope in node.ports.iter().filter_map(Slope::of) {
                if written.contains(&slope.variable) {
                    finder.users.get_or_default(slope.variable).push(at);
                    slopes.push(slope);
                }
            }
            finder.slopes.push(slopes);
        }
        finder
    }

    /// That of the costliest node comes first.
    fn families(mut self) -> Vec<Family> {
        let mut founders = BinaryHeap::new();
        for (at, node) in self.nodes.iter().enumerate() {
            founders.push((node.cost(), at));
        }
        let mut families = Vec::new();
        while let Some((_, founder)) = founders.pop() {
            if !self.has_family[founder] {
                families.push(self.family_of(founder));
            }
        }
        families
    }

    /// Costlier nodes join first, and so have their way.
    fn family_of(&mut self, founder: usize) -> Family {
        let mut family = Family::default();
        let mut waiting = BinaryHeap::new();
        waiting.push((self.nodes[founder].cost(), founder));
        while let Some((_, node)) = waiting.pop() {
            if std::mem::replace(&mut self.has_family[node], true) {
                continue;
            }
            let units = family.admit(&self.nodes[node], &self.slopes[node]);
            family.units.insert(node, units);
            for slope in &self.slopes[node] {
                if family.pitches.contains(slope.variable) {
                    continue;
                }
                family.pitches.insert(slope.variable, slope.bytes_for(units));
                for &user in &self.users[slope.variable] {
                    waiting.push((self.nodes[user].cost(), user));
                }
            }
        }
        family
    }
}

/// Families that have nothing to do with one another still share their strips and ticks. So none keeps more bands
/// than the first, and each comes as near to the largest bands' size as leaves it enough.
fn bring_into_step(families: &mut [Family], nodes: &[Node]) {
    let Some(first) = families.first() else { return };
    let most_bands = first.band_count(nodes);
    let measures =
        families.iter().map(|family| (family.band_bytes(nodes), family.band_count(nodes)));
    let Some((largest_bytes, count_of_largest)) = measures.max() else { return };
    for family in families {
        let count = family.band_count(nodes);
        let to_match_bytes = largest_bytes / family.band_bytes(nodes);
        let leaving_enough = count / count_of_largest.max(ENOUGH_BANDS);
        let to_match_count = (count / most_bands).max(1);
        family.coarsen(to_match_bytes.min(leaving_enough).max(to_match_count));
    }
}
