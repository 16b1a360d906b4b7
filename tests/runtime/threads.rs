//! Which threads run what.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{ThreadId, current};
use std::time::Duration;

use tilewright::prelude::*;

use crate::fixtures::*;

#[derive(Default)]
struct Meeting {
    present: Mutex<HashSet<ThreadId>>,
    arrival: Condvar,
}

/// Waits until `expected` threads have run this vertex.
#[vertex(split(x))]
fn meet(
    meeting: State<Arc<Meeting>>,
    expected: usize,
    x: InOut<[u32]>,
) -> Result<(), &'static str> {
    add_one(x);
    let mut present = meeting.present.lock().unwrap();
    present.insert(current().id());
    meeting.arrival.notify_all();
    let waited = meeting
        .arrival
        .wait_timeout_while(present, Duration::from_secs(60), |present| present.len() < expected);
    if waited.unwrap().1.timed_out() { Err("nobody came") } else { Ok(()) }
}

#[test]
fn a_large_step_wakes_every_thread_and_the_caller_is_one_of_them() -> Result<()> {
    let (mut graph, meeting) = (host(), Arc::new(Meeting::default()));
    let x = graph.variable::<u32>("x", [1 << 20])?;
    let step = spread(&mut graph, Meet { meeting: meeting.clone(), expected: 5, x });
    let mut engine = Engine::compile_with(&graph, &step, Options::default().threads(5))?;
    for _ in 0..3 {
        std::thread::sleep(Duration::from_millis(5));
        engine.run()?;
        let present = std::mem::take(&mut *meeting.present.lock().unwrap());
        assert!(present.len() == 5 && present.contains(&current().id()));
    }
    Ok(())
}

#[test]
fn a_small_step_is_planned_for_one_thread() -> Result<()> {
    let mut graph = host();
    let x = graph.variable::<u32>("x", [1000])?;
    let step = spread(&mut graph, AddOne { x });
    assert_mentions(
        Engine::compile_with(&graph, &step, Options::default().threads(4))?.explain(),
        &["one thread"],
    );
    Ok(())
}

#[vertex]
fn dawdle(out: Output<u32>) {
    std::thread::sleep(Duration::from_millis(2));
    *out = 1;
}

#[test]
fn a_step_with_little_data_and_much_work_is_shared_too() -> Result<()> {
    let (mut graph, meeting) = (host(), Arc::new(Meeting::default()));
    let (x, set) = (graph.variable::<u32>("x", [3])?, graph.compute_set("slow"));
    graph.add_vertex(set, 0, Dawdle { out: x.index(0)? })?;
    graph.add_vertex(set, 1, Meet { meeting: meeting.clone(), expected: 2, x: x.index(1)? })?;
    graph.add_vertex(set, 2, Meet { meeting, expected: 2, x: x.index(2)? })?;
    let mut engine = Engine::compile_with(
        &graph,
        &Program::execute(set),
        Options::default().threads(2).optimize(false),
    )?;
    engine.run()?;
    assert_eq!(engine.read(&x)?, [1; 3]);
    Ok(())
}

#[vertex(split(x))]
fn fail_at_start(piece: Piece, x: InOut<[u32]>) -> Result<(), &'static str> {
    add_one(x);
    if piece.start() == 0 { Err("first piece") } else { Ok(()) }
}

#[test]
fn a_failure_stops_an_endless_repeat_on_every_thread() -> Result<()> {
    let mut graph = host();
    let x = graph.variable::<u32>("x", [1 << 16])?;
    let endless = Program::repeat(usize::MAX, spread(&mut graph, FailAtStart { x }));
    let mut engine = Engine::compile_with(&graph, &endless, Options::default().threads(3))?;
    assert_mentions(engine.run().unwrap_err(), &["first piece"]);
    Ok(())
}

#[test]
fn short_steps_stay_right_while_surplus_threads_sleep() -> Result<()> {
    let mut graph = host();
    let x = graph.variable::<u32>("x", [1 << 10])?;
    let step = Program::sequence([spread(&mut graph, AddOne { x: x.clone() }), Program::sync()]);
    let threads = 3 * std::thread::available_parallelism().map_or(1, usize::from).min(64) + 1;
    let options = Options::default().threads(threads).cache_bytes(256);
    let mut engine = Engine::compile_with(&graph, &Program::repeat(500, step), options)?;
    engine.run()?;
    assert_eq!(engine.read(&x)?, [500; 1 << 10]);
    Ok(())
}
