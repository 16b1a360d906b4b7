//! Digest: one number for all that decides the messages and the results, which the ranks then compare.
//!
//! It leaves out what cannot be looked into: formulas, and state that is not a plain number.
//!
//! All of it is `inline`, so that only the programs that use it compile it.

use std::any::Any;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use super::Mode;
use super::draft::{Lowered, StepId};
use super::node::Node;
use crate::cluster::Ranks;
use crate::graph::{Flow, Lifetime};
use crate::view::Operand;

/// A known hasher would be inlined at every use.
type Digester<'a> = &'a mut dyn Hasher;

#[inline]
pub(super) fn digest(lowered: &Lowered, mode: Mode, ranks: Ranks) -> u64 {
    let hasher: &mut Digester<'_> = &mut (&mut DefaultHasher::new() as _);
    (mode, ranks.tiles, lowered.variables.len()).hash(hasher);
    for variable in lowered.variables.iter() {
        (&variable.name, variable.element_size, discriminant(&variable.lifetime)).hash(hasher);
        for run in variable.tile_runs() {
            run.hash(hasher);
        }
        if let Lifetime::Constant(values) = &variable.lifetime {
            values[..].hash(hasher);
        }
    }
    for step in &lowered.steps {
        step.nodes.len().hash(hasher);
        for next in &step.nodes {
            node(next, hasher);
        }
    }
    for program in &lowered.programs {
        flows(program, hasher);
    }
    hasher.finish()
}

#[inline]
fn flows(sequence: &[Flow<StepId>], hasher: &mut Digester<'_>) {
    sequence.len().hash(hasher);
    for flow in sequence {
        discriminant(flow).hash(hasher);
        match flow {
            Flow::Step(step) => step.hash(hasher),
            Flow::Repeat(times, _) => times.hash(hasher),
            Flow::Switch { cases, .. } => {
                for (value, _) in cases {
                    value.hash(hasher);
                }
            }
            _ => {}
        }
        if let Some(selector) = flow.selector() {
            operand(&selector.operand, hasher);
        }
        for body in flow.bodies() {
            flows(body, hasher);
        }
    }
}

#[inline]
fn node(node: &Node, hasher: &mut Digester<'_>) {
    let label = &node.origin.label;
    (&label.step, label.kernel, node.units, node.piece, node.is_coarse).hash(hasher);
    for run in &node.origin.tiles {
        (run.end, run.tile).hash(hasher);
    }
    if let Some(lattice) = &node.lattice {
        (&lattice.domain, &lattice.order, lattice.along).hash(hasher);
    }
    for state in &node.states {
        bits(&**state).hash(hasher);
    }
    for port in &node.ports {
        (port.access, port.field.direction as u8, port.field.element.to_string()).hash(hasher);
        operand(port.operand(), hasher);
    }
}

/// An operand's own hash has its graph's id, and only some of its patches.
#[inline]
fn operand(operand: &Operand, hasher: &mut Digester<'_>) {
    operand.rows.hash(hasher);
    for patch in operand.layout.patches() {
        patch.hash(hasher);
    }
}

/// A state's value, if it is a plain number.
#[inline]
fn bits(state: &dyn Any) -> Option<u64> {
    macro_rules! try_integers {
        ($($type:ty),*) => {$(
            if let Some(&value) = state.downcast_ref::<$type>() {
                return Some(value as u64);
            }
        )*};
    }
    try_integers!(bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
    if let Some(value) = state.downcast_ref::<f32>() {
        return Some(value.to_bits().into());
    }
    state.downcast_ref::<f64>().map(|value| value.to_bits())
}
