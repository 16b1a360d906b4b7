//! What the ops share in placing their vertices.

use std::cmp::Reverse;
use std::ops::Range;

use tilewright_runtime::{Graph, Program, Result, Tensor, Vertex};

/// Appends a step whose vertices are dealt evenly over the tiles, from the first.
#[track_caller]
pub(super) fn deal<V: Vertex>(
    graph: &mut Graph,
    program: &mut Program,
    name: &str,
    vertices: impl IntoIterator<Item = V, IntoIter: ExactSizeIterator>,
) -> Result<()> {
    let (set, vertices) = (graph.compute_set(name), vertices.into_iter());
    let (tiles, count) = (graph.target().tiles(), vertices.len());
    for (at, vertex) in vertices.enumerate() {
        graph.add_vertex(set, at * tiles / count, vertex)?;
    }
    program.push(Program::execute(set));
    Ok(())
}

/// `0..len` in at most `count` equal bands, cut at multiples of `multiple`.
pub(super) fn bands(
    len: usize,
    count: usize,
    multiple: usize,
) -> impl Iterator<Item = Range<usize>> {
    let width = len.div_ceil(count.max(1)).max(1).next_multiple_of(multiple);
    (0..len).step_by(width).map(move |start| start..len.min(start + width))
}

/// The elements in a cache line, or one.
pub(super) fn line<T>() -> usize {
    (64 / size_of::<T>()).max(1)
}

/// The dimensions from the largest stride to the smallest, after those that do not move. In that
/// order, a transposed view is worked on as it lies.
pub(super) fn memory_order<T>(tensor: &Tensor<T>) -> Vec<usize> {
    let mut order: Vec<usize> = (0..tensor.rank()).collect();
    if let Some(strides) = tensor.strides() {
        order.sort_by_key(|&dim| Reverse(strides[dim].unsigned_abs().wrapping_sub(1)));
    }
    order
}

/// The first of the trailing dimensions that are contiguous together. A view without constant
/// strides is left to the runtime, which stages it if it must.
pub(super) fn contiguous_from<T>(tensor: &Tensor<T>) -> usize {
    let (Some(strides), shape) = (tensor.strides(), tensor.shape()) else { return 0 };
    let breaks = |&dim: &usize| {
        shape[dim] > 1 && strides[dim] != shape[dim + 1..].iter().product::<usize>() as isize
    };
    (0..shape.len()).rfind(breaks).map_or(0, |dim| dim + 1)
}
