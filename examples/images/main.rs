//! Blur, unsharp mask and Harris corners. Each runs in one sweep, and no intermediate image exists whole.
//!
//! `cargo run --release --example images`

mod filters;

use std::time::Instant;

use filters::Filter;
use tilewright::Border;
use tilewright::prelude::*;

const FILTERS: [Filter; 3] = [Filter::Blur, Filter::Unsharp, Filter::Harris];

/// A filter that has run once on a chessboard with squares of 16.
fn filtered(filter: Filter, side: usize, options: Options) -> Result<(Engine, Tensor<f32>)> {
    let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
    let board = Vec::from_iter((0..side * side).map(|at| ((at / side / 16 + at % side / 16) % 2) as f32));
    let image = graph.constant("image", [side, side], &board)?;
    let out = filter.apply(&mut graph, &mut program, &image, Some(Border::Clamp))?;
    graph.keep(&out)?;
    let mut engine = Engine::compile_with(&graph, &program, options)?;
    engine.run()?;
    Ok((engine, out))
}

fn main() -> Result<()> {
    for filter in FILTERS {
        let (mut engine, _) = filtered(filter, 4096, Options::default())?;
        let started = Instant::now();
        engine.run()?;
        println!("{filter:?} takes {:.1?}: {}", started.elapsed(), engine.explain());
    }
    Ok(())
}

#[test]
fn each_is_one_phase_with_the_plain_result() -> Result<()> {
    // At a corner of four squares, four of a blur's nine pixels are white.
    let at_a_corner = [4.0 / 9.0, -0.463_366, 0.415_981];
    for (filter, expected) in FILTERS.into_iter().zip(at_a_corner) {
        let (engine, out) = filtered(filter, 251, Options::default().threads(2).cache_bytes(1024))?;
        let (plain, plain_out) = filtered(filter, 251, Options::default().optimize(false))?;
        let (pixels, plan) = (engine.read(&out)?, engine.explain());
        assert!(pixels == plain.read(&plain_out)? && (pixels[16 * 252] - expected).abs() < 1e-5, "{}", pixels[16 * 252]);
        // Two images of 246.1 KiB.
        assert!(plan.starts_with("1 phase on 2 threads; 493"), "{plan}");
    }
    Ok(())
}
