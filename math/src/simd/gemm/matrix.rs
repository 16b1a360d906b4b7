//! An operand of a product, and its packing into panels.

use std::ops::Range;

use super::Gemm;
use tilewright_runtime::__private::transpose;
use tilewright_runtime::__private::{as_bytes, as_bytes_mut};

/// A matrix that lies in a slice at any strides, for [`gemm`](super::gemm).
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T> {
    pub(super) values: &'a [T],
    pub(super) origin: usize,
    pub(super) shape: [usize; 2],
    pub(super) strides: [isize; 2],
    /// Whether `values` are panels, in which case the origin and the strides mean nothing.
    pub(super) is_packed: bool,
}

impl<'a, T> Matrix<'a, T> {
    /// The matrix whose element `(i, j)` is `values[origin + i * strides[0] + j * strides[1]]`, or
    /// `None` if one of those is outside `values`.
    pub fn new(
        values: &'a [T],
        origin: usize,
        shape: [usize; 2],
        strides: [isize; 2],
    ) -> Option<Self> {
        if !shape.contains(&0) {
            let (mut lowest, mut highest) = (origin, origin);
            for (len, stride) in shape.into_iter().zip(strides) {
                let reach = (len - 1).checked_mul(stride.unsigned_abs())?;
                match stride < 0 {
                    true => lowest = lowest.checked_sub(reach)?,
                    false => highest = highest.checked_add(reach)?,
                }
            }
            values.get(highest)?;
        }
        // A stride that is never taken may be anything, and so must not reach the kernel.
        let strides = [0, 1].map(|dim| if shape[dim] > 1 { strides[dim] } else { 1 });
        Some(Self { values, origin, shape, strides, is_packed: false })
    }
}

/// A *panel* is a cache line's worth of columns, row after row. The last is padded with zeros.
#[doc(hidden)]
impl<'a, T: Gemm> Matrix<'a, T> {
    pub const PANEL: usize = 64 / size_of::<T>();

    /// What [`Self::pack`] made of a matrix of this shape, or `None` if `values` are too few.
    pub fn packed(values: &'a [T], shape: [usize; 2]) -> Option<Self> {
        let len = shape[1].checked_next_multiple_of(Self::PANEL)?.checked_mul(shape[0])?;
        Some(Self {
            values: values.get(..len)?,
            origin: 0,
            shape,
            strides: [0; 2],
            is_packed: true,
        })
    }

    /// Writes as many of its panels as `out` holds.
    pub fn pack(self, out: &mut [T]) {
        let [rows, columns] = self.shape;
        assert!(!self.is_packed);
        for (first, panel) in
            (0..columns).step_by(Self::PANEL).zip(out.chunks_exact_mut(rows.max(1) * Self::PANEL))
        {
            let part = self.columns(first..columns.min(first + Self::PANEL));
            let done = if part.shape[1] == Self::PANEL { part.pack_quickly(panel) } else { 0 };
            for (row, line) in panel.chunks_exact_mut(Self::PANEL).enumerate().take(rows).skip(done)
            {
                line.fill(T::zeroed());
                (0..part.shape[1])
                    .for_each(|column| line[column] = part.values[part.offset(row, column)]);
            }
        }
    }

    /// For one whole panel. Returns the rows that it did.
    fn pack_quickly(self, panel: &mut [T]) -> usize {
        const TILE: usize = 16;
        if self.strides[1] == 1 {
            for (row, line) in panel.chunks_exact_mut(Self::PANEL).enumerate() {
                line.copy_from_slice(&self.values[self.offset(row, 0)..][..Self::PANEL]);
            }
            return self.shape[0];
        } else if self.strides[0] != 1 || Self::PANEL != TILE {
            return 0;
        }
        for (row, lines) in (0..).step_by(TILE).zip(panel.chunks_exact_mut(TILE * TILE)) {
            let mut tile = [[[0; 4]; TILE]; TILE];
            for (column, line) in tile.iter_mut().enumerate() {
                line.as_flattened_mut()
                    .copy_from_slice(as_bytes(&self.values[self.offset(row, column)..][..TILE]));
            }
            as_bytes_mut(lines).copy_from_slice(transpose(&tile).as_flattened().as_flattened());
        }
        self.shape[0] / TILE * TILE
    }

    #[inline(always)]
    pub(super) fn offset(&self, row: usize, column: usize) -> usize {
        self.origin
            .wrapping_add_signed(row as isize * self.strides[0] + column as isize * self.strides[1])
    }

    /// Some of the columns of a matrix that is not packed.
    pub(super) fn columns(self, columns: Range<usize>) -> Self {
        assert!(!self.is_packed && columns.start <= columns.end && columns.end <= self.shape[1]);
        Self {
            origin: self.offset(0, columns.start),
            shape: [self.shape[0], columns.len()],
            ..self
        }
    }

    pub(super) fn transposed(self) -> Self {
        assert!(!self.is_packed);
        let ([rows, columns], [down, across]) = (self.shape, self.strides);
        Self { shape: [columns, rows], strides: [across, down], ..self }
    }
}
