//! A tiny made-up model, against plain loops.

use std::collections::BTreeMap;
use std::sync::Arc;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use tilewright::math::Random;
use tilewright::{Options, SimdLevel, bf16, bytes_of};

use crate::model::Config;
use crate::text::{CHUNK, Text};
use crate::weights::Weights;

const WIDTH: usize = 64;
const HEAD: usize = 16;
const CONFIG: Config = Config {
    hidden_size: WIDTH,
    intermediate_size: 128,
    num_hidden_layers: 2,
    num_attention_heads: 4,
    num_key_value_heads: 2,
    vocab_size: 23,
    rms_norm_eps: 1e-5,
    rope_theta: 1000.0,
    tie_word_embeddings: true,
    eos_token_id: 0,
};

struct Model(BTreeMap<String, (Vec<usize>, Vec<bf16>)>);

impl Model {
    fn new() -> Self {
        let mut shapes =
            vec![("embed_tokens".to_owned(), vec![23, WIDTH]), ("norm".into(), vec![WIDTH])];
        let parts: [(&str, &[usize]); 9] = [
            ("input_layernorm", &[WIDTH]),
            ("post_attention_layernorm", &[WIDTH]),
            ("self_attn.q_proj", &[WIDTH, WIDTH]),
            ("self_attn.k_proj", &[2 * HEAD, WIDTH]),
            ("self_attn.v_proj", &[2 * HEAD, WIDTH]),
            ("self_attn.o_proj", &[WIDTH, WIDTH]),
            ("mlp.gate_proj", &[128, WIDTH]),
            ("mlp.up_proj", &[128, WIDTH]),
            ("mlp.down_proj", &[WIDTH, 128]),
        ];
        for layer in 0..2 {
            shapes.extend(
                parts.map(|(part, shape)| (format!("layers.{layer}.{part}"), shape.to_vec())),
            );
        }
        let mut model = BTreeMap::new();
        for (stream, (name, shape)) in (0..).zip(shapes) {
            let (random, mean) = (Random::new(1).stream(stream), f32::from(shape.len() == 1));
            let values = (0..shape.iter().product())
                .map(|at| bf16::from_f32(mean + 0.15 * random.normal::<f32>(at)));
            model.insert(format!("model.{name}.weight"), (shape, values.collect()));
        }
        Self(model)
    }

    fn file(&self) -> Weights {
        let views = self.0.iter().map(|(name, (shape, values))| {
            (name, TensorView::new(Dtype::BF16, shape.clone(), bytes_of(values)).unwrap())
        });
        Weights::new(Arc::new(safetensors::serialize(views, None).unwrap())).unwrap()
    }

    fn weight(&self, name: &str) -> Vec<f32> {
        self.0[&format!("model.{name}.weight")].1.iter().map(|value| value.to_f32()).collect()
    }

    fn linear(&self, name: &str, x: &[f32]) -> Vec<f32> {
        self.weight(name).chunks(x.len()).map(|row| dot(row, x)).collect()
    }

    fn norm(&self, name: &str, x: &[f32]) -> Vec<f32> {
        let scale = (dot(x, x) / WIDTH as f32 + 1e-5).sqrt().recip();
        x.iter().zip(self.weight(name)).map(|(x, weight)| x * scale * weight).collect()
    }

    /// After each token.
    fn logits(&self, tokens: &[u32]) -> Vec<Vec<f32>> {
        let mut caches: [Vec<[Vec<f32>; 2]>; 2] = Default::default();
        let mut all = Vec::new();
        for (position, &token) in tokens.iter().enumerate() {
            let mut x = self.weight("embed_tokens")[token as usize * WIDTH..][..WIDTH].to_vec();
            for (layer, cache) in caches.iter_mut().enumerate() {
                let name = |part: &str| format!("layers.{layer}.{part}");
                let normed = self.norm(&name("input_layernorm"), &x);
                let [q, k, v] = ["q", "k", "v"]
                    .map(|it| self.linear(&name(&format!("self_attn.{it}_proj")), &normed));
                cache.push([rotated(k, position), v]);
                add(
                    &mut x,
                    &self
                        .linear(&name("self_attn.o_proj"), &attended(&rotated(q, position), cache)),
                );
                let normed = self.norm(&name("post_attention_layernorm"), &x);
                let [gate, up] =
                    ["mlp.gate_proj", "mlp.up_proj"].map(|it| self.linear(&name(it), &normed));
                let gated = Vec::from_iter(
                    gate.iter().zip(up).map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up),
                );
                add(&mut x, &self.linear(&name("mlp.down_proj"), &gated));
            }
            all.push(self.linear("embed_tokens", &self.norm("norm", &x)));
        }
        all
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(x: &mut [f32], update: &[f32]) {
    x.iter_mut().zip(update).for_each(|(x, update)| *x += update);
}

fn rotated(mut x: Vec<f32>, position: usize) -> Vec<f32> {
    for head in x.chunks_mut(HEAD) {
        for at in 0..HEAD / 2 {
            let (sin, cos) =
                (position as f32 / 1000_f32.powf(2.0 * at as f32 / HEAD as f32)).sin_cos();
            let (a, b) = (head[at], head[at + HEAD / 2]);
            (head[at], head[at + HEAD / 2]) = (a * cos - b * sin, b * cos + a * sin);
        }
    }
    x
}

fn attended(q: &[f32], cache: &[[Vec<f32>; 2]]) -> Vec<f32> {
    let mut out = vec![0.0; WIDTH];
    for (head, (q, out)) in q.chunks(HEAD).zip(out.chunks_mut(HEAD)).enumerate() {
        let shared = head / 2 * HEAD;
        let powers = Vec::from_iter(cache.iter().map(|[k, _]| (dot(q, &k[shared..]) / 4.0).exp()));
        let total: f32 = powers.iter().sum();
        for (power, [_, v]) in powers.iter().zip(cache) {
            out.iter_mut().zip(&v[shared..]).for_each(|(out, v)| *out += power / total * v);
        }
    }
    out
}

#[test]
fn prompts_of_any_length_and_later_tokens_match_plain_loops() -> anyhow::Result<()> {
    let model = Model::new();
    let tokens = Vec::from_iter((0..CHUNK as u32 + 9).map(|at| at * at % 23));
    let expected = model.logits(&tokens);
    for (level, threads) in SimdLevel::available().into_iter().zip([3, 1, 2]) {
        // The logits are of size 1. Activations are rounded to 8 bits, or to 7.
        for (is_quantised, tolerance, prompt) in
            [(false, 0.06, CHUNK + 7), (false, 0.06, 1), (true, 0.25, 5)]
        {
            let options = Options::default().simd(level).threads(threads);
            let mut text =
                Text::new(&CONFIG, &mut model.file(), is_quantised, prompt + 2, &options)?;
            for end in prompt..=prompt + 2 {
                let found = text.extend(&tokens[text.len..end])?;
                let error = found
                    .iter()
                    .zip(&expected[end - 1])
                    .map(|(a, b)| (a - b).abs())
                    .fold(0.0, f32::max);
                assert!(
                    error < tolerance && found.iter().all(|it| it.is_finite()),
                    "off by {error} after {end} at {level}"
                );
            }
            assert!(text.extend(&[0]).unwrap_err().to_string().contains("has room for"));
        }
    }
    Ok(())
}

#[test]
fn weights_of_another_shape_are_refused() {
    let config = Config { vocab_size: 24, ..CONFIG };
    let error =
        Text::new(&config, &mut Model::new().file(), false, 4, &Options::default()).err().unwrap();
    assert_eq!(
        error.to_string(),
        "`model.embed_tokens.weight` is BF16 [23, 64], not BF16 [24, 64]"
    );
}
