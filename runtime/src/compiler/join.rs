//! Join: adjacent hand-placed pieces of one split vertex, with equal state, become one node.
//!
//! A vertex on `x[0..10]` and another on `x[10..30]` become one on `x[0..30]`, with a run for each
//! tile. It can then be cut anywhere, as if it had been spread.

use std::sync::Arc;

use super::draft::Lowered;
use super::node::Node;
use super::port::Port;
use crate::base::sort_by_key;
use crate::graph::{TileRun, Variables};
use crate::plan::Kernel;
use crate::vertex::{FieldKind, Signature};
use crate::view::{Layout, Operand, Patch, RowShape};

pub(super) fn join(lowered: &mut Lowered) {
    for step in lowered.steps.iter_mut().filter(|step| step.nodes.len() > 1) {
        step.nodes = joined(std::mem::take(&mut step.nodes), &lowered.variables);
    }
}

/// The nodes of one compute set, in some order, joined where they can be.
fn joined(nodes: Vec<Node>, variables: &Variables) -> Vec<Node> {
    let (mut pieces, mut others): (Vec<Node>, Vec<Node>) = nodes.into_iter().partition(is_joinable);
    // Pieces that continue one another come to stand side by side.
    sort_by_key(&mut pieces, |node| leading_patch(node).map_or(0, |patch| patch.offset));
    sort_by_key(&mut pieces, |node| {
        leading_patch(node).map_or(0, |patch| patch.variable.index() + 1)
    });
    sort_by_key(&mut pieces, |node| node.origin.label.id.index());
    pieces.dedup_by(|next, node| !are_opposite_edges(node, next, variables) && absorb(node, next));
    pieces.append(&mut others);
    pieces
}

/// A vertex that takes a `Piece` would see its start change, and one at a point has indices of its own.
fn is_joinable(node: &Node) -> bool {
    let Kernel::Vertex(signature) = node.kernel else { return false };
    signature.is_split()
        && !signature.uses_piece
        && signature.each.is_none()
        && node.piece.is_none()
        && !node.is_coarse
}

/// Where the first split port that is written begins or, if none is, the first split one.
fn leading_patch(node: &Node) -> Option<&Patch> {
    let leader =
        node.ports.iter().filter(|port| port.is_split()).min_by_key(|port| !port.writes())?;
    leader.layout().patches().next()
}

/// As the top and bottom ghost rows are. Any two pieces are evenly spaced, but as one node these could follow no wavefront.
fn are_opposite_edges(first: &Node, second: &Node, variables: &Variables) -> bool {
    let (Some(a), Some(b)) = (leading_patch(first), leading_patch(second)) else { return false };
    let gap = b.slab().bounds().start.saturating_sub(a.slab().bounds().end);
    a.variable == b.variable && gap > variables[a.variable].len / 2
}

/// Extends `node` by `next`, or returns false and changes nothing.
fn absorb(node: &mut Node, next: &Node) -> bool {
    let Kernel::Vertex(signature) = node.kernel else { return false };
    if node.origin.label.id != next.origin.label.id || !have_equal_state(signature, node, next) {
        return false;
    }
    let mut operands = Vec::new();
    for (first, second) in node.ports.iter().zip(&next.ports) {
        let Some(both) = one_operand_for(first, second, node.units) else { return false };
        operands.push(both);
    }
    for (port, operand) in node.ports.iter_mut().zip(operands) {
        port.connect(operand);
    }
    let tiles = &mut Arc::make_mut(&mut node.origin).tiles;
    for &TileRun { end, tile } in &next.origin.tiles {
        tiles.pop_if(|last| last.tile == tile);
        tiles.push(TileRun { end: node.units + end, tile });
    }
    node.units += next.units;
    true
}

fn have_equal_state(signature: &Signature, first: &Node, second: &Node) -> bool {
    let mut pairs = first.states.iter().zip(&second.states);
    for field in signature.fields {
        if let FieldKind::State { same, .. } = field.kind
            && let Some((a, b)) = pairs.next()
            && !same(&**a, &**b)
        {
            return false;
        }
    }
    true
}

/// What a port of the joined node would be connected to. The first node has so many `units`.
fn one_operand_for(first: &Port, second: &Port, units: usize) -> Option<Operand> {
    if first.access != second.access {
        return None;
    }
    if !first.is_split() {
        return (first.operand() == second.operand()).then(|| first.operand().clone());
    }
    if first.access.is_disjoint() {
        return continued(first.operand(), second.operand());
    }
    // What the first reaches past its own units must be how the second begins.
    let shared = units..first.operand().units();
    if first.operand().narrowed(shared.clone()) != second.operand().narrowed(0..shared.len()) {
        return None;
    }
    continued(&first.operand().narrowed(0..units), second.operand())
}

/// One operand for both, if it is regular and needs no staging that they did not.
fn continued(first: &Operand, second: &Operand) -> Option<Operand> {
    let width = first.unit_width()?;
    let len = first.layout.len().checked_add(second.layout.len())?;
    if second.unit_width() != Some(width) || len > isize::MAX as usize / 2 {
        return None;
    }
    let head = first.layout.single()?;
    let tail = Patch { position: first.layout.len(), ..second.layout.single()?.clone() };
    let both = head.merged(&tail)?;
    if first.rows.is_none() && head.is_dense() && !both.is_dense() {
        return None;
    }
    let rows = first.rows.as_ref().map(|_| RowShape::Uniform { count: len / width, width });
    Some(Operand { layout: Layout::new(len, vec![both]), rows, graph: first.graph })
}
