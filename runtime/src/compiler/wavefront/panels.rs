//! One panel: the part of each node that lies in it, and how a strip goes through those parts.

use std::ops::Range;
use std::sync::Arc;

use super::super::node::Node;
use super::across::{Division, Fold};
use super::compact::Compactor;
use super::front::Front;
use super::planes::Planes;
use super::strips::{Assignment, BandsOf};
use crate::base::arithmetic::intersection;
use crate::base::{IdMap, VariableId};
use crate::plan::{Leg, Prefetch, Strip};
use crate::vertex::Hole;

pub(super) struct Panel {
    /// In program order. A node may have no part here, or two where the axis is periodic.
    pub nodes: Vec<Node>,
    pub parts: Vec<Part>,
}

pub(super) struct Part {
    /// The node's number in the chain, and those of its units that lie in the panel.
    pub of: usize,
    units: Range<usize>,
}

/// What a panel touches of each plane of a variable, in bytes.
pub(super) struct Stretch {
    plane: usize,
    within: Range<usize>,
}

impl Panel {
    /// The `assignment` has bands of the `shadows` of the nodes.
    pub fn of(
        assignment: &Assignment,
        shadows: &Front<'_>,
        nodes: &[Node],
        divisions: &[Division],
    ) -> Self {
        let mut panel = Self { nodes: Vec::new(), parts: Vec::new() };
        for &BandsOf { node: of, ref bands } in &assignment.legs {
            let node = &nodes[of];
            let across = shadows.units(of, bands);
            let units =
                if divisions[of] == Division::Units { across.clone() } else { 0..node.units };
            panel.parts.push(Part { of, units });
            panel.nodes.push(match divisions[of] {
                Division::Loop(at) if across.len() < shadows.chain.nodes[of].units => {
                    narrowed(node, at, &across)
                }
                _ => node.clone(),
            });
        }
        panel
    }

    pub fn stretches(&self) -> IdMap<VariableId, Stretch> {
        let mut stretches = IdMap::<VariableId, Stretch>::default();
        for port in
            self.nodes.iter().flat_map(|node| &node.ports).filter(|port| port.hole.is_none())
        {
            let Some(planes) = Planes::of(port).filter(|planes| planes.stride() > 0) else {
                continue;
            };
            let fold = Fold { period: planes.stride() as usize, line: 0 };
            let size = port.field.element.size;
            for patch in planes.starts.patches() {
                let Some(hull) = fold.hull(patch, &planes.loops) else { continue };
                let own = hull.start * size..hull.end * size;
                let new = || Stretch { plane: fold.period * size, within: own.clone() };
                let within = &mut stretches.get_or_insert_with(patch.variable, new).within;
                *within = within.start.min(own.start)..within.end.max(own.end);
            }
        }
        stretches
    }

    /// A strip that was planned for whole nodes, on their parts here. Those are its group's calls from `first_call` on.
    pub fn strip(
        &self,
        whole: &Strip,
        first_call: usize,
        stretches: &IdMap<VariableId, Stretch>,
        compactor: &Compactor,
    ) -> Strip {
        let mut legs = Vec::new();
        // For each of the whole strip's legs, and after the last, how many come before it here.
        let mut earlier = vec![0];
        for leg in &whole.legs {
            let first = self.parts.partition_point(|part| part.of < leg.call);
            for (at, part) in (first..).zip(&self.parts[first..]) {
                if part.of != leg.call {
                    break;
                }
                let units = intersection(&leg.units, &part.units);
                if !units.is_empty() {
                    legs.push(Leg { call: first_call + at, units, front: leg.front });
                }
            }
            earlier.push(legs.len());
        }
        let mut windows = Vec::new();
        for window in &whole.windows {
            let mut window = compactor.scaled(window);
            window.legs = earlier[window.legs.start]..earlier[window.legs.end];
            if !window.legs.is_empty() {
                windows.push(window);
            }
        }
        let mut prefetches = Vec::new();
        for edge in &whole.prefetches {
            let Some(Stretch { plane, within }) = stretches.get(edge.variable) else { continue };
            let first_plane = -(-edge.start).div_euclid(*plane as isize);
            for next in 0..(edge.stride / plane) as isize {
                let start = (first_plane + next) * *plane as isize + within.start as isize;
                prefetches.push(Prefetch { start, len: within.len(), ..*edge });
            }
        }
        Strip { ticks: if legs.is_empty() { 0 } else { whole.ticks }, legs, windows, prefetches }
    }
}

/// Just some `points` along one of the loops over its planes.
fn narrowed(node: &Node, at: usize, points: &Range<usize>) -> Node {
    let whole = node.lattice.as_ref().expect("only a vertex at a point is divided along a loop");
    let dim = whole.order[1 + at];
    let lattice = whole.panel(dim, points);
    let mut part = node.clone();
    for port in &mut part.ports {
        let (Some(before), Some(field), Some(planes)) =
            (whole.field(port.field.index), lattice.field(port.field.index), Planes::of(port))
        else {
            continue;
        };
        let Some(crossing) = lattice.crossing(field, dim) else { continue };
        let held = &field.courses[dim].held;
        let skipped = (before.courses[dim].held.start..held.start).len();
        planes.narrowed(at, &(skipped..skipped + held.len())).connect(port);
        port.hole = crossing.hole().map(|turns| Hole { at, turns });
    }
    part.lattice = Some(Arc::new(lattice));
    part
}
