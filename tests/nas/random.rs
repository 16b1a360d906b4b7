//! The NAS Parallel Benchmarks' random numbers: each is the last times 5^13, modulo 2^46.

pub const FACTOR: u64 = 5_u64.pow(13);

#[inline(always)]
pub fn times(a: u64, b: u64) -> u64 {
    a.wrapping_mul(b) & ((1 << 46) - 1)
}

/// Between zero and one.
#[inline(always)]
pub fn fraction(state: u64) -> f64 {
    state as i64 as f64 / (1_u64 << 46) as f64
}

pub fn fractions(seed: u64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(seed), |&state| Some(times(state, FACTOR))).skip(1).map(fraction)
}
