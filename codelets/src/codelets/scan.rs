//! Prefix sums. Each block of a line sums from zero, and the sum of the blocks before it is added to that.
//!
//! Elements come in rows of `width`, with a line down each column.

use tilewright_macros::vertex;
use tilewright_math::simd::Simd;
use tilewright_runtime::{Input, Output, Piece, Rows, Scratch};

use super::CHUNK;
use crate::number::{Arithmetic, ComputeType, Number};
use crate::tuning::SCAN_BLOCK;

/// What a block works in, each as wide numbers.
struct Room<'a, W> {
    /// For each column.
    befores: &'a mut [W],
    sums: &'a mut [W],
    /// For some whole rows.
    x: &'a mut [W],
    out: &'a mut [W],
}

impl<'a, W: Arithmetic> Room<'a, W> {
    #[inline(always)]
    fn new(scratch: Scratch<'a>, width: usize) -> Self {
        let chunk = CHUNK.next_multiple_of(width);
        let (columns, rows) = scratch.pair::<W, W>(2 * width, 2 * chunk);
        let ((befores, sums), (x, out)) = (columns.split_at_mut(width), rows.split_at_mut(chunk));
        befores.fill(W::__MINUS_ZERO);
        Self { befores, sums, x, out }
    }

    /// Writes one block, if there is an `out`, and adds its last sums to `befores`.
    #[inline(always)]
    fn block<T: Number<Wide = W>>(&mut self, simd: impl Simd, x: &[T], mut out: Option<&mut [T]>) {
        self.sums.fill(W::__MINUS_ZERO);
        let chunk = self.x.len();
        for (first, x) in (0..).step_by(chunk).zip(x.chunks(chunk)) {
            let (x, wide_out) = (T::widened(simd, x, self.x), &mut self.out[..x.len()]);
            let Some(out) = out.as_deref_mut().map(|out| &mut out[first..][..x.len()]) else {
                add_rows(x, self.befores, self.sums, None);
                continue;
            };
            add_rows(x, self.befores, self.sums, Some(T::as_wide_mut(out).unwrap_or(wide_out)));
            if T::IS_HALF {
                T::narrow_slice(simd, wide_out, out);
            }
        }
        for (before, &sum) in self.befores.iter_mut().zip(&*self.sums) {
            *before = before.plus(sum);
        }
    }
}

#[inline(always)]
fn add_rows<W: Arithmetic>(x: &[W], befores: &[W], sums: &mut [W], mut out: Option<&mut [W]>) {
    if let ([kept], &[before]) = (&mut *sums, befores) {
        let mut sum = *kept;
        match out {
            Some(out) => {
                for (out, &x) in out.iter_mut().zip(x) {
                    sum = sum.plus(x);
                    *out = before.plus(sum);
                }
            }
            None => sum = x.iter().fold(sum, |sum, &x| sum.plus(x)),
        }
        *kept = sum;
        return;
    }
    let column = add_columns::<W, 16>(x, 0, befores, sums, out.as_deref_mut());
    let column = add_columns::<W, 4>(x, column, befores, sums, out.as_deref_mut());
    add_columns::<W, 1>(x, column, befores, sums, out);
}

/// Takes `N` columns at a time, with their sums in registers, from `column` on. Returns the first that is left.
#[inline(always)]
fn add_columns<W: Arithmetic, const N: usize>(
    x: &[W],
    mut column: usize,
    befores: &[W],
    sums: &mut [W],
    mut out: Option<&mut [W]>,
) -> usize {
    let width = sums.len();
    while let Some(kept) = sums[column..].first_chunk_mut::<N>() {
        let (mut running, before) = (*kept, &befores[column..][..N]);
        for row in 0..x.len() / width {
            let at = row * width + column;
            let x = &x[at..][..N];
            running = std::array::from_fn(|lane| running[lane].plus(x[lane]));
            if let Some(out) = &mut out {
                let totals: [W; N] = std::array::from_fn(|lane| before[lane].plus(running[lane]));
                out[at..][..N].copy_from_slice(&totals);
            }
        }
        *kept = running;
        column += N;
    }
    column
}

/// Each of its rows is whole lines.
#[vertex(split(x, out))]
pub(crate) fn scan_rows<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    width: usize,
    x: Input<Rows<T>>,
    out: Output<Rows<T>>,
) {
    let mut room = Room::new(scratch, width);
    for (x, out) in x.iter().zip(out) {
        room.befores.fill(T::Wide::__MINUS_ZERO);
        for (x, out) in x.chunks(SCAN_BLOCK * width).zip(out.chunks_mut(SCAN_BLOCK * width)) {
            room.block(simd, x, Some(out));
        }
    }
}

/// Each piece is a block.
#[vertex(split(x), reduce(sums = concat))]
pub(crate) fn sum_blocks<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    x: Input<[T]>,
    sums: Output<[T::Wide]>,
) {
    let mut room = Room::new(scratch, sums.len());
    room.block(simd, x, None);
    sums.copy_from_slice(room.befores);
}

/// In order, so that a line's sums never fall where its values are not negative.
#[vertex(split(sums, befores))]
pub(crate) fn sum_befores<W: ComputeType>(
    width: usize,
    sums: Input<Rows<W>>,
    befores: Output<Rows<W>>,
) {
    for (sums, befores) in sums.iter().zip(befores) {
        befores[..width].fill(W::__MINUS_ZERO);
        for at in width..befores.len() {
            befores[at] = befores[at - width].plus(sums[at - width]);
        }
    }
}

/// Each piece is a block.
#[vertex(split(x, out))]
pub(crate) fn scan_blocks<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    piece: Piece,
    width: usize,
    x: Input<[T]>,
    befores: Input<[T::Wide]>,
    out: Output<[T]>,
) {
    let mut room = Room::new(scratch, width);
    room.befores.copy_from_slice(&befores[piece.start() / SCAN_BLOCK..][..width]);
    room.block(simd, x, Some(out));
}
