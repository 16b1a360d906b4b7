//! Programs, the host's access to memory, and failed runs.

use tilewright::prelude::*;

use crate::fixtures::*;

#[vertex]
fn below(x: Input<u32>, limit: u32, go_on: Output<i8>) {
    *go_on = -i8::from(*x < limit);
}

#[test]
fn loops_and_branches_follow_their_predicates() -> Result<()> {
    let mut graph = host();
    let (x, go_on) = (graph.variable::<u32>("x", [])?, graph.temporary::<i8>("go_on", [1])?);
    let selector = graph.variable::<i64>("selector", [])?;
    let add = spread(&mut graph, AddOne { x: x.clone() });
    let test = alone(&mut graph, Below { x: x.clone(), limit: 10, go_on: go_on.clone() });
    let programs = [
        Program::repeat_while(test, &go_on, Program::repeat(3, add.clone()))?,
        Program::if_else(&selector, add.clone(), Program::repeat(100, add.clone()))?,
        Program::switch(&selector, [(1 << 40, add.clone()), (-1, Program::default())], None)?,
    ];
    let mut engine = Engine::compile_many(&graph, &programs, Options::default())?;
    drop(graph);
    for (program, choice, expected) in
        [(0, 0, 12), (0, 0, 12), (1, 1 << 32, 13), (1, 0, 113), (2, -1, 113), (2, 1 << 40, 114)]
    {
        engine.write(&selector, &[choice])?;
        engine.run_program(program)?;
        assert_eq!(engine.read(&x)?, [expected]);
    }
    engine.write(&selector, &[5])?;
    assert_mentions(engine.run_program(2).unwrap_err(), &["no case for 5", "control.rs"]);
    assert_mentions(engine.run_program(3).unwrap_err(), &["no program 3"]);
    assert_mentions(
        Program::switch(&selector, [(4, add.clone()), (4, add)], None).unwrap_err(),
        &["two cases for 4"],
    );
    Ok(())
}

#[test]
fn a_failure_names_its_tile_stops_at_a_sync_and_leaves_the_engine_working() -> Result<()> {
    for options in [
        Options::default().threads(3).cache_bytes(64),
        Options::default().threads(1),
        Options::default().optimize(false),
    ] {
        let mut graph = host();
        let (x, y) = (graph.variable::<u32>("x", [6400])?, graph.variable::<u32>("y", [6400])?);
        let set = graph.compute_set("guard");
        for tile in 0..64 {
            graph.add_vertex(
                set,
                tile,
                Refuse { value: 3777, x: x.slice(0, tile * 100..(tile + 1) * 100)? },
            )?;
        }
        let program = Program::sequence([
            Program::execute(set),
            Program::sync(),
            spread(&mut graph, AddOne { x: y.clone() }),
        ]);
        let mut engine = Engine::compile_with(&graph, &program, options)?;
        engine.write(&x, &counting(6400))?;
        let error = engine.run().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Run);
        assert_mentions(
            error,
            &["compute set `guard`: vertex `Refuse` on tile 37 failed: found 3777", "control.rs"],
        );
        assert_eq!((engine.read(&x)?, engine.read(&y)?), (counting(6400), vec![0; 6400]));
        engine.slice_mut(&x)?[3777] = 0;
        engine.run()?;
        assert_eq!(engine.slice(&y)?, [1; 6400]);
    }
    Ok(())
}

#[test]
fn the_host_is_refused_what_it_may_not_touch() -> Result<()> {
    let mut graph = host();
    let x = graph.variable::<u32>("x", [4])?;
    let (fixed, passing) =
        (graph.constant("fixed", [1], &[7_u32])?, graph.temporary::<u32>("passing", [1])?);
    let mut engine = Engine::compile(&graph, &Program::default())?;
    assert_eq!(engine.read(&fixed)?, [7]);
    assert_mentions(engine.write(&fixed, &[1]).unwrap_err(), &["constant `fixed`"]);
    assert_mentions(engine.slice_mut(&fixed).unwrap_err(), &["constant `fixed`"]);
    assert_mentions(engine.read(&passing).unwrap_err(), &["`passing` is a temporary", "keep"]);
    assert_mentions(engine.write(&x, &[1]).unwrap_err(), &["4 values, not 1"]);
    assert_mentions(engine.write(&x.broadcast(0, 2)?, &[1; 8]).unwrap_err(), &["written twice"]);
    assert_mentions(engine.slice(&x.reverse(0)?).unwrap_err(), &["not contiguous"]);
    assert_mentions(
        engine.read(&graph.variable::<u32>("late", [1])?).unwrap_err(),
        &["after this engine"],
    );
    assert_mentions(
        engine.read(&host().variable::<u32>("x", [4])?).unwrap_err(),
        &["another graph"],
    );
    assert_mentions(
        Engine::compile(&graph, &Program::copy(&x.index(0)?, &fixed)?).unwrap_err(),
        &["constant `fixed`"],
    );
    Ok(())
}

#[test]
fn handles_from_another_graph_are_refused() -> Result<()> {
    let (mut graph, mut other) = (host(), host());
    let (x, foreign) = (graph.variable::<u32>("x", [1])?, other.variable::<u32>("x", [1])?);
    let (set, foreign_set) = (graph.compute_set("set"), other.compute_set("set"));
    let mixed = RowTotals { x: [&x, &foreign].into_iter().collect(), out: x.clone() };
    let errors = [
        graph.spread(set, AddOne { x: foreign.clone() }).err(),
        graph.spread(foreign_set, AddOne { x: x.clone() }).err(),
        graph.spread(set, mixed).err(),
        graph.keep(&foreign).err(),
        graph.set_tile_mapping(&foreign, 0).err(),
        Tensor::concat(&[x.clone(), foreign.clone()], 0).err(),
        Program::copy(&x, &foreign).err(),
        Engine::compile(&graph, &Program::execute(foreign_set)).err(),
        Engine::compile(&graph, &Program::copy(&foreign, &foreign)?).err(),
        Engine::compile(
            &graph,
            &Program::if_else(&foreign, Program::default(), Program::default())?,
        )
        .err(),
    ];
    errors.into_iter().for_each(|error| assert_mentions(error.unwrap(), &["graph"]));
    Ok(())
}

#[test]
fn variables_are_aligned_to_cache_lines() -> Result<()> {
    let mut graph = host();
    let variables = [3, 70, 5000, 1].map(|len| graph.variable::<u8>("x", [len]).unwrap());
    let engine = Engine::compile(&graph, &Program::default())?;
    assert!(variables.iter().all(|x| engine.slice(x).unwrap().as_ptr().addr() % 64 == 0));
    Ok(())
}
