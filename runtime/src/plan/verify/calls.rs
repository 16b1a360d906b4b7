//! Each call on its own: the right bindings, in bounds, and no writable field overlapping another.

use super::reach::{in_arena, lies_within, reach, size_of_space};
use super::{Site, require_in};
use crate::base::limits::MAX_ALIGN;
use crate::base::{PhaseId, Result};
use crate::plan::{Call, Group, Kernel, Memory, Order, Plan, TensorField};
use crate::region::{Access, conflicts};
use crate::vertex::{AccessMap, Binding, FieldKind, Form, Hole, Space, Spacing, Span, Steps};

pub(super) fn verify_group(plan: &Plan, phase: PhaseId, group: &Group) -> Result<()> {
    let (in_strip, block) = match &group.order {
        Order::Blocks(blocks) => (false, blocks.grains),
        Order::Strips(_) => (true, 1),
    };
    require_in(phase, block > 0, "a block", "is empty")?;
    let block = 0..block.min(group.grains);
    for call in &group.calls {
        let has_its_units =
            in_strip || call.grain_units.checked_mul(group.grains) == Some(call.all_units);
        verify_bindings(plan, phase, call, has_its_units.then_some(call.all_units), in_strip)?;
        let mut touched = Vec::new();
        for (field, binding) in call.tensors() {
            let site = Site { call, field: field.name };
            let writes = field.direction.writes();
            let units = if binding.is_local() { call.units(&block) } else { 0..call.all_units };
            let mut reached = Vec::new();
            reach(binding, field.element.size, units, &mut |space, bytes| {
                reached.push((space, bytes))
            });
            for (space, bytes) in reached {
                require_in(
                    phase,
                    lies_within(plan, space, &bytes, in_strip),
                    site,
                    "is out of bounds",
                )?;
                match in_arena(plan, space, bytes) {
                    Some(bytes) => touched.push((bytes, writes, site)),
                    None => require_in(phase, !writes, site, "writes a constant")?,
                }
            }
        }
        let accesses =
            touched.iter().map(|(set, writes, site)| Access { set, writes: *writes, tag: site });
        conflicts(accesses, |writer, other, _| {
            require_in(phase, false, writer, format_args!("overlaps {other}"))
        })?;
    }
    Ok(())
}

fn verify_bindings(
    plan: &Plan,
    phase: PhaseId,
    call: &Call,
    units: Option<usize>,
    in_strip: bool,
) -> Result<()> {
    let label = &call.origin.label;
    let subject = format_args!("`{}` in `{}`", label.kernel, label.step);
    let is_bound = call.bindings.len() == call.kernel.field_count();
    require_in(phase, is_bound, subject, "has a field that is not bound")?;
    require_in(phase, units.is_some(), subject, "has too many units")?;
    let is_copy = matches!(call.kernel, Kernel::Copy(_));
    let scattered = call.bindings.iter().filter(|binding| matches!(binding, Binding::Scattered(_)));
    require_in(phase, scattered.count() <= usize::from(is_copy), subject, "has a scattered field")?;
    let wanted = if let Kernel::Vertex(signature) = call.kernel {
        signature.each.map(|_| (signature.id)())
    } else {
        None
    };
    let found = call.lattice.as_ref().map(|lattice| (lattice.signature.id)());
    require_in(phase, wanted == found, subject, "has a lattice that is not its own")?;
    let has_planes = call.walks_tiles();

    const UNSUITED: &str = "has a binding that does not suit it";
    for (field, binding) in call.tensors() {
        let suits = match binding {
            Binding::State(_) => false,
            Binding::Scattered(layout) => Some(layout.len()) == units,
            Binding::Partials(partials) => {
                let has_form =
                    field.form == Form::Slice || (field.form == Form::Scalar && partials.len == 1);
                let is_whole = plan
                    .homes
                    .get(partials.variable)
                    .is_some_and(|home| !matches!(home.memory, Memory::Windows(_)));
                let suits = partials.piece > 0
                    && partials.size == field.element.size
                    && field.element.align <= MAX_ALIGN;
                matches!(call.kernel, Kernel::Vertex(_)) && has_form && is_whole && suits
            }
            Binding::Span(span) => {
                // Neighbouring calls share what they reach, so none may write it.
                let may_reach = !is_copy && !field.direction.writes();
                let is_cut_alike = match span.access {
                    AccessMap::Whole => !is_copy,
                    AccessMap::Split { rate, reach } => {
                        rate == 1
                            && span.count.checked_sub(reach) == units
                            && (reach == 0 || may_reach)
                    }
                    AccessMap::Stepped(Steps { step, reach, .. }) => {
                        let end =
                            units.and_then(|units| units.checked_mul(step)?.checked_add(reach));
                        has_planes
                            && field.form.is_grid()
                            && step > 0
                            && end.is_some()
                            && (reach == 0 || may_reach)
                    }
                };
                is_cut_alike
                    && span.size == field.element.size
                    && is_addressable(plan, span, in_strip)
                    && is_aligned(span, field)
                    && has_form(span, field, has_planes)
                    && span.hole.as_deref().is_none_or(|hole| may_reach && lies_inside(hole, span))
            }
        };
        require_in(phase, suits, Site { call, field: field.name }, UNSUITED)?;
    }
    let Kernel::Vertex(signature) = call.kernel else { return Ok(()) };
    signature.slots().zip(&call.bindings).try_for_each(|(field, binding)| {
        let FieldKind::State { id, .. } = field.kind else { return Ok(()) };
        let suits = matches!(binding, Binding::State(value) if id() == (**value).type_id());
        require_in(phase, suits, Site { call, field: field.name }, UNSUITED)
    })
}

/// Whether a plane has turns on both sides of it. A broadcast grid reads its first without asking.
fn lies_inside(Hole { at, turns }: &Hole, span: &Span) -> bool {
    let fits = |count| 0 < turns.start && turns.start < turns.end && turns.end < count;
    span.plane.get(*at).is_some_and(|next| fits(next.count))
}

/// Whether each unit has an address. Even a field with no units must start within its space.
fn is_addressable(plan: &Plan, span: &Span, in_strip: bool) -> bool {
    let starts_inside =
        size_of_space(plan, span.space, in_strip).is_some_and(|size| span.offset <= size);
    let spaced_units = match span.spacing.as_deref() {
        None => Some(span.count),
        Some(_) if span.space == Space::Local => None,
        Some(Spacing::Table(rows)) => Some(rows.len()),
        Some(Spacing::Offsets(offsets)) => {
            offsets.len().checked_sub(1).filter(|_| offsets.is_sorted())
        }
        Some(Spacing::Parts(starts)) => Some(starts.len()).filter(|_| span.width > 0),
        Some(Spacing::Nested(loops)) => {
            loops.iter().try_fold(1, |count: usize, next| count.checked_mul(next.count))
        }
    };
    starts_inside && spaced_units == Some(span.count)
}

fn is_aligned(span: &Span, field: TensorField) -> bool {
    let aligned = |bytes: usize| bytes.is_multiple_of(field.element.align);
    let stays_aligned = match span.spacing.as_deref() {
        None => aligned(span.stride.unsigned_abs()),
        Some(Spacing::Parts(_) | Spacing::Offsets(_)) => true,
        Some(Spacing::Table(rows)) => rows.iter().all(|row| aligned(row.offset)),
        Some(Spacing::Nested(loops)) => {
            loops.iter().all(|next| aligned(next.stride.unsigned_abs()))
        }
    };
    let has_aligned_planes = span.plane.iter().all(|next| aligned(next.stride.unsigned_abs()));
    field.element.align <= MAX_ALIGN && aligned(span.offset) && stays_aligned && has_aligned_planes
}

fn has_form(span: &Span, field: TensorField, has_planes: bool) -> bool {
    let is_slice =
        span.spacing.is_none() && span.width == 1 && span.stride == field.element.size as isize;
    let plane_len = span.plane.iter().try_fold(1, |len: usize, next| len.checked_mul(next.count));
    match field.form {
        Form::Point | Form::Near(_) if has_planes => {
            let is_regular = matches!(span.spacing.as_deref(), None | Some(Spacing::Parts(_)));
            is_regular
                && (span.count == 0
                    || (!span.plane.is_empty() && plane_len == Some(span.width) && span.width > 0))
        }
        _ if !span.plane.is_empty() => false,
        Form::Point | Form::Near(_) => is_slice,
        Form::Scalar => is_slice && span.count == 1 && !span.access.is_split(),
        Form::Slice => is_slice,
        Form::Rows => true,
    }
}
