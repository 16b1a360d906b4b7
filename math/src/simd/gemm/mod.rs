//! A safe matrix product.
//!
//! `a` is read where it lies, an element at a time, and multiplies vectors of `b`. Those come from packed
//! panels, unless `a` has too few rows to pay for packing.

/// As `fearless_simd::dispatch!`, but with no copy for a level that is not a [`SimdLevel`](super::level::SimdLevel).
macro_rules! dispatch {
    ($level:expr, $simd:ident => $kernel:expr) => {
        match $level {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx512($simd) => $simd.vectorize(
                #[inline(always)]
                || $kernel,
            ),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx2($simd) => $simd.vectorize(
                #[inline(always)]
                || $kernel,
            ),
            _ => {
                let $simd = baseline();
                $simd.vectorize(
                    #[inline(always)]
                    || $kernel,
                )
            }
        }
    };
}

mod buffer;
mod kernels;
mod matrix;
mod narrow;
mod types;

use std::ops::{Add, Mul};

use fearless_simd::{Level, Simd, SimdFloat, SimdFloatElement};
pub use matrix::Matrix;
pub use types::{Gemm, GemmMixed};

use self::buffer::Buffer;
use crate::simd::baseline;
use tilewright_runtime::__private::chunks;
use tilewright_runtime::Element;

/// Up to so many rows, columns that are contiguous are taken as dot products.
const DOT_ROWS: usize = 4;
/// Up to so many, rows of `b` that are contiguous are read where they lie.
const UNPACKED_ROWS: usize = 24;
/// The bytes that are packed at a time, which stay in the second cache.
const PACKED_BYTES: usize = 128 << 10;

trait Lane: Element + SimdFloatElement + Add<Output = Self> + Mul<Output = Self> {
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;
}

impl Lane for f32 {
    type Vector<S: Simd> = S::f32s;
}

impl Lane for f64 {
    type Vector<S: Simd> = S::f64s;
}

/// `out = a b`, with `out` in row-major order.
///
/// It uses the best instructions that the CPU has, whatever the engine's SIMD level. Each thread keeps a
/// buffer to pack operands in. Halves are added in `f32`, and rounded once.
///
/// ```
/// # use tilewright_math::simd::{Matrix, gemm};
/// let values = [1.0, 2.0, 3.0, 4.0];
/// let matrix = Matrix::new(&values, 0, [2, 2], [2, 1]).unwrap();
/// let transposed = Matrix::new(&values, 0, [2, 2], [1, 2]).unwrap();
/// let mut out = [0.0_f32; 4];
/// gemm(matrix, transposed, &mut out);
/// assert_eq!(out, [5.0, 11.0, 11.0, 25.0]);
/// ```
///
/// # Panics
///
/// If the shapes do not fit together.
#[track_caller]
pub fn gemm<T: Gemm>(a: Matrix<'_, T>, b: Matrix<'_, T>, out: &mut [T]) {
    if has_terms(a, b, out) {
        T::__product(a, b, out);
    }
}

/// As [`gemm`], for a `b` of halves or bytes, with the sums left in 32 bits. Those of bytes are exact, and wrap on overflow.
///
/// ```
/// # use tilewright_math::simd::{Matrix, gemm_mixed};
/// let (a, b) = ([200_u8, 100], [-128_i8, 3]);
/// let mut out = [0];
/// gemm_mixed(Matrix::new(&a, 0, [1, 2], [2, 1]).unwrap(), Matrix::new(&b, 0, [2, 1], [1, 1]).unwrap(), &mut out);
/// assert_eq!(out, [-25_300]);
/// ```
#[track_caller]
pub fn gemm_mixed<A: GemmMixed<B>, B: Element>(
    a: Matrix<'_, A>,
    b: Matrix<'_, B>,
    out: &mut [A::Sum],
) {
    if has_terms(a, b, out) {
        A::__mixed_product(a, b, out);
    }
}

/// Checks the shapes. A product of no terms is done with here.
#[track_caller]
fn has_terms<A: Element, B: Element, Out: Element>(
    a: Matrix<'_, A>,
    b: Matrix<'_, B>,
    out: &mut [Out],
) -> bool {
    let ([m, k], [inner, n]) = (a.shape, b.shape);
    assert!(
        k == inner && m.checked_mul(n) == Some(out.len()) && !a.is_packed,
        "cannot multiply {m} x {k} by {inner} x {n} into {} elements",
        out.len()
    );
    if k == 0 {
        out.fill(Out::zeroed());
    }
    k > 0 && !out.is_empty()
}

/// Out of line, so that a vertex's copies for each level share it.
#[inline(never)]
fn product<T: Lane>(a: Matrix<'_, T>, b: Matrix<'_, T>, out: &mut [T]) {
    let ([m, k], n, level) = (a.shape, b.shape[1], Level::new());
    if n == 1 && m > 1 && !b.is_packed {
        return product(b.transposed(), a.transposed(), out);
    }
    let width =
        (PACKED_BYTES / size_of::<T>() / k).clamp(1, n).next_multiple_of(4 * Matrix::<T>::PANEL);
    let is_dots =
        !b.is_packed && m <= DOT_ROWS && b.strides[0] == 1 && (b.strides[1] != 1 || n == 1);
    let is_in_place = !b.is_packed && m <= UNPACKED_ROWS && b.strides[1] == 1;
    let panels = match () {
        () if b.is_packed || is_dots => 0,
        () if is_in_place => {
            Matrix::<T>::PANEL * usize::from(!n.is_multiple_of(Matrix::<T>::PANEL))
        }
        () => width.min(n.next_multiple_of(Matrix::<T>::PANEL)),
    };
    let band = if a.strides[1] == 1 { 0 } else { m.min(4 * UNPACKED_ROWS) };
    let mut buffer = Buffer::new();
    let (panels, copy) = buffer.get::<T>((panels + band) * k).split_at_mut(panels * k);

    for rows in chunks(0..m, if band > 0 { band } else { m }) {
        let (out, mut a) = (&mut out[rows.start * n..rows.end * n], a.rows(rows));
        if band > 0 {
            (0..k).for_each(|at| {
                (0..a.shape[0]).for_each(|row| copy[row * k + at] = a.values[a.offset(row, at)])
            });
            a = Matrix::dense(copy, a.shape);
        }
        if is_dots {
            dispatch!(level, simd => kernels::dots(simd, a, b, out));
        } else if b.is_packed {
            with_panels(level, a, b, out, n);
        } else {
            let done = if is_in_place { n - n % Matrix::<T>::PANEL } else { 0 };
            dispatch!(level, simd => kernels::with_rows(simd, a, b.columns(0..done), out, n));
            for columns in chunks(done..n, width) {
                b.columns(columns.clone()).pack(panels);
                let b = Matrix::packed(panels, [k, columns.len()])
                    .expect("there is room for so many panels");
                with_panels(level, a, b, &mut out[columns.start..], n);
            }
        }
    }
}

#[inline(never)]
fn with_panels<T: Lane>(
    level: Level,
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
    out: &mut [T],
    pitch: usize,
) {
    dispatch!(level, simd => kernels::with_panels(simd, a, b, out, pitch));
}

#[cfg(test)]
mod tests {
    use super::*;
    use tilewright_runtime::SimdLevel;

    #[test]
    fn a_matrix_must_lie_within_its_slice() {
        let fits =
            |origin, shape, strides| Matrix::new(&[0.0; 6], origin, shape, strides).is_some();
        assert!(fits(0, [2, 3], [3, 1]) && fits(5, [2, 3], [-3, -1]) && fits(9, [0, 3], [9, 9]));
        assert!(!fits(1, [2, 3], [3, 1]) && !fits(4, [2, 3], [-3, -1]) && !fits(6, [1, 1], [0, 0]));
        assert!(!fits(0, [usize::MAX, 2], [isize::MAX, 1]));
    }

    #[test]
    fn every_level_has_the_right_kernels() {
        for (level, [m, k, n]) in SimdLevel::available()
            .into_iter()
            .flat_map(|level| [[13, 9, 80], [3, 37, 112], [47, 5, 16]].map(|shape| (level, shape)))
        {
            let values = Vec::from_iter((0..k * n.max(m)).map(|at| (at * 7 % 11) as f32));
            let matrix = |shape, strides: [usize; 2]| {
                Matrix::new(&values, 0, shape, strides.map(|stride| stride as isize)).unwrap()
            };
            let (a, level) = (matrix([m, k], [k, 1]), crate::simd::token::token(level));
            for (kernel, b) in [[n, 1], [1, k], [1, k], [1, k]]
                .map(|strides| matrix([k, n], strides))
                .into_iter()
                .enumerate()
            {
                let (mut out, mut panels) = (vec![-1.0; m * n], vec![0.0; k * n]);
                b.pack(&mut panels);
                match kernel {
                    0 => dispatch!(level, simd => kernels::with_rows(simd, a, b, &mut out, n)),
                    1 => dispatch!(level, simd => kernels::dots(simd, a, b, &mut out)),
                    _ => {
                        let a = if kernel == 3 { a.cold() } else { a };
                        with_panels(level, a, Matrix::packed(&panels, [k, n]).unwrap(), &mut out, n)
                    }
                }
                let naive = |at| {
                    (0..k)
                        .map(|step| values[a.offset(at / n, step)] * values[b.offset(step, at % n)])
                        .sum::<f32>()
                };
                assert_eq!(
                    out,
                    Vec::from_iter((0..m * n).map(naive)),
                    "kernel {kernel} at {level:?}"
                );
            }
        }
    }

    #[test]
    #[should_panic(expected = "cannot multiply 2 x 3 by 2 x 3 into 6 elements")]
    fn shapes_must_fit_together() {
        let matrix = Matrix::new(&[0.0; 6], 0, [2, 3], [3, 1]).unwrap();
        gemm(matrix, matrix, &mut [0.0_f32; 6]);
    }
}
