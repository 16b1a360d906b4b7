//! Prefix sums. Each block of a row sums from zero, and the sum of the blocks before it is added to that.

use tilewright_macros::vertex;
use tilewright_math::simd::Simd;
use tilewright_runtime::{Element, Input, Output, Piece, Rows, Scratch};

use super::CHUNK;
use crate::number::{Arithmetic, ComputeType, Number};
use crate::tuning::SCAN_BLOCK;

/// Writes one block, if there is an `out`, and returns its last sum.
#[inline(always)]
fn block<T: Number>(
    simd: impl Simd,
    scratch: Scratch<'_>,
    x: &[T],
    before: T::Wide,
    mut out: Option<&mut [T]>,
) -> T::Wide {
    let ((wide, sums), mut sum) =
        (scratch.pair::<T::Wide, T::Wide>(CHUNK, CHUNK), T::Wide::zeroed());
    for (first, x) in (0..).step_by(CHUNK).zip(x.chunks(CHUNK)) {
        let (x, sums) = (T::widened(simd, x, wide), &mut sums[..x.len()]);
        let Some(out) = out.as_deref_mut().map(|out| &mut out[first..][..x.len()]) else {
            sum = x.iter().fold(sum, |sum, &x| sum.plus(x));
            continue;
        };
        for (out, &x) in T::as_wide_mut(out).unwrap_or(sums).iter_mut().zip(x) {
            sum = sum.plus(x);
            *out = before.plus(sum);
        }
        if T::IS_HALF {
            T::narrow_slice(simd, sums, out);
        }
    }
    before.plus(sum)
}

#[vertex(split(x, out))]
pub(crate) fn scan_rows<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    x: Input<Rows<T>>,
    out: Output<Rows<T>>,
) {
    for (x, out) in x.iter().zip(out) {
        let mut before = Element::zeroed();
        for (x, out) in x.chunks(SCAN_BLOCK).zip(out.chunks_mut(SCAN_BLOCK)) {
            before = block(simd, scratch, x, before, Some(out));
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
    sums[0] = block(simd, scratch, x, Element::zeroed(), None);
}

/// In order, so that a row's sums never fall where its values are not negative.
#[vertex(split(sums, befores))]
pub(crate) fn sum_befores<W: ComputeType>(sums: Input<Rows<W>>, befores: Output<Rows<W>>) {
    for (sums, befores) in sums.iter().zip(befores) {
        sums.iter().zip(befores).fold(W::zeroed(), |total, (&sum, before)| {
            *before = total;
            total.plus(sum)
        });
    }
}

/// Each piece is a block.
#[vertex(split(x, out))]
pub(crate) fn scan_blocks<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    piece: Piece,
    x: Input<[T]>,
    befores: Input<[T::Wide]>,
    out: Output<[T]>,
) {
    block(simd, scratch, x, befores[piece.start() / SCAN_BLOCK], Some(out));
}
