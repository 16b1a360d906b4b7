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
    let board =
        Vec::from_iter((0..side * side).map(|at| ((at / side / 16 + at % side / 16) % 2) as f32));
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

/// One pixel of the filtered chessboard, straight from the definition.
#[cfg(test)]
fn naive(filter: Filter, y: usize, x: usize) -> f32 {
    let pixel = |y: usize, x: usize| ((y / 16 + x / 16) % 2) as f32;
    let around = |reach: usize, term: &dyn Fn(usize, usize) -> f32| -> f32 {
        (y - reach..=y + reach).flat_map(|y| (x - reach..=x + reach).map(move |x| term(y, x))).sum()
    };
    let sobel = |at: &dyn Fn(usize) -> f32| (at(0) + 2.0 * at(1) + at(2)) / 12.0;
    let dx = |y: usize, x: usize| sobel(&|k| pixel(y + k - 1, x + 1) - pixel(y + k - 1, x - 1));
    let dy = |y: usize, x: usize| sobel(&|k| pixel(y + 1, x + k - 1) - pixel(y - 1, x + k - 1));
    let weight = |distance: usize| (-(distance.pow(2) as f32) / 4.5).exp();
    let gaussian = |v: usize, u: usize| weight(v.abs_diff(y)) * weight(u.abs_diff(x));
    match filter {
        Filter::Blur => around(1, &pixel) / 9.0,
        Filter::Unsharp => {
            2.0 * pixel(y, x)
                - around(3, &|v, u| gaussian(v, u) * pixel(v, u)) / around(3, &gaussian)
        }
        Filter::Harris => {
            let (xx, yy) =
                (around(1, &|y, x| dx(y, x).powi(2)), around(1, &|y, x| dy(y, x).powi(2)));
            xx * yy - around(1, &|y, x| dx(y, x) * dy(y, x)).powi(2) - 0.04 * (xx + yy).powi(2)
        }
    }
}

#[test]
fn each_is_right_and_keeps_no_whole_intermediate() -> Result<()> {
    for filter in FILTERS {
        let (engine, out) = filtered(filter, 251, Options::default().threads(2).cache_bytes(1024))?;
        let (plain, plain_out) = filtered(filter, 251, Options::default().optimize(false))?;
        let (pixels, plan) = (engine.read(&out)?, engine.explain());
        assert!(pixels == plain.read(&plain_out)?);
        for (y, x) in (110..130).flat_map(|y| (10..20).map(move |x| (y, x))) {
            assert!(
                (pixels[251 * y + x] - naive(filter, y, x)).abs() < 1e-5,
                "{filter:?} at {y}, {x}"
            );
        }
        // Two images of 246.1 KiB.
        assert!(plan.starts_with("1 phase on 2 threads; 493"), "{plan}");
    }
    Ok(())
}
