//! Tile memory as a compile error, and the cost of working it out.

use tilewright::prelude::*;

use crate::{Blend, Bump, Look, before_any_run, profiling, spread};

fn refusal(graph: &Graph, program: &Program) -> String {
    let options =
        [Options::default(), Options::default().optimize(false).check(true), profiling(3)];
    let errors = options.map(|options| Engine::compile_with(graph, program, options).unwrap_err());
    for error in &errors {
        assert_eq!(
            (error.kind(), error.to_string()),
            (ErrorKind::TileMemory, errors[0].to_string())
        );
    }
    errors[0].to_string()
}

fn on_tile(graph: &mut Graph, tile: usize, name: &str, kib: usize) -> Result<Tensor<u32>> {
    let tensor = graph.variable(name, [kib * 256])?;
    graph.set_tile_mapping(&tensor, tile)?;
    Ok(tensor)
}

#[test]
fn an_overflow_names_the_step_the_tile_and_its_largest_tenants() -> Result<()> {
    let mut graph = Graph::new(Target::ipu_mk2());
    let (x, table) = (on_tile(&mut graph, 7, "x", 200)?, on_tile(&mut graph, 9, "table", 300)?);
    for name in ["a", "b", "c", "d"] {
        on_tile(&mut graph, 7, name, 1)?;
    }
    let out = graph.temporary_like("out", &x)?;
    let program = spread(&mut graph, "blend", Blend { x, table, out })?;
    assert_eq!(
        refusal(&graph, &program),
        "compute set `blend`: tile 7 needs 704.0 KiB, which is 80.0 KiB more than its 624.0 KiB
  300.0 KiB of `table` (input from other tiles)
  200.0 KiB of `x` (variable)
  200.0 KiB of `out` (temporary)
  1.0 KiB of `a` (variable)
  1.0 KiB of `b` (variable)
  2.0 KiB of 2 other tensors
help: spread these over more tiles, or use a target with more memory"
    );
    Ok(())
}

#[test]
fn a_table_that_every_tile_reads_overfills_them_all() -> Result<()> {
    let mut graph = Graph::new(Target::ipu_mk2());
    let table = graph.variable("table", [1472 * 256])?;
    let (x, out) = (graph.variable("x", [1472 * 256])?, graph.variable("out", [1472 * 256])?);
    let program = spread(&mut graph, "look up", Blend { x, table, out })?;
    let message = refusal(&graph, &program);
    assert!(
        message.ends_with(
            "  1472 of the 1472 tiles are too full
help: place the vertices with their inputs, or have each read a smaller part"
        ),
        "{message}"
    );
    Ok(())
}

#[test]
fn a_tile_may_be_exactly_full_and_the_host_target_has_no_limit() -> Result<()> {
    for (target, fits_more) in [(Target::ipu_mk2(), false), (Target::host(), true)] {
        let mut graph = Graph::new(target);
        on_tile(&mut graph, 0, "big", 624)?;
        Engine::compile(&graph, &Program::default())?;
        graph.constant("straw", [], &[1_u8])?;
        if fits_more {
            Engine::compile(&graph, &Program::default())?;
        } else {
            let message = refusal(&graph, &Program::default());
            assert!(message.starts_with("tile 0 needs 624.0 KiB, which is 1 B more"), "{message}");
            assert!(message.contains("1 B of `straw` (constant)"), "{message}");
        }
    }
    Ok(())
}

#[test]
fn temporaries_share_a_tile_unless_they_are_live_together() -> Result<()> {
    let mut graph = Graph::new(Target::new(1, 1)?.with_tile_bytes(1000));
    let (x, flag) = (graph.variable::<u32>("x", [100])?, graph.variable::<u8>("flag", [])?);
    let (a, b) = (graph.temporary("a", [100])?, graph.temporary("b", [100])?);
    graph.temporary::<u32>("never used", [1000])?;
    let [to_a, from_a, to_b] =
        [(&x, &a), (&a, &x), (&x, &b)].map(|(from, to)| Program::copy(from, to).unwrap());
    let sequence = |steps: &[&Program]| Program::sequence(steps.iter().copied().cloned());

    Engine::compile(&graph, &sequence(&[&to_a, &from_a, &to_b]))?;
    Engine::compile_many(&graph, &[to_a.clone(), to_b.clone(), to_a.clone()], Options::default())?;
    Engine::compile(&graph, &Program::if_else(&flag, to_a.clone(), to_b.clone())?)?;
    Engine::compile(&graph, &sequence(&[&to_a, &Program::repeat(0, to_b.clone()), &from_a]))?;

    let message = refusal(&graph, &sequence(&[&to_a, &to_b, &from_a]));
    assert!(message.starts_with(&format!("the copy added at {}", file!())), "{message}");
    let turns = Program::repeat_while(from_a, &flag, to_b)?;
    assert!(refusal(&graph, &sequence(&[&to_a, &turns])).contains("400 B of `a` (temporary)"));
    Ok(())
}

#[test]
fn a_set_that_runs_again_is_listed_once_and_weighed_with_what_is_live_then() -> Result<()> {
    let mut graph = Graph::new(Target::new(2, 1)?);
    let (far, near) = (on_tile(&mut graph, 1, "far", 2)?, on_tile(&mut graph, 0, "near", 1)?);
    let (kept, set) = (graph.temporary_like("kept", &near)?, graph.compute_set("look"));
    graph.add_vertex(set, 0, Look { x: far })?;
    let mut program = Program::sequence(vec![Program::execute(set); 1000]);
    program.extend([
        Program::copy(&near, &kept)?,
        Program::execute(set),
        Program::copy(&kept, &near)?,
    ]);

    let profile = before_any_run(&graph, &program)?;
    let ([exchange], tile) = (profile.exchanges(), &profile.tiles()[0]) else {
        panic!("{profile}")
    };
    assert_eq!((&*exchange.step, exchange.total()), ("look", 2048));
    assert_eq!((tile.variables, tile.temporaries, tile.inputs), (1024, 1024, 2048));
    assert_eq!(tile.step.as_deref(), Some("look"));
    Ok(())
}

#[test]
fn huge_strided_views_are_counted_by_their_structure() -> Result<()> {
    let mut graph = Graph::new(Target::new(2, 1)?.with_tile_bytes(1));
    let x = graph.variable::<u32>("x", [3 << 28, 1 << 10])?;
    graph.set_tile_mapping(&x, 0)?;
    on_tile(&mut graph, 1, "ballast", 3 << 30)?;
    let set = graph.compute_set("look");
    for view in
        [x.flatten().step_by(0, 2)?, x.flatten().step_by(0, 3)?, x.step_by(1, 4)?.permute([1, 0])?]
    {
        graph.add_vertex(set, 1, Look { x: view })?;
    }
    // Two thirds of all numbers are multiples of 2 or 3.
    let message = refusal(&graph, &Program::execute(set));
    assert!(message.contains("2.0 TiB of `x` (input from other tiles)"), "{message}");
    Ok(())
}

#[test]
fn sizes_whose_sum_overflows_are_refused() -> Result<()> {
    #[derive(Clone, Copy, Element)]
    #[repr(C)]
    struct Page([u64; 512]);

    let mut graph = Graph::new(Target::new(1, 1)?.with_tile_bytes(1 << 40));
    for _ in 0..20 {
        graph.variable::<Page>("vast", [1 << 49])?;
    }
    assert!(refusal(&graph, &Program::default()).contains("2.0 EiB of `vast`"));
    Ok(())
}

#[test]
fn every_worker_of_an_ipu_reads_a_whole_tensor_and_its_own_column() -> Result<()> {
    let mut graph = Graph::new(Target::ipu_mk2());
    let table = graph.variable::<u32>("table", [1472 * 8])?;
    let matrix = graph.variable::<u32>("matrix", [1472, 1472 * 6])?;
    let counters = graph.variable::<u32>("counters", [1472, 6])?;
    let mut program = Program::default();
    for _ in 0..3 {
        let set = graph.compute_set("all to all");
        for (tile, worker) in (0..1472 * 6).map(|at| (at / 6, at)) {
            graph.add_vertex(set, tile, Look { x: table.clone() })?;
            graph.add_vertex(set, tile, Look { x: matrix.slice(1, worker..worker + 1)? })?;
        }
        graph.spread(set, Bump { x: counters.clone() })?;
        program.push(Program::execute(set));
    }
    let profile = before_any_run(&graph, &program)?;
    let fetched = 1471 * (8 + 6) * 4;
    assert!(profile.tiles().iter().all(|tile| tile.inputs == fetched));
    let totals: Vec<_> = profile.exchanges().iter().map(|exchange| exchange.total()).collect();
    assert_eq!(totals, [1472 * fetched; 3]);
    Ok(())
}
