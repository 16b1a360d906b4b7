//! Scalar arithmetic, alike for floats and integers.

use tilewright_math::math::__private::Arithmetic;
use tilewright_math::math::cast;

/// What ops need of a wide number, beyond what reductions do. Integers wrap, and give zero for a
/// divisor of zero.
pub trait ComputeType: Arithmetic + PartialEq {
    const IS_F32: bool = !Self::IS_INTEGER && size_of::<Self>() == size_of::<f32>();

    fn sub(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    fn rem(self, other: Self) -> Self;

    fn to_exact(self) -> Exact;
    /// As Rust's `as`.
    fn from_exact(exact: Exact) -> Self;
}

/// Any number without loss. Once inlined, it costs nothing.
#[derive(Clone, Copy)]
pub enum Exact {
    Signed(i64),
    Unsigned(u64),
    Single(f32),
    Double(f64),
}

impl Exact {
    /// An `f32` that rounds to the same half as this number does. Rounding to nearest twice could
    /// give another; rounding first to the neighbour with an odd last bit cannot.
    #[inline(always)]
    pub fn for_half(self) -> Self {
        let sticky = |magnitude: u64| match magnitude >> 53 {
            0 => magnitude as f64,
            _ => ((magnitude & !0x7ff) | (u64::from(magnitude & 0x7ff != 0) << 11)) as f64,
        };
        let value = match self {
            Self::Single(_) => return self,
            Self::Signed(value) => sticky(value.unsigned_abs()).copysign(value as f64),
            Self::Unsigned(value) => sticky(value),
            Self::Double(value) => value,
        };
        let nearest = value as f32;
        let (kept, wanted) = (f64::from(nearest).abs(), value.abs());
        let truncated = nearest.to_bits() - u32::from(kept > wanted);
        Self::Single(f32::from_bits(truncated | u32::from(kept != wanted)))
    }
}

macro_rules! wide {
    ($number:ty, $exact:ident, $($name:ident: $body:expr),*) => {
        impl ComputeType for $number {
            $(#[inline(always)]
            fn $name(self, other: Self) -> Self {
                $body(self, other)
            })*

            #[inline(always)]
            fn to_exact(self) -> Exact {
                Exact::$exact(self.into())
            }

            #[inline(always)]
            fn from_exact(exact: Exact) -> Self {
                match exact {
                    Exact::Signed(value) => value as Self,
                    Exact::Unsigned(value) => value as Self,
                    Exact::Single(value) => cast(value),
                    Exact::Double(value) => cast(value),
                }
            }
        }
    };
}

macro_rules! floats {
    ($($float:ty: $exact:ident),*) => {$(
        wide!($float, $exact,
            sub: std::ops::Sub::sub,
            div: std::ops::Div::div,
            rem: std::ops::Rem::rem
        );
    )*};
}
floats!(f32: Single, f64: Double);

macro_rules! integers {
    ($exact:ident: $($integer:ty),*) => {$(
        wide!($integer, $exact,
            sub: Self::wrapping_sub,
            div: |a: Self, b| if b == 0 { 0 } else { a.wrapping_div(b) },
            rem: |a: Self, b| a.checked_rem(b).unwrap_or(0)
        );
    )*};
}
integers!(Signed: i8, i16, i32, i64);
integers!(Unsigned: u8, u16, u32, u64);
