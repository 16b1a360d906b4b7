//! Weights as blocks of bytes with a scale each, and their product.

use tilewright::prelude::*;
use tilewright::simd::fearless_simd::SimdCvtFloat;
use tilewright::{Element, math};

/// A whole number of vectors at every level.
pub const BLOCK: usize = 64;

#[derive(Clone, Copy, Element)]
pub struct Block<const N: usize> {
    scale: f32,
    values: [i8; N],
}

#[vertex(split(x, out), par)]
#[inline(always)]
pub fn quantise<const N: usize>(simd: impl Simd, x: Input<[[bf16; N]]>, out: Output<[Block<N>]>) {
    for (x, out) in x.iter().zip(out) {
        let mut wide = [0.0; N];
        simd::map(simd, x, &mut wide, |x| x);
        let scale = math::max_of(&wide, f32::abs) / 127.0;
        let inverse = if scale > 0.0 { scale.recip() } else { 0.0 };
        *out = Block { scale, values: wide.map(|x| math::cast(math::round(x * inverse))) };
    }
}

/// `out` has a row for each row of `weights`, and a column for each row of `x`.
#[vertex(split(weights, out))]
pub fn block_product<S: Simd, const N: usize>(
    simd: S,
    x: Input<Rows<Block<N>>>,
    weights: Input<Rows<Block<N>>>,
    out: Output<Rows<f32>>,
) {
    let bytes = |values: &[i8]| S::i8s::from_slice(simd, values);
    for (weights, out) in weights.iter().zip(out) {
        for (x, out) in x.iter().zip(out) {
            let mut sums = S::f32s::splat(simd, 0.0);
            for (x, weights) in x.iter().zip(weights) {
                let mut dots = S::i32s::splat(simd, 0);
                for (x, weights) in
                    x.values.chunks_exact(S::i8s::LEN).zip(weights.values.chunks_exact(S::i8s::LEN))
                {
                    dots = simd::dot_i8(simd, dots, bytes(weights), bytes(x));
                }
                sums = S::f32s::float_from(dots).mul_add(x.scale * weights.scale, sums);
            }
            *out = sums.reduce_sum();
        }
    }
}

/// `x` times the transposed `weights`.
pub fn product(
    graph: &mut Graph,
    program: &mut Program,
    x: &Tensor<bf16>,
    weights: &Tensor<Block<BLOCK>>,
) -> Result<Tensor<f32>> {
    let (tokens, outputs) = (x.dim(0)?, weights.dim(0)?);
    let blocks = graph.temporary("blocks", [tokens, weights.dim(1)?])?;
    ops::spread(graph, program, "quantise", QuantiseRows { x: x.rows(), out: blocks.rows() })?;
    let out = graph.temporary("product", [outputs, tokens])?;
    let vertex = BlockProduct { x: blocks.rows(), weights: weights.rows(), out: out.rows() };
    ops::spread(graph, program, "product", vertex)?;
    out.permute([1, 0])
}

#[vertex(split(x, out))]
fn quantise_rows(simd: impl Simd, x: Input<Rows<bf16>>, out: Output<Rows<Block<BLOCK>>>) {
    for (x, out) in x.iter().zip(out) {
        quantise(simd, x.as_chunks().0, out);
    }
}
