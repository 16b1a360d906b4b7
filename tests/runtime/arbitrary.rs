//! Arbitrary arguments give errors, never panics, and each limit is refused by name.

use tilewright::limits::*;
use tilewright::prelude::*;
use tilewright::split_regions;

use crate::dice::{Dice, for_seeds};
use crate::fixtures::*;

fn number(dice: &mut Dice) -> usize {
    const EXTREMES: [usize; 8] =
        [33, 1 << 31, 1 << 32, 1 << 40, 1 << 59, usize::MAX / 2, usize::MAX - 1, usize::MAX];
    if dice.one_in(8) { dice.pick(&EXTREMES) } else { dice.below(5) }
}

fn numbers(dice: &mut Dice) -> Vec<usize> {
    (0..dice.below(4)).map(|_| number(dice)).collect()
}

fn name(dice: &mut Dice) -> &'static str {
    dice.pick(&[
        "",
        "x",
        "out",
        "AddOne",
        "Times",
        "factor",
        "<>",
        "\0\n\"",
        "név 名",
        "FastGatherVertex<float,",
    ])
}

fn tensor(
    dice: &mut Dice,
    graph: &mut Graph,
    x: &Tensor<u32>,
    y: &Tensor<u32>,
) -> Result<Tensor<u32>> {
    let (a, b, c) = (number(dice), number(dice), number(dice));
    match dice.below(14) {
        0 => graph.variable(name(dice), numbers(dice)),
        1 => graph.temporary(name(dice), numbers(dice)),
        2 => graph.constant(name(dice), numbers(dice), &[1, 2, 3, 4]),
        3 => x.slice(a, b..c),
        4 => x.slice(a, b..=c),
        5 => x.index(a),
        6 => x.reshape(numbers(dice)),
        7 => x.permute(numbers(dice)),
        8 => x.expand(a),
        9 => x.squeeze(a),
        10 => x.broadcast(a, b),
        11 => x.step_by(a, b),
        12 => x.reverse(a),
        _ => Tensor::concat(&[x.clone(), y.clone()][..a.min(2)], b),
    }
}

fn step(dice: &mut Dice, graph: &mut Graph, x: Tensor<u32>, y: Tensor<u32>) -> Result<Program> {
    let (set, tile) = (graph.compute_set(name(dice)), number(dice));
    match dice.below(9) {
        0 => return Program::copy(&x, &y),
        1 => {
            return Program::if_else(
                &x,
                Program::sync(),
                Program::repeat(tile, Program::default()),
            );
        }
        2 => graph.set_tile_mapping(&x, tile)?,
        3 => graph.spread(set, Times { factor: 1, x, out: y })?,
        4 => graph.spread(set, RowTotals { x: x.rows(), out: y })?,
        5 => graph.add_vertex(set, tile, Total { x, sum: y })?,
        6 => graph.with_tiles(tile..number(dice), |graph| graph.spread(set, AddOne { x }))?,
        7 => {
            _ = split_regions(
                &[tile..number(dice), number(dice)..number(dice)],
                dice.below(9),
                number(dice),
                number(dice),
            )
        }
        _ => {
            let vertex = graph.add_vertex_by_name(set, tile, name(dice))?;
            graph
                .connect(vertex, name(dice), &x)
                .or_else(|_| graph.set_initial_value(vertex, name(dice), 1_u32))?;
        }
    }
    graph.vertices(set)?;
    Ok(Program::execute(set))
}

#[test]
fn arbitrary_calls_give_errors_and_never_panics() {
    let mut compiled = 0;
    for_seeds(1500, |dice| {
        let mut graph = Graph::new(Target::new(number(dice), number(dice)).unwrap_or_default());
        let mut tensors =
            vec![graph.variable::<u32>("x", [2, 3, 4]).unwrap(), graph.variable("y", []).unwrap()];
        let mut program = Program::default();
        for _ in 0..40 {
            let (x, y) = (dice.pick(&tensors), dice.pick(&tensors));
            if dice.one_in(8) {
                program.extend(step(dice, &mut graph, x, y));
            } else {
                tensors.extend(tensor(dice, &mut graph, &x, &y));
            }
        }
        let options = Options::default().threads(dice.below(3)).cache_bytes(number(dice));
        let mut engine = match Engine::compile_with(&graph, &program, options) {
            Ok(engine) => engine,
            Err(error) => return assert_ne!(error.kind(), ErrorKind::Internal, "{error}"),
        };
        compiled += 1;
        assert!(engine.explain().contains("program 0"));
        if tensors.iter().all(|tensor| tensor.len().max(tensor.rows().len()) < 1 << 20) {
            engine.run().unwrap();
            let x = dice.pick(&tensors);
            let _ = engine.read(&x).and_then(|values| engine.write(&x, &values));
        }
    });
    assert!(compiled > 300, "{compiled}");
}

#[test]
fn each_limit_is_met_and_then_refused() {
    let mut graph = host();
    assert!(graph.variable::<u8>("x", [1; MAX_RANK]).is_ok());
    assert_mentions(
        graph.variable::<u8>("x", [1; MAX_RANK + 1]).unwrap_err(),
        &["rank is at most 32"],
    );
    assert_mentions(
        graph.variable::<u8>("x", [1 << 40, 1 << 40]).unwrap_err(),
        &["`x`", "overflows"],
    );
    assert_mentions(graph.variable::<[u8; 0]>("x", [1]).unwrap_err(), &["must have a size"]);
    assert!(graph.variable::<[u8; MAX_ELEMENT_BYTES]>("x", [1]).is_ok());
    assert_mentions(graph.variable::<[u8; 1 << 24]>("x", [1]).unwrap_err(), &["1 to 16384 bytes"]);
    assert!(Target::new(MAX_TILES, MAX_WORKERS).is_ok());
    assert_mentions(Target::new(MAX_TILES + 1, 1).unwrap_err(), &["65536 tiles"]);
    assert_mentions(Target::new(1, 0).unwrap_err(), &["workers"]);
    let threads = Options::default().threads(MAX_THREADS + 1);
    assert_mentions(
        Engine::compile_with(&graph, &Program::default(), threads).unwrap_err(),
        &["1024 threads"],
    );

    let x = graph.variable::<u32>("x", []).unwrap();
    let step = spread(&mut graph, AddOne { x: x.clone() });
    let nest = |depth| {
        (0..depth)
            .fold(step.clone(), |inner, _| Program::if_else(&x, Program::default(), inner).unwrap())
    };
    assert_eq!(ran(&graph, &nest(MAX_NESTING)).read(&x).unwrap(), [1]);
    assert_mentions(
        Engine::compile(&graph, &nest(100_000)).unwrap_err(),
        &["nests 100000", "limit is 128"],
    );

    let huge = graph.variable::<u8>("huge", [1_000_000_007, 1_000_000_009]).unwrap();
    let irregular = huge.permute([1, 0]).unwrap().reshape(huge.shape()).unwrap().permute([1, 0]);
    assert_mentions(irregular.unwrap_err(), &["separate pieces"]);
    assert_mentions(
        Engine::compile(&graph, &Program::default()).unwrap_err(),
        &["cannot get", "memory"],
    );
}
