//! The element types that are computed on as vectors of `f32`.

use fearless_simd::{Simd, SimdBase};
use half::{bf16, f16};

use super::convert;
use tilewright_runtime::Element;

/// The most `f32` lanes that any level has.
pub(super) const MOST_LANES: usize = 16;

/// `f32`, `f16` and `bf16`: the types that load into and store from vectors of `f32`.
///
/// Stores round to nearest even, and every level gives the same bits, NaNs aside. `half`'s own
/// scalar conversions check CPU features on every call and do not vectorise; these do neither.
pub trait Float: Element + sealed::Sealed {
    /// One vector from the start of `values`. Panics if there are too few.
    fn load<S: Simd>(simd: S, values: &[Self]) -> S::f32s;

    /// Stores one vector at the start of `values`. Panics if there are too few.
    fn store<S: Simd>(simd: S, vector: S::f32s, values: &mut [Self]);

    /// One value as an `f32`.
    #[inline(always)]
    fn widen<S: Simd>(self, simd: S) -> f32 {
        Self::load(simd, &[self; MOST_LANES])[0]
    }

    /// The value nearest to an `f32`.
    #[inline(always)]
    fn narrow<S: Simd>(simd: S, value: f32) -> Self {
        let mut values = [Self::zeroed(); MOST_LANES];
        Self::store(simd, S::f32s::splat(simd, value), &mut values);
        values[0]
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for half::f16 {}
    impl Sealed for half::bf16 {}
}

impl Float for f32 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self]) -> S::f32s {
        S::f32s::from_slice(simd, &values[..S::f32s::LEN])
    }

    #[inline(always)]
    fn store<S: Simd>(_: S, vector: S::f32s, values: &mut [Self]) {
        vector.store_slice(&mut values[..S::f32s::LEN]);
    }
}

macro_rules! half_float {
    ($half:ty, $widen:path, $narrow:path) => {
        impl Float for $half {
            #[inline(always)]
            fn load<S: Simd>(simd: S, values: &[Self]) -> S::f32s {
                let mut wide = [0.0; MOST_LANES];
                $widen(simd, &values[..S::f32s::LEN], &mut wide[..S::f32s::LEN]);
                f32::load(simd, &wide)
            }

            #[inline(always)]
            fn store<S: Simd>(simd: S, vector: S::f32s, values: &mut [Self]) {
                $narrow(simd, vector.as_slice(), &mut values[..S::f32s::LEN]);
            }
        }
    };
}
half_float!(f16, convert::widen_f16, convert::narrow_f16);
half_float!(bf16, convert::widen_bf16, convert::narrow_bf16);
