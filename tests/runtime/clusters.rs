//! Clusters whose ranks are threads. `mpi/tests` has the same under MPI.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tilewright::prelude::*;

use crate::dice::for_seeds;
use crate::fixtures::*;
use crate::random::{Case, any_options};

fn on_ranks<R: Send>(ranks: usize, run: impl Fn(usize, Options) -> Result<R> + Sync) -> Vec<R> {
    Options::default().threads(1).on_ranks(ranks, |rank, options| run(rank, options).unwrap())
}

#[test]
fn random_programs_give_the_bits_of_one_process() {
    let features =
        ["repeat some of", "to its owners", "before a loop", "not split", "blocked in time"];
    let (mut seen, mut failures) = (features.map(|_| 0), 0);
    for_seeds(250, |dice| {
        let case = Case::for_a_cluster(dice);
        let (expected, _) = case.run(Options::default().optimize(false).threads(1));
        failures += usize::from(expected.is_err());
        for ranks in [1, 2, 3, 5] {
            let options = any_options(dice)(Options::default());
            for (results, plan) in options.on_ranks(ranks, |_, options| case.run(options)) {
                assert!(
                    results == expected,
                    "{ranks} ranks, {options:?}: {:?}\n{plan}",
                    results.err()
                );
                (0..features.len()).for_each(|at| {
                    seen[at] += usize::from(ranks > 1 && plan.contains(features[at]))
                });
            }
        }
    });
    assert!(
        seen.iter().all(|&count| count >= 10) && failures >= 5,
        "{features:?} {seen:?}, {failures} failures"
    );
}

/// For each rank: the exchanges in one run, and the bytes that it sent.
fn traffic(ranks: usize, graph: &Graph, program: &Program, optimize: bool) -> Vec<(u64, u64)> {
    on_ranks(ranks, |_, options| {
        let mut engine =
            Engine::compile_with(graph, program, options.profile(true).optimize(optimize))?;
        engine.run()?;
        let profile = engine.profile()?;
        let exchanges = profile.messages();
        let sent = exchanges.iter().map(|exchange| exchange.runs * exchange.sent);
        Ok((exchanges.iter().map(|exchange| exchange.runs).sum(), sent.sum()))
    })
}

#[test]
fn a_loop_in_time_sends_a_deeper_halo_less_often() -> Result<()> {
    let (graph, program) = plate(Target::host(), [1024, 16], 32)?;
    let rows = |rows: u64| rows * 16 * 4;
    let plain = traffic(4, &graph, &program, false);
    assert_eq!(plain, [(32, rows(32)), (32, rows(64)), (32, rows(64)), (32, rows(32))]);
    let deep = traffic(4, &graph, &program, true);
    assert_eq!(deep, [(2, rows(32)), (2, rows(64)), (2, rows(64)), (2, rows(32))]);
    Ok(())
}

#[vertex(split(out))]
fn look_up(table: Input<[u32]>, out: InOut<[u32]>) {
    out.iter_mut().for_each(|out| *out = table[*out as usize % table.len()]);
}

#[test]
fn what_has_not_changed_is_not_sent_again() -> Result<()> {
    let mut graph = host();
    let (table, out) = (graph.variable("table", [4096])?, graph.variable("out", [8192])?);
    let step = spread(&mut graph, LookUp { table: table.clone(), out });
    let half = 2048 * 4;
    assert_eq!(traffic(2, &graph, &Program::repeat(10, step.clone()), true), [(1, half); 2]);
    let change = spread(&mut graph, AddOne { x: table.slice(0, ..1024)? });
    let program = Program::sequence([step.clone(), change, step.clone()]);
    assert_eq!(traffic(2, &graph, &program, false), [(2, half + 1024 * 4), (2, half)]);

    for (plan, profile) in on_ranks(2, |_, options| {
        let mut engine = Engine::compile_with(&graph, &step, options.profile(true))?;
        engine.run().and_then(|()| Ok((engine.explain(), engine.profile()?)))
    }) {
        for text in [plan, profile.to_string()] {
            assert_mentions(
                text,
                &["`table`", "8.0 KiB", "is not split, so all of it is sent to every rank"],
            );
        }
    }
    Ok(())
}

#[test]
fn a_reduction_sends_partial_results() -> Result<()> {
    let (mut graph, mut program) = (host(), Program::default());
    let x = graph.variable::<f32>("x", [1_000_003])?;
    let total = ops::sum(&mut graph, &mut program, &x, 0)?;
    graph.keep(&total)?;
    let traffic = traffic(3, &graph, &program, true);
    assert!(
        traffic.iter().all(|&(exchanges, bytes)| exchanges <= 2 && bytes < 4096),
        "{traffic:?}"
    );
    Ok(())
}

#[vertex(split(heights, cells), halo(faces = 1), reduce(least = min))]
fn least(
    heights: Input<[f64]>,
    cells: Input<Rows<f64>>,
    faces: Input<Rows<f64>>,
    least: Output<f64>,
) {
    *least = cells.iter().chain(faces).flatten().chain(heights).copied().fold(f64::MAX, f64::min);
}

#[test]
fn a_reduction_stays_with_its_grids() -> Result<()> {
    const SIDE: usize = 964;
    let (mut graph, mut program) = (host(), Program::default());
    let vertex = Least {
        heights: graph.variable("heights", [SIDE])?,
        cells: graph.variable("cells", [SIDE, SIDE])?.rows(),
        faces: graph.variable("faces", [SIDE + 1, SIDE])?.rows(),
        least: graph.variable("least", [])?,
    };
    ops::spread(&mut graph, &mut program, "least", vertex)?;
    let traffic = traffic(8, &graph, &program, true);
    let row = (SIDE * size_of::<f64>()) as u64;
    assert!(traffic.iter().all(|&(_, bytes)| bytes < 8 * row), "{traffic:?}");
    Ok(())
}

#[test]
fn a_rank_reads_and_writes_its_own_part_alone() -> Result<()> {
    let mut graph = host();
    let x = graph.variable::<u32>("x", [64, 64])?;
    let (program, turned) = (spread(&mut graph, AddOne { x: x.clone() }), x.permute([1, 0])?);
    let parts = on_ranks(3, |_, options| {
        let mut engine = Engine::compile_with(&graph, &program, options)?;
        let own = Vec::from_iter(engine.owned(&turned)?.into_iter().flatten().map(|at| at as u32));
        engine.write_owned(&turned, &own)?;
        assert_mentions(engine.write_owned(&turned, &own[1..]).unwrap_err(), &["this rank owns"]);
        engine.run()?;
        assert!(engine.read_owned(&turned)?.iter().zip(&own).all(|(new, old)| *new == old + 1));
        assert_eq!(engine.read(&turned)?, counting(4097)[1..]);

        let [part]: [Range<usize>; 1] = engine.owned(&x)?.try_into().unwrap();
        assert_eq!(engine.slice(&x.flatten().slice(0, part)?)?.len(), own.len());
        assert_mentions(engine.slice(&x).unwrap_err(), &["does not own all"]);
        assert_mentions(engine.bind().output(&x, &mut [0; 4096]).run().unwrap_err(), &["cluster"]);
        Ok(own.len())
    });
    assert!(
        parts.iter().sum::<usize>() == 4096 && parts.iter().all(|&part| part > 1300),
        "{parts:?}"
    );
    Ok(())
}

#[test]
fn a_formula_is_evaluated_only_where_it_is_needed() -> Result<()> {
    let (mut graph, calls) = (host(), Arc::new(AtomicUsize::new(0)));
    let counter = calls.clone();
    let x = graph.constant_from_fn("x", [8192], move |at| {
        counter.fetch_add(1, Relaxed);
        at as u32
    })?;
    let out = graph.variable("out", [8192])?;
    let program = spread(&mut graph, Times { factor: 1, x: x.clone(), out: out.clone() });
    for ranks in [1, 4] {
        on_ranks(ranks, |_, options| {
            let mut engine = Engine::compile_with(&graph, &program, options)?;
            engine.run()?;
            assert!(engine.read(&out)? == counting(8192) && engine.read(&x)? == counting(8192));
            Ok(())
        });
        assert_eq!(calls.swap(0, Relaxed), 8192);
    }
    Ok(())
}

#[vertex(split(x))]
fn explode(x: Input<[u32]>) {
    assert!(!x.contains(&9), "boom");
}

#[test]
fn a_failure_on_one_rank_is_the_error_of_all_and_the_engine_goes_on() -> Result<()> {
    let mut graph = host();
    let x = graph.variable::<u32>("x", [4096])?;
    let body = [
        spread(&mut graph, Refuse { value: 7, x: x.clone() }),
        spread(&mut graph, Explode { x: x.clone() }),
        Program::copy(&x.roll(0, 1000)?, &x)?,
    ];
    let program = Program::repeat(4, Program::sequence(body));
    let errors = on_ranks(5, |_, options| {
        let mut engine = Engine::compile_with(&graph, &program, options)?;
        let mut run = |last| {
            engine.write(&x, &[vec![0; 4095], vec![last]].concat())?;
            engine.run().and_then(|()| engine.read(&x))
        };
        let errors = [7, 9].map(|last| run(last).unwrap_err().to_string());
        assert_eq!(run(1)?[3999], 1);
        Ok(errors)
    });
    assert!(errors.iter().all(|each| *each == errors[0]), "{errors:?}");
    assert!(errors[0][0].contains("found 7") && errors[0][1].contains("boom"), "{errors:?}");
    Ok(())
}

#[test]
fn one_rank_can_cancel_all() -> Result<()> {
    let mut graph = host();
    let (x, always) = (graph.variable::<u32>("x", [4096])?, graph.constant("always", [], &[1])?);
    let step = spread(&mut graph, AddOne { x });
    let endless = [
        Program::repeat(usize::MAX, step.clone()),
        Program::repeat_while(Program::default(), &always, step.clone())?,
    ];
    on_ranks(3, |rank, options| {
        let mut engine = Engine::compile_many(
            &graph,
            &[&endless[..], std::slice::from_ref(&step)].concat(),
            options,
        )?;
        for program in 0..2 {
            if rank == 2 {
                engine.cancel_handle().cancel();
            }
            assert_eq!(engine.run_program(program).unwrap_err().kind(), ErrorKind::Cancelled);
            engine.run_program(2)?;
        }
        Ok(())
    });
    Ok(())
}

#[test]
fn ranks_that_differ_get_an_error_when_compiling() {
    for difference in 0..6 {
        on_ranks(3, |rank, options| {
            let more = |when| usize::from(rank == 1 && difference == when);
            let mut graph = host();
            let x = graph.constant("x", [64 + more(0)], &vec![more(1) as u32; 64 + more(0)])?;
            let out = if more(2) == 1 { x.clone() } else { graph.variable_like("out", &x)? };
            let set = graph.compute_set("times");
            graph.spread(set, Times { factor: more(3) as u32, x, out })?;
            let program = Program::repeat(2 + more(4), Program::execute(set));
            let error =
                Engine::compile_with(&graph, &program, options.optimize(more(5) == 0)).unwrap_err();
            assert_mentions(
                error,
                &[if difference == 2 { "constant" } else { "did not all compile the same" }],
            );
            Ok(())
        });
    }
}

#[test]
fn ranks_that_part_ways_get_an_error() -> Result<()> {
    let mut graph = host();
    let x = graph.variable::<u32>("x", [4096])?;
    let program = spread(&mut graph, AddOne { x: x.clone() });
    on_ranks(3, |rank, options| {
        let mut engine = Engine::compile_with(&graph, &program, options)?;
        let outcome = if rank == 0 { engine.read(&x).map(drop) } else { engine.run() };
        assert_mentions(outcome.unwrap_err(), &["not all doing the same thing"]);
        engine.run()?;
        for _ in (0..2).filter(|_| rank != 1) {
            let error = engine.run().unwrap_err();
            assert!(
                error.kind() == ErrorKind::Cluster && error.to_string().contains("rank 1 has left")
            );
        }
        Ok(())
    });
    Ok(())
}

#[vertex]
fn compile_inside(options: State<Options>, x: Output<u32>) -> Result<()> {
    *x = 0;
    Engine::compile_with(&host(), &Program::default(), options.clone()).map(drop)
}

#[test]
fn two_engines_cannot_use_a_cluster_at_once() {
    on_ranks(2, |_, options| {
        let mut graph = host();
        let x = graph.variable("x", [])?;
        let program = alone(&mut graph, CompileInside { options: options.clone(), x });
        let error = Engine::compile_with(&graph, &program, options)?.run().unwrap_err();
        assert_mentions(error, &["another engine is using the cluster"]);
        Ok(())
    });
}
