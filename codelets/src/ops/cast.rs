use tilewright_runtime::{Graph, Program, Result, Tensor};

use super::spread;
use crate::codelets::cast::Cast;
use crate::number::Number;

/// `x` as elements of type `To`, by the rules of Rust's `as`.
///
/// A float is rounded once, to nearest even. A float becomes an integer by truncating and
/// saturating, with NaN as zero. An integer wraps into a narrower one.
#[track_caller]
pub fn cast<To: Number>(
    graph: &mut Graph,
    program: &mut Program,
    x: &Tensor<impl Number>,
) -> Result<Tensor<To>> {
    let out = graph.temporary("cast", x.shape())?;
    spread(graph, program, "cast", Cast { x: x.clone(), out: out.clone() })?;
    Ok(out)
}
