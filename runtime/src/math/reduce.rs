//! Reductions of a slice, in an order that follows from its length alone.

use half::{bf16, f16};

use crate::base::Element;

/// Running results, enough to hide the latency of an addition at any level.
const LANES: usize = 32;
const FEW_LANES: usize = 8;

/// A built-in number: `f16`, `bf16`, `f32`, `f64` or an 8- to 64-bit integer.
///
/// Halves are summed in `f32` and rounded once. Integers wrap.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a built-in number")]
pub trait Scalar: Element + sealed::Widen {}

mod sealed {
    pub trait Widen {
        type Wide: Arithmetic;
        fn to_wide(self) -> Self::Wide;
        fn from_wide(wide: Self::Wide) -> Self;
    }

    pub trait Arithmetic: Copy {
        const IS_INTEGER: bool;
        const NOTHING: Self;
        const LOWEST: Self;
        const HIGHEST: Self;
        fn plus(self, other: Self) -> Self;
        fn times(self, other: Self) -> Self;
        fn greater(self, other: Self) -> Self;
        fn lesser(self, other: Self) -> Self;
    }
}

use sealed::{Arithmetic, Widen};

macro_rules! scalars {
    ($($scalar:ty)*: $wide:ty, $widen:expr, $narrow:expr) => {$(
        #[diagnostic::do_not_recommend]
        impl Scalar for $scalar {}

        impl Widen for $scalar {
            type Wide = $wide;

            #[inline(always)]
            fn to_wide(self) -> $wide {
                $widen(self)
            }

            #[inline(always)]
            fn from_wide(wide: $wide) -> Self {
                $narrow(wide)
            }
        }
    )*};
}

scalars!(f32 f64 i8 i16 i32 i64 u8 u16 u32 u64: Self, std::convert::identity, std::convert::identity);
scalars!(f16 bf16: f32, Self::to_f32, Self::from_f32);

macro_rules! arithmetic {
    ($($wide:ty)*: $lowest:ident..$highest:ident, $plus:expr, $times:expr, $greater:expr, $lesser:expr) => {$(
        impl Arithmetic for $wide {
            const IS_INTEGER: bool = 0.5 as Self == 0 as Self;
            const NOTHING: Self = 0 as Self;
            const LOWEST: Self = Self::$lowest;
            const HIGHEST: Self = Self::$highest;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                $greater(self, other)
            }

            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                $lesser(self, other)
            }
        }
    )*};
}

arithmetic!(i8 i16 i32 i64 u8 u16 u32 u64: MIN..MAX, Self::wrapping_add, Self::wrapping_mul, Ord::max, Ord::min);
arithmetic!(
    f32 f64: NEG_INFINITY..INFINITY,
    std::ops::Add::add,
    std::ops::Mul::mul,
    |a: Self, b: Self| if (b > a) | b.is_nan() { b } else { a },
    |a: Self, b: Self| if (b < a) | b.is_nan() { b } else { a }
);

/// Deals the terms to `N` running results for as long as that comes out even. Returns the rest.
#[inline(always)]
fn deal<'a, A: Copy, B: Copy, W: Copy, const N: usize>(
    lanes: &mut [W; N],
    (a, b): (&'a [A], &'a [B]),
    step: &impl Fn(W, A, B) -> W,
) -> (&'a [A], &'a [B]) {
    let ((a, rest_of_a), (b, rest_of_b)) = (a.as_chunks::<N>(), b.as_chunks::<N>());
    for (a, b) in a.iter().zip(b) {
        for lane in 0..N {
            lanes[lane] = step(lanes[lane], a[lane], b[lane]);
        }
    }
    (rest_of_a, rest_of_b)
}

/// Combines each of the first half with its place in the second, until `N` are left.
#[inline(always)]
fn halved<W: Copy, const M: usize, const N: usize>(
    mut lanes: [W; M],
    combine: &impl Fn(W, W) -> W,
) -> [W; N] {
    let mut len = M;
    while len > N {
        len /= 2;
        for lane in 0..len {
            lanes[lane] = combine(lanes[lane], lanes[lane + len]);
        }
    }
    std::array::from_fn(|lane| lanes[lane])
}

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
