//! A node: one vertex or copy, as the passes see it.

use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use crate::limits::MAX_PIECES;
use crate::vertex::{Direction, ElementType, Operand, SharedState, Signature};
use crate::view::{Axis, RowShape};
use crate::{Error, ErrorKind};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kernel {
    Vertex(&'static Signature),
    /// From its first field to its second, at most one of which is scattered.
    Copy(ElementType),
}

/// What messages and profiles call a node. One vertex type in one compute set shares a label.
#[derive(Debug)]
pub(crate) struct Label {
    pub index: usize,
    /// The compute set's name, or what a copy step copies.
    pub step: Arc<str>,
    /// The vertex type's name, or "copy".
    pub kernel: &'static str,
    /// For a copy that stages a field: that field, and its vertex's name.
    pub stages: Option<(&'static str, &'static str)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kernel: Kernel,
    pub label: Arc<Label>,
    pub fields: Vec<NodeField>,
    /// The length of the split fields, or one.
    pub units: usize,
    /// Runs of units on one tile: where each ends, and its tile. A copy has none.
    pub tiles: Vec<(usize, usize)>,
    pub location: &'static Location<'static>,
}

#[derive(Clone, Debug)]
pub(crate) enum NodeField {
    State(SharedState),
    Data(Port),
}

/// A tensor field.
#[derive(Clone, Debug)]
pub(crate) struct Port {
    pub name: &'static str,
    pub direction: Direction,
    pub element: ElementType,
    pub split: bool,
    pub operand: Operand,
}

/// Where a port's units lie, in elements.
pub(super) enum Geometry {
    Empty,
    /// Each unit is contiguous, and they are reached by these loops.
    Regular {
        variable: usize,
        offset: usize,
        loops: Vec<(usize, isize)>,
    },
    /// Each row's variable, offset and length.
    Listed(Vec<(usize, usize, usize)>),
    /// Some unit is not contiguous, or the elements of a slice are not.
    Scattered,
}

impl Port {
    pub fn bytes(&self) -> usize {
        self.operand.layout.len() * self.element.size
    }

    pub(super) fn geometry(&self) -> Geometry {
        let layout = &self.operand.layout;
        if layout.len() == 0 {
            return Geometry::Empty;
        }
        if let (Some((variable, offset)), Some(width)) =
            (layout.as_dense(), self.operand.unit_width())
        {
            return Geometry::Regular {
                variable,
                offset,
                loops: vec![(self.operand.units(), width as isize)],
            };
        }
        let Some(rows) = &self.operand.rows else { return Geometry::Scattered };
        let locate = |row: usize| match rows.positions(row..row + 1) {
            positions if positions.is_empty() => Some((0, 0, 0)),
            positions => layout
                .dense_at(&positions)
                .map(|(variable, offset)| (variable, offset, positions.len())),
        };
        let listed = || {
            let count = Some(rows.count()).filter(|&count| count <= MAX_PIECES)?;
            (0..count).map(locate).collect::<Option<_>>().map(Geometry::Listed)
        };
        locate(0).and_then(|_| self.regular_rows().or_else(listed)).unwrap_or(Geometry::Scattered)
    }

    /// Given that the first row is contiguous.
    fn regular_rows(&self) -> Option<Geometry> {
        let Some(RowShape::Uniform { width, .. }) = self.operand.rows else { return None };
        self.operand.layout.single()?;
        let [patch] = self.operand.layout.aligned([width]).ok()?.try_into().ok()?;
        let between_rows = |axis: &&Axis| axis.step.is_multiple_of(width);
        let loops =
            patch.axes.iter().filter(between_rows).map(|axis| (axis.len, axis.stride)).collect();
        Some(Geometry::Regular { variable: patch.variable, offset: patch.offset, loops })
    }
}

impl Node {
    pub fn numbered_ports(&self) -> impl Iterator<Item = (usize, &Port)> + Clone {
        self.fields.iter().enumerate().filter_map(|(at, field)| match field {
            NodeField::Data(port) => Some((at, port)),
            NodeField::State(_) => None,
        })
    }

    pub fn ports(&self) -> impl Iterator<Item = &Port> + Clone {
        self.numbered_ports().map(|(_, port)| port)
    }

    /// The bytes of the split fields, or of the others.
    pub fn bytes(&self, split: bool) -> usize {
        self.ports()
            .filter(|port| port.split == split)
            .map(Port::bytes)
            .fold(0, usize::saturating_add)
    }

    /// Roughly the bytes that running it touches. A split vertex is taken to read no more of its
    /// whole fields than of its split ones, as a look-up in a table does.
    pub fn cost(&self) -> usize {
        const CALL: usize = 256;
        let (split, whole) = (self.bytes(true), self.bytes(false));
        let whole = if split > 0 { whole.min(split) } else { whole };
        split.saturating_add(whole).saturating_add(CALL)
    }

    pub fn updates_in_place(&self) -> bool {
        self.ports().any(|port| port.direction == Direction::InOut)
    }

    /// The lowest and the highest tile of some of a vertex's units.
    pub fn tile_bounds(&self, units: &Range<usize>) -> (usize, usize) {
        let run_of =
            |unit| self.tiles.partition_point(|run| run.0 <= unit).min(self.tiles.len() - 1);
        let runs =
            &self.tiles[run_of(units.start)..=run_of(units.end.saturating_sub(1).max(units.start))];
        runs.iter().fold((usize::MAX, 0), |(low, high), run| (low.min(run.1), high.max(run.1)))
    }

    /// The compute set, the vertex, and the tiles of some units.
    pub fn describe(&self, units: &Range<usize>) -> String {
        let (low, high) = self.tile_bounds(units);
        let tile = if low == high {
            format!("tile {low}")
        } else {
            format!("one of tiles {low} to {high}")
        };
        format!("compute set `{}`: vertex `{}` on {tile}", self.label.step, self.label.kernel)
    }

    #[cold]
    pub fn failure(&self, units: &Range<usize>, verb: &str, message: &str) -> Error {
        let message =
            format!("{} {verb}: {message}\n  added at {}", self.describe(units), self.location);
        Error::new(ErrorKind::Run, message)
    }
}
