//! The instruction sets that vertex bodies are compiled for.

use std::fmt;
use std::str::FromStr;

use fearless_simd::Level;

use crate::base::{Error, Result};

/// An instruction set that every vertex body is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SimdLevel {
    /// What every CPU of the architecture has: SSE2 on x86-64, NEON on AArch64.
    Baseline,
    /// x86-64 with AVX2, FMA and F16C.
    Avx2,
    /// x86-64 with AVX-512, as on Ice Lake, Zen 4 and later.
    Avx512,
}

impl SimdLevel {
    const ALL: [Self; 3] = [Self::Baseline, Self::Avx2, Self::Avx512];

    /// The levels that this CPU has, lowest first.
    pub fn available() -> Vec<Self> {
        Self::ALL.into_iter().filter(|level| level.detect().is_some()).collect()
    }

    /// The highest level that this CPU has, which engines use by default.
    pub fn best() -> Self {
        Self::available().pop().unwrap_or(Self::Baseline)
    }

    /// This, or the level that all of the build is compiled for if that is higher.
    pub(crate) fn in_this_build(self) -> Self {
        match (self, Level::baseline()) {
            #[cfg(target_arch = "x86_64")]
            (_, Level::Avx512(_)) => Self::Avx512,
            #[cfg(target_arch = "x86_64")]
            (Self::Baseline, Level::Avx2(_)) => Self::Avx2,
            (level, _) => level,
        }
    }

    fn detect(self) -> Option<Level> {
        match self {
            Self::Baseline => Some(Level::baseline()),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Level::new().as_avx2().map(Level::Avx2),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => Level::new().as_avx512().map(Level::Avx512),
            #[cfg(not(target_arch = "x86_64"))]
            Self::Avx2 | Self::Avx512 => None,
        }
    }

    pub(crate) fn token(self) -> Result<Level> {
        let missing = || {
            Error::invalid(format!("this CPU lacks {self}; it has {}", names(&Self::available())))
        };
        self.detect().ok_or_else(missing)
    }
}

fn names(levels: &[SimdLevel]) -> String {
    levels.iter().map(SimdLevel::to_string).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Baseline => "baseline",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        })
    }
}

impl FromStr for SimdLevel {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown = || {
            Error::invalid(format!(
                "`{name}` is not a SIMD level; the levels are {}",
                names(&Self::ALL)
            ))
        };
        Self::ALL.into_iter().find(|level| level.to_string() == name).ok_or_else(unknown)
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
