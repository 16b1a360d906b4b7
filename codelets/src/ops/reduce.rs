use tilewright_runtime::{Graph, Program, Result, Tensor};

use super::spread;
use crate::codelets::reduce::{ReduceColumns, ReduceRows, Reduction};
use crate::ensure;
use crate::number::Number;
use crate::tuning::{COLUMN_BLOCK, FEW_BLOCKS, MANY_RESULTS, ROW_BLOCK};

/// The sum over `dim`, without that dimension.
///
/// The order of the additions depends on the shape alone. Halves are summed in `f32`, in index
/// order, and rounded once. Integers wrap.
#[track_caller]
pub fn sum<T: Number>(
    graph: &mut Graph,
    program: &mut Program,
    x: &Tensor<T>,
    dim: usize,
) -> Result<Tensor<T>> {
    reduce(graph, program, "sum", Reduction::Sum, x, dim)
}

/// The greatest value along `dim`, which must not be empty, without that dimension. A NaN wins.
#[track_caller]
pub fn max<T: Number>(
    graph: &mut Graph,
    program: &mut Program,
    x: &Tensor<T>,
    dim: usize,
) -> Result<Tensor<T>> {
    let shape = x.shape();
    ensure!(shape.get(dim) != Some(&0), "max: dimension {dim} of shape {shape:?} is empty");
    reduce(graph, program, "max", Reduction::Max, x, dim)
}

#[track_caller]
fn reduce<T: Number>(
    graph: &mut Graph,
    program: &mut Program,
    op: &str,
    reduction: Reduction,
    x: &Tensor<T>,
    dim: usize,
) -> Result<Tensor<T>> {
    ensure!(dim < x.rank(), "{op}: shape {:?} has no dimension {dim}", x.shape());
    let (before, after) = (&x.shape()[..dim], &x.shape()[dim + 1..]);
    let out = graph.temporary(op, [before, after].concat())?;
    let (outer, width) = (before.iter().product(), after.iter().product());
    let mut x = x.reshape([outer, x.dim(dim)?, width])?;

    let block = if width == 1 { ROW_BLOCK } else { COLUMN_BLOCK };
    while out.len() < MANY_RESULTS && x.dim(1)? > FEW_BLOCKS * block && !reduction.is_serial::<T>()
    {
        let blocks = x.dim(1)? / block;
        let whole = x.slice(1, ..blocks * block)?.reshape([outer * blocks, block, width])?;
        let mut parts = Vec::new();
        for (part, count) in [(whole, blocks), (x.slice(1, blocks * block..)?, 1)] {
            let partial = graph.temporary(format!("{op} of blocks"), [outer, count, width])?;
            reduce_middle(graph, program, op, reduction, &part, &partial)?;
            parts.push(partial);
        }
        x = Tensor::concat(&parts, 1)?;
    }
    reduce_middle(graph, program, op, reduction, &x, &out)?;
    Ok(out)
}

/// Reduces the middle one of three dimensions.
#[track_caller]
fn reduce_middle<T: Number>(
    graph: &mut Graph,
    program: &mut Program,
    op: &str,
    reduction: Reduction,
    x: &Tensor<T>,
    out: &Tensor<T>,
) -> Result<()> {
    let (len, width, out) = (x.dim(1)?, x.dim(2)?, out.clone());
    match width {
        _ if out.is_empty() => Ok(()),
        1 => spread(graph, program, op, ReduceRows { x: x.squeeze(2)?.rows(), out, reduction }),
        _ => spread(graph, program, op, ReduceColumns { x: x.rows(), out, len, width, reduction }),
    }
}
