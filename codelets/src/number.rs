//! The element types that ops compute with.

pub(crate) use tilewright_math::math::__private::Arithmetic;
use tilewright_math::math::Scalar;

pub(crate) use crate::compute_type::ComputeType;

/// A built-in element: `f16`, `bf16`, `f32`, `f64`, or an 8- to 64-bit integer.
///
/// Halves are computed in `f32` and rounded once. Integers wrap on overflow.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a built-in number")]
pub trait Number: Scalar<Wide: ComputeType> {}

#[diagnostic::do_not_recommend]
impl<T: Scalar<Wide: ComputeType>> Number for T {}
