//! Multi-head self-attention over sentences that are packed end to end.

use tilewright::ops::Sequences;
use tilewright::prelude::*;

/// `y = x weight^T + bias`, laid out as PyTorch has it.
pub struct Linear {
    pub weight: Vec<f32>,
    pub bias: Vec<f32>,
}

/// The projections of the query, the key, the value and the output.
pub type Weights = [Linear; 4];

#[derive(Clone, Copy)]
pub struct Sizes {
    pub width: usize,
    pub heads: usize,
    /// The tokens of the longest sentence allowed.
    pub longest: usize,
    /// The sentences that are padded and attended to at a time.
    pub batch: usize,
}

impl Sizes {
    /// Those of all-MiniLM-L6-v2.
    pub const MINI_LM: Self = Self { width: 384, heads: 12, longest: 128, batch: 4 };
}

/// Repeatable values in `-1.0..1.0`.
pub fn generated(seed: u64, len: usize) -> Vec<f32> {
    let mut state = seed;
    let next = |_| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    (0..len).map(next).collect()
}

pub fn generated_weights(width: usize) -> Weights {
    let scale = 3.0 / (width as f32).sqrt();
    [1, 2, 3, 4].map(|seed| Linear {
        weight: generated(seed, width * width).iter().map(|value| value * scale).collect(),
        bias: generated(seed + 4, width),
    })
}

/// A compiled layer. Each run reads `tokens` and the sentences, and writes `output`.
pub struct Attention {
    pub engine: Engine,
    pub output: Tensor<f32>,
    tokens: Tensor<f32>,
    offsets: Tensor<u32>,
    lengths: Tensor<u32>,
}

impl Attention {
    /// For this many sentences, with this many tokens between them.
    pub fn new(
        sizes: Sizes,
        weights: &Weights,
        sentences: usize,
        rows: usize,
        options: Options,
    ) -> Result<Self> {
        let (graph, program) = (&mut Graph::new(Target::host()), &mut Program::default());
        let tokens = graph.variable("tokens", [rows, sizes.width])?;
        let offsets = graph.variable("offsets", [sentences])?;
        let lengths = graph.variable("lengths", [sentences])?;
        let sequences = Sequences::new(&offsets, &lengths)?;

        // The projections treat each token on its own, so they need no padding.
        let query = linear(graph, program, &tokens, &weights[0])?;
        let key = linear(graph, program, &tokens, &weights[1])?;
        let value = linear(graph, program, &tokens, &weights[2])?;
        let body = |graph: &mut Graph, body: &mut Program, batch: &mut ops::Batch| {
            let mut unpack = |packed| batch.unpack(graph, body, packed, &sequences, sizes.longest);
            let padded = [unpack(&query)?, unpack(&key)?, unpack(&value)?];
            let lengths = batch.entries(graph, body, &lengths)?;
            attend(graph, body, sizes, padded, &lengths)
        };
        let context = ops::packed_data_block(graph, program, &sequences, rows, sizes.batch, body)?;
        let output = linear(graph, program, &context, &weights[3])?;
        graph.keep(&output)?;

        let engine = Engine::compile_with(graph, program, options)?;
        Ok(Self { engine, output, tokens, offsets, lengths })
    }

    /// Sets the input: sentences of these lengths, end to end.
    pub fn write(&mut self, tokens: &[f32], lengths: &[u32]) -> Result<()> {
        let start = |next: &mut u32, length: &u32| Some(std::mem::replace(next, *next + length));
        self.engine.write(&self.offsets, &Vec::from_iter(lengths.iter().scan(0, start)))?;
        self.engine.write(&self.lengths, lengths)?;
        self.engine.write(&self.tokens, tokens)
    }
}

fn linear(
    graph: &mut Graph,
    program: &mut Program,
    x: &Tensor<f32>,
    layer: &Linear,
) -> Result<Tensor<f32>> {
    let width = x.dim(1)?;
    let weight = graph.constant("weight", [width, width], &layer.weight)?;
    let bias = graph.constant("bias", [width], &layer.bias)?;
    let y = ops::matmul(graph, program, x, &weight.permute([1, 0])?)?;
    ops::add_in_place(graph, program, &y, &bias)?;
    Ok(y)
}

/// Attention on a padded batch. The operands and the result are `[batch, longest, width]`.
fn attend(
    graph: &mut Graph,
    program: &mut Program,
    Sizes { width, heads, longest, batch }: Sizes,
    [query, key, value]: [Tensor<f32>; 3],
    lengths: &Tensor<u32>,
) -> Result<Tensor<f32>> {
    let by_head =
        |x: Tensor<f32>| x.reshape([batch, longest, heads, width / heads])?.permute([0, 2, 1, 3]);
    let scores =
        ops::matmul(graph, program, &by_head(query)?, &by_head(key)?.permute([0, 1, 3, 2])?)?;

    let (lengths, scale) = (lengths.clone(), ((width / heads) as f32).sqrt().recip());
    let softmax = MaskedSoftmax { scores: scores.rows(), lengths, heads, scale };
    ops::spread(graph, program, "softmax", softmax)?;

    let context = ops::matmul(graph, program, &scores, &by_head(value)?)?;
    context.permute([0, 2, 1, 3])?.reshape([batch, longest, width])
}

/// Running maxima or sums. A fixed number vectorises, and rounds alike at every SIMD level.
const LANES: usize = 8;

/// `scores` is `[sentence, head, query, key]`. Each row becomes the softmax of `scale` times its
/// real keys, and zeros for the padding.
#[vertex(split(scores))]
fn masked_softmax(
    piece: Piece,
    scores: InOut<Rows<f32>>,
    lengths: Input<[u32]>,
    heads: usize,
    scale: f32,
) {
    for (at, row) in (piece.start()..).zip(scores) {
        let (sentence, query) = (at / (heads * row.len()), at % row.len());
        let length = lengths[sentence] as usize;
        // A padding query's row is never packed, so it may hold anything.
        if query >= length {
            continue;
        }
        // Masking up to a whole number of lanes leaves the loops without tails.
        let padded = length.next_multiple_of(LANES).min(row.len());
        let (keys, padding) = row.split_at_mut(padded);
        keys[length..].fill(f32::NEG_INFINITY);
        padding.fill(0.0);
        let max = fold(keys, f32::NEG_INFINITY, |a, b| if b > a { b } else { a });
        keys.iter_mut().for_each(|key| *key = exp((*key - max) * scale));
        let share = fold(keys, 0.0, |a, b| a + b).recip();
        keys.iter_mut().for_each(|key| *key *= share);
    }
}

#[inline(always)]
fn fold(values: &[f32], start: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let (mut lanes, (chunks, tail)) = ([start; LANES], values.as_chunks::<LANES>());
    for chunk in chunks {
        lanes = std::array::from_fn(|lane| combine(lanes[lane], chunk[lane]));
    }
    lanes.iter().chain(tail).fold(start, |a, &b| combine(a, b))
}

/// `e^x` for `x <= 0`, to a few parts in ten million. Unlike `f32::exp`, it vectorises.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this rounds to a whole number, and leaves that number in the lowest bits.
    const ROUND: f32 = 12_582_912.0;
    // ln 2 in two parts. The first is short enough for its products to be exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    const TAYLOR: [f32; 6] = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];

    // e^x = 2^n e^r, where r is at most half of ln 2.
    let rounded = x * std::f32::consts::LOG2_E + ROUND;
    let n = rounded - ROUND;
    let r = x - n * LN_2[0] - n * LN_2[1];
    let series = TAYLOR.iter().fold(1.0 / 720.0, |sum, term| sum * r + term);
    let power = f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
    // Weights that small change nothing, and the subnormal products they lead to are slow.
    if x < -60.0 { 0.0 } else { series * power }
}
