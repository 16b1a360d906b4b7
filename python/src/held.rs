//! The arrays of one call, once they are known to be fit to run on. All that writes or reads their memory goes through here.

use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use tilewright::__private::ForeignArray;

use crate::array::Array;
use crate::dtype::ElementKind;

/// Memory that is aligned for any element.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "it is reached by address")] [u8; 64]);

/// One argument. Its elements are valid for as long as the array that it was made from.
pub struct Held<'a> {
    pub name: &'a str,
    /// Where the vertex finds them.
    elements: ForeignArray,
    is_written: bool,
    /// Where they really are, if they go through a buffer.
    home: Option<ForeignArray>,
    buffer: Vec<Line>,
}

impl<'a> Held<'a> {
    /// Last dimensions that make up one element are taken off the shape.
    pub fn of(
        name: &'a str,
        array: &'a Array,
        kind: &ElementKind,
        is_written: bool,
    ) -> PyResult<Self> {
        let refused = |problem: String| Err(PyValueError::new_err(format!("`{name}` {problem}")));
        assert!(array.dtype == kind.dtype && array.elements.size == kind.dtype.0.element_size());
        if is_written && !array.is_writable {
            return refused("is written, but is read-only".into());
        }
        let mut elements = array.elements.clone();
        if !elements.shape.ends_with(&kind.inner) {
            return refused(format!(
                "has the shape {:?}, which does not end with {:?}",
                elements.shape, kind.inner
            ));
        }
        let rank = elements.shape.len() - kind.inner.len();
        let (shape, strides) = (elements.shape.split_off(rank), elements.strides.split_off(rank));
        if !(ForeignArray { shape, strides, ..elements }).is_dense() {
            return refused(format!(
                "must be contiguous in its last dimensions, {:?}, which are one element",
                kind.inner
            ));
        }
        elements.size = kind.size;
        if is_written && elements.may_repeat() {
            return refused("is written, but its elements overlap".into());
        }
        Ok(Self { name, elements, is_written, home: None, buffer: Vec::new() })
    }

    /// An input of one element.
    pub fn number(name: &'a str, bytes: &[u8]) -> Self {
        let mut buffer = vec![Line([0; 64]); bytes.len().div_ceil(64)];
        let first = buffer.as_mut_ptr().cast::<u8>();
        // SAFETY: the buffer has room.
        unsafe { first.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        let elements =
            ForeignArray { first, size: bytes.len(), shape: Vec::new(), strides: Vec::new() };
        Self { name, elements, is_written: false, home: None, buffer }
    }

    pub fn elements(&self) -> &ForeignArray {
        &self.elements
    }

    /// Puts its dimensions in another order.
    pub fn permute(&mut self, dims: &[usize]) {
        let mut sorted = dims.to_vec();
        sorted.sort_unstable();
        assert!(self.home.is_none() && sorted.into_iter().eq(0..self.elements.shape.len()));
        let ForeignArray { shape, strides, .. } = &mut self.elements;
        (*shape, *strides) = dims.iter().map(|&dim| (shape[dim], strides[dim])).unzip();
    }

    /// Has it go through a buffer, in row-major order.
    pub fn stage(&mut self) -> PyResult<()> {
        let bytes = self.elements.count().checked_mul(self.elements.size);
        let mut buffer = Vec::new();
        let lines = bytes
            .map(|bytes| bytes.div_ceil(64))
            .filter(|&lines| buffer.try_reserve_exact(lines).is_ok());
        let lines = lines.ok_or_else(|| {
            PyMemoryError::new_err(format!("`{}` is too large to copy", self.name))
        })?;
        buffer.resize(lines, Line([0; 64]));
        assert!(self.home.is_none() && self.buffer.is_empty());
        self.home = Some(self.elements.clone());
        let mut stride = self.elements.size as isize;
        for (own, &len) in self.elements.strides.iter_mut().zip(&self.elements.shape).rev() {
            *own = stride;
            stride = stride.saturating_mul(len as isize);
        }
        self.buffer = buffer;
        self.elements.first = self.buffer.as_mut_ptr().cast();
        Ok(())
    }

    fn home(&self) -> &ForeignArray {
        self.home.as_ref().unwrap_or(&self.elements)
    }
}

/// One dense argument, while no Python code runs on this thread.
pub enum Bytes<'a> {
    Read(&'a [u8]),
    Written(&'a mut [u8]),
}

/// The arguments, of which none that is written meets another.
pub struct Apart<'a>(&'a [Held<'a>]);

impl<'a> Apart<'a> {
    pub fn elements(&self) -> impl Iterator<Item = &'a ForeignArray> + use<'a> {
        self.0.iter().map(Held::elements)
    }

    /// Panics unless all are dense.
    pub fn into_bytes(self) -> Vec<Bytes<'a>> {
        let bytes = |Held { elements, is_written, .. }: &Held<'_>| {
            assert!(elements.is_dense() && !elements.first.is_null());
            let bytes = std::ptr::slice_from_raw_parts_mut(
                elements.first,
                elements.count() * elements.size,
            );
            // SAFETY: they are the argument's own bytes, which are writable and no other's if it is written. `self` is gone.
            unsafe { if *is_written { Bytes::Written(&mut *bytes) } else { Bytes::Read(&*bytes) } }
        };
        self.0.iter().map(bytes).collect()
    }
}

/// Calls `run` without the GIL, between copying staged arguments in and out.
pub fn run_on<R: Send>(
    py: Python<'_>,
    all: &mut [Held<'_>],
    run: impl FnOnce(Apart<'_>) -> R + Send,
) -> PyResult<R> {
    for (at, one) in all.iter().enumerate() {
        for other in all[..at].iter().filter(|other| one.is_written || other.is_written) {
            if one.home().may_meet(other.home()) {
                let (a, b) = (other.name, one.name);
                return Err(PyValueError::new_err(format!(
                    "`{a}` and `{b}` overlap, and one of them is written"
                )));
            }
        }
    }
    let all = &*all;
    Ok(py.detach(|| {
        // An output is copied in too, so that what the vertex leaves alone stays as it was.
        for held in all {
            if let Some(home) = &held.home {
                // SAFETY: the buffer was made for the array's shape.
                unsafe { copy(home, &held.elements) };
            }
        }
        let outcome = run(Apart(all));
        for held in all.iter().filter(|held| held.is_written) {
            if let Some(home) = &held.home {
                // SAFETY: as above, and the array is writable.
                unsafe { copy(&held.elements, home) };
            }
        }
        outcome
    }))
}

/// # Safety
///
/// Both have one shape and size of element, and are valid and apart. `to` is writable.
unsafe fn copy(from: &ForeignArray, to: &ForeignArray) {
    unsafe fn nest(arrays: [&ForeignArray; 2], dim: usize, from: *mut u8, to: *mut u8) {
        let (size, shape) = (arrays[0].size, &arrays[0].shape);
        let strides = arrays.map(|array| array.strides.get(dim).copied().unwrap_or(size as isize));
        let len = shape.get(dim).copied().unwrap_or(1);
        // SAFETY: these are elements of the arrays.
        unsafe {
            if dim + 1 >= shape.len() && strides == [size as isize; 2] {
                return to.copy_from_nonoverlapping(from, len * size);
            }
            for at in 0..len as isize {
                let (from, to) = (from.offset(at * strides[0]), to.offset(at * strides[1]));
                match (dim + 1 == shape.len(), size) {
                    (true, 2) => to.copy_from_nonoverlapping(from, 2),
                    (true, 4) => to.copy_from_nonoverlapping(from, 4),
                    (true, 8) => to.copy_from_nonoverlapping(from, 8),
                    _ => nest(arrays, dim + 1, from, to),
                }
            }
        }
    }
    if from.count() > 0 {
        // SAFETY: as the caller promises.
        unsafe { nest([from, to], 0, from.first, to.first) }
    }
}
