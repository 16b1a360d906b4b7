use tilewright_runtime::{Element, Graph, Program, Result, Tensor};

use super::place::{reordered, shared_order};
use super::spread;
use crate::codelets::fill::Fill;

/// Sets every element of `tensor` to `value`.
#[track_caller]
pub fn fill<T: Element>(
    graph: &mut Graph,
    program: &mut Program,
    tensor: &Tensor<T>,
    value: T,
) -> Result<()> {
    spread(
        graph,
        program,
        "fill",
        Fill { value, out: reordered(tensor.clone(), shared_order(&[tensor]).as_deref())? },
    )
}
