use tilewright_runtime::{Element, Graph, Integer, Program, Result, Tensor};

use super::windows::{Gather, window_shape};
use crate::{OutOfRange, ensure};

/// NumPy's `take`: the entries of `axis` that `index` names. On axis 0 it is the embedding look-up.
///
/// In the result's shape, the whole shape of `index` stands in place of `axis`.
///
/// ```
/// # use tilewright_codelets::*;
/// # use tilewright_runtime::*;
/// let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
/// let table = graph.constant("table", [3, 2], &[0, 1, 10, 11, 20, 21])?;
/// let words = graph.constant("words", [2], &[2, 0])?;
/// let rows = ops::gather(&mut graph, &mut program, &table, &words, 0, OutOfRange::Error)?;
/// graph.keep(&rows)?;
///
/// let mut engine = Engine::compile(&graph, &program)?;
/// engine.run()?;
/// assert_eq!(engine.read(&rows)?, [20, 21, 0, 1]);
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn gather<T: Element, I: Integer>(
    graph: &mut Graph,
    program: &mut Program,
    data: &Tensor<T>,
    index: &Tensor<I>,
    axis: usize,
    policy: OutOfRange,
) -> Result<Tensor<T>> {
    ensure!(axis < data.rank(), "gather: data of shape {:?} has no axis {axis}", data.shape());
    let (before, after) = (&data.shape()[..axis], &data.shape()[axis + 1..]);
    let shape = [before, index.shape(), after].concat();
    let (index, window) = (&index.flatten().expand(1)?, &[before, &[1], after].concat());
    Gather { op: "gather", data, index, dims: &[axis], window, outer: axis, policy }
        .read(graph, program, &shape)
}

/// Windows of `sizes` in the first `N` dimensions of `data`, one for each row of `index`.
///
/// `index` is `[M, N]`, and the result is `[M, sizes.., the remaining dimensions..]`.
#[track_caller]
pub fn gather_slices<T: Element, I: Integer>(
    graph: &mut Graph,
    program: &mut Program,
    data: &Tensor<T>,
    index: &Tensor<I>,
    sizes: &[usize],
    policy: OutOfRange,
) -> Result<Tensor<T>> {
    let op = "gather_slices";
    let coordinates = coordinates(op, index.shape())?;
    ensure!(
        coordinates <= data.rank(),
        "{op}: the index has {coordinates} coordinates, but data of shape {:?} has rank {}",
        data.shape(),
        data.rank()
    );
    let dims = &Vec::from_iter(0..coordinates);
    let window = &window_shape(op, data.shape(), dims, sizes)?;
    let shape = [&index.shape()[..1], window].concat();
    Gather { op, data, index, dims, window, outer: 0, policy }.read(graph, program, &shape)
}

/// [`gather_slices`] over any dimensions: column `k` of `index` and `sizes[k]` apply to `dims[k]`.
///
/// The result is `[M, the window's shape..]`, with the dimensions in the order that `data` has them.
#[track_caller]
pub fn multi_slice<T: Element, I: Integer>(
    graph: &mut Graph,
    program: &mut Program,
    data: &Tensor<T>,
    index: &Tensor<I>,
    dims: &[usize],
    sizes: &[usize],
    policy: OutOfRange,
) -> Result<Tensor<T>> {
    let op = "multi_slice";
    let coordinates = coordinates(op, index.shape())?;
    ensure!(
        coordinates == dims.len(),
        "{op}: the index has {coordinates} coordinates, but dims {dims:?} has {} entries",
        dims.len()
    );
    let window = &window_shape(op, data.shape(), dims, sizes)?;
    let shape = [&index.shape()[..1], window].concat();
    Gather { op, data, index, dims, window, outer: 0, policy }.read(graph, program, &shape)
}

fn coordinates(op: &str, index: &[usize]) -> Result<usize> {
    let rank = index.len();
    ensure!(rank == 2, "{op}: the index must have rank 2, but shape {index:?} has rank {rank}");
    Ok(index[1])
}
