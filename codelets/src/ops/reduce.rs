use tilewright_math::math::__private::LANES;
use tilewright_runtime::{Graph, Program, Result, SplitVertex, Tensor};

use super::place::{inverse, memory_order, regular};
use super::spread::spread_in_pieces;
use super::{cast, fill, spread};
use crate::codelets::cast::Cast;
use crate::codelets::reduce::{ReduceColumns, ReducePieces, ReduceRows, Reduction};
use crate::codelets::reduce_slabs::{ReduceSlabs, SumInOrder};
use crate::ensure;
use crate::number::{ComputeType, Number};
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
    reduce(graph, program, "max", Reduction::Max, x, dim)
}

/// The least value along `dim`, which must not be empty, without that dimension. A NaN wins.
#[track_caller]
pub fn min<T: Number>(
    graph: &mut Graph,
    program: &mut Program,
    x: &Tensor<T>,
    dim: usize,
) -> Result<Tensor<T>> {
    reduce(graph, program, "min", Reduction::Min, x, dim)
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
    let has_a_result = reduction == Reduction::Sum || x.shape()[dim] > 0;
    ensure!(has_a_result, "{op}: dimension {dim} of shape {:?} is empty", x.shape());
    let before = &x.shape()[..dim];
    let after = &x.shape()[dim + 1..];
    let out = graph.temporary::<T>(op, [before, after].concat())?;
    let wide = if T::IS_HALF { graph.temporary(op, out.shape())? } else { out.reinterpret()? };
    if x.is_empty() {
        fill(graph, program, &wide, reduction.start::<T::Wide>())?;
    } else {
        // Dimensions of size one are dropped, which leaves room for one of blocks.
        let before = without_ones(before);
        let after = without_ones(after);
        let shape = [&before[..], &[x.dim(dim)?], &after].concat();
        let x = regular(graph, program, x)?.reshape(shape)?;
        let results = wide.reshape([&before[..], &after].concat())?;
        let order = if after.is_empty() { Order::InLanes } else { Order::ByIndex };
        let mut reducer = Reducer { graph, program, op, reduction, order };
        reducer.reduce(&x, before.len(), &results)?;
    }
    if T::IS_HALF {
        spread(graph, program, op, Cast { x: wide, out: out.clone() })?;
    }
    Ok(out)
}

#[inline]
fn without_ones(sizes: &[usize]) -> Vec<usize> {
    sizes.iter().copied().filter(|&size| size > 1).collect()
}

/// `shape`, with `sizes` in place of dimension `dim`.
#[inline]
fn replacing(shape: &[usize], dim: usize, sizes: &[usize]) -> Vec<usize> {
    [&shape[..dim], sizes, &shape[dim + 1..]].concat()
}

/// The order of the additions, which the shape alone decides. The strides only decide which vertex
/// keeps to it best.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    /// Along the last dimension.
    InLanes,
    /// Along any other.
    ByIndex,
}

impl Order {
    fn block(self) -> usize {
        match self {
            Self::InLanes => ROW_BLOCK,
            Self::ByIndex => COLUMN_BLOCK,
        }
    }

    /// How many of `len` values go to lanes.
    fn dealt(self, len: usize) -> usize {
        match self {
            Self::InLanes => len - len % LANES,
            Self::ByIndex => 0,
        }
    }
}

/// How a dimension is shared out. With few results, a long one is reduced in blocks, and then those are.
enum Blocking {
    None,
    /// There are enough contiguous rows for each to go through its own blocks, in one vertex.
    WithinRows,
    /// One step reduces the blocks, and others what it leaves.
    InSteps,
}

/// The vertex that reduces a dimension in one step.
enum Method {
    /// Each result's values are contiguous, and go to lanes.
    Rows,
    /// Each result's values are contiguous `f32`s, many enough to transpose, and are summed by index.
    RowsInOrder,
    /// A slab has too few results for a vector, so several slabs are taken together.
    NarrowSlabs,
    /// A vector holds neighbouring results. This serves any shape.
    Columns,
}

impl Method {
    /// For an operand that lies as `[slabs, len, width]`. Of each result's `len` values, `dealt` go to lanes.
    fn choose(len: usize, width: usize, dealt: usize, sums_f32: bool) -> Self {
        if dealt > 0 {
            if width == 1 { Self::Rows } else { Self::Columns }
        } else if width == 1 && len >= LANES && sums_f32 {
            Self::RowsInOrder
        } else if width <= NARROW_COLUMNS {
            Self::NarrowSlabs
        } else {
            Self::Columns
        }
    }
}

struct Reducer<'a> {
    graph: &'a mut Graph,
    program: &'a mut Program,
    op: &'a str,
    reduction: Reduction,
    order: Order,
}

impl Reducer<'_> {
    #[track_caller]
    fn reduce<T: Number>(
        &mut self,
        x: &Tensor<T>,
        dim: usize,
        out: &Tensor<T::Wide>,
    ) -> Result<()> {
        match self.blocking(x, dim, out.len()) {
            Blocking::None => self.at_once(x, dim, out),
            Blocking::WithinRows => {
                let reduction = self.reduction;
                self.spread(ReduceRows {
                    x: x.rows(),
                    out: out.clone(),
                    reduction,
                    is_blocked: true,
                })
            }
            Blocking::InSteps => {
                let partials = self.reduce_blocks(x, dim)?;
                self.reduce(&partials, dim, out)
            }
        }
    }

    fn blocking<T>(&self, x: &Tensor<T>, dim: usize, results: usize) -> Blocking {
        let is_short = x.shape()[dim] <= FEW_BLOCKS * self.order.block();
        let is_innermost = memory_order(x).last() == Some(&dim);
        if is_short || results >= MANY_RESULTS {
            Blocking::None
        } else if self.order == Order::InLanes && is_innermost && results >= MANY_ROWS {
            Blocking::WithinRows
        } else {
            Blocking::InSteps
        }
    }

    /// Along `dim`, a result for each whole block, and one for what is left over, which may be nothing.
    #[track_caller]
    fn reduce_blocks<T: Number>(&mut self, x: &Tensor<T>, dim: usize) -> Result<Tensor<T::Wide>> {
        let len = x.dim(dim)?;
        let block = self.order.block();
        let blocks = len / block;

        // They lie in memory as `x` does.
        let shape = replacing(x.shape(), dim, &[blocks + 1]);
        let dims = memory_order(x);
        let stored: Vec<usize> = dims.iter().map(|&at| shape[at]).collect();
        let partials = self.graph.temporary(format!("{} of blocks", self.op), stored)?;
        let partials = partials.permute(inverse(&dims))?;

        if x.rank() == 1 {
            // One vertex over all of it fuses with its producer at any length.
            let pieces = len.div_ceil(block);
            if pieces == blocks {
                self.fill_with_start(&partials.index(blocks)?)?;
            }
            let out = partials.slice(0, ..pieces)?;
            let vertex = ReducePieces { x: x.clone(), out, reduction: self.reduction };
            spread_in_pieces(self.graph, self.program, self.op, block, vertex)?;
        } else {
            let whole = x.slice(dim, ..blocks * block)?;
            let whole = whole.reshape(replacing(x.shape(), dim, &[blocks, block]))?;
            self.at_once(&whole, dim + 1, &partials.slice(dim, ..blocks)?)?;
            let rest = x.slice(dim, blocks * block..)?;
            self.at_once(&rest, dim, &partials.slice(dim, blocks..)?.squeeze(dim)?)?;
        }
        Ok(partials)
    }

    #[track_caller]
    fn at_once<T: Number>(
        &mut self,
        x: &Tensor<T>,
        dim: usize,
        out: &Tensor<T::Wide>,
    ) -> Result<()> {
        let len = x.dim(dim)?;
        if len == 0 {
            return self.fill_with_start(out);
        }

        // Both are put in the order in which `x` lies.
        let dims = memory_order(x);
        let mut out_dims = Vec::new();
        for &at in &dims {
            if at != dim {
                out_dims.push(if at > dim { at - 1 } else { at });
            }
        }
        let inner_dims = dims.iter().rev().take_while(|&&at| at != dim);
        let width: usize = inner_dims.map(|&at| x.shape()[at]).product();
        let slabs = out.len() / width;
        let out = out.permute(out_dims)?;
        let x = x.permute(&dims)?.reshape([slabs, len, width])?;

        let reduction = self.reduction;
        let dealt = self.order.dealt(len);
        let sums_f32 = reduction == Reduction::Sum && T::Wide::IS_F32;
        match Method::choose(len, width, dealt, sums_f32) {
            Method::Rows => {
                let x = x.squeeze(2)?.rows();
                self.spread(ReduceRows { x, out, reduction, is_blocked: false })
            }
            Method::RowsInOrder => {
                let x = self.widened(&x)?.reshape([slabs, len])?.reinterpret::<f32>()?;
                let out = out.reshape([slabs, 1])?.reinterpret()?;
                self.spread(SumInOrder { x: x.rows(), out })
            }
            Method::NarrowSlabs => {
                let x = self.widened(&x)?.reshape([slabs, len * width])?;
                let out = out.reshape([slabs, width])?;
                self.spread(ReduceSlabs { x: x.rows(), out: out.rows(), reduction })
            }
            Method::Columns => self.spread(ReduceColumns {
                x: x.rows(),
                out,
                shape: [len, width],
                dealt,
                reduction,
            }),
        }
    }

    /// `x`, or for halves a step that casts it.
    #[track_caller]
    fn widened<T: Number>(&mut self, x: &Tensor<T>) -> Result<Tensor<T::Wide>> {
        if T::IS_HALF { cast(self.graph, self.program, x) } else { x.reinterpret() }
    }

    #[track_caller]
    fn fill_with_start<W: ComputeType>(&mut self, out: &Tensor<W>) -> Result<()> {
        fill(self.graph, self.program, out, self.reduction.start())
    }

    #[track_caller]
    fn spread(&mut self, vertex: impl SplitVertex) -> Result<()> {
        spread(self.graph, self.program, self.op, vertex)
    }
}
