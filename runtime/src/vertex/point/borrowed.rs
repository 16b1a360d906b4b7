//! Grids that lie in memory of the caller's.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use crate::base::{Element, ElementType, Result, ensure};
use crate::view::{Border, Outline, Side, map_of};

/// A borrowed grid with its type erased. Each stored index leads to a valid element; if it is mutable, to its own.
#[derive(Clone, Debug)]
pub struct Borrowed {
    /// The first stored element, and the elements from one to the next in each dimension.
    pub(crate) first: *mut u8,
    pub(crate) strides: Vec<isize>,
    pub(crate) outline: Outline,
    /// Whether it was a plain slice, which takes the shape of the domain.
    pub(crate) is_slice: bool,
}

/// A slice seen as a grid, for a `par_` function. It is to a slice what [`Grid`](crate::Grid) is to a tensor.
///
/// With the `ndarray` feature, any `ArrayView` converts into one.
///
/// ```
/// # use tilewright_runtime::*;
/// let pixels = [0.0_f32; 12];
/// let image = GridRef::new(&pixels, [3, 4])?.border(Border::Clamp);
/// assert_eq!(image.indices(), [0..3, 0..4]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct GridRef<'a, T> {
    pub(crate) raw: Borrowed,
    values: PhantomData<&'a [T]>,
}

/// A mutable slice seen as a grid. See [`GridRef`].
pub struct GridMut<'a, T> {
    pub(crate) raw: Borrowed,
    values: PhantomData<&'a mut [T]>,
}

// SAFETY: each is a borrow of its elements, and its maps are `Send + Sync`.
unsafe impl<T: Sync> Send for GridRef<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for GridRef<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Send> Send for GridMut<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for GridMut<'_, T> {}

impl Borrowed {
    /// All of `len` elements in row-major order.
    pub(crate) fn dense(first: *mut u8, len: usize, shape: &[usize]) -> Result<Self> {
        let mut strides = vec![0; shape.len()];
        let mut volume = 1_usize;
        for (stride, &size) in strides.iter_mut().zip(shape).rev() {
            *stride = if len > 0 { volume as isize } else { 0 };
            volume = volume.saturating_mul(size);
        }
        ensure!(volume == len, "{len} elements do not make the shape {shape:?}");
        Ok(Self { first, strides, outline: Outline::of(shape), is_slice: false })
    }

    pub(crate) fn slice(first: *mut u8, len: usize) -> Self {
        Self { first, strides: vec![1], outline: Outline::of(&[len]), is_slice: true }
    }

    fn changed(mut self, change: impl FnOnce(&mut Outline)) -> Self {
        change(&mut self.outline);
        Self { is_slice: false, ..self }
    }

    fn within(&self, part: &[Range<isize>]) -> Result<Self> {
        Ok(Self { outline: self.outline.within(part)?, is_slice: false, ..self.clone() })
    }
}

impl<'a, T: Element> GridRef<'a, T> {
    fn of(raw: Borrowed) -> Self {
        Self { raw, values: PhantomData }
    }

    /// All of `values` in row-major order. It begins at zero, and has no border.
    pub fn new(values: &'a [T], shape: impl AsRef<[usize]>) -> Result<Self> {
        Borrowed::dense(values.as_ptr().cast_mut().cast(), values.len(), shape.as_ref())
            .map(Self::of)
    }

    /// As [`Grid::origin`](crate::Grid::origin).
    #[must_use]
    pub fn origin(self, origin: impl AsRef<[isize]>) -> Self {
        Self::of(self.raw.changed(|outline| outline.set_origin(origin.as_ref())))
    }

    /// As [`Grid::border`](crate::Grid::border).
    #[must_use]
    pub fn border(self, border: Border) -> Self {
        Self::of(self.raw.changed(|outline| outline.set_border(border, None)))
    }

    /// As [`Grid::border_value`](crate::Grid::border_value).
    #[must_use]
    pub fn border_value(self, value: T) -> Self {
        Self::of(
            self.raw
                .changed(|outline| outline.set_border(Border::Clamp, Some(map_of(move |_| value)))),
        )
    }

    /// As [`Grid::edge`](crate::Grid::edge).
    #[must_use]
    pub fn edge(
        self,
        dim: usize,
        side: Side,
        border: Border,
        map: impl Fn(T) -> T + Send + Sync + 'static,
    ) -> Self {
        Self::of(self.raw.changed(|outline| outline.set_edge(dim, side, border, &map_of(map))))
    }

    /// As [`Grid::within`](crate::Grid::within).
    pub fn within(&self, part: impl AsRef<[Range<isize>]>) -> Result<Self> {
        self.raw.within(part.as_ref()).map(Self::of)
    }

    /// The range of its indices in each dimension.
    pub fn indices(&self) -> Vec<Range<isize>> {
        self.raw.outline.indices()
    }
}

impl<'a, T: Element> GridMut<'a, T> {
    fn of(raw: Borrowed) -> Self {
        Self { raw, values: PhantomData }
    }

    /// As [`GridRef::new`].
    pub fn new(values: &'a mut [T], shape: impl AsRef<[usize]>) -> Result<Self> {
        let len = values.len();
        Borrowed::dense(values.as_mut_ptr().cast(), len, shape.as_ref()).map(Self::of)
    }

    /// As [`Grid::origin`](crate::Grid::origin).
    #[must_use]
    pub fn origin(self, origin: impl AsRef<[isize]>) -> Self {
        Self::of(self.raw.changed(|outline| outline.set_origin(origin.as_ref())))
    }

    /// A part that keeps its indices.
    pub fn within(self, part: impl AsRef<[Range<isize>]>) -> Result<Self> {
        self.raw.within(part.as_ref()).map(Self::of)
    }

    /// The range of its indices in each dimension.
    pub fn indices(&self) -> Vec<Range<isize>> {
        self.raw.outline.indices()
    }
}

impl<'a, T: Element> From<&GridRef<'a, T>> for GridRef<'a, T> {
    fn from(grid: &Self) -> Self {
        grid.clone()
    }
}

impl<'a, T: Element> From<&'a mut GridMut<'_, T>> for GridMut<'a, T> {
    fn from(grid: &'a mut GridMut<'_, T>) -> Self {
        Self::of(grid.raw.clone())
    }
}

macro_rules! from_slices {
    ($([$($generics:tt)*] $owner:ty),*) => {$(
        impl<'a, T: Element, $($generics)*> From<&'a $owner> for GridRef<'a, T> {
            fn from(values: &'a $owner) -> Self {
                Self::of(Borrowed::slice(values.as_ptr().cast_mut().cast(), values.len()))
            }
        }

        impl<'a, T: Element, $($generics)*> From<&'a mut $owner> for GridMut<'a, T> {
            fn from(values: &'a mut $owner) -> Self {
                let len = values.len();
                Self::of(Borrowed::slice(values.as_mut_ptr().cast(), len))
            }
        }
    )*};
}
from_slices!([] [T], [] Vec<T>, [const LEN: usize] [T; LEN]);

#[cfg(feature = "ndarray")]
mod arrays {
    use ndarray::{ArrayView, ArrayViewMut, Dimension};

    use super::{Borrowed, Element, GridMut, GridRef, Outline};

    fn borrowed(first: *mut u8, shape: &[usize], strides: &[isize]) -> Borrowed {
        Borrowed { first, strides: strides.to_vec(), outline: Outline::of(shape), is_slice: false }
    }

    impl<'a, T: Element, D: Dimension> From<ArrayView<'a, T, D>> for GridRef<'a, T> {
        fn from(view: ArrayView<'a, T, D>) -> Self {
            Self::of(borrowed(view.as_ptr().cast_mut().cast(), view.shape(), view.strides()))
        }
    }

    impl<'a, T: Element, D: Dimension> From<ArrayViewMut<'a, T, D>> for GridMut<'a, T> {
        fn from(mut view: ArrayViewMut<'a, T, D>) -> Self {
            Self::of(borrowed(view.as_mut_ptr().cast(), view.shape(), view.strides()))
        }
    }
}

impl<T> fmt::Debug for GridRef<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GridRef<{}>{:?}", ElementType::short_name::<T>(), self.raw.outline.indices())
    }
}

impl<T> fmt::Debug for GridMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GridMut<{}>{:?}", ElementType::short_name::<T>(), self.raw.outline.indices())
    }
}
