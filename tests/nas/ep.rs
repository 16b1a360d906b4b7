//! EP: pairs of normal deviates by the polar method, summed, and counted by their size.

use tilewright::math;
use tilewright::prelude::*;

use super::random::{FACTOR, times};

/// The pairs that are drawn from one seed.
pub const BATCH: usize = 1 << 14;

/// `FACTOR` to a power.
fn jump(power: usize) -> u64 {
    (0..power).fold(1, |factor, _| times(factor, FACTOR))
}

/// The state before each batch.
pub fn seeds(pairs: usize) -> Vec<u64> {
    let factor = jump(2 * BATCH);
    std::iter::successors(Some(271_828_183), |&seed| Some(times(seed, factor)))
        .take(pairs / BATCH)
        .collect()
}

/// It is inlined so that the benchmark's rayon peer compiles it for the same SIMD level.
#[vertex(split(seeds), reduce(sums = sum, counts = sum), par)]
#[inline(always)]
pub fn deviates(seeds: Input<[u64]>, sums: InOut<[f64]>, counts: InOut<[u64]>) {
    const LEN: usize = 256;
    // Each place steps on by itself, so that the loop vectorises.
    let (mut factors, stride) = ([FACTOR; LEN], jump(2 * LEN));
    (1..LEN).for_each(|at| factors[at] = times(factors[at - 1], jump(2)));
    let centred = |state: u64| 2.0 * f64::from_bits(1_f64.to_bits() | state << 6) - 3.0;
    for &seed in seeds {
        let mut states = factors.map(|factor| times(seed, factor));
        for _ in 0..BATCH / LEN {
            let (mut xs, mut ys, mut sizes) = ([0.0; LEN], [0.0; LEN], [0.0; LEN]);
            for at in 0..LEN {
                (xs[at], ys[at]) = (centred(states[at]), centred(times(states[at], FACTOR)));
                states[at] = times(states[at], stride);
            }
            for at in 0..LEN {
                let t = xs[at] * xs[at] + ys[at] * ys[at];
                let scale = if t <= 1.0 { (-2.0 * math::ln(t) / t).sqrt() } else { 0.0 };
                (xs[at], ys[at]) = (xs[at] * scale, ys[at] * scale);
                sizes[at] = if t <= 1.0 { xs[at].abs().max(ys[at].abs()) } else { -1.0 };
            }
            (sums[0], sums[1]) = (sums[0] + math::sum(&xs), sums[1] + math::sum(&ys));
            let (mut left, mut size) = (math::sum_of(&sizes, |size| u64::from(size >= 0.0)), 0);
            while left > 0 {
                let beyond = math::sum_of(&sizes, |found| u64::from(found >= (size + 1) as f64));
                counts[size] += left - beyond;
                (left, size) = (beyond, size + 1);
            }
        }
    }
}
