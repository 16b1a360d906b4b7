//! Everyday views cost by their structure, and running out of memory is an error.
//!
//! Each test counts the bytes that it allocates, which grow with time but do not depend on the machine's speed.
#![allow(unsafe_code, reason = "a global allocator")]

#[path = "runtime/dice.rs"]
#[expect(dead_code, reason = "the runtime's tests use the rest")]
mod dice;
#[path = "runtime/fixtures.rs"]
#[expect(dead_code, reason = "the runtime's tests use the rest")]
mod fixtures;
#[path = "cost/views.rs"]
mod views;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use dice::for_seeds;
use fixtures::{SetTo, Times, host, spread};
use tilewright::prelude::*;
use views::{OPS, everyday_view};

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
    static HELD: Cell<isize> = const { Cell::new(0) };
    static MOST_HELD: Cell<isize> = const { Cell::new(0) };
}

/// It refuses a thread more than this, as a limit on the process would.
const CAP: isize = 400 << 20;

struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: it only counts, and passes every call on or fails it.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if HELD.get().saturating_add_unsigned(layout.size()) > CAP {
            return std::ptr::null_mut();
        }
        HELD.set(HELD.get() + layout.size() as isize);
        MOST_HELD.set(MOST_HELD.get().max(HELD.get()));
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The MiB that building and compiling allocate in all, and the plan.
fn cost(
    profile: bool,
    build: impl FnOnce(&mut Graph, &mut Program) -> Result<()>,
) -> Result<(usize, String)> {
    let (before, mut graph, mut program) = (ALLOCATED.get(), host(), Program::default());
    build(&mut graph, &mut program)?;
    let engine = Engine::compile_with(
        &graph,
        &program,
        Options::default().threads(3).cache_bytes(32 << 10).profile(profile),
    )?;
    Ok(((ALLOCATED.get() - before) >> 20, engine.explain()))
}

#[track_caller]
fn assert_cheap(most: usize, build: impl FnOnce(&mut Graph, &mut Program) -> Result<()>) {
    let (mebibytes, plan) = cost(false, build).unwrap();
    assert!(mebibytes <= most, "{mebibytes} MiB for\n{plan}");
}

#[test]
fn no_op_on_an_everyday_view_costs_by_its_size() {
    let mut costly = Vec::new();
    for_seeds(16, |dice| {
        let (recipe, profile) = (dice.bits(), dice.one_in(4));
        for (name, op) in
            OPS.iter().map(|&(name, op)| (name, Some(op))).chain([("scalar_multiply", None)])
        {
            let mut description = String::new();
            let costs = [4 << 20, 40 << 20].map(|len| {
                let outcome = cost(profile, |graph, program| {
                    let mut view = || everyday_view(graph, recipe, len);
                    let ((x, words), (y, _)) = (view()?, view()?);
                    description = words;
                    let Some(op) = op else {
                        let (halves, scale) =
                            (everyday_view(graph, recipe, len)?.0, graph.variable("scale", [])?);
                        return ops::scalar_multiply(graph, program, &halves, &scale, 0.0)
                            .map(drop);
                    };
                    op(graph, program, &x, &y)
                });
                outcome.map(|(mebibytes, _)| mebibytes)
            });
            // These place vertices by the square root of their bytes, and tile accounts may go by rows.
            let growth = if profile || name.contains("update") || name == "stash" { 4 } else { 2 };
            if !matches!(costs, [Ok(usual), Ok(larger)] if larger <= growth * usual + 8 && usual <= 64)
            {
                costly.push(format!("{name} of {description}, profile {profile}: {costs:?}"));
            }
        }
    });
    assert!(costly.is_empty(), "{}", costly.join("\n"));
}

#[test]
fn sums_of_joined_rolled_and_reshaped_views() {
    type View = fn(&mut Graph) -> Result<Tensor<f32>>;
    let views: [View; 3] = [
        |graph| {
            Tensor::concat(
                &[graph.variable("a", [4 << 20, 4])?, graph.variable("b", [4 << 20, 4])?],
                0,
            )
        },
        |graph| graph.variable("a", [4 << 20, 4])?.roll(0, 12_345),
        |graph| graph.variable("a", [8192, 8193])?.permute([1, 0])?.reshape([8192, 8193]),
    ];
    for view in views {
        assert_cheap(16, |graph, program| {
            let x = view(graph)?;
            ops::sum(graph, program, &x, 1).and_then(|sums| graph.keep(&sums))
        });
    }
}

#[test]
fn fills_of_a_temporary_at_prime_strides() {
    for is_filled_first in [false, true] {
        assert_cheap(64, |graph, program| {
            let t = graph.temporary::<u32>("t", [10_000_000])?;
            let strides = [1, 2, 3, 5, 7, 11, 13, 17, 19, 23, 29];
            for stride in &strides[usize::from(!is_filled_first)..] {
                ops::fill(graph, program, &t.step_by(0, *stride)?, 1)?;
            }
            ops::sum(graph, program, &t.step_by(0, if is_filled_first { 1 } else { 7 })?, 0)
                .map(drop)
        });
    }
}

#[test]
fn copies_with_24_dimensions_reversed() {
    for way in 0..3 {
        assert_cheap(32, |graph, program| {
            let (x, y) = (graph.variable::<u32>("x", [2; 24])?, graph.variable("y", [2; 24])?);
            let reversed = x.permute(Vec::from_iter((0..24).rev()))?;
            program.push(match way {
                0 => Program::copy(&reversed, &y)?,
                1 => Program::copy(&y, &reversed)?,
                _ => spread(graph, fixtures::AddOne { x: reversed }),
            });
            Ok(())
        });
    }
}

#[test]
fn a_vertex_for_each_column_of_a_triangle() {
    let triangle = |side: usize| {
        let outcome = cost(false, |graph, program| {
            let (x, y, set) = (
                graph.variable("x", [side, side])?,
                graph.temporary("y", [side, side])?,
                graph.compute_set("columns"),
            );
            for column in 0..side {
                let [x, out] =
                    [&x, &y].map(|all| all.slice(0, column..)?.slice(1, column..=column));
                graph.add_vertex(set, column % 64, Times { factor: 2, x: x?, out: out? })?;
            }
            program.push(Program::execute(set));
            Ok(())
        });
        outcome.unwrap().0
    };
    let (small, large) = (triangle(500), triangle(2000));
    assert!(large <= 5 * small + 5, "{small} and {large} MiB");
}

#[test]
fn temporaries_of_growing_sizes_share_storage() -> Result<()> {
    let (_, plan) = cost(false, |graph, program| {
        let mut last = None;
        for step in 1..=300 {
            let out = graph.temporary("t", [step << 12])?;
            program.extend([spread(graph, SetTo { value: 1, out: out.clone() }), Program::sync()]);
            if let Some(last) = last.replace(out) {
                program.push(spread(graph, fixtures::AddOne { x: last }));
            }
        }
        Ok(())
    })?;
    let mebibytes: f64 = plan
        .split("; ")
        .nth(1)
        .and_then(|rest| rest.split(" MiB").next())
        .unwrap()
        .parse()
        .unwrap();
    assert!(mebibytes < 20.0, "{mebibytes} MiB, where 9.4 are live");
    Ok(())
}

#[test]
fn what_does_cost_by_its_size_is_refused_when_memory_runs_out() {
    type Build = fn(&mut Graph, &mut Program) -> Result<()>;
    let builds: [Build; 3] = [
        |graph, _| {
            graph
                .variable::<u8>("x", [3_000_017, 3_000_029])?
                .permute([1, 0])?
                .reshape([3_000_017, 3_000_029])?
                .permute([1, 0])
                .map(drop)
        },
        |graph, _| {
            let x = graph.variable::<u8>("x", [30_000_000])?;
            graph.set_tile_mapping(&x.step_by(0, 2)?, 1)
        },
        |graph, program| {
            let t = graph.temporary::<u32>("t", [30_000_000])?;
            for stride in [2, 3, 5, 7, 11, 13, 17, 19, 23] {
                ops::fill(graph, program, &t.step_by(0, stride)?, 1)?;
            }
            ops::sum(graph, program, &t, 0).map(drop)
        },
    ];
    for build in builds {
        assert_eq!(cost(false, build).unwrap_err().kind(), ErrorKind::Resource);
    }
}

/// One rank of many, whose fellows agree with whatever it says.
#[derive(Debug)]
struct Alone;

impl tilewright::__private::Transport for Alone {
    fn rank(&self) -> usize {
        500
    }

    fn ranks(&self) -> usize {
        1024
    }

    fn exchange(&self, _: &[(usize, &[u8])], _: &mut [(usize, &mut [u8])]) -> Result<bool> {
        unreachable!("it only compiles")
    }

    fn minimum(&self, _: &mut [i64]) -> Result<()> {
        Ok(())
    }
}

#[test]
fn one_rank_of_1024_plans_a_huge_plate_and_speaks_to_two_neighbours() -> Result<()> {
    let started = std::time::Instant::now();
    MOST_HELD.set(0);
    let (graph, program) = fixtures::plate(Target::new(65_536, 1)?, [65_536; 2], 1000)?;
    let options = Options::default().threads(64).transport(Alone);
    let engine = Engine::compile_with(&graph, &program, options)?;
    let (mebibytes, plan) = (MOST_HELD.get() >> 20, engine.explain());
    println!("{:.1?} and {mebibytes} MiB", started.elapsed());
    let sends = Vec::from_iter(plan.lines().filter(|line| line.contains("sends")));
    assert!(!sends.is_empty(), "{plan}");
    assert!(sends.iter().all(|line| line.ends_with("to ranks 499 and 501")), "{plan}");
    assert!(mebibytes < 64);
    Ok(())
}
