//! Join: adjacent hand-placed pieces of one split vertex, with equal state, become one node.
//!
//! A vertex on `x[0..10]` and another on `x[10..30]` become one on `x[0..30]`, with a run for each
//! tile. It can then be cut anywhere, as if it had been spread.

use std::sync::Arc;

use super::draft::Lowered;
use super::node::{Node, NodeField, Port};
use crate::graph::TileRun;
use crate::plan::Kernel;
use crate::vertex::FieldKind;
use crate::view::{Layout, Operand, Patch, RowShape};

pub(super) fn join(lowered: &mut Lowered) {
    for step in lowered.steps.iter_mut().filter(|step| step.nodes.len() > 1) {
        step.nodes = joined(std::mem::take(&mut step.nodes));
    }
}

/// The nodes of one compute set, in some order, joined where they can be.
fn joined(nodes: Vec<Node>) -> Vec<Node> {
    // A vertex that takes a `Piece` would see its start change.
    let joinable = |node: &Node| matches!(node.kernel, Kernel::Vertex(vertex) if vertex.is_split() && !vertex.uses_piece && node.piece.is_none() && !node.is_coarse);
    let (mut pieces, others): (Vec<Node>, Vec<Node>) = nodes.into_iter().partition(joinable);
    pieces.sort_by_cached_key(|node| {
        let leader = node
            .ports()
            .filter(|port| port.split)
            .min_by_key(|port| !port.field.direction.writes());
        let first = leader.and_then(|port| port.operand.layout.patches().next());
        (node.origin.label.id, first.map(|patch| (patch.variable, patch.offset)))
    });
    pieces.dedup_by(|next, node| absorb(node, next).is_some());
    pieces.extend(others);
    pieces
}

fn absorb(node: &mut Node, next: &Node) -> Option<()> {
    let Kernel::Vertex(signature) = node.kernel else { return None };
    (node.origin.label.id == next.origin.label.id).then_some(())?;
    let mut extended = Vec::new();
    for ((at, pair), slot) in
        node.fields.iter().zip(&next.fields).enumerate().zip(signature.slots())
    {
        match (pair, &slot.kind) {
            ((NodeField::State(a), NodeField::State(b)), FieldKind::State { same, .. })
                if same(&**a, &**b) => {}
            ((NodeField::Data(a), NodeField::Data(b)), _) if a.split => {
                let operand = if a.halo + b.halo == 0 {
                    continued(&a.operand, &b.operand)
                } else {
                    overlapped(a, b)
                };
                extended.push((at, Port { operand: operand?, ..a.clone() }));
            }
            ((NodeField::Data(a), NodeField::Data(b)), _) if a.operand == b.operand => {}
            _ => return None,
        }
    }
    for (at, port) in extended {
        node.fields[at] = NodeField::Data(port);
    }
    let tiles = &mut Arc::make_mut(&mut node.origin).tiles;
    for &TileRun { end, tile } in &next.origin.tiles {
        tiles.pop_if(|last| last.tile == tile);
        tiles.push(TileRun { end: node.units + end, tile });
    }
    node.units += next.units;
    Some(())
}

/// As [`continued`], if the halo of the first is how the second begins.
fn overlapped(first: &Port, second: &Port) -> Option<Operand> {
    let (own, all) = (first.operand.units() - first.halo, first.operand.units());
    let is_shared = first.halo == second.halo
        && first.operand.narrowed(own..all) == second.operand.narrowed(0..second.halo);
    is_shared.then(|| continued(&first.operand.narrowed(0..own), &second.operand))?
}

/// One operand for both, if it is regular and needs no staging that they did not.
fn continued(first: &Operand, second: &Operand) -> Option<Operand> {
    let width = first.unit_width().filter(|&width| Some(width) == second.unit_width())?;
    let (head, tail) = (first.layout.single()?, second.layout.single()?);
    let len = first
        .layout
        .len()
        .checked_add(second.layout.len())
        .filter(|&len| len <= isize::MAX as usize / 2)?;
    let both = head.merged(&Patch { position: first.layout.len(), ..tail.clone() })?;
    if first.rows.is_none() && head.is_dense() && !both.is_dense() {
        return None;
    }
    let rows = first.rows.as_ref().map(|_| RowShape::Uniform { count: len / width, width });
    Some(Operand { layout: Layout::new(len, vec![both]), rows, graph: first.graph })
}
