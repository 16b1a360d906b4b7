//! A planted fault of each kind that checked mode finds, and honest vertices that look like them.

use tilewright::prelude::*;

use crate::fixtures::*;

/// Spreads a vertex from 100 counting numbers to an output, and runs it in checked mode.
fn checked<V: tilewright::SplitVertex>(
    vertex: impl FnOnce(Tensor<u32>, Tensor<u32>) -> V,
) -> Result<Vec<u32>> {
    let mut graph = host();
    let (x, out) = (graph.constant("x", [100], &counting(100))?, graph.variable("out", [100])?);
    let step = spread(&mut graph, vertex(x, out.clone()));
    let mut engine = Engine::compile_with(&graph, &step, Options::default().check(true))?;
    engine.run()?;
    engine.read(&out)
}

#[track_caller]
fn assert_caught(result: Result<Vec<u32>>, vertex: &str, problem: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Check);
    assert_mentions(error, &[&format!("vertex `{vertex}` on "), problem, "added at", "help: "]);
}

#[vertex(split(x, out))]
fn skips(x: Input<[u32]>, out: Output<[u32]>) {
    out.iter_mut().zip(x).filter(|(_, x)| **x != 41).for_each(|(out, x)| *out = *x);
}

#[test]
fn an_output_that_is_not_fully_written() {
    let problem = "element 41 of field `out` is never written";
    assert_caught(checked(|x, out| Skips { x, out }), "Skips", problem);
}

#[vertex(split(x, out))]
fn accumulates(x: Input<[u32]>, out: Output<[u32]>) {
    out.iter_mut().zip(x).for_each(|(out, x)| *out = out.wrapping_add(x + 1));
}

#[test]
fn an_output_that_is_read_first() {
    let problem = "element 0 of field `out` depends on what `out` held before";
    assert_caught(checked(|x, out| Accumulates { x, out }), "Accumulates", problem);
}

#[vertex(split(x, out))]
fn running_total(x: Input<[u32]>, out: Output<[u32]>) {
    let mut total = 0;
    for (out, x) in out.iter_mut().zip(x) {
        total += x;
        *out = total;
    }
}

#[vertex(split(x, out))]
fn needs_two(x: Input<[u32]>, out: Output<[u32]>) {
    out.fill(x[1] * u32::from(x.is_empty()));
}

#[test]
fn a_false_split() {
    let problem = "of field `out` changes with where the fields are cut";
    assert_caught(checked(|x, out| RunningTotal { x, out }), "RunningTotal", problem);
    let problem = "its `split` promise is false: it fails only when cut to 0..1";
    assert_caught(checked(|x, out| NeedsTwo { x, out }), "NeedsTwo", problem);
}

/// Writes the values that outputs are poisoned with, reads them back, and knows where it is.
#[vertex(split(out))]
fn suspicious(piece: Piece, out: Output<[u32]>) {
    out.fill(0x5555_5555);
    (piece.start()..).zip(out).for_each(|(at, out)| *out <<= at % 2);
}

#[test]
fn honest_vertices_raise_no_alarm_and_update_once() -> Result<()> {
    assert_eq!(checked(|_, out| Suspicious { out })?, [0x5555_5555, 0xaaaa_aaaa].repeat(50));
    assert_eq!(checked(|_, x| AddOne { x })?, [1; 100]);
    Ok(())
}
