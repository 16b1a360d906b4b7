//! Reductions of a slice, in an order that follows from its length alone.

use super::lanes::{LANES, deal, halved};
use super::scalar::{Arithmetic, Scalar};

/// The lanes for what is left over from [`LANES`].
const FEW_LANES: usize = 8;

#[inline(always)]
#[track_caller]
fn fold<'a, A: Copy, B: Copy, T: Scalar>(
    mut rest: (&'a [A], &'a [B]),
    start: T::Wide,
    term: impl Fn(A, B) -> T::Wide,
    combine: impl Fn(T::Wide, T::Wide) -> T::Wide,
) -> T {
    let len = rest.0.len();
    assert!(len == rest.1.len(), "cannot pair {len} elements with {}", rest.1.len());
    let step = &inlined(
        #[inline(always)]
        |result, a, b| combine(result, term(a, b)),
    );
    let (mut many, mut few, mut one) = ([start; LANES], [start; FEW_LANES], [start]);
    // Integers may be taken in any order, so their plain loop vectorises. Lanes would become gathers.
    if len >= LANES && !T::Wide::IS_INTEGER {
        rest = deal(&mut many, rest, step);
        // Seen through, the halving would decide how the loop above is vectorised, and badly.
        few = halved(std::hint::black_box(many), &combine);
    }
    if len >= FEW_LANES && !T::Wide::IS_INTEGER {
        rest = deal(&mut few, rest, step);
        one = halved(few, &combine);
    }
    deal(&mut one, rest, step);
    T::from_wide(one[0])
}

/// A closure takes attributes only as an argument.
#[inline(always)]
fn inlined<F>(closure: F) -> F {
    closure
}

macro_rules! reductions {
    ($($(#[$doc:meta])* $name:ident, $name_of:ident: $start:ident, $combine:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<T: Scalar>(values: &[T]) -> T {
            $name_of(values, |value| value)
        }

        #[doc = concat!("As [`", stringify!($name), "`], of `term` of each value.")]
        #[inline(always)]
        pub fn $name_of<A: Copy, T: Scalar>(values: &[A], term: impl Fn(A) -> T) -> T {
            fold((values, values), T::Wide::$start, #[inline(always)] |value, _| term(value).to_wide(), T::Wide::$combine)
        }
    )*};
}

reductions! {
    /// The sum, which is zero for no values.
    sum, sum_of: NOTHING, plus;
    /// The greatest value, or a NaN if there is one. For no values it is negative infinity, or an integer's minimum.
    max, max_of: LOWEST, greater;
    /// The least value, or a NaN if there is one. For no values it is infinity, or an integer's maximum.
    min, min_of: HIGHEST, lesser;
}

/// The sum of `a[i] * b[i]`. Panics if the lengths differ.
#[inline(always)]
#[track_caller]
pub fn dot<T: Scalar>(a: &[T], b: &[T]) -> T {
    fold((a, b), T::Wide::NOTHING, |a: T, b: T| a.to_wide().times(b.to_wide()), T::Wide::plus)
}

/// The sum of `term(a[i], b[i])`. Panics if the lengths differ.
#[inline(always)]
#[track_caller]
pub fn sum_of_pairs<A: Copy, B: Copy, T: Scalar>(a: &[A], b: &[B], term: impl Fn(A, B) -> T) -> T {
    fold(
        (a, b),
        T::Wide::NOTHING,
        #[inline(always)]
        |a, b| term(a, b).to_wide(),
        T::Wide::plus,
    )
}
