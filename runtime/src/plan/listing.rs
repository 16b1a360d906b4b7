//! Everything in a plan, as text that tests record.
//!
//! All of it is `inline`, so that only the programs that use it compile it.

use index_vec::Idx;

use super::{Barrier, Call, Group, Leg, Memory, Order, Phase, Plan, Task};
use crate::base::{PhaseId, VariableId};
use crate::graph::{Exchange, Flow, Message};
use crate::vertex::{AccessMap, Binding, Space, Spacing, Window};

struct Listing<'a> {
    plan: &'a Plan,
    lines: Vec<String>,
}

#[inline]
pub(crate) fn listing(plan: &Plan) -> String {
    let storage = format!("storage: {} B shared, {} B local", plan.shared_bytes, plan.local_bytes);
    let mut listing = Listing { plan, lines: vec![storage] };
    for (variable, home) in plan.homes.iter_enumerated().filter(|(_, home)| home.bytes > 0) {
        let bytes = match home.memory {
            Memory::Arena(start) => format!("{:?}", start..start + home.bytes),
            Memory::Constant(_) => "constant".into(),
            Memory::Lent(_) => "bound".into(),
            Memory::Windows(_) => continue,
        };
        listing.lines.push(format!("  {}: {bytes}", listing.name(variable)));
    }
    for (number, flows) in plan.programs.iter().enumerate() {
        listing.lines.push(format!("program {number}: {}", sequence(flows)));
    }
    plan.phases.iter_enumerated().for_each(|(id, phase)| listing.phase(id, phase));
    plan.exchanges().for_each(|exchange| listing.exchange(exchange));
    listing.lines.join("\n")
}

impl Listing<'_> {
    #[inline]
    fn name(&self, variable: VariableId) -> String {
        format!("{}#{variable}", self.plan.homes[variable].name)
    }

    #[inline]
    fn exchange(&mut self, exchange: &Exchange) {
        self.lines.push(format!("exchange {}: {}", exchange.number, exchange.purpose));
        for (way, messages) in [("to", &exchange.sends), ("from", &exchange.receives)] {
            for Message { rank, runs } in messages {
                let runs: String = runs
                    .iter()
                    .map(|(variable, bytes)| format!(" {}[{bytes:?}]", self.name(*variable)))
                    .collect();
                self.lines.push(format!("  {way} rank {rank}:{runs}"));
            }
        }
    }

    #[inline]
    fn phase(&mut self, id: PhaseId, phase: &Phase) {
        let Phase { repeat, barrier, .. } = phase;
        let barrier =
            if let Barrier::Sync(_) = barrier { "Sync".into() } else { format!("{barrier:?}") };
        self.lines
            .push(format!("phase {id}: cost {}, repeat {repeat}, after {barrier}", phase.cost()));
        phase.groups.iter().enumerate().for_each(|(number, group)| self.group(number, group));
        let mut start = 0;
        for (thread, &end) in phase.ends.iter().enumerate() {
            let tasks = &phase.tasks[std::mem::replace(&mut start, end as usize)..end as usize];
            if !tasks.is_empty() {
                let runs: String = tasks.chunk_by(continues).map(run_of_tasks).collect();
                self.lines.push(format!("  thread {thread}:{runs}"));
            }
        }
    }

    #[inline]
    fn group(&mut self, number: usize, group: &Group) {
        let block = match &group.order {
            Order::Blocks(blocks) => blocks.grains,
            Order::Strips(strips) => strips.len(),
        };
        self.lines.push(format!("  group {number}: {} grains, {block} a block", group.grains));
        for call in &group.calls {
            self.call(call);
        }
        for strip in group.strips() {
            let leg = |leg: &Leg| format!(" {}[{:?}]@{}", leg.call, leg.units, leg.front);
            let legs: String = strip.legs.iter().map(leg).collect();
            self.lines.push(format!("    strip of {} ticks:{legs}", strip.ticks));
            for Window { variable, local, bytes, start, ticks, advance, carry, .. } in
                &strip.windows
            {
                self.lines.push(format!(
                    "      window of {bytes} B at local+{local}: {}+{start}, {advance} B on every {ticks} ticks, carrying {carry}",
                    self.name(*variable)
                ));
            }
        }
    }

    #[inline]
    fn call(&mut self, call: &Call) {
        let (label, units) = (&call.origin.label, call.grain_units);
        let flags = [(call.by_tile, ", by tile"), (call.streams, ", streaming")];
        let mut flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
        flags.extend(call.piece.map(|piece| format!(", in pieces of {piece}")));
        if let Some(lattice) = &call.lattice {
            flags += &format!(", at {lattice}{}", if lattice.is_flat { ", flat" } else { "" });
        }
        let (kernel, step) = (label.kernel, &label.step);
        self.lines.push(format!("    call {kernel} in `{step}`: {units} units a grain{flags}"));
        for (field, binding) in call.tensors() {
            self.lines.push(format!("      {}: {}", field.name, self.binding(binding)));
        }
    }

    #[inline]
    fn binding(&self, binding: &Binding) -> String {
        let span = match binding {
            Binding::Span(span) => span,
            Binding::Scattered(layout) => {
                return format!("scattered in {} patches", layout.patches().len());
            }
            Binding::Partials(partials) => {
                return format!(
                    "{} for each piece, in {}",
                    partials.len,
                    self.name(partials.variable)
                );
            }
            Binding::State(_) => return "state".into(),
        };
        let start = match span.space {
            Space::Nowhere => "nowhere".into(),
            Space::Local => format!("local+{}", span.offset),
            Space::Variable(variable) => format!("{}+{}", self.name(variable), span.offset),
        };
        let cut = match span.access {
            AccessMap::Whole => "whole".into(),
            AccessMap::Split { reach: 0, .. } => "split".into(),
            AccessMap::Split { reach, .. } => format!("halo of {reach} in"),
            AccessMap::Stepped(steps) => {
                format!("steps of {} from -{}, reaching {} in", steps.step, steps.skip, steps.reach)
            }
        };
        let loops: Vec<_> = span.plane.iter().map(|next| (next.count, next.stride)).collect();
        let width = if loops.is_empty() { span.width.to_string() } else { format!("{loops:?}") };
        let count = span.count;
        match span.spacing.as_deref() {
            None => format!("{cut} {count} x {width} at {start}, stride {}", span.stride),
            Some(Spacing::Parts(starts)) => {
                format!("{cut} {count} x {width} in {} parts", starts.patches().len())
            }
            Some(Spacing::Offsets(_)) => format!("{cut} {count} ragged rows at {start}"),
            Some(Spacing::Table(_)) => format!("{cut} table of {count} rows"),
            Some(Spacing::Nested(loops)) => {
                let loops: Vec<_> = loops.iter().map(|next| (next.count, next.stride)).collect();
                format!("{cut} {count} x {width} at {start}, loops {loops:?}")
            }
        }
    }
}

/// Flows on one line, with each step as its number.
pub(crate) fn sequence<S: Idx>(flows: &[Flow<S>]) -> String {
    let mut parts = Vec::new();
    for flow in flows {
        parts.push(match flow {
            Flow::Step(step) => step.index().to_string(),
            Flow::Sync(_) => "sync".into(),
            Flow::Agree => "agree".into(),
            Flow::Exchange(exchange) => format!("exchange {}", exchange.number),
            Flow::Repeat(times, body) => format!("repeat {times} {}", sequence(body)),
            Flow::While { condition, body, .. } => {
                format!("while {} {}", sequence(condition), sequence(body))
            }
            Flow::Switch { cases, default, .. } => {
                let mut text = String::from("switch");
                for (value, arm) in cases {
                    text += &format!(" {value} {}", sequence(arm));
                }
                if let Some(arm) = default {
                    text += &format!(" else {}", sequence(arm));
                }
                text
            }
        });
    }
    format!("[{}]", parts.join(", "))
}

#[inline]
fn continues(task: &Task, next: &Task) -> bool {
    matches!((task, next), (Task::Part { group, grains }, Task::Part { group: same, grains: later })
        if group == same && grains.end == later.start && grains.len() == later.len())
}

/// "0..3" is three whole groups, and "1[0..64]/4" is grains of group 1 in four equal tasks.
#[inline]
fn run_of_tasks(tasks: &[Task]) -> String {
    match &tasks[0] {
        Task::Whole { groups } => format!(" {groups:?}"),
        Task::Part { group, grains } => {
            let all = grains.start..grains.start + tasks.len() * grains.len();
            format!(" {group}[{all:?}]/{}", tasks.len())
        }
    }
}
