//! Which threads run what, and the pool as a guest in an application. The pool belongs to the
//! process, so each test runs in a process of its own.
#![cfg(target_os = "linux")]
#![allow(unsafe_code, reason = "forks and floating-point modes, as applications have them")]

#[path = "runtime/fixtures.rs"]
#[expect(dead_code, reason = "the runtime's tests use the rest")]
mod fixtures;
#[macro_use]
#[path = "runtime/isolated.rs"]
mod isolated;

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{ThreadId, current, sleep};
use std::time::Duration;

use rayon::prelude::*;
use tilewright::prelude::*;

use crate::fixtures::*;

fn cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn process_threads() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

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

#[vertex]
fn dawdle(out: Output<u32>) {
    sleep(Duration::from_millis(2));
    *out = 1;
}

#[vertex(split(x))]
fn fail_at_start(piece: Piece, x: InOut<[u32]>) -> Result<(), &'static str> {
    add_one(x);
    if piece.start() == 0 { Err("first piece") } else { Ok(()) }
}

/// An engine whose one step fails unless `threads` run it at once.
fn meeting_of(threads: usize) -> Result<(Engine, Arc<Meeting>)> {
    let (mut graph, meeting) = (host(), Arc::new(Meeting::default()));
    let x = graph.variable::<u32>("x", [1 << 16])?;
    let step = spread(&mut graph, Meet { meeting: meeting.clone(), expected: threads, x });
    let options = Options::default().threads(threads).cache_bytes(256);
    Ok((Engine::compile_with(&graph, &step, options)?, meeting))
}

/// An engine that adds `steps` to `x`, with a barrier after each.
fn counter(len: usize, steps: usize, options: Options) -> Result<(Engine, Tensor<u32>)> {
    let mut graph = host();
    let x = graph.variable::<u32>("x", [len])?;
    let step =
        |x: Tensor<u32>| Program::sequence([spread(&mut graph, AddOne { x }), Program::sync()]);
    let program = (0..steps)
        .map(|at| if at % 2 == 0 { x.clone() } else { x.reverse(0).unwrap() })
        .map(step)
        .collect();
    Ok((Engine::compile_with(&graph, &program, options)?, x))
}

/// Notes each thread that runs a part of it, and takes its time over each element.
#[vertex(split(x))]
fn plod(meeting: State<Arc<Meeting>>, x: InOut<[u32]>) {
    meeting.present.lock().unwrap().insert(current().id());
    sleep(Duration::from_micros(100) * x.len() as u32);
}

#[vertex(split(x))]
fn use_rayon(x: InOut<[u32]>) {
    sleep(Duration::from_micros(200));
    x.par_iter_mut().for_each(|x| *x += 1);
}

#[vertex(split(x))]
fn quarter(x: InOut<[f32]>) {
    x.iter_mut().for_each(|x| *x *= 0.25);
}

#[vertex(split(x))]
fn with_a_large_local(x: InOut<[u32]>) {
    let mut local = [1_u8; 12 << 20];
    x.fill(std::hint::black_box(&mut local)[0].into());
}

#[cfg(target_arch = "x86_64")]
fn flush_to_zero(is_on: bool) {
    let mode: u32 = if is_on { 0x9f80 } else { 0x1f80 };
    // SAFETY: the test compares only bits while the mode is not the default.
    unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const mode) };
}

isolated! {
    fn a_large_step_wakes_every_thread_and_the_caller_is_one_of_them() -> Result<()> {
        let (mut engine, meeting) = meeting_of(5)?;
        for _ in 0..5 {
            sleep(Duration::from_millis(5));
            engine.run()?;
            let present = std::mem::take(&mut *meeting.present.lock().unwrap());
            assert!(present.len() == 5 && present.contains(&current().id()));
        }
        Ok(())
    }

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

    fn a_failure_stops_an_endless_repeat_on_every_thread() -> Result<()> {
        let mut graph = host();
        let x = graph.variable::<u32>("x", [1 << 16])?;
        let endless = Program::repeat(usize::MAX, spread(&mut graph, FailAtStart { x }));
        let mut engine = Engine::compile_with(&graph, &endless, Options::default().threads(3))?;
        assert_mentions(engine.run().unwrap_err(), &["first piece"]);
        Ok(())
    }

    fn short_steps_stay_right_while_surplus_threads_sleep() -> Result<()> {
        let mut graph = host();
        let x = graph.variable::<u32>("x", [1 << 10])?;
        let step =
            Program::sequence([spread(&mut graph, AddOne { x: x.clone() }), Program::sync()]);
        let threads = 3 * cpus().min(64) + 1;
        let options = Options::default().threads(threads).cache_bytes(256);
        let mut engine = Engine::compile_with(&graph, &Program::repeat(500, step), options)?;
        engine.run()?;
        assert_eq!(engine.read(&x)?, [500; 1 << 10]);
        Ok(())
    }

    fn a_slow_vertex_is_shared_though_a_large_one_is_in_its_phase() -> Result<()> {
        let (mut graph, meeting) = (host(), Arc::new(Meeting::default()));
        let (large, small) =
            (graph.variable("large", [1 << 20])?, graph.variable("small", [2048])?);
        let steps = [
            spread(&mut graph, AddOne { x: large }),
            spread(&mut graph, Plod { meeting: meeting.clone(), x: small }),
        ];
        let mut engine =
            Engine::compile_with(&graph, &Program::sequence(steps), Options::default().threads(3))?;
        for _ in 0..3 {
            engine.run()?;
            assert_eq!(std::mem::take(&mut *meeting.present.lock().unwrap()).len(), 3);
        }
        assert_eq!(engine.phases(), 1);
        Ok(())
    }

    fn engines_start_no_threads_until_they_run_and_then_share_them() -> Result<()> {
        let before = process_threads();
        let mut engines = (1..=100)
            .map(|size| counter(size << 11, 1, Options::default()))
            .collect::<Result<Vec<_>>>()?;
        assert_eq!(process_threads(), before);
        engines.iter_mut().try_for_each(|(engine, _)| engine.run())?;
        assert_eq!(process_threads(), before + cpus() - 1);
        drop(engines);
        assert_eq!(process_threads(), before + cpus() - 1);
        Ok(())
    }

    fn engines_run_from_rayon_with_vertices_that_use_it() -> Result<()> {
        rayon::ThreadPoolBuilder::new().num_threads(2).build_global().unwrap();
        let mut graph = host();
        let x = graph.variable::<u32>("x", [1 << 10])?;
        let step = spread(&mut graph, UseRayon { x: x.clone() });
        // With these many threads there are idle workers for every caller.
        let threads =
            |at: usize| Options::default().threads(cpus() + 1 + 3 * (at % 2)).cache_bytes(16);
        let mut engines = (0..6)
            .map(|at| Engine::compile_with(&graph, &step, threads(at / 3)))
            .collect::<Result<Vec<_>>>()?;
        for _ in 0..5 {
            engines.par_iter_mut().try_for_each(Engine::run)?;
        }
        assert!(engines.iter().all(|engine| engine.read(&x).unwrap() == [5; 1 << 10]));
        Ok(())
    }

    #[cfg(target_arch = "x86_64")]
    fn every_thread_takes_the_callers_floating_point_mode() -> Result<()> {
        let mut graph = host();
        let x = graph.variable::<f32>("x", [1 << 20])?;
        let step = spread(&mut graph, Quarter { x: x.clone() });
        let mut engine = Engine::compile_with(&graph, &step, Options::default().threads(3))?;
        for flushes in [false, true, false] {
            engine.slice_mut(&x)?.fill(f32::MIN_POSITIVE);
            flush_to_zero(flushes);
            engine.run()?;
            flush_to_zero(false);
            let expected = if flushes { 0 } else { f32::MIN_POSITIVE.to_bits() / 4 };
            assert!(engine.slice(&x)?.iter().all(|x| x.to_bits() == expected));
        }
        Ok(())
    }

    fn a_forked_child_runs_and_drops_engines_on_threads_of_its_own() -> Result<()> {
        let (mut old, meeting) = meeting_of(3)?;
        old.run()?;
        meeting.present.lock().unwrap().clear();
        let mut status = -1;
        // SAFETY: the other threads are idle, and the child leaves without running any destructor.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                let outcome =
                    meeting_of(3).and_then(|(mut new, _)| new.run()).and_then(|()| old.run());
                drop(old);
                libc::_exit(outcome.is_err().into());
            }
            libc::waitpid(child, &raw mut status, 0);
        }
        assert_eq!(status, 0);
        old.run()
    }

    fn workers_have_the_stack_that_the_environment_asks_for() -> Result<()> {
        let mut graph = host();
        let (x, meeting) = (graph.variable::<u32>("x", [64])?, Arc::default());
        let steps = [
            spread(&mut graph, WithALargeLocal { x: x.clone() }),
            spread(&mut graph, Meet { meeting, expected: 3, x: x.clone() }),
        ];
        let mut engine = Engine::compile_with(
            &graph,
            &Program::sequence(steps),
            Options::default().threads(3).cache_bytes(16),
        )?;
        engine.run()?;
        assert_eq!(engine.read(&x)?, [2; 64]);
        Ok(())
    }

    fn every_kind_of_endless_loop_is_cancelled_and_the_engine_goes_on() -> Result<()> {
        let mut graph = host();
        let (x, always) =
            (graph.variable::<u32>("x", [1 << 12])?, graph.constant("always", [], &[1])?);
        let step = spread(&mut graph, AddOne { x: x.clone() });
        let branch = Program::if_else(&always, Program::default(), step.clone())?;
        let programs = [
            spread(&mut graph, SetTo { value: 7, out: x.clone() }),
            Program::repeat(usize::MAX, step.clone()),
            Program::repeat(usize::MAX, Program::sequence([step.clone(), Program::sync()])),
            Program::repeat(usize::MAX, branch),
            Program::repeat_while(Program::default(), &always, step)?,
        ];
        for threads in [1, 2, 5] {
            let mut engine = Engine::compile_many(
                &graph,
                &programs,
                Options::default().threads(threads).cache_bytes(256),
            )?;
            for endless in 1..programs.len() {
                let handle = engine.cancel_handle();
                std::thread::spawn(move || {
                    sleep(Duration::from_millis(20));
                    handle.cancel();
                });
                assert_eq!(engine.run_program(endless).unwrap_err().kind(), ErrorKind::Cancelled);
                engine.run()?;
                assert_eq!(engine.read(&x)?, [7; 1 << 12]);
            }
            let handle = engine.cancel_handle();
            handle.cancel();
            assert_eq!(engine.run().unwrap_err().kind(), ErrorKind::Cancelled);
            handle.cancel();
            handle.reset();
            engine.run()?;
        }
        Ok(())
    }

    fn large_views_are_written_and_read_by_several_threads() -> Result<()> {
        let mut graph = host();
        let x = graph.variable::<u32>("x", [1009, 997])?;
        let halves = Tensor::concat(&[x.slice(0, 500..)?, x.slice(0, ..500)?], 0)?;
        let mut engine =
            Engine::compile_with(&graph, &Program::default(), Options::default().cache_bytes(256))?;
        let before = process_threads();
        for view in [x.permute([1, 0])?, halves, x.clone()] {
            engine.write(&view, &counting(x.len()))?;
            assert!(engine.read(&view)? == counting(x.len()));
        }
        assert!(engine.slice(&x)? == counting(x.len()));
        assert_eq!(process_threads(), before + cpus() - 1);
        Ok(())
    }

    /// `TILEWRIGHT_CASES=100` makes it a million runs.
    fn four_callers_run_their_engines_at_once() -> Result<()> {
        let runs =
            2500 * std::env::var("TILEWRIGHT_CASES").map_or(1, |factor| factor.parse().unwrap());
        let soak = move |threads: usize| {
            let (mut engine, x) =
                counter(61, 3, Options::default().threads(threads).cache_bytes(2))?;
            for run in 1..=runs {
                engine.run()?;
                assert_eq!(engine.slice(&x)?, [3 * run; 61]);
            }
            Ok(())
        };
        let callers = [2, 3, 4, 8].map(|threads| std::thread::spawn(move || soak(threads)));
        callers.into_iter().try_for_each(|caller| caller.join().unwrap())
    }
}
