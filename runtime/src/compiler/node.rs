//! A node: one vertex or copy, as the passes see it. It becomes a call once it has addresses.

use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use super::port::Port;
use crate::base::{ElementType, VariableId, VariableSet};
use crate::graph::TileRun;
use crate::machine::tuning::CALL_COST;
use crate::machine::tuning::recurrence_lanes;
use crate::plan::{Kernel, Label, Origin};
use crate::vertex::{AccessMap, Lattice, SharedState};
use crate::view::Operand;

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub kernel: Kernel,
    pub origin: Arc<Origin>,
    /// The kernel's tensor fields and its state, each in order.
    pub ports: Vec<Port>,
    pub states: Vec<SharedState>,
    /// For a vertex at a point.
    pub lattice: Option<Arc<Lattice>>,
    /// The length of the split fields, or one.
    pub units: usize,
    /// The number of its first unit in the whole vertex, of which a rank may run a part.
    pub first_unit: usize,
    /// The units of each call but the last, if they are fixed.
    pub piece: Option<usize>,
    /// Whether the vertex promises that cuts do not matter, but to its reduced fields.
    pub may_be_cut: bool,
    /// Whether each call goes through all of a field that is not split.
    pub is_coarse: bool,
    /// Whether a copy should write past the cache.
    pub streams: bool,
    /// In a wavefront, the units of each tick.
    pub tick_units: Option<usize>,
}

impl Node {
    /// A node with no state, whose tensor fields are connected in order.
    pub fn new(
        kernel: Kernel,
        origin: Origin,
        operands: Vec<(AccessMap, Operand)>,
        units: usize,
    ) -> Self {
        let mut ports = Vec::new();
        for (field, (access, operand)) in kernel.tensor_fields().zip(operands) {
            ports.push(Port::new(field, access, operand));
        }
        Self {
            kernel,
            origin: Arc::new(origin),
            ports,
            states: Vec::new(),
            lattice: None,
            units,
            first_unit: 0,
            piece: None,
            may_be_cut: true,
            is_coarse: false,
            streams: false,
            tick_units: None,
        }
    }

    pub fn copy(
        [from, to]: [&Operand; 2],
        element: ElementType,
        label: &Arc<Label>,
        location: &'static Location<'static>,
    ) -> Self {
        debug_assert_eq!(from.layout.len(), to.layout.len());
        let side = |side: &Operand| (AccessMap::ONE_TO_ONE, Operand { rows: None, ..side.clone() });
        let origin = Origin { label: label.clone(), tiles: Vec::new(), location };
        Self::new(Kernel::Copy(element), origin, vec![side(from), side(to)], from.layout.len())
    }

    pub fn is_copy(&self) -> bool {
        matches!(self.kernel, Kernel::Copy(_))
    }

    pub fn is_vertex(&self) -> bool {
        matches!(self.kernel, Kernel::Vertex(_))
    }

    /// The units of one of its ports that go with some of its own. A node with none counts as having one.
    pub fn image(&self, port: &Port, units: &Range<usize>) -> Range<usize> {
        if units.len() >= self.units { 0..port.operand().units() } else { port.image(units) }
    }

    /// Just some of the units, which are whole pieces if it has those.
    pub fn narrowed(&self, units: &Range<usize>) -> Self {
        debug_assert!(units.start.is_multiple_of(self.piece.unwrap_or(1)));
        let mut part = self.clone();
        if units.len() >= self.units {
            return part;
        }
        for port in part.ports.iter_mut().filter(|port| port.is_split()) {
            let mut narrowed = port.operand().narrowed(port.image(units));
            // Results keep their home even if they are empty.
            if port.holds_results && narrowed.layout.len() == 0 {
                narrowed.layout = port.layout().clone();
            }
            port.connect(narrowed);
            port.access = port.access.starting_at(units.start);
        }
        let runs = &self.origin.tiles;
        let first = runs.partition_point(|run| run.end <= units.start);
        let mut tiles = Vec::new();
        for run in &runs[first..] {
            tiles.push(TileRun { end: run.end.min(units.end) - units.start, tile: run.tile });
            if run.end >= units.end {
                break;
            }
        }
        let Origin { label, location, .. } = &*self.origin;
        part.origin = Arc::new(Origin { label: label.clone(), tiles, location });
        part.units = units.len();
        part.first_unit += units.start;
        part
    }

    pub fn is_recurrence(&self) -> bool {
        self.lattice.as_ref().is_some_and(|lattice| lattice.along.is_some())
    }

    pub fn walks_tiles(&self) -> bool {
        self.lattice.as_ref().is_some_and(|lattice| !lattice.is_flat)
    }

    /// The units that a call should have, given the `points` that it should have for so many bytes at each.
    /// Only a vertex that walks a lattice costs enough to begin.
    pub fn least_units(&self, points: &dyn Fn(usize) -> usize) -> usize {
        let Some(lattice) = self.lattice.as_ref().filter(|it| !it.is_flat && it.points() > 0)
        else {
            return 1;
        };
        if lattice.cuts_lanes() {
            return recurrence_lanes(lattice.units());
        }
        // A point with a step is as much work as its block.
        let block = lattice.largest_block();
        points(lattice.bytes() / lattice.points() / block)
            .div_ceil(lattice.unit_points.saturating_mul(block))
    }

    /// The variables of its ports, some perhaps more than once.
    pub fn used(&self) -> Vec<VariableId> {
        self.variables_of(|_| true)
    }

    pub fn written(&self) -> Vec<VariableId> {
        self.variables_of(Port::writes)
    }

    fn variables_of(&self, is_wanted: fn(&Port) -> bool) -> Vec<VariableId> {
        let mut variables = Vec::new();
        for port in self.ports.iter().filter(|port| is_wanted(port)) {
            variables.extend(port.layout().variables());
        }
        variables.dedup();
        variables
    }

    pub fn uses_any(&self, variables: &VariableSet) -> bool {
        self.used().iter().any(|used| variables.contains(used))
    }

    pub fn bytes_of(&self, is_wanted: fn(&Port) -> bool) -> usize {
        let mut bytes = 0_usize;
        for port in self.ports.iter().filter(|port| is_wanted(port)) {
            bytes = bytes.saturating_add(port.bytes());
        }
        bytes
    }

    pub fn split_bytes(&self) -> usize {
        self.bytes_of(Port::is_split)
    }

    pub fn whole_bytes(&self) -> usize {
        self.bytes_of(|port| !port.is_split())
    }

    /// Roughly the bytes that running it touches. A split vertex is taken to read no more of its
    /// whole fields than of its split ones, as a look-up in a table does.
    pub fn cost(&self) -> usize {
        let split = self.split_bytes();
        let mut whole = self.whole_bytes();
        if split > 0 && !self.is_coarse {
            whole = whole.min(split);
        }
        split.saturating_add(whole).saturating_add(CALL_COST)
    }
}

pub(super) fn total_cost(nodes: &[Node]) -> usize {
    nodes.iter().map(Node::cost).fold(0, usize::saturating_add)
}
