//! The vertices of a transformer, as plain loops.

use tilewright::math;
use tilewright::prelude::*;

#[inline(always)]
pub fn gelu(x: f32) -> f32 {
    0.5 * x * (1.0 + math::erf(x * std::f32::consts::FRAC_1_SQRT_2))
}

/// Makes a row the softmax of `scale` times itself.
#[inline(always)]
pub fn softmax(row: &mut [f32], scale: f32) {
    let max = math::max(row);
    for x in &mut *row {
        *x = math::exp((*x - max) * scale);
    }
    let share = math::sum(row).recip();
    row.iter_mut().for_each(|x| *x *= share);
}

/// `scores` is `[sentence, head, query, key]`. Keys past a sentence's length get no weight.
#[vertex(split(scores))]
pub fn masked_softmax(
    piece: Piece,
    scores: InOut<Rows<f32>>,
    lengths: Input<[u32]>,
    heads: usize,
    scale: f32,
) {
    for (at, row) in (piece.start()..).zip(scores) {
        let length = lengths[at / (heads * row.len())] as usize;
        let (keys, padding) = row.split_at_mut(length.min(row.len()));
        softmax(keys, scale);
        padding.fill(0.0);
    }
}

#[vertex(split(x, out))]
pub fn layer_norm(
    x: Input<Rows<f32>>,
    weight: Input<[f32]>,
    bias: Input<[f32]>,
    out: Output<Rows<f32>>,
) {
    for (x, out) in x.iter().zip(out) {
        let mean = math::sum(x) / x.len() as f32;
        let variance = math::sum_of(x, |x| (x - mean) * (x - mean)) / x.len() as f32;
        let scale = (variance + 1e-12).sqrt().recip();
        for (((out, x), weight), bias) in out.iter_mut().zip(x).zip(weight).zip(bias) {
            *out = (x - mean) * scale * weight + bias;
        }
    }
}
