//! Maths that vectorises in a plain loop, where `std`'s stays scalar.
//!
//! These are ordinary functions, for a vertex or anywhere else. They give the same bits at every SIMD
//! level.
//!
//! ```
//! use tilewright_math::math;
//!
//! let mut row = [1.0_f32, 2.0, 3.0];
//! let max = math::max(&row);
//! row.iter_mut().for_each(|x| *x = math::exp(*x - max));
//! assert!((math::sum(&row) - 1.503_214_7).abs() < 1e-6);
//! ```

#![forbid(unsafe_code)]

mod elementary;
mod lanes;
pub(crate) mod operators;
mod random;
mod reduce;
mod scalar;
mod tables;

pub use crate::simd::cast::{Primitive, TableIndex, cast, lookup};
pub use elementary::{
    Real, atan2, ceil, cos, erf, exp, exp2, floor, ln, log2, powf, round, round_ties_even, sin,
    tanh, trunc,
};
pub use random::{Draw, Random, philox};
pub use reduce::{dot, max, max_of, min, min_of, sum, sum_of, sum_of_pairs};
pub use scalar::Scalar;

/// What the library's ops share with the reductions here. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use super::lanes::{LANES, deal, halved};
    pub use super::scalar::{Arithmetic, Widen};
}
