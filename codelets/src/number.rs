//! The element types that ops compute with.

use tilewright_runtime::simd::{self, Simd};
use tilewright_runtime::{Element, bf16, f16};

pub(crate) use crate::compute_type::ComputeType;

/// A built-in element: `f16`, `bf16`, `f32`, `f64`, or an 8- to 64-bit integer.
///
/// Halves are computed in `f32` and rounded once. Integers wrap on overflow.
pub trait Number: Element + Widen {}

/// Conversion to and from the type that arithmetic is done in.
pub trait Widen: Element {
    type Wide: ComputeType + Number<Wide = Self::Wide>;
    const IS_HALF: bool = size_of::<Self>() < size_of::<Self::Wide>();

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
    fn widen(simd: impl Simd, from: &[Self], to: &mut [Self::Wide]);

    /// Converts between slices of equal length.
    fn narrow(simd: impl Simd, from: &[Self::Wide], to: &mut [Self]);

    /// `sums[i] += values[i]`, for slices of equal length.
    fn accumulate(simd: impl Simd, values: &[Self], sums: &mut [Self::Wide]);
}

macro_rules! already_wide {
    ($($number:ty),*) => {$(
        impl Number for $number {}

        impl Widen for $number {
            type Wide = Self;

            #[inline(always)]
            fn widened<'a>(_: impl Simd, values: &'a [Self], _: &'a mut [Self]) -> &'a [Self] {
                values
            }

            #[inline(always)]
            fn as_wide_mut(values: &mut [Self]) -> Option<&mut [Self]> {
                Some(values)
            }

            #[inline(always)]
            fn widen(_: impl Simd, from: &[Self], to: &mut [Self]) {
                to.copy_from_slice(from);
            }

            #[inline(always)]
            fn narrow(_: impl Simd, from: &[Self], to: &mut [Self]) {
                to.copy_from_slice(from);
            }

            #[inline(always)]
            fn accumulate(_: impl Simd, values: &[Self], sums: &mut [Self]) {
                for (sum, &value) in sums.iter_mut().zip(values) {
                    *sum = ComputeType::add(*sum, value);
                }
            }
        }
    )*};
}

already_wide!(f32, f64, i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! halves {
    ($($half:ty),*) => {$(
        impl Number for $half {}

        impl Widen for $half {
            type Wide = f32;

            #[inline(always)]
            fn widened<'a>(simd: impl Simd, values: &'a [Self], buffer: &'a mut [f32]) -> &'a [f32] {
                let buffer = &mut buffer[..values.len()];
                Self::widen(simd, values, buffer);
                buffer
            }

            #[inline(always)]
            fn as_wide_mut(_: &mut [Self]) -> Option<&mut [f32]> {
                None
            }

            #[inline(always)]
            fn widen(simd: impl Simd, from: &[Self], to: &mut [f32]) {
                simd::map(simd, from, to, |lanes| lanes);
            }

            #[inline(always)]
            fn narrow(simd: impl Simd, from: &[f32], to: &mut [Self]) {
                simd::map(simd, from, to, |lanes| lanes);
            }

            #[inline(always)]
            fn accumulate(simd: impl Simd, values: &[Self], sums: &mut [f32]) {
                simd::zip_map_in_place(simd, sums, values, |sums, values| sums + values);
            }
        }
    )*};
}

halves!(f16, bf16);
