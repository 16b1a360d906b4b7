use tilewright_runtime::{Element, Graph, Program, Result, Tensor};

use crate::codelets::fill::Fill;

/// Sets every element of `tensor` to `value`.
#[track_caller]
pub fn fill<T: Element>(
    graph: &mut Graph,
    program: &mut Program,
    tensor: &Tensor<T>,
    value: T,
) -> Result<()> {
    let set = graph.compute_set("fill");
    graph.spread(set, Fill { value, out: tensor.clone() })?;
    program.push(Program::execute(set));
    Ok(())
}
