//! Tilewright's library: vertices, and the ops that place them.
//!
//! Everything here uses only the runtime's public API, so your own code can do the same. Depend on
//! the `tilewright` crate, which re-exports it.
#![forbid(unsafe_code)]

// A function without generics is compiled here, in every user's clean build, unless it is `#[inline]`.
// So the larger ones are, even where they only build graphs, and only those who call them pay.

pub mod codelets;
mod compute_type;
mod loop_nest;
mod number;
pub mod ops;
mod out_of_range;
mod tuning;

pub use out_of_range::OutOfRange;

/// Returns an error with this message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(tilewright_runtime::Error::invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
