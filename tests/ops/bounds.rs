//! The bounds `Number` and `Scalar` bring no names into scope that clash with a user's other bounds.

use std::ops::{Add, Mul};

use tilewright::math::{self, Scalar};
use tilewright::ops::Number;
use tilewright::prelude::*;

#[test]
fn the_standard_methods_stay_unambiguous() {
    fn of_number<T: Number + Ord + Add<Output = T> + Mul<Output = T>>(a: T, b: T) -> T {
        a.max(b).add(a.min(b)).mul(a)
    }
    fn of_both<T: Number + Scalar + Ord + Add<Output = T>>(a: T, b: T) -> T {
        math::sum(&[a.max(b), a.add(b)])
    }
    assert_eq!(of_number(2, 3), 10);
    assert_eq!(of_both(2, 3), 8);
}

#[test]
fn the_conversions_of_floats_stay_unambiguous() {
    fn doubled<T: Number + Scalar + Float>(simd: impl Simd, value: T) -> T {
        T::narrow(simd, value.widen(simd) + T::widen(value, simd))
    }
    assert_eq!(doubled(simd::baseline(), f16::ONE), f16::from_f32(2.0));
}
