//! Where some rows are, with their type erased.

use std::ops::Range;
use std::ptr::{self, NonNull};

use super::{Bases, Rows, Span};

/// Only `&Rows` and `&mut Rows` made from it give access to the rows.
#[derive(Clone, Copy)]
pub struct RawRows {
    pub(crate) len: usize,
    /// Elements in each row, or zero if they may differ.
    pub(crate) width: usize,
    places: Places,
}

/// How a row is found. Whatever it points to outlives the rows, and has an entry for each.
#[derive(Clone, Copy)]
enum Places {
    /// Each begins `stride` bytes after the last.
    Even {
        first: *mut u8,
        stride: isize,
    },
    /// Row `k` is the elements `offsets[k]..offsets[k + 1]` of `values`.
    Ragged {
        values: *mut u8,
        offsets: *const u32,
    },
    Seldom(SeldomPlaces),
}

/// Those that are looked up out of line, so that loops over the others stay small.
#[derive(Clone, Copy)]
enum SeldomPlaces {
    /// As [`Places::Ragged`], for any number of elements.
    LongRagged { values: *mut u8, offsets: *const usize },
    /// Row `k` is unit `skipped + k` of a span.
    OfSpan { span: *const Span, bases: *const Bases<'static>, skipped: usize },
}

impl RawRows {
    /// `len` rows of `width` that begin `stride` elements apart.
    #[inline(always)]
    pub(super) fn even<T>(start: *const T, [len, width]: [usize; 2], stride: usize) -> Self {
        // Only the stride of no rows can overflow, and that is never used.
        Self::strided(
            start.cast_mut().cast(),
            [len, width],
            stride.wrapping_mul(size_of::<T>()) as isize,
        )
    }

    /// As [`Self::even`], with a stride in bytes.
    #[inline(always)]
    pub(super) fn strided(first: *mut u8, [len, width]: [usize; 2], stride: isize) -> Self {
        Self { len, width, places: Places::Even { first, stride } }
    }

    /// Row `k` is `offsets[k]..offsets[k + 1]` from `start`. There is at least one offset.
    #[inline(always)]
    pub(super) fn ragged<T>(start: *const T, offsets: &[u32]) -> Self {
        let places = Places::Ragged { values: start.cast_mut().cast(), offsets: offsets.as_ptr() };
        Self { len: offsets.len() - 1, width: 0, places }
    }

    /// As [`Self::ragged`].
    pub(super) fn long_ragged<T>(start: *mut T, offsets: &[usize]) -> Self {
        let places = SeldomPlaces::LongRagged { values: start.cast(), offsets: offsets.as_ptr() };
        Self { len: offsets.len() - 1, width: 0, places: Places::Seldom(places) }
    }

    /// Some units of a span, each of which is looked up when it is wanted.
    pub(super) fn of_span(span: &Span, bases: &Bases<'_>, units: Range<usize>) -> Self {
        let bases = ptr::from_ref(bases).cast();
        let places = SeldomPlaces::OfSpan { span, bases, skipped: units.start };
        Self { len: units.len(), width: span.width, places: Places::Seldom(places) }
    }

    /// Some of the rows.
    #[inline(always)]
    pub(super) fn narrowed(mut self, rows: Range<usize>) -> Self {
        self.len = rows.end - rows.start;
        match &mut self.places {
            Places::Even { first, stride } => {
                *first = first.wrapping_offset(stride.wrapping_mul(rows.start as isize));
            }
            Places::Ragged { offsets, .. } => *offsets = offsets.wrapping_add(rows.start),
            Places::Seldom(SeldomPlaces::LongRagged { offsets, .. }) => {
                *offsets = offsets.wrapping_add(rows.start);
            }
            Places::Seldom(SeldomPlaces::OfSpan { skipped, .. }) => *skipped += rows.start,
        }
        self
    }

    /// Where the first row is and the bytes from each to the next, if they are evenly spaced.
    #[inline(always)]
    pub(crate) fn as_even(&self) -> Option<(*mut u8, isize)> {
        match self.places {
            Places::Even { first, stride } => Some((first, stride)),
            _ => None,
        }
    }

    /// Where a slice or a value is. Panics on rows that are not evenly spaced.
    #[inline(always)]
    pub(crate) fn start(&self) -> *mut u8 {
        self.as_even().expect("a slice is evenly spaced").0
    }

    /// # Safety
    ///
    /// What the rows were made from is alive.
    pub(crate) unsafe fn elements(&self) -> usize {
        if self.width > 0 || self.as_even().is_some() {
            return self.len.saturating_mul(self.width);
        }
        let mut elements = 0_usize;
        for index in 0..self.len {
            // SAFETY: the index is in range. A length does not depend on the type.
            elements = elements.saturating_add(unsafe { self.row::<u8>(index) }.len());
        }
        elements
    }

    /// # Safety
    ///
    /// `index` is below `len`, and what the rows were made from is alive.
    #[inline(always)]
    pub(crate) unsafe fn row<T>(&self, index: usize) -> *mut [T] {
        // SAFETY: as the caller promises.
        let row = unsafe { self.locate(index, size_of::<T>()) };
        ptr::slice_from_raw_parts_mut(row.cast(), row.len())
    }

    /// The bytes of one row, whose elements take `size`.
    ///
    /// # Safety
    ///
    /// As for [`Self::row`].
    pub(crate) unsafe fn row_bytes(&self, index: usize, size: usize) -> *mut [u8] {
        // SAFETY: as the caller promises.
        let row = unsafe { self.locate(index, size) };
        ptr::slice_from_raw_parts_mut(row.cast(), row.len() * size)
    }

    /// A row's address, with its length in elements of `size` bytes.
    ///
    /// # Safety
    ///
    /// As for [`Self::row`].
    #[inline(always)]
    unsafe fn locate(&self, index: usize, size: usize) -> *mut [()] {
        let mut len = self.width;
        // SAFETY: the places are alive and have an entry for the row. No row is at address zero.
        unsafe {
            let start = match self.places {
                Places::Even { first, stride } => first.wrapping_offset(index as isize * stride),
                Places::Ragged { values, offsets } => {
                    let [start, end] = offsets.add(index).cast::<[u32; 2]>().read();
                    len = (end - start) as usize;
                    values.add(start as usize * size)
                }
                Places::Seldom(ref places) => {
                    // A variable of its own, so that `len` never needs an address.
                    let mut found = 0;
                    let start = places.locate(index, size, &mut found);
                    len = found;
                    start
                }
            };
            ptr::slice_from_raw_parts_mut(NonNull::new_unchecked(start).as_ptr().cast(), len)
        }
    }

    /// # Safety
    ///
    /// The rows hold valid `T`s that nothing writes while the result lives.
    #[inline(always)]
    pub unsafe fn as_rows<T>(&self) -> &Rows<T> {
        let unsized_self = std::ptr::slice_from_raw_parts(std::ptr::from_ref(self).cast::<()>(), 0);
        // SAFETY: `Rows` is `repr(C)`: a `RawRows`, then nothing that takes space.
        unsafe { &*(unsized_self as *const Rows<T>) }
    }

    /// # Safety
    ///
    /// The rows hold valid `T`s and are disjoint, and nothing else touches them while the result
    /// lives.
    #[inline(always)]
    pub unsafe fn as_rows_mut<T>(&mut self) -> &mut Rows<T> {
        let unsized_self =
            std::ptr::slice_from_raw_parts_mut(std::ptr::from_mut(self).cast::<()>(), 0);
        // SAFETY: as in `as_rows`.
        unsafe { &mut *(unsized_self as *mut Rows<T>) }
    }

    /// # Safety
    ///
    /// As for [`Self::as_rows`], of each.
    #[inline(always)]
    pub unsafe fn each_as_rows<T, const N: usize>(all: &[Self; N]) -> [&Rows<T>; N] {
        // SAFETY: as the caller promises.
        all.each_ref().map(|one| unsafe { one.as_rows() })
    }

    /// # Safety
    ///
    /// As for [`Self::as_rows_mut`], of each.
    #[inline(always)]
    pub unsafe fn each_as_rows_mut<T, const N: usize>(all: &mut [Self; N]) -> [&mut Rows<T>; N] {
        // SAFETY: as the caller promises.
        all.each_mut().map(|one| unsafe { one.as_rows_mut() })
    }
}

impl SeldomPlaces {
    /// A row's start. It sets `len` rather than return a pair, since LLVM would not inline an iterator that
    /// calls such a function into one with more target features.
    ///
    /// # Safety
    ///
    /// As for [`RawRows::row`].
    #[cold]
    #[inline(never)]
    unsafe fn locate(&self, index: usize, size: usize, len: &mut usize) -> *mut u8 {
        match *self {
            Self::LongRagged { values, offsets } => {
                // SAFETY: as the caller promises.
                let [start, end] = unsafe { offsets.add(index).cast::<[usize; 2]>().read() };
                *len = end - start;
                values.wrapping_add(start * size)
            }
            Self::OfSpan { span, bases, skipped } => {
                // SAFETY: as the caller promises.
                let (start, found) = unsafe { (*span).unit(&*bases, skipped + index) };
                *len = found;
                start
            }
        }
    }
}
