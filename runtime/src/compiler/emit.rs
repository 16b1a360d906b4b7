//! Emit: nodes become calls, whose fields are addresses, and the draft becomes a plan.

use std::sync::Arc;

use index_vec::IndexVec;

use super::allocate::Storage;
use super::draft::{Draft, DraftGroup, DraftPhase};
use super::node::{Geometry, Node, NodeField, Port};
use crate::base::VariableId;
use crate::cluster::Ranks;
use crate::machine::Machine;
use crate::machine::tuning::FEW_TILES;
use crate::plan::{Buffer, Call, Group, Home, Kernel, Memory, Phase, Plan};
use crate::vertex::{Binding, Partials, Space, Spacing, Span};

pub(super) fn emit(
    draft: Draft,
    storage: Storage,
    optimise: bool,
    machine: &Machine,
    ranks: Option<Ranks>,
) -> Plan {
    let Storage { homes, shared_bytes, local_bytes } = storage;
    let phase = |Phase {
                     groups,
                     tasks,
                     ends,
                     repeat,
                     barrier,
                     blocking,
                     unblocked,
                     is_interlude,
                 }: DraftPhase| {
        let groups = groups.into_iter().map(|next| group(next, &homes, repeat, optimise)).collect();
        Phase { groups, tasks, ends, repeat, barrier, blocking, unblocked, is_interlude }
    };
    let phases = draft.phases.into_iter().map(phase).collect();
    Plan {
        programs: draft.programs,
        phases,
        labels: draft.labels.0,
        homes,
        shared_bytes,
        local_bytes,
        threads: machine.threads,
        ranks,
    }
}

type Homes = IndexVec<VariableId, Home>;

fn group(group: DraftGroup, homes: &Homes, repeat: usize, optimise: bool) -> Group {
    let calls: Vec<_> =
        group.calls.iter().map(|node| call(node, &group, homes, optimise)).collect();
    let Group { grains, multiple, block, cost, buffers, prefetches, strips, .. } = group;
    // Blocks gain nothing where nothing comes back to their data, unless they keep to one part.
    let has_parts = |binding: &Binding| matches!(binding, Binding::Span(span) if span.split && matches!(span.spacing.as_deref(), Some(Spacing::Parts(_))));
    let needs_blocks = calls.len() > 1
        || repeat > 1
        || !buffers.is_empty()
        || calls[0].bindings.iter().any(has_parts);
    Group {
        calls,
        grains,
        multiple,
        block: if needs_blocks { block } else { grains },
        cost,
        buffers,
        prefetches,
        strips,
    }
}

fn call(node: &Node, group: &DraftGroup, homes: &Homes, optimise: bool) -> Call {
    let fallible = matches!(node.kernel, Kernel::Vertex(signature) if signature.fallible);
    let tiles = node.origin.tiles.len();
    // A failed call that updates in place cannot be repeated to find its tile.
    let must_know_tile = node.kernel.updates_in_place() && (fallible || tiles <= FEW_TILES);
    let mut last_offsets = Arc::default();
    let binding = |field: &NodeField| match field {
        NodeField::State(value) => Binding::State(value.clone()),
        NodeField::Data(port) => binding(port, &group.buffers, homes, &mut last_offsets),
    };
    Call {
        kernel: node.kernel,
        origin: node.origin.clone(),
        bindings: node.fields.iter().map(binding).collect(),
        first_unit: node.first_unit,
        all_units: node.units,
        grain_units: node.tick_units.unwrap_or(node.units / group.grains),
        piece: node.piece,
        may_be_cut: node.may_be_cut,
        by_tile: tiles > 1 && (must_know_tile || !optimise),
        streams: node.streams,
    }
}

fn binding(
    port: &Port,
    buffers: &[Buffer],
    homes: &Homes,
    last_offsets: &mut Arc<[u32]>,
) -> Binding {
    let (count, width) = (port.operand.units(), port.operand.unit_width().unwrap_or(0));
    let (split, stride) = (port.split, (width * port.field.element.size) as isize);
    let (halo, size) = (port.halo, port.field.element.size);
    if let (Some(piece), Some((variable, first))) =
        (port.results_of, port.operand.layout.as_dense())
    {
        return Binding::Partials(Partials { variable, first, piece, len: width, size });
    }
    let mut span = Span {
        space: Space::Nowhere,
        offset: 0,
        split,
        halo,
        count,
        size,
        width,
        stride,
        spacing: None,
    };
    let geometry = match port.geometry() {
        // A nest counts from its first row, which a window has long left behind.
        Geometry::Regular { variable, loops, .. }
            if loops.len() > 1 && matches!(homes[variable].memory, Memory::Windows(_)) =>
        {
            port.row_starts().map_or(Geometry::Scattered, Geometry::Parts)
        }
        geometry => geometry,
    };
    match geometry {
        Geometry::Parts(starts) => span.spacing = Some(Box::new(Spacing::Parts(starts))),
        Geometry::Empty => {}
        Geometry::Scattered => return Binding::Scattered(port.operand.layout.clone()),
        Geometry::Ragged { variable, offset, ends } => {
            let offsets = std::iter::once(0).chain(ends.iter().map(|&end| end as u32));
            // A sparse matrix's columns and values then bring one list into the cache.
            if !offsets.clone().eq(last_offsets.iter().copied()) {
                *last_offsets = offsets.collect();
            }
            (span.space, span.offset) = (Space::Variable(variable), offset);
            span.spacing = Some(Box::new(Spacing::Offsets(last_offsets.clone())));
        }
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
