//! Emit: nodes become calls, whose fields are addresses, and the draft becomes a plan.

use super::allocate::Storage;
use super::draft::{Draft, DraftGroup, DraftPhase};
use super::node::{Geometry, Node, NodeField, Port};
use crate::machine::Machine;
use crate::machine::tuning::FEW_TILES;
use crate::plan::{Buffer, Call, Group, Kernel, Phase, Plan};
use crate::vertex::{Binding, Space, Spacing, Span};

pub(super) fn emit(draft: Draft, storage: Storage, optimise: bool, machine: &Machine) -> Plan {
    let Storage { homes, shared_bytes, local_bytes } = storage;
    let phase = |Phase { groups, tasks, ends, repeat, barrier }: DraftPhase| {
        let groups = groups.into_iter().map(|next| group(next, repeat, optimise)).collect();
        Phase { groups, tasks, ends, repeat, barrier }
    };
    Plan {
        programs: draft.programs,
        phases: draft.phases.into_iter().map(phase).collect(),
        labels: draft.labels.0,
        homes,
        shared_bytes,
        local_bytes,
        threads: machine.threads,
    }
}

fn group(group: DraftGroup, repeat: usize, optimise: bool) -> Group {
    let calls = group.calls.iter().map(|node| call(node, &group, optimise)).collect();
    let Group { grains, block, cost, buffers, .. } = group;
    // Blocks gain nothing where nothing comes back to their data.
    let reuses_cache = group.calls.len() > 1 || repeat > 1 || !buffers.is_empty();
    Group { calls, grains, block: if reuses_cache { block } else { grains }, cost, buffers }
}

fn call(node: &Node, group: &DraftGroup, optimise: bool) -> Call {
    let fallible = matches!(node.kernel, Kernel::Vertex(signature) if signature.fallible);
    let tiles = node.origin.tiles.len();
    // A failed call that updates in place cannot be repeated to find its tile.
    let must_know_tile = node.kernel.updates_in_place() && (fallible || tiles <= FEW_TILES);
    let binding = |field: &NodeField| match field {
        NodeField::State(value) => Binding::State(value.clone()),
        NodeField::Data(port) => binding(port, &group.buffers),
    };
    Call {
        kernel: node.kernel,
        origin: node.origin.clone(),
        bindings: node.fields.iter().map(binding).collect(),
        grain_units: node.units / group.grains,
        by_tile: tiles > 1 && (must_know_tile || !optimise),
        streams: node.streams,
    }
}

fn binding(port: &Port, buffers: &[Buffer]) -> Binding {
    let (count, width) = (port.operand.units(), port.operand.unit_width().unwrap_or(0));
    let (split, stride) = (port.split, (width * port.field.element.size) as isize);
    let mut span =
        Span { space: Space::Nowhere, offset: 0, split, count, width, stride, spacing: None };
    match port.geometry() {
        Geometry::Empty => {}
        Geometry::Scattered => return Binding::Scattered(port.operand.layout.clone()),
        Geometry::Listed(rows) => span.spacing = Some(Box::new(Spacing::Table(rows))),
        Geometry::Regular { variable, offset, loops } => {
            (span.space, span.offset) =
                match buffers.binary_search_by_key(&variable, |buffer| buffer.variable) {
                    Ok(at) => (Space::Local, buffers[at].local),
                    Err(_) => (Space::Variable(variable), offset),
                };
            match loops[..] {
                [] => {}
                [only] => span.stride = only.stride,
                _ => span.spacing = Some(Box::new(Spacing::Nested(loops))),
            }
        }
    }
    Binding::Span(span)
}
