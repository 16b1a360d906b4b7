//! Steps of dot products on bytes and on `bf16`: each 32-bit lane adds the products of the elements that lie in it.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use fearless_simd::{Bytes, Simd, SimdBase};
use half::bf16;
use tilewright_runtime::__private::as_bytes;

/// A vector as the CPU's own type, or back.
///
/// # Safety
///
/// Both types are vectors of numbers.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn recast<From: Copy, To: Copy>(vector: From) -> To {
    assert!(size_of::<From>() == size_of::<To>());
    // SAFETY: they have one size, no padding and no invalid values. A token within has no bytes, and the caller has one.
    unsafe { std::mem::transmute_copy(&vector) }
}

/// Adds `a[4 * i + j] * b[4 * i + j]`, for `j` in `0..4`, to lane `i` of `sums`.
///
/// It is exact, and wraps on overflow. With AVX-512 it is one VNNI instruction.
///
/// ```
/// # use tilewright_math::simd::{self, Simd, SimdBase};
/// fn twelve_hundreds<S: Simd>(simd: S) -> S::i32s {
///     simd::dot_u8_i8(simd, S::i32s::splat(simd, 0), S::u8s::splat(simd, 200), S::i8s::splat(simd, -3))
/// }
/// assert_eq!(twelve_hundreds(simd::baseline())[0], -2400);
/// ```
#[inline(always)]
pub fn dot_u8_i8<S: Simd>(_simd: S, sums: S::i32s, a: S::u8s, b: S::i8s) -> S::i32s {
    #[cfg(target_arch = "x86_64")]
    if _simd.level().as_avx512().is_some() {
        // SAFETY: the token proves that the CPU has the instruction.
        return unsafe { recast(_mm512_dpbusd_epi32(recast(sums), recast(a), recast(b))) };
    }
    let a: S::u16s = a.bitcast();
    let ([b_even, b_odd], a_even, a_odd) = (signed_bytes::<S>(b), (a << 8) >> 8, a >> 8);
    dot_i16(_simd, dot_i16(_simd, sums, a_even.bitcast(), b_even), a_odd.bitcast(), b_odd)
}

/// As [`dot_u8_i8`], for two signed operands. With AVX-512 it takes two VNNI instructions.
#[inline(always)]
pub fn dot_i8<S: Simd>(simd: S, sums: S::i32s, a: S::i8s, b: S::i8s) -> S::i32s {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx512().is_some() {
        let (bias, zeros) = (S::u8s::splat(simd, 128), S::i32s::splat(simd, 0));
        return dot_u8_i8(simd, sums, a.bitcast::<S::u8s>() ^ bias, b)
            - dot_u8_i8(simd, zeros, bias, b);
    }
    let ([a_even, a_odd], [b_even, b_odd]) = (signed_bytes::<S>(a), signed_bytes::<S>(b));
    dot_i16(simd, dot_i16(simd, sums, a_even, b_even), a_odd, b_odd)
}

/// The first and the second byte of each 16-bit lane.
#[inline(always)]
fn signed_bytes<S: Simd>(bytes: S::i8s) -> [S::i16s; 2] {
    let pairs: S::i16s = bytes.bitcast();
    [(pairs << 8) >> 8, pairs >> 8]
}

/// Adds `a[2 * i + j] * b[2 * i + j]`, for `j` in `0..2`, to lane `i` of `sums`. It is exact, and wraps on overflow.
#[inline(always)]
pub fn dot_i16<S: Simd>(_simd: S, sums: S::i32s, a: S::i16s, b: S::i16s) -> S::i32s {
    // SAFETY: the token proves that the CPU has the instruction, and every x86-64 has SSE2.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        let level = _simd.level();
        if level.as_avx512().is_some() {
            return recast(_mm512_dpwssd_epi32(recast(sums), recast(a), recast(b)));
        } else if level.as_avx2().is_some() {
            return sums + recast::<_, S::i32s>(_mm256_madd_epi16(recast(a), recast(b)));
        } else if level.as_sse2().is_some() {
            return sums + recast::<_, S::i32s>(_mm_madd_epi16(recast(a), recast(b)));
        }
    }
    let (a, b): (S::i32s, S::i32s) = (a.bitcast(), b.bitcast());
    sums + ((a << 16) >> 16) * ((b << 16) >> 16) + (a >> 16) * (b >> 16)
}

/// Dot-product steps on pairs of `bf16`, which are held in 32-bit lanes.
///
/// No SIMD level promises the instruction for them, so this remembers whether the CPU has it. Make one before your loop.
///
/// ```
/// # use tilewright_math::{bf16, simd::{self, Bf16Dot, Simd, SimdBase}};
/// fn sums<S: Simd>(simd: S, weights: &[bf16]) -> S::f32s {
///     let dot = Bf16Dot::new(simd);
///     dot.add(S::f32s::splat(simd, 0.5), dot.splat([bf16::ONE, bf16::NEG_ONE]), dot.load(weights))
/// }
/// let weights = [[5.0, 2.0].map(bf16::from_f32); 16];
/// assert_eq!(sums(simd::baseline(), weights.as_flattened())[0], 3.5);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Bf16Dot<S> {
    simd: S,
    is_native: bool,
}

impl<S: Simd> Bf16Dot<S> {
    /// Asks the CPU, which takes a nanosecond.
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        #[cfg(target_arch = "x86_64")]
        let is_native =
            simd.level().as_avx512().is_some() && is_x86_feature_detected!("avx512bf16");
        #[cfg(not(target_arch = "x86_64"))]
        let is_native = false;
        Self { simd, is_native }
    }

    /// Whether a step is one instruction.
    #[inline(always)]
    pub fn is_native(self) -> bool {
        self.is_native
    }

    /// One vector of pairs from the start of `values`. Panics if there are too few.
    #[inline(always)]
    pub fn load(self, values: &[bf16]) -> S::u32s {
        S::u8s::from_slice(self.simd, &as_bytes(values)[..S::u8s::LEN]).bitcast()
    }

    /// One pair in every lane.
    #[inline(always)]
    pub fn splat(self, [first, second]: [bf16; 2]) -> S::u32s {
        S::u32s::splat(self.simd, u32::from(first.to_bits()) | u32::from(second.to_bits()) << 16)
    }

    /// Adds the product of the second elements to each lane, and then that of the first.
    ///
    /// Products are exact, and each sum rounds to nearest even. The instruction also takes subnormal
    /// operands and sums for zero, which the other levels do not.
    #[inline(always)]
    pub fn add(self, sums: S::f32s, a: S::u32s, b: S::u32s) -> S::f32s {
        #[cfg(target_arch = "x86_64")]
        if self.simd.level().as_avx512().is_some() && self.is_native {
            // SAFETY: `new` found that the CPU has the instruction.
            return unsafe { recast(vdpbf16ps(recast(sums), recast(a), recast(b))) };
        }
        let [a_first, b_first]: [S::f32s; 2] = [(a << 16).bitcast(), (b << 16).bitcast()];
        let [a_second, b_second]: [S::f32s; 2] =
            [((a >> 16) << 16).bitcast(), ((b >> 16) << 16).bitcast()];
        a_first * b_first + (a_second * b_second + sums)
    }
}

/// The intrinsic could not be inlined into a function that lacks its feature, as every level's does.
///
/// # Safety
///
/// The CPU has AVX512-BF16.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
#[inline]
unsafe fn vdpbf16ps(mut sums: __m512, a: __m512, b: __m512) -> __m512 {
    // SAFETY: as the caller promises. It touches only these registers.
    unsafe {
        std::arch::asm!(
            "vdpbf16ps {}, {}, {}",
            inout(zmm_reg) sums,
            in(zmm_reg) a,
            in(zmm_reg) b,
            options(nomem, nostack, preserves_flags)
        );
    }
    sums
}
