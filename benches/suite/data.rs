//! Seeded inputs, the same for every contender.

use half::slice::HalfFloatSliceExt;
use tilewright::prelude::*;

use crate::harness::Digest;

/// `f32` and `f16`, converted as a user of `half` would.
pub trait Real: ops::Number + Digest {
    const NAME: &str;
    fn of(value: f32) -> Self;
    fn single(self) -> f32;

    /// Calls `add(values as f32, sums)` on sums that start as zeros and end up in `out`. `room` is
    /// as long as `values` and `out` together.
    fn sum_into(
        values: &[Self],
        room: &mut [f32],
        out: &mut [Self],
        add: impl Fn(&[f32], &mut [f32]),
    );
}

impl Real for f32 {
    const NAME: &str = "f32";

    fn of(value: f32) -> Self {
        value
    }

    fn single(self) -> f32 {
        self
    }

    #[inline(always)]
    fn sum_into(
        values: &[Self],
        _: &mut [f32],
        out: &mut [Self],
        add: impl Fn(&[f32], &mut [f32]),
    ) {
        out.fill(0.0);
        add(values, out);
    }
}

impl Real for f16 {
    const NAME: &str = "f16";

    fn of(value: f32) -> Self {
        Self::from_f32(value)
    }

    fn single(self) -> f32 {
        self.to_f32()
    }

    #[inline(always)]
    fn sum_into(
        values: &[Self],
        room: &mut [f32],
        out: &mut [Self],
        add: impl Fn(&[f32], &mut [f32]),
    ) {
        let (singles, sums) = room.split_at_mut(values.len());
        values.convert_to_f32_slice(singles);
        f32::sum_into(singles, &mut [], sums, add);
        out.convert_from_f32_slice(sums);
    }
}

/// Uniform in `0..1`.
fn fractions(count: usize) -> impl Iterator<Item = f64> {
    let mut state = 1_u64;
    (0..count).map(move |_| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 32) as f64 / 2_f64.powi(32)
    })
}

pub fn values<T: Real>(count: usize) -> Vec<T> {
    let period: Vec<T> =
        fractions(count.min(100_003)).map(|fraction| T::of(fraction as f32 + 0.5)).collect();
    period.into_iter().cycle().take(count).collect()
}

pub fn uniform(count: usize, below: usize) -> Vec<i32> {
    fractions(count).map(|fraction| (fraction * below as f64) as i32).collect()
}

/// Index `k` comes up in proportion to about `1 / (k + 1)`, as words do.
pub fn zipf(count: usize, below: usize) -> Vec<i32> {
    fractions(count).map(|fraction| (below as f64).powf(fraction) as i32 - 1).collect()
}
