//! What the ops share in placing their vertices.

use std::ops::Range;

use tilewright_runtime::{Element, Graph, Program, Result, Tensor, Vertex};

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
    match tensor.strides() {
        Some(strides) => by_falling_stride(&strides),
        None => (0..tensor.rank()).collect(),
    }
}

/// An insertion sort: there are few dimensions, and `std`'s sorts are slow to compile.
#[inline]
fn by_falling_stride(strides: &[isize]) -> Vec<usize> {
    let key = |dim: usize| strides[dim].unsigned_abs().wrapping_sub(1);
    let mut order = Vec::new();
    for dim in 0..strides.len() {
        let place = order.iter().take_while(|&&earlier| key(earlier) >= key(dim)).count();
        order.insert(place, dim);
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

/// The permutation that undoes `order`.
#[inline]
pub(super) fn inverse(order: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; order.len()];
    order.iter().enumerate().for_each(|(at, &dim)| inverse[dim] = at);
    inverse
}

/// `x`, or a copy of it if further views of it would fall into many pieces.
#[track_caller]
pub(super) fn regular<T: Element>(
    graph: &mut Graph,
    program: &mut Program,
    x: &Tensor<T>,
) -> Result<Tensor<T>> {
    if x.is_regular() {
        return Ok(x.clone());
    }
    let copy = graph.temporary("irregular operand", x.shape())?;
    program.push(Program::copy(x, &copy)?);
    Ok(copy)
}

/// The order in which all of these lie in memory, if they agree on one that is not row-major. An
/// element-wise op then goes through them as they lie.
pub(super) fn shared_order<T>(views: &[&Tensor<T>]) -> Option<Vec<usize>> {
    let order = memory_order(views[0]);
    let moving = order.iter().filter(|&&dim| views[0].shape()[dim] > 1);
    (!moving.is_sorted() && views[1..].iter().all(|view| memory_order(view) == order))
        .then_some(order)
}

pub(super) fn reordered<T>(view: Tensor<T>, order: Option<&[usize]>) -> Result<Tensor<T>> {
    order.map_or(Ok(view.clone()), |order| view.permute(order))
}
