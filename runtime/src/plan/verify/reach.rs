//! The bytes that a call can reach through a binding.

use std::ops::Range;

use crate::base::VariableId;
use crate::plan::{Memory, Plan};
use crate::region::{Loop, StridedSet};
use crate::vertex::{AccessMap, Binding, Hole, Space, Spacing, Span, Steps};
use crate::view::{Axis, Patch};

/// Visits each space, and bytes in it, that a call on `units` can reach. Elements take `size`.
pub(super) fn reach(
    binding: &Binding,
    size: usize,
    units: Range<usize>,
    visit: &mut dyn FnMut(Space, StridedSet),
) {
    match binding {
        Binding::State(_) => {}
        Binding::Scattered(layout) => layout.clip(&units, &mut |slab| {
            visit(Space::Variable(slab.variable), slab.addresses(0, size))
        }),
        Binding::Partials(partials) => {
            let byte = |piece: usize| {
                piece
                    .saturating_mul(partials.len)
                    .saturating_add(partials.first)
                    .saturating_mul(size)
            };
            let pieces = partials.pieces(&units);
            visit(
                Space::Variable(partials.variable),
                StridedSet::run(byte(pieces.start)..byte(pieces.end)),
            );
        }
        Binding::Span(span) => match span.access {
            AccessMap::Whole => reach_span(span, size, 0..span.count, visit),
            // A span's rate is one, as `verify_bindings` has seen.
            AccessMap::Split { reach, .. } => {
                reach_span(span, size, units.start..units.end + reach, visit)
            }
            AccessMap::Stepped(Steps { step, skip, reach, .. }) => {
                let [start, end] = [units.start * step, units.end * step + reach]
                    .map(|unit| unit.saturating_sub(skip).min(span.count));
                reach_span(span, size, start..end, visit)
            }
        },
    }
}

fn reach_span(
    span: &Span,
    size: usize,
    units: Range<usize>,
    visit: &mut dyn FnMut(Space, StridedSet),
) {
    let Some(Hole { at, turns }) = span.hole.as_deref() else {
        return reach_units(span, size, units, visit);
    };
    let Loop { count, stride } = span.plane[*at];
    for side in [0..turns.start, turns.end..count] {
        let mut part = span.clone();
        part.plane[*at].count = side.len();
        reach_units(&part, size, units.clone(), &mut |space, mut bytes| {
            bytes.start = bytes.start.wrapping_add_signed(stride.wrapping_mul(side.start as isize));
            visit(space, bytes)
        });
    }
}

fn reach_units(
    span: &Span,
    size: usize,
    units: Range<usize>,
    visit: &mut dyn FnMut(Space, StridedSet),
) {
    let run = if span.plane.is_empty() { span.width.saturating_mul(size) } else { size };
    let plane = || span.plane.iter().copied();
    match span.spacing.as_deref() {
        _ if units.is_empty() => {}
        None => {
            let first =
                span.offset.wrapping_add_signed(span.stride.wrapping_mul(units.start as isize));
            let rows = Loop { count: units.len(), stride: span.stride };
            visit(span.space, StridedSet::new(first, run, plane().chain([rows])));
        }
        Some(Spacing::Offsets(offsets)) => {
            let byte = |row: usize| (offsets[row] as usize * size).saturating_add(span.offset);
            visit(span.space, StridedSet::run(byte(units.start)..byte(units.end)));
        }
        Some(Spacing::Table(rows)) => rows[units].iter().for_each(|row| {
            let bytes = StridedSet::new(row.offset, row.len.saturating_mul(size), []);
            visit(Space::Variable(row.variable), bytes);
        }),
        Some(Spacing::Parts(starts)) => starts.clip(&units, &mut |slab| {
            let nest = slab
                .axes()
                .map(|axis| Loop { count: axis.len, stride: axis.stride * size as isize });
            visit(
                Space::Variable(slab.variable),
                StridedSet::new(slab.offset * size, run, nest.chain(plane())),
            );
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

/// The bytes that a space has, if it exists. A variable in windows has some only for a strip.
pub(super) fn size_of_space(plan: &Plan, space: Space, in_strip: bool) -> Option<usize> {
    match space {
        Space::Nowhere => Some(0),
        Space::Local => (!in_strip).then_some(plan.local_bytes),
        Space::Variable(variable) => plan.homes.get(variable).map(|home| match &home.memory {
            Memory::Windows(bytes) if in_strip => bytes.len(),
            _ => home.bytes,
        }),
    }
}

pub(super) fn lies_within(plan: &Plan, space: Space, bytes: &StridedSet, in_strip: bool) -> bool {
    bytes.is_nested()
        && size_of_space(plan, space, in_strip).is_some_and(|size| bytes.bounds().end <= size)
}

/// Some bytes that lie within a space, as addresses in the arena. One thread's memory comes after the
/// variables', and then those with no home. Temporaries share memory, so overlap is judged on these.
/// A constant has none.
pub(super) fn in_arena(plan: &Plan, space: Space, bytes: StridedSet) -> Option<StridedSet> {
    let start = match space {
        Space::Nowhere => 0,
        Space::Local => plan.shared_bytes,
        Space::Variable(variable) => match &plan.homes[variable].memory {
            Memory::Arena(start) => *start,
            Memory::Constant(_) => return None,
            Memory::Lent(start) => plan.shared_bytes + plan.local_bytes + start,
            Memory::Windows(bytes) => plan.shared_bytes + plan.local_bytes + bytes.start,
        },
    };
    Some(StridedSet { start: start.saturating_add(bytes.start), ..bytes })
}
