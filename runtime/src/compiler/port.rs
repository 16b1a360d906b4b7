//! A port: a tensor field of a node, with the view that it is connected to.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::geometry::Geometry;
use crate::base::VariableId;
use crate::plan::TensorField;
use crate::vertex::{AccessMap, Hole};
use crate::view::{Layout, Operand};

#[derive(Clone, Debug)]
pub(super) struct Port {
    pub field: TensorField,
    pub access: AccessMap,
    /// Whether it stands for a reduced field, with a row for the result of each piece.
    pub holds_results: bool,
    /// For a grid whose units are planes, the shape of one. It is set before any pass asks for the geometry.
    pub plane: Option<Arc<[usize]>>,
    /// In a panel, what it leaves alone of each plane.
    pub hole: Option<Hole>,
    operand: Operand,
    /// That of `operand`, once some pass has asked.
    geometry: OnceLock<Geometry>,
}

impl Port {
    pub fn new(field: TensorField, access: AccessMap, operand: Operand) -> Self {
        Self {
            field,
            access,
            holds_results: false,
            plane: None,
            hole: None,
            operand,
            geometry: OnceLock::new(),
        }
    }

    pub fn operand(&self) -> &Operand {
        &self.operand
    }

    pub fn layout(&self) -> &Layout {
        &self.operand.layout
    }

    pub fn connect(&mut self, operand: Operand) {
        self.operand = operand;
        self.geometry = OnceLock::new();
    }

    /// Connects it to other elements, in the same rows.
    pub fn move_to(&mut self, layout: Layout) {
        self.connect(Operand { layout, ..self.operand.clone() });
    }

    pub fn geometry(&self) -> &Geometry {
        self.geometry.get_or_init(|| match &self.plane {
            Some(shape) => Geometry::of_planes(&self.operand, shape, self.field.element.size),
            None => Geometry::of(&self.operand, self.field.element.size),
        })
    }

    pub fn is_scattered(&self) -> bool {
        matches!(self.geometry(), Geometry::Scattered)
    }

    pub fn is_split(&self) -> bool {
        self.access.is_split()
    }

    pub fn reads(&self) -> bool {
        self.field.direction.reads()
    }

    /// Whether what it touches held nothing that it needs. The results of pieces start from nothing, even for an `InOut`.
    pub fn overwrites(&self) -> bool {
        !self.reads() || self.holds_results
    }

    pub fn writes(&self) -> bool {
        self.field.direction.writes()
    }

    pub fn uses(&self, variable: VariableId) -> bool {
        self.layout().variables().any(|used| used == variable)
    }

    pub fn bytes(&self) -> usize {
        self.layout().len() * self.field.element.size
    }

    /// Its own units that some of its node's touch.
    pub fn image(&self, units: &Range<usize>) -> Range<usize> {
        self.access.image(units, self.operand.units())
    }

    /// The units of its node, which has `all`, that touch some of its positions.
    pub fn preimage(&self, positions: Range<usize>, all: usize) -> Range<usize> {
        self.access.preimage(&self.operand.units_at(positions), all)
    }
}
