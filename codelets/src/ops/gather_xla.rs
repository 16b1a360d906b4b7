use tilewright_runtime::{Element, Graph, Integer, Program, Result, Tensor};

use super::windows::{Gather, check_dims, window_shape};
use crate::{OutOfRange, ensure};

/// XLA's dimension numbers and slice sizes, for [`gather_xla`]. Each list starts empty.
///
/// ```
/// # use tilewright_codelets::ops::GatherDims;
/// // Whole rows of a table of width 8, for an index of rank 1.
/// let rows = GatherDims::new(1).offset_dims([1]).sizes([1, 8]).collapsed_dims([0]).start_index_map([0]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct GatherDims {
    index_vector_dim: usize,
    offset_dims: Vec<usize>,
    sizes: Vec<usize>,
    collapsed_dims: Vec<usize>,
    start_index_map: Vec<usize>,
}

impl GatherDims {
    /// `index_vector_dim` is the dimension of the index that holds the coordinates of each start.
    /// If it equals the index's rank, each start is one scalar.
    pub fn new(index_vector_dim: usize) -> Self {
        let [offset_dims, sizes, collapsed_dims, start_index_map] = Default::default();
        Self { index_vector_dim, offset_dims, sizes, collapsed_dims, start_index_map }
    }

    /// The dimensions of the result, in increasing order, that run within a window.
    pub fn offset_dims(self, dims: impl AsRef<[usize]>) -> Self {
        Self { offset_dims: dims.as_ref().into(), ..self }
    }

    /// A window's size in every dimension of the data.
    pub fn sizes(self, sizes: impl AsRef<[usize]>) -> Self {
        Self { sizes: sizes.as_ref().into(), ..self }
    }

    /// The dimensions of the data, each with a size of 1, that the result leaves out.
    pub fn collapsed_dims(self, dims: impl AsRef<[usize]>) -> Self {
        Self { collapsed_dims: dims.as_ref().into(), ..self }
    }

    /// The dimension of the data that each coordinate applies to.
    pub fn start_index_map(self, dims: impl AsRef<[usize]>) -> Self {
        Self { start_index_map: dims.as_ref().into(), ..self }
    }
}

/// XLA's general gather. XLA itself uses [`OutOfRange::Clamp`].
///
/// The windows lie one after another in memory, so the result is a permuted view unless
/// `offset_dims` are its last dimensions.
#[track_caller]
pub fn gather_xla<T: Element, I: Integer>(
    graph: &mut Graph,
    program: &mut Program,
    data: &Tensor<T>,
    index: &Tensor<I>,
    dims: &GatherDims,
    policy: OutOfRange,
) -> Result<Tensor<T>> {
    let op = "gather_xla";
    let GatherDims { index_vector_dim, offset_dims, sizes, collapsed_dims, start_index_map } = dims;
    let (vector, shape) = (*index_vector_dim, data.shape());
    ensure!(
        vector <= index.rank(),
        "{op}: index_vector_dim {vector} is above the rank of the index, of shape {:?}",
        index.shape()
    );
    let index = if vector == index.rank() { &index.expand(vector)? } else { index };
    let mut batch = index.shape().to_vec();
    let coordinates = batch.remove(vector);
    ensure!(
        coordinates == start_index_map.len(),
        "{op}: the index has {coordinates} coordinates, but start_index_map is {start_index_map:?}"
    );
    ensure!(
        sizes.len() == shape.len(),
        "{op}: sizes {sizes:?} needs an entry for each dimension of shape {shape:?}"
    );
    let window = &window_shape(op, shape, &Vec::from_iter(0..shape.len()), sizes)?;
    check_dims(op, "start_index_map", start_index_map, shape)?;
    check_dims(op, "collapsed_dims", collapsed_dims, shape)?;
    ensure!(
        collapsed_dims.iter().all(|&dim| sizes[dim] == 1),
        "{op}: collapsed_dims {collapsed_dims:?} must each have size 1, but sizes is {sizes:?}"
    );
    let kept = (0..shape.len()).filter(|dim| !collapsed_dims.contains(dim));
    let gathered: Vec<usize> = batch.iter().copied().chain(kept.map(|dim| sizes[dim])).collect();
    let (rank, kept) = (gathered.len(), gathered.len() - batch.len());
    ensure!(
        offset_dims.len() == kept
            && offset_dims.is_sorted_by(|a, b| a < b)
            && offset_dims.iter().all(|&dim| dim < rank),
        "{op}: offset_dims {offset_dims:?} must be {kept} increasing dimensions of a result of rank {rank}"
    );

    let vector_last = (0..index.rank()).filter(|&dim| dim != vector).chain([vector]);
    let index = index.permute(Vec::from_iter(vector_last))?;
    let index = &index.reshape([batch.iter().product(), coordinates])?;
    let out = Gather { op, data, index, dims: start_index_map, window, outer: 0, policy }
        .read(graph, program, &gathered)?;
    let source = |dim| match offset_dims.binary_search(&dim) {
        Ok(offset) => batch.len() + offset,
        Err(offsets_before) => dim - offsets_before,
    };
    out.permute(Vec::from_iter((0..rank).map(source)))
}
