//! What the compiler does for users' own vertices. The `rayon` peer is fused by hand where that is
//! easy; `rayon pass by pass` runs the vertices' very loops, one after another.

use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;
use tilewright::prelude::*;
use tilewright::simd::fearless_simd::{Level, dispatch};

use crate::data::{Real, uniform, values};
use crate::harness::{Case, Runner, Setup};
use crate::peer::{CHUNK, by_rows, by_rows_with};

/// Floats in 256 MiB.
const LARGE: usize = 1 << 26;

#[vertex(split(x))]
#[inline(always)]
pub fn decay(a: f32, x: InOut<[f32]>) {
    for x in x {
        *x = x.mul_add(0.5, a);
    }
}

#[vertex(split(x, out))]
#[inline(always)]
fn decayed(a: f32, x: Input<[f32]>, out: Output<[f32]>) {
    for (out, x) in out.iter_mut().zip(x) {
        *out = x.mul_add(0.5, a);
    }
}

pub fn cases() -> Vec<Case> {
    let cores = rayon::current_num_threads();
    vec![
        in_place_case("one vertex, 256 MiB", LARGE, 1, false),
        Case::new("8 in-place vertices, 256 MiB", 8 * LARGE)
            .with("ours", move || in_place(LARGE, 8, false, cores))
            .with("rayon", fused_in_place)
            .with("rayon pass by pass", || passes(LARGE, 8)),
        Case::new("8 vertices through temporaries, 256 MiB", 8 * LARGE)
            .with("ours", through_temporaries)
            .with("rayon", fused)
            .with("rayon pass by pass", through_buffers),
        Case::new("gather, multiply, gradient; f16, 32768 x 1024", 8 << 25)
            .with("ours", || library_chain(false))
            .with("rayon", fused_library_chain)
            .with("with syncs", || library_chain(true)),
        in_place_case("200 steps with syncs, 64 Ki floats", 1 << 16, 200, true),
        hand_placed_case("64 Ki", 1 << 16),
        hand_placed_case("16 Mi", 1 << 24),
        Case::new("transposing copy, 4096 x 4096", 8 << 24)
            .with("ours", transpose)
            .with("rayon", transpose_in_tiles)
            .with_copy(),
        Case::new("compiling 10 sets of 1472 x 6 vertices", 0)
            .with("ours", || compile(10, 16))
            .with("100 sets", || compile(100, 16))
            .with("100x the elements", || compile(10, 1600)),
    ]
}

pub fn in_place(len: usize, steps: usize, sync: bool, threads: usize) -> Runner {
    Runner::ours(|setup| {
        setup.options = Options::default().threads(threads);
        let x = setup.input([len], values(len))?;
        for step in 0..steps {
            setup.spread(Decay { a: step as f32, x: x.clone() })?;
            setup.program.extend(sync.then(Program::sync));
        }
        Ok(x)
    })
}

fn passes(len: usize, steps: usize) -> Runner {
    Runner::peer(values(len), move |x| {
        for step in 0..steps {
            x.par_chunks_mut(CHUNK)
                .for_each(|x| dispatch!(Level::new(), _ => decay(step as f32, x)));
        }
    })
}

#[inline(always)]
fn eight_steps(x: f32) -> f32 {
    (0..8).fold(x, |x, step| x.mul_add(0.5, step as f32))
}

fn fused_in_place() -> Runner {
    Runner::peer(values(LARGE), |x| {
        by_rows(
            x,
            CHUNK,
            #[inline(always)]
            |_, x| {
                for x in x {
                    *x = eight_steps(*x)
                }
            },
        );
    })
}

fn fused() -> Runner {
    let x = values::<f32>(LARGE);
    Runner::peer(x.clone(), move |out| {
        by_rows(
            out,
            CHUNK,
            #[inline(always)]
            |chunk, out| {
                for (out, x) in out.iter_mut().zip(&x[chunk * CHUNK..]) {
                    *out = eight_steps(*x);
                }
            },
        );
    })
}

fn in_place_case(name: &str, len: usize, steps: usize, sync: bool) -> Case {
    let bytes = 8 * len * if sync { steps } else { 1 };
    Case::new(name, bytes)
        .with("ours", move || in_place(len, steps, sync, rayon::current_num_threads()))
        .with("rayon", move || passes(len, steps))
}

fn through_temporaries() -> Runner {
    Runner::ours(|setup| {
        let x = setup.input([LARGE], values(LARGE))?;
        chain(&mut setup.graph, &mut setup.program, x)
    })
}

fn chain(graph: &mut Graph, program: &mut Program, x: Tensor<f32>) -> Result<Tensor<f32>> {
    (0..8).try_fold(x, |x, step| {
        let out = graph.temporary("t", [LARGE])?;
        ops::spread(graph, program, "step", Decayed { a: step as f32, x, out: out.clone() })?;
        Ok(out)
    })
}

/// The process's peak memory after running the chain, over its input plus output. Nothing large may
/// have run before. There is no figure where the system has no `/proc`.
pub fn peak_memory() -> Option<f64> {
    let run = || {
        let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
        let x = graph.variable("x", [LARGE])?;
        let out = chain(&mut graph, &mut program, x.clone())?;
        graph.keep(&out)?;
        let mut engine = Engine::compile(&graph, &program)?;
        engine.slice_mut(&x)?.fill(1.0);
        engine.run()
    };
    run().unwrap();
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib: f64 = status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()?;
    Some(kib * 1024.0 / (8 * LARGE) as f64)
}

/// The same chain, back and forth between the output and one spare buffer.
fn through_buffers() -> Runner {
    let (x, mut spare) = (values::<f32>(LARGE), vec![0.0; LARGE]);
    let pass = |step: usize, x: &[f32], out: &mut [f32]| {
        let chunks = out.par_chunks_mut(CHUNK).zip(x.par_chunks(CHUNK));
        chunks.for_each(|(out, x)| dispatch!(Level::new(), _ => decayed(step as f32, x, out)));
    };
    Runner::peer(vec![0.0; LARGE], move |out| {
        for step in [0, 2, 4, 6] {
            pass(step, if step == 0 { &x } else { out }, &mut spare);
            pass(step + 1, &spare, out);
        }
    })
}

fn library_chain(sync: bool) -> Runner {
    const SHAPE: [usize; 2] = [32768, 1024];
    Runner::ours(|setup| {
        let (data, index) = (
            setup.input(SHAPE, values::<f16>(1 << 25))?,
            setup.input(SHAPE, uniform(1 << 25, 1024))?,
        );
        let scale = setup.input([], vec![0.3])?;
        let Setup { graph, program, .. } = setup;
        let picked = ops::gather_last_dim(graph, program, &data, &index, OutOfRange::Error)?;
        program.extend(sync.then(Program::sync));
        let scaled = ops::scalar_multiply(graph, program, &picked, &scale, ops::DEFAULT_TOLERANCE)?;
        program.extend(sync.then(Program::sync));
        let sums =
            ops::gather_last_dim_grad(graph, program, &scaled, &index, 1024, OutOfRange::Error)?;
        assert_eq!(Engine::compile(graph, program)?.phases(), if sync { 3 } else { 1 });
        Ok(sums)
    })
}

/// All three ops on one row at a time, rounding to halves where they do.
fn fused_library_chain() -> Runner {
    const WIDTH: usize = 1024;
    let (data, index) = (values::<f16>(1 << 25), uniform(1 << 25, WIDTH));
    Runner::peer(data.clone(), move |out| {
        by_rows_with(
            out,
            WIDTH,
            2 * WIDTH,
            #[inline(always)]
            |row, room: &mut [f32], out| {
                let (data, index) = (&data[row * WIDTH..][..WIDTH], &index[row * WIDTH..][..WIDTH]);
                let (mut picked, singles) = ([f16::ZERO; WIDTH], &mut room[..WIDTH]);
                picked.iter_mut().zip(index).for_each(|(pick, &at)| *pick = data[at as usize]);
                picked.convert_to_f32_slice(singles);
                singles.iter_mut().for_each(|single| *single *= 0.3);
                picked.convert_from_f32_slice(singles);
                f16::sum_into(&picked, room, out, |grad, sums| {
                    grad.iter().zip(index).for_each(|(grad, &at)| sums[at as usize] += grad);
                });
            },
        );
    })
}

fn hand_placed_case(size: &str, len: usize) -> Case {
    let run = move |by_hand: bool| {
        Runner::ours(|setup| {
            setup.graph = Graph::new(Target::new(1472, 6)?);
            let (x, set) = (setup.input([len], values(len))?, setup.graph.compute_set("decay"));
            setup.program.push(Program::execute(set));
            if !by_hand {
                return setup.graph.spread(set, Decay { a: 1.0, x: x.clone() }).map(|()| x);
            }
            for tile in 0..1472 {
                setup.graph.add_vertex(
                    set,
                    tile,
                    Decay { a: 1.0, x: x.slice(0, tile * len / 1472..(tile + 1) * len / 1472)? },
                )?;
            }
            Ok(x)
        })
    };
    Case::new(format!("1472 hand-placed pieces, {size} floats"), 8 * len)
        .with("ours", move || run(true))
        .with("one spread", move || run(false))
        .with("rayon", move || {
            Runner::peer(values(len), |x| {
                by_rows(
                    x,
                    CHUNK,
                    #[inline(always)]
                    |_, x| decay(1.0, x),
                )
            })
        })
}

fn transpose() -> Runner {
    Runner::ours(|setup| {
        let (x, out) = (
            setup.input([4096, 4096], values::<f32>(1 << 24))?,
            setup.graph.variable("out", [4096, 4096])?,
        );
        setup.program.push(Program::copy(&x.permute([1, 0])?, &out)?);
        Ok(out)
    })
}

fn transpose_in_tiles() -> Runner {
    const SIDE: usize = 4096;
    const TILE: usize = 16;
    let x = values::<f32>(SIDE * SIDE);
    Runner::peer(x.clone(), move |out| {
        by_rows(
            out,
            TILE * SIDE,
            #[inline(always)]
            |band, out| {
                for left in (0..SIDE).step_by(TILE) {
                    let line =
                        |k: usize| *x[(left + k) * SIDE + band * TILE..].first_chunk().unwrap();
                    let tile: [[f32; TILE]; TILE] = std::array::from_fn(line);
                    for (k, row) in out.chunks_exact_mut(SIDE).enumerate() {
                        row[left..][..TILE].copy_from_slice(&tile.map(|line| line[k]));
                    }
                }
            },
        );
    })
}

/// Builds and compiles. Neighbours' state differs, so that nothing is joined and every pass sees
/// every vertex.
fn compile(sets: usize, per_vertex: usize) -> Runner {
    const VERTICES: usize = 1472 * 6;
    let build = move || {
        let (mut graph, mut program) = (Graph::new(Target::new(1472, 6)?), Program::default());
        let buffers = [
            graph.variable("a", [VERTICES, per_vertex])?,
            graph.variable("b", [VERTICES, per_vertex])?,
        ];
        for step in 0..sets {
            let set = graph.compute_set("step");
            for vertex in 0..VERTICES {
                let (x, out) =
                    (buffers[step % 2].index(vertex)?, buffers[1 - step % 2].index(vertex)?);
                graph.add_vertex(set, vertex / 6, Decayed { a: vertex as f32, x, out })?;
            }
            program.push(Program::execute(set));
        }
        Engine::compile(&graph, &program)
    };
    Runner::plain(move || drop(build().unwrap()))
}
