//! The tokens that prove a level's instructions to be there.

use fearless_simd::Level;
use tilewright_runtime::SimdLevel;

/// The token of `level`, or of the baseline if this CPU lacks that.
#[inline(always)]
pub fn token(level: SimdLevel) -> Level {
    let token = match level {
        #[cfg(target_arch = "x86_64")]
        SimdLevel::Avx2 => Level::new().as_avx2().map(Level::Avx2),
        #[cfg(target_arch = "x86_64")]
        SimdLevel::Avx512 => Level::new().as_avx512().map(Level::Avx512),
        _ => None,
    };
    token.unwrap_or(Level::baseline())
}

/// Calls `run`, which must be `#[inline(always)]`, compiled for a level.
#[inline(always)]
pub fn at_level<R>(level: SimdLevel, run: impl FnOnce() -> R) -> R {
    match token(level) {
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(simd) => fearless_simd::Simd::vectorize(simd, run),
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(simd) => fearless_simd::Simd::vectorize(simd, run),
        _ => run(),
    }
}

/// The token of the level that needs no detection, for calling a vertex function directly.
#[inline(always)]
pub fn baseline() -> impl fearless_simd::Simd {
    match Level::baseline() {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        level => level.as_sse2().expect("Rust's x86 targets have SSE2"),
        #[cfg(target_arch = "aarch64")]
        level => level.as_neon().expect("Rust's AArch64 targets have NEON"),
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
        _ => fearless_simd::Fallback::new(),
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn the_runtime_offers_just_the_levels_that_have_tokens() {
        let available = SimdLevel::available();
        assert_eq!(available.contains(&SimdLevel::Avx2), Level::new().as_avx2().is_some());
        assert_eq!(available.contains(&SimdLevel::Avx512), Level::new().as_avx512().is_some());
    }
}
