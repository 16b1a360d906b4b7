//! Small sums that several modules need.

use std::ops::Range;

pub(crate) fn gcd(mut a: usize, mut b: usize) -> usize {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// It saturates.
pub(crate) fn lcm(a: usize, b: usize) -> usize {
    (a / gcd(a, b)).saturating_mul(b)
}

/// Where part `index` of `parts` nearly equal parts of `total` begins.
pub(crate) fn share(total: usize, index: usize, parts: usize) -> usize {
    (total as u128 * index as u128 / parts as u128) as usize
}

/// The common part of two ranges. It is empty, and may be reversed, if they have none.
pub(crate) fn intersection<T: Copy + Ord>(a: &Range<T>, b: &Range<T>) -> Range<T> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// `range` in consecutive parts of `size`; the last may be shorter.
#[inline]
pub fn chunks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let mut rest = range;
    std::iter::from_fn(move || {
        let chunk = rest.start..rest.start + size.min(rest.len());
        rest.start = chunk.end;
        (!chunk.is_empty()).then_some(chunk)
    })
}
