//! Plans for a made-up machine of 64 cores. Nothing here runs, so the sizes cost nothing.

#[expect(dead_code, reason = "it is only planned")]
#[path = "../../examples/wave/acoustic.rs"]
mod acoustic;
#[expect(dead_code, reason = "its own `main`")]
#[path = "../../examples/hydro/main.rs"]
mod hydro;

use tilewright::__private::Hardware;
use tilewright::Border;
use tilewright::ops::StashForm;
use tilewright::prelude::*;

use self::acoustic::{Survey, Wave};
use crate::fixtures::*;
use crate::panels::heat;

const SERVER: Hardware = Hardware {
    cpus: 64,
    cpus_per_core: 1,
    cpus_per_last_level: 8,
    caches: [32 << 10, 1 << 20, 32 << 20],
};
const POLICY: OutOfRange = OutOfRange::Error;
const LARGE: usize = 1 << 26;

type Build = fn(&mut Graph, &mut Program) -> Result<()>;

fn plan(hardware: Hardware, build: impl FnOnce(&mut Graph, &mut Program) -> Result<()>) -> Engine {
    let (mut graph, mut program) = (host(), Program::default());
    build(&mut graph, &mut program).unwrap();
    Engine::compile_for(hardware, &graph, &[program], Options::default()).unwrap()
}

fn input<T: Element>(graph: &mut Graph, shape: &[usize]) -> Tensor<T> {
    graph.variable("input", shape).unwrap()
}

fn inputs<A: Element, B: Element>(
    graph: &mut Graph,
    a: &[usize],
    b: &[usize],
) -> (Tensor<A>, Tensor<B>) {
    (input(graph, a), input(graph, b))
}

fn gather(
    graph: &mut Graph,
    program: &mut Program,
    [rows, width, picks]: [usize; 3],
) -> Result<()> {
    let (data, index) = inputs::<f32, i32>(graph, &[rows, width], &[rows, picks]);
    ops::gather_last_dim(graph, program, &data, &index, POLICY).and_then(|out| graph.keep(&out))
}

fn gradient(
    graph: &mut Graph,
    program: &mut Program,
    [rows, width, picks]: [usize; 3],
) -> Result<()> {
    let (grad, index) = inputs::<f32, i32>(graph, &[rows, picks], &[rows, picks]);
    ops::gather_last_dim_grad(graph, program, &grad, &index, width, POLICY)
        .and_then(|out| graph.keep(&out))
}

fn look_up(graph: &mut Graph, program: &mut Program, [rows, width]: [usize; 2]) -> Result<()> {
    let (table, index) = inputs::<f32, i32>(graph, &[50_257, width], &[rows]);
    ops::gather(graph, program, &table, &index, 0, POLICY).and_then(|out| graph.keep(&out))
}

fn update(graph: &mut Graph, program: &mut Program, [rows, width]: [usize; 2]) -> Result<()> {
    let (table, index) = inputs::<f32, i32>(graph, &[50_257, width], &[rows]);
    let updates = input(graph, &[rows, width]);
    ops::update_add(graph, program, &table, &index, &updates, POLICY)
}

fn with_a_row<T: Element>(
    graph: &mut Graph,
    op: impl FnOnce(&mut Graph, &Tensor<f32>, &Tensor<f32>) -> Result<Tensor<T>>,
) -> Result<()> {
    let (x, row) = inputs(graph, &[16_384, 1024], &[1024]);
    op(graph, &x, &row).and_then(|out| graph.keep(&out))
}

/// The benchmark suite's large cases.
const PARALLEL: &[(&str, Build)] = &[
    ("scalar multiply", |graph, program| {
        let (x, scale) = inputs(graph, &[LARGE], &[]);
        ops::scalar_multiply(graph, program, &x, &scale, 0.0).and_then(|out| graph.keep(&out))
    }),
    ("gather", |graph, program| gather(graph, program, [4608, 512, 384])),
    ("largest gather", |graph, program| gather(graph, program, [32_768, 1024, 1024])),
    ("gather on long rows", |graph, program| gather(graph, program, [500, 4099, 4099])),
    ("gather on short rows", |graph, program| gather(graph, program, [1_000_000, 3, 2])),
    ("gather on one row", |graph, program| gather(graph, program, [1, 1 << 22, 1 << 22])),
    ("gradient", |graph, program| gradient(graph, program, [4608, 512, 384])),
    ("largest gradient", |graph, program| gradient(graph, program, [32_768, 1024, 1024])),
    ("gradient on long rows", |graph, program| gradient(graph, program, [500, 4099, 4099])),
    ("look-up", |graph, program| look_up(graph, program, [8192, 768])),
    ("look-up of narrow rows", |graph, program| look_up(graph, program, [1_000_000, 7])),
    ("update_add", |graph, program| update(graph, program, [8192, 768])),
    ("update_add of rows of 100", |graph, program| update(graph, program, [50_000, 100])),
    ("update_add of narrow rows", |graph, program| update(graph, program, [1_000_000, 7])),
    ("update_add of wide rows", |graph, program| update(graph, program, [1000, 4099])),
    ("sequence_slice", |graph, program| {
        let (src, dst) = inputs::<f32, f32>(graph, &[8192, 768], &[8192, 768]);
        let [lengths, from, to] = [(); 3].map(|()| input::<i32>(graph, &[512]));
        ops::sequence_slice(graph, program, &src, &dst, &lengths, &from, &to, false)
    }),
    ("restore", |graph, program| {
        let (ring, counter) = inputs::<f32, u32>(graph, &[1, 8192, 768], &[1]);
        ops::restore(graph, program, &ring, &counter, StashForm::Dynamic)
            .and_then(|out| graph.keep(&out))
    }),
    ("stash", |graph, program| {
        let (ring, counter) = inputs::<f32, u32>(graph, &[1, 8192, 768], &[1]);
        let x = input(graph, &[8192, 768]);
        ops::stash(graph, program, &ring, &counter, &x, StashForm::Dynamic)
    }),
    ("add a row", |graph, program| {
        with_a_row(graph, |graph, x, row| ops::add(graph, program, x, row))
    }),
    ("cast", |graph, program| with_a_row(graph, |graph, x, _| ops::cast::<f16>(graph, program, x))),
    ("sum of rows", |graph, program| {
        with_a_row(graph, |graph, x, _| ops::sum(graph, program, x, 1))
    }),
    ("fill", |graph, program| {
        with_a_row(graph, |graph, x, _| ops::fill(graph, program, x, 1.0).map(|()| x.clone()))
    }),
    ("a chain through temporaries", |graph, program| {
        let mut x = input(graph, &[LARGE]);
        for _ in 0..8 {
            let out = graph.temporary("t", [LARGE])?;
            program.push(spread(
                graph,
                Times { factor: 3, x: std::mem::replace(&mut x, out.clone()), out },
            ));
        }
        graph.keep(&x)
    }),
    ("a stencil's shifted rows", |graph, program| {
        let (a, b) = inputs::<u32, u32>(graph, &[4096, 4096], &[4096, 4096]);
        for (from, to) in [(&a, &b), (&b, &a)] {
            program.push(spread(
                graph,
                Times { factor: 3, x: from.slice(0, 2..)?, out: to.slice(0, 1..4095)? },
            ));
        }
        Ok(())
    }),
    ("a stencil blocked in time", |graph, program| {
        let (a, b) = inputs::<u32, u32>(graph, &[16_384, 4096], &[16_384, 4096]);
        let step = spread(graph, Times { factor: 3, x: a.roll(0, 1)?, out: b.clone() });
        program.push(Program::repeat(32, Program::sequence([step, Program::swap(&a, &b)?])));
        Ok(())
    }),
    ("matmul", |graph, program| {
        let (a, b) = inputs::<f32, f32>(graph, &[1024, 1024], &[1024, 1024]);
        ops::matmul(graph, program, &a, &b).and_then(|out| graph.keep(&out))
    }),
    ("transposing copy", |graph, program| {
        let (x, out) = inputs::<f32, f32>(graph, &[4096, 4096], &[4096, 4096]);
        Program::copy(&x.permute([1, 0])?, &out).map(|copy| program.push(copy))
    }),
];

/// Those that the manual says why not for, with the parallelism that it gives.
const LIMITED: &[(f64, Build)] =
    &[(1.0, |graph, program| gradient(graph, program, [1, 1 << 22, 1 << 22]))];

#[test]
fn large_programs_keep_48_of_64_cores_busy() {
    let figures = PARALLEL.iter().map(|(name, build)| (name, plan(SERVER, build).parallelism()));
    let short: Vec<_> = figures.filter(|(_, parallelism)| *parallelism < 48.0).collect();
    assert!(short.is_empty(), "{short:?}");
    let limited: Vec<_> =
        LIMITED.iter().map(|(_, build)| plan(SERVER, build).parallelism().round()).collect();
    assert_eq!(limited, Vec::from_iter(LIMITED.iter().map(|case| case.0)));
}

fn wave<const R: usize>(shape: [usize; 3]) -> Engine {
    let survey = Survey { source: shape.map(|len| len / 3), wavelet: vec![0.0; 21], line: [9, 99] };
    plan(SERVER, |graph, program| {
        Wave::new::<R>(graph, shape, 21, Some(&survey)).map(|wave| program.push(wave.program))
    })
}

#[test]
fn large_grids_are_blocked_for_64_cores_with_few_seams() {
    let mut plans = Vec::new();
    for shape in [[256; 3], [301, 403, 419], [512; 3], [1024; 3]] {
        plans.push((format!("wave of order 2 on {shape:?}"), wave::<1>(shape)));
        plans.push((format!("wave of order 8 on {shape:?}"), wave::<4>(shape)));
    }
    let shapes: [&[usize]; 6] =
        [&[256; 3], &[640; 3], &[1024; 3], &[8, 4096, 4096], &[256, 262_144], &[8192; 2]];
    for shape in shapes {
        for border in [None, Some(Border::Clamp), Some(Border::Wrap)] {
            let engine = plan(SERVER, |graph, program| {
                heat(graph, shape, border, 32).map(|(steps, _)| program.push(steps))
            });
            plans.push((format!("heat on {shape:?} with {border:?}"), engine));
        }
    }
    for side in [960, 3840] {
        let engine = plan(SERVER, |graph, program| {
            hydro::programs(graph, side, 8).map(|([_, steps, _], _)| program.push(steps))
        });
        plans.push((format!("hydro on {side}"), engine));
    }
    let mut faults = Vec::new();
    for (name, engine) in plans {
        let text = engine.explain();
        let surplus = |line: &str| line.trim().split_once("% of its work")?.0.parse().ok();
        let surplus: usize = text.lines().filter_map(surplus).max().unwrap_or(0);
        let parallelism = engine.parallelism();
        if !text.contains("one wavefront") || surplus >= 25 || parallelism < 48.0 {
            faults.push(format!("{name} has a parallelism of {parallelism}:\n{text}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_phase_is_as_wide_as_its_work_and_takes_smt_siblings_last() {
    let siblings = Hardware { cpus_per_core: 2, ..SERVER };
    let width = |hardware, kib: usize| {
        let add = |graph: &mut Graph, program: &mut Program| {
            let x = input(graph, &[kib << 8]);
            ops::spread(graph, program, "add", AddOne { x })
        };
        plan(hardware, add).listing().matches("  thread ").count()
    };
    let sizes = [64, 256, 1024, 4096, 65_536];
    assert_eq!(sizes.map(|kib| width(SERVER, kib)), [1, 4, 16, 64, 64]);
    assert_eq!(sizes.map(|kib| width(siblings, kib)), [1, 4, 16, 32, 64]);
}

#[test]
fn hand_placed_pieces_fuse_at_any_thread_count() {
    for cpus in [2, 17, 48, 63, 64, 128] {
        let engine = plan(Hardware { cpus, ..SERVER }, |graph, program| {
            let ((x, sums), t) =
                (inputs(graph, &[64, 1 << 14], &[64]), graph.temporary("t", [64, 1 << 14])?);
            let [first, second] = ["first", "second"].map(|name| graph.compute_set(name));
            for tile in 0..64 {
                graph.add_vertex(
                    first,
                    tile,
                    Times { factor: tile as u32, x: x.index(tile)?, out: t.index(tile)? },
                )?;
                graph.add_vertex(
                    second,
                    tile,
                    Total { x: t.index(tile)?, sum: sums.index(tile)? },
                )?;
            }
            program.extend([first, second].map(Program::execute));
            Ok(())
        });
        assert_eq!(engine.phases(), 1, "on {cpus} CPUs");
    }
}
