//! The types that can be multiplied, and which kernel each pair takes.
//!
//! All of it is `#[inline]`, so that a kernel is compiled only in a crate that uses it.

use fearless_simd::Level;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use tilewright_runtime::Element;

use super::narrow::steps::{Native, Signed, Unsigned, Widening};
use super::narrow::{self, Convert};
use super::{Matrix, product};

/// The elements that [`gemm`](super::gemm) multiplies: `f32`, `f64`, `f16` and `bf16`.
pub trait Gemm: Element + sealed::Sealed {}

/// The left operands that [`gemm_mixed`](super::gemm_mixed) multiplies by elements `B`.
///
/// | left | `B` | `Sum` |
/// | --- | --- | --- |
/// | `f32` or `f16` | `f16` | `f32` |
/// | `f32` or `bf16` | `bf16` | `f32` |
/// | `u8` or `i8` | `i8` | `i32` |
#[diagnostic::on_unimplemented(
    message = "there is no mixed product of `{Self}` and `{B}`",
    note = "`f16` and `bf16` weights take their own type or `f32`, and `i8` weights take `u8` or `i8`"
)]
pub trait GemmMixed<B>: Element + sealed::Pair<B> {
    /// What the products are added in, which is also the result.
    type Sum: Element;

    #[doc(hidden)]
    fn __mixed_product(a: Matrix<'_, Self>, b: Matrix<'_, B>, out: &mut [Self::Sum]);
}

pub(super) mod sealed {
    pub trait Sealed: Sized {
        fn __product(a: super::Matrix<'_, Self>, b: super::Matrix<'_, Self>, out: &mut [Self]);
    }

    pub trait Pair<B> {}
}

macro_rules! products {
    ($($element:ty => |$a:ident, $b:ident, $out:ident| $body:expr;)*) => {$(
        impl Gemm for $element {}

        impl sealed::Sealed for $element {
            #[inline]
            fn __product($a: Matrix<'_, Self>, $b: Matrix<'_, Self>, $out: &mut [Self]) {
                $body
            }
        }
    )*};
}

products! {
    f32 => |a, b, out| product(a, b, out);
    f64 => |a, b, out| product(a, b, out);
    f16 => |a, b, out| of_f16(a, b, (out, |sums, out| out.convert_from_f32_slice(sums)));
    bf16 => |a, b, out| of_bf16(a, b, (out, |sums, out| out.convert_from_f32_slice(sums)));
}

macro_rules! __mixed_products {
    ($($left:ty, $right:ty => $sum:ty: |$a:ident, $b:ident, $out:ident| $body:expr;)*) => {$(
        impl sealed::Pair<$right> for $left {}

        impl GemmMixed<$right> for $left {
            type Sum = $sum;

            #[inline]
            fn __mixed_product($a: Matrix<'_, Self>, $b: Matrix<'_, $right>, out: &mut [$sum]) {
                let $out: (_, Convert<$sum, $sum>) = (out, |sums, out| out.copy_from_slice(sums));
                $body
            }
        }
    )*};
}

__mixed_products! {
    f16, f16 => f32: |a, b, out| of_f16(a, b, out);
    bf16, bf16 => f32: |a, b, out| of_bf16(a, b, out);
    f32, f16 => f32: |a, b, out| narrow::product::<Widening<f16>, _>(Level::new(), a, b, out);
    f32, bf16 => f32: |a, b, out| narrow::product::<Widening<bf16>, _>(Level::new(), a, b, out);
    u8, i8 => i32: |a, b, out| narrow::product::<Unsigned, _>(Level::new(), a, b, out);
    i8, i8 => i32: |a, b, out| narrow::product::<Signed, _>(Level::new(), a, b, out);
}

fn of_f16<Out>(a: Matrix<'_, f16>, b: Matrix<'_, f16>, out: (&mut [Out], Convert<f32, Out>)) {
    narrow::widened_product::<Widening<f16>, _, _>(
        Level::new(),
        (a, <[f16]>::convert_to_f32_slice),
        b,
        out,
    );
}

fn of_bf16<Out>(a: Matrix<'_, bf16>, b: Matrix<'_, bf16>, out: (&mut [Out], Convert<f32, Out>)) {
    let level = Level::new();
    if has_bf16_instruction(level) {
        narrow::product::<Native, _>(level, a, b, out);
    } else {
        narrow::widened_product::<Widening<bf16>, _, _>(
            level,
            (a, <[bf16]>::convert_to_f32_slice),
            b,
            out,
        );
    }
}

#[inline]
fn has_bf16_instruction(_level: Level) -> bool {
    #[cfg(target_arch = "x86_64")]
    return _level.as_avx512().is_some_and(|simd| crate::simd::Bf16Dot::new(simd).is_native());
    #[cfg(not(target_arch = "x86_64"))]
    false
}
