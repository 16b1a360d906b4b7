//! Stream: an output that would leave the cache unread is written past it.
//!
//! An ordinary store first reads its cache line from memory. So each block of such an output is
//! built in a buffer, and then copied home with streaming stores. The vertex needs no code for that.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::buffers::possible_buffers;
use super::draft::{Draft, DraftGroup, DraftPhase, variables};
use super::node::Port;
use crate::base::VariableId;
use crate::graph::Variables;
use crate::machine::Machine;
use crate::plan::Buffer;

pub(super) fn stream(draft: &mut Draft, machine: &Machine) {
    let mut rest = &mut draft.phases.raw[..];
    while let Some((phase, later)) = rest.split_first_mut() {
        stream_outputs(phase, later.first(), &draft.variables, machine);
        phase.groups.iter_mut().for_each(|group| stream_transposition(group, machine));
        rest = later;
    }
}

fn stream_outputs(
    phase: &mut DraftPhase,
    next: Option<&DraftPhase>,
    all: &Variables,
    machine: &Machine,
) {
    let candidates = |group: &DraftGroup| -> Vec<Buffer> {
        let is_shrunk = |variable| group.buffers.iter().any(|buffer| buffer.variable == variable);
        let wanted =
            |variable: VariableId| machine.is_large(all[variable].bytes()) && !is_shrunk(variable);
        possible_buffers(group, wanted).into_values().flatten().collect()
    };
    let candidates: Vec<_> = phase.groups.iter().map(candidates).collect();
    let mut written: BTreeMap<VariableId, usize> = BTreeMap::new();
    for (group, buffers) in phase.groups.iter().zip(&candidates) {
        for buffer in buffers {
            *written.entry(buffer.variable).or_default() += buffer.grain_bytes * group.grains;
        }
    }
    let overflows = machine.overflows(touched(phase));
    written.retain(|&variable, &mut bytes| {
        let used_next = || next.is_some_and(|next| variables(next).any(|used| used == variable));
        machine.is_huge(bytes) || (overflows && machine.is_large(bytes) && !used_next())
    });
    for (group, buffers) in phase.groups.iter_mut().zip(candidates) {
        let block = group.block;
        let streamed = buffers.into_iter().filter(|buffer| {
            written.contains_key(&buffer.variable)
                && machine.can_stream_from(buffer.grain_bytes * block)
        });
        group.buffers.extend(streamed.map(|buffer| Buffer { is_streamed: true, ..buffer }));
    }
}

/// A transposition's blocks are too large for a buffer, so it streams each small tile itself.
fn stream_transposition(group: &mut DraftGroup, machine: &Machine) {
    let has_streams = group.streams().next().is_some();
    if let Some((last, earlier)) = group.calls.split_last_mut()
        && !has_streams
        && group.strips.is_empty()
        && last.is_copy()
        && last.ports().any(Port::is_scattered)
        && machine.is_huge(last.split_bytes() / 2)
        && !earlier.iter().any(|node| node.used().any(|used| last.written().any(|it| it == used)))
    {
        Arc::make_mut(last).streams = true;
    }
}

/// Roughly the distinct bytes that a phase touches. A group's nodes mostly touch the same ones.
fn touched(phase: &DraftPhase) -> usize {
    let most = |group: &DraftGroup| group.calls.iter().map(|node| node.cost()).max();
    phase.groups.iter().filter_map(most).fold(0, usize::saturating_add)
}
