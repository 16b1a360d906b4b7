//! Lowers the grids of a vertex at a point to views, so that no pass need know of origins or borders.

use std::ops::Range;
use std::sync::Arc;

use super::VertexRecord;
use crate::base::Result;
use crate::vertex::{Argument, Domain, Given, Lattice, PointField, Problem, Slot};
use crate::view::{Extent, Layout, Operand, RawGrid, RowShape, Tensor};

pub(super) fn given(index: usize, slot: Slot, grid: &RawGrid) -> Given<'_> {
    Given { index, slot, outline: &grid.outline, strides: grid.stored.strides(), is_bare: false }
}

impl VertexRecord {
    /// Gives a vertex with `each` its lattice, and each grid its view, once all are connected.
    pub fn lay_out(&mut self, set: &str) -> Result<()> {
        if self.signature.each.is_none() {
            return Ok(());
        }
        let along = match self.arguments.first().filter(|_| self.signature.carries()) {
            Some(Some(Argument::State(along))) => along.downcast_ref().copied(),
            Some(_) => return Ok(()),
            None => None,
        };
        let mut fields = Vec::new();
        for (index, slot) in self.signature.slots().enumerate().filter(|(_, slot)| slot.is_grid()) {
            let Some(Argument::Grid { grid, .. }) = &self.arguments[index] else { return Ok(()) };
            fields.push(given(index, slot, grid));
        }
        let lattice = Domain::of(&fields, self.signature)
            .and_then(|domain| Lattice::new(self.signature, &fields, domain, along, true))
            .map_err(|Problem { what, help }| self.error(set, &what, help))?;
        let mut arguments = self.arguments.clone();
        for field in &lattice.fields {
            if let Some(Argument::Grid { grid, operand }) = &mut arguments[field.index] {
                *operand = Some(operand_for(grid, field, &lattice)?);
            }
        }
        self.arguments = arguments;
        self.lattice = Some(Arc::new(lattice));
        Ok(())
    }
}

/// All that the vertex reaches of a grid, as a list of planes.
fn operand_for(grid: &RawGrid, field: &PointField, lattice: &Lattice) -> Result<Operand> {
    let graph = grid.stored.graph;
    if lattice.points() == 0 {
        return Ok(Operand {
            graph,
            layout: Layout::default(),
            rows: Some(RowShape::Uniform { count: 0, width: 0 }),
        });
    }
    let len = |own_dim: usize| grid.stored.shape()[own_dim];
    let mut view = grid.stored.reshape(Vec::from_iter(
        field.courses.iter().map(|course| course.own_dim.map_or(1, len)),
    ))?;
    for &dim in &lattice.order[1..] {
        let course = &field.courses[dim];
        view = view.slice_from(dim, course.extent.stored.start, &course.held)?;
    }
    if !lattice.order.is_sorted() {
        view = view.permute(&lattice.order)?;
    }
    let cut = &field.courses[lattice.order[0]];
    view = with_border(&view, &cut.extent, &cut.held)?;
    let count = view.shape()[0];
    let rows = (!lattice.is_flat).then_some(RowShape::Uniform { count, width: view.len() / count });
    Ok(Operand { graph, layout: view.layout, rows })
}

/// Some indices of the first dimension, which may lie beyond its edges.
fn with_border(stored: &Tensor<u8>, extent: &Extent, indices: &Range<isize>) -> Result<Tensor<u8>> {
    let Range { start, end } = extent.readable;
    let [low, high] = &extent.edges;
    let mut parts = Vec::new();
    for (edge, wanted) in [
        (low.as_ref(), indices.start..indices.end.min(start)),
        (None, indices.start.max(start)..indices.end.min(end)),
        (high.as_ref(), indices.start.max(end)..indices.end),
    ] {
        if wanted.is_empty() {
            continue;
        }
        let Some(edge) = edge else {
            parts.push(stored.clone().slice_from(0, extent.stored.start, &wanted)?);
            continue;
        };
        let before = (wanted.start..edge.around.start).len();
        let after = (edge.around.end..wanted.end).len();
        let padded = stored.clone().slice_from(0, extent.stored.start, &edge.around)?.pad(
            0,
            before,
            after,
            edge.border,
        )?;
        parts.push(padded.slice_from(0, edge.around.start - before as isize, &wanted)?);
    }
    if parts.len() == 1 { Ok(parts.remove(0)) } else { Tensor::concat(&parts, 0) }
}
