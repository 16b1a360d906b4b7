//! A grid's port as where each plane begins, and the loops over one. In that form it is easy to narrow and to move.

use std::ops::Range;
use std::sync::Arc;

use super::super::geometry::plane_loops;
use super::super::node::Node;
use super::super::port::Port;
use crate::base::VariableId;
use crate::base::arithmetic::share;
use crate::graph::TileRun;
use crate::plan::Origin;
use crate::region::Loop;
use crate::view::{Axis, Layout, Operand, Patch, RowShape};

#[derive(Clone)]
pub(super) struct Planes {
    pub starts: Layout,
    /// With strides in elements.
    pub loops: Vec<Loop>,
}

impl Planes {
    /// Nothing, unless the port is a grid that is cut into planes.
    pub fn of(port: &Port) -> Option<Self> {
        let layout = Some(port.layout()).filter(|layout| layout.len() > 0)?;
        let loops = plane_loops(layout, port.plane.as_ref()?, 1)?;
        let count = port.operand().units();
        Some(Self { starts: layout.select(layout.len() / count, 0..1, count).ok()?, loops })
    }

    /// Just some turns of one of the loops.
    pub fn narrowed(&self, at: usize, turns: &Range<usize>) -> Self {
        let mut loops = self.loops.clone();
        loops[at].count = turns.len();
        let skipped = loops[at].stride * turns.start as isize;
        let starts =
            self.starts.moved(|patch| (patch.variable, patch.offset.wrapping_add_signed(skipped)));
        Self { starts, loops }
    }

    /// From one plane to the next, in the longest run of them. It is zero if there is only one.
    pub fn stride(&self) -> isize {
        let axes = self.starts.patches().filter_map(|patch| patch.axes.last());
        let moving = axes.filter(|axis| axis.stride != 0);
        moving.max_by_key(|axis| axis.len).map_or(0, |axis| axis.stride)
    }

    /// Its variable, if it has only one.
    pub fn variable(&self) -> Option<VariableId> {
        let first = self.starts.variables().next()?;
        self.starts.variables().all(|variable| variable == first).then_some(first)
    }

    pub fn connect(&self, port: &mut Port) {
        let mut inner = Vec::new();
        let mut width = 1;
        for &Loop { count, stride } in self.loops.iter().rev() {
            inner.insert(0, Axis { len: count, step: width, stride });
            width *= count;
        }
        let mut patches = Vec::new();
        for start in self.starts.patches() {
            let mut axes = Vec::new();
            for axis in &start.axes {
                axes.push(Axis { step: axis.step * width, ..*axis });
            }
            axes.extend_from_slice(&inner);
            patches.push(Patch { position: start.position * width, axes, ..*start });
        }
        let count = self.starts.len();
        port.plane = Some(self.loops.iter().map(|next| next.count).collect());
        port.connect(Operand {
            layout: Layout::new(count * width, patches),
            rows: Some(RowShape::Uniform { count, width }),
            graph: port.operand().graph,
        });
    }
}

/// A flat vertex at a point, with planes for its units. A rank's part of one must be whole planes.
pub(super) fn with_planes(node: &Node) -> Option<Node> {
    let flat = node.lattice.as_ref().filter(|lattice| lattice.is_flat)?;
    let lattice = flat.with_planes()?;
    let points = lattice.unit_points;
    let is_in_planes = lattice.order == flat.order
        && node.units.is_multiple_of(points)
        && node.first_unit.is_multiple_of(points);
    if node.piece.is_some() || (node.units < flat.points() && !is_in_planes) {
        return None;
    }
    let units = node.units / points;
    let stride = |dim: usize| {
        let inner = flat.order.iter().rev().take_while(|&&other| other != dim);
        inner.map(|&other| flat.len(other)).product::<usize>() as isize
    };
    let mut loops = Vec::new();
    for &dim in &lattice.order[1..] {
        loops.push(Loop { count: lattice.len(dim), stride: stride(dim) });
    }
    let mut node = Node { units, first_unit: node.first_unit / points, ..node.clone() };
    for port in node.ports.iter_mut().filter(|port| lattice.field(port.field.index).is_some()) {
        let (variable, offset) = port.layout().as_dense()?;
        let axes = vec![Axis { len: units, step: 1, stride: stride(lattice.order[0]) }];
        let starts = Layout::new(units, vec![Patch { variable, offset, position: 0, axes }]);
        Planes { starts, loops: loops.clone() }.connect(port);
    }
    let mut tiles = Vec::new();
    for run in &node.origin.tiles {
        tiles.push(TileRun { end: share(units, run.end, units * points), tile: run.tile });
    }
    tiles.retain(|run| run.end > 0);
    tiles.dedup_by_key(|run| run.end);
    node.origin = Arc::new(Origin { tiles, ..Origin::clone(&node.origin) });
    node.lattice = Some(Arc::new(lattice));
    Some(node)
}

/// A port with a few long planes inside each of its own, such as colours, as a port for each of those.
pub(super) fn taken_apart(port: &Port) -> Option<Vec<Port>> {
    const MOST_PARTS: usize = 64;
    let planes = Planes::of(port)?;
    let stride = planes.stride().unsigned_abs();
    let mut parts = vec![planes.clone()];
    for (at, next) in planes.loops.iter().enumerate() {
        if stride == 0 || next.stride.unsigned_abs() < stride {
            continue;
        } else if parts.len().saturating_mul(next.count) > MOST_PARTS {
            return None;
        }
        for part in std::mem::take(&mut parts) {
            parts.extend((0..next.count).map(|turn| part.narrowed(at, &(turn..turn + 1))));
        }
    }
    let mut ports = Vec::new();
    for part in parts {
        let mut port = port.clone();
        part.connect(&mut port);
        ports.push(port);
    }
    Some(ports)
}
