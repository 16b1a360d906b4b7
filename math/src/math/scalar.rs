//! The built-in numbers, and the wider types that their arithmetic is done in.

use half::{bf16, f16};

use crate::simd::{self, Simd};
use tilewright_runtime::Element;

/// A built-in number: `f16`, `bf16`, `f32`, `f64` or an 8- to 64-bit integer.
///
/// Halves are summed in `f32` and rounded once. Integers wrap.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a built-in number")]
pub trait Scalar: Element + Widen {}

/// Conversion to and from the type that arithmetic is done in. Only the conversions of slices vectorise.
///
/// A bound of [`Scalar`] brings these names into a user's scope, so none may be one of
/// [`simd::Float`]'s or of `std`'s traits.
#[doc(hidden)]
pub trait Widen: Element {
    type Wide: Arithmetic + Scalar<Wide = Self::Wide>;
    const IS_HALF: bool = size_of::<Self>() < size_of::<Self::Wide>();

    fn to_wide(self) -> Self::Wide;
    fn from_wide(wide: Self::Wide) -> Self;

    /// `values` as wide numbers: themselves if they already are, and otherwise
    /// converted into the start of `buffer`.
    fn widened<'a>(
        simd: impl Simd,
        values: &'a [Self],
        buffer: &'a mut [Self::Wide],
    ) -> &'a [Self::Wide];

    /// `values` themselves, if they already are wide.
    fn as_wide_mut(values: &mut [Self]) -> Option<&mut [Self::Wide]>;

    /// Converts between slices of equal length.
    fn widen_slice(simd: impl Simd, from: &[Self], to: &mut [Self::Wide]);

    /// Converts between slices of equal length.
    fn narrow_slice(simd: impl Simd, from: &[Self::Wide], to: &mut [Self]);

    /// `sums[i] += values[i]`, for slices of equal length.
    fn add_widened(simd: impl Simd, values: &[Self], sums: &mut [Self::Wide]);
}

/// What reductions need of a wide number. Integers wrap.
#[doc(hidden)]
pub trait Arithmetic: Element {
    const IS_INTEGER: bool;
    /// What a sum, a maximum and a minimum start from.
    const NOTHING: Self;
    const LOWEST: Self;
    const HIGHEST: Self;
    /// Adding it changes nothing, not even a `-0.0`.
    const __MINUS_ZERO: Self;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// The greater of the two, or a NaN if either is one.
    fn greater(self, other: Self) -> Self;
    /// The lesser of the two, or a NaN if either is one.
    fn lesser(self, other: Self) -> Self;
}

macro_rules! already_wide {
    ($($number:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Scalar for $number {}

        impl Widen for $number {
            type Wide = Self;

            #[inline(always)]
            fn to_wide(self) -> Self {
                self
            }

            #[inline(always)]
            fn from_wide(wide: Self) -> Self {
                wide
            }

            #[inline(always)]
            fn widened<'a>(_: impl Simd, values: &'a [Self], _: &'a mut [Self]) -> &'a [Self] {
                values
            }

            #[inline(always)]
            fn as_wide_mut(values: &mut [Self]) -> Option<&mut [Self]> {
                Some(values)
            }

            #[inline(always)]
            fn widen_slice(_: impl Simd, from: &[Self], to: &mut [Self]) {
                to.copy_from_slice(from);
            }

            #[inline(always)]
            fn narrow_slice(_: impl Simd, from: &[Self], to: &mut [Self]) {
                to.copy_from_slice(from);
            }

            #[inline(always)]
            fn add_widened(_: impl Simd, values: &[Self], sums: &mut [Self]) {
                for (sum, &value) in sums.iter_mut().zip(values) {
                    *sum = sum.plus(value);
                }
            }
        }
    )*};
}

already_wide!(f32, f64, i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! halves {
    ($($half:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Scalar for $half {}

        impl Widen for $half {
            type Wide = f32;

            #[inline(always)]
            fn to_wide(self) -> f32 {
                self.to_f32()
            }

            #[inline(always)]
            fn from_wide(wide: f32) -> Self {
                Self::from_f32(wide)
            }

            #[inline(always)]
            fn widened<'a>(simd: impl Simd, values: &'a [Self], buffer: &'a mut [f32]) -> &'a [f32] {
                let buffer = &mut buffer[..values.len()];
                Self::widen_slice(simd, values, buffer);
                buffer
            }

            #[inline(always)]
            fn as_wide_mut(_: &mut [Self]) -> Option<&mut [f32]> {
                None
            }

            #[inline(always)]
            fn widen_slice(simd: impl Simd, from: &[Self], to: &mut [f32]) {
                simd::map(simd, from, to, |lanes| lanes);
            }

            #[inline(always)]
            fn narrow_slice(simd: impl Simd, from: &[f32], to: &mut [Self]) {
                simd::map(simd, from, to, |lanes| lanes);
            }

            #[inline(always)]
            fn add_widened(simd: impl Simd, values: &[Self], sums: &mut [f32]) {
                simd::zip_map_in_place(simd, sums, values, |sums, values| sums + values);
            }
        }
    )*};
}

halves!(f16, bf16);

macro_rules! arithmetic {
    ($($wide:ty)*: $lowest:ident..$highest:ident, $plus:expr, $times:expr, $greater:expr, $lesser:expr) => {$(
        impl Arithmetic for $wide {
            const IS_INTEGER: bool = 0.5 as Self == 0 as Self;
            const NOTHING: Self = 0 as Self;
            const __MINUS_ZERO: Self = -0.0 as Self;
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
