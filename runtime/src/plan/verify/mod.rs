//! Re-checks a finished plan. Only a plan that passes can be run.
//!
//! This looks at what the executor will use, the bindings and the vertices' signatures, and at
//! nothing that the compiler concluded. A plan that passes may compute the wrong numbers, but it
//! cannot reach undefined behaviour.

mod calls;
mod exchanges;
mod loans;
mod reach;
mod strips;
mod tasks;

use std::fmt;
use std::ops::Deref;

use self::loans::Demands;
pub(crate) use self::loans::Loan;
use super::{Call, Memory, Plan};
use crate::base::limits::MAX_ALIGN;
use crate::base::{Error, ErrorKind, PhaseId, Result};
use crate::graph::{Flow, Selector};

/// A plan in which every field is in bounds, aligned and of the type that its vertex expects, no
/// call's writable field overlaps another of its fields, and no task of a phase writes what
/// another touches. Nothing writes a constant. The same holds of an exchange's messages.
#[derive(Debug)]
pub(crate) struct VerifiedPlan {
    plan: Plan,
    demands: Demands,
}

impl Deref for VerifiedPlan {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.plan
    }
}

pub(crate) fn verify(plan: Plan) -> Result<VerifiedPlan> {
    verify_storage(&plan)?;
    for flows in &plan.programs {
        for flow in Flow::all(flows) {
            if let Flow::Exchange(exchange) = flow {
                exchanges::verify_exchange(&plan, exchange)?;
            }
            if let Some(selector) = flow.selector() {
                verify_selector(&plan, selector)?;
            }
        }
    }
    for (id, phase) in plan.phases.iter_enumerated() {
        for group in &phase.groups {
            calls::verify_group(&plan, id, group)?;
            strips::verify_strips(&plan, id, group)?;
        }
        tasks::verify_tasks(&plan, id)?;
        tasks::verify_streams(&plan, id)?;
    }
    Ok(VerifiedPlan { demands: Demands::of(&plan)?, plan })
}

fn verify_storage(plan: &Plan) -> Result<()> {
    let is_aligned = |bytes: usize| bytes.is_multiple_of(MAX_ALIGN);
    let threads_aligned = is_aligned(plan.shared_bytes) && is_aligned(plan.local_bytes);
    require(threads_aligned, "a thread's memory", "is misaligned")?;
    plan.homes.iter().try_for_each(|home| {
        let variable = format_args!("variable `{}`", home.name);
        let (start, room) = match &home.memory {
            Memory::Arena(start) => (*start, plan.shared_bytes.checked_sub(*start)),
            // `Demands` sees to its alignment.
            Memory::Constant(values) => (0, Some(values.len())),
            Memory::Lent(start) => (0, (isize::MAX as usize / 2).checked_sub(*start)),
            Memory::Windows(bytes) => (0, Some(0).filter(|_| bytes.end <= isize::MAX as usize / 2)),
        };
        require(is_aligned(start), variable, "is misaligned")?;
        require(room.is_some_and(|room| home.bytes <= room), variable, "is out of bounds")
    })
}

fn verify_selector(plan: &Plan, selector: &Selector) -> Result<()> {
    let fits = selector.operand.layout.as_dense().is_some_and(|(variable, offset)| {
        plan.homes.get(variable).is_some_and(|home| offset < home.bytes / selector.element.size)
    });
    require(fits, format_args!("the selector added at {}", selector.location), "is out of bounds")
}

/// One field of one call, for a message.
#[derive(Clone, Copy)]
struct Site<'a> {
    call: &'a Call,
    field: &'static str,
}

impl fmt::Display for Site<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = &self.call.origin.label;
        write!(f, "field `{}` of `{}` in `{}`", self.field, label.kernel, label.step)
    }
}

fn require(holds: bool, subject: impl fmt::Display, fault: impl fmt::Display) -> Result<()> {
    if holds {
        return Ok(());
    }
    let help = "this is a bug in Tilewright; try `Options::optimize(false)`";
    let message = format!("the compiled plan is unsafe to run: {subject} {fault}\nhelp: {help}");
    Err(Error::new(ErrorKind::Internal, message))
}

fn require_in(
    phase: PhaseId,
    holds: bool,
    subject: impl fmt::Display,
    fault: impl fmt::Display,
) -> Result<()> {
    require(holds, format_args!("in phase {phase}, {subject}"), fault)
}

#[cfg(test)]
mod tests;
