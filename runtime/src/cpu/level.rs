//! The instruction sets that vertex bodies are compiled for.

use std::fmt;
use std::str::FromStr;

use crate::base::{Error, Result, ensure};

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
        Self::ALL.into_iter().filter(|level| level.is_available()).collect()
    }

    /// The highest level that this CPU has, which engines use by default.
    pub fn best() -> Self {
        Self::available().pop().unwrap_or(Self::Baseline)
    }

    /// This, or the level that all of the build is compiled for if that is higher.
    pub(crate) fn in_this_build(self) -> Self {
        match self {
            _ if cfg!(target_feature = "avx512vbmi2") => Self::Avx512,
            Self::Baseline if cfg!(target_feature = "avx2") => Self::Avx2,
            level => level,
        }
    }

    /// No soundness rests on this: a vertex asks `fearless_simd` for the token.
    fn is_available(self) -> bool {
        macro_rules! has {
            ($($feature:tt)*) => {{
                #[cfg(target_arch = "x86_64")]
                return $(is_x86_feature_detected!($feature))&&*;
                #[cfg(not(target_arch = "x86_64"))]
                return false;
            }};
        }
        match self {
            Self::Baseline => true,
            Self::Avx2 => {
                has!("avx2" "bmi1" "bmi2" "cmpxchg16b" "f16c" "fma" "lzcnt" "movbe" "popcnt" "xsave")
            }
            Self::Avx512 => has!(
                "adx" "aes" "avx512bitalg" "avx512bw" "avx512cd" "avx512dq" "avx512f" "avx512ifma" "avx512vbmi"
                "avx512vbmi2" "avx512vl" "avx512vnni" "avx512vpopcntdq" "bmi1" "bmi2" "cmpxchg16b" "fma" "gfni"
                "lzcnt" "movbe" "pclmulqdq" "popcnt" "rdrand" "rdseed" "sha" "vaes" "vpclmulqdq" "xsave" "xsavec"
                "xsaveopt" "xsaves"
            ),
        }
    }

    /// This, if the CPU has it.
    pub(crate) fn checked(self) -> Result<Self> {
        ensure!(self.is_available(), "this CPU lacks {self}; it has {}", names(&Self::available()));
        Ok(self)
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
