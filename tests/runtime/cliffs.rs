//! Small changes to a program that must not cost it its plan. Nothing here is timed: `benches/plans` does that.

use tilewright::__private::Hardware;
use tilewright::Border;
use tilewright::prelude::*;

use crate::fixtures::*;

const DESKTOP: Hardware = Hardware {
    cpus: 2,
    cpus_per_core: 1,
    cpus_per_last_level: 2,
    caches: [48 << 10, 1 << 20, 32 << 20],
};
const SHAPE: [usize; 2] = [2048; 2];
const MIB: usize = 1 << 20;

fn planned(graph: &Graph, program: Program) -> Engine {
    Engine::compile_for(DESKTOP, graph, &[program], Options::default()).unwrap()
}

#[track_caller]
fn assert_takes_at_most(engine: &Engine, mib: usize) {
    assert!(engine.memory() <= mib * MIB, "{}", engine.explain());
}

fn smoothing(graph: &mut Graph, x: &Tensor<u32>, out: &Tensor<u32>) -> Program {
    spread(graph, Smooth { x: x.pad(0, 1, 1, Border::Clamp).unwrap().rows(), out: out.rows() })
}

/// A blur, what `aside` makes of its result, and a swap.
fn turn(
    graph: &mut Graph,
    aside: impl FnOnce(&mut Graph, &Tensor<u32>) -> Result<Program>,
) -> Result<Program> {
    let (now, next) = (graph.variable("now", SHAPE)?, graph.variable("next", SHAPE)?);
    Ok(Program::sequence([
        smoothing(graph, &now, &next),
        aside(graph, &next)?,
        Program::swap(&now, &next)?,
    ]))
}

#[test]
fn no_number_of_turns_takes_a_third_grid() -> Result<()> {
    let mut graph = host();
    let turn = turn(&mut graph, |_, _| Ok(Program::default()))?;
    for turns in [1, 2, 3, 32, 33] {
        for program in
            [Program::repeat(turns, turn.clone()), Program::sequence(vec![turn.clone(); turns])]
        {
            let engine = planned(&graph, program);
            assert_takes_at_most(&engine, 34);
            assert_eq!(
                engine.explain().contains("one wavefront"),
                turns > 1,
                "{}",
                engine.explain()
            );
        }
    }
    let program = Program::repeat(33, turn);
    Options::default().threads(1).on_ranks(2, |_, options| {
        let programs = std::slice::from_ref(&program);
        assert_takes_at_most(&Engine::compile_for(DESKTOP, &graph, programs, options).unwrap(), 34);
    });
    Ok(())
}

#[test]
fn more_turns_do_not_cut_a_small_loop_into_more_tasks() -> Result<()> {
    let mut graph = host();
    let x = graph.variable("x", [6007])?;
    let bump = spread(&mut graph, AddOne { x });
    for turns in [32, 1000] {
        let engine = planned(&graph, Program::repeat(turns, bump.clone()));
        assert_mentions(engine.explain(), &[": 8 tasks", "inside its tasks"]);
    }
    Ok(())
}

#[vertex(split(x, out))]
fn add_all(x: [Input<[u32]>; 27], out: Output<[u32]>) {
    for (at, out) in out.iter_mut().enumerate() {
        *out = x.iter().fold(0, |sum: u32, x| sum.wrapping_add(x[at]));
    }
}

#[test]
fn windows_are_counted_in_every_strip() -> Result<()> {
    let mut graph = host();
    let (now, next) = (graph.variable("now", [128; 3])?, graph.variable("next", [128; 3])?);
    let rolled = |at: isize| now.roll(0, at / 9 - 1)?.roll(1, at / 3 % 3 - 1)?.roll(2, at % 3 - 1);
    let x = std::array::from_fn(|at| rolled(at as isize).unwrap());
    let step = spread(&mut graph, AddAll { x, out: next.clone() });
    let turn = Program::sequence([step, Program::swap(&now, &next)?]);
    assert_takes_at_most(&planned(&graph, Program::repeat(32, turn)), 16 + 8);
    Ok(())
}

#[test]
fn a_program_that_runs_in_two_places_shrinks_in_both() -> Result<()> {
    let mut graph = host();
    let (x, y) = (graph.variable("x", SHAPE)?, graph.variable("y", SHAPE)?);
    let t = graph.temporary("t", SHAPE)?;
    let steps = [smoothing(&mut graph, &x, &t), smoothing(&mut graph, &t, &y), Program::sync()];
    let both = Program::sequence(steps);
    let engine = planned(&graph, Program::sequence([Program::repeat(3, both.clone()), both]));
    assert_eq!(engine.explain().matches("shrunk to a window: `t`").count(), 2);
    assert_takes_at_most(&engine, 33);
    Ok(())
}

#[test]
fn one_set_may_fill_both_ghost_rows() -> Result<()> {
    let mut graph = host();
    let (x, y) = (graph.variable("x", SHAPE)?, graph.variable("y", SHAPE)?);
    let t = graph.temporary("t", [2050, 2048])?;
    let ghosts = graph.compute_set("ghosts");
    for (from, to) in [(1, 0), (2048, 2049)] {
        let (x, out) = (t.slice(0, from..=from)?.rows(), t.slice(0, to..=to)?.rows());
        graph.add_vertex(ghosts, 0, CopyRows { x, out })?;
    }
    let first = smoothing(&mut graph, &x, &t.slice(0, 1..2049)?);
    let second = spread(&mut graph, Smooth { x: t.rows(), out: y.rows() });
    let engine = planned(&graph, Program::sequence([first, Program::execute(ghosts), second]));
    assert_mentions(engine.explain(), &["one wavefront in place of 3", "shrunk to a window: `t`"]);
    Ok(())
}

#[vertex(split(x, out))]
fn copy_rows(x: Input<Rows<u32>>, out: Output<Rows<u32>>) {
    out.iter_mut().zip(x.iter()).for_each(|(out, x)| out.copy_from_slice(x));
}

#[test]
fn a_loop_that_logs_a_point_is_blocked() -> Result<()> {
    for policy in [OutOfRange::Clamp, OutOfRange::Error] {
        let mut graph = host();
        let (log, step) = (graph.variable("log", [32])?, graph.variable::<u32>("step", [])?);
        let turn = turn(&mut graph, |graph, grid| {
            let (mut logging, point) = (Program::default(), grid.index(700)?.slice(0, 9..10)?);
            ops::dynamic_update(graph, &mut logging, &log, &point, &step, &[0], policy)?;
            Ok(logging)
        })?;
        let plan = planned(&graph, Program::repeat_counted(32, &step, turn)?).explain();
        assert_mentions(plan, &["one wavefront blocked in time"]);
    }
    Ok(())
}

#[test]
fn an_ops_sync_is_blamed_on_the_op() -> Result<()> {
    let mut graph = host();
    let turn = turn(&mut graph, |graph, grid| {
        let mut printing = Program::default();
        ops::print(graph, &mut printing, "corner", &grid.index(0)?.index(0)?).map(|()| printing)
    })?;
    let plan = planned(&graph, Program::repeat(8, turn)).explain();
    assert_mentions(
        plan,
        &["the body has a `sync`, which `print` added", "`print` has a `sync` here"],
    );
    Ok(())
}

#[vertex(split(x), reduce(bins = sum))]
fn histogram(x: Input<Rows<u32>>, bins: InOut<[u32]>) {
    x.iter().flatten().for_each(|&x| bins[x as usize % bins.len()] += 1);
}

#[test]
fn a_loop_with_a_histogram_is_blocked() -> Result<()> {
    for bins in [16, 256, 1024] {
        let mut graph = host();
        let turn = turn(&mut graph, |graph, grid| {
            let bins = graph.variable("bins", [bins])?;
            Ok(spread(graph, Histogram { x: grid.rows(), bins }))
        })?;
        let engine = planned(&graph, Program::repeat(32, turn));
        assert_mentions(engine.explain(), &["one wavefront blocked in time"]);
        assert_takes_at_most(&engine, 32 + 10);
    }
    Ok(())
}

#[test]
fn a_chain_is_limited_by_its_depth_and_not_its_number() -> Result<()> {
    let chains = |planes: usize, stages: usize, width: usize| -> Result<String> {
        let (mut graph, mut program) = (host(), Program::default());
        for _ in 0..planes {
            let mut x = graph.variable("x", [1 << 14, width])?;
            for _ in 0..stages {
                let out = graph.temporary("t", [1 << 14, width])?;
                program.push(smoothing(&mut graph, &x, &out));
                x = out;
            }
            graph.keep(&x)?;
        }
        Ok(planned(&graph, program).explain())
    };
    assert_mentions(chains(1, 33, 1024)?, &["one wavefront in place of 33 phases"]);
    assert_mentions(chains(3, 14, 1024)?, &["one wavefront in place of 40 phases"]);
    assert_mentions(chains(1, 33, 1 << 16)?, &["across it: its window would outgrow the cache"]);
    Ok(())
}

#[test]
fn ragged_rows_of_one_length_are_just_rows() -> Result<()> {
    let mut graph = host();
    let (x, y) = (graph.variable("x", SHAPE)?, graph.variable("y", SHAPE)?);
    let t = graph.temporary("t", SHAPE)?;
    let offsets = Vec::from_iter((0..=2048).map(|row| 2048 * row));
    let first = spread(&mut graph, CopyRows { x: x.rows(), out: t.ragged_rows(&offsets)? });
    let second = spread(&mut graph, CopyRows { x: t.rows(), out: y.rows() });
    assert_mentions(
        planned(&graph, Program::sequence([first, second])).explain(),
        &["2 calls fused"],
    );
    Ok(())
}

#[test]
fn nested_loops_with_swaps_do_not_multiply_the_plan() -> Result<()> {
    let mut graph = host();
    let (a, b) = (graph.variable("a", [64])?, graph.variable("b", [64])?);
    let goes_on = graph.variable::<u32>("goes on", [])?;
    let mut program = Program::default();
    for _ in 0..100 {
        let step = spread(&mut graph, Times { factor: 3, x: a.clone(), out: b.clone() });
        let body = Program::sequence([step, Program::swap(&a, &b)?, program]);
        program = Program::repeat_while(Program::default(), &goes_on, body)?;
    }
    assert!(planned(&graph, program).phases() < 600);
    Ok(())
}
