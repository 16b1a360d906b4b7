//! Each strip on its own: its legs are parts of real calls, and each reaches its windows alone.
//!
//! A call's fields were shown to be apart within each variable, and a window keeps them so. Whether
//! a field is inside its window depends on the tick, and is checked as it is taken.

use super::require_in;
use crate::base::arithmetic::intersection;
use crate::base::limits::MAX_ALIGN;
use crate::base::{PhaseId, Result, VariableId, VariableSet, sort_by_key};
use crate::plan::{Call, Group, Memory, Order, Plan, Strip};
use crate::vertex::{Binding, Spacing, Window};

/// The group's calls must have been verified.
pub(super) fn verify_strips(plan: &Plan, phase: PhaseId, group: &Group) -> Result<()> {
    let Order::Strips(strips) = &group.order else { return Ok(()) };
    require_in(phase, strips.len() == group.grains, "a wavefront", "lacks a strip for each grain")?;
    require_in(phase, group.multiple > 0, "a wavefront", "has no panels")?;
    let mut windowed = Vec::new();
    for call in &group.calls {
        windowed.push(windowed_variables(plan, phase, call)?);
    }
    for (number, strip) in strips.iter().enumerate() {
        let require =
            |holds, fault| require_in(phase, holds, format_args!("strip {number}"), fault);
        let are_in_order = strip.windows.is_sorted_by(|a, b| a.variable < b.variable);
        require(
            are_in_order && strip.windows.iter().all(|window| fits(plan, window)),
            "has a window that does not fit",
        )?;
        for leg in &strip.legs {
            let is_inside =
                |call: &Call| leg.units.start <= leg.units.end && leg.units.end <= call.all_units;
            require(
                group.calls.get(leg.call).is_some_and(is_inside),
                "has a leg that runs past its call",
            )?;
            require(
                are_apart(strip, &windowed[leg.call]),
                "has two windows of one call that overlap",
            )?;
            let has_all =
                windowed[leg.call].iter().all(|variable| window(strip, variable).is_some());
            require(has_all, "lacks a window")?;
        }
    }
    Ok(())
}

fn is_windowed(plan: &Plan, variable: VariableId) -> bool {
    plan.homes.get(variable).is_some_and(|home| matches!(home.memory, Memory::Windows(_)))
}

fn windowed_variables(plan: &Plan, phase: PhaseId, call: &Call) -> Result<VariableSet> {
    let mut all = VariableSet::new();
    for (field, binding) in call.tensors() {
        let mut variables = binding
            .variables()
            .into_iter()
            .filter(|&variable| is_windowed(plan, variable))
            .peekable();
        let can_slide = !matches!(binding, Binding::Span(span)
            if matches!(span.spacing.as_deref(), Some(Spacing::Nested(_) | Spacing::Table(_) | Spacing::Offsets(_))));
        let site = super::Site { call, field: field.name };
        require_in(phase, can_slide || variables.peek().is_none(), site, "cannot follow a window")?;
        all.extend(variables);
    }
    Ok(all)
}

fn fits(plan: &Plan, window: &Window) -> bool {
    let Some(Memory::Windows(bytes)) = plan.homes.get(window.variable).map(|home| &home.memory)
    else {
        return false;
    };
    let is_aligned =
        window.local.is_multiple_of(MAX_ALIGN) && window.period.is_multiple_of(MAX_ALIGN);
    let is_local =
        window.local.checked_add(window.bytes).is_some_and(|end| end <= plan.local_bytes);
    is_aligned
        && is_local
        && window.ticks > 0
        && (bytes.len().max(1)..=isize::MAX as usize).contains(&window.period)
}

fn window(strip: &Strip, variable: VariableId) -> Option<&Window> {
    strip
        .windows
        .binary_search_by_key(&variable, |window| window.variable)
        .ok()
        .map(|at| &strip.windows[at])
}

fn are_apart(strip: &Strip, variables: &VariableSet) -> bool {
    let windows = variables.iter().filter_map(|variable| window(strip, variable));
    let mut places: Vec<_> =
        windows.map(|window| window.local..window.local + window.bytes).collect();
    places.retain(|place| !place.is_empty());
    sort_by_key(&mut places, |place| place.start);
    places.windows(2).all(|pair| intersection(&pair[0], &pair[1]).is_empty())
}
