//! The vertices of a decoder. Activations are `f32`, and become `bf16` on their way into a product.

use tilewright::math;
use tilewright::prelude::*;
use tilewright::simd::{Matrix, gemm};

/// Adds `update` to the residual stream `x`, and normalises that.
#[vertex(split(x, update, out))]
pub fn add_and_norm(
    simd: impl Simd,
    x: InOut<Rows<f32>>,
    update: Input<Rows<f32>>,
    weight: Input<[bf16]>,
    out: Output<Rows<bf16>>,
    epsilon: f32,
) {
    for ((x, update), out) in x.iter_mut().zip(update.iter()).zip(out) {
        simd::zip_map_in_place(simd, x, update, |x, update| x + update);
        let scale = (math::dot(x, x) / x.len() as f32 + epsilon).sqrt().recip();
        simd::zip_map(simd, x, weight, out, |x, weight| x * scale * weight);
    }
}

#[vertex(split(gate, up, out))]
pub fn swiglu(
    simd: impl Simd,
    scratch: Scratch,
    gate: Input<[f32]>,
    up: Input<[f32]>,
    out: Output<[bf16]>,
) {
    let wide = scratch.get::<f32>(out.len());
    for ((wide, gate), up) in wide.iter_mut().zip(gate).zip(up) {
        *wide = gate / (1.0 + math::exp(-gate)) * up;
    }
    simd::map(simd, wide, out, |x| x);
}

/// For each token, the cosine and the sine by which each pair of a head is turned.
#[vertex(split(turns))]
pub fn rotary(piece: Piece, position: Input<u32>, turns: Output<Rows<[f32; 2]>>, theta: f32) {
    for (token, turns) in (*position as usize + piece.start()..).zip(turns) {
        let pairs = turns.len() as f32;
        for (pair, turn) in (0_u16..).zip(turns) {
            let angle = token as f32 * math::powf(theta, -f32::from(pair) / pairs);
            *turn = [math::cos(angle), math::sin(angle)];
        }
    }
}

/// An element of the head's first half pairs with one of its second.
#[inline(always)]
fn rotate(head: &[f32], turns: &[[f32; 2]], out: &mut [f32]) {
    let ((a, b), (first, second)) = (head.split_at(turns.len()), out.split_at_mut(turns.len()));
    for (at, [cos, sin]) in turns.iter().enumerate() {
        (first[at], second[at]) = (a[at] * cos - b[at] * sin, b[at] * cos + a[at] * sin);
    }
}

/// Puts the new tokens in the cache, which has a row for each head. `k` and `v` have one for each token.
#[vertex(split(keys, values))]
pub fn remember(
    piece: Piece,
    position: Input<u32>,
    turns: Input<Rows<[f32; 2]>>,
    k: Input<Rows<f32>>,
    v: Input<Rows<f32>>,
    keys: InOut<Rows<f32>>,
    values: InOut<Rows<f32>>,
) {
    for (head, (keys, values)) in (piece.start()..).zip(keys.iter_mut().zip(values)) {
        for (token, turns) in turns.iter().enumerate() {
            let width = 2 * turns.len();
            let (from, to) = (head * width, (*position as usize + token) * width);
            rotate(&k[token][from..from + width], turns, &mut keys[to..to + width]);
            values[to..to + width].copy_from_slice(&v[token][from..from + width]);
        }
    }
}

/// `q` and `out` are `[head, token]` rows, and a piece keeps to one head. Each `group` of heads shares its keys.
#[vertex(split(q, out))]
#[allow(clippy::too_many_arguments, reason = "they are its fields")]
pub fn attend(
    simd: impl Simd,
    scratch: Scratch,
    piece: Piece,
    position: Input<u32>,
    turns: Input<Rows<[f32; 2]>>,
    q: Input<Rows<f32>>,
    keys: Input<Rows<f32>>,
    values: Input<Rows<f32>>,
    out: Output<Rows<bf16>>,
    group: usize,
) -> Result<(), &'static str> {
    let (head, first) = (piece.start() / turns.len() / group, piece.start() % turns.len());
    let (tokens, width, earlier) = (q.len(), q[0].len(), *position as usize + first);
    let seen = earlier + tokens;
    let (heads, scores) = scratch.pair::<f32, f32>(tokens * width, tokens * seen);
    for (token, turned) in heads.chunks_mut(width).enumerate() {
        rotate(&q[token], &turns[first + token], turned);
    }
    gemm(
        matrix(heads, [tokens, width], [width, 1])?,
        matrix(&keys[head], [width, seen], [1, width])?,
        scores,
    );
    let scale = (width as f32).sqrt().recip();
    for (token, scores) in scores.chunks_mut(seen).enumerate() {
        let (past, future) = scores.split_at_mut(earlier + token + 1);
        let max = math::max(past);
        for score in &mut *past {
            *score = math::exp((*score - max) * scale);
        }
        let share = math::sum(past).recip();
        past.iter_mut().for_each(|score| *score *= share);
        future.fill(0.0);
    }
    gemm(
        matrix(scores, [tokens, seen], [seen, 1])?,
        matrix(&values[head], [seen, width], [width, 1])?,
        heads,
    );
    for (head, out) in heads.chunks(width).zip(out) {
        simd::map(simd, head, out, |x| x);
    }
    Ok(())
}

fn matrix(
    values: &[f32],
    shape: [usize; 2],
    strides: [usize; 2],
) -> Result<Matrix<'_, f32>, &'static str> {
    Matrix::new(values, 0, shape, strides.map(|stride| stride as isize)).ok_or("the cache is full")
}
