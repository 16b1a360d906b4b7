//! The pool, with more threads or more callers than there are cores.

use std::time::Instant;

use tilewright::prelude::*;

use crate::compiler::{Decay, in_place};
use crate::harness::{Case, Runner};

pub fn cases() -> Vec<Case> {
    let cores = rayon::current_num_threads();
    let surplus = |name: &str, threads, len, steps| {
        Case::new(name, 0)
            .with("ours", move || in_place(len, steps, true, threads))
            .with("1 a core", move || in_place(len, steps, true, cores))
    };
    let callers = |name: &str, len, steps| {
        Case::new(format!("4 callers at once, {name}"), 0)
            .with("ours", move || four_engines(len, steps, true))
            .with("in turn", move || four_engines(len, steps, false))
    };
    vec![
        surplus("4 threads a core, 200 steps with syncs", 4 * cores, 1 << 16, 200),
        surplus("4 threads a core, 8 steps with syncs over 64 MiB", 4 * cores, 1 << 24, 8),
        surplus("128 threads, one step on 64 Ki floats", 128, 1 << 16, 1),
        surplus("1024 threads, one step on 64 Ki floats", 1024, 1 << 16, 1),
        callers("200 steps with syncs on 64 Ki floats", 1 << 16, 200),
        callers("2 steps with syncs on 4 Mi floats", 1 << 22, 2),
    ]
}

fn engine(len: usize, steps: usize) -> Result<Engine> {
    let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
    let x = graph.variable("x", [len])?;
    for _ in 0..steps {
        ops::spread(&mut graph, &mut program, "step", Decay { a: 1.0, x: x.clone() })?;
        program.push(Program::sync());
    }
    Engine::compile(&graph, &program)
}

/// Each engine runs four times, on a thread of its own or all on the caller's.
fn four_engines(len: usize, steps: usize, at_once: bool) -> Runner {
    let mut engines = [(); 4].map(|()| engine(len, steps).unwrap());
    Runner::timed(move |runs| {
        let (started, run) = (Instant::now(), |engine: &mut Engine| {
            (0..4 * runs).for_each(|_| engine.run().unwrap())
        });
        match at_once {
            true => std::thread::scope(|scope| {
                engines.iter_mut().for_each(|engine| _ = scope.spawn(|| run(engine)))
            }),
            false => engines.iter_mut().for_each(run),
        }
        started.elapsed()
    })
}
