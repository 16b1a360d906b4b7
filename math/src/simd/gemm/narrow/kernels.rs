//! The loops of a narrow product.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase};
use tilewright_runtime::__private::{as_bytes, as_elements, prefetch_line};
use tilewright_runtime::Element;

use super::super::Matrix;
use super::super::kernels::{ROWS, most_vectors};
use super::steps::{Step, load};
use super::{COLUMNS, Line};

/// How far ahead dot products prefetch.
const AHEAD_BYTES: usize = 8 << 10;
/// So few rows go through a panel as fast as it can be read.
const STREAMING_ROWS: usize = 2;

/// Bytes that the next call will need, and how far a kernel moves through them with each word.
#[derive(Clone, Copy)]
pub struct Ahead {
    pub start: *const u8,
    pub stride: usize,
}

impl Ahead {
    /// For so many `rows` of `a`, on a panel. The `next` call will need these bytes, if that is known.
    pub fn of(panel: &[Line], next: Option<*const u8>, rows: usize) -> Self {
        let (own, line) = (panel.as_ptr().cast::<u8>(), size_of::<Line>());
        match next {
            None => Self { start: own, stride: 0 },
            // A whole block ahead would be a second stream, and pass through the first cache twice.
            Some(next) if rows <= STREAMING_ROWS && next == panel.as_ptr_range().end.cast() => {
                Self { start: own.wrapping_add(AHEAD_BYTES / 2), stride: line }
            }
            Some(next) => Self { start: next, stride: line.div_ceil(rows.div_ceil(ROWS).max(2)) },
        }
    }
}

/// Adds some `words` of each row of `a`, times those of a panel, to that row's `sums`.
#[inline(always)]
pub fn with_panel<S: Simd, P: Step>(
    simd: S,
    a: Matrix<'_, P::A>,
    words: Range<usize>,
    panel: &[Line],
    sums: &mut [[u32; COLUMNS]],
    mut ahead: Ahead,
) {
    let row = |row: usize| &as_elements::<P::Word>(as_bytes(a.row(row)))[words.clone()];
    let mut first = 0;
    while first < sums.len() {
        let (row, sums) = (|at| row(first + at), &mut sums[first..]);
        first += match sums.len() {
            ROWS.. => tiles::<S, P, ROWS>(simd, std::array::from_fn(row), panel, sums, ahead),
            4.. => tiles::<S, P, 4>(simd, std::array::from_fn(row), panel, sums, ahead),
            2.. => tiles::<S, P, 2>(simd, std::array::from_fn(row), panel, sums, ahead),
            _ => tiles::<S, P, 1>(simd, std::array::from_fn(row), panel, sums, ahead),
        };
        ahead.start = ahead.start.wrapping_add(ahead.stride * panel.len());
    }
}

/// Returns `R`.
#[inline(always)]
fn tiles<S: Simd, P: Step, const R: usize>(
    simd: S,
    a: [&[P::Word]; R],
    panel: &[Line],
    sums: &mut [[u32; COLUMNS]],
    ahead: Ahead,
) -> usize {
    let sums = sums.first_chunk_mut().expect("there are so many rows");
    for first in (0..COLUMNS).step_by(most_vectors::<S>() * S::u32s::LEN) {
        if most_vectors::<S>() == 4 {
            in_registers::<S, P, R, 4>(simd, a, panel, sums, first, ahead);
        } else {
            in_registers::<S, P, R, 2>(simd, a, panel, sums, first, ahead);
        }
    }
    R
}

/// `V` vectors of columns, from the `first`.
#[inline(always)]
fn in_registers<S: Simd, P: Step, const R: usize, const V: usize>(
    simd: S,
    a: [&[P::Word]; R],
    panel: &[Line],
    out: &mut [[u32; COLUMNS]; R],
    first: usize,
    mut ahead: Ahead,
) {
    let (unit, lanes) = (P::unit(simd), S::u32s::LEN);
    assert!(first <= COLUMNS - V * lanes && a.iter().all(|row| row.len() == panel.len()));
    let mut sums = [[S::u32s::splat(simd, 0); V]; R];
    for row in 0..R {
        for vector in 0..V {
            sums[row][vector] =
                S::u32s::from_slice(simd, &out[row][first + vector * lanes..][..lanes]);
        }
    }
    for (at, line) in panel.iter().enumerate() {
        let requests = if R <= STREAMING_ROWS { 4 } else { 2 };
        for request in 0..requests {
            prefetch_line(ahead.start.wrapping_add(request * ahead.stride / requests));
        }
        ahead.start = ahead.start.wrapping_add(ahead.stride);
        for pass in 0..P::PASSES {
            let mut b = sums[0];
            for vector in 0..V {
                b[vector] =
                    P::unpack(simd, load(simd, &line[4 * (first + vector * lanes)..]), pass);
            }
            for row in 0..R {
                // SAFETY: each row is as long as the panel.
                let a = P::splat(simd, unsafe { *a[row].get_unchecked(at) }, pass);
                for vector in 0..V {
                    sums[row][vector] = P::add(unit, sums[row][vector], a, b[vector]);
                }
            }
        }
    }
    for row in 0..R {
        for vector in 0..V {
            sums[row][vector].store_slice(&mut out[row][first + vector * lanes..][..lanes]);
        }
    }
}

/// For a `b` with contiguous columns, which is read once and in order, as memory serves it best. `sums` is the whole product.
#[inline(always)]
pub fn dots<S: Simd, P: Step>(simd: S, a: Matrix<'_, P::A>, b: Matrix<'_, P::B>, sums: &mut [u32]) {
    let (b, unit, len) = (b.transposed(), P::unit(simd), S::u8s::LEN / size_of::<P::B>());
    let [n, k] = b.shape;
    let starts: [u32; super::DOT_ROWS] =
        std::array::from_fn(|row| P::start(a.row(row.min(a.shape[0] - 1))));
    let lead = AHEAD_BYTES.div_ceil(k * size_of::<P::B>()) as isize;
    for at in 0..n {
        let column = &b.row(at)[..k];
        let ahead = column.as_ptr().wrapping_offset(lead.wrapping_mul(b.strides[0]));
        for row in 0..a.shape[0] {
            let (a, mut chains) = (&a.row(row)[..k], [S::u32s::splat(simd, 0); 2]);
            let pairs = a.chunks_exact(2 * len).zip(column.chunks_exact(2 * len));
            for (pair, (a, column)) in pairs.enumerate() {
                for chain in 0..2 {
                    prefetch_line(ahead.wrapping_add((2 * pair + chain) * len));
                    chains[chain] = P::dot(
                        simd,
                        unit,
                        chains[chain],
                        &a[chain * len..],
                        &column[chain * len..],
                    );
                }
            }
            let mut done = k / (2 * len) * 2 * len;
            if k - done >= len {
                prefetch_line(ahead.wrapping_add(done));
                chains[0] = P::dot(simd, unit, chains[0], &a[done..], &column[done..]);
                done += len;
            }
            if done < k {
                chains[1] =
                    P::dot(simd, unit, chains[1], &padded(&a[done..]), &padded(&column[done..]));
            }
            sums[row * n + at] = P::total::<S>(chains).wrapping_add(starts[row]);
        }
    }
}

#[inline(always)]
fn padded<T: Element>(tail: &[T]) -> [T; 64] {
    let mut padded = [T::zeroed(); 64];
    padded[..tail.len()].copy_from_slice(tail);
    padded
}
