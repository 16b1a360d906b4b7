//! A Llama-style decoder, as a graph for a fixed number of tokens.

use anyhow::{Result, ensure};
use serde::Deserialize;
use tilewright::{Engine, Graph, Options, OutOfRange, Program, Target, Tensor, bf16, ops};

use crate::blocks;
use crate::layers::{AddAndNorm, Attend, Remember, Rotary, Swiglu};
use crate::weights::Weights;

/// As in a model's `config.json`.
#[derive(Clone, Deserialize)]
pub struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_key_value_heads: usize,
    pub vocab_size: usize,
    pub rms_norm_eps: f32,
    pub rope_theta: f32,
    pub tie_word_embeddings: bool,
    pub eos_token_id: u32,
}

impl Config {
    fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    /// Keys and values for so many `positions`.
    pub fn cache_shape(&self, positions: usize) -> [usize; 4] {
        [self.num_hidden_layers, 2, self.num_key_value_heads, positions * self.head_size()]
    }

    pub fn check(&self) -> Result<()> {
        let (heads, shared) = (self.num_attention_heads, self.num_key_value_heads);
        ensure!(
            shared > 0
                && heads >= shared
                && heads.is_multiple_of(shared)
                && self.hidden_size.is_multiple_of(2 * heads),
            "{heads} heads, with {shared} for keys, do not divide a width of {}",
            self.hidden_size
        );
        Ok(())
    }
}

/// An engine that takes some tokens into the cache, and gives the logits after one of them.
pub struct Pass {
    pub engine: Engine,
    tokens: Tensor<u32>,
    /// That of the first token in the text, and that of the last real one in `tokens`.
    position: Tensor<u32>,
    last: Tensor<u32>,
    cache: Tensor<f32>,
    logits: Tensor<f32>,
}

pub struct Builder<'a> {
    pub config: &'a Config,
    pub weights: &'a mut Weights,
    pub is_quantised: bool,
    pub program: Program,
}

/// What every layer's attention needs.
struct Context {
    position: Tensor<u32>,
    turns: Tensor<[f32; 2]>,
}

impl Builder<'_> {
    /// `len` is a power of two.
    pub fn build(mut self, len: usize, positions: usize, options: Options) -> Result<Pass> {
        let (config, graph) = (self.config, &mut Graph::new(Target::new(1, 1)?));
        let (tokens, last) = (graph.variable("tokens", [len])?, graph.variable("last", [1])?);
        let (position, cache) =
            (graph.variable("position", [])?, graph.input("cache", config.cache_shape(positions))?);
        let turns = graph.temporary("turns", [len, config.head_size() / 2])?;
        let rotary =
            Rotary { position: position.clone(), turns: turns.rows(), theta: config.rope_theta };
        ops::spread(graph, &mut self.program, "rotary", rotary)?;
        let context = Context { position: position.clone(), turns };

        let embedding = "model.embed_tokens.weight";
        let table =
            self.weights.halves(graph, embedding, &[config.vocab_size, config.hidden_size])?;
        let words = ops::gather(graph, &mut self.program, &table, &tokens, 0, OutOfRange::Error)?;
        let mut update = ops::cast::<f32>(graph, &mut self.program, &words)?;
        let x = graph.temporary("x", update.shape())?;
        ops::fill(graph, &mut self.program, &x, 0.0)?;
        for layer in 0..config.num_hidden_layers {
            let path = format!("model.layers.{layer}");
            let normed = self.norm(graph, &format!("{path}.input_layernorm"), &x, &update)?;
            update = graph.with_scope("attention", |graph| {
                Ok(self.attention(graph, &path, &normed, &cache.index(layer)?, &context))
            })??;
            let normed =
                self.norm(graph, &format!("{path}.post_attention_layernorm"), &x, &update)?;
            update = graph.with_scope("mlp", |graph| Ok(self.mlp(graph, &path, &normed)))??;
        }
        let normed = self.norm(graph, "model.norm", &x, &update)?;
        let normed = ops::gather(graph, &mut self.program, &normed, &last, 0, OutOfRange::Error)?;
        let head = if config.tie_word_embeddings { embedding } else { "lm_head.weight" };
        let logits = self.linear(graph, head, &normed, config.vocab_size)?;
        graph.keep(&logits)?;
        let engine = Engine::compile_with(graph, &self.program, options)?;
        Ok(Pass { engine, tokens, position, last, cache, logits })
    }

    fn norm(
        &mut self,
        graph: &mut Graph,
        path: &str,
        x: &Tensor<f32>,
        update: &Tensor<f32>,
    ) -> Result<Tensor<bf16>> {
        let weight =
            self.weights.halves(graph, &format!("{path}.weight"), &[self.config.hidden_size])?;
        let (out, epsilon) = (graph.temporary("normed", x.shape())?, self.config.rms_norm_eps);
        let vertex =
            AddAndNorm { x: x.rows(), update: update.rows(), weight, out: out.rows(), epsilon };
        ops::spread(graph, &mut self.program, "norm", vertex)?;
        Ok(out)
    }

    fn linear(
        &mut self,
        graph: &mut Graph,
        name: &str,
        x: &Tensor<bf16>,
        outputs: usize,
    ) -> Result<Tensor<f32>> {
        let shape = [outputs, x.dim(1)?];
        Ok(if self.is_quantised {
            let weights = self.weights.blocks(graph, name, shape)?;
            blocks::product(graph, &mut self.program, x, &weights)?
        } else {
            let weights = self.weights.halves(graph, name, &shape)?.permute([1, 0])?;
            ops::matmul_mixed(graph, &mut self.program, x, &weights)?
        })
    }

    fn attention(
        &mut self,
        graph: &mut Graph,
        path: &str,
        x: &Tensor<bf16>,
        cache: &Tensor<f32>,
        Context { position, turns }: &Context,
    ) -> Result<Tensor<f32>> {
        let (len, width) = (x.dim(0)?, self.config.head_size());
        let (heads, shared) = (self.config.num_attention_heads, self.config.num_key_value_heads);
        let name = |letter| format!("{path}.self_attn.{letter}_proj.weight");
        let q = self.linear(graph, &name('q'), x, heads * width)?;
        let k = self.linear(graph, &name('k'), x, shared * width)?.rows();
        let v = self.linear(graph, &name('v'), x, shared * width)?.rows();
        let (keys, values) = (cache.index(0)?.rows(), cache.index(1)?.rows());
        let remember = Remember {
            position: position.clone(),
            turns: turns.rows(),
            k,
            v,
            keys: keys.clone(),
            values: values.clone(),
        };
        ops::spread(graph, &mut self.program, "remember", remember)?;

        let (out, set) = (graph.temporary("heads", x.shape())?, graph.compute_set("attend"));
        let attend = Attend {
            position: position.clone(),
            turns: turns.rows(),
            q: q.reshape([len, heads, width])?.permute([1, 0, 2])?.rows(),
            keys,
            values,
            out: out.reshape([len, heads, width])?.permute([1, 0, 2])?.rows(),
            group: heads / shared,
        };
        graph.spread_in_pieces(set, len.min(32), attend)?;
        self.program.push(Program::execute(set));
        self.linear(graph, &name('o'), &out, heads * width)
    }

    fn mlp(&mut self, graph: &mut Graph, path: &str, x: &Tensor<bf16>) -> Result<Tensor<f32>> {
        let name = |part| format!("{path}.mlp.{part}_proj.weight");
        let gate = self.linear(graph, &name("gate"), x, self.config.intermediate_size)?;
        let up = self.linear(graph, &name("up"), x, self.config.intermediate_size)?;
        let out = graph.temporary("gated", up.shape())?;
        ops::spread(graph, &mut self.program, "swiglu", Swiglu { gate, up, out: out.clone() })?;
        self.linear(graph, &name("down"), &out, self.config.hidden_size)
    }
}

impl Pass {
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Takes from one to `len` tokens. What lies in the rest of its room is never attended to, and is later overwritten.
    pub fn run(&mut self, tokens: &[u32], position: usize, cache: &mut [f32]) -> Result<&[f32]> {
        self.engine.slice_mut(&self.tokens)?[..tokens.len()].copy_from_slice(tokens);
        self.engine.write(&self.position, &[position.try_into()?])?;
        self.engine.write(&self.last, &[tokens.len() as u32 - 1])?;
        self.engine.bind().output(&self.cache, cache).run()?;
        Ok(self.engine.slice(&self.logits)?)
    }
}
