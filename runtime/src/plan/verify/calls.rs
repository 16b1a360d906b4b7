//! Each call on its own: the right bindings, in bounds, and no writable field overlapping another.

use super::reach::{in_arena, lies_within, reach, size_of_space};
use super::{Site, require_in};
use crate::base::limits::MAX_ALIGN;
use crate::base::{PhaseId, Result};
use crate::plan::{Call, Group, Kernel, Memory, Plan, TensorField};
use crate::region::{Access, StridedSet, conflicts};
use crate::vertex::{Binding, FieldKind, Form, Space, Spacing, Span};

pub(super) fn verify_group(plan: &Plan, phase: PhaseId, group: &Group) -> Result<()> {
    require_in(phase, group.block > 0, "a block", "is empty")?;
    let (all, block) = (0..group.grains, 0..group.block.min(group.grains));
    let in_strip = !group.strips.is_empty();
    for call in &group.calls {
        let has_its_units =
            in_strip || call.grain_units.checked_mul(group.grains) == Some(call.all_units);
        verify_bindings(plan, phase, call, has_its_units.then_some(call.all_units), in_strip)?;
        let mut touched = Vec::new();
        for (field, binding) in call.tensors() {
            let (site, writes) = (Site::Field(call, field.name), field.direction.writes());
            let units = if binding.is_local() { call.units(&block) } else { 0..call.all_units };
            let mut outcome = Ok(());
            reach(binding, field.element.size, units, &mut |space, bytes| match verify_access(
                plan,
                phase,
                site,
                (space, bytes),
                writes,
                in_strip,
            ) {
                Ok(bytes) => touched.extend(bytes.map(|bytes| (bytes, writes, site))),
                Err(error) => outcome = Err(error),
            });
            outcome?;
        }
        let accesses =
            touched.iter().map(|(set, writes, site)| Access { set, writes: *writes, tag: site });
        conflicts(accesses, |writer, other, _| {
            require_in(phase, false, writer, format_args!("overlaps {other}"))
        })?;
    }
    group.streams().try_for_each(|buffer| {
        let site =
            Site::Stream(plan.homes.get(buffer.variable).map_or("", |variable| &variable.name));
        let run = |start, grains: usize| {
            StridedSet::new(start, buffer.grain_bytes.saturating_mul(grains), [])
        };
        verify_access(
            plan,
            phase,
            site,
            (Space::Local, run(buffer.local, block.end)),
            false,
            false,
        )?;
        verify_access(
            plan,
            phase,
            site,
            (Space::Variable(buffer.variable), run(buffer.start, all.end)),
            true,
            false,
        )
        .map(drop)
    })
}

/// Returns where the bytes are in the arena, unless they are a constant's.
fn verify_access(
    plan: &Plan,
    phase: PhaseId,
    site: Site<'_>,
    (space, bytes): (Space, StridedSet),
    writes: bool,
    in_strip: bool,
) -> Result<Option<StridedSet>> {
    require_in(phase, lies_within(plan, space, &bytes, in_strip), site, "is out of bounds")?;
    let bytes = in_arena(plan, space, bytes);
    require_in(phase, bytes.is_some() || !writes, site, "writes a constant")?;
    Ok(bytes)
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
                let is_cut_alike = match span.split {
                    true => span.count.checked_sub(span.halo) == units,
                    false => !is_copy,
                };
                // Neighbouring calls share a halo, so none may write it.
                let may_have_halo = !is_copy && !field.direction.writes();
                is_cut_alike
                    && (span.halo == 0 || may_have_halo)
                    && span.size == field.element.size
                    && is_addressable(plan, span, in_strip)
                    && is_aligned(span, field)
                    && has_form(span, field)
            }
        };
        require_in(phase, suits, Site::Field(call, field.name), UNSUITED)?;
    }
    let Kernel::Vertex(signature) = call.kernel else { return Ok(()) };
    signature.slots().zip(&call.bindings).try_for_each(|(field, binding)| {
        let FieldKind::State { id, .. } = field.kind else { return Ok(()) };
        let suits = matches!(binding, Binding::State(value) if id() == (**value).type_id());
        require_in(phase, suits, Site::Field(call, field.name), UNSUITED)
    })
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
    field.element.align <= MAX_ALIGN && aligned(span.offset) && stays_aligned
}

fn has_form(span: &Span, field: TensorField) -> bool {
    let is_slice =
        span.spacing.is_none() && span.width == 1 && span.stride == field.element.size as isize;
    match field.form {
        Form::Scalar => is_slice && span.count == 1 && !span.split,
        Form::Slice => is_slice,
        Form::Rows => true,
    }
}
