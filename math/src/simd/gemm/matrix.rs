//! An operand of a product, and its packing into panels.

use std::ops::Range;

use super::narrow::{self, per_word};
use tilewright_runtime::__private::{as_bytes, as_bytes_mut, transpose_words};
use tilewright_runtime::Element;

/// A matrix that lies in a slice at any strides, for [`gemm`](super::gemm).
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T> {
    pub(super) values: &'a [T],
    pub(super) origin: usize,
    pub(super) shape: [usize; 2],
    pub(super) strides: [isize; 2],
    /// Whether `values` are panels, in which case the origin and the strides mean nothing.
    pub(super) is_packed: bool,
    /// Whether it is known to come from further away than the other operand.
    pub(super) is_cold: bool,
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
        Some(Self { values, origin, shape, strides, is_packed: false, is_cold: false })
    }
}

/// A *panel* is a cache line's worth of columns, row after row. The last is padded with zeros. Halves and bytes have panels of their own.
#[doc(hidden)]
impl<'a, T: Element> Matrix<'a, T> {
    pub const IS_NARROW: bool = size_of::<T>() < 4;
    pub const PANEL: usize = if Self::IS_NARROW { narrow::COLUMNS } else { 64 / size_of::<T>() };

    /// The elements of a panel of so many rows.
    pub fn panel_len(rows: usize) -> usize {
        rows.div_ceil(per_word::<T>()).saturating_mul(per_word::<T>() * Self::PANEL)
    }

    /// What [`Self::pack`] made of a matrix of this shape, or `None` if `values` are too few.
    pub fn packed(values: &'a [T], shape: [usize; 2]) -> Option<Self> {
        let len = shape[1].div_ceil(Self::PANEL).checked_mul(Self::panel_len(shape[0]))?;
        Some(Self {
            values: values.get(..len)?,
            origin: 0,
            shape,
            strides: [0; 2],
            is_packed: true,
            is_cold: false,
        })
    }

    /// As an `a` that is to be prefetched, and read only once.
    pub fn cold(self) -> Self {
        Self { is_cold: true, ..self }
    }

    /// Writes as many of its panels as `out` holds.
    pub fn pack(self, out: &mut [T]) {
        let [rows, columns] = self.shape;
        assert!(!self.is_packed);
        for (first, panel) in (0..columns)
            .step_by(Self::PANEL)
            .zip(out.chunks_exact_mut(Self::panel_len(rows.max(1))))
        {
            let part = self.columns(first..columns.min(first + Self::PANEL));
            if Self::IS_NARROW {
                narrow::pack_panel(part, panel);
                continue;
            }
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
            let first = 4 * self.offset(row, 0);
            transpose_words(
                as_bytes(self.values),
                first,
                4 * self.strides[1],
                as_bytes_mut(lines),
                4 * TILE,
            );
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

    pub(super) fn rows(self, rows: Range<usize>) -> Self {
        self.transposed().columns(rows).transposed()
    }

    /// For a matrix whose rows are contiguous.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &'a [T] {
        &self.values[self.offset(row, 0)..][..self.shape[1]]
    }

    /// In row-major order.
    pub(super) fn dense(values: &'a [T], shape: [usize; 2]) -> Self {
        Self::new(values, 0, shape, [shape[1] as isize, 1]).expect("there are so many values")
    }

    pub(super) fn transposed(self) -> Self {
        assert!(!self.is_packed);
        let ([rows, columns], [down, across]) = (self.shape, self.strides);
        Self { shape: [columns, rows], strides: [across, down], ..self }
    }
}
