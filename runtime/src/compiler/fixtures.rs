//! Nodes and drafts for the passes' own tests.

use std::panic::Location;

use super::draft::{Labels, Lowered};
use super::lower::lower;
use super::node::Node;
use crate::base::ElementType;
use crate::graph::{Graph, Program};
use crate::vertex::AccessMap;
use crate::view::{Operand, RowShape, Tensor};

pub(super) fn lowered(graph: &Graph, program: Program) -> Lowered {
    lower(graph, &[program]).unwrap()
}

/// A node that makes each row of `out` from one of `x` and as many after it as `x` has to spare. It is never run.
pub(super) fn stencil(x: &Tensor<u32>, out: &Tensor<u32>) -> Node {
    let [x, out] = [x, out].map(|tensor| {
        let rows = RowShape::Uniform { count: tensor.shape()[0], width: tensor.shape()[1] };
        Operand { graph: tensor.graph, layout: tensor.layout.clone(), rows: Some(rows) }
    });
    let label = Labels::default().add(&"stencil".into(), "stencil", None);
    let mut node = Node::copy([&out, &out], ElementType::of::<u32>(), &label, Location::caller());
    node.units = out.units();
    node.ports[0].access = AccessMap::with_reach(x.units() - out.units());
    node.ports[0].connect(x);
    node.ports[1].connect(out);
    node
}
