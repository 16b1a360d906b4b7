//! Digest: one number for all that decides the messages and the results, which the ranks then compare.
//!
//! It leaves out what cannot be looked into: formulas, and state that is not a plain number.

use std::any::Any;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use super::Mode;
use super::draft::{Lowered, StepId};
use super::node::{Node, NodeField};
use crate::cluster::Ranks;
use crate::graph::{Flow, Lifetime};
use crate::view::Operand;

pub(super) fn digest(lowered: &Lowered, mode: Mode, ranks: Ranks) -> u64 {
    let hasher = &mut DefaultHasher::new();
    (mode, ranks.tiles, lowered.variables.len()).hash(hasher);
    for variable in lowered.variables.iter() {
        (&variable.name, variable.element_size, discriminant(&variable.lifetime)).hash(hasher);
        variable.tile_runs().for_each(|run| run.hash(hasher));
        if let Lifetime::Constant(values) = &variable.lifetime {
            values[..].hash(hasher);
        }
    }
    for step in &lowered.steps {
        step.nodes.len().hash(hasher);
        step.nodes.iter().for_each(|next| node(next, hasher));
    }
    lowered.programs.iter().for_each(|program| flows(program, hasher));
    hasher.finish()
}

fn flows(sequence: &[Flow<StepId>], hasher: &mut DefaultHasher) {
    sequence.len().hash(hasher);
    for flow in sequence {
        discriminant(flow).hash(hasher);
        match flow {
            Flow::Step(step) => step.hash(hasher),
            Flow::Repeat(times, _) => times.hash(hasher),
            Flow::Switch { cases, .. } => cases.iter().for_each(|case| case.0.hash(hasher)),
            _ => {}
        }
        flow.selector().into_iter().for_each(|selector| operand(&selector.operand, hasher));
        flow.bodies().for_each(|body| flows(body, hasher));
    }
}

fn node(node: &Node, hasher: &mut DefaultHasher) {
    let label = &node.origin.label;
    (&label.step, label.kernel, node.units, node.piece, node.is_coarse).hash(hasher);
    node.origin.tiles.iter().for_each(|run| (run.end, run.tile).hash(hasher));
    for field in &node.fields {
        match field {
            NodeField::State(state) => bits(&**state).hash(hasher),
            NodeField::Data(port) => {
                (port.split, port.field.direction as u8, port.field.element.to_string())
                    .hash(hasher);
                operand(&port.operand, hasher);
            }
        }
    }
}

/// An operand's own hash has its graph's id, and only some of its patches.
fn operand(operand: &Operand, hasher: &mut DefaultHasher) {
    operand.rows.hash(hasher);
    operand.layout.patches().for_each(|patch| patch.hash(hasher));
}

fn bits(state: &dyn Any) -> Option<u64> {
    macro_rules! integer {
        ($($type:ty),*) => { None$(.or(state.downcast_ref::<$type>().map(|&value| value as u64)))* };
    }
    let float = state
        .downcast_ref::<f32>()
        .map(|&value| f64::from(value))
        .or(state.downcast_ref().copied());
    float.map(f64::to_bits).or(integer!(bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize))
}
