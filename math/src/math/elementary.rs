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
        fn each(self, other: Self, function: impl Fn(Self::Lane, Self::Lane) -> Self::Lane)
        -> Self;
    }

    pub trait Functions: Copy {
        fn exp(self) -> Self;
        fn ln(self) -> Self;
        fn tanh(self) -> Self;
        fn erf(self) -> Self;
        fn sin(self) -> Self;
        fn cos(self) -> Self;
        fn exp2(self) -> Self;
        fn log2(self) -> Self;
        fn floor(self) -> Self;
        fn ceil(self) -> Self;
        fn trunc(self) -> Self;
        fn round(self) -> Self;
        fn round_ties_even(self) -> Self;
        fn powf(self, power: Self) -> Self;
        fn atan2(self, x: Self) -> Self;
    }
}

impl<S: Simd, V: SimdFloat<S, Element: sealed::Functions>> sealed::Lanes<(S,)> for V {
    type Lane = V::Element;

    #[inline(always)]
    fn each(
        mut self,
        other: Self,
        function: impl Fn(V::Element, V::Element) -> V::Element,
    ) -> Self {
        for (lane, &other) in self.as_mut_slice().iter_mut().zip(other.as_slice()) {
            *lane = function(*lane, other);
        }
        self
    }
}

macro_rules! public {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<T: Real<Level>, Level>(x: T) -> T {
            x.each(x, #[inline(always)] |x, _| sealed::Functions::$name(x))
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
    /// `2^x`, within 4 ulp, and exact for a whole number.
    exp2,
    /// The logarithm to base 2, within 4 ulp, and exact for a power of two.
    log2,
    /// The greatest whole number that is not above `x`.
    floor,
    /// The least whole number that is not below `x`.
    ceil,
    /// `x` without its fraction.
    trunc,
    /// The nearest whole number. A half goes away from zero.
    round,
    /// The nearest whole number. A half goes to the even one.
    round_ties_even,
}

/// `x^power`, within 4 ulp, or 16 for an `f64` result beyond `1e30` or below `1e-30`.
#[inline(always)]
pub fn powf<T: Real<Level>, Level>(x: T, power: T) -> T {
    #[expect(clippy::redundant_closure, reason = "only a closure is sure to be inlined")]
    x.each(
        power,
        #[inline(always)]
        |x, power| sealed::Functions::powf(x, power),
    )
}

/// The angle of the point `(x, y)`, from `-pi` to `pi`, within 4 ulp.
#[inline(always)]
pub fn atan2<T: Real<Level>, Level>(y: T, x: T) -> T {
    #[expect(clippy::redundant_closure, reason = "as in `powf`")]
    y.each(
        x,
        #[inline(always)]
        |y, x| sealed::Functions::atan2(y, x),
    )
}

macro_rules! functions {
    ($module:ident, $float:ident, $bits:ident, exp: $lowest:literal..$highest:literal, tanh: $tanh:literal, erf: $erf:literal, terms: [$atanh:literal, $atan:literal]) => {
        mod $module {
            use std::$float::consts::{self, FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};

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

            /// `1/3, 1/5, ..`, which make the series of `atanh` and `atan` after their first terms.
            const fn odd_reciprocals<const N: usize>() -> [$float; N] {
                let mut terms = [0.0; N];
                let mut at = 0;
                while at < N {
                    terms[at] = 1.0 / (2 * at + 3) as $float;
                    at += 1;
                }
                terms
            }

            /// With so few digits that the product of two such is exact.
            #[inline(always)]
            fn upper_half(x: $float) -> $float {
                $float::from_bits(x.to_bits() & $bits::MAX << $float::MANTISSA_DIGITS.div_ceil(2))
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

            /// The `n + ROUND` and `m` for which `e^(x + tail) = 2^n (1 + m)`, where `tail` is tiny.
            #[inline(always)]
            fn exp_parts(x: $float, tail: $float) -> ($bits, $float) {
                let rounded = x * LOG2_E + ROUND;
                let n = rounded - ROUND;
                let r = x - n * LN_2[0] - (n * LN_2[1] - tail);
                (rounded.to_bits(), r + r * r * polynomial(EXP, r))
            }

            /// In two halves, `2^n` reaches the subnormals and infinity.
            #[inline(always)]
            fn scaled((n, m): ($bits, $float)) -> $float {
                (1.0 + m) * power_of_two(n >> 1) * power_of_two(n.wrapping_sub(n >> 1))
            }

            #[inline(always)]
            fn exp_with_tail(x: $float, tail: $float) -> $float {
                // Underflowing is slow on some CPUs, and masked scores would do it all the time.
                let vanishes = x < $lowest;
                let result =
                    scaled(exp_parts(if vanishes { 0.0 } else { at_most(x, $highest) }, tail));
                if vanishes { 0.0 } else { result }
            }

            /// The `n` and `f` for which `x = 2^n (1 + f)`, with `1 + f` around one.
            #[inline(always)]
            fn ln_parts(x: $float) -> ($float, $float) {
                const BIAS: $float = ROUND + (ONE >> FRACTION) as $float;
                let is_small = x < $float::MIN_POSITIVE;
                let normal = if is_small { x * (1_u64 << FRACTION) as $float } else { x };
                let shifted = normal.to_bits().wrapping_add(ONE - FRAC_1_SQRT_2.to_bits());
                let bias = if is_small { BIAS + FRACTION as $float } else { BIAS };
                let n = $float::from_bits(ROUND.to_bits() | shifted >> FRACTION) - bias;
                (
                    n,
                    $float::from_bits((shifted & ((1 << FRACTION) - 1)) + FRAC_1_SQRT_2.to_bits())
                        - 1.0,
                )
            }

            /// `f - ln(1 + f)`, by way of `ln(1 + f) = 2 atanh(s)`.
            #[inline(always)]
            fn ln_shortfall(f: $float) -> $float {
                let s = f / (2.0 + f);
                s * (f - s * s * polynomial(LN, s * s))
            }

            /// A logarithm of `x`: the `usual` one if `x` is positive and finite.
            #[inline(always)]
            fn logarithm(x: $float, usual: $float) -> $float {
                let result = if x < $float::INFINITY { usual } else { x };
                let result = if x == 0.0 { $float::NEG_INFINITY } else { result };
                // All ones are a NaN.
                $float::from_bits(result.to_bits() | $bits::from(x < 0.0).wrapping_neg())
            }

            /// `ln(x)` as a sum whose first part is an upper half. A power magnifies its error.
            #[inline(always)]
            fn precise_ln(x: $float) -> [$float; 2] {
                let (n, f) = ln_parts(x);
                let (inverse, divisor) = (1.0 / (2.0 + f), upper_half(2.0 + f));
                let high = upper_half(f * inverse);
                let low = (f - high * divisor - high * (f - (divisor - 2.0))) * inverse;
                let s = high + low;
                let series = s * (s * s) * polynomial(const { odd_reciprocals::<$atanh>() }, s * s);
                let parts = [n * LN_2[0], 2.0 * high, 2.0 * (low + series) + n * LN_2[1]];
                let upper = upper_half(parts[0] + parts[1] + parts[2]);
                [upper, parts[0] - upper + parts[1] + parts[2]]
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
                fn each(self, other: Self, function: impl Fn(Self, Self) -> Self) -> Self {
                    function(self, other)
                }
            }

            impl super::sealed::Functions for $float {
                #[inline(always)]
                fn exp(self) -> Self {
                    exp_with_tail(self, 0.0)
                }

                #[inline(always)]
                fn exp2(self) -> Self {
                    let vanishes = self < $lowest * LOG2_E;
                    let x = if vanishes { 0.0 } else { at_most(self, $highest * LOG2_E) };
                    let rounded = x + ROUND;
                    let r = (x - (rounded - ROUND)) * consts::LN_2;
                    let result = scaled((rounded.to_bits(), r + r * r * polynomial(EXP, r)));
                    if vanishes { 0.0 } else { result }
                }

                #[inline(always)]
                fn ln(self) -> Self {
                    let (n, f) = ln_parts(self);
                    logarithm(self, n * LN_2[0] + (f - (ln_shortfall(f) - n * LN_2[1])))
                }

                #[inline(always)]
                fn log2(self) -> Self {
                    let (n, f) = ln_parts(self);
                    logarithm(self, n + (f - ln_shortfall(f)) * LOG2_E)
                }

                #[inline(always)]
                fn powf(self, power: Self) -> Self {
                    use super::sealed::Functions;
                    let [upper, lower] = precise_ln(self.abs());
                    let rough = power * logarithm(self.abs(), upper);
                    let head = upper_half(power) * upper;
                    let rest = (power - upper_half(power)) * upper + power * lower;
                    let is_moderate = rough.abs() < 2.0 * $highest;
                    let exponent = if is_moderate { head + rest } else { rough };
                    let size = exp_with_tail(
                        exponent,
                        if is_moderate { rest - (exponent - head) } else { 0.0 },
                    );

                    let is_whole = Functions::trunc(power) == power;
                    let is_odd = is_whole & (Functions::trunc(0.5 * power) != 0.5 * power);
                    let is_one = (power == 0.0) | (self == 1.0) | ((self == -1.0) & is_whole);
                    let size = if is_one { 1.0 } else { size };
                    let has_no_root = (self < 0.0) & (self > Self::NEG_INFINITY) & !is_whole;
                    let result = if is_odd { size.copysign(self) } else { size };
                    if has_no_root { Self::NAN } else { result }
                }

                #[inline(always)]
                fn atan2(self, x: Self) -> Self {
                    const TAN_OF_AN_EIGHTH: $float = consts::SQRT_2 - 1.0;
                    let is_steep = self.abs() > x.abs();
                    let (less, more) =
                        if is_steep { (x.abs(), self.abs()) } else { (self.abs(), x.abs()) };
                    // Two zeros make an angle of nothing, and two infinities one of `pi / 4`.
                    let ratio =
                        if less == more { Self::from(u8::from(less > 0.0)) } else { less / more };
                    let is_turned = ratio > TAN_OF_AN_EIGHTH;
                    let z = if is_turned { (ratio - 1.0) / (ratio + 1.0) } else { ratio };
                    let near = z - z
                        * (z * z)
                        * polynomial(const { odd_reciprocals::<$atan>() }, -(z * z));
                    let angle = if is_turned { consts::FRAC_PI_4 + near } else { near };
                    let angle = if is_steep { consts::FRAC_PI_2 - angle } else { angle };
                    (if x.is_sign_negative() { consts::PI - angle } else { angle }).copysign(self)
                }

                #[inline(always)]
                fn round_ties_even(self) -> Self {
                    /// From here on, every number is whole.
                    const WHOLE: $float = (1_u64 << FRACTION) as $float;
                    if self.abs() < WHOLE {
                        (self.abs() + WHOLE - WHOLE).copysign(self)
                    } else {
                        self
                    }
                }

                #[inline(always)]
                fn floor(self) -> Self {
                    let nearest = super::sealed::Functions::round_ties_even(self);
                    if nearest > self { nearest - 1.0 } else { nearest }
                }

                #[inline(always)]
                fn ceil(self) -> Self {
                    -super::sealed::Functions::floor(-self)
                }

                #[inline(always)]
                fn trunc(self) -> Self {
                    super::sealed::Functions::floor(self.abs()).copysign(self)
                }

                #[inline(always)]
                fn round(self) -> Self {
                    let below = super::sealed::Functions::floor(self.abs());
                    (if self.abs() - below >= 0.5 { below + 1.0 } else { below }).copysign(self)
                }

                #[inline(always)]
                fn tanh(self) -> Self {
                    let (n, m) = exp_parts(2.0 * at_most(self.abs(), $tanh), 0.0);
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
functions!(single, f32, u32, exp: -104.0..89.0, tanh: 9.5, erf: 4.0, terms: [5, 9]);
functions!(double, f64, u64, exp: -746.0..710.0, tanh: 20.0, erf: 6.0, terms: [11, 20]);
