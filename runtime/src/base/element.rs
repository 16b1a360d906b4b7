//! The types that tensors hold.

use std::fmt::{Debug, Display};

use half::{bf16, f16};

use super::{ElementType, Result, ensure};

/// A type that a tensor can hold: `f16`, `bf16`, `f32`, `f64`, the 8- to 64-bit integers, arrays
/// of elements, and your own structs through `#[derive(Element)]`.
///
/// # Safety
///
/// The type must have no padding, no pointers and no interior mutability, and every bit pattern
/// must be a valid value. A derived struct with const generics is checked for padding only where it is
/// used, so unsafe code of your own should get an element's bytes from [`bytes_of`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tensor's element",
    label = "not an element type",
    note = "elements are `f16`, `bf16`, `f32`, `f64`, 8- to 64-bit integers, and structs with `#[derive(Element)]`",
    note = "every bit pattern must be valid, so a mask is a `u8`, not a `bool`"
)]
pub unsafe trait Element: Copy + Send + Sync + 'static {
    /// Fails to compile for a generic struct that has padding at these sizes. Whatever takes elements as bytes names it.
    #[doc(hidden)]
    const HAS_NO_PADDING: () = ();

    /// The value whose bits are all zero.
    #[inline]
    fn zeroed() -> Self {
        // SAFETY: every bit pattern is valid.
        unsafe { std::mem::zeroed() }
    }

    /// Whether two values have the same bits, apart from the sign and payload of NaNs. This is the
    /// sense in which results do not depend on threads, cuts or optimisation.
    fn agrees_with(self, other: Self) -> bool {
        as_bytes(&[self]) == as_bytes(&[other])
    }
}

/// The integer elements: what indices, predicates and selectors are made of.
pub trait Integer: Element + Ord + Debug + Display + Into<i128> + sealed::Sealed {}

mod sealed {
    pub trait Sealed: Sized {
        /// Whether every index is in `0..bound`. The SIMD helpers rely on this for safety.
        fn all_below(indices: &[Self], bound: usize) -> bool;
    }
}

macro_rules! integers {
    ($($integer:ty: $unsigned:ty),*) => {$(
        // SAFETY: a primitive integer has no padding and no invalid values.
        #[diagnostic::do_not_recommend]
        unsafe impl Element for $integer {}
        impl Integer for $integer {}
        impl sealed::Sealed for $integer {
            #[inline(always)]
            fn all_below(indices: &[Self], bound: usize) -> bool {
                // Without its sign, a negative index is above the type's maximum.
                let most = indices.iter().fold(0, |most, &index| most.max(index as $unsigned));
                indices.is_empty() || (most <= Self::MAX as $unsigned && (most as u64) < bound as u64)
            }
        }
    )*};
}
integers!(i8: u8, i16: u16, i32: u32, i64: u64, u8: u8, u16: u16, u32: u32, u64: u64);

macro_rules! floats {
    ($($float:ty),*) => {$(
        // SAFETY: a float has no padding and no invalid values.
        #[diagnostic::do_not_recommend]
        unsafe impl Element for $float {
            fn agrees_with(self, other: Self) -> bool {
                self.to_bits() == other.to_bits() || (self.is_nan() && other.is_nan())
            }
        }
    )*};
}
floats!(f16, bf16, f32, f64);

// SAFETY: an array adds no padding to its elements.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element, const N: usize> Element for [T; N] {
    const HAS_NO_PADDING: () = T::HAS_NO_PADDING;

    fn agrees_with(self, other: Self) -> bool {
        self.into_iter().zip(other).all(|(a, b)| a.agrees_with(b))
    }
}

/// The bytes of some elements, in the machine's order.
#[inline(always)]
pub fn bytes_of<T: Element>(values: &[T]) -> &[u8] {
    as_bytes(values)
}

/// Bytes as elements, where they lie.
///
/// ```
/// # use tilewright_runtime::*;
/// let bytes = bytes_of(&[1.5_f32, 2.5]);
/// assert_eq!(elements_of::<f32>(&bytes[4..])?, [2.5]);
/// assert!(elements_of::<f32>(&bytes[1..5]).is_err());
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
///
/// If they are not aligned for `T`, or are not a whole number of them.
pub fn elements_of<T: Element>(bytes: &[u8]) -> Result<&[T]> {
    check_view::<T>(bytes).map(|()| if bytes.is_empty() { &[] } else { as_elements(bytes) })
}

/// As [`elements_of`].
pub fn elements_of_mut<T: Element>(bytes: &mut [u8]) -> Result<&mut [T]> {
    check_view::<T>(bytes).map(|()| if bytes.is_empty() { &mut [] } else { as_elements_mut(bytes) })
}

fn check_view<T>(bytes: &[u8]) -> Result<()> {
    let (name, size, align) = (ElementType::short_name::<T>, size_of::<T>(), align_of::<T>());
    ensure!(
        size > 0 && bytes.len().is_multiple_of(size),
        "{} bytes are not a whole number of `{}`, which takes {size}",
        bytes.len(),
        name()
    );
    ensure!(
        bytes.is_empty() || bytes.as_ptr().addr().is_multiple_of(align),
        "`{}` must be aligned to {align} bytes, and these are not\nhelp: copy them into a vector of that type",
        name()
    );
    Ok(())
}

#[inline(always)]
/// The bytes of some elements, which have no padding.
pub fn as_bytes<T: Element>(values: &[T]) -> &[u8] {
    const { T::HAS_NO_PADDING };
    // SAFETY: an element has no padding, so all of its bytes are initialised.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

#[inline(always)]
/// As [`as_bytes`]. Any bytes make valid elements.
pub fn as_bytes_mut<T: Element>(values: &mut [T]) -> &mut [u8] {
    const { T::HAS_NO_PADDING };
    // SAFETY: as above, and whatever bytes are written make valid elements.
    unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values)) }
}

pub(crate) fn from_bytes<T: Element>(bytes: &[u8]) -> T {
    let mut value = [T::zeroed()];
    as_bytes_mut(&mut value).copy_from_slice(bytes);
    value[0]
}

/// Bytes as elements. Panics unless they are aligned and a whole number of them.
#[inline]
pub fn as_elements<T: Element>(bytes: &[u8]) -> &[T] {
    const { T::HAS_NO_PADDING };
    let start = bytes.as_ptr().cast::<T>();
    assert!(start.is_aligned() && bytes.len().is_multiple_of(size_of::<T>()));
    // SAFETY: alignment and length were just checked, and every bit pattern is valid.
    unsafe { std::slice::from_raw_parts(start, bytes.len() / size_of::<T>()) }
}

/// As `as_elements`.
pub fn as_elements_mut<T: Element>(bytes: &mut [u8]) -> &mut [T] {
    let len = as_elements::<T>(bytes).len();
    // SAFETY: as above, and an element has no padding to leave bytes uninitialised.
    unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), len) }
}
