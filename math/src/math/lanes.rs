//! Running results that terms are dealt to in turn, so that a reduction vectorises. Their number is
//! fixed, so they round alike at every SIMD level. What to do with the terms left over is the caller's choice.

/// Enough to hide the latency of an addition at any level.
pub const LANES: usize = 32;

/// Deals the terms to `N` running results for as long as that comes out even. Returns the rest.
#[inline(always)]
pub fn deal<'a, A: Copy, B: Copy, W: Copy, const N: usize>(
    lanes: &mut [W; N],
    (a, b): (&'a [A], &'a [B]),
    step: &impl Fn(W, A, B) -> W,
) -> (&'a [A], &'a [B]) {
    let ((a, rest_of_a), (b, rest_of_b)) = (a.as_chunks::<N>(), b.as_chunks::<N>());
    for (a, b) in a.iter().zip(b) {
        for lane in 0..N {
            lanes[lane] = step(lanes[lane], a[lane], b[lane]);
        }
    }
    (rest_of_a, rest_of_b)
}

/// Combines each of the first half with its place in the second, until `N` are left.
#[inline(always)]
pub fn halved<W: Copy, const M: usize, const N: usize>(
    mut lanes: [W; M],
    combine: &impl Fn(W, W) -> W,
) -> [W; N] {
    const { assert!(M <= LANES) };
    // From a list, and on separate slices, each halving is whole vectors. A `while` gives scraps of them.
    for half in [16, 8, 4, 2, 1] {
        if (N..M).contains(&half) {
            let (low, high) = lanes.split_at_mut(half);
            for (low, &high) in low.iter_mut().zip(&high[..half]) {
                *low = combine(*low, high);
            }
        }
    }
    std::array::from_fn(|lane| lanes[lane])
}
