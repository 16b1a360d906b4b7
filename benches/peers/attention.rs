//! Multi-head self-attention over sentences that are packed end to end.

use tilewright::math;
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

/// The keys that make whole vectors.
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
        let max = math::max(keys);
        keys.iter_mut().for_each(|key| *key = math::exp((*key - max) * scale));
        let share = math::sum(keys).recip();
        keys.iter_mut().for_each(|key| *key *= share);
    }
}
