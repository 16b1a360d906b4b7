//! Safe code that does its worst. None of it may reach undefined behaviour or wedge an engine.

use std::panic::panic_any;
use std::sync::Mutex;

use tilewright::prelude::*;

use crate::fixtures::*;

fn busy() -> Options {
    Options::default().threads(3).cache_bytes(16)
}

#[vertex(split(a, b))]
fn swap_fields(a: InOut<[u32]>, b: InOut<[u32]>) {
    let (mut a, mut b) = (a, b);
    std::mem::swap(&mut a, &mut b);
    a.swap_with_slice(b);
}

#[vertex(split(a, b))]
fn swap_rows(a: InOut<Rows<u32>>, b: InOut<Rows<u32>>) {
    let (mut a, mut b) = (a, b);
    std::mem::swap(&mut a, &mut b);
    let _ = std::mem::ManuallyDrop::new(a.iter_mut());
    assert!(
        a.pair_mut(0, 0).is_none() && a.pair_mut(0, a.len()).is_none() && a.get(a.len()).is_none()
    );
    let (ours, theirs): (Vec<_>, Vec<_>) =
        (a.iter_mut().rev().collect(), b.iter_mut().rev().collect());
    // Rows may go to other threads while the call lasts.
    std::thread::scope(|scope| {
        scope.spawn(|| ours.into_iter().zip(theirs).for_each(|(a, b)| a.swap_with_slice(b)));
    });
}

#[test]
fn swapping_and_forgetting_fields_only_moves_values() -> Result<()> {
    let mut graph = host();
    let x = graph.variable::<u32>("x", [2, 8, 6])?;
    let (a, b) = (x.index(0)?, x.index(1)?);
    let steps = [
        spread(&mut graph, SwapFields { a: a.clone(), b: b.clone() }),
        spread(&mut graph, SwapRows { a: a.rows(), b: b.reverse(0)?.rows() }),
    ];
    let mut engine = Engine::compile_with(&graph, &Program::sequence(steps), busy())?;
    engine.write(&x, &counting(96))?;
    engine.run()?;
    assert_eq!(engine.read(&x.reverse(1)?)?, counting(96));
    Ok(())
}

#[vertex(split(x, out))]
fn false_split(x: Input<[u32]>, out: Output<[u32]>) {
    out.iter_mut().rev().zip(x).for_each(|(out, x)| *out = *x);
}

#[test]
fn a_false_split_gives_wrong_numbers_and_touches_nothing_else() -> Result<()> {
    let mut graph = host();
    let (x, guarded) =
        (graph.constant("x", [500], &counting(500))?, graph.variable::<u32>("out", [502])?);
    let step = spread(&mut graph, FalseSplit { x, out: guarded.slice(0, 1..501)? });
    let mut engine = Engine::compile_with(&graph, &step, busy())?;
    engine.run()?;
    let mut values = engine.read(&guarded)?;
    values[1..501].sort_unstable();
    assert_eq!(values, [vec![0], counting(500), vec![0]].concat());
    Ok(())
}

/// A panic payload whose `Drop` panics with another of its kind.
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic_any(Bomb);
    }
}

struct Unprintable;

impl std::fmt::Display for Unprintable {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        panic!("cannot print")
    }
}

#[vertex(split(x))]
fn misbehave(scratch: Scratch, how: Input<u32>, x: InOut<Rows<u32>>) -> Result<(), Unprintable> {
    match how {
        1 => panic!("plain panic"),
        2 => panic_any(Bomb),
        3 => return Err(Unprintable),
        4 => x[usize::MAX][0] = 1,
        5 => scratch.get::<u64>(usize::MAX / 4)[0] = 1,
        _ => *scratch = ScratchBuffer::default(),
    }
    x.iter_mut().for_each(|row| row.fill(7));
    Ok(())
}

#[test]
fn every_kind_of_panic_becomes_an_error_and_the_engine_goes_on() -> Result<()> {
    let mut graph = Graph::new(Target::new(4, 1)?);
    let (how, x) = (graph.variable::<u32>("how", [])?, graph.variable::<u32>("x", [64, 4])?);
    let step = spread(&mut graph, Misbehave { how: how.clone(), x: x.rows() });
    let mut engine = Engine::compile_with(&graph, &step, busy())?;
    for (kind, message) in
        (1..).zip(["plain panic", "not text", "cannot print", "out of range", "scratch memory"])
    {
        engine.write(&how, &[kind])?;
        assert_mentions(
            engine.run().unwrap_err(),
            &["vertex `Misbehave` on tile ", "panicked", message],
        );
        engine.write(&how, &[0])?;
        engine.write(&x, &[0; 256])?;
        engine.run()?;
        assert_eq!(engine.read(&x)?, [7; 256]);
    }
    Ok(())
}

fn counter() -> (Engine, Tensor<u32>) {
    let mut graph = host();
    let x = graph.variable::<u32>("x", [300]).unwrap();
    let step = Program::sequence([spread(&mut graph, AddOne { x: x.clone() }), Program::sync()]);
    (Engine::compile_with(&graph, &Program::repeat(5, step), busy()).unwrap(), x)
}

#[vertex(split(out))]
fn run_engines(shared: State<Mutex<Engine>>, out: Output<[u32]>) -> Result<()> {
    shared.lock().unwrap().run()?;
    let (mut own, x) = counter();
    own.run()?;
    out.fill(own.read(&x)?[299]);
    Ok(())
}

#[test]
fn a_vertex_can_run_make_and_drop_engines() -> Result<()> {
    let mut graph = host();
    let out = graph.variable::<u32>("out", [64])?;
    let step = spread(&mut graph, RunEngines { shared: Mutex::new(counter().0), out: out.clone() });
    let mut engine = Engine::compile_with(&graph, &step, busy())?;
    drop(graph);
    engine.run()?;
    assert_eq!(engine.read(&out)?, [5; 64]);
    Ok(())
}

#[test]
fn many_engines_run_at_once_and_are_dropped_on_other_threads() {
    let run_elsewhere = |(mut engine, x): (Engine, Tensor<u32>)| {
        std::thread::spawn(move || {
            (0..10).for_each(|_| engine.run().unwrap());
            (engine, x)
        })
    };
    let running: Vec<_> = (0..12).map(|_| run_elsewhere(counter())).collect();
    for thread in running {
        let (engine, x) = thread.join().unwrap();
        assert_eq!(std::thread::spawn(move || engine.read(&x)).join().unwrap().unwrap(), [50; 300]);
    }
}

#[test]
fn a_graph_swapped_inside_a_range_of_tiles_keeps_its_own_tiles() -> Result<()> {
    let mut graph = host();
    graph
        .with_tiles(60..64, |graph| Ok(std::mem::replace(graph, Graph::new(Target::new(2, 1)?))))?;
    assert_eq!(graph.target().tiles(), 2);
    Ok(())
}

#[derive(Clone, Copy)]
struct Incomparable(u8);

#[expect(unsafe_code, reason = "a derived `agrees_with` cannot panic")]
// SAFETY: it is one byte, of any value.
unsafe impl Element for Incomparable {
    fn agrees_with(self, _: Self) -> bool {
        panic!("cannot compare {}", self.0)
    }
}

#[vertex(split(rows))]
fn clear_first<T: Element>(rows: Output<Rows<T>>) {
    rows.get_mut(0).into_iter().for_each(|row| row.fill(T::zeroed()));
}

#[test]
fn checked_mode_survives_a_panicking_comparison_and_countless_empty_rows() -> Result<()> {
    let checked = |shape: [usize; 2]| {
        let mut graph = host();
        let rows = graph.variable::<Incomparable>("x", shape)?.rows();
        let step = alone(&mut graph, ClearFirst { rows });
        Engine::compile_with(&graph, &step, busy().check(true))?.run()
    };
    assert_mentions(checked([1, 1]).unwrap_err(), &["could not be checked: cannot compare 0"]);
    checked([1 << 60, 0])
}
