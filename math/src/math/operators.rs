//! The operators that `reduce(..)` knows by name.

use super::Scalar;

/// The built-in operators, which give their identity for no values.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a built-in number",
    label = "it has no `sum`, `min` or `max`",
    note = "to reduce an `Output` of your own type, name a `fn(T, T) -> T`, as in `reduce(best = better)`"
)]
#[doc(hidden)]
pub trait Operators: Sized {
    fn sum(values: &[Self]) -> Self;
    fn min(values: &[Self]) -> Self;
    fn max(values: &[Self]) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Scalar> Operators for T {
    #[inline(always)]
    fn sum(values: &[T]) -> T {
        super::sum(values)
    }
    #[inline(always)]
    fn min(values: &[T]) -> T {
        super::min(values)
    }
    #[inline(always)]
    fn max(values: &[T]) -> T {
        super::max(values)
    }
}
