//! The levels above the baseline. `tests/vertex/levels.rs` has rustc check that each token implies them.

/// Calls a macro with `fearless_simd`'s name for each level, and the features that we enable at it.
macro_rules! with_levels {
    ($callback:ident) => {
        $callback! {
            Avx2: "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave",
            Avx512: "adx,aes,avx512bitalg,avx512bw,avx512cd,avx512dq,avx512f,avx512ifma,avx512vbmi,avx512vbmi2,\
                     avx512vl,avx512vnni,avx512vpopcntdq,bmi1,bmi2,cmpxchg16b,fma,fxsr,gfni,lzcnt,movbe,\
                     pclmulqdq,popcnt,rdrand,rdseed,sha,vaes,vpclmulqdq,xsave,xsavec,xsaveopt,xsaves",
        }
    };
}
pub(crate) use with_levels;
