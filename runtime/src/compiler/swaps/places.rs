//! The parts of variables that a loop swaps, and which of them now holds the contents of which.

use std::ops::Range;

use super::super::draft::{Lowered, StepId};
use super::super::node::Node;
use crate::base::VariableId;
use crate::base::arithmetic::intersection;
use crate::graph::Flow;
use crate::view::{Layout, Patch};

/// A contiguous side of a swap.
struct Place {
    variable: VariableId,
    offsets: Range<usize>,
    swap: Node,
}

impl Place {
    fn holds(&self, patch: &Patch) -> bool {
        let bounds = patch.slab().bounds();
        patch.variable == self.variable && intersection(&bounds, &self.offsets) == bounds
    }

    fn meets(&self, patch: &Patch) -> bool {
        patch.variable == self.variable
            && !intersection(&patch.slab().bounds(), &self.offsets).is_empty()
    }

    fn layout(&self) -> Layout {
        Layout::dense(self.variable, self.offsets.clone())
    }
}

/// For each place, the one that holds its contents.
pub(super) type Holders = Vec<usize>;

pub(super) struct Places {
    all: Vec<Place>,
    pub holders: Holders,
}

impl Places {
    /// The contiguous sides of a loop's swaps, if there are any and no view lies partly in one.
    pub fn of_loop(flow: &Flow<StepId>, lowered: &Lowered) -> Option<Self> {
        if !matches!(flow, Flow::Repeat(..) | Flow::While { .. }) {
            return None;
        }
        let mut places = Self { all: Vec::new(), holders: Vec::new() };
        let mut nodes = Vec::new();
        for inner in Flow::all(std::slice::from_ref(flow)) {
            let Flow::Step(step) = inner else { continue };
            let step = &lowered.steps[*step];
            nodes.extend(&step.nodes);
            if step.is_swap {
                places.add_sides_of(&step.nodes[0]);
            }
        }
        let is_straddled = nodes
            .iter()
            .any(|node| node.ports.iter().any(|port| places.is_straddled_by(port.layout())));
        (!places.all.is_empty() && !is_straddled).then_some(places)
    }

    fn add_sides_of(&mut self, swap: &Node) {
        for side in &swap.ports {
            if let Some((variable, start)) = side.layout().as_dense()
                && self.find(side.layout()).is_none()
            {
                self.holders.push(self.all.len());
                let offsets = start..start + side.layout().len();
                self.all.push(Place { variable, offsets, swap: swap.clone() });
            }
        }
    }

    fn is_straddled_by(&self, layout: &Layout) -> bool {
        layout
            .patches()
            .any(|patch| self.all.iter().any(|place| place.meets(patch) && !place.holds(patch)))
    }

    /// The place that a view is all of.
    fn find(&self, layout: &Layout) -> Option<usize> {
        let (variable, start) = layout.as_dense()?;
        self.all.iter().position(|place| {
            place.variable == variable && place.offsets == (start..start + layout.len())
        })
    }

    pub fn has_part_of(&self, variable: VariableId) -> bool {
        self.all.iter().any(|place| place.variable == variable)
    }

    /// Makes a swap a change of name, if both its sides are places.
    pub fn swap_names(&mut self, swap: &Node) -> bool {
        let Some(a) = self.find(swap.ports[0].layout()) else { return false };
        let Some(b) = self.find(swap.ports[1].layout()) else { return false };
        self.holders.swap(a, b);
        true
    }

    /// Where a view's contents now are.
    pub fn locate(&self, layout: &Layout) -> Layout {
        layout.moved(|patch| {
            let Some(at) = self.all.iter().position(|place| place.holds(patch)) else {
                return (patch.variable, patch.offset);
            };
            let holder = &self.all[self.holders[at]];
            (holder.variable, patch.offset - self.all[at].offsets.start + holder.offsets.start)
        })
    }

    /// The real swaps that bring the contents to the `wanted` holders, where they then count as being.
    pub fn restore(&mut self, wanted: &Holders) -> Vec<Node> {
        let mut swaps = Vec::new();
        for (place, &wanted) in wanted.iter().enumerate() {
            let holder = self.holders[place];
            if holder == wanted {
                continue;
            }
            let mut swap = self.all[place].swap.clone();
            swap.ports[0].move_to(self.all[holder].layout());
            swap.ports[1].move_to(self.all[wanted].layout());
            swaps.push(swap);
            let evicted = self.holders.iter().position(|&other| other == wanted);
            self.holders.swap(place, evicted.expect("every place holds the contents of one"));
        }
        debug_assert_eq!(&self.holders, wanted);
        swaps
    }
}
