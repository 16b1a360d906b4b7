//! Re-checks a finished plan on real addresses. Only a plan that passes is run.
//!
//! This looks at what the executor will use, the bindings and the vertices' signatures, and at
//! nothing that the compiler concluded. A plan that passes may compute the wrong numbers, but it
//! cannot reach undefined behaviour.

use std::ops::Range;

use super::plan::{Binding, Call, Group, Phase, Plan, Spacing, Span};
use crate::compiler::Kernel;
use crate::limits::MAX_ALIGN;
use crate::region::{Access, Lattice, conflicts};
use crate::vertex::{Direction, ElementType, FieldKind, Form};
use crate::view::{Axis, Patch};
use crate::{Error, ErrorKind, Result};

fn require(condition: bool, fault: &str) -> Result<()> {
    if condition {
        return Ok(());
    }
    let message = format!(
        "the compiled plan is unsafe to run: {fault}\nhelp: this is a bug in Tilewright; try `Options::optimize(false)`"
    );
    Err(Error::new(ErrorKind::Internal, message))
}

pub(crate) fn verify(plan: &Plan) -> Result<()> {
    let aligned = [plan.shared_bytes, plan.local_bytes].iter().all(|bytes| bytes % MAX_ALIGN == 0);
    require(aligned, "a thread's memory is misaligned")?;
    plan.phases.iter().try_for_each(|phase| {
        phase.groups.iter().try_for_each(|group| verify_group(plan, group))?;
        verify_tasks(plan, phase)
    })
}

/// A tensor field, as the kernel will use it.
struct Tensor<'a> {
    binding: &'a Binding,
    writes: bool,
    size: usize,
}

fn tensors(call: &Call) -> impl Iterator<Item = Tensor<'_>> {
    call.bindings.iter().enumerate().filter_map(|(at, binding)| {
        let (direction, _, element) = declared(call, at)?;
        Some(Tensor { binding, writes: direction.writes(), size: element.size })
    })
}

fn declared(call: &Call, field: usize) -> Option<(Direction, Form, ElementType)> {
    match call.node.kernel {
        Kernel::Copy(element) => {
            Some((*[Direction::Input, Direction::Output].get(field)?, Form::Slice, element))
        }
        Kernel::Vertex(signature) => match signature.fields.get(field)?.kind {
            FieldKind::Data(direction, form, element) => Some((direction, form, element)),
            FieldKind::State { .. } => None,
        },
    }
}

/// Each call on its own: the right bindings, in bounds, and no writable field overlapping another.
fn verify_group(plan: &Plan, group: &Group) -> Result<()> {
    require(group.block > 0, "a block is empty")?;
    let block = group.block.min(group.grains);
    for call in &group.calls {
        let units = call.grain_units.saturating_mul(group.grains);
        verify_bindings(plan, call, units)?;
        let mut touched = Vec::new();
        for tensor in tensors(call) {
            let local = tensor.is_local();
            let units = if local { call.units(&(0..block)) } else { 0..units };
            let (base, limit) =
                if local { (plan.shared_bytes, plan.local_bytes) } else { (0, plan.shared_bytes) };
            let mut sound = true;
            tensor.lattices(plan, units, &mut |lattice| {
                sound &= lattice.is_nested() && lattice.bounds().end <= limit;
                touched.push((
                    Lattice { start: lattice.start.saturating_add(base), ..lattice },
                    tensor.writes,
                ));
            });
            require(sound, "a field is out of bounds")?;
        }
        let accesses =
            touched.iter().map(|(lattice, writes)| Access { lattice, writes: *writes, tag: () });
        conflicts(accesses, |(), (), _| require(false, "a call's fields overlap"))?;
    }
    group.streams.iter().try_for_each(|stream| {
        let end =
            |start: usize, grains| stream.grain_bytes.saturating_mul(grains).saturating_add(start);
        let fits = end(stream.local, block) <= plan.local_bytes
            && end(stream.home, group.grains) <= plan.shared_bytes;
        require(fits, "a stream is out of bounds")
    })
}

fn verify_bindings(plan: &Plan, call: &Call, units: usize) -> Result<()> {
    let (fields, scattered) = match call.node.kernel {
        Kernel::Vertex(signature) => (signature.fields, 0),
        Kernel::Copy(_) => (&[][..], 1),
    };
    let is_copy = scattered > 0;
    require(call.bindings.len() == if is_copy { 2 } else { fields.len() }, "a field is not bound")?;
    let count =
        call.bindings.iter().filter(|binding| matches!(binding, Binding::Scattered(_))).count();
    require(count <= scattered, "a field is scattered")?;
    call.bindings.iter().enumerate().try_for_each(|(at, binding)| {
        let fits = match (binding, declared(call, at)) {
            (Binding::State(value), None) => {
                matches!(fields[at].kind, FieldKind::State { id, .. } if id() == (**value).type_id())
            }
            (Binding::Scattered(layout), Some(_)) => {
                layout.len() == units && layout.patches().all(|patch| patch.variable < plan.homes.len())
            }
            (Binding::Span(span), Some((_, form, element))) => {
                (span.split || !is_copy) && span_fits(span, form, element, units)
            }
            _ => false,
        };
        require(fits, "a binding does not suit its field")
    })
}

fn span_fits(span: &Span, form: Form, element: ElementType, units: usize) -> bool {
    let aligned = |bytes: usize| bytes.is_multiple_of(element.align);
    let spaced = match span.spacing.as_deref() {
        None => aligned(span.stride.unsigned_abs()),
        Some(_) if span.local => false,
        Some(Spacing::Table(rows)) => {
            rows.len() == span.count && rows.iter().all(|row| aligned(row.0))
        }
        Some(Spacing::Nested(loops)) => {
            loops.iter().try_fold(1, |count: usize, next| count.checked_mul(next.0))
                == Some(span.count)
                && loops.iter().all(|next| aligned(next.1.unsigned_abs()))
        }
    };
    let is_slice =
        span.spacing.is_none() && span.width == 1 && span.stride == element.size as isize;
    let formed = match form {
        Form::Scalar => is_slice && span.count == 1 && !span.split,
        Form::Slice => is_slice,
        Form::Rows => true,
    };
    element.align <= MAX_ALIGN
        && aligned(span.start)
        && spaced
        && formed
        && (!span.split || span.count == units)
}

/// No task writes what another touches. Local memory is each thread's own, so it cannot conflict.
fn verify_tasks(plan: &Plan, phase: &Phase) -> Result<()> {
    let ends = &phase.ends;
    let all_dealt = ends.last().is_some_and(|&end| end as usize == phase.tasks.len());
    require(ends.len() == plan.threads && ends.is_sorted() && all_dealt, "the tasks are misdealt")?;
    let mut touched: Vec<(Lattice, bool, usize)> = Vec::new();
    let mut seen = vec![0_u8; phase.groups.len()];
    for (tag, task) in phase.tasks.iter().enumerate() {
        let groups = task.groups();
        require(
            groups.start <= groups.end && groups.end <= seen.len(),
            "a task has no such group",
        )?;
        for ((group, grains), seen) in phase.parts(task).zip(&mut seen[groups]) {
            require(
                grains.start <= grains.end && grains.end <= group.grains,
                "a task runs past its group",
            )?;
            *seen = seen.saturating_add(1);
            if phase.tasks.len() == 1 {
                continue;
            }
            for call in &group.calls {
                // Two tasks are enough to stand for all those that take a field whole.
                for tensor in tensors(call)
                    .filter(|tensor| !tensor.is_local() && (tensor.is_split() || *seen <= 2))
                {
                    tensor.lattices(plan, call.units(&grains), &mut |lattice| {
                        touched.push((lattice, tensor.writes, tag))
                    });
                }
            }
            for stream in &group.streams {
                let at = |grain| stream.home + grain * stream.grain_bytes;
                touched.push((Lattice::run(at(grains.start)..at(grains.end)), true, tag));
            }
        }
    }
    let accesses =
        touched.iter().map(|(lattice, writes, tag)| Access { lattice, writes: *writes, tag: *tag });
    conflicts(accesses, |a, b, _| require(a == b, "one task writes what another touches"))
}

impl Tensor<'_> {
    fn is_local(&self) -> bool {
        matches!(self.binding, Binding::Span(span) if span.local)
    }

    fn is_split(&self) -> bool {
        !matches!(self.binding, Binding::Span(span) if !span.split)
    }

    /// The bytes that a call on `units` can reach.
    fn lattices(&self, plan: &Plan, units: Range<usize>, visit: &mut impl FnMut(Lattice)) {
        match self.binding {
            Binding::State(_) => {}
            Binding::Scattered(layout) => {
                layout.clip(&units, &mut |slab| {
                    visit(Lattice::of(slab, plan.homes[slab.variable], self.size))
                });
            }
            Binding::Span(span) => span_lattices(
                span,
                if span.split { units } else { 0..span.count },
                self.size,
                visit,
            ),
        }
    }
}

fn span_lattices(span: &Span, units: Range<usize>, size: usize, visit: &mut impl FnMut(Lattice)) {
    let run = span.width.saturating_mul(size);
    match span.spacing.as_deref() {
        _ if units.is_empty() => {}
        None => {
            let first =
                span.start.wrapping_add_signed(span.stride.wrapping_mul(units.start as isize));
            visit(Lattice::new(first, run, [(units.len(), span.stride)]));
        }
        Some(Spacing::Table(rows)) => rows[units].iter().for_each(|&(offset, len)| {
            visit(Lattice::new(span.start.saturating_add(offset), len.saturating_mul(size), []));
        }),
        Some(Spacing::Nested(loops)) => {
            let mut step = span.count;
            let axis = |&(len, stride): &(usize, isize)| {
                step /= len;
                Axis { len, step, stride }
            };
            let rows = Patch {
                variable: 0,
                offset: span.start,
                position: 0,
                axes: loops.iter().map(axis).collect(),
            };
            rows.slab().clip(&units, &mut |slab| {
                visit(Lattice::new(
                    slab.offset,
                    run,
                    slab.axes().map(|axis| (axis.len, axis.stride)),
                ));
            });
        }
    }
}

#[cfg(test)]
mod tests;
