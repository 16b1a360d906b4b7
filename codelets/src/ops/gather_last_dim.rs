use std::ops::Range;

use tilewright_runtime::{Element, Graph, Integer, Program, Result, Tensor};

use crate::codelets::FastGatherVertex;
use crate::codelets::gather_last_dim::{GatherLongRow, GatherRows, GatherRowsGrad};
use crate::number::Number;
use crate::tuning::LONG_ROW;
use crate::{OutOfRange, ensure};

/// `out[.., j] = data[.., index[.., j]]`: PyTorch's `gather` on the last dimension.
///
/// The ranks must be equal and at least 1, and all dimensions but the last must match. The result
/// has the index's shape. With the leading dimensions flattened to `rows`, row `r` lives on tile
/// `r * tiles / rows`, and each tile that has rows gets one vertex.
///
/// ```
/// # use tilewright_codelets::*;
/// # use tilewright_runtime::*;
/// let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
/// let data = graph.constant("data", [2, 3], &[1, 2, 3, 4, 5, 6])?;
/// let index = graph.constant("index", [2, 1], &[2, -3])?;
/// let out = ops::gather_last_dim(&mut graph, &mut program, &data, &index, OutOfRange::FromEnd)?;
/// graph.keep(&out)?;
///
/// let mut engine = Engine::compile(&graph, &program)?;
/// engine.run()?;
/// assert_eq!(engine.read(&out)?, [3, 4]);
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn gather_last_dim<T: Element, I: Integer>(
    graph: &mut Graph,
    program: &mut Program,
    data: &Tensor<T>,
    index: &Tensor<I>,
    policy: OutOfRange,
) -> Result<Tensor<T>> {
    let shapes = format!("data has shape {:?} and index {:?}", data.shape(), index.shape());
    ensure!(
        data.rank() == index.rank() && data.rank() > 0,
        "gather_last_dim: the ranks must be equal and at least 1, but {shapes}"
    );
    let last = data.rank() - 1;
    ensure!(
        data.shape()[..last] == index.shape()[..last],
        "gather_last_dim: all dimensions but the last must match, but {shapes}"
    );

    let out = graph.temporary("gather_last_dim", index.shape())?;
    let set = graph.compute_set("gather_last_dim");
    let shape = poplar_shape(index.shape(), policy);
    for (tile, rows) in row_tiles(graph, index.shape(), index.dim(last)?) {
        let (data, index, out) =
            (some_rows(data, &rows)?, some_rows(index, &rows)?, some_rows(&out, &rows)?);
        graph.set_tile_mapping(&out, tile)?;
        match shape.clone() {
            _ if rows.len() == 1 && index.len() >= LONG_ROW => {
                graph.add_vertex(set, tile, GatherLongRow { data, index, out, policy })
            }
            Some(dst_shape_) => graph.add_vertex(
                set,
                tile,
                FastGatherVertex {
                    data_: data.rows(),
                    idx_: index.rows(),
                    result_: out.rows(),
                    dst_shape_,
                },
            ),
            None => graph.add_vertex(
                set,
                tile,
                GatherRows { data: data.rows(), index: index.rows(), out: out.rows(), policy },
            ),
        }?;
    }
    program.push(Program::execute(set));
    Ok(out)
}

/// The gradient of [`gather_last_dim`] for data whose rows have `width` elements.
///
/// It starts from zeros and does `out[.., index[.., j]] += grad[.., j]`, so repeated indices add
/// up. Halves are summed in `f32`, in index order, and rounded once.
#[track_caller]
pub fn gather_last_dim_grad<T: Number, I: Integer>(
    graph: &mut Graph,
    program: &mut Program,
    grad: &Tensor<T>,
    index: &Tensor<I>,
    width: usize,
    policy: OutOfRange,
) -> Result<Tensor<T>> {
    ensure!(
        grad.shape() == index.shape() && grad.rank() > 0,
        "gather_last_dim_grad: grad and index need one shape, of rank at least 1, but have {:?} and {:?}",
        grad.shape(),
        index.shape()
    );
    let last = grad.rank() - 1;
    let out =
        graph.temporary("gather_last_dim_grad", [&grad.shape()[..last], &[width]].concat())?;
    let set = graph.compute_set("gather_last_dim_grad");
    for (tile, rows) in row_tiles(graph, grad.shape(), grad.dim(last)?.max(width)) {
        let sums = some_rows(&out, &rows)?;
        graph.set_tile_mapping(&sums, tile)?;
        let (grad, index) = (some_rows(grad, &rows)?.rows(), some_rows(index, &rows)?.rows());
        graph.add_vertex(set, tile, GatherRowsGrad { grad, index, sums: sums.rows(), policy })?;
    }
    program.push(Program::execute(set));
    Ok(out)
}

/// The shape as Poplar's vertex takes it, if that can serve: it knows only the default policy.
#[inline]
fn poplar_shape(shape: &[usize], policy: OutOfRange) -> Option<Vec<i32>> {
    let shape: Option<_> = shape.iter().map(|&dim| i32::try_from(dim).ok()).collect();
    shape.filter(|_| policy == OutOfRange::Error)
}

fn row_count(shape: &[usize]) -> usize {
    shape[..shape.len() - 1].iter().product()
}

/// Each tile that has rows, with its rows. Rows whose `longest` field is empty need no vertex.
fn row_tiles(
    graph: &Graph,
    shape: &[usize],
    longest: usize,
) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
    let tiles = graph.target().tiles();
    let rows = if longest == 0 { 0 } else { row_count(shape) };
    let first_row =
        move |tile: usize| (tile as u128 * rows as u128).div_ceil(tiles as u128) as usize;
    (0..tiles)
        .map(move |tile| (tile, first_row(tile)..first_row(tile + 1)))
        .filter(|(_, rows)| !rows.is_empty())
}

fn some_rows<T>(tensor: &Tensor<T>, rows: &Range<usize>) -> Result<Tensor<T>> {
    tensor
        .reshape([row_count(tensor.shape()), tensor.shape()[tensor.rank() - 1]])?
        .slice(0, rows.clone())
}
