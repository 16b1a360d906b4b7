//! Peers written with AVX2 intrinsics and no index checks. They panic on a CPU without AVX2.
#![allow(unsafe_code, reason = "this is the unsafe code that users would otherwise write")]

use std::arch::x86_64::*;

use tilewright::f16;

pub fn available() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c")
}

/// Scales `x` into `out`, or `out` in place if there is no `x`.
pub fn scale(x: Option<&[f16]>, factor: f32, out: &mut [f16]) {
    #[target_feature(enable = "avx2,f16c")]
    fn all(x: Option<&[f16]>, factor: f32, out: &mut [f16]) {
        let (len, to) = (out.len(), out.as_mut_ptr());
        let from = x.map_or(to.cast_const(), |x| x[..len].as_ptr());
        // SAFETY: both have `len` elements, which are loaded and stored unaligned.
        unsafe {
            for at in (0..len / 8).map(|vector| vector * 8) {
                let singles = _mm256_cvtph_ps(_mm_loadu_si128(from.add(at).cast()));
                let product = _mm256_mul_ps(singles, _mm256_set1_ps(factor));
                _mm_storeu_si128(to.add(at).cast(), _mm256_cvtps_ph::<0>(product));
            }
            for at in len / 8 * 8..len {
                *to.add(at) = f16::from_f32((*from.add(at)).to_f32() * factor);
            }
        }
    }
    assert!(available());
    // SAFETY: the CPU has the features.
    unsafe { all(x, factor, out) };
}

/// # Safety
///
/// The CPU has AVX2, and every index is in range.
#[target_feature(enable = "avx2")]
pub unsafe fn gather<T: Copy>(data: &[T], index: &[i32], out: &mut [T]) {
    let vectors = if size_of::<T>() == 4 { index.len().min(out.len()) / 8 * 8 } else { 0 };
    // SAFETY: eight indices and eight results of four bytes fit; the caller vouches for the rest.
    unsafe {
        for at in (0..vectors).step_by(8) {
            let picked = _mm256_i32gather_ps::<4>(
                data.as_ptr().cast(),
                _mm256_loadu_si256(index.as_ptr().add(at).cast()),
            );
            _mm256_storeu_ps(out.as_mut_ptr().add(at).cast(), picked);
        }
        for (out, &index) in out[vectors..].iter_mut().zip(&index[vectors..]) {
            *out = *data.get_unchecked(index as usize);
        }
    }
}

/// Sets `out` to the sums of `grad` by index. `T` is `f32` or `f16`; `wide` is as long as `out`.
///
/// # Safety
///
/// The CPU has AVX2 and F16C, and every index is in range.
#[target_feature(enable = "avx2,f16c")]
pub unsafe fn scatter<T: crate::data::Real>(
    grad: &[T],
    index: &[i32],
    wide: &mut [f32],
    out: &mut [T],
) {
    let is_half = size_of::<T>() == 2;
    // SAFETY: the size tells which type `T` is; the caller vouches for the indices.
    unsafe {
        let sums = if is_half {
            wide
        } else {
            std::slice::from_raw_parts_mut(out.as_mut_ptr().cast(), out.len())
        };
        sums.fill(0.0);
        for (grad, &index) in grad.iter().zip(index) {
            let half = || _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(grad.bits() as i32)));
            *sums.get_unchecked_mut(index as usize) += if is_half { half() } else { grad.single() };
        }
        if is_half {
            let ((sums, sums_tail), (out, out_tail)) =
                (sums.as_chunks::<8>(), out.as_chunks_mut::<8>());
            for (sums, out) in sums.iter().zip(out) {
                _mm_storeu_si128(
                    out.as_mut_ptr().cast(),
                    _mm256_cvtps_ph::<0>(_mm256_loadu_ps(sums.as_ptr())),
                );
            }
            sums_tail.iter().zip(out_tail).for_each(|(sum, out)| *out = T::of(*sum));
        }
    }
}
