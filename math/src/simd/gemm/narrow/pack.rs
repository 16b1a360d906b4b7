//! Packing a narrow `b` into panels. A panel has a line of 64 words for each word of its depth, and is padded with zeros.

use tilewright_runtime::__private::{as_bytes, as_bytes_mut, prefetch_bytes, transpose_words};
use tilewright_runtime::Element;

use super::super::Matrix;
use super::{COLUMNS, per_word};

/// `b` has the columns of at most one panel.
pub fn pack_panel<T: Element>(b: Matrix<'_, T>, panel: &mut [T]) {
    let ([rows, columns], group) = (b.shape, per_word::<T>());
    let done = match b.strides {
        _ if columns < COLUMNS => 0,
        [_, 1] => interleave(b, panel),
        [1, _] => transpose(b, panel),
        _ => 0,
    };
    panel[done * COLUMNS..].fill(T::zeroed());
    for column in 0..columns {
        for row in done..rows {
            panel[(row / group * COLUMNS + column) * group + row % group] =
                b.values[b.offset(row, column)];
        }
    }
}

/// Returns the rows that it did.
fn interleave<T: Element>(b: Matrix<'_, T>, panel: &mut [T]) -> usize {
    let group = per_word::<T>();
    for (word, line) in panel.chunks_exact_mut(group * COLUMNS).take(b.shape[0] / group).enumerate()
    {
        let row = |at: usize| -> &[T; COLUMNS] {
            let row = b.row(word * group + at).first_chunk().expect("it is a whole panel");
            // No hardware follows such short runs. The block below is packed next.
            let below =
                row.as_ptr().wrapping_offset(b.strides[0].wrapping_mul(b.shape[0] as isize));
            prefetch_bytes(below.cast(), size_of_val(row));
            row
        };
        let line = as_bytes_mut(line).as_chunks_mut().0;
        if group == 2 {
            join([row(0), row(1)], line);
        } else {
            join([row(0), row(1), row(2), row(3)], line);
        }
    }
    b.shape[0] / group * group
}

/// Shifts vectorise where moving single elements would not.
#[inline(always)]
fn join<T: Element, const N: usize>(rows: [&[T; COLUMNS]; N], line: &mut [[u8; 4]]) {
    for (column, word) in line[..COLUMNS].iter_mut().enumerate() {
        let mut bits = 0;
        for (at, row) in rows.iter().enumerate() {
            let mut bytes = [0; 4];
            bytes[..size_of::<T>()].copy_from_slice(as_bytes(&row[column..=column]));
            bits |= u32::from_le_bytes(bytes) << (32 / N * at);
        }
        *word = bits.to_le_bytes();
    }
}

/// Returns the rows that it did.
fn transpose<T: Element>(b: Matrix<'_, T>, panel: &mut [T]) -> usize {
    const TILE: usize = 16;
    let (rows, pitch) = (TILE * per_word::<T>(), b.strides[1] * size_of::<T>() as isize);
    let (from, to) = (as_bytes(b.values), as_bytes_mut(panel));
    for column in (0..COLUMNS).step_by(TILE) {
        for tile in 0..b.shape[0] / rows {
            let to = &mut to[4 * (tile * TILE * COLUMNS + column)..];
            transpose_words(
                from,
                b.offset(tile * rows, column) * size_of::<T>(),
                pitch,
                to,
                4 * COLUMNS,
            );
        }
    }
    b.shape[0] / rows * rows
}
