//! Everything in a plan, as text that tests record.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::Port;
use crate::exec::plan::{Binding, Flow, Plan, Spacing, Task};
use crate::graph::Variable;

pub(crate) fn listing(plan: &Plan, variables: &[Variable]) -> String {
    let mut text = String::new();
    let name = |variable: usize| format!("{}#{variable}", variables[variable].name);
    let mut housed = BTreeSet::new();
    let mut body = String::new();
    for (number, phase) in plan.phases.iter().enumerate() {
        let _ = writeln!(
            body,
            "phase {number}: cost {}, repeat {}, after {:?}",
            phase.cost, phase.repeat, phase.barrier
        );
        for (number, group) in phase.groups.iter().enumerate() {
            let _ = writeln!(
                body,
                "  group {number}: {} grains, {} a block",
                group.grains, group.block
            );
            for call in &group.calls {
                let label = &call.node.label;
                let flags = [(call.by_tile, ", by tile"), (call.stream, ", streaming")];
                let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
                let _ = writeln!(
                    body,
                    "    call {} in `{}`: {} units a grain{flags}",
                    label.kernel, label.step, call.grain_units
                );
                for (at, port) in call.node.numbered_ports() {
                    let local = matches!(&call.bindings[at], Binding::Span(span) if span.local);
                    housed.extend(port.operand.layout.variables().filter(|_| !local));
                    let _ = writeln!(
                        body,
                        "      {}: {}",
                        port.name,
                        binding(plan, &call.bindings[at], port, &name)
                    );
                }
            }
            for stream in &group.streams {
                housed.insert(stream.variable);
                let offset = stream.home - plan.homes[stream.variable];
                let _ = writeln!(
                    body,
                    "    stream local+{} to {}+{offset}: {} B a grain",
                    stream.local,
                    name(stream.variable),
                    stream.grain_bytes
                );
            }
        }
        let mut start = 0;
        for (thread, &end) in phase.ends.iter().enumerate() {
            let tasks = phase.tasks[start..end as usize].chunk_by(continues).map(run_of_tasks);
            if start < end as usize {
                let _ = writeln!(body, "  thread {thread}:{}", tasks.collect::<String>());
            }
            start = end as usize;
        }
    }
    let _ = writeln!(text, "storage: {} B shared, {} B local", plan.shared_bytes, plan.local_bytes);
    programs_selectors(plan, &mut housed);
    for (number, variable) in variables.iter().enumerate() {
        if variable.bytes() > 0 && (!variable.is_temporary() || housed.contains(&number)) {
            let home = plan.homes[number];
            let _ = writeln!(text, "  {}: {:?}", name(number), home..home + variable.bytes());
        }
    }
    for (number, flows) in plan.programs.iter().enumerate() {
        let _ = writeln!(text, "program {number}: {}", list(flows));
    }
    text + &body
}

fn programs_selectors(plan: &Plan, housed: &mut BTreeSet<usize>) {
    for flow in plan.programs.iter().flatten() {
        if let Flow::While { predicate: selector, .. } | Flow::Switch { selector, .. } = flow {
            housed.extend(selector.operand.layout.variables());
        }
    }
}

fn list(flows: &[Flow]) -> String {
    let flow = |flow: &Flow| match flow {
        Flow::Phase(phase) => phase.to_string(),
        Flow::Repeat(times, body) => format!("repeat {times} {}", list(body)),
        Flow::While { condition, body, .. } => format!("while {} {}", list(condition), list(body)),
        Flow::Switch { cases, default, .. } => {
            let cases = cases.iter().map(|(value, arm)| format!(" {value} {}", list(arm)));
            let default = default.iter().map(|arm| format!(" else {}", list(arm)));
            format!("switch{}", cases.chain(default).collect::<String>())
        }
    };
    format!("[{}]", flows.iter().map(flow).collect::<Vec<_>>().join(", "))
}

fn binding(plan: &Plan, binding: &Binding, port: &Port, name: &dyn Fn(usize) -> String) -> String {
    let span = match binding {
        Binding::Span(span) => span,
        Binding::Scattered(layout) => {
            return format!("scattered in {} patches", layout.patches().len());
        }
        Binding::State(_) => return String::new(),
    };
    let cut = if span.split { "split" } else { "whole" };
    let start = match port.operand.layout.variables().next() {
        _ if span.local => format!("local+{}", span.start),
        Some(variable) => {
            format!("{}+{}", name(variable), span.start.wrapping_sub(plan.homes[variable]))
        }
        None => "nowhere".into(),
    };
    let (count, width) = (span.count, span.width);
    match span.spacing.as_deref() {
        None => format!("{cut} {count} x {width} at {start}, stride {}", span.stride),
        Some(Spacing::Nested(loops)) => {
            format!("{cut} {count} x {width} at {start}, loops {loops:?}")
        }
        Some(Spacing::Table(_)) => format!("{cut} table of {count} rows"),
    }
}

fn continues(task: &Task, next: &Task) -> bool {
    matches!((task, next), (Task::Part { group, grains }, Task::Part { group: same, grains: later })
        if group == same && grains.end == later.start && grains.len() == later.len())
}

/// "0..3" is three whole groups, and "1[0..64]/4" is grains of group 1 in four equal tasks.
fn run_of_tasks(tasks: &[Task]) -> String {
    match &tasks[0] {
        Task::Whole { groups } => format!(" {groups:?}"),
        Task::Part { group, grains } => {
            let all = grains.start..grains.start + tasks.len() * grains.len();
            format!(" {group}[{all:?}]/{}", tasks.len())
        }
    }
}
