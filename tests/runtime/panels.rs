//! Wavefronts that are cut in a second dimension.

use tilewright::prelude::*;
use tilewright::{Border, Grid, Near};

use crate::dice::for_seeds;
use crate::fixtures::*;
use crate::random::points;

#[vertex(each)]
fn five(x: Input<Near<f32, 2>>, out: Output<f32>) {
    *out = 0.2 * (x[[-1, 0]] + x[[1, 0]] + x[[0, -1]] + x[[0, 0]] + x[[0, 1]]);
}

#[vertex(each)]
fn seven(x: Input<Near<f32, 3>>, out: Output<f32>) {
    let sides = x[[-1, 0, 0]] + x[[1, 0, 0]] + x[[0, -1, 0]] + x[[0, 1, 0]];
    *out = (sides + x[[0, 0, -1]] + x[[0, 0, 0]] + x[[0, 0, 1]]) / 7.0;
}

#[vertex(each)]
fn square(x: Input<f32>, out: Output<f32>) {
    *out = x * x;
}

#[vertex(each, reduce(total = sum))]
fn add_up(x: Input<f32>, total: InOut<f32>) {
    *total += x;
}

#[vertex(each, reduce(total = sum))]
fn energy(x: Input<f32>, total: Output<f32>) {
    *total = x * x;
}

fn step(graph: &mut Graph, x: Grid<f32>, out: Grid<f32>) -> Program {
    match x.indices().len() {
        2 => spread(graph, Five { x, out }),
        _ => spread(graph, Seven { x, out }),
    }
}

/// A loop, and its two grids. With no border, their edges stay as they are.
pub fn heat(
    graph: &mut Graph,
    shape: &[usize],
    border: Option<Border>,
    steps: usize,
) -> Result<(Program, [Tensor<f32>; 2])> {
    let (now, next) = (graph.variable("now", shape)?, graph.variable("next", shape)?);
    let inside = Vec::from_iter(shape.iter().map(|&len| 1..len as isize - 1));
    let step = match border {
        Some(border) => step(graph, now.grid().border(border), next.grid()),
        None => step(graph, now.grid(), next.grid().within(inside)?),
    };
    let turn = Program::sequence([step, Program::swap(&now, &next)?]);
    Ok((Program::repeat(steps, turn), [now, next]))
}

/// Checks that `result` has the bits of the plain run, and returns the plan.
fn compare(
    graph: &Graph,
    program: &Program,
    [input, result]: [&Tensor<f32>; 2],
    options: Options,
) -> String {
    let values = Vec::from_iter((0..input.len()).map(|at| (at * 7919 % 1013) as f32 / 1013.0));
    let run = |options: Options| {
        let mut engine = Engine::compile_with(graph, program, options).unwrap();
        engine.write(input, &values).unwrap();
        engine.run().unwrap();
        (engine.read(result).unwrap(), engine.explain())
    };
    let (found, plan) = run(options);
    assert!(found == run(Options::default().optimize(false)).0, "{plan}");
    plan
}

fn small(threads: usize, cache_bytes: usize) -> Options {
    Options::default().threads(threads).cache_bytes(cache_bytes)
}

#[test]
fn random_programs_in_panels_match_their_model() {
    let mut tiled = 0;
    for_seeds(60, |dice| {
        let (case, model) = points::generate_wide(dice, host());
        let expected = Ok(model());
        for threads in [1, 2, 3, 8] {
            let options = small(threads, dice.pick(&[16, 32, 64, 128])).profile(dice.one_in(8));
            let options = options.simd(dice.pick(&SimdLevel::available()));
            let (found, plan) = case.run(options.clone());
            assert!(found == expected, "{options:?}\n{plan}");
            tiled += usize::from(plan.contains("in tiles of"));
        }
    });
    assert!(tiled >= 40, "{tiled}");
}

#[test]
fn loops_are_tiled_with_every_border() -> Result<()> {
    let borders = [Border::Clamp, Border::Wrap, Border::Mirror, Border::Symmetric].map(Some);
    for shape in [&[41, 197, 7][..], &[37, 1009], &[3, 1009, 13]] {
        for border in borders.into_iter().chain([None]) {
            let mut graph = host();
            let (program, [now, _]) = heat(&mut graph, shape, border, 9)?;
            for threads in [1, 3, 8] {
                let plan = compare(&graph, &program, [&now, &now], small(threads, 256));
                assert!(
                    plan.contains("in tiles of") && !plan.contains("not blocked"),
                    "{shape:?} {border:?}: {plan}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn windows_are_as_narrow_as_a_panel() -> Result<()> {
    for shape in [&[64, 1 << 18][..], &[3, 512, 1 << 14], &[128, 4096, 128]] {
        let (mut graph, mut program) = (host(), Program::default());
        let mut x = graph.variable::<f32>("x", shape)?.grid();
        for _ in 0..4 {
            let out = graph.temporary("t", shape)?.grid();
            program.push(step(&mut graph, x.border(Border::Clamp), out.clone()));
            x = Square::op(&mut graph, &mut program, &out)?;
        }
        graph.keep(x.tensor())?;
        let engine = Engine::compile_with(&graph, &program, small(2, 32 << 10))?;
        assert_mentions(engine.explain(), &["1 phase on", "in tiles of", "window"]);
        let listing = engine.listing();
        let local: usize = listing.split(' ').nth(4).unwrap().parse().unwrap();
        assert!(local <= 3 << 20, "{local} bytes for {shape:?}");
    }
    Ok(())
}

#[test]
fn a_sum_in_every_turn_rounds_as_without_panels() -> Result<()> {
    let mut graph = host();
    let (mut turn, [now, _]) = heat(&mut graph, &[19, 211, 401], Some(Border::Clamp), 1)?;
    let (total, all) = (Energy::op(&mut graph, &mut turn, &now)?, graph.variable("all", [])?);
    ops::spread(&mut graph, &mut turn, "add up", AddUp { x: total.grid(), total: all.clone() })?;
    let plan = compare(&graph, &Program::repeat(4, turn), [&now, &all], small(2, 16 << 10));
    assert_mentions(plan, &["blocked in time over", "in tiles of", "the totals of"]);
    Ok(())
}

#[test]
fn each_rank_has_tiles_of_its_own() -> Result<()> {
    let mut graph = host();
    let (program, [now, _]) = heat(&mut graph, &[256, 1009], Some(Border::Mirror), 16)?;
    for plan in
        small(1, 256).on_ranks(2, |_, options| compare(&graph, &program, [&now, &now], options))
    {
        assert_mentions(plan, &["in tiles of"]);
    }
    Ok(())
}

#[test]
fn tiles_that_are_made_by_hand_are_a_wavefront() -> Result<()> {
    let (mut graph, mut program) = (host(), Program::default());
    let [a, b] = [(); 2].map(|()| graph.variable::<f32>("grid", [200, 130, 16]).unwrap());
    for tile in 0..8 {
        for (turn, [from, to]) in [[&a, &b], [&b, &a], [&a, &b], [&b, &a]].into_iter().enumerate() {
            let start = (16 * tile - turn as isize).max(1);
            let out = to.grid().within([1..199, start..16 * (tile + 1) - turn as isize, 1..15])?;
            program.push(step(&mut graph, from.grid(), out));
        }
        program.push(Program::sync());
    }
    let plan = compare(&graph, &program, [&a, &a], small(2, 1024));
    assert!(
        plan.contains("one wavefront in place of 4 phases") && !plan.contains("too little"),
        "{plan}"
    );
    Ok(())
}

#[test]
fn a_loop_around_a_blocked_one_is_not_called_unblocked() -> Result<()> {
    let mut graph = host();
    let (inner, _) = heat(&mut graph, &[4096, 4096], None, 100)?;
    let plan =
        Engine::compile_with(&graph, &Program::repeat(3, inner), small(2, 32 << 10))?.explain();
    assert!(plan.contains("blocked in time over") && !plan.contains("not blocked"), "{plan}");
    Ok(())
}
