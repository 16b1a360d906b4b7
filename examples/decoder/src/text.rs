//! A text so far: its cache, one engine for its prompt and one for each new token.

use anyhow::{Context, Result, ensure};
use tilewright::{Options, Program};

use crate::model::{Builder, Config, Pass};
use crate::weights::Weights;

/// The tokens of a prompt that are taken at once.
pub const CHUNK: usize = 128;

pub struct Text {
    pub prefill: Pass,
    pub decode: Pass,
    cache: Vec<f32>,
    pub len: usize,
    most_tokens: usize,
}

impl Text {
    pub fn new(
        config: &Config,
        weights: &mut Weights,
        is_quantised: bool,
        most_tokens: usize,
        options: &Options,
    ) -> Result<Self> {
        config.check()?;
        let chunk = most_tokens.min(CHUNK).next_power_of_two();
        let positions = most_tokens + chunk;
        let mut build = |len| {
            Builder { config, weights, is_quantised, program: Program::default() }.build(
                len,
                positions,
                options.clone(),
            )
        };
        let (prefill, decode) = (build(chunk)?, build(1)?);
        let cache = vec![0.0; config.cache_shape(positions).iter().product()];
        Ok(Self { prefill, decode, cache, len: 0, most_tokens })
    }

    /// Returns the logits of the next token.
    pub fn extend(&mut self, tokens: &[u32]) -> Result<Vec<f32>> {
        ensure!(
            self.len + tokens.len() <= self.most_tokens,
            "the text has room for {} tokens",
            self.most_tokens
        );
        let mut logits = None;
        for tokens in tokens.chunks(self.prefill.len()) {
            let pass = if tokens.len() == 1 { &mut self.decode } else { &mut self.prefill };
            logits = Some(pass.run(tokens, self.len, &mut self.cache)?.to_vec());
            self.len += tokens.len();
        }
        logits.context("the prompt has no tokens")
    }
}

pub fn likeliest(logits: &[f32]) -> u32 {
    let most = tilewright::math::max(logits);
    logits.iter().position(|&logit| logit == most).unwrap_or(0) as u32
}
