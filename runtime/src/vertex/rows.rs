//! The field that is a list of slices.

use std::fmt;
use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut, Range};

use super::RawRows;
use crate::base::Element;

/// A list of slices, which may differ in length. A vertex sees it through `Input<Rows<T>>`,
/// `Output<Rows<T>>` or `InOut<Rows<T>>`; [`RowsBuf`], [`RowsRef`](super::RowsRef) and
/// [`RowsMut`](super::RowsMut) make one of your own data.
///
/// Like a slice it is unsized, so that two cannot be swapped.
#[repr(C)]
pub struct Rows<T> {
    raw: RawRows,
    element: PhantomData<T>,
    unsized_marker: [()],
}

// SAFETY: `Rows<T>` stands for its elements just as `[T]` does, and its places are only read.
unsafe impl<T: Send> Send for Rows<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Rows<T> {}

impl<T> Rows<T> {
    #[inline(always)]
    pub(super) fn raw(&self) -> RawRows {
        self.raw
    }

    /// The number of rows.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.raw.len
    }

    /// Whether there are no rows.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.raw.len == 0
    }

    /// One row, or `None` past the end.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&[T]> {
        // SAFETY: the index is checked, and `&self` keeps the rows alive and unwritten.
        if index < self.len() { Some(unsafe { &*self.raw.row(index) }) } else { None }
    }

    /// One row, or `None` past the end.
    #[inline(always)]
    pub fn get_mut(&mut self, index: usize) -> Option<&mut [T]> {
        // SAFETY: the index is checked, and `&mut self` is the only way to the rows.
        if index < self.len() { Some(unsafe { &mut *self.raw.row(index) }) } else { None }
    }

    /// Two rows at once, or `None` if they are the same row or one is past the end.
    #[inline(always)]
    pub fn pair_mut(&mut self, a: usize, b: usize) -> Option<(&mut [T], &mut [T])> {
        let distinct = a != b && a.max(b) < self.len();
        // SAFETY: as in `get_mut`, and different rows of a `&mut Rows` are disjoint.
        distinct.then(|| unsafe { (&mut *self.raw.row(a), &mut *self.raw.row(b)) })
    }

    /// All the rows as one slice, if they are known to be of one length and to lie end to end.
    /// That can depend on the plan, so use it only to go faster.
    #[inline(always)]
    pub fn as_flat(&self) -> Option<&[T]> {
        // SAFETY: `flat` covers exactly the rows, which `&self` keeps alive and unwritten.
        self.flat().map(|flat| unsafe { &*flat })
    }

    /// As [`Self::as_flat`].
    #[inline(always)]
    pub fn as_flat_mut(&mut self) -> Option<&mut [T]> {
        // SAFETY: `flat` covers exactly the rows, and `&mut self` is the only way to them.
        self.flat().map(|flat| unsafe { &mut *flat })
    }

    #[inline(always)]
    fn flat(&self) -> Option<*mut [T]> {
        let RawRows { len, width, .. } = self.raw;
        let (first, stride) = self.raw.as_even()?;
        let is_dense = len == 0 || stride == (width * size_of::<T>()) as isize;
        is_dense.then(|| std::ptr::slice_from_raw_parts_mut(first.cast(), len * width))
    }

    /// The rows, in order.
    #[inline(always)]
    pub fn iter(&self) -> RowsIter<'_, T> {
        RowsIter { raw: &self.raw, indices: 0..self.len(), rows: PhantomData }
    }

    /// The rows, in order.
    #[inline(always)]
    pub fn iter_mut(&mut self) -> RowsIterMut<'_, T> {
        RowsIterMut { raw: &self.raw, indices: 0..self.len(), rows: PhantomData }
    }
}

#[cold]
#[track_caller]
fn no_such_row(index: usize, len: usize) -> ! {
    panic!("row {index} is out of range for {len} rows")
}

impl<T> Index<usize> for Rows<T> {
    type Output = [T];

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: usize) -> &[T] {
        let Some(row) = self.get(index) else { no_such_row(index, self.len()) };
        row
    }
}

impl<T> IndexMut<usize> for Rows<T> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: usize) -> &mut [T] {
        let len = self.len();
        let Some(row) = self.get_mut(index) else { no_such_row(index, len) };
        row
    }
}

impl<T: fmt::Debug> fmt::Debug for Rows<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

macro_rules! iterator {
    ($name:ident, $method:ident, $($mut:ident)?) => {
        #[doc = concat!("The iterator of [`Rows::", stringify!($method), "`].")]
        pub struct $name<'a, T> {
            raw: &'a RawRows,
            indices: Range<usize>,
            rows: PhantomData<&'a $($mut)? Rows<T>>,
        }

        impl<'a, T> $name<'a, T> {
            #[inline(always)]
            fn pick(&mut self, pick: impl FnOnce(&mut Range<usize>) -> Option<usize>) -> Option<&'a $($mut)? [T]> {
                // SAFETY: the rows are borrowed for `'a`, and each index in range comes up once.
                pick(&mut self.indices).map(|index| unsafe { &$($mut)? *self.raw.row(index) })
            }
        }

        impl<'a, T> Iterator for $name<'a, T> {
            type Item = &'a $($mut)? [T];

            #[inline(always)]
            fn next(&mut self) -> Option<Self::Item> {
                Self::pick(self, Range::next)
            }

            #[inline(always)]
            fn nth(&mut self, n: usize) -> Option<Self::Item> {
                Self::pick(self, |indices| indices.nth(n))
            }

            #[inline(always)]
            fn size_hint(&self) -> (usize, Option<usize>) {
                self.indices.size_hint()
            }
        }

        impl<T> DoubleEndedIterator for $name<'_, T> {
            #[inline(always)]
            fn next_back(&mut self) -> Option<Self::Item> {
                Self::pick(self, Range::next_back)
            }
        }

        impl<T> ExactSizeIterator for $name<'_, T> {}
        impl<T> FusedIterator for $name<'_, T> {}

        // SAFETY: the iterator is a borrow of the rows, and nothing more.
        unsafe impl<'a, T> Send for $name<'a, T> where &'a $($mut)? [T]: Send {}
        // SAFETY: `&self` gives no access to the rows.
        unsafe impl<T: Sync> Sync for $name<'_, T> {}

        impl<T> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.indices).finish()
            }
        }

        impl<'a, T> IntoIterator for &'a $($mut)? Rows<T> {
            type Item = &'a $($mut)? [T];
            type IntoIter = $name<'a, T>;

            #[inline(always)]
            fn into_iter(self) -> Self::IntoIter {
                self.$method()
            }
        }
    };
}
iterator!(RowsIter, iter,);
iterator!(RowsIterMut, iter_mut, mut);

impl<T> Clone for RowsIter<'_, T> {
    fn clone(&self) -> Self {
        Self { indices: self.indices.clone(), ..*self }
    }
}

/// Owned rows that dereference to [`Rows`], for calling a vertex function directly.
///
/// ```
/// let mut rows: tilewright_runtime::RowsBuf<i32> = [vec![1, 2], vec![3]].into_iter().collect();
/// rows[1][0] += 1;
/// assert_eq!(rows[1], [4]);
/// ```
pub struct RowsBuf<T> {
    /// Points into the two vectors, which are never touched again.
    raw: RawRows,
    _values: Vec<T>,
    _offsets: Vec<usize>,
}

// SAFETY: it owns its elements just as a `Vec<T>` does.
unsafe impl<T: Send> Send for RowsBuf<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for RowsBuf<T> {}

impl<T: Element, R: AsRef<[T]>> FromIterator<R> for RowsBuf<T> {
    fn from_iter<I: IntoIterator<Item = R>>(rows: I) -> Self {
        let mut values = Vec::new();
        let mut offsets = vec![0];
        for row in rows {
            values.extend_from_slice(row.as_ref());
            offsets.push(values.len());
        }
        let raw = RawRows::long_ragged(values.as_mut_ptr(), &offsets);
        Self { raw, _values: values, _offsets: offsets }
    }
}

impl<T> Deref for RowsBuf<T> {
    type Target = Rows<T>;

    fn deref(&self) -> &Rows<T> {
        // SAFETY: the rows are parts of `_values`, which `&self` keeps alive and unwritten.
        unsafe { self.raw.as_rows() }
    }
}

impl<T> DerefMut for RowsBuf<T> {
    fn deref_mut(&mut self) -> &mut Rows<T> {
        // SAFETY: the rows are disjoint parts of `_values`, and `&mut self` is the only way there.
        unsafe { self.raw.as_rows_mut() }
    }
}

impl<T: Element> Clone for RowsBuf<T> {
    fn clone(&self) -> Self {
        self.iter().collect()
    }
}

impl<T: PartialEq> PartialEq for RowsBuf<T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<T: fmt::Debug> fmt::Debug for RowsBuf<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Rows::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use crate::vertex::RowsRef;

    #[test]
    fn no_rows_of_any_width_are_an_empty_slice() {
        let rows = RowsRef::<f32>::new(&[], [0, usize::MAX]).unwrap();
        assert!(rows.as_flat().is_none_or(<[f32]>::is_empty));
    }
}
