//! Coarsen: a vertex whose every call goes through a whole field gets a piece for each thread that can run.

use std::sync::Arc;

use super::draft::Lowered;
use crate::graph::in_whole_pieces;
use crate::machine::Machine;

pub(super) fn coarsen(lowered: &mut Lowered, machine: &Machine) {
    let nodes = lowered.steps.iter_mut().flat_map(|step| &mut step.nodes);
    for node in nodes.filter(|node| node.is_coarse && node.piece.is_none()) {
        let (piece, tiles) =
            (machine.coarse_piece(node.units), &mut Arc::make_mut(&mut node.origin).tiles);
        (node.piece, *tiles) = (Some(piece), in_whole_pieces(std::mem::take(tiles), piece));
    }
}
