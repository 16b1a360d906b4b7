//! Lane-wise maps over slices of any length.

use fearless_simd::{Simd, SimdBase};

use super::Float;
use super::float::MOST_LANES;
use tilewright_runtime::__private::{AHEAD, LINE, prefetch_line};

/// Vectors between one round of prefetches and the next.
const UNROLL: usize = 4;

/// `out[i] = f(x[i])`, a vector at a time. `f` must treat each lane on its own: it may see an
/// element twice, and lanes of padding.
///
/// # Panics
///
/// If the lengths differ.
#[inline(always)]
#[track_caller]
pub fn map<S: Simd, A: Float, R: Float>(
    simd: S,
    x: &[A],
    out: &mut [R],
    f: impl Fn(S::f32s) -> S::f32s,
) {
    assert!(x.len() == out.len(), "cannot map {} elements to {}", x.len(), out.len());
    lanewise(
        simd,
        x,
        (),
        out,
        #[inline(always)]
        |x, _, _| f(x),
    );
}

/// `x[i] = f(x[i])`, as [`map`].
#[inline(always)]
pub fn map_in_place<S: Simd, A: Float>(simd: S, x: &mut [A], f: impl Fn(S::f32s) -> S::f32s) {
    lanewise(
        simd,
        (),
        (),
        x,
        #[inline(always)]
        |_, _, x| f(x),
    );
}

/// `out[i] = f(x[i], y[i])`, as [`map`].
#[inline(always)]
#[track_caller]
pub fn zip_map<S: Simd, A: Float, B: Float, R: Float>(
    simd: S,
    x: &[A],
    y: &[B],
    out: &mut [R],
    f: impl Fn(S::f32s, S::f32s) -> S::f32s,
) {
    let lens = [x.len(), y.len(), out.len()];
    assert!(
        lens == [out.len(); 3],
        "cannot map {} and {} elements to {}",
        lens[0],
        lens[1],
        lens[2]
    );
    lanewise(
        simd,
        x,
        y,
        out,
        #[inline(always)]
        |x, y, _| f(x, y),
    );
}

/// `x[i] = f(x[i], y[i])`, as [`map`].
#[inline(always)]
#[track_caller]
pub fn zip_map_in_place<S: Simd, A: Float, B: Float>(
    simd: S,
    x: &mut [A],
    y: &[B],
    f: impl Fn(S::f32s, S::f32s) -> S::f32s,
) {
    assert!(x.len() == y.len(), "cannot map {} and {} elements together", x.len(), y.len());
    lanewise(
        simd,
        y,
        (),
        x,
        #[inline(always)]
        |y, _, x| f(x, y),
    );
}

/// A slice to read vectors from, or `()` for an operand that the map does not have.
trait Source: Copy {
    /// # Safety
    ///
    /// A whole vector from `at` is within the slice.
    unsafe fn vector<S: Simd>(self, simd: S, at: usize) -> S::f32s;

    /// The whole slice, which is shorter than a vector, as its two [`ends`] and then zeros.
    fn padded<S: Simd>(self, simd: S) -> S::f32s;

    /// Fetches what lies well beyond `len` elements from `at`.
    #[inline(always)]
    fn prefetch(self, _at: usize, _len: usize) {}
}

impl Source for () {
    #[inline(always)]
    unsafe fn vector<S: Simd>(self, simd: S, _: usize) -> S::f32s {
        self.padded(simd)
    }

    #[inline(always)]
    fn padded<S: Simd>(self, simd: S) -> S::f32s {
        S::f32s::splat(simd, 0.0)
    }
}

impl<T: Float> Source for &[T] {
    #[inline(always)]
    unsafe fn vector<S: Simd>(self, simd: S, at: usize) -> S::f32s {
        // SAFETY: the caller promises that this is in range.
        T::load(simd, unsafe { self.get_unchecked(at..at + S::f32s::LEN) })
    }

    #[inline(always)]
    fn padded<S: Simd>(self, simd: S) -> S::f32s {
        let mut vector = S::f32s::splat(simd, 0.0);
        ends::<S>(
            self.len(),
            #[inline(always)]
            |part, last| {
                let mut lanes = [T::zeroed(); MOST_LANES];
                lanes[..part].copy_from_slice(&self[..part]);
                lanes[part..2 * part].copy_from_slice(&self[last..][..part]);
                vector = T::load(simd, &lanes);
            },
        );
        vector
    }

    #[inline(always)]
    fn prefetch(self, at: usize, len: usize) {
        for line in 0..(len * size_of::<T>()).div_ceil(LINE) {
            prefetch_line(self.as_ptr().wrapping_add(at).wrapping_byte_add(AHEAD + line * LINE));
        }
    }
}

/// Covers a slice that is shorter than a vector with its first and its last `part` elements, and
/// calls `visit(part, where the last begin)`. Each `part` is a constant, so that copying one stays
/// in registers.
#[inline(always)]
fn ends<S: Simd>(len: usize, mut visit: impl FnMut(usize, usize)) {
    match len {
        8.. if S::f32s::LEN > 8 => visit(8, len - 8),
        4.. if S::f32s::LEN > 4 => visit(4, len - 4),
        2.. => visit(2, len - 2),
        1 => visit(1, 0),
        0 => {}
    }
}

/// `out = f(x, y, out)`. The callers have checked that the lengths are equal.
#[inline(always)]
fn lanewise<S: Simd, R: Float>(
    simd: S,
    x: impl Source,
    y: impl Source,
    out: &mut [R],
    f: impl Fn(S::f32s, S::f32s, S::f32s) -> S::f32s,
) {
    let lanes = S::f32s::LEN;
    let Some(last) = out.len().checked_sub(lanes) else {
        let mut result = [R::zeroed(); MOST_LANES];
        R::store(simd, f(x.padded(simd), y.padded(simd), out.padded(simd)), &mut result);
        return ends::<S>(
            out.len(),
            #[inline(always)]
            |part, last| {
                out[..part].copy_from_slice(&result[..part]);
                out[last..][..part].copy_from_slice(&result[part..2 * part]);
            },
        );
    };
    // The last vector may overlap the one before, so it is computed before anything is stored.
    // SAFETY: `last + lanes` is the length of every slice.
    let tail = unsafe { f(x.vector(simd, last), y.vector(simd, last), out.vector(simd, last)) };
    let vectors = last.div_ceil(lanes);
    for first in (0..vectors / UNROLL).map(|round| round * UNROLL) {
        x.prefetch(first * lanes, UNROLL * lanes);
        y.prefetch(first * lanes, UNROLL * lanes);
        for vector in 0..UNROLL {
            // SAFETY: the vector is below `vectors`, so it begins below `last`.
            unsafe { step(simd, (x, y), out, (first + vector) * lanes, &f) };
        }
    }
    for vector in (vectors / UNROLL * UNROLL..vectors).take(UNROLL - 1) {
        // SAFETY: as above.
        unsafe { step(simd, (x, y), out, vector * lanes, &f) };
    }
    R::store(simd, tail, &mut out[last..]);
}

/// # Safety
///
/// A whole vector from `at` is within every slice.
#[inline(always)]
unsafe fn step<S: Simd, R: Float>(
    simd: S,
    (x, y): (impl Source, impl Source),
    out: &mut [R],
    at: usize,
    f: &impl Fn(S::f32s, S::f32s, S::f32s) -> S::f32s,
) {
    // SAFETY: as the caller promises.
    unsafe {
        let result = f(x.vector(simd, at), y.vector(simd, at), out.vector(simd, at));
        R::store(simd, result, out.get_unchecked_mut(at..at + S::f32s::LEN));
    }
}
