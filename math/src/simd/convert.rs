//! One vector's worth of halves to and from `f32`. The slices are of equal length.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::{float32x4_t, uint16x4_t};
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use fearless_simd::Simd;
use half::{bf16, f16};

/// Runs `$body` on each pair of `$lanes`-long arrays of two slices, and returns.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! in_hardware {
    ($from:ident, $to:ident, $lanes:literal, $body:expr) => {{
        for ($from, $to) in
            $from.as_chunks::<$lanes>().0.iter().zip($to.as_chunks_mut::<$lanes>().0)
        {
            // SAFETY: the token proves that the CPU has the instruction, and the loads and stores
            // are unaligned ones of whole arrays.
            unsafe { $body }
        }
        return;
    }};
}

#[inline(always)]
pub(super) fn widen_f16(simd: impl Simd, from: &[f16], to: &mut [f32]) {
    let _level = simd.level();
    #[cfg(target_arch = "x86_64")]
    if _level.as_avx512().is_some() {
        in_hardware!(from, to, 16, {
            let wide = _mm512_cvtph_ps(_mm256_loadu_si256(from.as_ptr().cast()));
            _mm512_storeu_ps(to.as_mut_ptr(), wide)
        })
    }
    #[cfg(target_arch = "x86_64")]
    if _level.as_avx2().is_some() {
        in_hardware!(
            from,
            to,
            8,
            _mm256_storeu_ps(
                to.as_mut_ptr(),
                _mm256_cvtph_ps(_mm_loadu_si128(from.as_ptr().cast()))
            )
        )
    }
    #[cfg(target_arch = "aarch64")]
    if _level.as_neon().is_some() {
        in_hardware!(from, to, 4, {
            let (halves, wide): (_, float32x4_t);
            halves = from.as_ptr().cast::<uint16x4_t>().read_unaligned();
            std::arch::asm!("fcvtl {0:v}.4s, {1:v}.4h", out(vreg) wide, in(vreg) halves, options(pure, nomem, nostack));
            to.as_mut_ptr().cast::<float32x4_t>().write_unaligned(wide)
        })
    }
    for (to, from) in to.iter_mut().zip(from) {
        *to = portable_widen(from.to_bits());
    }
}

#[inline(always)]
pub(super) fn narrow_f16(simd: impl Simd, from: &[f32], to: &mut [f16]) {
    let _level = simd.level();
    #[cfg(target_arch = "x86_64")]
    if _level.as_avx512().is_some() {
        in_hardware!(from, to, 16, {
            let halves =
                _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm512_loadu_ps(from.as_ptr()));
            _mm256_storeu_si256(to.as_mut_ptr().cast(), halves)
        })
    }
    #[cfg(target_arch = "x86_64")]
    if _level.as_avx2().is_some() {
        in_hardware!(from, to, 8, {
            let halves =
                _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_loadu_ps(from.as_ptr()));
            _mm_storeu_si128(to.as_mut_ptr().cast(), halves)
        })
    }
    #[cfg(target_arch = "aarch64")]
    if _level.as_neon().is_some() {
        in_hardware!(from, to, 4, {
            let (wide, halves): (_, uint16x4_t);
            wide = from.as_ptr().cast::<float32x4_t>().read_unaligned();
            std::arch::asm!("fcvtn {0:v}.4h, {1:v}.4s", out(vreg) halves, in(vreg) wide, options(pure, nomem, nostack));
            to.as_mut_ptr().cast::<uint16x4_t>().write_unaligned(halves)
        })
    }
    for (to, from) in to.iter_mut().zip(from) {
        *to = f16::from_bits(portable_narrow(*from));
    }
}

/// What to add to an `f16`'s exponent field, once it is in an `f32`'s place, to rebias it.
const REBIAS: u32 = (127 - 15) << 23;
/// The smallest normal `f16`, 2^-14, as an `f32`.
const SMALLEST_NORMAL: u32 = REBIAS + (1 << 23);
/// 2^16, whose `f16` exponent field would be that of infinity.
const OVERFLOW: u32 = REBIAS + (31 << 23);

/// Selects rather than branches, so that it vectorises.
#[inline(always)]
fn portable_widen(half: u16) -> f32 {
    let (sign, rebiased) =
        (u32::from(half & 0x8000) << 16, (u32::from(half & 0x7fff) << 13) + REBIAS);
    // Give a subnormal the smallest normal's exponent, then take away the implied one.
    let subnormal = f32::from_bits(rebiased + (1 << 23)) - f32::from_bits(SMALLEST_NORMAL);
    let finite = if rebiased < SMALLEST_NORMAL { subnormal.to_bits() } else { rebiased };
    f32::from_bits(sign | if rebiased >= OVERFLOW { rebiased + REBIAS } else { finite })
}

#[inline(always)]
fn portable_narrow(value: f32) -> u16 {
    let (sign, magnitude) = ((value.to_bits() >> 16) & 0x8000, value.abs().to_bits());
    // The last place of 0.5 is that of a subnormal `f16`, so the addition does the rounding.
    let subnormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5_f32.to_bits());
    let normal = round_off(magnitude.wrapping_sub(REBIAS), 13);
    let finite = if magnitude < SMALLEST_NORMAL { subnormal } else { normal };
    let beyond = if value.is_nan() { 0x7e00 } else { 0x7c00 };
    (sign | if magnitude >= OVERFLOW { beyond } else { finite }) as u16
}

/// Drops the lowest `count` bits, rounding to nearest even.
#[inline(always)]
fn round_off(bits: u32, count: u32) -> u32 {
    bits.wrapping_add((1 << (count - 1)) - 1 + ((bits >> count) & 1)) >> count
}

#[inline(always)]
pub(super) fn widen_bf16(_: impl Simd, from: &[bf16], to: &mut [f32]) {
    for (to, from) in to.iter_mut().zip(from) {
        *to = f32::from_bits(u32::from(from.to_bits()) << 16);
    }
}

#[inline(always)]
pub(super) fn narrow_bf16(_: impl Simd, from: &[f32], to: &mut [bf16]) {
    for (to, from) in to.iter_mut().zip(from) {
        let quiet_nan = (from.to_bits() >> 16) | 0x40;
        *to = bf16::from_bits(
            if from.is_nan() { quiet_nan } else { round_off(from.to_bits(), 16) } as u16,
        );
    }
}
