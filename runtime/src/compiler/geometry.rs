//! Where the units of a view lie, which decides whether it can be passed in place, and how.

use std::sync::Arc;

use crate::base::VariableId;
use crate::base::limits::MAX_PIECES;
use crate::machine::tuning::{FEW_PARTS, MOST_LISTED_ROWS};
use crate::region::{Loop, StridedSet};
use crate::vertex::Row;
use crate::view::{Axis, Layout, Operand, RowShape};

/// From the cheapest to look up to the dearest. Offsets and strides are in bytes.
#[derive(Clone, Debug)]
pub(super) enum Geometry {
    Empty,
    /// Each unit is contiguous, and begins `stride` after the last.
    Even {
        variable: VariableId,
        offset: usize,
        stride: isize,
    },
    /// Rows that lie end to end from there, and the position at which each ends.
    Ragged {
        variable: VariableId,
        offset: usize,
        ends: Arc<[usize]>,
    },
    /// Contiguous rows that several loops lead to.
    Nested {
        variable: VariableId,
        offset: usize,
        loops: Vec<Loop>,
    },
    /// Contiguous rows in a few regular parts: the first element of each.
    Parts(Layout),
    Listed(Arc<[Row]>),
    /// Some unit is not contiguous, or the elements of a slice are not.
    Scattered,
}

impl Geometry {
    /// An element takes `size` bytes.
    pub fn of(operand: &Operand, size: usize) -> Self {
        let layout = &operand.layout;
        if layout.len() == 0 {
            return Self::Empty;
        }
        if let Some((variable, start)) = layout.as_dense() {
            let offset = start * size;
            if let Some(width) = operand.unit_width() {
                return Self::Even { variable, offset, stride: (width * size) as isize };
            }
            // A plan counts their elements in 32 bits.
            if let Some(RowShape::Ragged(ends)) = &operand.rows
                && u32::try_from(layout.len()).is_ok()
            {
                return Self::Ragged { variable, offset, ends: ends.clone() };
            }
        }
        let Some(rows) = &operand.rows else { return Self::Scattered };
        if locate_row(layout, rows, 0, size).is_none() {
            return Self::Scattered;
        }
        if let Some(regular) = regular_rows(operand, size) {
            return regular;
        }
        if let Some(starts) = row_starts(operand) {
            return Self::Parts(starts);
        }
        listed_rows(layout, rows, size).map_or(Self::Scattered, Self::Listed)
    }

    /// As [`Self::of`], for units that are planes of this `shape`. Those need not be contiguous, if all have the same strides.
    pub fn of_planes(operand: &Operand, shape: &[usize], size: usize) -> Self {
        let layout = &operand.layout;
        if layout.len() == 0 {
            return Self::Empty;
        }
        let count = operand.units();
        let Some(loops) = plane_loops(layout, shape, 1) else { return Self::Scattered };
        let Ok(starts) = layout.select(layout.len() / count, 0..1, count) else {
            return Self::Scattered;
        };
        // Parts may line up as one loop whose planes overlap, which the verifier cannot follow.
        for patch in starts.patches() {
            let outer = patch.axes.iter().map(|axis| Loop { count: axis.len, stride: axis.stride });
            if !StridedSet::new(patch.offset, 1, outer.chain(loops.iter().copied())).is_nested() {
                return Self::Scattered;
            }
        }
        if let Some(patch) = starts.single().filter(|patch| patch.axes.len() <= 1) {
            let stride =
                patch.axes.first().map_or((layout.len() / count) as isize, |axis| axis.stride);
            return Self::Even {
                variable: patch.variable,
                offset: patch.offset * size,
                stride: stride * size as isize,
            };
        }
        Self::Parts(starts)
    }
}

/// The loops over a plane of this `shape`, if the view is a few parts of whole planes that all have the same.
/// An element takes `size`.
pub(super) fn plane_loops(layout: &Layout, shape: &[usize], size: usize) -> Option<Vec<Loop>> {
    let steps = (0..=shape.len()).map(|dim| shape[dim..].iter().product::<usize>());
    let mut common = None;
    for patch in layout.aligned_within(steps.clone(), FEW_PARTS)? {
        let mut loops = Vec::new();
        for (&count, step) in shape.iter().zip(steps.clone().skip(1)) {
            let axis = patch.axes.iter().find(|axis| (axis.len, axis.step) == (count, step));
            let stride = if count == 1 { 0 } else { axis?.stride };
            loops.push(Loop { count, stride: stride * size as isize });
        }
        if *common.get_or_insert_with(|| loops.clone()) != loops {
            return None;
        }
    }
    common
}

/// Rows of one patch, given that the first is contiguous.
fn regular_rows(operand: &Operand, size: usize) -> Option<Geometry> {
    let Some(RowShape::Uniform { width, .. }) = operand.rows else { return None };
    operand.layout.single()?;
    let patch = operand.layout.aligned_within([width], 1)?.pop()?;
    let mut loops = Vec::new();
    for axis in patch.axes.iter().filter(|axis| axis.step.is_multiple_of(width)) {
        loops.push(Loop { count: axis.len, stride: axis.stride * size as isize });
    }
    let variable = patch.variable;
    let offset = patch.offset * size;
    Some(match loops[..] {
        [] => Geometry::Even { variable, offset, stride: (width * size) as isize },
        [only] => Geometry::Even { variable, offset, stride: only.stride },
        _ => Geometry::Nested { variable, offset, loops },
    })
}

/// The first element of each row, if each is contiguous and they fall into a few regular parts.
pub(super) fn row_starts(operand: &Operand) -> Option<Layout> {
    let Some(RowShape::Uniform { width, count }) = operand.rows else { return None };
    let layout = &operand.layout;
    if layout.patches().len() > FEW_PARTS {
        return None;
    }
    for patch in layout.aligned_within([width], FEW_PARTS)? {
        let along_rows = patch.axes.iter().filter(|axis| !axis.step.is_multiple_of(width));
        if width > 1 && !along_rows.eq([&Axis::dense(width)]) {
            return None;
        }
    }
    let starts = layout.select(width, 0..1, count).ok()?;
    // Parts may line up as one loop whose rows overlap, which the verifier cannot follow.
    for patch in starts.patches() {
        let loops = patch.axes.iter().map(|axis| Loop { count: axis.len, stride: axis.stride });
        if !StridedSet::new(patch.offset, width, loops).is_nested() {
            return None;
        }
    }
    Some(starts)
}

/// Every row, if each is contiguous and the list would not be far longer than the view's own description.
fn listed_rows(layout: &Layout, rows: &RowShape, size: usize) -> Option<Arc<[Row]>> {
    let most = MAX_PIECES.min(MOST_LISTED_ROWS.max(4 * layout.patches().len()));
    if rows.count() > most && !matches!(rows, RowShape::Ragged(_)) {
        return None;
    }
    let mut listed = Vec::new();
    for row in 0..rows.count() {
        listed.push(locate_row(layout, rows, row, size)?);
    }
    Some(listed.into())
}

/// Nothing, if the row is not contiguous. An empty one lies at the start of the view's first variable.
fn locate_row(layout: &Layout, rows: &RowShape, row: usize, size: usize) -> Option<Row> {
    let positions = rows.positions(row..row + 1);
    if positions.is_empty() {
        return Some(Row { variable: layout.variables().next()?, offset: 0, len: 0 });
    }
    let (variable, start) = layout.dense_at(&positions)?;
    Some(Row { variable, offset: start * size, len: positions.len() })
}
