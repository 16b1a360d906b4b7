use std::any::TypeId;

use tilewright_runtime::{Graph, Program, Result, Tensor};

use super::place::{inverse, memory_order, regular};
use super::spread::spread_in_pieces;
use super::{fill, spread};
use crate::codelets::cast::Cast;
use crate::codelets::reduce::{LANES, ReduceColumns, ReducePieces, ReduceRows, Reduction};
use crate::codelets::reduce_slabs::{ReduceSlabs, SumInOrder};
use crate::ensure;
use crate::number::Number;
use crate::tuning::{COLUMN_BLOCK, FEW_BLOCKS, MANY_RESULTS, MANY_ROWS, NARROW_COLUMNS, ROW_BLOCK};

/// The sum over `dim`, without that dimension.
///
/// The order of the additions depends on the shape alone. Halves are summed as `f32`s
/// would be, and rounded once. Integers wrap.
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
    let out = graph.temporary::<T>(op, [before, after].concat())?;
    let wide = if T::IS_HALF { graph.temporary(op, out.shape())? } else { out.reinterpret()? };
    if x.is_empty() {
        fill(graph, program, &wide, reduction.start::<T::Wide>())?;
    } else {
        // Dimensions of size one are dropped, which leaves room for one of blocks.
        let [before, after] = [before, after]
            .map(|dims| Vec::from_iter(dims.iter().copied().filter(|&size| size > 1)));
        let x =
            regular(graph, program, x)?.reshape([&before[..], &[x.dim(dim)?], &after].concat())?;
        let mut reducer = Reducer {
            graph,
            program,
            op,
            reduction,
            dim: before.len(),
            in_lanes: after.is_empty(),
        };
        reducer.in_blocks(&x, &wide.reshape([before, after].concat())?)?;
    }
    if T::IS_HALF {
        spread(graph, program, op, Cast { x: wide, out: out.clone() })?;
    }
    Ok(out)
}

/// The shape decides the order of the additions: along the last dimension in lanes, and along any other
/// in index order. The strides only decide which vertex keeps to that order best.
struct Reducer<'a> {
    graph: &'a mut Graph,
    program: &'a mut Program,
    op: &'a str,
    reduction: Reduction,
    dim: usize,
    in_lanes: bool,
}

impl Reducer<'_> {
    /// With few results, a long dimension is reduced in whole blocks and a remainder, and then those are.
    #[track_caller]
    fn in_blocks<T: Number>(&mut self, x: &Tensor<T>, out: &Tensor<T::Wide>) -> Result<()> {
        let (dim, reduction, block) =
            (self.dim, self.reduction, if self.in_lanes { ROW_BLOCK } else { COLUMN_BLOCK });
        let (len, order) = (x.dim(dim)?, memory_order(x));
        if out.len() >= MANY_RESULTS || len <= FEW_BLOCKS * block {
            return self.at_once(x, dim, out);
        } else if self.in_lanes && out.len() >= MANY_ROWS && order.last() == Some(&dim) {
            return spread(
                self.graph,
                self.program,
                self.op,
                ReduceRows { x: x.rows(), out: out.clone(), reduction, is_blocked: true },
            );
        }
        let (blocks, with) = (len / block, |sizes: &[usize]| {
            [&x.shape()[..dim], sizes, &x.shape()[dim + 1..]].concat()
        });
        let stored = Vec::from_iter(order.iter().map(|&at| with(&[blocks + 1])[at]));
        let partials = self
            .graph
            .temporary(format!("{} of blocks", self.op), stored)?
            .permute(inverse(&order))?;
        if x.rank() == 1 {
            // One vertex over all of it fuses with its producer at any length.
            let pieces = len.div_ceil(block);
            if pieces == blocks {
                fill(self.graph, self.program, &partials.index(blocks)?, reduction.start())?;
            }
            let vertex =
                ReducePieces { x: x.clone(), out: partials.slice(0, ..pieces)?, reduction };
            spread_in_pieces(self.graph, self.program, self.op, block, vertex)?;
        } else {
            let whole = x.slice(dim, ..blocks * block)?.reshape(with(&[blocks, block]))?;
            self.at_once(&whole, dim + 1, &partials.slice(dim, ..blocks)?)?;
            self.at_once(
                &x.slice(dim, blocks * block..)?,
                dim,
                &partials.slice(dim, blocks..)?.squeeze(dim)?,
            )?;
        }
        self.in_blocks(&partials, out)
    }

    #[track_caller]
    fn at_once<T: Number>(
        &mut self,
        x: &Tensor<T>,
        dim: usize,
        out: &Tensor<T::Wide>,
    ) -> Result<()> {
        let Self { graph, program, op, reduction, in_lanes, .. } = self;
        let (len, order, reduction) = (x.dim(dim)?, memory_order(x), *reduction);
        if len == 0 {
            return fill(graph, program, out, reduction.start());
        }
        let kept = order.iter().filter(|&&at| at != dim).map(|&at| at - usize::from(at > dim));
        let inner = order.iter().skip_while(|&&at| at != dim).skip(1).map(|&at| x.shape()[at]);
        let (out, width) = (out.permute(Vec::from_iter(kept))?, inner.product());
        let x = x.permute(&order)?.reshape([out.len() / width, len, width])?;
        let dealt = if *in_lanes { len - len % LANES } else { 0 };
        if width == 1 && dealt > 0 {
            spread(
                graph,
                program,
                op,
                ReduceRows { x: x.squeeze(2)?.rows(), out, reduction, is_blocked: false },
            )
        } else if width <= NARROW_COLUMNS && dealt == 0 {
            let wide = if T::IS_HALF { super::cast(graph, program, &x)? } else { x.reinterpret()? };
            let (x, out) = (
                wide.reshape([out.len() / width, len * width])?,
                out.reshape([out.len() / width, width])?,
            );
            let sums_floats =
                reduction == Reduction::Sum && TypeId::of::<T::Wide>() == TypeId::of::<f32>();
            if sums_floats && width == 1 && len >= LANES {
                let vertex = SumInOrder { x: x.reinterpret()?.rows(), out: out.reinterpret()? };
                return spread(graph, program, op, vertex);
            }
            spread(graph, program, op, ReduceSlabs { x: x.rows(), out: out.rows(), reduction })
        } else {
            spread(
                graph,
                program,
                op,
                ReduceColumns { x: x.rows(), out, shape: [len, width], dealt, reduction },
            )
        }
    }
}
