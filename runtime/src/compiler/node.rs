//! A node: one vertex or copy, as the passes see it. It becomes a call once it has addresses.

use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use crate::base::limits::MAX_PIECES;
use crate::base::{ElementType, VariableId};
use crate::graph::TileRun;
use crate::machine::tuning::{CALL_COST, FEW_PARTS, MOST_LISTED_ROWS};
use crate::plan::{Kernel, Label, Origin, TensorField};
use crate::region::{Loop, StridedSet};
use crate::vertex::{Row, SharedState};
use crate::view::{Axis, Layout, Operand, Patch, RowShape};

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub kernel: Kernel,
    pub origin: Arc<Origin>,
    /// One for each of the kernel's fields.
    pub fields: Vec<NodeField>,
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

#[derive(Clone, Debug)]
pub(super) enum NodeField {
    State(SharedState),
    Data(Port),
}

/// A tensor field with what it is connected to.
#[derive(Clone, Debug)]
pub(super) struct Port {
    pub field: TensorField,
    pub split: bool,
    /// The units by which it is longer than the node, if it is split.
    pub halo: usize,
    /// If it holds the results of a reduced field, one in each row: the units of a piece.
    pub results_of: Option<usize>,
    pub operand: Operand,
}

/// Where a port's units lie. Offsets and strides are in bytes.
pub(super) enum Geometry {
    Empty,
    /// Each unit is contiguous, and they are reached by these loops.
    Regular {
        variable: VariableId,
        offset: usize,
        loops: Vec<Loop>,
    },
    /// Rows in a few regular parts: the first element of each.
    Parts(Layout),
    /// Rows that lie end to end from there, and the position at which each ends.
    Ragged {
        variable: VariableId,
        offset: usize,
        ends: Arc<[usize]>,
    },
    Listed(Vec<Row>),
    /// Some unit is not contiguous, or the elements of a slice are not.
    Scattered,
}

impl Port {
    pub fn new(field: TensorField, split: bool, operand: Operand) -> Self {
        Self { field, split, halo: 0, results_of: None, operand }
    }

    pub fn bytes(&self) -> usize {
        self.operand.layout.len() * self.field.element.size
    }

    /// Whether each unit of its node touches just its own part.
    pub fn is_disjoint(&self) -> bool {
        self.split && self.halo == 0
    }

    pub fn is_scattered(&self) -> bool {
        matches!(self.geometry(), Geometry::Scattered)
    }

    pub fn geometry(&self) -> Geometry {
        let (layout, size) = (&self.operand.layout, self.field.element.size);
        let Some(first_variable) = layout.variables().next() else { return Geometry::Empty };
        if let (Some((variable, offset)), Some(width)) =
            (layout.as_dense(), self.operand.unit_width())
        {
            let units = Loop { count: self.operand.units(), stride: (width * size) as isize };
            return Geometry::Regular { variable, offset: offset * size, loops: vec![units] };
        }
        let Some(rows) = &self.operand.rows else { return Geometry::Scattered };
        if let (RowShape::Ragged(ends), Some((variable, offset))) = (rows, layout.as_dense())
            && u32::try_from(layout.len()).is_ok()
        {
            return Geometry::Ragged { variable, offset: offset * size, ends: ends.clone() };
        }
        let locate = |row: usize| {
            let positions = rows.positions(row..row + 1);
            let (variable, offset) = match positions.is_empty() {
                true => (first_variable, 0),
                false => layout.dense_at(&positions)?,
            };
            Some(Row { variable, offset: offset * size, len: positions.len() })
        };
        let listed = || {
            let count = Some(rows.count()).filter(|&count| {
                count <= MAX_PIECES.min(MOST_LISTED_ROWS.max(4 * layout.patches().len()))
                    || matches!(rows, RowShape::Ragged(_))
            })?;
            (0..count).map(locate).collect::<Option<_>>().map(Geometry::Listed)
        };
        locate(0)
            .and_then(|_| {
                self.regular_rows()
                    .or_else(|| self.row_starts().map(Geometry::Parts))
                    .or_else(listed)
            })
            .unwrap_or(Geometry::Scattered)
    }

    /// The first element of each row, if each is contiguous and they fall into a few regular parts.
    pub fn row_starts(&self) -> Option<Layout> {
        let Some(RowShape::Uniform { width, count }) = self.operand.rows else { return None };
        let layout =
            Some(&self.operand.layout).filter(|layout| layout.patches().len() <= FEW_PARTS)?;
        let has_whole_rows = |patch: &Patch| {
            let along_rows = patch.axes.iter().filter(|axis| !axis.step.is_multiple_of(width));
            width == 1 || along_rows.eq([&Axis::dense(width)])
        };
        let patches = layout.aligned_within([width], FEW_PARTS)?;
        let starts = patches
            .iter()
            .all(has_whole_rows)
            .then(|| layout.select(width, 0..1, count).ok())??;
        // Parts may line up as one loop whose rows overlap, which the verifier cannot follow.
        let is_nested = |patch: &Patch| {
            let loops = patch.axes.iter().map(|axis| Loop { count: axis.len, stride: axis.stride });
            StridedSet::new(patch.offset, width, loops).is_nested()
        };
        let are_nested = starts.patches().all(is_nested);
        are_nested.then_some(starts)
    }

    /// Given that the first row is contiguous.
    fn regular_rows(&self) -> Option<Geometry> {
        let Some(RowShape::Uniform { width, .. }) = self.operand.rows else { return None };
        self.operand.layout.single()?;
        let [patch] = self.operand.layout.aligned_within([width], 1)?.try_into().ok()?;
        let size = self.field.element.size;
        let between_rows = patch.axes.iter().filter(|axis| axis.step.is_multiple_of(width));
        let as_loop = |axis: &Axis| Loop { count: axis.len, stride: axis.stride * size as isize };
        let loops = between_rows.map(as_loop).collect();
        Some(Geometry::Regular { variable: patch.variable, offset: patch.offset * size, loops })
    }
}

impl Node {
    pub fn new(kernel: Kernel, origin: Origin, fields: Vec<NodeField>, units: usize) -> Self {
        Self {
            kernel,
            origin: Arc::new(origin),
            fields,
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
        let kernel = Kernel::Copy(element);
        let port = |(field, side): (TensorField, &Operand)| {
            NodeField::Data(Port::new(field, true, Operand { rows: None, ..side.clone() }))
        };
        let origin = Origin { label: label.clone(), tiles: Vec::new(), location };
        Self::new(
            kernel,
            origin,
            kernel.tensor_fields().zip([from, to]).map(port).collect(),
            from.layout.len(),
        )
    }

    pub fn is_copy(&self) -> bool {
        matches!(self.kernel, Kernel::Copy(_))
    }

    pub fn ports(&self) -> impl Iterator<Item = &Port> + Clone {
        self.fields.iter().filter_map(|field| match field {
            NodeField::Data(port) => Some(port),
            NodeField::State(_) => None,
        })
    }

    pub fn ports_mut(&mut self) -> impl Iterator<Item = &mut Port> {
        self.fields.iter_mut().filter_map(|field| match field {
            NodeField::Data(port) => Some(port),
            NodeField::State(_) => None,
        })
    }

    /// The units of one of its ports that go with some of its own.
    pub fn port_units(&self, port: &Port, units: &Range<usize>) -> Range<usize> {
        match port.results_of {
            _ if !port.split || units.len() >= self.units => 0..port.operand.units(),
            Some(piece) => units.start / piece..units.end.div_ceil(piece),
            None => units.start..units.end + port.halo,
        }
    }

    /// Just some of the units, which are whole pieces if it has those.
    pub fn narrowed(&self, units: &Range<usize>) -> Self {
        let mut part = self.clone();
        if units.len() >= self.units {
            return part;
        }
        for port in part.ports_mut().filter(|port| port.split) {
            let narrowed = port.operand.narrowed(self.port_units(port, units));
            // Results keep their home even if they are empty.
            if port.results_of.is_none() || narrowed.layout.len() > 0 {
                port.operand.layout = narrowed.layout;
            }
            port.operand.rows = narrowed.rows;
        }
        let Origin { label, tiles, location } = &*self.origin;
        let first = tiles.partition_point(|run| run.end <= units.start);
        let runs =
            tiles.iter().take(tiles.partition_point(|run| run.end < units.end) + 1).skip(first);
        let tiles =
            runs.map(|run| TileRun { end: run.end.min(units.end) - units.start, ..*run }).collect();
        let origin = Arc::new(Origin { label: label.clone(), tiles, location });
        Self { origin, units: units.len(), first_unit: self.first_unit + units.start, ..part }
    }

    /// The variables of its ports, with repeats.
    pub fn used(&self) -> impl Iterator<Item = VariableId> {
        self.ports().flat_map(|port| port.operand.layout.variables())
    }

    pub fn written(&self) -> impl Iterator<Item = VariableId> {
        self.ports()
            .filter(|port| port.field.direction.writes())
            .flat_map(|port| port.operand.layout.variables())
    }

    pub fn split_bytes(&self) -> usize {
        self.ports().filter(|port| port.split).map(Port::bytes).fold(0, usize::saturating_add)
    }

    pub fn whole_bytes(&self) -> usize {
        self.ports().filter(|port| !port.split).map(Port::bytes).fold(0, usize::saturating_add)
    }

    /// Roughly the bytes that running it touches. A split vertex is taken to read no more of its
    /// whole fields than of its split ones, as a look-up in a table does.
    pub fn cost(&self) -> usize {
        let (split, whole) = (self.split_bytes(), self.whole_bytes());
        let whole = if split > 0 && !self.is_coarse { whole.min(split) } else { whole };
        split.saturating_add(whole).saturating_add(CALL_COST)
    }
}
