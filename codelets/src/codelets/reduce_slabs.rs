//! Sums and extremes in index order where rows of results are too short for a vector.

use tilewright_macros::vertex;
use tilewright_math::simd::{Float, Simd, SimdBase};
use tilewright_runtime::{Input, Output, Rows};

use super::reduce::Reduction;
use crate::number::ComputeType;

/// One slab's chain of additions would wait for itself, so this many are taken together.
const TOGETHER: usize = 8;

/// Each row of `x` is `[len, width]`, and each of `out` its `width` results, in index order.
#[vertex(split(x, out))]
pub(crate) fn reduce_slabs<W: ComputeType>(
    x: Input<Rows<W>>,
    out: Output<Rows<W>>,
    reduction: Reduction,
) {
    match reduction {
        Reduction::Sum => by_shape(Reduction::Sum, x, out),
        Reduction::Max => by_shape(Reduction::Max, x, out),
        Reduction::Min => by_shape(Reduction::Min, x, out),
    }
}

/// Only loops with a constant stride vectorise.
#[inline(always)]
fn by_shape<W: ComputeType>(reduction: Reduction, x: &Rows<W>, out: &mut Rows<W>) {
    let (Some(len), Some(width)) = (x.get(0).map(<[W]>::len), out.get(0).map(<[W]>::len)) else {
        return;
    };
    match (width, len, x.as_flat(), out.as_flat_mut()) {
        (1, 2, Some(x), Some(out)) => short_rows(reduction, x, 2, out),
        (1, 3, Some(x), Some(out)) => short_rows(reduction, x, 3, out),
        (1, 4, Some(x), Some(out)) => short_rows(reduction, x, 4, out),
        (1, ..=8, Some(x), Some(out)) => short_rows(reduction, x, len, out),
        (1, ..) => side_by_side::<W, 1, 16>(reduction, x, out),
        (2, ..) => side_by_side::<W, 2, 1>(reduction, x, out),
        (3, ..) => side_by_side::<W, 3, 1>(reduction, x, out),
        (4, ..) => side_by_side::<W, 4, 1>(reduction, x, out),
        _ => {
            for (slab, out) in x.iter().zip(out) {
                out.fill(reduction.start());
                slab.chunks_exact(width).for_each(|row| reduction.fold(out, row));
            }
        }
    }
}

#[inline(always)]
fn short_rows<W: ComputeType>(reduction: Reduction, x: &[W], len: usize, out: &mut [W]) {
    for (out, row) in out.iter_mut().zip(x.chunks_exact(len)) {
        *out = row.iter().fold(reduction.start(), |result, &value| reduction.of_two(result, value));
    }
}

/// It takes `RUN` rows of each slab at a time, which lets single columns be transposed in registers.
#[inline(always)]
fn side_by_side<W: ComputeType, const WIDTH: usize, const RUN: usize>(
    reduction: Reduction,
    x: &Rows<W>,
    out: &mut Rows<W>,
) {
    let (count, len) = (x.len(), x[0].len() / WIDTH);
    for first in (0..count).step_by(TOGETHER) {
        let (mut slabs, mut results) =
            ([&[][..]; TOGETHER], [[reduction.start(); WIDTH]; TOGETHER]);
        for (at, slab) in slabs.iter_mut().enumerate() {
            *slab = &x[(first + at).min(count - 1)].as_chunks::<WIDTH>().0[..len];
        }
        for run in 0..len / RUN {
            let mut tile = [[results[0]; RUN]; TOGETHER];
            for (rows, slab) in tile.iter_mut().zip(slabs) {
                *rows = slab.as_chunks::<RUN>().0[run];
            }
            for row in 0..RUN {
                for (results, rows) in results.iter_mut().zip(&tile) {
                    reduction.fold(results, &rows[row]);
                }
            }
        }
        for (at, (mut results, slab)) in (first..count).zip(results.into_iter().zip(slabs)) {
            slab[len / RUN * RUN..].iter().for_each(|row| reduction.fold(&mut results, row));
            out[at].copy_from_slice(&results);
        }
    }
}

/// Sums each row in index order. A vector holds the sums of several rows, whose tiles are transposed in registers.
#[vertex(split(x, out))]
pub(crate) fn sum_in_order<S: Simd, T: Float>(simd: S, x: Input<Rows<T>>, out: Output<[f32]>) {
    const MOST_LANES: usize = 16;
    let (lanes, start) = (S::f32s::LEN, Reduction::Sum.start());
    for (first, out) in (0..).step_by(lanes).zip(out.chunks_mut(lanes)) {
        let (len, mut rows) = (x[first].len(), [&[][..]; MOST_LANES]);
        for (lane, row) in rows[..lanes].iter_mut().enumerate() {
            *row = &x[first + lane.min(out.len() - 1)][..len];
        }
        let mut sums = S::f32s::splat(simd, start);
        for at in (0..len / lanes).map(|tile| tile * lanes) {
            let mut tile = [sums; MOST_LANES];
            for lane in 0..lanes {
                tile[lane] = T::load(simd, &rows[lane][at..at + lanes]);
            }
            for _ in 0..lanes.ilog2() {
                let old = tile;
                for pair in 0..lanes / 2 {
                    (tile[2 * pair], tile[2 * pair + 1]) =
                        old[pair].interleave(old[pair + lanes / 2]);
                }
            }
            tile[..lanes].iter().for_each(|&column| sums += column);
        }
        for ((out, &sum), row) in out.iter_mut().zip(sums.as_slice()).zip(rows) {
            *out =
                row[len / lanes * lanes..].iter().fold(sum, |sum, value| sum + value.widen(simd));
        }
    }
}
