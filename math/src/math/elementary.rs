//! Elementary functions with selects for branches. They use no fused multiply-add, which would round
//! differently where it is missing.

use fearless_simd::{Simd, SimdFloat};

use super::tables;

/// `f32`, `f64`, and the vectors of either that [`simd::map`](crate::simd::map) and the SIMD token give.
///
/// `Level` only tells the two kinds apart, and is always inferred.
pub trait Real<Level = ()>: sealed::Lanes<Level> {}

impl Real for f32 {}
impl Real for f64 {}
impl<S: Simd, V: SimdFloat<S, Element: sealed::Functions>> Real<(S,)> for V {}

mod sealed {
    pub trait Lanes<Level>: Copy {
        type Lane: Functions;
        fn each(self, function: impl Fn(Self::Lane) -> Self::Lane) -> Self;
    }

    pub trait Functions: Copy {
        fn exp(self) -> Self;
        fn ln(self) -> Self;
        fn tanh(self) -> Self;
        fn erf(self) -> Self;
        fn sin(self) -> Self;
        fn cos(self) -> Self;
    }
}

impl<S: Simd, V: SimdFloat<S, Element: sealed::Functions>> sealed::Lanes<(S,)> for V {
    type Lane = V::Element;

    #[inline(always)]
    fn each(mut self, function: impl Fn(V::Element) -> V::Element) -> Self {
        for lane in self.as_mut_slice() {
            *lane = function(*lane);
        }
        self
    }
}

macro_rules! public {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<T: Real<Level>, Level>(x: T) -> T {
            x.each(#[inline(always)] |x| sealed::Functions::$name(x))
        }
    )*};
}

public! {
    /// `e^x`, within 4 ulp.
    exp,
    /// The natural logarithm, within 4 ulp.
    ln,
    /// The hyperbolic tangent, within 4 ulp.
    tanh,
    /// The error function, within 4 ulp.
    erf,
    /// The sine, within 4 ulp up to 10,000 either way. Beyond, it is as if `x` were off by up to 4 ulp too.
    sin,
    /// The cosine, as accurate as [`sin`].
    cos,
}

macro_rules! functions {
    ($module:ident, $float:ident, $bits:ident, exp: $lowest:literal..$highest:literal, tanh: $tanh:literal, erf: $erf:literal) => {
        mod $module {
            use std::$float::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};

            use super::tables::$module::{COS, ERF, ERFC, EXP, HALF_PI, LN, LN_2, SIN};

            const FRACTION: u32 = $float::MANTISSA_DIGITS - 1;
            const ONE: $bits = (1.0 as $float).to_bits();
            /// Adding this rounds to a whole number, and leaves that number in the lowest bits.
            const ROUND: $float = (3_u64 << (FRACTION - 1)) as $float;

            /// The even and the odd terms apart, which halves the chain of operations that wait for one another.
            #[inline(always)]
            fn polynomial<const N: usize>(coefficients: [$float; N], x: $float) -> $float {
                let mut sums = [0.0; 2];
                for power in (0..N).rev() {
                    let (sum, coefficient) = (&mut sums[power % 2], coefficients[power]);
                    *sum = if power + 2 >= N { coefficient } else { *sum * (x * x) + coefficient };
                }
                sums[0] + x * sums[1]
            }

            /// It keeps a NaN.
            #[inline(always)]
            fn at_most(x: $float, limit: $float) -> $float {
                if x > limit { limit } else { x }
            }

            /// `2^n`, from the bits of `n + ROUND`.
            #[inline(always)]
            fn power_of_two(rounded: $bits) -> $float {
                $float::from_bits((rounded << FRACTION).wrapping_add(ONE))
            }

            /// The `n + ROUND` and `m` for which `e^x = 2^n (1 + m)`.
            #[inline(always)]
            fn exp_parts(x: $float) -> ($bits, $float) {
                let rounded = x * LOG2_E + ROUND;
                let n = rounded - ROUND;
                let r = x - n * LN_2[0] - n * LN_2[1];
                (rounded.to_bits(), r + r * r * polynomial(EXP, r))
            }

            /// `sin(x + quarters pi / 2)`, for an `x` that is not negative.
            #[inline(always)]
            fn sine(x: $float, quarters: $bits) -> $float {
                let (rounded, mut r) = (x * FRAC_2_PI + ROUND, x);
                for part in HALF_PI {
                    r -= (rounded - ROUND) * part;
                }
                // Only for a huge `x` is it out of range.
                let (r, quarters) =
                    (-at_most(-at_most(r, 1.0), 1.0), rounded.to_bits().wrapping_add(quarters));
                let (sine, cosine) = (
                    r + r * (r * r) * polynomial(SIN, r * r),
                    1.0 + r * r * polynomial(COS, r * r),
                );
                let size = if quarters & 1 == 0 { sine } else { cosine };
                $float::from_bits(size.to_bits() ^ (quarters >> 1 << ($bits::BITS - 1)))
            }

            impl super::sealed::Lanes<()> for $float {
                type Lane = Self;

                #[inline(always)]
                fn each(self, function: impl Fn(Self) -> Self) -> Self {
                    function(self)
                }
            }

            impl super::sealed::Functions for $float {
                #[inline(always)]
                fn exp(self) -> Self {
                    // Underflowing is slow on some CPUs, and masked scores would do it all the time.
                    let vanishes = self < $lowest;
                    let (n, m) = exp_parts(if vanishes { 0.0 } else { at_most(self, $highest) });
                    // In two halves, `2^n` reaches the subnormals and infinity.
                    let result =
                        (1.0 + m) * power_of_two(n >> 1) * power_of_two(n.wrapping_sub(n >> 1));
                    if vanishes { 0.0 } else { result }
                }

                #[inline(always)]
                fn ln(self) -> Self {
                    // x = 2^n (1 + f) with 1 + f around one, and ln(1 + f) = 2 atanh(s).
                    const BIAS: $float = ROUND + (ONE >> FRACTION) as $float;
                    let is_small = self < Self::MIN_POSITIVE;
                    let normal = if is_small { self * (1_u64 << FRACTION) as Self } else { self };
                    let shifted = normal.to_bits().wrapping_add(ONE - FRAC_1_SQRT_2.to_bits());
                    let bias = if is_small { BIAS + FRACTION as Self } else { BIAS };
                    let n = Self::from_bits(ROUND.to_bits() | shifted >> FRACTION) - bias;
                    let f = Self::from_bits(
                        (shifted & ((1 << FRACTION) - 1)) + FRAC_1_SQRT_2.to_bits(),
                    ) - 1.0;
                    let s = f / (2.0 + f);
                    let rest = s * (f - s * s * polynomial(LN, s * s));
                    let usual = n * LN_2[0] + (f - (rest - n * LN_2[1]));
                    let result = if self < Self::INFINITY { usual } else { self };
                    let result = if self == 0.0 { Self::NEG_INFINITY } else { result };
                    // All ones are a NaN.
                    Self::from_bits(result.to_bits() | $bits::from(self < 0.0).wrapping_neg())
                }

                #[inline(always)]
                fn tanh(self) -> Self {
                    let (n, m) = exp_parts(2.0 * at_most(self.abs(), $tanh));
                    let less_one = power_of_two(n) * m + (power_of_two(n) - 1.0);
                    (less_one / (less_one + 2.0)).copysign(self)
                }

                #[inline(always)]
                fn erf(self) -> Self {
                    let x = at_most(self.abs(), $erf);
                    let near = x + x * polynomial(ERF, x * x);
                    let root = polynomial(ERFC, x - 1.0);
                    let fourth = (root * root) * (root * root);
                    let far = 1.0 - fourth * fourth;
                    (if x >= 1.0 { far } else { near }).copysign(self)
                }

                #[inline(always)]
                fn sin(self) -> Self {
                    sine(self.abs(), self.to_bits() >> ($bits::BITS - 1) << 1)
                }

                #[inline(always)]
                fn cos(self) -> Self {
                    sine(self.abs(), 1)
                }
            }
        }
    };
}

// Beyond these limits, a result is constant.
functions!(single, f32, u32, exp: -104.0..89.0, tanh: 9.5, erf: 4.0);
functions!(double, f64, u64, exp: -746.0..710.0, tanh: 20.0, erf: 6.0);
