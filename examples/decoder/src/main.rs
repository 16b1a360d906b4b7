//! Generates text with a Llama-style model in `bf16`, such as HuggingFaceTB/SmolLM2-135M-Instruct.
//!
//! ```sh
//! hf download HuggingFaceTB/SmolLM2-135M-Instruct config.json model.safetensors tokenizer.json --local-dir smol
//! cargo run --release -p decoder -- smol "Why is the sky blue?"
//! ```

mod blocks;
mod layers;
mod model;
#[cfg(test)]
mod tests;
mod text;
mod weights;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use clap::Parser;
use tilewright::Options;
use tokenizers::{DecodeOptions, EncodeOptions};

use self::model::Config;
use self::text::{Text, likeliest};
use self::weights::Weights;

/// Generates text, always taking the likeliest token.
#[derive(Parser)]
struct Arguments {
    /// A folder with config.json, model.safetensors and tokenizer.json
    model: PathBuf,
    prompt: String,
    /// The most tokens to generate
    #[arg(long, default_value_t = 48)]
    tokens: u16,
    /// Continue the prompt as it is, instead of answering it in a chat
    #[arg(long)]
    raw: bool,
    /// Quantise the weights to blocks of bytes
    #[arg(long)]
    int8: bool,
    /// Print the tokens and the seconds as JSON, after a warm-up, and go on past the end of the answer
    #[arg(long)]
    json: bool,
    /// Save a profile of each engine in this folder
    #[arg(long)]
    profile: Option<PathBuf>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let [config, weights, tokenizer] = ["config.json", "model.safetensors", "tokenizer.json"]
        .map(|name| arguments.model.join(name));
    let read_config = || anyhow::Ok(serde_json::from_slice::<Config>(&std::fs::read(&config)?)?);
    let config = read_config().with_context(|| config.display().to_string())?;
    let read_weights = || Weights::new(weights::map(&weights)?);
    let mut weights = read_weights().with_context(|| weights.display().to_string())?;
    let tokenizer = tokenizers::from_file(&tokenizer)
        .map_err(|error| anyhow!("{}: {error}", tokenizer.display()))?;

    let prompt = match &arguments.prompt {
        prompt if arguments.raw => prompt.clone(),
        prompt => format!("<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n"),
    };
    let encoded = tokenizer
        .encode(prompt.as_str(), &EncodeOptions::default())
        .wait()
        .map_err(|error| anyhow!("{error}"))?;
    let (prompt, most) = (encoded[0].ids(), usize::from(arguments.tokens));

    let options = Options::default().profile(arguments.profile.is_some());
    let started = Instant::now();
    let mut text = Text::new(&config, &mut weights, arguments.int8, prompt.len() + most, &options)?;
    let compiling = started.elapsed();
    if arguments.json {
        text.extend(prompt)?;
        text.len = 0;
    }
    let started = Instant::now();
    let mut next = likeliest(&text.extend(prompt)?);
    let (prefilling, started) = (started.elapsed(), Instant::now());
    let mut tokens = Vec::new();
    while tokens.len() < most && (next != config.eos_token_id || arguments.json) {
        tokens.push(next);
        next = likeliest(&text.extend(&[next])?);
    }
    let a_token = started.elapsed() / tokens.len().max(1) as u32;

    if arguments.json {
        let [compile, prefill, decode] =
            [compiling, prefilling, a_token].map(|time| time.as_secs_f64());
        println!(
            "{}",
            serde_json::json!({ "prompt": prompt, "tokens": tokens, "compile": compile, "prefill": prefill, "decode": decode })
        );
    } else {
        println!(
            "{}",
            tokenizer
                .decode(&tokens, &DecodeOptions::default())
                .map_err(|error| anyhow!("{error}"))?
        );
        eprintln!(
            "two engines in {compiling:.1?}, a prompt of {} in {prefilling:.1?}, then {a_token:.1?} a token",
            prompt.len()
        );
    }
    if let Some(folder) = arguments.profile {
        text.prefill.engine.profile()?.save(folder.join("prefill"))?;
        text.decode.engine.profile()?.save(folder.join("decode"))?;
    }
    Ok(())
}
