//! The bytes that a call can reach through a binding.

use std::ops::Range;

use crate::base::VariableId;
use crate::plan::Plan;
use crate::region::{Loop, StridedSet};
use crate::vertex::{Binding, Space, Spacing, Span};
use crate::view::{Axis, Patch};

/// Visits each space, and bytes in it, that a call on `units` can reach. Elements take `size`.
pub(super) fn reach(
    binding: &Binding,
    size: usize,
    units: Range<usize>,
    visit: &mut impl FnMut(Space, StridedSet),
) {
    match binding {
        Binding::State(_) => {}
        Binding::Scattered(layout) => layout.clip(&units, &mut |slab| {
            visit(Space::Variable(slab.variable), slab.addresses(0, size))
        }),
        Binding::Span(span) if span.split => reach_span(span, size, units, visit),
        Binding::Span(span) => reach_span(span, size, 0..span.count, visit),
    }
}

fn reach_span(
    span: &Span,
    size: usize,
    units: Range<usize>,
    visit: &mut impl FnMut(Space, StridedSet),
) {
    let run = span.width.saturating_mul(size);
    match span.spacing.as_deref() {
        _ if units.is_empty() => {}
        None => {
            let first =
                span.offset.wrapping_add_signed(span.stride.wrapping_mul(units.start as isize));
            let rows = Loop { count: units.len(), stride: span.stride };
            visit(span.space, StridedSet::new(first, run, [rows]));
        }
        Some(Spacing::Table(rows)) => rows[units].iter().for_each(|row| {
            let bytes = StridedSet::new(row.offset, row.len.saturating_mul(size), []);
            visit(Space::Variable(row.variable), bytes);
        }),
        Some(Spacing::Nested(loops)) => {
            // As a patch whose positions are rows and whose offsets are bytes, it can be clipped.
            let mut step = span.count;
            let axis = |&Loop { count, stride }: &Loop| {
                step /= count;
                Axis { len: count, step, stride }
            };
            let axes = loops.iter().map(axis).collect();
            let rows =
                Patch { variable: VariableId::new(0), offset: span.offset, position: 0, axes };
            rows.slab().clip(&units, &mut |slab| {
                let nest = slab.axes().map(|axis| Loop { count: axis.len, stride: axis.stride });
                visit(span.space, StridedSet::new(slab.offset, run, nest));
            });
        }
    }
}

/// Where a space lies if one thread's memory follows the variables'. Temporaries share memory, so
/// overlap is judged on these addresses.
pub(super) fn extent(plan: &Plan, space: Space) -> Option<Range<usize>> {
    let (start, bytes) = match space {
        Space::Nowhere => (0, 0),
        Space::Local => (plan.shared_bytes, plan.local_bytes),
        Space::Variable(variable) => {
            plan.homes.get(variable).map(|home| (home.start, home.bytes))?
        }
    };
    Some(start..start.checked_add(bytes)?)
}

/// Some bytes of a space as such addresses, if they lie within it.
pub(super) fn located(plan: &Plan, space: Space, bytes: StridedSet) -> Option<StridedSet> {
    let extent = extent(plan, space)?;
    let fits = bytes.is_nested() && bytes.bounds().end <= extent.len();
    fits.then(|| StridedSet { start: extent.start + bytes.start, ..bytes })
}
