//! Vector helpers for vertex bodies.
//!
//! A vertex that takes `simd: impl Simd` gets a token for the level that it is running at.
//! [`fearless_simd`] supplies the vectors; this module adds `f16` and `bf16` loads and stores, and
//! lane-wise maps that handle the tail. Everything here is inlined into the vertex, so it is
//! compiled for the same level. Mark helpers of your own `#[inline(always)]` for the same reason.
//!
//! ```
//! # use tilewright_math::{f16, simd::{self, Simd}};
//! #[inline(always)]
//! fn halve(simd: impl Simd, values: &mut [f16]) {
//!     simd::map_in_place(simd, values, |v| v * 0.5);
//! }
//! ```
#![allow(unsafe_code)]

pub(crate) mod cast;
mod convert;
mod dot;
mod float;
mod gemm;
mod indexed;
mod map;
mod table;
pub(crate) mod token;

pub use dot::{Bf16Dot, dot_i8, dot_i16, dot_u8_i8};
pub use fearless_simd;
pub use fearless_simd::{Select, Simd, SimdBase, SimdFloat, SimdInt, SimdMask};
pub use float::Float;
pub use gemm::{Gemm, GemmMixed, Matrix, gemm, gemm_mixed};
pub use indexed::{gather, scatter};
pub use map::{map, map_in_place, zip_map, zip_map_in_place};
pub use table::lookup;
pub use token::baseline;

/// Asks the CPU to start loading `values` into cache. It changes no result. It helps before reads
/// that the hardware cannot foresee, such as the next row of a look-up.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    tilewright_runtime::__private::prefetch_bytes(values.as_ptr().cast(), size_of_val(values));
}
