//! How each pair of types multiplies. All vectors are given as their bits.

use std::marker::PhantomData;

use fearless_simd::{Bytes, Simd, SimdBase, SimdFloat};
use half::{bf16, f16};
use tilewright_runtime::__private::as_bytes;
use tilewright_runtime::Element;

use crate::simd::float::MOST_LANES;
use crate::simd::{Bf16Dot, Float, dot_u8_i8};

/// A *word* of `b` is the four bytes that follow one another down a column.
pub trait Step: Sized {
    type A: Element;
    type B: Element;
    /// The elements of `a` that go with a word.
    type Word: Element;
    type Sum: Element;
    /// What a kernel keeps at hand.
    type Unit<S: Simd>: Copy;
    /// The multiplications that a word takes.
    const PASSES: usize = 1;

    fn unit<S: Simd>(simd: S) -> Self::Unit<S>;

    /// `Word`s of four bytes need no other.
    #[inline(always)]
    fn splat<S: Simd>(simd: S, word: Self::Word, _pass: usize) -> S::u32s {
        let bytes = as_bytes(&[word]).try_into().expect("it is one word");
        S::u32s::splat(simd, u32::from_ne_bytes(bytes))
    }

    #[inline(always)]
    fn unpack<S: Simd>(_: S, words: S::u32s, _pass: usize) -> S::u32s {
        words
    }

    fn add<S: Simd>(unit: Self::Unit<S>, sums: S::u32s, a: S::u32s, b: S::u32s) -> S::u32s;

    /// Adds a vector of `b`, times as many elements of `a`, to the lanes in any order.
    #[inline(always)]
    fn dot<S: Simd>(
        simd: S,
        unit: Self::Unit<S>,
        sums: S::u32s,
        a: &[Self::A],
        b: &[Self::B],
    ) -> S::u32s {
        Self::add(
            unit,
            sums,
            load(simd, as_bytes(a)),
            Self::unpack(simd, load(simd, as_bytes(b)), 0),
        )
    }

    fn total<S: Simd>(sums: [S::u32s; 2]) -> u32;

    /// What the sums of a row of `a` begin with.
    #[inline(always)]
    fn start(_row: &[Self::A]) -> u32 {
        0
    }
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, bytes: &[u8]) -> S::u32s {
    S::u8s::from_slice(simd, &bytes[..S::u8s::LEN]).bitcast()
}

#[inline(always)]
fn float_total<S: Simd>([a, b]: [S::u32s; 2]) -> u32 {
    (a.bitcast::<S::f32s>() + b.bitcast::<S::f32s>()).reduce_sum().to_bits()
}

/// `bf16` times `bf16`, for a CPU that has the instruction.
pub struct Native;

impl Step for Native {
    type A = bf16;
    type B = bf16;
    type Word = [bf16; 2];
    type Sum = f32;
    type Unit<S: Simd> = Bf16Dot<S>;

    #[inline(always)]
    fn unit<S: Simd>(simd: S) -> Bf16Dot<S> {
        let dot = Bf16Dot::new(simd);
        // The loops then need not ask.
        assert!(dot.is_native());
        dot
    }

    #[inline(always)]
    fn add<S: Simd>(dot: Bf16Dot<S>, sums: S::u32s, a: S::u32s, b: S::u32s) -> S::u32s {
        dot.add(sums.bitcast(), a, b).bitcast()
    }

    #[inline(always)]
    fn total<S: Simd>(sums: [S::u32s; 2]) -> u32 {
        float_total::<S>(sums)
    }
}

pub trait Half: Float {
    /// The first or the second of each pair.
    fn widened<S: Simd>(simd: S, pairs: S::u32s, which: usize) -> S::f32s;
}

impl Half for bf16 {
    #[inline(always)]
    fn widened<S: Simd>(simd: S, pairs: S::u32s, which: usize) -> S::f32s {
        if which == 0 { pairs << 16 } else { pairs & S::u32s::splat(simd, 0xffff_0000) }.bitcast()
    }
}

impl Half for f16 {
    #[inline(always)]
    fn widened<S: Simd>(simd: S, pairs: S::u32s, which: usize) -> S::f32s {
        let mut halves = [f16::ZERO; MOST_LANES];
        for (half, &bits) in halves.iter_mut().zip((pairs >> (16 * which as u32)).as_slice()) {
            *half = f16::from_bits(bits as u16);
        }
        f16::load(simd, &halves)
    }
}

/// `f32` times halves, which are widened in registers. The second of a pair comes first, as in [`Native`].
pub struct Widening<H>(PhantomData<H>);

impl<H: Half> Step for Widening<H> {
    type A = f32;
    type B = H;
    type Word = [f32; 2];
    type Sum = f32;
    type Unit<S: Simd> = ();
    const PASSES: usize = 2;

    #[inline(always)]
    fn unit<S: Simd>(_: S) {}

    #[inline(always)]
    fn splat<S: Simd>(simd: S, word: [f32; 2], pass: usize) -> S::u32s {
        S::f32s::splat(simd, word[1 - pass]).bitcast()
    }

    #[inline(always)]
    fn unpack<S: Simd>(simd: S, words: S::u32s, pass: usize) -> S::u32s {
        H::widened(simd, words, 1 - pass).bitcast()
    }

    #[inline(always)]
    fn add<S: Simd>((): (), sums: S::u32s, a: S::u32s, b: S::u32s) -> S::u32s {
        a.bitcast::<S::f32s>().mul_add(b.bitcast::<S::f32s>(), sums.bitcast::<S::f32s>()).bitcast()
    }

    #[inline(always)]
    fn dot<S: Simd>(simd: S, (): (), sums: S::u32s, a: &[f32], b: &[H]) -> S::u32s {
        let mut sums: S::f32s = sums.bitcast();
        for at in [0, S::f32s::LEN] {
            sums = f32::load(simd, &a[at..]).mul_add(H::load(simd, &b[at..]), sums);
        }
        sums.bitcast()
    }

    #[inline(always)]
    fn total<S: Simd>(sums: [S::u32s; 2]) -> u32 {
        float_total::<S>(sums)
    }
}

/// `u8` times `i8`.
pub struct Unsigned;

impl Step for Unsigned {
    type A = u8;
    type B = i8;
    type Word = [u8; 4];
    type Sum = i32;
    type Unit<S: Simd> = S;

    #[inline(always)]
    fn unit<S: Simd>(simd: S) -> S {
        simd
    }

    #[inline(always)]
    fn add<S: Simd>(simd: S, sums: S::u32s, a: S::u32s, b: S::u32s) -> S::u32s {
        dot_u8_i8(simd, sums.bitcast(), a.bitcast(), b.bitcast()).bitcast()
    }

    #[inline(always)]
    fn total<S: Simd>(sums: [S::u32s; 2]) -> u32 {
        (sums[0] + sums[1]).as_slice().iter().fold(0, |total: u32, &sum| total.wrapping_add(sum))
    }
}

/// `i8` times `i8`. VNNI needs one unsigned operand, so `b` is raised by 128, and each sum begins with that taken off.
pub struct Signed;

impl Step for Signed {
    type A = i8;
    type B = i8;
    type Word = [i8; 4];
    type Sum = i32;
    type Unit<S: Simd> = S;

    #[inline(always)]
    fn unit<S: Simd>(simd: S) -> S {
        simd
    }

    #[inline(always)]
    fn unpack<S: Simd>(simd: S, words: S::u32s, _: usize) -> S::u32s {
        words ^ S::u32s::splat(simd, 0x8080_8080)
    }

    #[inline(always)]
    fn add<S: Simd>(simd: S, sums: S::u32s, a: S::u32s, b: S::u32s) -> S::u32s {
        Unsigned::add(simd, sums, b, a)
    }

    #[inline(always)]
    fn total<S: Simd>(sums: [S::u32s; 2]) -> u32 {
        Unsigned::total::<S>(sums)
    }

    #[inline(always)]
    fn start(row: &[i8]) -> u32 {
        row.iter().fold(0, |sum: i32, &a| sum.wrapping_add(a.into())).wrapping_mul(-128) as u32
    }
}
