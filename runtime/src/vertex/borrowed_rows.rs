//! Rows that lie in a slice of the caller's.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::{RawRows, Rows};
use crate::base::{Element, Result, ensure};
use crate::view::check_offsets;

/// A slice seen as [`Rows`], for a `par_` function or a direct call.
///
/// ```
/// # use tilewright_runtime::*;
/// let values = [0, 1, 2, 3, 4, 5];
/// assert_eq!(RowsRef::new(&values, [2, 3])?[1], [3, 4, 5]);
/// assert_eq!(RowsRef::strided(&values[1..], [2, 2], 3)?[1], [4, 5]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct RowsRef<'a, T> {
    raw: RawRows,
    values: PhantomData<&'a [T]>,
}

/// A mutable slice seen as [`Rows`]. See [`RowsRef`].
pub struct RowsMut<'a, T> {
    raw: RawRows,
    values: PhantomData<&'a mut [T]>,
}

fn check_exact(len: usize, [rows, width]: [usize; 2]) -> Result<()> {
    ensure!(rows.checked_mul(width) == Some(len), "{len} elements are not {rows} rows of {width}");
    Ok(())
}

/// Returns the stride to use, which is zero where it is never taken.
fn check_fit(len: usize, [rows, width]: [usize; 2], stride: usize) -> Result<usize> {
    let stride = if rows > 1 && width > 0 { stride } else { 0 };
    let end =
        rows.checked_sub(1).map_or(Some(0), |last| last.checked_mul(stride)?.checked_add(width));
    ensure!(
        end.is_some_and(|end| end <= len),
        "{rows} rows of {width} that begin {stride} apart do not fit in {len} elements"
    );
    Ok(if rows == 1 { width } else { stride })
}

impl<'a, T: Element> RowsRef<'a, T> {
    /// All of `values` as `shape[0]` rows of `shape[1]` elements, end to end.
    pub fn new(values: &'a [T], shape: [usize; 2]) -> Result<Self> {
        check_exact(values.len(), shape).and_then(|()| Self::strided(values, shape, shape[1]))
    }

    /// `shape[0]` rows of `shape[1]` elements that begin `stride` elements apart. They may overlap.
    pub fn strided(values: &'a [T], shape: [usize; 2], stride: usize) -> Result<Self> {
        let stride = check_fit(values.len(), shape, stride)?;
        Ok(Self { raw: RawRows::even(values.as_ptr(), shape, stride), values: PhantomData })
    }

    /// Row `k` is `values[offsets[k]..offsets[k + 1]]`, as in a sparse matrix. It checks every offset.
    pub fn ragged(values: &'a [T], offsets: &'a [u32]) -> Result<Self> {
        check_offsets(offsets, values.len())?;
        Ok(Self { raw: RawRows::ragged(values.as_ptr(), offsets), values: PhantomData })
    }
}

impl<'a, T: Element> RowsMut<'a, T> {
    /// As [`RowsRef::ragged`].
    pub fn ragged(values: &'a mut [T], offsets: &'a [u32]) -> Result<Self> {
        check_offsets(offsets, values.len())?;
        Ok(Self { raw: RawRows::ragged(values.as_mut_ptr(), offsets), values: PhantomData })
    }

    /// As [`RowsRef::new`].
    pub fn new(values: &'a mut [T], shape: [usize; 2]) -> Result<Self> {
        check_exact(values.len(), shape)?;
        Self::strided(values, shape, shape[1])
    }

    /// As [`RowsRef::strided`], but the rows must not overlap.
    pub fn strided(values: &'a mut [T], shape: [usize; 2], stride: usize) -> Result<Self> {
        let [rows, width] = shape;
        ensure!(
            rows < 2 || stride >= width,
            "rows of {width} that begin {stride} apart overlap, so they cannot be written"
        );
        let stride = check_fit(values.len(), shape, stride)?;
        Ok(Self { raw: RawRows::even(values.as_mut_ptr(), shape, stride), values: PhantomData })
    }
}

macro_rules! borrowed {
    ($($name:ident: $slice:ty),*) => {$(
        impl<T> Deref for $name<'_, T> {
            type Target = Rows<T>;

            fn deref(&self) -> &Rows<T> {
                // SAFETY: the rows lie in the slice, which `&self` keeps alive and unwritten.
                unsafe { self.raw.as_rows() }
            }
        }

        // SAFETY: it is a borrow of the slice, and nothing more.
        unsafe impl<'a, T> Send for $name<'a, T> where $slice: Send {}
        // SAFETY: `&self` only reads the slice.
        unsafe impl<T: Sync> Sync for $name<'_, T> {}

        impl<T: fmt::Debug> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                Rows::fmt(self, f)
            }
        }
    )*};
}
borrowed!(RowsRef: &'a [T], RowsMut: &'a mut [T]);

impl<T> DerefMut for RowsMut<'_, T> {
    fn deref_mut(&mut self) -> &mut Rows<T> {
        // SAFETY: the rows are disjoint parts of the slice, and `&mut self` is the only way there.
        unsafe { self.raw.as_rows_mut() }
    }
}
