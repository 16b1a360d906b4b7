//! What vertex bodies compute with: [`simd`] and [`math`].
//!
//! Depend on the `tilewright` crate, which re-exports both. They are apart from the runtime so that it
//! and `fearless_simd`, the two slowest parts of a clean build, compile at the same time.

pub mod math;
pub mod simd;

// Generated code reaches everything through one crate.
#[doc(hidden)]
pub use tilewright_runtime::*;

#[doc(hidden)]
pub mod __private {
    pub use fearless_simd::Level;
    pub use tilewright_runtime::__private::*;

    pub use crate::math::operators::Operators;
    pub use crate::simd::token::{at_level, token};
}
