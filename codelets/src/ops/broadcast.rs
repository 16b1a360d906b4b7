//! NumPy's broadcasting: shapes line up at their ends, and a size of one stretches.

use tilewright_runtime::{Element, Graph, Program, Result, Tensor};

use super::place::regular;

/// The shape that both broadcast to, if there is one.
#[inline]
pub(super) fn common_shape(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    let rank = a.len().max(b.len());
    let common = |(a, b)| if a == 1 { Some(b) } else { (b == 1 || a == b).then_some(a) };
    with_rank(a, rank).into_iter().zip(with_rank(b, rank)).map(common).collect()
}

#[inline]
pub(super) fn with_rank(shape: &[usize], rank: usize) -> Vec<usize> {
    [&vec![1; rank - shape.len()], shape].concat()
}

/// `tensor`, or a copy if stretching it to `shape` would cost by its size.
#[track_caller]
pub(super) fn stretchable<T: Element>(
    graph: &mut Graph,
    program: &mut Program,
    tensor: &Tensor<T>,
    shape: &[usize],
) -> Result<Tensor<T>> {
    if tensor.len() == shape.iter().product::<usize>() {
        Ok(tensor.clone())
    } else {
        regular(graph, program, tensor)
    }
}

/// A view of `tensor` in a shape that it broadcasts to.
pub(super) fn stretch<T>(tensor: &Tensor<T>, shape: &[usize]) -> Result<Tensor<T>> {
    let mut view = tensor.reshape(with_rank(tensor.shape(), shape.len()))?;
    for (dim, &size) in shape.iter().enumerate() {
        if view.shape()[dim] != size {
            view = view.broadcast(dim, size)?;
        }
    }
    Ok(view)
}

/// The strides of a tensor of shape `own` once it is stretched to rank `rank`.
#[inline]
pub(super) fn stretch_strides(own: &[usize], strides: &[isize], rank: usize) -> Vec<isize> {
    let strides =
        own.iter().zip(strides).map(|(&size, &stride)| if size == 1 { 0 } else { stride });
    std::iter::repeat_n(0, rank - own.len()).chain(strides).collect()
}
