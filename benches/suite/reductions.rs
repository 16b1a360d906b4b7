//! Solvers, meshes and particles, each against rayon fused by hand.

#[path = "../../examples/conjugate_gradient/matrix.rs"]
pub mod matrix;
#[path = "../../examples/conjugate_gradient/solver.rs"]
pub mod solver;
#[path = "../../examples/conjugate_gradient/with_rayon.rs"]
pub mod with_rayon;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;
use tilewright::math;
use tilewright::prelude::*;
use tilewright::simd::fearless_simd::{Level, dispatch};

use self::matrix::Csr;
use crate::data::{uniform, values};
use crate::harness::{Case, Runner};
use crate::peer::CHUNK;

const MILLION: usize = 1_000_000;
const PRIME: usize = 4_000_037;

pub fn cases() -> Vec<Case> {
    vec![
        conjugate_gradient(1000),
        conjugate_gradient(100),
        histogram(256),
        histogram(65_536),
        edges(),
        binning(4096),
        binning(262_144),
        adam(),
        dot(1_000_003),
        dot(PRIME),
        scalars(100_000),
        scalars(MILLION),
        prefix_sums(),
    ]
}

fn conjugate_gradient(side: usize) -> Case {
    const STEPS: usize = 25;
    let b = move || Vec::from_iter(values::<f32>(side * side).into_iter().map(f64::from));
    let ours = move || {
        Runner::ours(|setup| {
            let b = setup.input([side * side], b())?;
            solver::solve(&mut setup.graph, &mut setup.program, &Csr::poisson(side), &b, STEPS)
        })
    };
    let peer = move || {
        let (a, mut room, b) = (Csr::poisson(side), [(); 4].map(|()| b()), b());
        Runner::in_rayon(move || with_rayon::solve(&a, &b, STEPS, &mut room))
    };
    Case::new(format!("conjugate gradient, {} unknowns, {STEPS} steps", side * side), 0)
        .with("ours", ours)
        .with("rayon", peer)
}

/// Each thread adds its share of `items` to a table of its own, and then the tables are added to `out`.
fn with_own_tables<I: Sync, T: Copy + Default + Send + Sync + std::ops::AddAssign>(
    items: &[I],
    tables: &mut [Vec<T>],
    out: &mut [T],
    add: impl Fn(&[I], &mut [T]) + Sync,
) {
    items.par_chunks(items.len().div_ceil(tables.len())).zip(&mut *tables).for_each(
        |(items, table)| {
            table.fill(T::default());
            dispatch!(Level::new(), _ => add(items, table));
        },
    );
    out.par_chunks_mut(CHUNK / 4).enumerate().for_each(|(at, out)| {
        dispatch!(Level::new(), _ => for table in &*tables {
            out.iter_mut().zip(&table[at * CHUNK / 4..]).for_each(|(out, &own)| *out += own);
        });
    });
}

#[vertex(split(keys), reduce(bins = sum))]
#[inline(always)]
fn count(keys: Input<[i32]>, bins: InOut<[u32]>) {
    keys.iter().for_each(|&key| bins[key as usize] += 1);
}

fn histogram(len: usize) -> Case {
    let ours = move || {
        Runner::ours(|setup| {
            let (keys, bins) = (
                setup.input([MILLION], uniform(MILLION, len))?,
                setup.graph.variable("bins", [len])?,
            );
            setup.spread(Count { keys, bins: bins.clone() }).map(|()| bins)
        })
    };
    let peer = move || {
        let (keys, mut tables) =
            (uniform(MILLION, len), vec![vec![0; len]; rayon::current_num_threads()]);
        Runner::peer(vec![0_u32; len], move |bins| with_own_tables(&keys, &mut tables, bins, count))
    };
    Case::new(format!("histogram of a million, {len} bins"), 4 * MILLION)
        .with("ours", ours)
        .with("rayon", peer)
}

/// Each edge moves some of the difference between its ends.
#[vertex(split(edges), reduce(change = sum))]
#[inline(always)]
fn exchange(edges: Input<[[u32; 2]]>, x: Input<[f32]>, change: InOut<[f32]>) {
    for edge in edges {
        let [a, b] = edge.map(|node| node as usize);
        let flow = 0.1 * (x[a] - x[b]);
        change[a] -= flow;
        change[b] += flow;
    }
}

/// On a mesh of triangles.
fn edges() -> Case {
    const SIDE: usize = 578;
    const NODES: usize = SIDE * SIDE;
    let mesh = || {
        Vec::from_iter((0..MILLION).map(|edge| {
            [edge / 3, edge / 3 + [1, SIDE, SIDE + 1][edge % 3]].map(|node| node as u32)
        }))
    };
    let ours = move || {
        let runner = Runner::ours(|setup| {
            let (edges, x) =
                (setup.input([MILLION], mesh())?, setup.input([NODES], values(NODES))?);
            let change = setup.graph.variable("change", [NODES])?;
            setup.spread(Exchange { edges, x, change: change.clone() }).map(|()| change)
        });
        runner.uncompared()
    };
    let peer = move || {
        let (edges, x, mut tables) =
            (mesh(), values::<f32>(NODES), vec![vec![0.0; NODES]; rayon::current_num_threads()]);
        Runner::peer(vec![0.0_f32; NODES], move |change| {
            with_own_tables(
                &edges,
                &mut tables,
                change,
                #[inline(always)]
                |edges, table| exchange(edges, &x, table),
            )
        })
    };
    Case::new("edge-to-node update, a million edges", 8 * MILLION)
        .with("ours", ours)
        .with("rayon", peer)
}

/// The peer knows the number of cells. Relaxed atomic stores are plain ones, and let it scatter safely.
fn binning(cells: usize) -> Case {
    let ours = move || {
        Runner::ours(|setup| {
            let keys = setup.input([MILLION], uniform(MILLION, cells))?;
            ops::argsort(&mut setup.graph, &mut setup.program, &keys)
        })
    };
    let peer = move || {
        let (keys, mut tables) =
            (uniform(MILLION, cells), vec![vec![0_u32; cells]; rayon::current_num_threads()]);
        let (order, share) = (
            Vec::from_iter((0..MILLION).map(|_| AtomicU32::new(0))),
            MILLION.div_ceil(tables.len()),
        );
        Runner::in_rayon(move || {
            keys.par_chunks(share).zip(&mut tables).for_each(|(keys, table)| {
                table.fill(0);
                count(keys, table);
            });
            let mut start = 0;
            for cell in 0..cells {
                tables
                    .iter_mut()
                    .for_each(|table| start += std::mem::replace(&mut table[cell], start));
            }
            keys.par_chunks(share).zip(&mut tables).enumerate().for_each(|(part, (keys, next))| {
                for (index, &key) in (part * share..).zip(keys) {
                    order[next[key as usize] as usize].store(index as u32, Relaxed);
                    next[key as usize] += 1;
                }
            });
        })
    };
    Case::new(format!("binning a million particles, {cells} cells"), 8 * MILLION)
        .with("ours", ours)
        .with("rayon", peer)
}

#[vertex]
fn schedule(step: InOut<u32>, rate: Output<f32>) {
    *step += 1;
    *rate =
        0.001 * (1.0 - 0.999_f32.powi(*step as i32)).sqrt() / (1.0 - 0.9_f32.powi(*step as i32));
}

#[inline(always)]
fn moved(gradient: f32, [mean, square]: [f32; 2]) -> (f32, f32) {
    (0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient * gradient)
}

#[vertex(split(gradient, mean, square))]
fn moments(gradient: Input<[f32]>, mean: InOut<[f32]>, square: InOut<[f32]>) {
    for ((mean, square), &gradient) in mean.iter_mut().zip(square).zip(gradient) {
        (*mean, *square) = moved(gradient, [*mean, *square]);
    }
}

#[vertex(split(mean, square, weights))]
fn step_down(rate: Input<f32>, mean: Input<[f32]>, square: Input<[f32]>, weights: InOut<[f32]>) {
    for ((weight, mean), square) in weights.iter_mut().zip(mean).zip(square) {
        *weight -= rate * mean / (square.sqrt() + 1e-8);
    }
}

fn adam() -> Case {
    let ours = || {
        Runner::ours(|setup| {
            let [gradient, mean, square, weights] =
                [(); 4].map(|()| setup.input([PRIME], values(PRIME)).unwrap());
            let (step, rate) =
                (setup.graph.variable("step", [])?, setup.graph.temporary("rate", [])?);
            ops::single(
                &mut setup.graph,
                &mut setup.program,
                "schedule",
                Schedule { step, rate: rate.clone() },
            )?;
            setup.spread(Moments { gradient, mean: mean.clone(), square: square.clone() })?;
            setup
                .spread(StepDown { rate, mean, square, weights: weights.clone() })
                .map(|()| weights)
        })
    };
    let peer = || {
        let ([gradient, mut mean, mut square], mut step, mut rate) =
            ([(); 3].map(|()| values::<f32>(PRIME)), 0, 0.0);
        Runner::peer(values(PRIME), move |weights: &mut [f32]| {
            schedule(&mut step, &mut rate);
            let (rate, state) =
                (rate, mean.par_chunks_mut(CHUNK).zip(square.par_chunks_mut(CHUNK)));
            weights.par_chunks_mut(CHUNK).zip(gradient.par_chunks(CHUNK)).zip(state).for_each(|((weights, gradient), (mean, square))| {
                dispatch!(Level::new(), _ => for (((weight, &gradient), mean), square) in weights.iter_mut().zip(gradient).zip(mean).zip(square) {
                    (*mean, *square) = moved(gradient, [*mean, *square]);
                    *weight -= rate * *mean / (square.sqrt() + 1e-8);
                });
            });
        })
    };
    Case::new(format!("Adam with a schedule, {PRIME} weights"), 28 * PRIME)
        .with("ours", ours)
        .with("rayon", peer)
}

fn dot(len: usize) -> Case {
    let ours = move || {
        Runner::ours(|setup| {
            let (a, b) =
                (setup.input([len], values::<f32>(len))?, setup.input([len], values(len))?);
            let products = ops::mul(&mut setup.graph, &mut setup.program, &a, &b)?;
            ops::sum(&mut setup.graph, &mut setup.program, &products, 0)
        })
    };
    let peer = move || {
        let (a, b) = (values::<f32>(len), values::<f32>(len));
        Runner::peer(vec![0.0_f32], move |out| {
            out[0] = a
                .par_chunks(CHUNK)
                .zip(b.par_chunks(CHUNK))
                .map(|(a, b)| dispatch!(Level::new(), _ => math::dot(a, b)))
                .sum()
        })
        .uncompared()
    };
    Case::new(format!("sum(mul(a, b)), {len} floats"), 8 * len)
        .with("ours", ours)
        .with("rayon", peer)
}

fn scalars(size: usize) -> Case {
    let ours = move |is_constant: bool| {
        Runner::ours(|setup| {
            let (base, updates) = (
                setup.input([size], values::<f32>(size))?,
                setup.input([MILLION], values(MILLION))?,
            );
            let index = uniform(MILLION, size);
            let index = if is_constant {
                setup.graph.constant("index", [MILLION], &index)?
            } else {
                setup.input([MILLION], index)?
            };
            ops::update_add(
                &mut setup.graph,
                &mut setup.program,
                &base,
                &index,
                &updates,
                OutOfRange::Error,
            )
            .map(|()| base)
        })
    };
    let serial = move || {
        let (index, updates) = (uniform(MILLION, size), values::<f32>(MILLION));
        Runner::direct(values(size), move |base: &mut [f32]| {
            index.iter().zip(&updates).for_each(|(&at, update)| base[at as usize] += update)
        })
    };
    Case::new(format!("update_add of a million scalars into {size}"), 16 * MILLION)
        .with("ours", move || ours(false))
        .with("serial loop", serial)
        .with("constant indices", move || ours(true))
}

fn prefix_sums() -> Case {
    let counts = || Vec::from_iter(uniform(PRIME, 9).into_iter().map(i32::unsigned_abs));
    let ours = move || {
        Runner::ours(|setup| {
            let counts = setup.input([PRIME], counts())?;
            ops::scan(&mut setup.graph, &mut setup.program, &counts, 0)
        })
    };
    let serial = move || {
        let counts = counts();
        Runner::direct(counts.clone(), move |out| {
            _ = out.iter_mut().zip(&counts).fold(0, |sum, (out, count)| {
                *out = sum + count;
                *out
            })
        })
    };
    Case::new(format!("scan, {PRIME} u32"), 8 * PRIME)
        .with("ours", ours)
        .with("serial loop", serial)
}
