//! The all-MiniLM-L6-v2 encoder, from `ops` and three short vertices.
//!
//! `cargo run --release --example encoder -- [model.safetensors] [--shape 1x128] [--profile DIR]`
//!
//! The weights are those of sentence-transformers/all-MiniLM-L6-v2, read where they lie in the file.
//! Without one they are generated.

mod layers;
mod model;
mod weights;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use model::{Encoder, Sizes};
use tilewright::Options;
use tilewright::math::Random;

const USAGE: &str = "usage: encoder [model.safetensors] [--shape SENTENCESxTOKENS] [--profile DIR]";

fn generated(encoder: &Encoder) -> Vec<Vec<f32>> {
    let each = (0..).zip(&encoder.weights).map(|(stream, (_, weight))| {
        let (mut values, scale) = (
            vec![0.0; weight.len()],
            weight.shape().get(1).map_or(1.0, |&width| (width as f32).sqrt()),
        );
        Random::new(0).stream(stream).fill_uniform(0, &mut values);
        values.into_iter().map(|value: f32| (2.0 * value - 1.0) / scale).collect()
    });
    each.collect()
}

fn run() -> Result<(), Box<dyn Error>> {
    let ([mut model, mut profile], mut shape) = ([const { None::<PathBuf> }; 2], [1, 128]);
    let mut arguments = std::env::args_os().skip(1);
    while let Some(argument) = arguments.next() {
        match &*argument.to_string_lossy() {
            "--profile" => profile = Some(arguments.next().ok_or(USAGE)?.into()),
            "--shape" => {
                let text = arguments.next().ok_or(USAGE)?;
                let (sentences, tokens) =
                    text.to_str().and_then(|text| text.split_once('x')).ok_or(USAGE)?;
                shape = [sentences.parse().or(Err(USAGE))?, tokens.parse().or(Err(USAGE))?];
            }
            other if other.starts_with('-') || model.is_some() => return Err(USAGE.into()),
            _ => model = Some(argument.into()),
        }
    }
    let mut encoder =
        Encoder::new(Sizes::MINI_LM, shape, Options::default().profile(profile.is_some()))?;
    let (file, made_up);
    let values = if let Some(path) = model {
        file = weights::map(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        weights::find(&file, &encoder.weights)
            .map_err(|error| format!("{}: {error}", path.display()))?
    } else {
        made_up = generated(&encoder);
        made_up.iter().map(Vec::as_slice).collect()
    };
    let [sentences, tokens] = shape;
    let ids = Vec::from_iter((0..sentences * tokens).map(|at| (1000 + at * 37 % 20_000) as u32));
    let lengths = vec![tokens as u32; sentences];

    // The first run also pays for touching the memory.
    encoder.run(&values, &ids, &lengths)?;
    encoder.engine.reset_profile();
    let started = Instant::now();
    let output = encoder.run(&values, &ids, &lengths)?;
    println!(
        "{sentences} x {tokens} tokens take {:.1?}, and begin {:?}",
        started.elapsed(),
        &output[..output.len().min(4)]
    );
    if let Some(folder) = profile {
        encoder.engine.profile()?.save(&folder)?;
        println!("{}the profile is in {}", encoder.engine.explain(), folder.display());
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
    use ndarray::{Array2, ArrayView2, Axis, s};

    use super::*;

    const SIZES: Sizes =
        Sizes { layers: 2, width: 12, heads: 3, inner: 20, vocabulary: 9, positions: 8 };

    /// One sentence on its own, with no padding. It takes the weights in the order that they were made.
    fn plain(weights: &[&[f32]], ids: &[u32]) -> Array2<f32> {
        let weights = std::cell::RefCell::new(weights.iter());
        let next = |width: usize| {
            let values = weights.borrow_mut().next().unwrap();
            ArrayView2::from_shape((values.len() / width, width), values).unwrap()
        };
        let by_row = |x: &Array2<f32>| x.sum_axis(Axis(1)).insert_axis(Axis(1));
        let linear = |x: &Array2<f32>| {
            let y = x.dot(&next(x.ncols()).t());
            &y + &next(y.ncols())
        };
        let norm = |x: Array2<f32>| {
            let centred = &x - by_row(&x) / 12.0;
            &centred / (by_row(&centred.pow2()) / 12.0).sqrt() * next(12) + next(12)
        };
        let words = next(12).select(Axis(0), &Vec::from_iter(ids.iter().map(|&id| id as usize)));
        let mut x = norm(words + next(12).row(0) + next(12).slice(s![..ids.len(), ..]));
        for _ in 0..SIZES.layers {
            let ([query, key, value], mut context) = ([(); 3].map(|()| linear(&x)), x.clone());
            for columns in [0, 4, 8].map(|first| s![.., first..first + 4]) {
                let powers = (query.slice(columns).dot(&key.slice(columns).t()) / 2.0).exp();
                context
                    .slice_mut(columns)
                    .assign(&(&powers / by_row(&powers)).dot(&value.slice(columns)));
            }
            x = norm(linear(&context) + &x);
            x = norm(linear(&linear(&x).mapv(layers::gelu)) + &x);
        }
        x
    }

    #[test]
    fn a_padded_batch_matches_each_sentence_on_its_own() -> tilewright::Result<()> {
        let (ids, lengths) = (Vec::from_iter((0..21).map(|at| at * 5 % 9)), [7, 1, 4]);
        for options in
            [Options::default().check(true), Options::default().threads(3).cache_bytes(256)]
        {
            let mut encoder = Encoder::new(SIZES, [3, 7], options)?;
            assert!(encoder.engine.explain().contains("`layer1.ffn.matmul`"));
            let weights = generated(&encoder);
            let weights = Vec::from_iter(weights.iter().map(Vec::as_slice));
            let output = encoder.run(&weights, &ids, &lengths)?;
            for ((output, ids), length) in output.chunks(7 * 12).zip(ids.chunks(7)).zip(lengths) {
                for (found, expected) in output.iter().zip(plain(&weights, &ids[..length as usize]))
                {
                    assert!((found - expected).abs() < 1e-4, "{found} is not {expected}");
                }
            }
        }
        Ok(())
    }
}
