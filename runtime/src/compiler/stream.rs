//! Stream: an output that would leave the cache unread is written past it.
//!
//! An ordinary store first reads its cache line from memory. So such an output takes a *detour*: its vertex writes
//! a temporary, and a copy takes that home with streaming stores. The vertex needs no code for that. Here the
//! temporary is a buffer. A wavefront takes the same detour through a window, since it must time the copy.

use std::sync::Arc;

use super::buffers::possible_buffers;
use super::draft::{Draft, DraftGroup, DraftPhase, Labels, used_by};
use super::node::Node;
use super::port::Port;
use crate::base::{IdMap, Result, VariableId, VariableSet};
use crate::graph::{Lifetime, Variables};
use crate::machine::Machine;
use crate::plan::{Buffer, Label, Order};
use crate::view::Operand;

pub(super) struct Detour {
    pub temporary: VariableId,
    /// From the temporary to the output's own place.
    pub copy: Node,
}

/// Has the ports of some nodes that use an output, all through one view, use a new temporary instead.
pub(super) fn detour(
    nodes: &mut [&mut Node],
    output: VariableId,
    variables: &mut Variables,
    labels: &mut Labels,
) -> Result<Detour> {
    let writer = &nodes[0];
    let port =
        writer.ports.iter().find(|port| port.uses(output)).expect("the first node writes it");
    let name = variables[output].name.clone();
    let element = port.field.element;
    let layout = variables.add(&name, port.layout().len(), element.size, Lifetime::Temporary)?;
    let from = Operand { layout: layout.clone(), ..port.operand().clone() };
    let label = labels.add(&writer.origin.label.step, Label::STREAM, None);
    let copy = Node::copy([&from, port.operand()], element, &label, writer.origin.location);
    for node in nodes {
        for port in node.ports.iter_mut().filter(|port| port.uses(output)) {
            port.move_to(layout.clone());
        }
    }
    Ok(Detour { temporary: variables.last_idx(), copy: Node { streams: true, ..copy } })
}

pub(super) fn stream(draft: &mut Draft, machine: &Machine) -> Result<()> {
    for id in draft.phases.indices() {
        let machine = &machine.with(draft.phases[id].hints);
        // A block that is run again and again has long paid for reading its lines.
        if draft.phases[id].repeat == 1 {
            let outputs = streamed_outputs(
                &draft.phases[id],
                draft.phases.get(id + 1),
                &draft.variables,
                machine,
            );
            for (group, buffers) in draft.phases[id].groups.iter_mut().zip(outputs) {
                for buffer in buffers {
                    stream_through(buffer, group, &mut draft.variables, &mut draft.labels)?;
                }
            }
        }
        for group in &mut draft.phases[id].groups {
            stream_transposition(group, machine);
        }
    }
    Ok(())
}

/// For each group of a phase, a buffer for each output that it should stream.
fn streamed_outputs(
    phase: &DraftPhase,
    next: Option<&DraftPhase>,
    variables: &Variables,
    machine: &Machine,
) -> Vec<Vec<Buffer>> {
    let mut outputs = vec![Vec::new(); phase.groups.len()];
    let mut written_bytes = IdMap::<VariableId, usize>::default();
    for (group, outputs) in phase.groups.iter().zip(&mut outputs) {
        let Order::Blocks(blocks) = &group.order else { continue };
        let is_shrunk = |variable| blocks.buffers.iter().any(|buffer| buffer.variable == variable);
        let is_wanted = |variable: VariableId| {
            // A lone vertex has nothing to hide the copy behind.
            let bytes = variables[variable].bytes();
            let pays = if group.calls.len() > 1 {
                machine.is_large(bytes)
            } else {
                machine.is_huge(bytes)
            };
            pays && !is_shrunk(variable)
        };
        for (variable, buffer) in possible_buffers(group, &is_wanted, false).iter() {
            let Some(buffer) = buffer else { continue };
            *written_bytes.get_or_default(variable) += buffer.grain_bytes * group.grains;
            if machine.can_stream_from(buffer.grain_bytes * blocks.grains) {
                outputs.push(buffer.clone());
            }
        }
    }
    if written_bytes.is_empty() {
        return outputs;
    }
    let touched = touched(phase);
    let used_next = next.map_or(VariableSet::new(), used_by);
    for outputs in &mut outputs {
        outputs.retain(|&Buffer { variable, .. }| {
            machine.leaves_cache_unread(
                written_bytes[variable],
                touched,
                used_next.contains(&variable),
            )
        });
    }
    outputs
}

/// Roughly the distinct bytes that a phase touches. A group's nodes mostly touch the same ones.
fn touched(phase: &DraftPhase) -> usize {
    let mut touched = 0_usize;
    for group in &phase.groups {
        let most = group.calls.iter().map(|node| node.cost()).max().unwrap_or(0);
        touched = touched.saturating_add(most);
    }
    touched
}

fn stream_through(
    buffer: Buffer,
    group: &mut DraftGroup,
    variables: &mut Variables,
    labels: &mut Labels,
) -> Result<()> {
    let mut users: Vec<&mut Node> =
        group.calls[buffer.calls.clone()].iter_mut().map(Arc::make_mut).collect();
    let Detour { temporary, copy } = detour(&mut users, buffer.variable, variables, labels)?;
    group.calls.push(Arc::new(copy));
    if let Order::Blocks(blocks) = &mut group.order {
        let calls = buffer.calls.start..group.calls.len();
        blocks.buffers.push(Buffer { variable: temporary, calls, ..buffer });
    }
    Ok(())
}

/// A transposition's blocks are too large for a buffer, so it streams each small tile itself.
fn stream_transposition(group: &mut DraftGroup, machine: &Machine) {
    let Some((last, earlier)) = group.calls.split_last_mut() else { return };
    let is_transposition = last.is_copy() && last.ports.iter().any(Port::is_scattered);
    if !is_transposition
        || matches!(group.order, Order::Strips(_))
        || !machine.is_huge(last.split_bytes() / 2)
    {
        return;
    }
    let mut written = VariableSet::new();
    written.extend(last.written());
    if !earlier.iter().any(|node| node.uses_any(&written)) {
        Arc::make_mut(last).streams = true;
    }
}
