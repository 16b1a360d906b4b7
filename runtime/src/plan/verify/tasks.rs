//! No task writes what another touches. Local memory is each thread's own, so it cannot conflict.

use std::ops::Range;

use super::reach::{in_arena, reach};
use super::{Site, require_in};
use crate::base::{PhaseId, Result};
use crate::plan::{Call, Group, Memory, Phase, Plan, Task};
use crate::region::{Access, StridedSet, conflicts};
use crate::vertex::Space;

/// The phase's groups must have been verified.
pub(super) fn verify_tasks(plan: &Plan, id: PhaseId) -> Result<()> {
    let phase @ Phase { tasks, ends, .. } = &plan.phases[id];
    let all_dealt = ends.last().is_some_and(|&end| end as usize == tasks.len());
    let well_dealt =
        ends.len() <= plan.threads && !tasks.is_empty() && ends.is_sorted() && all_dealt;
    require_in(id, well_dealt, "the tasks", "are misdealt")?;
    let mut next = Some((0, 0));
    for (number, task) in tasks.iter().enumerate() {
        next = next.and_then(|next| after(task, next, phase));
        let fault = "does not begin where the last ended, or runs past its group";
        require_in(id, next.is_some(), format_args!("task {number}"), fault)?;
    }
    if tasks.len() == 1 {
        return Ok(());
    }

    let (mut touched, mut takers) = (Vec::new(), vec![0_usize; phase.groups.len()]);
    for (number, task) in tasks.iter().enumerate() {
        for ((group, grains), takers) in
            phase.parts(number..number + 1).zip(&mut takers[task.groups()])
        {
            // Every task of a group takes the same whole fields. So if two of them conflict with
            // nothing, not even each other, then nor do the rest.
            *takers += 1;
            touches(plan, group, &grains, *takers <= 2, &mut |set, writes, site| {
                touched.push((set, writes, (number, site)));
            });
        }
    }
    let accesses = touched.iter().map(|(set, writes, tag)| Access { set, writes: *writes, tag });
    conflicts(accesses, |(writer, written), (other, touched), _| {
        let fault = format_args!("writes what task {other} touches through {touched}");
        require_in(id, writer == other, format_args!("task {writer}, through {written},"), fault)
    })
}

/// The group and grain that follow a task, if it begins at `next`. Tasks that follow one another
/// touch together just what they touch apart.
fn after(task: &Task, next: (usize, usize), phase: &Phase) -> Option<(usize, usize)> {
    let groups = task.groups();
    let all = phase.groups.get(groups.clone())?.last()?.grains;
    let grains = task.grains(all);
    let follows =
        (groups.start, grains.start) == next && grains.start < grains.end && grains.end <= all;
    follows.then_some(if grains.end == all { (groups.end, 0) } else { (groups.start, grains.end) })
}

/// Visits what some grains of a group touch outside local memory, and whether they write it.
fn touches<'a>(
    plan: &'a Plan,
    group: &'a Group,
    grains: &Range<usize>,
    with_whole_fields: bool,
    visit: &mut impl FnMut(StridedSet, bool, Site<'a>),
) {
    let mut visit = |space, bytes, writes, site| match space {
        Space::Variable(variable) if matches!(plan.homes[variable].memory, Memory::Windows(_)) => {}
        _ => in_arena(plan, space, bytes).into_iter().for_each(|bytes| visit(bytes, writes, site)),
    };
    let mut visit_call = |call: &'a Call, units: Range<usize>, with_whole_fields: bool| {
        for (field, binding) in call.tensors() {
            if !binding.is_local() && (binding.is_split() || with_whole_fields) {
                reach(binding, field.element.size, units.clone(), &mut |space, bytes| {
                    visit(space, bytes, field.direction.writes(), Site::Field(call, field.name));
                });
            }
        }
    };
    if group.strips.is_empty() {
        group.calls.iter().for_each(|call| visit_call(call, call.units(grains), with_whole_fields));
    } else {
        let legs = group.strips[grains.clone()].iter().flat_map(|strip| &strip.legs);
        legs.for_each(|leg| visit_call(&group.calls[leg.call], leg.units.clone(), true));
    }
    for buffer in group.streams() {
        let (space, bytes) =
            (Space::Variable(buffer.variable), StridedSet::run(buffer.bytes(grains)));
        visit(space, bytes, true, Site::Stream(&plan.homes[buffer.variable].name));
    }
}
