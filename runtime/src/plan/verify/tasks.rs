//! No task writes what another touches. Local memory is each thread's own, so it cannot conflict.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::reach::{in_arena, reach};
use super::{Site, require_in};
use crate::base::{IdMap, LabelId, PhaseId, Result};
use crate::plan::{Call, Group, Memory, Order, Phase, Plan, Task};
use crate::region::{Access, StridedSet, conflicts};
use crate::vertex::{Binding, Space};
use crate::view::Layout;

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

    let apart = apart_as_a_whole(plan, phase);
    let (mut touched, mut takers) = (Vec::new(), vec![0_usize; phase.groups.len()]);
    for (number, task) in tasks.iter().enumerate() {
        for ((group, grains), takers) in
            phase.parts(number..number + 1).zip(&mut takers[task.groups()])
        {
            // Every task of a group takes the same whole fields. So if two of them conflict with
            // nothing, not even each other, then nor do the rest.
            *takers += 1;
            let is_wanted = |binding: &Binding, size| {
                (binding.is_split() || *takers <= 2 || matches!(group.order, Order::Strips(_)))
                    && !scattered(group, binding, size).is_some_and(|view| apart.contains(&view))
            };
            let mut add = |set, writes, site| touched.push((set, writes, (number, site)));
            if group.strips().is_empty() {
                touches(plan, group, &grains, &is_wanted, &mut add);
            } else {
                touches_joined(plan, group, &grains, &is_wanted, &mut add);
            }
        }
    }
    let accesses = touched.iter().map(|(set, writes, tag)| Access { set, writes: *writes, tag });
    conflicts(accesses, |(writer, written), (other, touched), _| {
        let fault = format_args!("writes what task {other} touches through {touched}");
        require_in(id, writer == other, format_args!("task {writer}, through {written},"), fault)
    })
}

/// Streaming stores are fenced only when their task ends, so not even that task may touch their bytes.
pub(super) fn verify_streams(plan: &Plan, id: PhaseId) -> Result<()> {
    let (groups, mut touched) = (&plan.phases[id].groups, Vec::new());
    if !groups.iter().any(Group::has_streaming_stores) {
        return Ok(());
    }
    for group in groups {
        touches(plan, group, &(0..group.grains), &|_, _| true, &mut |set, writes, site| {
            touched.push((set, writes && site.call.streams, site))
        });
    }
    let accesses = touched.iter().map(|(set, writes, tag)| Access { set, writes: *writes, tag });
    conflicts(accesses, |stream, other, _| {
        require_in(id, false, stream, format_args!("overlaps {other}"))
    })
}

/// A view that copies in one group go through, with its element's size. Each grain has its own positions.
type Scattered<'a> = (*const Group, &'a Layout, usize);

fn scattered<'a>(group: &Group, binding: &'a Binding, size: usize) -> Option<Scattered<'a>> {
    let Binding::Scattered(layout) = binding else { return None };
    matches!(group.order, Order::Blocks(_)).then_some((group, layout, size))
}

/// The scattered views that conflict with nothing in the phase, not even themselves. Their tasks' shares
/// then cannot conflict either, which could take far longer to show.
fn apart_as_a_whole<'a>(plan: &'a Plan, phase: &'a Phase) -> HashSet<Scattered<'a>> {
    let (mut views, mut touched) = (HashMap::<Scattered<'_>, bool>::new(), Vec::new());
    for group in &phase.groups {
        for (field, binding) in group.calls.iter().flat_map(Call::tensors) {
            if let Some(view) = scattered(group, binding, field.element.size) {
                *views.entry(view).or_default() |= field.direction.writes();
            }
        }
    }
    for (&view @ (_, layout, size), &writes) in &views {
        let sets = layout.patches().filter_map(|patch| {
            in_arena(plan, Space::Variable(patch.variable), patch.slab().addresses(0, size))
        });
        touched.extend(sets.map(|set| (set, writes, Some(view))));
    }
    for group in phase.groups.iter().filter(|_| !views.is_empty()) {
        let is_other = |binding: &Binding, size| scattered(group, binding, size).is_none();
        touches(plan, group, &(0..group.grains), &is_other, &mut |set, writes, _| {
            touched.push((set, writes, None))
        });
    }
    let (mut apart, accesses) = (
        HashSet::from_iter(views.into_keys()),
        touched.iter().map(|(set, writes, tag)| Access { set, writes: *writes, tag }),
    );
    let outcome = conflicts(accesses, |a, b, _| {
        a.iter().chain(b).for_each(|view| _ = apart.remove(view));
        Ok(())
    });
    outcome.map(|()| apart).unwrap_or_default()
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

/// As [`touches`], with the sets of each field of each vertex joined where they can be. Panels make thousands.
fn touches_joined<'a>(
    plan: &'a Plan,
    group: &'a Group,
    grains: &Range<usize>,
    is_wanted: &dyn Fn(&Binding, usize) -> bool,
    visit: &mut dyn FnMut(StridedSet, bool, Site<'a>),
) {
    struct Touched<'a> {
        site: Site<'a>,
        writes: bool,
        sets: Vec<StridedSet>,
    }
    let mut fields = IdMap::<LabelId, Vec<Touched<'a>>>::default();
    touches(plan, group, grains, is_wanted, &mut |set, writes, site| {
        let known = fields.get_or_default(site.call.origin.label.id);
        match known.iter_mut().find(|it| it.site.field == site.field && it.writes == writes) {
            Some(field) => set.join(&mut field.sets),
            None => known.push(Touched { site, writes, sets: vec![set] }),
        }
    });
    for field in fields.values_mut().iter_mut().flatten() {
        for set in field.sets.drain(..) {
            visit(set, field.writes, field.site);
        }
    }
}

/// Visits what some grains of a group touch outside local memory, and whether they write it.
fn touches<'a>(
    plan: &'a Plan,
    group: &'a Group,
    grains: &Range<usize>,
    is_wanted: &dyn Fn(&Binding, usize) -> bool,
    visit: &mut dyn FnMut(StridedSet, bool, Site<'a>),
) {
    let is_in_windows = |space| matches!(space, Space::Variable(variable) if matches!(plan.homes[variable].memory, Memory::Windows(_)));
    let mut visit_call = |call: &'a Call, units: Range<usize>| {
        for (field, binding) in call.tensors() {
            if binding.is_local() || !is_wanted(binding, field.element.size) {
                continue;
            }
            reach(binding, field.element.size, units.clone(), &mut |space, bytes| {
                if !is_in_windows(space)
                    && let Some(bytes) = in_arena(plan, space, bytes)
                {
                    visit(bytes, field.direction.writes(), Site { call, field: field.name });
                }
            });
        }
    };
    match &group.order {
        Order::Blocks(_) => {
            for call in &group.calls {
                visit_call(call, call.units(grains));
            }
        }
        Order::Strips(strips) => {
            for strip in &strips[grains.clone()] {
                for leg in &strip.legs {
                    visit_call(&group.calls[leg.call], leg.units.clone());
                }
            }
        }
    }
}
