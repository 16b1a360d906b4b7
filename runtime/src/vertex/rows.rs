//! The field that is a list of slices.

use std::fmt;
use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut, Range};
use std::ptr::NonNull;

use super::{Base, Bases, Row, Spacing};
use crate::base::{Element, VariableId};
use crate::region::offset_of_turn;

/// Where some rows are. Only `&Rows` and `&mut Rows` made from it give access to them.
#[derive(Clone, Copy)]
pub struct RawRows {
    /// For a table, this points to the bases that its rows name, and for parts to a [`Bases`].
    pub(crate) base: *mut u8,
    pub(crate) len: usize,
    /// Elements in each row, unless `spacing` is a table.
    pub(crate) width: usize,
    /// Bytes from one row to the next, if `spacing` is null. For parts, those of an element.
    pub(super) stride: isize,
    /// Null for evenly spaced rows, which then need no look-up.
    pub(super) spacing: *const Spacing,
    /// For rows that lie end to end from `base`, where each begins. Otherwise null.
    pub(super) offsets: *const u32,
    /// The index in `spacing` or `offsets` of row zero.
    pub(super) first: usize,
}

impl RawRows {
    /// `len` rows of `width` that begin `stride` elements apart.
    #[inline(always)]
    pub(super) fn even<T>(start: *const T, [len, width]: [usize; 2], stride: usize) -> Self {
        let (base, stride) = (start.cast_mut().cast(), (stride * size_of::<T>()) as isize);
        Self {
            base,
            len,
            width,
            stride,
            spacing: std::ptr::null(),
            offsets: std::ptr::null(),
            first: 0,
        }
    }

    /// Row `k` is `offsets[k]..offsets[k + 1]` from `start`. There is at least one offset.
    #[inline(always)]
    pub(super) fn ragged<T>(start: *const T, offsets: &[u32]) -> Self {
        /// It only marks the rows as uneven.
        static UNEVEN: Spacing = Spacing::Nested(Vec::new());
        Self {
            spacing: &UNEVEN,
            offsets: offsets.as_ptr(),
            ..Self::even(start, [offsets.len() - 1, 0], 0)
        }
    }

    /// Some of the rows.
    #[inline(always)]
    pub(super) fn narrowed(self, rows: Range<usize>) -> Self {
        let skipped =
            if self.spacing.is_null() { self.stride.wrapping_mul(rows.start as isize) } else { 0 };
        let (base, first) = (self.base.wrapping_offset(skipped), self.first + rows.start);
        Self { base, first, len: rows.end - rows.start, ..self }
    }

    /// # Safety
    ///
    /// `spacing` is null or alive.
    pub(crate) unsafe fn elements(&self) -> usize {
        match self.width {
            _ if self.spacing.is_null() => self.len.saturating_mul(self.width),
            // SAFETY: each index is in range. A length does not depend on the type.
            0 => (0..self.len)
                .map(|index| unsafe { self.row::<()>(index) }.len())
                .fold(0, usize::saturating_add),
            width => self.len.saturating_mul(width),
        }
    }

    /// The bytes of one row, whose elements take `size`.
    ///
    /// # Safety
    ///
    /// As for [`Self::row`].
    pub(crate) unsafe fn row_bytes(&self, index: usize, size: usize) -> *mut [u8] {
        // SAFETY: as the caller promises. Only offsets depend on the type, and those count elements.
        let row = unsafe { self.row::<u8>(index) };
        let skipped =
            if self.offsets.is_null() { 0 } else { (row.addr() - self.base.addr()) * (size - 1) };
        std::ptr::slice_from_raw_parts_mut(row.cast::<u8>().wrapping_add(skipped), row.len() * size)
    }

    /// # Safety
    ///
    /// `index` is below `len`, and `spacing` is null or alive.
    #[inline(always)]
    pub(crate) unsafe fn row<T>(&self, index: usize) -> *mut [T] {
        // SAFETY: a spacing is alive and has an entry for each row, as the verifier or `RowsBuf`
        // saw to. No row is at address zero.
        unsafe {
            let (start, len) = match self.spacing.as_ref() {
                None => (self.base.wrapping_offset(index as isize * self.stride), self.width),
                Some(_) if !self.offsets.is_null() => {
                    let [start, end] =
                        self.offsets.add(self.first + index).cast::<[u32; 2]>().read();
                    (self.base.cast::<T>().add(start as usize).cast(), (end - start) as usize)
                }
                Some(spacing) => {
                    let mut len = self.width;
                    (
                        spaced_row(
                            spacing,
                            self.base,
                            &mut len,
                            self.stride as usize,
                            self.first + index,
                        ),
                        len,
                    )
                }
            };
            std::ptr::slice_from_raw_parts_mut(NonNull::new_unchecked(start).as_ptr().cast(), len)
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

/// A row's start. `width` becomes its length: LLVM would not inline an iterator that calls a function which returns
/// a pair into one with more target features. It is out of line, so that loops over other rows stay small.
///
/// # Safety
///
/// `base` points to what [`RawRows::base`] says, which is alive.
#[cold]
#[inline(never)]
unsafe fn spaced_row(
    spacing: &Spacing,
    base: *mut u8,
    width: &mut usize,
    size: usize,
    row: usize,
) -> *mut u8 {
    match spacing {
        Spacing::Nested(loops) => base.wrapping_offset(offset_of_turn(loops.iter().copied(), row)),
        Spacing::Offsets(_) => unreachable!("such rows are found in line"),
        Spacing::Table(rows) => {
            let Row { variable, offset, len } = rows[row];
            // SAFETY: as the caller promises.
            let Base(start) = unsafe { base.cast::<Base>().add(variable.index()).read() };
            *width = len;
            start.wrapping_add(offset)
        }
        Spacing::Parts(starts) => {
            // SAFETY: as the caller promises.
            let bases = unsafe { &*base.cast::<Bases<'_>>() };
            bases.of_slab(starts.element(row), *width, size)
        }
    }
}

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

// SAFETY: `Rows<T>` stands for its elements just as `[T]` does, and its spacing is only read.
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
        let RawRows { base, len, width, stride, spacing, .. } = self.raw;
        let dense = spacing.is_null() && stride == (width * size_of::<T>()) as isize;
        dense.then(|| std::ptr::slice_from_raw_parts_mut(base.cast(), len * width))
    }

    /// The rows, in order.
    #[inline(always)]
    pub fn iter(&self) -> RowsIter<'_, T> {
        RowsIter { raw: self.raw, indices: 0..self.len(), rows: PhantomData }
    }

    /// The rows, in order.
    #[inline(always)]
    pub fn iter_mut(&mut self) -> RowsIterMut<'_, T> {
        RowsIterMut { raw: self.raw, indices: 0..self.len(), rows: PhantomData }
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
            raw: RawRows,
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
    /// Points into the three vectors, which are never touched again.
    raw: RawRows,
    _values: Vec<T>,
    _bases: Vec<Base>,
    _spacing: Vec<Spacing>,
}

// SAFETY: it owns its elements just as a `Vec<T>` does.
unsafe impl<T: Send> Send for RowsBuf<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for RowsBuf<T> {}

impl<T: Element, R: AsRef<[T]>> FromIterator<R> for RowsBuf<T> {
    fn from_iter<I: IntoIterator<Item = R>>(rows: I) -> Self {
        let (mut values, mut table) = (Vec::new(), Vec::new());
        for row in rows {
            let row = row.as_ref();
            let offset = size_of_val(values.as_slice());
            table.push(Row { variable: VariableId::new(0), offset, len: row.len() });
            values.extend_from_slice(row);
        }
        let (len, spacing) = (table.len(), vec![Spacing::Table(table)]);
        let mut bases = vec![Base(values.as_mut_ptr().cast())];
        let base = bases.as_mut_ptr().cast();
        let raw = RawRows {
            base,
            len,
            width: 0,
            stride: 0,
            spacing: spacing.as_ptr(),
            offsets: std::ptr::null(),
            first: 0,
        };
        Self { raw, _values: values, _bases: bases, _spacing: spacing }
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
