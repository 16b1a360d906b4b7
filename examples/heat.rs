//! Heat spreading over a plate: a five-point stencil in a loop, which the compiler blocks in time.
//!
//! `cargo run --release --example heat`

use tilewright::{Near, prelude::*};

const RATE: f32 = 0.2;

#[vertex(each)]
fn diffuse(x: Input<Near<f32, 2>>, out: Output<f32>) {
    *out = x[[0, 0]] + RATE * (x[[-1, 0]] + x[[1, 0]] + x[[0, -1]] + x[[0, 1]] - 4.0 * x[[0, 0]]);
}

/// Runs some steps on a square plate whose edges stay as they are, and checks the result.
pub fn run(side: usize, steps: usize, options: Options) -> Result<Engine> {
    let (mut graph, mut step) = (Graph::new(Target::host()), Program::default());
    let (now, next) = (graph.variable("now", [side, side])?, graph.variable("next", [side, side])?);
    let out = next.grid().within([1..side as isize - 1, 1..side as isize - 1])?;
    ops::spread(&mut graph, &mut step, "diffuse", Diffuse { x: now.grid(), out })?;
    step.push(Program::swap(&now, &next)?);
    let mut engine = Engine::compile_with(&graph, &Program::repeat(steps, step), options)?;

    let hot_top_edge: Vec<f32> =
        (0..side * side).map(|at| if at < side { 100.0 } else { 0.0 }).collect();
    engine.write(&now, &hot_top_edge)?;
    engine.write(&next, &hot_top_edge)?;
    engine.run()?;
    assert!(engine.read(&now)? == plain_loops(hot_top_edge, side, steps), "the result is wrong");
    Ok(engine)
}

fn plain_loops(mut plate: Vec<f32>, side: usize, steps: usize) -> Vec<f32> {
    for _ in 0..steps {
        let old = plate.clone();
        for at in (1..side - 1).flat_map(|row| row * side + 1..(row + 1) * side - 1) {
            let around = old[at - side] + old[at + side] + old[at - 1] + old[at + 1];
            plate[at] = old[at] + RATE * (around - 4.0 * old[at]);
        }
    }
    plate
}

fn main() -> Result<()> {
    let engine = run(2048, 48, Options::default().profile(true))?;
    println!("{}\n{}\nmatches plain loops", engine.explain(), engine.profile()?);
    Ok(())
}

#[test]
fn it_is_right_and_blocked_in_time() {
    let engine = run(201, 13, Options::default().threads(2).cache_bytes(1024)).unwrap();
    assert!(engine.explain().contains("blocked in time over"), "{}", engine.explain());
}
