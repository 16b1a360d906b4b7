//! The example's solver, against one that is fused by hand.

#[path = "../../../examples/conjugate_gradient/matrix.rs"]
mod matrix;
#[path = "../../../examples/conjugate_gradient/solver.rs"]
mod solver;

use std::ops::Range;

use matrix::{Csr, row_times};
use tilewright::math;
use tilewright::prelude::*;
use tilewright::simd::fearless_simd::{Level, dispatch};
use tilewright_mpi::mpi::{collective::SystemOperation, topology::SimpleCommunicator, traits::*};

use crate::{exchange_halos, race, share};

const SIDE: usize = 1000;
const STEPS: usize = 50;
/// A dot product follows each chunk while that is in the cache.
const CHUNK: usize = 2048;

struct ByHand<'a> {
    world: &'a SimpleCommunicator,
    a: &'a Csr,
    b: &'a [f64],
    own: Range<usize>,
    /// How much of `p` it gets from each neighbour.
    halo: usize,
    /// `p` is as long as `b`, with a halo more at each end.
    x_r_q_p: [Vec<f64>; 4],
}

impl<'a> ByHand<'a> {
    fn new(world: &'a SimpleCommunicator, a: &'a Csr, b: &'a [f64], halo: usize) -> Self {
        let own = share(b.len(), world.rank(), world.size());
        let lens = [own.len(), own.len(), own.len(), b.len() + 2 * halo];
        Self { world, a, b, own, halo, x_r_q_p: lens.map(|len| vec![0.0; len]) }
    }

    #[inline(always)]
    fn solve(&mut self) {
        let Self {
            world,
            a,
            b,
            ref own,
            halo,
            x_r_q_p: [ref mut x, ref mut r, ref mut q, ref mut p],
        } = *self;
        let total = |part: f64| {
            let mut total = 0.0;
            world.all_reduce_into(&part, &mut total, SystemOperation::sum());
            total
        };
        x.fill(0.0);
        r.copy_from_slice(&b[own.clone()]);
        p[halo..][own.clone()].copy_from_slice(r);
        let mut rr = total(math::dot(r, r));
        for _ in 0..STEPS {
            exchange_halos(world, &mut p[own.start..own.end + 2 * halo], halo);
            let (p, mut pq, mut next) = (&mut p[halo..], 0.0, 0.0);
            for (start, q) in own.clone().step_by(CHUNK).zip(q.chunks_mut(CHUNK)) {
                for (q, ends) in q.iter_mut().zip(a.offsets[start..].windows(2)) {
                    let row = ends[0] as usize..ends[1] as usize;
                    *q = row_times(&a.columns[row.clone()], &a.values[row], p);
                }
                pq += math::dot(&p[start..][..q.len()], q);
            }
            let alpha = rr / total(pq);
            for (r, q) in r.chunks_mut(CHUNK).zip(q.chunks(CHUNK)) {
                r.iter_mut().zip(q).for_each(|(r, q)| *r -= alpha * q);
                next += math::dot(r, r);
            }
            let next = total(next);
            let beta = next / std::mem::replace(&mut rr, next);
            for ((p, x), r) in p[own.clone()].iter_mut().zip(&mut *x).zip(&*r) {
                (*x, *p) = (*x + alpha * *p, r + beta * *p);
            }
        }
    }
}

pub fn speed(world: &SimpleCommunicator, options: Options) -> Result<()> {
    let (a, values) =
        (Csr::poisson(SIDE), Vec::from_iter((0..SIDE * SIDE).map(|at| (at % 7) as f64)));
    let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
    let b = graph.constant("b", [values.len()], &values)?;
    let x = solver::solve(&mut graph, &mut program, &a, &b, STEPS)?;
    graph.keep(&x)?;
    let mut engine = Engine::compile_with(&graph, &program, options)?;

    // On two ranks, a halo of half is the whole of `p`.
    let [mut banded, mut whole] = [SIDE, SIDE * SIDE / world.size() as usize]
        .map(|halo| ByHand::new(world, &a, &values, halo));
    race(
        world,
        "conjugate gradient, a million unknowns, 50 steps",
        &mut [
            ("ours", &mut || engine.run().unwrap()),
            (
                "sending only the entries that are read",
                &mut || dispatch!(Level::new(), _ => banded.solve()),
            ),
            ("sending all of p", &mut || dispatch!(Level::new(), _ => whole.solve())),
        ],
    );
    let x = engine.read(&x)?;
    for peer in [banded, whole] {
        let mut pairs = x[peer.own].iter().zip(&peer.x_r_q_p[0]);
        assert!(
            pairs.all(|(ours, theirs)| (ours - theirs).abs() <= 1e-6 * theirs.abs()),
            "the result is wrong"
        );
    }
    Ok(())
}
