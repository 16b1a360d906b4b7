//! Solves a Poisson problem by conjugate gradient, and checks the result against a twin under rayon.
//!
//! `cargo run --release --example conjugate_gradient`

mod matrix;
mod solver;
mod with_rayon;

use matrix::Csr;
use tilewright::prelude::*;

/// Runs some steps on a square, and checks the result.
pub fn run(side: usize, steps: usize, options: Options) -> Result<(Engine, Vec<f64>)> {
    let (a, values) =
        (Csr::poisson(side), Vec::from_iter((0..side * side).map(|at| (at % 7) as f64)));
    let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
    let b = graph.constant("b", [values.len()], &values)?;
    let x = solver::solve(&mut graph, &mut program, &a, &b, steps)?;
    graph.keep(&x)?;
    let mut engine = Engine::compile_with(&graph, &program, options)?;
    engine.run()?;

    let (x, mut twin) = (engine.read(&x)?, [(); 4].map(|()| values.clone()));
    with_rayon::solve(&a, &values, steps, &mut twin);
    assert!(
        x.iter().zip(&twin[0]).all(|(x, twin)| (x - twin).abs() <= 1e-6 * twin.abs()),
        "the result is wrong"
    );
    Ok((engine, x))
}

fn main() -> Result<()> {
    let (engine, _) = run(1000, 50, Options::default().profile(true))?;
    println!("{}\n{}\nmatches rayon", engine.explain(), engine.profile()?);
    Ok(())
}

#[test]
fn it_converges_in_three_phases_a_step_with_the_same_bits() -> Result<()> {
    let (engine, x) = run(31, 120, Options::default().threads(2).cache_bytes(1024))?;
    assert_eq!(x, run(31, 120, Options::default().threads(1).optimize(false))?.1);
    let middle = 15 * 31 + 15;
    assert!(
        (4.0 * x[middle]
            - x[middle - 1]
            - x[middle + 1]
            - x[middle - 31]
            - x[middle + 31]
            - (middle % 7) as f64)
            .abs()
            < 1e-8
    );
    let plan = engine.explain();
    let in_the_loop = plan.lines().filter(|line| line.starts_with("    phase"));
    assert_eq!(in_the_loop.count(), 3, "{plan}");
    Ok(())
}
