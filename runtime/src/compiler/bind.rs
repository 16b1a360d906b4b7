//! Bind: nodes and storage become a plan, with real addresses.

use std::sync::Arc;

use super::cut;
use super::fuse::{Chain, Stage};
use super::node::{Geometry, Kernel, Node, NodeField, Port};
use super::place::{Locals, Storage};
use crate::exec::plan::{Binding, Call, Flow, Group, Phase, Plan, Spacing, Span};
use crate::machine::Machine;

/// Up to this many tiles, a call for each costs too little to matter.
const FEW_TILES: usize = 16;

pub(super) fn bind(
    programs: Vec<Vec<Flow>>,
    stages: Vec<Stage>,
    storage: Storage,
    optimize: bool,
    machine: &Machine,
) -> Plan {
    let Storage { homes, shared_bytes, local_bytes, locals } = storage;
    let binder = Binder { homes: &homes, optimize, machine };
    let phases =
        stages.into_iter().zip(locals).map(|(stage, locals)| binder.phase(stage, locals)).collect();
    Plan { programs, phases, homes, shared_bytes, local_bytes, threads: machine.threads }
}

struct Binder<'a> {
    homes: &'a [usize],
    optimize: bool,
    machine: &'a Machine,
}

impl Binder<'_> {
    fn phase(&self, stage: Stage, locals: Vec<Locals>) -> Phase {
        let (tasks, ends) = cut::tasks(&stage, self.machine);
        let (repeat, cost) = (stage.repeat, stage.cost().saturating_mul(stage.repeat));
        let groups = stage
            .chains
            .into_iter()
            .zip(locals)
            .map(|(chain, locals)| self.group(chain, locals, repeat));
        Phase { groups: groups.collect(), tasks, ends, repeat, cost, barrier: stage.barrier }
    }

    fn group(&self, chain: Chain, locals: Locals, repeat: usize) -> Group {
        let reuses_cache = chain.nodes.len() > 1 || repeat > 1 || !locals.offsets.is_empty();
        let block = if reuses_cache { cut::block(&chain, self.machine) } else { chain.grains };
        let mut calls: Vec<Call> =
            chain.nodes.into_iter().map(|node| self.call(node, chain.grains, &locals)).collect();
        // A transposition's blocks are too large to be built locally, so it streams for itself.
        if let Some(last) = calls.last_mut().filter(|_| self.optimize && locals.streams.is_empty())
        {
            last.stream = self.machine.is_huge(last.node.bytes(true) / 2);
        }
        Group { calls, grains: chain.grains, block, streams: locals.streams }
    }

    fn call(&self, node: Arc<Node>, grains: usize, locals: &Locals) -> Call {
        let fallible = matches!(node.kernel, Kernel::Vertex(signature) if signature.fallible);
        // A failed call that updates in place cannot be repeated to find its tile.
        let must_know_tile = node.updates_in_place() && (fallible || node.tiles.len() <= FEW_TILES);
        let by_tile = node.tiles.len() > 1 && (must_know_tile || !self.optimize);
        let binding = |field: &NodeField| match field {
            NodeField::State(value) => Binding::State(value.clone()),
            NodeField::Data(port) => self.port(port, locals),
        };
        Call {
            bindings: node.fields.iter().map(binding).collect(),
            grain_units: node.units / grains,
            by_tile,
            stream: false,
            node,
        }
    }

    fn port(&self, port: &Port, locals: &Locals) -> Binding {
        let (size, width) = (port.element.size, port.operand.unit_width().unwrap_or(0));
        let address = |variable: usize, offset| self.homes[variable] + offset * size;
        let (count, stride) = (port.operand.units(), (width * size) as isize);
        let mut span =
            Span { local: false, split: port.split, start: 0, count, width, stride, spacing: None };
        match port.geometry() {
            Geometry::Empty => {}
            Geometry::Scattered => return Binding::Scattered(port.operand.layout.clone()),
            Geometry::Listed(rows) => {
                let rows = rows
                    .into_iter()
                    .map(|(variable, offset, len)| (address(variable, offset), len));
                span.spacing = Some(Box::new(Spacing::Table(rows.collect())));
            }
            Geometry::Regular { variable, offset, mut loops } => {
                let local = locals.offsets.get(&variable).copied();
                (span.local, span.start) =
                    (local.is_some(), local.unwrap_or(address(variable, offset)));
                loops.iter_mut().for_each(|(_, stride)| *stride *= size as isize);
                match loops[..] {
                    [] => {}
                    [(_, stride)] => span.stride = stride,
                    _ => span.spacing = Some(Box::new(Spacing::Nested(loops))),
                }
            }
        }
        Binding::Span(span)
    }
}
