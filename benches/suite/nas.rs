//! The NAS Parallel Benchmarks at class A. Each contender's result is checked against the published one.

#[path = "../../tests/nas/cg.rs"]
mod cg;
#[path = "../../tests/nas/ep.rs"]
mod ep;
#[path = "../../tests/nas/mg.rs"]
mod mg;
#[path = "../../tests/nas/random.rs"]
mod random;

use rayon::prelude::*;
use tilewright::math;
use tilewright::prelude::*;
use tilewright::simd::fearless_simd::{Level, dispatch};

use crate::harness::{Case, Runner};
use crate::peer::by_rows_with;
use crate::reductions::{matrix, solver, with_rayon};

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("NAS MG, class A", 0).with("ours", our_mg).with("rayon", rayon_mg),
        Case::new("NAS CG, class A", 0).with("ours", our_cg).with("rayon", rayon_cg),
        Case::new("NAS EP, class A", 0).with("ours", our_ep).with("rayon", rayon_ep),
    ]
}

fn verify(value: f64, published: f64) {
    assert!((value / published - 1.0).abs() < 1e-8, "{value} is not {published}");
}

const MG_SIDE: usize = 256;
const MG_NORM: f64 = 0.243_336_530_906_9e-5;

fn our_mg() -> Runner {
    let mg::Solver { mut engine, residual } = mg::Solver::new(MG_SIDE, Options::default()).unwrap();
    engine.run().unwrap();
    verify(mg::norm(engine.slice(&residual).unwrap()), MG_NORM);
    Runner::engine(engine)
}

/// The same kernels, a pass at a time, with each plane a task.
fn rayon_mg() -> Runner {
    let sides: Vec<usize> = (0..MG_SIDE.ilog2()).map(|level| MG_SIDE >> level).collect();
    let grids = || sides.iter().map(|n| vec![0.0; n.pow(3)]).collect::<Vec<Vec<f64>>>();
    let (v, mut u, mut r) = (mg::charges(MG_SIDE), grids(), grids());
    fn plane(grid: &[f64], n: usize, z: usize) -> &[f64] {
        &grid[z % n * n * n..][..n * n]
    }
    let relax = |weights, n: usize, x: &[f64], base: Option<&[f64]>, out: &mut [f64]| {
        by_rows_with(
            out,
            n * n,
            mg::room(n * n),
            #[inline(always)]
            |z, room, out| {
                mg::add_stencil(
                    weights,
                    [z + n - 1, z, z + 1].map(|z| plane(x, n, z)),
                    base.map(|base| plane(base, n, z)),
                    out,
                    room,
                )
            },
        )
    };
    let zero = |n: usize, out: &mut [f64]| {
        by_rows_with(out, n * n, 0, |_, _: &mut [f64], out| out.fill(0.0))
    };
    let mut solve = move |top: &mut Vec<f64>| {
        std::mem::swap(top, &mut r[0]);
        zero(MG_SIDE, &mut u[0]);
        relax(mg::RESIDUAL, MG_SIDE, &u[0], Some(&v), &mut r[0]);
        for _ in 0..mg::CYCLES {
            for (level, &n) in sides.iter().enumerate().skip(1) {
                let [fine, coarse] = r.get_disjoint_mut([level - 1, level]).unwrap();
                by_rows_with(
                    coarse,
                    n * n,
                    mg::room(n * n),
                    #[inline(always)]
                    |z, room, out| {
                        mg::restrict_plane(
                            [0, 1, 2].map(|k| plane(fine, 2 * n, 2 * z + k)),
                            out,
                            room,
                        )
                    },
                );
            }
            for (level, &n) in sides.iter().enumerate().rev() {
                if level > 0 {
                    zero(n, &mut u[level]);
                }
                if let Ok([fine, coarse]) = u.get_disjoint_mut([level, level + 1]) {
                    by_rows_with(
                        fine,
                        2 * n * n,
                        mg::room(n * n),
                        #[inline(always)]
                        |z, room, out| {
                            mg::prolong_planes(
                                [z + n - 1, z].map(|z| plane(coarse, n / 2, z)),
                                out,
                                room,
                            )
                        },
                    );
                    relax(mg::RESIDUAL, n, fine, (level == 0).then_some(&v), &mut r[level]);
                }
                relax(mg::SMOOTHER, n, &r[level], None, &mut u[level]);
            }
            relax(mg::RESIDUAL, MG_SIDE, &u[0], Some(&v), &mut r[0]);
        }
        std::mem::swap(top, &mut r[0]);
    };
    let mut residual = vec![0.0; MG_SIDE.pow(3)];
    solve(&mut residual);
    verify(mg::norm(&residual), MG_NORM);
    Runner::in_rayon(move || solve(&mut residual))
}

const CG_ZETA: f64 = 17.130_235_054_029;

fn our_cg() -> Runner {
    let (mut engine, zeta) =
        cg::estimate(&cg::matrix(14_000, 11, 20.0), 20.0, Options::default()).unwrap();
    engine.run().unwrap();
    verify(engine.read(&zeta).unwrap()[0], CG_ZETA);
    Runner::engine(engine)
}

fn rayon_cg() -> Runner {
    let (a, mut room) = (cg::matrix(14_000, 11, 20.0), [(); 4].map(|()| vec![0.0; 14_000]));
    Runner::in_rayon(move || {
        let (mut x, mut zeta) = (vec![1.0; 14_000], 0.0);
        for _ in 0..cg::ITERATIONS {
            with_rayon::solve(&a, &x, cg::STEPS, &mut room);
            let (z, norm) = (&room[0], math::dot(&room[0], &room[0]).sqrt());
            zeta = 20.0 + 1.0 / math::dot(&x, z);
            x.iter_mut().zip(z).for_each(|(x, z)| *x = z / norm);
        }
        verify(zeta, CG_ZETA);
    })
}

const EP_PAIRS: usize = 1 << 28;

fn verify_ep(sums: [f64; 2], counts: [u64; 10]) {
    verify(sums[0], -4.295_875_165_629_892e3);
    verify(sums[1], -1.580_732_573_678_431e4);
    assert_eq!(counts.iter().sum::<u64>(), 210_832_767);
}

fn our_ep() -> Runner {
    let seeds = ep::seeds(EP_PAIRS);
    Runner::plain(move || {
        let (mut sums, mut counts) = ([0.0; 2], [0; 10]);
        ep::par_deviates(&seeds, &mut sums, &mut counts).unwrap();
        verify_ep(sums, counts);
    })
}

/// The same kernel, batched and vectorised, at our SIMD level.
fn rayon_ep() -> Runner {
    const SEEDS_PER_TASK: usize = 64;
    let seeds = ep::seeds(EP_PAIRS);
    let task = |seeds: &[u64]| {
        let mut sums = [0.0; 2];
        let mut counts = [0; 10];
        dispatch!(Level::new(), _ => ep::deviates(seeds, &mut sums, &mut counts));
        (sums, counts)
    };
    Runner::in_rayon(move || {
        let add = |a: ([f64; 2], [u64; 10]), b: ([f64; 2], [u64; 10])| {
            ([0, 1].map(|at| a.0[at] + b.0[at]), std::array::from_fn(|at| a.1[at] + b.1[at]))
        };
        let (sums, counts) =
            seeds.par_chunks(SEEDS_PER_TASK).map(task).reduce(Default::default, add);
        verify_ep(sums, counts);
    })
}
