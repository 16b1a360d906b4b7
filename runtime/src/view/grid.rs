//! Grids: tensors with indices of their own, and borders.

use std::fmt;
use std::ops::Range;

use super::outline::{Outline, map_of};
use super::{Border, Side, Tensor};
use crate::base::{Element, ElementType, Result};

/// What a field of a vertex at a point is connected to: a tensor, the index of its first element,
/// and what lies beyond each edge. All the grids of a vertex share one space of indices.
///
/// A mistake in building one, such as an origin of the wrong rank, is reported where it is used.
///
/// ```
/// # use tilewright_runtime::*;
/// let mut graph = Graph::new(Target::host());
/// let with_ghosts = graph.variable::<f32>("u", [12, 12])?.grid().origin([-1, -1]);
/// let inside = with_ghosts.within([0..10, 0..10])?;
/// assert_eq!(with_ghosts.indices(), [-1..11, -1..11]);
/// assert_eq!(inside.tensor().shape(), [10, 10]);
/// # Ok::<(), Error>(())
/// ```
pub struct Grid<T> {
    pub(crate) raw: RawGrid,
    own: Tensor<T>,
}

/// A grid with its type erased.
#[derive(Clone, Debug)]
pub struct RawGrid {
    /// All its stored elements, each as if it were one byte.
    pub(crate) stored: Tensor<u8>,
    pub(crate) outline: Outline,
    /// Whether it stands for a tensor that was given as it was.
    pub(crate) is_bare: bool,
}

impl<T> Tensor<T> {
    /// This as a [`Grid`] that begins at zero and has no border.
    pub fn grid(&self) -> Grid<T> {
        let raw =
            RawGrid { stored: self.retyped(), outline: Outline::of(self.shape()), is_bare: false };
        Grid { raw, own: self.clone() }
    }
}

impl<T> Grid<T> {
    /// `raw` must be all that it stores.
    pub(crate) fn of_raw(raw: RawGrid) -> Self {
        Self { own: raw.stored.retyped(), raw }
    }

    /// With this as the index of its first element.
    #[must_use]
    pub fn origin(mut self, origin: impl AsRef<[isize]>) -> Self {
        self.raw.outline.set_origin(origin.as_ref());
        self
    }

    /// With this border beyond every edge. Corners follow from the dimensions in order.
    #[must_use]
    pub fn border(mut self, border: Border) -> Self {
        self.raw.outline.set_border(border, None);
        self
    }

    /// A part that keeps its indices. Its neighbours stay readable, until it is given a border of its own.
    pub fn within(&self, part: impl AsRef<[Range<isize>]>) -> Result<Self> {
        let outline = self.raw.outline.within(part.as_ref())?;
        let stored = self.raw.stored.clone();
        let raw = RawGrid { stored, outline, is_bare: false };
        Ok(Self { own: raw.own()?.retyped(), raw })
    }

    /// The range of its indices in each dimension.
    pub fn indices(&self) -> Vec<Range<isize>> {
        self.raw.outline.indices()
    }

    /// The elements at those indices.
    pub fn tensor(&self) -> &Tensor<T> {
        &self.own
    }
}

impl<T: Element> Grid<T> {
    /// With this value beyond every edge.
    #[must_use]
    pub fn border_value(mut self, value: T) -> Self {
        self.raw.outline.set_border(Border::Clamp, Some(map_of(move |_| value)));
        self
    }

    /// With a border beyond one edge, and a `map` of each element that is read there. For a wall that
    /// turns a velocity round, that is `|v| -v`.
    #[must_use]
    pub fn edge(
        mut self,
        dim: usize,
        side: Side,
        border: Border,
        map: impl Fn(T) -> T + Send + Sync + 'static,
    ) -> Self {
        self.raw.outline.set_edge(dim, side, border, &map_of(map));
        self
    }
}

impl RawGrid {
    fn own(&self) -> Result<Tensor<u8>> {
        let mut own = self.stored.clone();
        for (dim, extent) in self.outline.extents.iter().enumerate() {
            own = own.slice_from(dim, extent.stored.start, &extent.own)?;
        }
        Ok(own)
    }
}

impl Tensor<u8> {
    /// Some `indices` of a dimension whose `first` is not zero.
    pub(crate) fn slice_from(
        self,
        dim: usize,
        first: isize,
        indices: &Range<isize>,
    ) -> Result<Self> {
        if indices.start == first && indices.len() == self.dim(dim)? {
            return Ok(self);
        }
        self.slice(dim, (indices.start - first) as usize..(indices.end - first) as usize)
    }
}

impl<T> From<&Tensor<T>> for Grid<T> {
    fn from(tensor: &Tensor<T>) -> Self {
        let mut grid = tensor.grid();
        grid.raw.is_bare = true;
        grid
    }
}

impl<T> From<Tensor<T>> for Grid<T> {
    fn from(tensor: Tensor<T>) -> Self {
        Self::from(&tensor)
    }
}

impl<T> From<&Grid<T>> for Grid<T> {
    fn from(grid: &Self) -> Self {
        grid.clone()
    }
}

impl<T> Clone for Grid<T> {
    fn clone(&self) -> Self {
        Self { raw: self.raw.clone(), own: self.own.clone() }
    }
}

impl<T> fmt::Debug for Grid<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Grid<{}>{:?}", ElementType::short_name::<T>(), self.indices())
    }
}
