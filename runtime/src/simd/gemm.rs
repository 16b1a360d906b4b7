//! A safe matrix product, over the `matrixmultiply` crate.

use crate::base::Element;

/// The elements that [`gemm`] multiplies: `f32` and `f64`.
pub trait Gemm: Element + sealed::Sealed {}

mod sealed {
    /// `C = alpha A B + beta C`, from `m, k, n, alpha, A, B, beta, C`, each matrix with its strides.
    #[rustfmt::skip]
    type Kernel<T> = unsafe fn(
        usize, usize, usize, T, *const T, isize, isize, *const T, isize, isize, T, *mut T, isize, isize,
    );

    pub trait Sealed: Sized {
        const ONE: Self;
        const KERNEL: Kernel<Self>;
    }

    impl Sealed for f32 {
        const ONE: Self = 1.0;
        const KERNEL: Kernel<Self> = matrixmultiply::sgemm;
    }

    impl Sealed for f64 {
        const ONE: Self = 1.0;
        const KERNEL: Kernel<Self> = matrixmultiply::dgemm;
    }
}

impl Gemm for f32 {}
impl Gemm for f64 {}

/// A matrix that lies in a slice at any strides, for [`gemm`].
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T> {
    values: &'a [T],
    origin: usize,
    shape: [usize; 2],
    strides: [isize; 2],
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
        let strides = [0, 1].map(|dim| if shape[dim] > 1 { strides[dim] } else { 0 });
        Some(Self { values, origin, shape, strides })
    }
}

/// `out = a b`, with `out` in row-major order.
///
/// It uses the best instructions that the CPU has, whatever the engine's SIMD level, and it
/// allocates a buffer to pack its operands in.
///
/// ```
/// # use tilewright_runtime::simd::{Matrix, gemm};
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
    let ([m, k], [inner, n]) = (a.shape, b.shape);
    assert!(
        k == inner && m.checked_mul(n) == Some(out.len()),
        "cannot multiply {m} x {k} by {inner} x {n} into {} elements",
        out.len()
    );
    if k == 0 || out.is_empty() {
        return out.fill(T::zeroed());
    }
    let ([a_down, a_across], [b_down, b_across]) = (a.strides, b.strides);
    // SAFETY: neither matrix is empty, so `Matrix::new` found every element of each within its
    // slice. `out` is exactly `m` rows of `n`, and is borrowed uniquely.
    unsafe {
        let (a, b) = (a.values.as_ptr().add(a.origin), b.values.as_ptr().add(b.origin));
        let (c, zero) = (out.as_mut_ptr(), T::zeroed());
        T::KERNEL(
            m,
            k,
            n,
            T::ONE,
            a,
            a_down,
            a_across,
            b,
            b_down,
            b_across,
            zero,
            c,
            n as isize,
            1,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matrix_must_lie_within_its_slice() {
        let fits =
            |origin, shape, strides| Matrix::new(&[0.0; 6], origin, shape, strides).is_some();
        assert!(fits(0, [2, 3], [3, 1]) && fits(5, [2, 3], [-3, -1]) && fits(9, [0, 3], [9, 9]));
        assert!(!fits(1, [2, 3], [3, 1]) && !fits(4, [2, 3], [-3, -1]) && !fits(6, [1, 1], [0, 0]));
        assert!(!fits(0, [usize::MAX, 2], [isize::MAX, 1]));
    }

    #[test]
    #[should_panic(expected = "cannot multiply 2 x 3 by 2 x 3 into 6 elements")]
    fn shapes_must_fit_together() {
        let matrix = Matrix::new(&[0.0; 6], 0, [2, 3], [3, 1]).unwrap();
        gemm(matrix, matrix, &mut [0.0_f32; 6]);
    }
}
