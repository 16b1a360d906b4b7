//! The same solver under rayon, fused by hand and at the same SIMD level. Its sums vary from run to run.

use rayon::prelude::*;
use tilewright::math;
use tilewright::simd::fearless_simd::{Level, dispatch};

use super::matrix::{Csr, row_times};

/// Leaves in `x` the result of some steps towards `a x = b`. The other three are work space.
pub fn solve(a: &Csr, b: &[f64], steps: usize, [x, r, p, q]: &mut [Vec<f64>; 4]) {
    let (level, chunk) =
        (Level::new(), (b.len() / 4 / rayon::current_num_threads()).clamp(1, 2048));
    let vectors = (
        x.par_chunks_mut(chunk),
        r.par_chunks_mut(chunk),
        p.par_chunks_mut(chunk),
        b.par_chunks(chunk),
    );
    let mut rr: f64 = vectors
        .into_par_iter()
        .map(|(x, r, p, b)| {
            x.fill(0.0);
            r.copy_from_slice(b);
            p.copy_from_slice(b);
            dispatch!(level, _ => math::dot(b, b))
        })
        .sum();
    for _ in 0..steps {
        let pq: f64 = q
            .par_chunks_mut(chunk)
            .enumerate()
            .map(|(at, q)| {
                dispatch!(level, _ => {
                    for (q, ends) in q.iter_mut().zip(a.offsets[at * chunk..].windows(2)) {
                        let row = ends[0] as usize..ends[1] as usize;
                        *q = row_times(&a.columns[row.clone()], &a.values[row], p);
                    }
                    math::dot(&p[at * chunk..][..q.len()], q)
                })
            })
            .sum();
        let alpha = rr / pq;
        let next: f64 = r
            .par_chunks_mut(chunk)
            .zip(q.par_chunks(chunk))
            .map(|(r, q)| {
                dispatch!(level, _ => {
                    r.iter_mut().zip(q).for_each(|(r, q)| *r -= alpha * q);
                    math::dot(r, r)
                })
            })
            .sum();
        let beta = next / std::mem::replace(&mut rr, next);
        let vectors = (p.par_chunks_mut(chunk), x.par_chunks_mut(chunk), r.par_chunks(chunk));
        vectors.into_par_iter().for_each(|(p, x, r)| dispatch!(level, _ => {
            p.iter_mut().zip(x).zip(r).for_each(|((p, x), r)| (*x, *p) = (*x + alpha * *p, r + beta * *p));
        }));
    }
}
