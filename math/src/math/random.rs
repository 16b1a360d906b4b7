//! Random numbers that depend on a seed and a position alone.

use super::{cos, ln, sin};

/// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
#[inline(always)]
pub fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let (a, b) = (u64::from(counter[0]) * 0xd251_1f53, u64::from(counter[2]) * 0xcd9e_8d57);
        counter = [
            (b >> 32) as u32 ^ counter[1] ^ key[0],
            b as u32,
            (a >> 32) as u32 ^ counter[3] ^ key[1],
            a as u32,
        ];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    counter
}

/// An endless row of random numbers, any of which can be had at once. It has no state to advance, so a
/// vertex that draws from its [`Piece`](crate::Piece)'s start on can be split.
///
/// Draws of different kinds or types are made of the same bits; give each its own [`stream`](Self::stream).
///
/// ```
/// use tilewright_math::math::Random;
///
/// let (random, mut noise) = (Random::new(7).stream(1), [0.0_f32; 100]);
/// random.fill_normal(1000, &mut noise);
/// assert_eq!(noise[42], random.normal::<f32>(1042));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Random {
    seed: u64,
    stream: u64,
}

/// The types of a draw: `f32` and `f64`.
pub trait Draw: sealed::FromBits {}

mod sealed {
    pub trait FromBits: Copy + Default {
        /// The draws that 128 bits make.
        type Block: AsRef<[Self]>;
        const BLOCK_LEN: usize;
        fn uniform(bits: [u32; 4]) -> Self::Block;
        fn normal(bits: [u32; 4]) -> Self::Block;
    }
}

macro_rules! draws {
    ($($float:ident: $len:literal, |$bits:ident, $at:ident| $fraction:expr;)*) => {$(
        impl Draw for $float {}

        impl sealed::FromBits for $float {
            type Block = [Self; $len];
            const BLOCK_LEN: usize = $len;

            #[inline(always)]
            fn uniform($bits: [u32; 4]) -> Self::Block {
                std::array::from_fn(#[inline(always)] |$at| $fraction as Self * (Self::EPSILON / 2.0))
            }

            /// By the Box-Muller transform.
            #[inline(always)]
            fn normal(bits: [u32; 4]) -> Self::Block {
                let mut block = Self::uniform(bits);
                for [a, b] in block.as_chunks_mut().0 {
                    let (radius, angle) = ((-2.0 * ln(1.0 - *a)).sqrt(), std::$float::consts::TAU * *b);
                    (*a, *b) = (radius * cos(angle), radius * sin(angle));
                }
                block
            }
        }
    )*};
}

draws! {
    f32: 4, |bits, at| (bits[at] >> 8) as i32;
    f64: 2, |bits, at| ((u64::from(bits[2 * at + 1]) << 32 | u64::from(bits[2 * at])) >> 11) as i64;
}

impl Random {
    /// Stream zero of a seed.
    pub const fn new(seed: u64) -> Self {
        Self { seed, stream: 0 }
    }

    /// An independent row with the same seed, such as one for each time step.
    #[must_use]
    pub const fn stream(self, stream: u64) -> Self {
        Self { stream, ..self }
    }

    /// [`philox`] of `block` and the stream, low words first, with the seed as its key.
    #[inline(always)]
    pub fn bits(self, block: u64) -> [u32; 4] {
        let Self { seed, stream } = self;
        let counter = [block as u32, (block >> 32) as u32, stream as u32, (stream >> 32) as u32];
        philox(counter, [seed as u32, (seed >> 32) as u32])
    }

    /// A draw from `0.0..1.0`.
    #[inline(always)]
    pub fn uniform<T: Draw>(self, position: usize) -> T {
        T::uniform(self.bits((position / T::BLOCK_LEN) as u64)).as_ref()[position % T::BLOCK_LEN]
    }

    /// A draw with a mean of zero and a variance of one.
    #[inline(always)]
    pub fn normal<T: Draw>(self, position: usize) -> T {
        T::normal(self.bits((position / T::BLOCK_LEN) as u64)).as_ref()[position % T::BLOCK_LEN]
    }

    /// [`Self::uniform`] of each position from `start` on, several times faster.
    #[inline(always)]
    pub fn fill_uniform<T: Draw>(self, start: usize, out: &mut [T]) {
        self.fill(
            start,
            out,
            #[inline(always)]
            |bits| T::uniform(bits),
        );
    }

    /// [`Self::normal`] of each position from `start` on, several times faster.
    #[inline(always)]
    pub fn fill_normal<T: Draw>(self, start: usize, out: &mut [T]) {
        self.fill(
            start,
            out,
            #[inline(always)]
            |bits| T::normal(bits),
        );
    }

    #[inline(always)]
    fn fill<T: Draw>(
        self,
        mut position: usize,
        mut out: &mut [T],
        draw: impl Fn([u32; 4]) -> T::Block,
    ) {
        /// Blocks that are made together, which is the loop that vectorises.
        const BATCH: usize = 16;
        while !out.is_empty() {
            let mut batch = [T::default(); 4 * BATCH];
            for at in 0..BATCH {
                let block = draw(self.bits((position / T::BLOCK_LEN + at) as u64));
                batch[at * T::BLOCK_LEN..][..T::BLOCK_LEN].copy_from_slice(block.as_ref());
            }
            let (fresh, part) =
                (&batch[position % T::BLOCK_LEN..BATCH * T::BLOCK_LEN], std::mem::take(&mut out));
            let (part, rest) = part.split_at_mut(fresh.len().min(part.len()));
            part.copy_from_slice(&fresh[..part.len()]);
            (position, out) = (position.wrapping_add(part.len()), rest);
        }
    }
}
