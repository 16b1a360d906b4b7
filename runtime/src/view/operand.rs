//! A view as a vertex or a copy is connected to it.

use std::ops::Range;

use super::{Layout, RowShape};
use crate::base::GraphId;

/// A tensor or a list of rows, with its type erased.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub(crate) graph: GraphId,
    pub(crate) layout: Layout,
    pub(crate) rows: Option<RowShape>,
}

impl Operand {
    /// The field's `len()` as its vertex sees it: rows, or else elements.
    pub(crate) fn units(&self) -> usize {
        self.rows.as_ref().map_or(self.layout.len(), RowShape::count)
    }

    /// The positions of some of the units.
    pub(crate) fn positions(&self, units: Range<usize>) -> Range<usize> {
        self.rows.as_ref().map_or(units.clone(), |rows| rows.positions(units))
    }

    /// The units that hold some positions, of which there is at least one.
    pub(crate) fn units_at(&self, positions: Range<usize>) -> Range<usize> {
        let unit = |position: usize| match &self.rows {
            None => position,
            Some(RowShape::Uniform { width, .. }) => position / width,
            Some(RowShape::Ragged(ends)) => ends.partition_point(|&end| end <= position),
        };
        unit(positions.start)..unit(positions.end - 1) + 1
    }

    /// Just some of the units.
    pub(crate) fn narrowed(&self, units: Range<usize>) -> Self {
        let positions = self.positions(units.clone());
        let rows = self.rows.as_ref().map(|rows| match rows {
            &RowShape::Uniform { width, .. } => RowShape::Uniform { count: units.len(), width },
            RowShape::Ragged(ends) => {
                RowShape::Ragged(ends[units].iter().map(|end| end - positions.start).collect())
            }
        });
        Self { graph: self.graph, layout: self.layout.part(positions), rows }
    }

    /// The elements in each unit, if all have the same number.
    pub(crate) fn unit_width(&self) -> Option<usize> {
        match self.rows {
            None => Some(1),
            Some(RowShape::Uniform { width, .. }) => Some(width),
            Some(RowShape::Ragged(_)) => None,
        }
    }
}
