//! A sweep names the first difference, and the setting that shows it.

use tilewright::prelude::*;

use crate::fixtures::*;

#[vertex]
fn lane_count<S: Simd>(_simd: S, out: Output<u32>) {
    *out = S::f32s::LEN as u32;
}

#[test]
fn a_result_that_depends_on_the_level() {
    let build = |graph: &mut Graph, program: &mut Program| {
        let out = graph.temporary("out", [])?;
        program.push(alone(graph, LaneCount { out: out.clone() }));
        Ok(out)
    };
    assert_eq!(Sweep::default().levels([SimdLevel::Baseline]).run(build).unwrap(), [4]);
    if SimdLevel::available().contains(&SimdLevel::Avx2) {
        let error = Sweep::default().run(build).unwrap_err();
        assert_mentions(
            error,
            &["element 0 is 8 instead of 4\n  with 64 tiles, simd(Avx2)", "`Sweep::levels`"],
        );
    }
}

#[test]
fn a_result_that_depends_on_the_tiles() {
    let result = Sweep::default().tiles([5, 3]).run(|graph, _| {
        let tiles = graph.target().tiles() as u32;
        graph.constant("tiles", [2], &[0, tiles])
    });
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Check);
    assert_mentions(error, &["element 1 is 3 instead of 5\n  with 3 tiles", "against 5 tiles"]);
}

#[vertex(split(out))]
fn forgets_its_piece(out: Output<[u32]>) {
    (0..).zip(out).for_each(|(at, out)| *out = at);
}

#[test]
fn a_result_that_depends_on_the_cuts() {
    let result = Sweep::default().run(|graph, program| {
        let out = graph.temporary("out", [10])?;
        program.push(spread(graph, ForgetsItsPiece { out: out.clone() }));
        Ok(out)
    });
    assert_mentions(result.unwrap_err(), &["the `split` promise is false", "check(true)"]);
}

#[test]
fn a_step_that_was_left_out_of_the_program() {
    let result = Sweep::default().run(|graph, _| {
        let out = graph.temporary("out", [10])?;
        drop(spread(graph, SetTo { value: 0, out: out.clone() }));
        Ok(out)
    });
    let help = "help: compute set `spread` writes them, but is not in this program";
    assert_mentions(result.unwrap_err(), &["elements 0..10 of `out`", help]);
}
