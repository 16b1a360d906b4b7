//! Seeded randomness for property tests.

use std::ops::Range;

/// SplitMix64.
pub struct Dice(u64);

/// Runs `case` once for each seed, and names the seed if it panics. `TILEWRIGHT_CASES` multiplies
/// the number of cases, for a longer search.
pub fn for_seeds(cases: u64, mut case: impl FnMut(&mut Dice)) {
    struct Reporter(u64);
    impl Drop for Reporter {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("failed with seed {}", self.0);
            }
        }
    }
    let factor = std::env::var("TILEWRIGHT_CASES").map_or(1, |factor| factor.parse().unwrap());
    for seed in 0..cases * factor {
        let _reporter = Reporter(seed);
        case(&mut Dice(seed));
    }
}

impl Dice {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    pub fn one_in(&mut self, n: usize) -> bool {
        self.below(n) == 0
    }

    pub fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from[self.below(from.len())].clone()
    }

    /// A range within `0..len`, empty only if `len` is zero.
    pub fn range(&mut self, len: usize) -> Range<usize> {
        let start = self.below(len.max(1));
        start..len.min(start + 1 + self.below(len.max(1)))
    }

    pub fn divisor(&mut self, of: usize) -> usize {
        let divisors: Vec<_> =
            (1..=of.max(1)).filter(|&divisor| of.is_multiple_of(divisor)).collect();
        self.pick(&divisors)
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|at| items.swap(at, self.below(at + 1)));
    }

    /// `0..len` in at most `most` consecutive parts.
    pub fn cuts(&mut self, len: usize, most: usize) -> Vec<Range<usize>> {
        let mut edges: Vec<_> = (1..most).map(|_| self.below(len + 1)).chain([0, len]).collect();
        edges.sort_unstable();
        edges.dedup();
        edges.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }
}
