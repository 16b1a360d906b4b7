//! One vertex or copy in a plan.

use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use crate::base::{ElementType, Error, ErrorKind, LabelId, Tile};
use crate::graph::TileRun;
use crate::vertex::{Binding, Combine, Direction, FieldKind, Form, Lattice, Signature};

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub kernel: Kernel,
    pub origin: Arc<Origin>,
    /// One for each of the kernel's fields.
    pub bindings: Vec<Binding>,
    /// For a vertex at a point.
    pub lattice: Option<Arc<Lattice>>,
    /// The number of its first unit in the whole vertex, of which a rank may run a part.
    pub first_unit: usize,
    /// Elements or rows of the split fields: in all, and in each grain or, in a strip, each tick.
    pub all_units: usize,
    pub grain_units: usize,
    /// The units of each call of the vertex but the last, if they are fixed.
    pub piece: Option<usize>,
    /// Whether the vertex promises that cuts do not matter, but to its reduced fields.
    pub may_be_cut: bool,
    /// Whether no call of the vertex may span two tiles, so that a failure can name its tile.
    pub by_tile: bool,
    /// Whether a copy should write past the cache.
    pub streams: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kernel {
    Vertex(&'static Signature),
    /// From its first field to its second, at most one of which is scattered.
    Copy(ElementType),
    /// From all the pieces' results of a reduced field to that field, which is split.
    Total {
        combine: Combine,
        element: ElementType,
        direction: Direction,
    },
}

/// A field that holds a tensor, as its kernel declares it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TensorField {
    /// Its place among all the kernel's slots.
    pub index: usize,
    pub name: &'static str,
    pub direction: Direction,
    pub form: Form,
    pub element: ElementType,
}

/// What messages and profiles call a call. One vertex type in one compute set shares a label.
#[derive(Debug)]
pub(crate) struct Label {
    pub id: LabelId,
    /// The compute set's name, or what a copy step copies.
    pub step: Arc<str>,
    /// The vertex type's name, or "copy".
    pub kernel: &'static str,
    /// For a copy that stages a field: that field, and its vertex's name.
    pub stages: Option<(&'static str, &'static str)>,
}

/// Where in the user's program a call came from.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub label: Arc<Label>,
    /// A copy has none.
    pub tiles: Vec<TileRun>,
    pub location: &'static Location<'static>,
}

impl Kernel {
    pub fn field_count(self) -> usize {
        match self {
            Self::Vertex(signature) => signature.slots().count(),
            Self::Copy(_) | Self::Total { .. } => 2,
        }
    }

    /// The field at `index`, unless it is state.
    pub fn tensor_field(self, index: usize) -> Option<TensorField> {
        self.tensor_fields().find(|field| field.index == index)
    }

    pub fn tensor_fields(self) -> TensorFields {
        TensorFields { kernel: self, index: 0, field: 0, entry: 0 }
    }

    pub fn updates_in_place(self) -> bool {
        self.tensor_fields().any(|field| field.direction == Direction::InOut)
    }
}

/// By hand, since adapters would be compiled again in each of the many loops over it.
#[derive(Clone)]
pub(crate) struct TensorFields {
    kernel: Kernel,
    /// Of the next slot, and where that is in a vertex's signature.
    index: usize,
    field: usize,
    entry: usize,
}

impl Iterator for TensorFields {
    type Item = TensorField;

    fn next(&mut self) -> Option<TensorField> {
        let (element, written) = match self.kernel {
            Kernel::Vertex(signature) => return self.next_of_vertex(signature),
            Kernel::Copy(element) => (element, Direction::Output),
            Kernel::Total { element, direction, .. } => (element, direction),
        };
        let index = self.index;
        let &(name, direction) = [("from", Direction::Input), ("to", written)].get(index)?;
        self.index += 1;
        Some(TensorField { index, name, direction, form: Form::Slice, element })
    }
}

impl TensorFields {
    fn next_of_vertex(&mut self, signature: &Signature) -> Option<TensorField> {
        loop {
            let field = signature.fields.get(self.field)?;
            if self.entry == field.array.unwrap_or(1) {
                self.field += 1;
                self.entry = 0;
                continue;
            }
            let index = self.index;
            self.index += 1;
            self.entry += 1;
            if let FieldKind::Data(direction, form, element) = field.kind {
                return Some(TensorField { index, name: field.name, direction, form, element });
            }
        }
    }
}

impl Label {
    /// The kernel of a copy that takes an output on, past the cache.
    pub const STREAM: &str = "stream";
}

impl Call {
    #[inline]
    pub fn walks_tiles(&self) -> bool {
        self.lattice.as_ref().is_some_and(|lattice| !lattice.is_flat)
    }

    pub fn is_stream(&self) -> bool {
        self.streams && self.origin.label.kernel == Label::STREAM
    }

    /// The units that it covers for some of its group's grains. The executor and the verifier
    /// both go by this.
    #[inline(always)]
    pub fn units(&self, grains: &Range<usize>) -> Range<usize> {
        grains.start * self.grain_units..grains.end * self.grain_units
    }

    pub fn tensors(&self) -> impl Iterator<Item = (TensorField, &Binding)> + Clone {
        self.kernel.tensor_fields().map(|field| (field, &self.bindings[field.index]))
    }

    /// The bytes of all its split fields.
    pub fn split_bytes(&self) -> usize {
        let split = self
            .tensors()
            .filter(|(_, binding)| binding.is_split() && !matches!(binding, Binding::Partials(_)));
        split
            .map(|(field, binding)| binding.elements(None) * field.element.size)
            .fold(0, usize::saturating_add)
    }
}

impl Origin {
    /// The lowest and the highest tile of some of a vertex's units.
    pub fn tile_bounds(&self, units: &Range<usize>) -> (Tile, Tile) {
        let run_of =
            |unit| self.tiles.partition_point(|run| run.end <= unit).min(self.tiles.len() - 1);
        let runs =
            &self.tiles[run_of(units.start)..=run_of(units.end.saturating_sub(1).max(units.start))];
        let first = (runs[0].tile, runs[0].tile);
        runs.iter().fold(first, |(low, high), run| (low.min(run.tile), high.max(run.tile)))
    }

    /// The compute set, the vertex, and the tiles of some units.
    pub fn describe(&self, units: &Range<usize>) -> String {
        let tile = match self.tile_bounds(units) {
            (low, high) if low == high => format!("tile {low}"),
            (low, high) => format!("one of tiles {low} to {high}"),
        };
        format!("compute set `{}`: vertex `{}` on {tile}", self.label.step, self.label.kernel)
    }

    #[cold]
    pub fn failure(&self, units: &Range<usize>, failure: &str) -> Error {
        let message = format!("{} {failure}\n  added at {}", self.describe(units), self.location);
        Error::new(ErrorKind::Run, message)
    }
}
