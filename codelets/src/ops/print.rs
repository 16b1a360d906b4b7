use std::fmt::Debug;

use tilewright_runtime::{Element, Graph, Program, Result, Tensor};

use super::place::deal;
use crate::codelets::print::Print;

/// Prints `tensor` on standard error, in program order, each time the run comes here.
///
/// The line reads `label: Tensor<i32>[2, 2] = [[1, 2], [3, 4]]`. Above 1000 elements it shows only
/// the first and last three entries of each dimension. Nothing is fused across this step.
#[track_caller]
pub fn print<T: Element + Debug>(
    graph: &mut Graph,
    program: &mut Program,
    label: &str,
    tensor: &Tensor<T>,
) -> Result<()> {
    let (heading, shape) = (format!("{label}: {tensor:?}"), tensor.shape().into());
    program.push(Program::sync_for("print"));
    deal(graph, program, "print", [Print { values: tensor.clone(), heading, shape }])?;
    program.push(Program::sync_for("print"));
    Ok(())
}
