//! Emit: nodes become calls, whose fields are addresses, and the draft becomes a plan.

use std::sync::Arc;

use index_vec::IndexVec;

use super::allocate::Storage;
use super::draft::{Draft, DraftGroup, DraftPhase};
use super::geometry::{Geometry, plane_loops, row_starts};
use super::node::Node;
use super::port::Port;
use crate::base::VariableId;
use crate::cluster::Ranks;
use crate::machine::Machine;
use crate::machine::tuning::FEW_TILES;
use crate::plan::{Call, Group, Home, Kernel, Memory, Order, Phase, Plan};
use crate::vertex::{AccessMap, Binding, Partials, Space, Spacing, Span};

struct Emitter<'a> {
    homes: &'a IndexVec<VariableId, Home>,
    optimise: bool,
    /// Those of the last ragged rows. A sparse matrix's columns and values then bring one list into the cache.
    last_offsets: Arc<[u32]>,
}

pub(super) fn emit(
    draft: Draft,
    storage: Storage,
    optimise: bool,
    machine: &Machine,
    ranks: Option<Ranks>,
) -> Plan {
    let Storage { homes, shared_bytes, local_bytes } = storage;
    let mut emitter = Emitter { homes: &homes, optimise, last_offsets: Arc::default() };
    let mut phases = IndexVec::new();
    for phase in draft.phases {
        phases.push(emitter.phase(phase));
    }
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

impl Emitter<'_> {
    fn phase(&mut self, phase: DraftPhase) -> Phase {
        let Phase {
            tasks, ends, repeat, barrier, blocking, unblocked, is_interlude, hints, ..
        } = phase;
        let mut groups = Vec::new();
        for group in phase.groups {
            groups.push(self.group(group, repeat));
        }
        Phase { groups, tasks, ends, repeat, barrier, blocking, unblocked, is_interlude, hints }
    }

    fn group(&mut self, group: DraftGroup, repeat: usize) -> Group {
        let mut calls = Vec::new();
        for node in &group.calls {
            calls.push(self.call(node, &group));
        }
        let Group { grains, multiple, cost, mut order, .. } = group;
        if let Order::Blocks(blocks) = &mut order {
            // Blocks gain nothing where nothing comes back to their data, unless they keep to one part.
            let comes_back = calls.len() > 1
                || repeat > 1
                || !blocks.buffers.is_empty()
                || !blocks.prefetches.is_empty();
            let has_parts =
                |port: &Port| port.is_split() && matches!(port.geometry(), Geometry::Parts(_));
            if !comes_back && !group.calls[0].ports.iter().any(has_parts) {
                blocks.grains = grains;
            }
        }
        Group { calls, grains, multiple, cost, order }
    }

    fn call(&mut self, node: &Node, group: &DraftGroup) -> Call {
        let mut bindings: Vec<Binding> = node.states.iter().cloned().map(Binding::State).collect();
        for port in &node.ports {
            bindings.insert(port.field.index, self.binding(port, group));
        }
        let is_fallible = matches!(node.kernel, Kernel::Vertex(signature) if signature.fallible);
        let tiles = node.origin.tiles.len();
        // A failed call that updates in place cannot be repeated to find its tile. A point gives its indices instead.
        let must_know_tile = node.lattice.is_none()
            && node.kernel.updates_in_place()
            && (is_fallible || tiles <= FEW_TILES);
        Call {
            kernel: node.kernel,
            origin: node.origin.clone(),
            bindings,
            lattice: node.lattice.clone(),
            first_unit: node.first_unit,
            all_units: node.units,
            grain_units: node.tick_units.unwrap_or(node.units / group.grains),
            piece: node.piece,
            may_be_cut: node.may_be_cut,
            by_tile: tiles > 1 && (must_know_tile || !self.optimise),
            streams: node.streams,
        }
    }

    fn binding(&mut self, port: &Port, group: &DraftGroup) -> Binding {
        let buffers = group.buffers();
        let size = port.field.element.size;
        let width = port.operand().unit_width().unwrap_or(0);
        if port.holds_results
            && let AccessMap::Split { rate, .. } = port.access
            && let Some((variable, first)) = port.layout().as_dense()
        {
            return Binding::Partials(Partials { variable, first, piece: rate, len: width, size });
        }
        let plane = port.plane.as_ref().and_then(|shape| plane_loops(port.layout(), shape, size));
        let nowhere = Span {
            space: Space::Nowhere,
            offset: 0,
            access: port.access,
            count: port.operand().units(),
            size,
            width,
            stride: (width * size) as isize,
            spacing: None,
            plane: plane.unwrap_or_default().into(),
            hole: port.hole.clone().map(Box::new),
        };
        let spaced = |spacing| Span { spacing: Some(Box::new(spacing)), ..nowhere.clone() };
        Binding::Span(match *port.geometry() {
            Geometry::Empty => nowhere,
            Geometry::Even { variable, offset, stride } => {
                match buffers.binary_search_by_key(&variable, |buffer| buffer.variable) {
                    Ok(at) => {
                        let span = Span {
                            space: Space::Local,
                            offset: buffers[at].local,
                            stride,
                            ..nowhere
                        };
                        if buffers[at].is_interleaved { interleaved(span, group) } else { span }
                    }
                    Err(_) => Span { space: Space::Variable(variable), offset, stride, ..nowhere },
                }
            }
            Geometry::Ragged { variable, offset, ref ends } => {
                let spacing = Spacing::Offsets(self.offsets(ends));
                Span { space: Space::Variable(variable), offset, ..spaced(spacing) }
            }
            // A nest counts from its first row, which a window has long left behind.
            Geometry::Nested { variable, .. }
                if matches!(self.homes[variable].memory, Memory::Windows(_)) =>
            {
                let Some(starts) = row_starts(port.operand()) else {
                    return Binding::Scattered(port.layout().clone());
                };
                spaced(Spacing::Parts(starts))
            }
            Geometry::Nested { variable, offset, ref loops } => Span {
                space: Space::Variable(variable),
                offset,
                ..spaced(Spacing::Nested(loops.clone()))
            },
            Geometry::Parts(ref starts) => spaced(Spacing::Parts(starts.clone())),
            Geometry::Listed(ref rows) => spaced(Spacing::Table(rows.to_vec())),
            Geometry::Scattered => return Binding::Scattered(port.layout().clone()),
        })
    }

    /// Where each row begins, and where the last ends.
    fn offsets(&mut self, ends: &[usize]) -> Arc<[u32]> {
        let mut offsets = vec![0];
        offsets.extend(ends.iter().map(|&end| end as u32));
        if *offsets != *self.last_offsets {
            self.last_offsets = offsets.into();
        }
        self.last_offsets.clone()
    }
}

/// With the units of a block side by side, for each element of a plane in turn.
fn interleaved(mut span: Span, group: &DraftGroup) -> Span {
    let Order::Blocks(blocks) = &group.order else { unreachable!("only blocks have buffers") };
    span.stride = span.size as isize;
    let mut stride = span.count / group.grains * blocks.grains * span.size;
    for next in span.plane.iter_mut().rev() {
        next.stride = stride as isize;
        stride *= next.count;
    }
    span
}
