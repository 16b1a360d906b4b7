//! Conversions and look-ups for one element, written so that a loop of them vectorises.

/// A primitive number: an integer of up to 64 bits, `f32` or `f64`.
pub trait Primitive: sealed::Cast {}

/// An integer of up to 64 bits, as an index of [`lookup`].
pub trait TableIndex: sealed::Clamp {}

mod sealed {
    pub trait Cast: Copy {
        fn to<To: Cast>(self) -> To;
        fn from_signed(value: i64) -> Self;
        fn from_unsigned(value: u64) -> Self;
        fn from_single(value: f32) -> Self;
        fn from_double(value: f64) -> Self;
    }

    pub trait Clamp: Copy {
        /// The nearest of `0..=last`.
        fn at_most(self, last: usize) -> usize;
    }
}

/// `x as To`. From a float to an integer, `as` itself keeps a loop scalar.
///
/// ```
/// # use tilewright_math::math;
/// assert_eq!([-1.5, 2.9, 300.0, f32::NAN].map(math::cast::<u8>), [0, 2, 255, 0]);
/// ```
#[inline(always)]
pub fn cast<To: Primitive>(x: impl Primitive) -> To {
    x.to()
}

/// `table[index]`, or the nearer end of the table if the index is out of range. With no branch, a loop of these
/// can gather.
///
/// # Panics
///
/// If the table is empty.
#[inline(always)]
#[track_caller]
pub fn lookup<T: Copy>(table: &[T], index: impl TableIndex) -> T {
    assert!(!table.is_empty(), "cannot look up in an empty table");
    // SAFETY: it is at most the last index.
    unsafe { *table.get_unchecked(index.at_most(table.len() - 1)) }
}

/// Truncates and saturates with selects, by way of the integer that the CPU converts to.
macro_rules! saturated {
    ($value:ident: $float:ty as $integer:ty, $through:ty) => {{
        const LEAST: $float = <$integer>::MIN as $float;
        const BEYOND: $float = (<$integer>::MAX / 2 + 1) as $float * 2.0;
        const MOST: $float = BEYOND.next_down();
        // A NaN fails the comparison, and becomes the least.
        let above = if $value > LEAST { $value } else { LEAST };
        let within = if above < MOST { above } else { MOST };
        // SAFETY: it is finite, and truncates to a value of `$integer`, all of which `$through` has.
        let truncated = unsafe { within.to_int_unchecked::<$through>() } as $integer;
        let falls_short = const { MOST as $integer < <$integer>::MAX } && $value >= BEYOND;
        let result = if falls_short { <$integer>::MAX } else { truncated };
        if LEAST < 0.0 && $value.is_nan() { 0 } else { result }
    }};
}

macro_rules! primitive {
    ($type:ty: $from:ident, |$value:ident| $from_single:expr, $from_double:expr) => {
        impl Primitive for $type {}

        impl sealed::Cast for $type {
            #[inline(always)]
            fn to<To: sealed::Cast>(self) -> To {
                To::$from(self as _)
            }

            #[inline(always)]
            fn from_signed(value: i64) -> Self {
                value as _
            }

            #[inline(always)]
            fn from_unsigned(value: u64) -> Self {
                value as _
            }

            #[inline(always)]
            fn from_single($value: f32) -> Self {
                $from_single
            }

            #[inline(always)]
            fn from_double($value: f64) -> Self {
                $from_double
            }
        }
    };
}
primitive!(f32: from_single, |value| value, value as f32);
primitive!(f64: from_double, |value| value.into(), value);

macro_rules! integers {
    ($from:ident: $($integer:ty: $through:ty),*) => {$(
        primitive!($integer: $from, |value| saturated!(value: f32 as $integer, $through), saturated!(value: f64 as $integer, $through));

        impl TableIndex for $integer {}

        impl sealed::Clamp for $integer {
            /// In its own width, since narrow indices make faster gathers.
            #[inline(always)]
            fn at_most(self, last: usize) -> usize {
                self.clamp(0, Self::try_from(last).unwrap_or(Self::MAX)) as usize
            }
        }
    )*};
}
integers!(from_signed: i8: i32, i16: i32, i32: i32, i64: i64, isize: isize);
integers!(from_unsigned: u8: i32, u16: i32, u32: u32, u64: u64, usize: usize);
