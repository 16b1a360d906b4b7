//! Multi-head self-attention over packed sentences, with `packed_data_block` and a masked softmax
//! written as a vertex.
//!
//! `cargo run --release --example attention -- [model.safetensors] [--save FILE] [--profile DIR]`
//!
//! Given all-MiniLM-L6-v2's `model.safetensors` it uses that model's first layer, and otherwise
//! generated weights. `--save` writes the input and the output for `against_torch.py`.

mod model;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use model::{Attention, Linear, Sizes, Weights, generated, generated_weights};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tilewright::prelude::{Options, Result};

const USAGE: &str = "usage: attention [model.safetensors] [--save FILE] [--profile DIR]";
const SIZES: Sizes = Sizes::MINI_LM;
const SENTENCES: u32 = 256;

fn first_layer(path: &Path) -> Result<Weights, Box<dyn Error>> {
    let bytes = std::fs::read(path)?;
    let file = SafeTensors::deserialize(&bytes)?;
    let read = |name: String, shape: &[usize]| -> Result<Vec<f32>, Box<dyn Error>> {
        let tensor = file.tensor(&format!("encoder.layer.0.attention.{name}"))?;
        let found = (tensor.dtype(), tensor.shape());
        if found != (Dtype::F32, shape) {
            return Err(format!("`{name}` is {} {:?}, not F32 {shape:?}", found.0, found.1).into());
        }
        Ok(tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
    };
    let layer = |name: &str| -> Result<Linear, Box<dyn Error>> {
        let weight = read(format!("{name}.weight"), &[SIZES.width; 2])?;
        Ok(Linear { weight, bias: read(format!("{name}.bias"), &[SIZES.width])? })
    };
    Ok([layer("self.query")?, layer("self.key")?, layer("self.value")?, layer("output.dense")?])
}

fn save(
    path: &Path,
    tokens: &[f32],
    lengths: &[u32],
    output: &[f32],
) -> Result<(), Box<dyn Error>> {
    let shape = vec![tokens.len() / SIZES.width, SIZES.width];
    let [tokens, output] =
        [tokens, output].map(|values| Vec::from_iter(values.iter().flat_map(|x| x.to_le_bytes())));
    let bytes = Vec::from_iter(lengths.iter().flat_map(|length| length.to_le_bytes()));
    let tensors = [
        ("tokens", TensorView::new(Dtype::F32, shape.clone(), &tokens)?),
        ("lengths", TensorView::new(Dtype::I32, vec![lengths.len()], &bytes)?),
        ("output", TensorView::new(Dtype::F32, shape, &output)?),
    ];
    Ok(safetensors::serialize_to_file(tensors, None, path)?)
}

fn run() -> Result<(), Box<dyn Error>> {
    let [mut model, mut saved, mut profile] = [const { None::<PathBuf> }; 3];
    let mut arguments = std::env::args_os().skip(1);
    while let Some(argument) = arguments.next() {
        match &*argument.to_string_lossy() {
            "--save" => saved = Some(arguments.next().ok_or(USAGE)?.into()),
            "--profile" => profile = Some(arguments.next().ok_or(USAGE)?.into()),
            other if other.starts_with('-') || model.is_some() => return Err(USAGE.into()),
            _ => model = Some(argument.into()),
        }
    }
    let weights = match model {
        Some(path) => first_layer(&path).map_err(|error| format!("{}: {error}", path.display()))?,
        None => generated_weights(SIZES.width),
    };

    let lengths: Vec<u32> = (0..SENTENCES).map(|sentence| 128 - sentence * 37 % 121).collect();
    let rows = lengths.iter().sum::<u32>() as usize;
    let tokens = generated(0, rows * SIZES.width);
    let options = Options::default().profile(profile.is_some());
    let mut attention = Attention::new(SIZES, &weights, lengths.len(), rows, options)?;
    attention.write(&tokens, &lengths)?;

    // The first run also pays for touching the memory.
    attention.engine.run()?;
    attention.engine.reset_profile();
    let started = Instant::now();
    attention.engine.run()?;
    let (time, threads) = (started.elapsed(), attention.engine.threads());
    println!("{SENTENCES} sentences, {rows} tokens: {time:.1?} on {threads} threads");

    if let Some(path) = saved {
        save(&path, &tokens, &lengths, attention.engine.slice(&attention.output)?)?;
    }
    if let Some(folder) = profile {
        attention.engine.profile()?.save(&folder)?;
        println!("the profile is in {}", folder.display());
    }
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, ArrayView2, Axis, aview1, s};

    use super::*;

    /// One sentence on its own, with no padding.
    fn plain(
        Sizes { width, heads, .. }: Sizes,
        weights: &Weights,
        x: ArrayView2<f32>,
    ) -> Array2<f32> {
        let linear = |x: ArrayView2<f32>, Linear { weight, bias }: &Linear| {
            x.dot(&ArrayView2::from_shape((width, width), weight).unwrap().t()) + aview1(bias)
        };
        let [query, key, value] = [0, 1, 2].map(|at| linear(x, &weights[at]));
        let (mut context, size) = (Array2::zeros(x.dim()), width / heads);
        for head in 0..heads {
            let columns = s![.., head * size..(head + 1) * size];
            let scores = query.slice(columns).dot(&key.slice(columns).t()) / (size as f32).sqrt();
            let powers = scores.mapv(f32::exp);
            let shares = &powers / &powers.sum_axis(Axis(1)).insert_axis(Axis(1));
            context.slice_mut(columns).assign(&shares.dot(&value.slice(columns)));
        }
        linear(context.view(), &weights[3])
    }

    #[test]
    fn packed_attention_matches_each_sentence_on_its_own() -> Result<()> {
        let sizes = Sizes { width: 12, heads: 3, longest: 19, batch: 2 };
        let (weights, tokens) = (generated_weights(12), generated(0, 32 * 12));
        for options in
            [Options::default().check(true), Options::default().threads(3).cache_bytes(256)]
        {
            let mut attention = Attention::new(sizes, &weights, 5, 32, options)?;
            for lengths in [[3, 19, 0, 1, 9], [8, 2, 17, 0, 5]] {
                attention.write(&tokens, &lengths)?;
                attention.engine.run()?;
                let (mut rest, mut expected) = (&tokens[..], Vec::new());
                for length in lengths.map(|length| length as usize) {
                    let sentence = rest.split_off(..length * 12).unwrap();
                    let sentence = ArrayView2::from_shape((length, 12), sentence).unwrap();
                    expected.extend(plain(sizes, &weights, sentence));
                }
                for (found, expected) in
                    attention.engine.read(&attention.output)?.iter().zip(expected)
                {
                    assert!((found - expected).abs() < 1e-4, "{found} is not {expected}");
                }
            }
        }
        Ok(())
    }

    #[test]
    fn exp_is_accurate() {
        for x in (0..60_000).map(|step| step as f32 / -1000.0) {
            assert!((model::exp(x) / x.exp() - 1.0).abs() < 5e-7, "{x}");
        }
        assert_eq!(model::exp(f32::NEG_INFINITY), 0.0);
    }
}
