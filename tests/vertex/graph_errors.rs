//! The wording of what a graph refuses.

use tilewright::prelude::*;

use crate::fixtures::*;

/// Compares a message, in which each position in this file is written `HERE:line`.
#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, expected: &str) {
    let error = result.unwrap_err();
    assert_eq!(format!("{error:?}"), error.to_string(), "`?` from `main` prints with `Debug`");
    let message = error.to_string();
    let mut parts = message.split(file!());
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let (line, rest) = part[1..].split_once(':').unwrap();
        text += &format!("HERE:{line}{}", rest.trim_start_matches(char::is_numeric));
    }
    assert_eq!((error.kind(), &*text), (kind, expected));
}

fn compile(graph: &Graph, set: ComputeSet) -> Result<Engine> {
    Engine::compile(graph, &Program::execute(set))
}

#[test]
fn two_writers() -> Result<()> {
    let mut graph = host();
    let (image, set) = (graph.variable("image", [6])?, graph.compute_set("blur"));
    let first = line!() + 1;
    graph.add_vertex(set, 0, SetTo { value: 0, out: image.slice(0, 0..4)? })?;
    graph.add_vertex(set, 1, SetTo { value: 0, out: image.slice(0, 3..6)? })?;
    let expected = format!(
        "compute set `blur`: elements 3..4 of `image` are written twice\n  \
         by field `out` of vertex `SetTo` on tile 0 (0..4), added at HERE:{first}\n  \
         by field `out` of vertex `SetTo` on tile 1 (3..6), added at HERE:{}\n\
         help: give each element one writer, or put the vertices in separate compute sets",
        first + 1
    );
    assert_says(compile(&graph, set), ErrorKind::Race, &expected);
    Ok(())
}

#[test]
fn a_reader_of_what_is_written_a_repeated_element_and_a_written_constant() -> Result<()> {
    type Fields = fn(&Tensor<u32>, Tensor<u32>) -> Result<[Tensor<u32>; 2]>;
    let refusal = |fields: Fields| {
        let mut graph = host();
        let (variable, constant) = (graph.variable("v", [4])?, graph.constant("c", [4], &[0; 4])?);
        let ([x, out], set) = (fields(&variable, constant)?, graph.compute_set("step"));
        graph.add_vertex(set, 2, Times { factor: 1, x, out })?;
        compile(&graph, set)
    };
    let (here, out) = (file!(), "field `out` of vertex `Times` on tile 2");
    let error = refusal(|v, _| Ok([v.slice(0, 0..3)?, v.slice(0, 1..4)?])).unwrap_err();
    let problem = "elements 1..3 of `v` are both written and read";
    assert_mentions(error, &[problem, out, "read by field `x`", here, "use one `InOut` field"]);
    let error = refusal(|v, c| Ok([c, v.slice(0, 1..2)?.broadcast(0, 4)?])).unwrap_err();
    assert_mentions(error, &["elements 1..2 of `v` are written twice", out, here, "broadcast"]);
    let error = refusal(|v, c| Ok([v.clone(), c])).unwrap_err();
    assert_mentions(error, &["constant `c` is written", out, here, "`graph.variable`"]);
    Ok(())
}

#[test]
fn an_unwritten_temporary() -> Result<()> {
    let mut graph = host();
    let (x, set) = (graph.temporary("sums", [8])?, graph.compute_set("add"));
    let line = line!() + 1;
    graph.add_vertex(set, 3, AddOne { x })?;
    let expected = format!(
        "compute set `add`: elements 0..8 of `sums`, a temporary, may be read before they are written\n  \
         by field `x` of vertex `AddOne` on tile 3 (0..8), added at HERE:{line}\n\
         help: write them first on every path (a `repeat_while` body may not run, and an `InOut` reads), or call \
         `graph.keep` on the tensor so that it starts as zeros and lasts between runs"
    );
    assert_says(compile(&graph, set), ErrorKind::Unwritten, &expected);
    Ok(())
}

#[test]
fn fields_of_the_wrong_size_and_a_tile_that_is_not_there() -> Result<()> {
    let mut graph = host();
    let (x, set) = (graph.variable("x", [8])?, graph.compute_set("step"));
    let (out, sum) = (graph.variable("out", [7])?, graph.variable("sum", [2])?);
    let line = line!() + 1;
    let unequal = graph.spread(set, Times { factor: 1, x: x.clone(), out });
    let expected = format!(
        "compute set `step`: vertex `Times`: its split fields differ in length: `x` has 8 elements, `out` has 7 elements\n  \
         added at HERE:{line}\n\
         help: split fields are cut alike; `reshape` a longer one and pass its `rows()`, so that each \
         row holds all that goes with one element or row of the others. An input that is longer for its neighbours goes in `halo`"
    );
    assert_says(unequal, ErrorKind::Invalid, &expected);
    let error = graph.add_vertex(set, 0, Total { x: x.clone(), sum }).unwrap_err();
    assert_mentions(
        error,
        &["field `sum` is `Output<u32>`, one element, but was given 2", file!()],
    );
    let error = graph.add_vertex(set, 64, AddOne { x }).unwrap_err();
    assert_mentions(error, &["compute set `step`", "tile 64", file!()]);
    Ok(())
}

mod twin {
    #[tilewright::vertex]
    fn total() {}
}

#[test]
fn unknown_and_ambiguous_names() {
    let mut graph = host();
    let set = graph.compute_set("step");
    let mut refusal = |name| graph.add_vertex_by_name(set, 0, name).unwrap_err();
    let help = "help: did you mean `FastGatherVertex<float,int>`?";
    assert_mentions(refusal("FastGatherVertx<float,int>"), &["no vertex is named", help, file!()]);
    assert_mentions(refusal("ScalarMultiply2DInplace"), &["`popops::ScalarMultiply2DInplace<"]);
    assert_mentions(refusal("Zzzzzzz"), &["`instances(..)`"]);
    let places =
        "2 vertices are named `Total`\n  in `vertex::fixtures`\n  in `vertex::graph_errors::twin`";
    assert_mentions(refusal("Total"), &[places, file!()]);
}

#[test]
fn fields_given_by_name() -> Result<()> {
    let mut graph = host();
    let (x, set) = (graph.variable::<u32>("x", [8])?, graph.compute_set("step"));
    let line = line!() + 1;
    let vertex = graph.add_vertex_by_name(set, 5, "Times")?;
    let says = |result: Result<()>, problem: &str, help: &str| {
        let expected = format!(
            "compute set `step`: vertex `Times` on tile 5: {problem}\n  added at HERE:{line}\nhelp: {help}"
        );
        assert_says(result, ErrorKind::Invalid, &expected);
    };
    says(
        graph.connect(vertex, "outt", &x),
        "it has no field `outt`",
        "did you mean `out`? its fields are `factor`, `x`, `out`",
    );
    says(
        graph.set_initial_value(vertex, "factor", 2.0),
        "field `factor` is `u32`, but was given `f64`",
        "give exactly that type; a literal may need a suffix, as in `1_f32`",
    );
    says(
        graph.connect(vertex, "x", x.reinterpret::<f32>()?),
        "field `x` is `Input<[u32]>`, but was given `Tensor<f32>`",
        "connect a tensor of that type, or choose the instance for this one",
    );
    says(
        graph.connect(vertex, "x", x.rows()),
        "field `x` is `Input<[u32]>`, but was given `RowList<u32>`",
        "connect the tensor itself",
    );
    let unset = compile(&graph, set).map(drop);
    says(unset, "field `factor` has no value", "call `graph.set_initial_value` for it");
    graph.set_initial_value(vertex, "factor", 2_u32)?;
    says(
        compile(&graph, set).map(drop),
        "field `x` is not connected",
        "call `graph.connect` for it",
    );
    Ok(())
}

#[test]
fn a_race_in_a_grid_has_coordinates() -> Result<()> {
    let mut graph = host();
    let (image, set) = (graph.variable("image", [128, 2048])?, graph.compute_set("blur"));
    graph.add_vertex(set, 0, SetTo { value: 0, out: image.index(100)?.slice(0, ..10)? })?;
    graph.add_vertex(set, 1, SetTo { value: 0, out: image.index(100)?.slice(0, 9..)? })?;
    assert_mentions(
        compile(&graph, set).unwrap_err(),
        &["elements 204809..204810 of `image` (from [100, 9])"],
    );
    Ok(())
}
