//! What the compiler does, as `Engine::explain` tells it.

use tilewright::prelude::*;

use crate::fixtures::*;

const LEN: usize = 1 << 20;

fn compile(graph: &Graph, steps: impl IntoIterator<Item = Program>) -> Engine {
    Engine::compile_with(
        graph,
        &Program::sequence(steps),
        Options::default().threads(2).cache_bytes(32 << 10),
    )
    .unwrap()
}

fn by_hand<V: tilewright::Vertex>(
    graph: &mut Graph,
    vertex: impl Fn(usize, &dyn Fn(&Tensor<u32>) -> Tensor<u32>) -> V,
) -> Program {
    let set = graph.compute_set("by hand");
    for tile in 0..64 {
        let part = |tensor: &Tensor<u32>| {
            tensor.flatten().reshape([64, tensor.len() / 64]).unwrap().index(tile).unwrap()
        };
        graph.add_vertex(set, tile, vertex(tile, &part)).unwrap();
    }
    Program::execute(set)
}

#[test]
fn a_chain_fuses_across_rows_elements_and_hand_placement_and_its_temporaries_shrink() -> Result<()>
{
    let mut graph = host();
    let (x, sums) = (graph.variable::<u32>("x", [LEN])?, graph.variable::<u32>("sums", [1024])?);
    let (a, b) = (graph.temporary::<u32>("a", [LEN])?, graph.temporary::<u32>("b", [1024, 1024])?);
    let steps = [
        spread(&mut graph, Times { factor: 2, x: x.reverse(0)?, out: a.clone() }),
        by_hand(&mut graph, |_, part| Times { factor: 3, x: part(&a), out: part(&b) }),
        spread(&mut graph, RowTotals { x: b.rows(), out: sums }),
    ];
    let plan = compile(&graph, steps.clone()).explain();
    assert_mentions(
        plan,
        &[
            "1 phase ",
            "4.0 MiB of tensors",
            "4 calls fused",
            "`by hand`: Times",
            "field `x` of Times is not contiguous",
            "shrunk to a block: `a`, `b`, `staged x`",
        ],
    );
    let plain = Engine::compile_with(
        &graph,
        &Program::sequence(steps),
        Options::default().optimize(false),
    )?;
    assert_mentions(plain.explain(), &["4 phases", "64 x Times", "barrier: optimisation is off"]);
    Ok(())
}

#[test]
fn unjoinable_vertices_fuse_as_independent_groups() -> Result<()> {
    let mut graph = host();
    let (x, sums) = (graph.variable::<u32>("x", [LEN])?, graph.variable::<u32>("sums", [64])?);
    let t = graph.temporary::<u32>("t", [LEN])?;
    let steps = [
        by_hand(&mut graph, |tile, part| Times { factor: tile as u32, x: part(&x), out: part(&t) }),
        by_hand(&mut graph, |_, part| Total { x: part(&t), sum: part(&sums) }),
    ];
    assert_mentions(
        compile(&graph, steps).explain(),
        &["1 phase ", "64 x Times", "64 x Total", "shrunk to a block: `t`"],
    );
    Ok(())
}

#[vertex(split(out))]
fn set_float(value: f32, out: Output<[f32]>) {
    out.fill(value);
}

#[test]
fn zeros_of_opposite_sign_are_not_equal_state() -> Result<()> {
    let mut graph = host();
    let (x, set) = (graph.variable::<f32>("x", [2])?, graph.compute_set("zeros"));
    graph.add_vertex(set, 0, SetFloat { value: 0.0, out: x.index(0)? })?;
    graph.add_vertex(set, 1, SetFloat { value: -0.0, out: x.index(1)? })?;
    assert_eq!(ran(&graph, &Program::execute(set)).read(&x.reinterpret::<u32>()?)?, [0, 1 << 31]);
    Ok(())
}

#[test]
fn each_barrier_is_explained() -> Result<()> {
    let mut graph = host();
    let (x, y) = (graph.variable::<u32>("x", [LEN])?, graph.variable::<u32>("y", [LEN - 1])?);
    let bump = spread(&mut graph, AddOne { x: x.clone() });
    let shift = spread(&mut graph, Times { factor: 1, x: x.slice(0, 1..)?.reverse(0)?, out: y });
    assert_mentions(
        compile(&graph, [bump.clone(), shift]).explain(),
        &["2 phases", "divide the tensor `x` differently", "do not use `x` at a constant distance"],
    );
    assert_mentions(
        compile(&graph, [bump.clone(), Program::sync(), bump.clone()]).explain(),
        &["2 phases", "`sync`"],
    );
    let small = spread(&mut graph, AddOne { x: x.slice(0, ..64)? });
    assert_mentions(compile(&graph, vec![small; 65]).explain(), &["2 phases", "at most 64 steps"]);
    Ok(())
}

#[test]
fn a_repeat_moves_inside_its_tasks_unless_it_holds_a_sync() -> Result<()> {
    let mut graph = host();
    let x = graph.variable::<u32>("x", [LEN])?;
    let bump = spread(&mut graph, AddOne { x });
    let nested = Program::repeat(5, Program::repeat(3, bump.clone()));
    assert_mentions(compile(&graph, [nested]).explain(), &["repeated 15 times inside its tasks"]);
    let synced = Program::repeat(5, Program::sequence([bump, Program::sync()]));
    assert_mentions(compile(&graph, [synced]).explain(), &["repeat 5 times:"]);
    Ok(())
}

#[test]
fn temporaries_share_memory_and_only_huge_outputs_are_streamed() -> Result<()> {
    let mut graph = host();
    let (mut x, mut steps) = (graph.variable::<u32>("x", [LEN])?, Vec::new());
    for _ in 0..10 {
        let out = graph.temporary("t", [LEN])?;
        steps.extend([
            spread(&mut graph, Times { factor: 3, x, out: out.clone() }),
            Program::sync(),
        ]);
        x = out;
    }
    let plan = compile(&graph, steps).explain();
    assert!(plan.contains("12.0 MiB of tensors") && !plan.contains("streamed"), "{plan}");
    let out = graph.variable("huge", [16 * LEN])?;
    let fill = spread(&mut graph, SetTo { value: 1, out });
    assert_mentions(compile(&graph, [fill]).explain(), &["streamed past the cache: `huge`"]);
    Ok(())
}

#[test]
fn an_output_that_overflows_the_cache_is_streamed_unless_the_next_phase_uses_it() -> Result<()> {
    let mut graph = host();
    // The last level of cache holds 8 MiB.
    let (x, out) = (graph.variable("x", [3 * LEN / 2])?, graph.variable("out", [3 * LEN / 2])?);
    let lone = spread(&mut graph, Times { factor: 3, x, out: out.clone() });
    let times = Program::sequence([lone.clone(), spread(&mut graph, AddOne { x: out.clone() })]);
    let fill = spread(&mut graph, SetTo { value: 1, out: out.clone() });
    let reader = spread(&mut graph, AddOne { x: out });
    let streams = |steps: Vec<Program>| compile(&graph, steps).explain().contains("streamed");
    assert!(streams(vec![times.clone()]));
    assert!(!streams(vec![times, Program::sync(), reader]) && !streams(vec![fill]));
    assert!(!streams(vec![lone]));
    Ok(())
}
