//! Converts between element types.

use tilewright_macros::vertex;
use tilewright_math::simd::Simd;
use tilewright_runtime::{Input, Output, Scratch};

use super::CHUNK;
use crate::number::{ComputeType, Number};

#[vertex(split(x, out))]
pub(crate) fn cast<A: Number, B: Number>(
    simd: impl Simd,
    scratch: Scratch,
    x: Input<[A]>,
    out: Output<[B]>,
) {
    let (wide_x, wide_out) = scratch.pair::<A::Wide, B::Wide>(CHUNK, CHUNK);
    for (x, out) in x.chunks(CHUNK).zip(out.chunks_mut(CHUNK)) {
        let (x, wide_out) = (A::widened(simd, x, wide_x), &mut wide_out[..out.len()]);
        for (out, x) in B::as_wide_mut(out).unwrap_or(wide_out).iter_mut().zip(x) {
            let exact = x.to_exact();
            *out = ComputeType::from_exact(if B::IS_HALF { exact.for_half() } else { exact });
        }
        if B::IS_HALF {
            B::narrow_slice(simd, wide_out, out);
        }
    }
}
