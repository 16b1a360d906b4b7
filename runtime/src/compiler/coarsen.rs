//! Coarsen: a vertex whose every call goes through a whole field gets a piece for each thread that can run.

use std::sync::Arc;

use super::draft::Lowered;
use crate::graph::in_whole_pieces;
use crate::machine::Machine;

pub(super) fn coarsen(lowered: &mut Lowered, machine: &Machine) {
    for step in &mut lowered.steps {
        for node in step.nodes.iter_mut().filter(|node| node.is_coarse && node.piece.is_none()) {
            let piece = machine.coarse_piece(node.units);
            node.piece = Some(piece);
            let origin = Arc::make_mut(&mut node.origin);
            origin.tiles = in_whole_pieces(std::mem::take(&mut origin.tiles), piece);
        }
    }
}
