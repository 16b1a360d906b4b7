//! Defines a vertex, chains it with three library ops, checks the result and prints the speed.
//!
//! `cargo run --release --example quickstart`

use std::time::Instant;

use tilewright::prelude::*;

/// Limits each value to `-limit..=limit`.
#[vertex(split(x, out))]
fn clip<S: Simd>(simd: S, limit: f32, x: Input<[f16]>, out: Output<[f16]>) {
    simd::map(simd, x, out, |lanes| lanes.max(-limit).min(limit));
}

const WIDTH: usize = 1024;
const PICKS: usize = 768;
const SCALE: f32 = 0.25;
const LIMIT: f32 = 3.0;

/// Runs the chain on `rows` rows, and returns a line about it.
fn run(rows: usize) -> Result<String> {
    let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
    let data = graph.variable::<f16>("data", [rows, WIDTH])?;
    let index = graph.variable::<i32>("index", [rows, PICKS])?;
    let scale = graph.constant("scale", [], &[SCALE])?;

    let picked = ops::gather_last_dim(&mut graph, &mut program, &data, &index, OutOfRange::Error)?;
    let scaled =
        ops::scalar_multiply(&mut graph, &mut program, &picked, &scale, ops::DEFAULT_TOLERANCE)?;
    let clipped = graph.temporary_like::<f16>("clipped", &scaled)?;
    let clip = Clip { limit: LIMIT, x: scaled, out: clipped.clone() };
    ops::spread(&mut graph, &mut program, "clip", clip)?;
    let sums = ops::gather_last_dim_grad(
        &mut graph,
        &mut program,
        &clipped,
        &index,
        WIDTH,
        OutOfRange::Error,
    )?;
    graph.keep(&sums)?;

    let values: Vec<f16> =
        (0..rows * WIDTH).map(|at| f16::from_f32((at % 41) as f32 - 20.0)).collect();
    let picks: Vec<i32> = (0..rows * PICKS).map(|at| (at * at / 7 % WIDTH) as i32).collect();
    let mut engine = Engine::compile(&graph, &program)?;
    engine.write(&data, &values)?;
    engine.write(&index, &picks)?;
    engine.run()?;
    assert!(engine.slice(&sums)? == plain_loops(&values, &picks), "the result is wrong");

    let started = Instant::now();
    engine.run()?;
    let bytes = 2 * size_of_val(&values[..]) + size_of_val(&picks[..]);
    let speed = bytes as f64 / started.elapsed().as_secs_f64() / 1e9;
    let (level, threads) = (engine.simd_level(), engine.threads());
    Ok(format!(
        "{}\nmatches plain loops; {speed:.1} GB/s with {level} on {threads} threads",
        engine.explain()
    ))
}

fn plain_loops(values: &[f16], picks: &[i32]) -> Vec<f16> {
    let mut sums = vec![0.0; values.len()];
    for (at, &pick) in picks.iter().enumerate() {
        let place = at / PICKS * WIDTH + pick as usize;
        sums[place] += (values[place].to_f32() * SCALE).clamp(-LIMIT, LIMIT);
    }
    sums.into_iter().map(f16::from_f32).collect()
}

fn main() -> Result<()> {
    println!("{}", run(16384)?);
    Ok(())
}

#[test]
fn the_chain_is_right_and_fused() {
    assert!(run(256).unwrap().starts_with("1 phase "));
}
