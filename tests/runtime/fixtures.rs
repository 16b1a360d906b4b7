//! Vertices and shortcuts that several test files use.

use tilewright::prelude::*;

#[vertex(split(out))]
pub fn set_to(value: u32, out: Output<[u32]>) {
    out.fill(value);
}

#[vertex(split(x))]
pub fn add_one(x: InOut<[u32]>) {
    x.iter_mut().for_each(|x| *x = x.wrapping_add(1));
}

#[vertex(split(x, out))]
pub fn times(factor: u32, x: Input<[u32]>, out: Output<[u32]>) {
    out.iter_mut().zip(x).for_each(|(out, x)| *out = x.wrapping_mul(factor));
}

#[vertex]
pub fn total(x: Input<[u32]>, sum: Output<u32>) {
    *sum = x.iter().fold(0, |sum, x| sum.wrapping_add(*x));
}

#[vertex(split(x, out))]
pub fn row_totals(x: Input<Rows<u32>>, out: Output<[u32]>) {
    x.iter().zip(out).for_each(|(row, out)| total(row, out));
}

#[vertex(split(x))]
pub fn refuse(value: u32, x: Input<[u32]>) -> Result<(), String> {
    if x.contains(&value) { Err(format!("found {value}")) } else { Ok(()) }
}

pub fn host() -> Graph {
    Graph::new(Target::host())
}

/// A compute set of one spread vertex.
#[track_caller]
pub fn spread(graph: &mut Graph, vertex: impl tilewright::SplitVertex) -> Program {
    let set = graph.compute_set("spread");
    graph.spread(set, vertex).unwrap();
    Program::execute(set)
}

/// A compute set of one vertex, on tile zero.
pub fn alone(graph: &mut Graph, vertex: impl tilewright::Vertex) -> Program {
    let set = graph.compute_set("alone");
    graph.add_vertex(set, 0, vertex).unwrap();
    Program::execute(set)
}

pub fn ran(graph: &Graph, program: &Program) -> Engine {
    let mut engine = Engine::compile(graph, program).unwrap();
    engine.run().unwrap();
    engine
}

pub fn counting(len: usize) -> Vec<u32> {
    (0..len as u32).collect()
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, words: &[&str]) {
    let text = text.to_string();
    for word in words {
        assert!(text.contains(word), "no {word:?} in:\n{text}");
    }
}

#[vertex(split(out), halo(x))]
pub fn smooth(x: Input<Rows<u32>>, out: Output<Rows<u32>>) {
    for (y, out) in out.iter_mut().enumerate() {
        (0..out.len()).for_each(|at| out[at] = x[y][at] ^ x[y + 2][at].wrapping_add(x[y + 1][at]));
    }
}

/// A loop in time on a plate.
pub fn plate(target: Target, shape: [usize; 2], turns: usize) -> Result<(Graph, Program)> {
    let mut graph = Graph::new(target);
    let (now, next) = (graph.variable("now", shape)?, graph.variable("next", shape)?);
    let step = spread(
        &mut graph,
        Smooth { x: now.pad(0, 1, 1, tilewright::Border::Clamp)?.rows(), out: next.rows() },
    );
    Ok((graph, Program::repeat(turns, Program::sequence([step, Program::swap(&now, &next)?]))))
}
