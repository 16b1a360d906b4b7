//! Profiles and tile accounting, through the public API.

mod accounting;
mod brute_force;
#[path = "../runtime/dice.rs"]
#[allow(dead_code, reason = "shared with the runtime's tests")]
mod dice;
mod figures;
mod reports;

use tilewright::prelude::*;

#[vertex]
fn look(x: Input<[u32]>) {
    std::hint::black_box(x);
}

#[vertex(split(x, out))]
fn blend(x: Input<[u32]>, table: Input<[u32]>, out: Output<[u32]>) {
    let first = table.first().unwrap_or(&0);
    out.iter_mut().zip(x).for_each(|(out, x)| *out = x ^ first);
}

#[vertex(split(x))]
fn bump(x: InOut<[u32]>) {
    x.iter_mut().for_each(|x| *x = x.wrapping_add(1));
}

/// A compute set of one spread vertex.
fn spread(graph: &mut Graph, name: &str, vertex: impl tilewright::SplitVertex) -> Result<Program> {
    let set = graph.compute_set(name);
    graph.spread(set, vertex)?;
    Ok(Program::execute(set))
}

fn profiling(threads: usize) -> Options {
    Options::default().threads(threads).profile(true)
}

fn after_one_run(graph: &Graph, program: &Program, options: Options) -> Result<Profile> {
    let mut engine = Engine::compile_with(graph, program, options)?;
    engine.run()?;
    engine.profile()
}

fn before_any_run(graph: &Graph, program: &Program) -> Result<Profile> {
    Engine::compile_with(graph, program, profiling(1))?.profile()
}
