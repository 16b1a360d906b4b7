//! A point's neighbourhood, and its place.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut, RangeInclusive};

use crate::base::{Element, Result, ensure};

/// The least and the greatest offset along one dimension.
pub type Reach = [isize; 2];

/// No offset is greater.
const MAX_OFFSET: isize = 1 << 24;

/// A field's reach as it was declared. Evaluated as a constant, its panics are compile errors.
pub const fn reach<const N: usize>(ranges: [RangeInclusive<isize>; N]) -> [Reach; N] {
    let mut reach = [[0; 2]; N];
    let mut dim = 0;
    while dim < N {
        let [least, most] = [*ranges[dim].start(), *ranges[dim].end()];
        assert!(
            least <= most,
            "a reach runs from the least offset to the greatest, as in `-1..=1`"
        );
        assert!(-MAX_OFFSET <= least && most <= MAX_OFFSET, "a reach is at most 16,777,216");
        reach[dim] = [least, most];
        dim += 1;
    }
    reach
}

/// A field's step as it was declared, and likewise.
pub const fn step<const N: usize>(step: [usize; N]) -> [usize; N] {
    assert!(N > 0, "a step has an entry for at least one dimension, as in `[2, 2]`");
    let mut dim = 0;
    while dim < N {
        assert!(
            1 <= step[dim] && step[dim] <= MAX_OFFSET as usize,
            "a step is from 1 to 16,777,216"
        );
        dim += 1;
    }
    step
}

/// The reach of a written `Near`.
pub const fn block<const N: usize>(step: &[usize]) -> [Reach; N] {
    assert!(step.len() == N);
    let mut reach = [[0; 2]; N];
    let mut dim = 0;
    while dim < N {
        reach[dim][1] = step[dim] as isize - 1;
        dim += 1;
    }
    reach
}

/// The elements around a point, in the last `N` dimensions: `x[[-1, 0]]` is the one in the row before.
///
/// It is a field of a vertex with `each`, as `Input<Near<f32, 2>>`, and a helper can take a `&Near<f32, 2>`.
/// With a `step` it can be written too, and is then the block of so many elements from the point.
/// An offset beyond the field's reach panics.
#[repr(C)]
pub struct Near<T, const N: usize> {
    raw: RawNear<T, N>,
    /// It cannot be moved or copied out of its borrow.
    unsized_tail: [()],
}

/// Each offset within `reach`, times `strides`, is so many bytes from `centre` to an element.
pub struct RawNear<T, const N: usize> {
    pub(super) centre: *const T,
    pub(super) strides: [isize; N],
    pub(super) reach: [Reach; N],
}

impl<T, const N: usize> RawNear<T, N> {
    /// In row-major order from `first`.
    #[inline(always)]
    pub(super) fn dense(first: *const T, reach: [Reach; N]) -> Self {
        let mut raw = Self { centre: first, strides: [0; N], reach };
        let mut stride = size_of::<T>() as isize;
        unrolled!(dims: N, |back| {
            let [least, most] = reach[N - 1 - back];
            raw.strides[N - 1 - back] = stride;
            raw.centre = raw.centre.wrapping_byte_offset(least.wrapping_mul(stride).wrapping_neg());
            stride = stride.wrapping_mul(most - least + 1);
        });
        raw
    }

    #[inline(always)]
    pub(super) fn address(&self, offset: [isize; N]) -> *const T {
        let mut bytes = 0_isize;
        unrolled!(dims: N, |dim| bytes = bytes.wrapping_add(offset[dim].wrapping_mul(self.strides[dim])));
        self.centre.wrapping_byte_offset(bytes)
    }

    /// # Safety
    ///
    /// Its elements are valid, and nothing writes them while the result lives.
    #[inline(always)]
    pub(super) unsafe fn as_near(&self) -> &Near<T, N> {
        let unsized_self = std::ptr::slice_from_raw_parts(std::ptr::from_ref(self).cast::<()>(), 0);
        // SAFETY: a `Near` is a `RawNear` with a tail of no size.
        unsafe { &*(unsized_self as *const Near<T, N>) }
    }

    /// # Safety
    ///
    /// Its elements are valid and apart, and nothing else touches them while the result lives.
    #[inline(always)]
    pub(super) unsafe fn as_near_mut(&mut self) -> &mut Near<T, N> {
        let unsized_self =
            std::ptr::slice_from_raw_parts_mut(std::ptr::from_mut(self).cast::<()>(), 0);
        // SAFETY: as in `as_near`.
        unsafe { &mut *(unsized_self as *mut Near<T, N>) }
    }
}

impl<T: Element, const N: usize> Near<T, N> {
    /// A neighbourhood for calling a vertex function directly: `values` fill the `reach` in row-major order.
    ///
    /// ```
    /// # use tilewright_runtime::*;
    /// let x = Near::new(&[1, 2, 3, 4, 5, 6], [0..=1, -1..=1])?;
    /// assert_eq!((x[[0, 0]], x[[1, -1]]), (2, 4));
    /// # Ok::<(), Error>(())
    /// ```
    #[expect(clippy::new_ret_no_self, reason = "a `Near` has no size")]
    pub fn new(values: &[T], reach: [RangeInclusive<isize>; N]) -> Result<NearRef<'_, T, N>> {
        let mut volume = 1_usize;
        for range in &reach {
            let is_sound = -MAX_OFFSET <= *range.start()
                && range.start() <= range.end()
                && *range.end() <= MAX_OFFSET;
            ensure!(is_sound, "{range:?} cannot be a reach");
            volume = volume.saturating_mul(range.end().abs_diff(*range.start()) + 1);
        }
        ensure!(
            volume == values.len(),
            "a reach of {reach:?} has {volume} elements, not {}",
            values.len()
        );
        Ok(NearRef {
            raw: RawNear::dense(values.as_ptr(), self::reach(reach)),
            values: PhantomData,
        })
    }

    /// Likewise, a block of this `step` for the function to write.
    ///
    /// ```
    /// # use tilewright_runtime::*;
    /// let mut values = [0; 4];
    /// Near::new_mut(&mut values, [2, 2])?[[1, 0]] = 7;
    /// assert_eq!(values, [0, 0, 7, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn new_mut(values: &mut [T], step: [usize; N]) -> Result<NearMut<'_, T, N>> {
        let reach =
            Self::new(values, step.map(|step| 0..=(step as isize).wrapping_sub(1)))?.raw.reach;
        Ok(NearMut { raw: RawNear::dense(values.as_mut_ptr(), reach), values: PhantomData })
    }
}

#[cold]
#[track_caller]
fn beyond_reach_at(offset: &[isize], reach: &[Reach]) -> ! {
    let reach: Vec<_> = reach.iter().map(|&[least, most]| least..=most).collect();
    panic!(
        "the offset {offset:?} is beyond the field's reach of {reach:?}; widen its `#[field(reach = ..)]`, or its `step` if it is written"
    )
}

/// With no arguments, all the checks in a helper share one call, and the helper is small enough to be inlined.
#[cold]
#[inline(never)]
fn beyond_reach() -> ! {
    panic!(
        "an offset is beyond its field's reach; widen its `#[field(reach = ..)]`, or its `step` if it is written. A debug build says which"
    )
}

impl<T, const N: usize> Near<T, N> {
    #[inline(always)]
    #[track_caller]
    fn checked_address(&self, offset: [isize; N]) -> *const T {
        unrolled!(dims: N, |dim| {
            let [least, most] = self.raw.reach[dim];
            if offset[dim] < least || offset[dim] > most {
                if cfg!(debug_assertions) { beyond_reach_at(&{ offset }, &{ self.raw.reach }) } else { beyond_reach() }
            }
        });
        self.raw.address(offset)
    }
}

impl<T, const N: usize> Index<[isize; N]> for Near<T, N> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, offset: [isize; N]) -> &T {
        // SAFETY: the offset is within reach, and `&self` keeps those elements alive and unwritten.
        unsafe { &*self.checked_address(offset) }
    }
}

impl<T, const N: usize> IndexMut<[isize; N]> for Near<T, N> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, offset: [isize; N]) -> &mut T {
        // SAFETY: the offset is within reach, and only `as_near_mut` makes a `&mut Near`.
        unsafe { &mut *self.checked_address(offset).cast_mut() }
    }
}

impl<T, const N: usize> fmt::Debug for Near<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Near{:?}", self.raw.reach.map(|[least, most]| least..=most))
    }
}

/// A slice seen as a [`Near`]. [`Near::new`] makes one.
pub struct NearRef<'a, T, const N: usize> {
    raw: RawNear<T, N>,
    values: PhantomData<&'a [T]>,
}

impl<T, const N: usize> Deref for NearRef<'_, T, N> {
    type Target = Near<T, N>;

    #[inline(always)]
    fn deref(&self) -> &Near<T, N> {
        // SAFETY: the reach is just the slice, which is borrowed.
        unsafe { self.raw.as_near() }
    }
}

impl<T, const N: usize> fmt::Debug for NearRef<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// A mutable slice seen as a [`Near`]. [`Near::new_mut`] makes one.
pub struct NearMut<'a, T, const N: usize> {
    raw: RawNear<T, N>,
    values: PhantomData<&'a mut [T]>,
}

impl<T, const N: usize> Deref for NearMut<'_, T, N> {
    type Target = Near<T, N>;

    #[inline(always)]
    fn deref(&self) -> &Near<T, N> {
        // SAFETY: the reach is just the slice, which is borrowed.
        unsafe { self.raw.as_near() }
    }
}

impl<T, const N: usize> DerefMut for NearMut<'_, T, N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Near<T, N> {
        // SAFETY: the reach is just the slice, which is borrowed mutably.
        unsafe { self.raw.as_near_mut() }
    }
}

impl<T, const N: usize> fmt::Debug for NearMut<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// Where a vertex with `each` is, in the last `N` dimensions: `at[k]` is an index of its grids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Point<const N: usize>([isize; N]);

impl<const N: usize> Point<N> {
    /// A point for calling a vertex function directly.
    #[inline(always)]
    pub const fn new(indices: [isize; N]) -> Self {
        Self(indices)
    }

    /// All of its indices.
    #[inline(always)]
    pub const fn indices(self) -> [isize; N] {
        self.0
    }
}

impl<const N: usize> Index<usize> for Point<N> {
    type Output = isize;

    #[inline(always)]
    #[track_caller]
    fn index(&self, dim: usize) -> &isize {
        &self.0[dim]
    }
}
