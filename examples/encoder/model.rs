//! A BERT encoder. Its weights are variables, so that a run can borrow them from a mapped file.

use tilewright::prelude::*;

use super::layers::{LayerNorm, MaskedSoftmax, gelu};

#[derive(Clone, Copy)]
pub struct Sizes {
    pub layers: usize,
    pub width: usize,
    pub heads: usize,
    pub inner: usize,
    pub vocabulary: usize,
    pub positions: usize,
}

impl Sizes {
    /// Those of all-MiniLM-L6-v2.
    pub const MINI_LM: Self =
        Self { layers: 6, width: 384, heads: 12, inner: 1536, vocabulary: 30522, positions: 512 };
}

/// An engine for some sentences, each padded to the same number of tokens.
pub struct Encoder {
    pub engine: Engine,
    /// With their names in PyTorch's file.
    pub weights: Vec<(String, Tensor<f32>)>,
    pub output: Tensor<f32>,
    ids: Tensor<u32>,
    lengths: Tensor<u32>,
}

impl Encoder {
    pub fn new(sizes: Sizes, [sentences, tokens]: [usize; 2], options: Options) -> Result<Self> {
        let graph = &mut Graph::new(Target::host());
        let (ids, lengths) =
            (graph.variable("ids", [sentences, tokens])?, graph.variable("lengths", [sentences])?);
        let mut builder = Builder { sizes, program: Program::default(), weights: Vec::new() };
        let mut x = graph.with_scope("embeddings", |graph| builder.embeddings(graph, &ids))?;
        for layer in 0..sizes.layers {
            let path = format!("encoder.layer.{layer}");
            x = graph.with_scope(format!("layer{layer}"), |graph| {
                let x = graph.with_scope("attention", |graph| {
                    builder.attention(graph, &path, &x, &lengths)
                })?;
                graph.with_scope("ffn", |graph| builder.feed_forward(graph, &path, &x))
            })?;
        }
        graph.keep(&x)?;
        let engine = Engine::compile_with(graph, &builder.program, options)?;
        Ok(Self { engine, weights: builder.weights, output: x, ids, lengths })
    }

    /// `values` has a slice for each of `weights`.
    pub fn run(&mut self, values: &[&[f32]], ids: &[u32], lengths: &[u32]) -> Result<&[f32]> {
        let mut run = self.engine.bind().input(&self.ids, ids).input(&self.lengths, lengths);
        for ((_, weight), values) in self.weights.iter().zip(values) {
            run = run.input(weight, values);
        }
        run.run()?;
        self.engine.slice(&self.output)
    }
}

struct Builder {
    sizes: Sizes,
    program: Program,
    weights: Vec<(String, Tensor<f32>)>,
}

impl Builder {
    fn weight(&mut self, graph: &mut Graph, name: String, shape: &[usize]) -> Result<Tensor<f32>> {
        let weight = graph.variable(&name, shape)?;
        self.weights.push((name, weight.clone()));
        Ok(weight)
    }

    fn linear(
        &mut self,
        graph: &mut Graph,
        path: &str,
        x: &Tensor<f32>,
        width: usize,
    ) -> Result<Tensor<f32>> {
        let weight = self.weight(graph, format!("{path}.weight"), &[width, x.dim(2)?])?;
        let bias = self.weight(graph, format!("{path}.bias"), &[width])?;
        let y = ops::matmul(graph, &mut self.program, x, &weight.permute([1, 0])?)?;
        ops::add_in_place(graph, &mut self.program, &y, &bias)?;
        Ok(y)
    }

    /// The layer norm of `x + residual`. It overwrites `x`.
    fn add_and_norm(
        &mut self,
        graph: &mut Graph,
        path: &str,
        x: &Tensor<f32>,
        residual: &Tensor<f32>,
    ) -> Result<Tensor<f32>> {
        let weight = self.weight(graph, format!("{path}.LayerNorm.weight"), &[self.sizes.width])?;
        let bias = self.weight(graph, format!("{path}.LayerNorm.bias"), &[self.sizes.width])?;
        let out = graph.temporary("normed", x.shape())?;
        ops::add_in_place(graph, &mut self.program, x, residual)?;
        ops::spread(
            graph,
            &mut self.program,
            "norm",
            LayerNorm { x: x.rows(), weight, bias, out: out.rows() },
        )?;
        Ok(out)
    }

    fn embeddings(&mut self, graph: &mut Graph, ids: &Tensor<u32>) -> Result<Tensor<f32>> {
        let Sizes { width, vocabulary, positions, .. } = self.sizes;
        let mut table = |kind, len| {
            self.weight(graph, format!("embeddings.{kind}_embeddings.weight"), &[len, width])
        };
        let (words, kinds, positions) =
            (table("word", vocabulary)?, table("token_type", 2)?, table("position", positions)?);
        let x = ops::gather(graph, &mut self.program, &words, ids, 0, OutOfRange::Error)?;
        ops::add_in_place(graph, &mut self.program, &x, &kinds.index(0)?)?;
        self.add_and_norm(graph, "embeddings", &x, &positions.slice(0, ..ids.dim(1)?)?)
    }

    fn attention(
        &mut self,
        graph: &mut Graph,
        path: &str,
        x: &Tensor<f32>,
        lengths: &Tensor<u32>,
    ) -> Result<Tensor<f32>> {
        let (Sizes { width, heads, .. }, sentences, tokens) = (self.sizes, x.dim(0)?, x.dim(1)?);
        let mut by_head = |name| {
            let projected =
                self.linear(graph, &format!("{path}.attention.self.{name}"), x, width)?;
            projected.reshape([sentences, tokens, heads, width / heads])?.permute([0, 2, 1, 3])
        };
        let (query, key, value) = (by_head("query")?, by_head("key")?, by_head("value")?);
        let scores = ops::matmul(graph, &mut self.program, &query, &key.permute([0, 1, 3, 2])?)?;
        let (lengths, scale) = (lengths.clone(), ((width / heads) as f32).sqrt().recip());
        ops::spread(
            graph,
            &mut self.program,
            "softmax",
            MaskedSoftmax { scores: scores.rows(), lengths, heads, scale },
        )?;
        let context = ops::matmul(graph, &mut self.program, &scores, &value)?
            .permute([0, 2, 1, 3])?
            .reshape(x.shape())?;
        let out = self.linear(graph, &format!("{path}.attention.output.dense"), &context, width)?;
        self.add_and_norm(graph, &format!("{path}.attention.output"), &out, x)
    }

    fn feed_forward(
        &mut self,
        graph: &mut Graph,
        path: &str,
        x: &Tensor<f32>,
    ) -> Result<Tensor<f32>> {
        let inner =
            self.linear(graph, &format!("{path}.intermediate.dense"), x, self.sizes.inner)?;
        let inner = ops::map(graph, &mut self.program, &inner, gelu)?;
        let out = self.linear(graph, &format!("{path}.output.dense"), &inner, self.sizes.width)?;
        self.add_and_norm(graph, &format!("{path}.output"), &out, x)
    }
}
