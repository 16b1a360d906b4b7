//! Typed, shaped views.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use super::{Axis, Layout, Operand, Patch, RowList, RowShape};
use crate::base::limits::MAX_RANK;
use crate::base::{Element, ElementType, Error, GraphId, Result, check_element, ensure};

/// A view of elements of a [`Graph`](crate::Graph)'s variables. It holds no data.
///
/// Views are cheap to clone, never copy, and compose freely.
///
/// ```
/// # use tilewright_runtime::*;
/// let mut graph = Graph::new(Target::host());
/// let image = graph.variable::<f32>("image", [480, 640, 3])?;
/// let mirrored_red = image.reverse(1)?.permute([2, 0, 1])?.index(0)?;
/// assert_eq!(mirrored_red.shape(), [480, 640]);
/// # Ok::<(), Error>(())
/// ```
pub struct Tensor<T> {
    pub(crate) graph: GraphId,
    shape: Arc<[usize]>,
    pub(crate) layout: Layout,
    element: PhantomData<fn() -> T>,
}

/// The number of elements in a shape, if a tensor of `T` can have that shape.
pub(crate) fn element_count<T>(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, "a tensor's rank is at most {MAX_RANK}, not {}", shape.len());
    check_element(size_of::<T>(), align_of::<T>(), ElementType::short_name::<T>)?;
    // Zero dimensions are left out so that every product of some of the dimensions fits too.
    let bytes = shape.iter().try_fold(size_of::<T>(), |bytes, &dim| bytes.checked_mul(dim.max(1)));
    ensure!(
        bytes.is_some_and(|bytes| bytes <= isize::MAX as usize / 2),
        "the size of shape {shape:?} overflows"
    );
    Ok(shape.iter().product())
}

impl<T> Tensor<T> {
    pub(crate) fn new(graph: GraphId, shape: impl Into<Arc<[usize]>>, layout: Layout) -> Self {
        Self { graph, shape: shape.into(), layout, element: PhantomData }
    }

    fn view(&self, shape: impl Into<Arc<[usize]>>, layout: Layout) -> Self {
        Self::new(self.graph, shape, layout)
    }

    /// The same positions, whatever the size of `U`.
    pub(crate) fn retyped<U>(&self) -> Tensor<U> {
        Tensor::new(self.graph, self.shape.clone(), self.layout.clone())
    }

    pub(crate) fn operand(&self) -> Operand {
        Operand { graph: self.graph, layout: self.layout.clone(), rows: None }
    }

    /// The size of each dimension. A scalar has none.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.layout.len()
    }

    /// Whether some dimension is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of one dimension.
    pub fn dim(&self, dim: usize) -> Result<usize> {
        let missing = || Error::invalid(format!("shape {:?} has no dimension {dim}", self.shape));
        self.shape.get(dim).copied().ok_or_else(missing)
    }

    /// Whether the elements lie in one variable, in order and without gaps.
    pub fn is_contiguous(&self) -> bool {
        self.layout.is_contiguous()
    }

    /// How many elements apart the neighbours along each dimension lie, if that is constant and
    /// the view is not empty. A dimension of size one has stride zero.
    pub fn strides(&self) -> Option<Vec<isize>> {
        self.layout.single()?;
        let [patch] = self.layout.aligned_within(self.periods(), 1)?.try_into().ok()?;
        let stride = |dim: usize| {
            let whole_dim =
                |axis: &&Axis| (axis.len, axis.step) == (self.shape[dim], self.inner(dim));
            let axis = patch.axes.iter().find(whole_dim);
            axis.map(|axis| axis.stride).or((self.shape[dim] == 1).then_some(0))
        };
        (0..self.rank()).map(stride).collect()
    }

    /// Whether slicing or permuting it costs by the views that it was made of. A reshape that cuts across
    /// a transposition is not regular: such a view of it can cost by its size.
    pub fn is_regular(&self) -> bool {
        self.layout.aligned_within(self.periods(), 64 + 4 * self.layout.patches().len()).is_some()
    }

    /// Whether it falls into far more contiguous runs than the views that it was made of, as a million rows
    /// with gaps do. Its tile mapping and its contiguous regions cost by those runs.
    pub fn is_fragmented(&self) -> bool {
        let runs = |patch: &Patch| {
            patch
                .axes
                .iter()
                .filter(|axis| !axis.is_dense())
                .map(|axis| axis.len)
                .product::<usize>()
        };
        self.layout.patches().map(runs).sum::<usize>() > (1 << 12) + 4 * self.layout.patches().len()
    }

    /// The number of elements under one index of `dim`.
    fn inner(&self, dim: usize) -> usize {
        self.shape[dim + 1..].iter().product()
    }

    fn periods(&self) -> impl Iterator<Item = usize> {
        (0..self.rank()).map(|dim| self.inner(dim))
    }

    fn resized(&self, dim: usize, size: usize) -> Vec<usize> {
        let mut shape = self.shape.to_vec();
        shape[dim] = size;
        shape
    }

    /// The part of `dim` in `range`.
    pub fn slice(&self, dim: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        let size = self.dim(dim)?;
        let Range { start, end } = resolve(&range, size);
        ensure!(
            start <= end && end <= size,
            "cannot slice {start}..{end} from dimension {dim} of shape {:?}",
            self.shape
        );
        let (shape, inner) = (self.resized(dim, end - start), self.inner(dim));
        let len = shape.iter().product();
        Ok(self.view(shape, self.layout.select(size * inner, start * inner..end * inner, len)?))
    }

    /// One entry of the first dimension, without that dimension.
    pub fn index(&self, index: usize) -> Result<Self> {
        ensure!(index < self.dim(0)?, "index {index} is out of range for shape {:?}", self.shape);
        self.slice(0, index..=index)?.squeeze(0)
    }

    /// The same elements in the same order under another shape.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let shape = shape.as_ref();
        let len = element_count::<T>(shape)?;
        ensure!(
            len == self.len(),
            "cannot reshape {:?} ({} elements) to {shape:?} ({len})",
            self.shape,
            self.len()
        );
        Ok(self.view(shape, self.layout.clone()))
    }

    /// The elements as one dimension.
    #[must_use]
    pub fn flatten(&self) -> Self {
        self.view([self.len()], self.layout.clone())
    }

    /// Reorders dimensions: dimension `k` of the result is dimension `dims[k]` of this view.
    pub fn permute(&self, dims: impl AsRef<[usize]>) -> Result<Self> {
        let dims = dims.as_ref();
        ensure!(
            dims.len() == self.rank() && (0..self.rank()).all(|dim| dims.contains(&dim)),
            "{dims:?} is not a permutation of the dimensions of shape {:?}",
            self.shape
        );
        let digits: Vec<_> = dims.iter().map(|&dim| (self.inner(dim), self.shape[dim])).collect();
        let mut patches = self.layout.aligned(self.periods())?;
        for patch in &mut patches {
            patch.renumber(|old| {
                digits.iter().fold(0, |new, (inner, size)| new * size + old / inner % size)
            });
        }
        let shape: Vec<usize> = digits.iter().map(|digit| digit.1).collect();
        Ok(self.view(shape, Layout::new(self.len(), patches)))
    }

    /// Inserts a dimension of size one before `dim`.
    pub fn expand(&self, dim: usize) -> Result<Self> {
        ensure!(dim <= self.rank(), "cannot insert dimension {dim} into shape {:?}", self.shape);
        self.reshape([&self.shape[..dim], &[1], &self.shape[dim..]].concat())
    }

    /// Removes `dim`, which must have size one.
    pub fn squeeze(&self, dim: usize) -> Result<Self> {
        ensure!(
            self.dim(dim)? == 1,
            "cannot squeeze dimension {dim} of shape {:?}: its size is not 1",
            self.shape
        );
        self.reshape([&self.shape[..dim], &self.shape[dim + 1..]].concat())
    }

    /// Repeats `dim` whole, `times` over: a size of one becomes `times`.
    pub fn broadcast(&self, dim: usize, times: usize) -> Result<Self> {
        let size = self.dim(dim)?;
        let shape = self.resized(dim, size.saturating_mul(times));
        let len = element_count::<T>(&shape)?;
        if len == 0 {
            return Ok(self.view(shape, Layout::default()));
        }
        let period = size * self.inner(dim);
        let mut patches = self.layout.embed(period, period * times, 0)?;
        let repeat = Axis { len: times, step: period, stride: 0 };
        patches.iter_mut().for_each(|patch| patch.axes.push(repeat));
        Ok(self.view(shape, Layout::new(len, patches)))
    }

    /// Every `step`th entry of `dim`, from the first.
    pub fn step_by(&self, dim: usize, step: usize) -> Result<Self> {
        let size = self.dim(dim)?;
        ensure!(step > 0, "cannot step by 0 along dimension {dim} of shape {:?}", self.shape);
        if dim > 0 && size % step != 0 {
            // The picks restart in each outer entry, which only the first dimension never does.
            let mut swapped: Vec<usize> = (0..self.rank()).collect();
            swapped.swap(0, dim);
            return self.permute(&swapped)?.step_by(0, step)?.permute(&swapped);
        }
        let (shape, inner) = (self.resized(dim, size.div_ceil(step)), self.inner(dim));
        let len = shape.iter().product();
        Ok(self.view(shape, self.layout.select(step.min(size) * inner, 0..inner, len)?))
    }

    /// The entries of `dim` from last to first.
    pub fn reverse(&self, dim: usize) -> Result<Self> {
        let (size, inner) = (self.dim(dim)?, self.inner(dim));
        let mut patches = self.layout.aligned([size * inner, inner])?;
        for patch in &mut patches {
            for axis in &mut patch.axes {
                if (inner..size * inner).contains(&axis.step) {
                    patch.offset = axis.advance(patch.offset, axis.len - 1);
                    patch.position += (axis.len - 1) * axis.step;
                    axis.stride = -axis.stride;
                }
            }
            let index = patch.position / inner % size;
            patch.position = patch.position - index * inner + (size - 1 - index) * inner;
        }
        Ok(self.view(self.shape.clone(), Layout::new(self.len(), patches)))
    }

    /// The same bits as elements of another type of the same size.
    pub fn reinterpret<U: Element>(&self) -> Result<Tensor<U>> {
        ensure!(
            size_of::<U>() == size_of::<T>(),
            "cannot reinterpret `{}` ({} bytes) as `{}` ({} bytes)",
            ElementType::short_name::<T>(),
            size_of::<T>(),
            ElementType::short_name::<U>(),
            size_of::<U>()
        );
        element_count::<U>(&self.shape)?;
        Ok(self.retyped())
    }

    /// Joins views along `dim`. Their other dimensions must match.
    pub fn concat(parts: &[Self], dim: usize) -> Result<Self> {
        let first = parts.first().ok_or_else(|| Error::invalid("cannot concatenate no tensors"))?;
        first.dim(dim)?;
        let mut size = 0_usize;
        for part in parts {
            ensure!(part.graph == first.graph, "cannot concatenate tensors of different graphs");
            ensure!(
                part.rank() == first.rank() && part.resized(dim, first.shape[dim]) == *first.shape,
                "cannot concatenate shapes {:?} and {:?} along dimension {dim}",
                first.shape,
                part.shape
            );
            size = size.saturating_add(part.shape[dim]);
        }
        let shape = first.resized(dim, size);
        element_count::<T>(&shape)?;
        let runs = shape[..dim].iter().product();
        Ok(first.view(shape, Layout::interleave(parts.iter().map(|part| &part.layout), runs)?))
    }

    /// The runs along the last dimension, for a `Rows` field. A scalar is one row of one element.
    pub fn rows(&self) -> RowList<T> {
        let (&width, leading) = self.shape.split_last().unwrap_or((&1, &[]));
        let rows = RowShape::Uniform { count: leading.iter().product(), width };
        RowList::new(Operand { rows: Some(rows), ..self.operand() })
    }
}

fn resolve(range: &impl RangeBounds<usize>, size: usize) -> Range<usize> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => size,
    };
    start..end
}

impl<T> Clone for Tensor<T> {
    fn clone(&self) -> Self {
        self.view(self.shape.clone(), self.layout.clone())
    }
}

impl<T> fmt::Debug for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor<{}>{:?}", ElementType::short_name::<T>(), self.shape)
    }
}
