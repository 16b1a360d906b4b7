//! Sums and maxima over one dimension. The reduction is state, so one instance serves both.

use tilewright_macros::vertex;
use tilewright_runtime::simd::Simd;
use tilewright_runtime::{Input, Output, Piece, Rows, Scratch};

use super::CHUNK;
use crate::number::{ComputeType, Number};

/// Running results that a row is dealt to. Being fixed, they round alike at every SIMD level.
const LANES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reduction {
    Sum,
    Max,
}

impl Reduction {
    #[inline(always)]
    fn start<W: ComputeType>(self) -> W {
        if self == Self::Sum { W::zeroed() } else { W::LOWEST }
    }

    /// Folds each value into the result at the same position.
    #[inline(always)]
    fn fold<W: ComputeType>(self, results: &mut [W], values: &[W]) {
        let pairs = results.iter_mut().zip(values);
        match self {
            Self::Sum => pairs.for_each(|(result, &value)| *result = result.add(value)),
            Self::Max => pairs.for_each(|(result, &value)| *result = result.max(value)),
        }
    }

    /// Whether values of type `T` must be taken one at a time, in index order.
    #[inline(always)]
    pub fn is_serial<T: Number>(self) -> bool {
        T::IS_HALF && self == Self::Sum
    }
}

/// One result for each row.
#[vertex(split(x, out))]
pub(crate) fn reduce_rows<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    x: Input<Rows<T>>,
    out: Output<[T]>,
    reduction: Reduction,
) {
    let (wide, results) = scratch.pair::<T::Wide, T::Wide>(CHUNK, CHUNK);
    let mut rows = x.iter();
    for out in out.chunks_mut(CHUNK) {
        let results = &mut results[..out.len()];
        for (result, row) in results.iter_mut().zip(&mut rows) {
            *result = match reduction {
                _ if reduction.is_serial::<T>() || row.len() < LANES => {
                    in_order(simd, reduction, row, wide)
                }
                Reduction::Sum => in_lanes(simd, Reduction::Sum, row, wide),
                Reduction::Max => in_lanes(simd, Reduction::Max, row, wide),
            };
        }
        T::narrow(simd, results, out);
    }
}

#[inline(always)]
fn in_order<T: Number>(
    simd: impl Simd,
    reduction: Reduction,
    row: &[T],
    wide: &mut [T::Wide],
) -> T::Wide {
    let mut result = [reduction.start()];
    for chunk in row.chunks(CHUNK) {
        for &value in T::widened(simd, chunk, wide) {
            reduction.fold(&mut result, &[value]);
        }
    }
    result[0]
}

#[inline(always)]
fn in_lanes<T: Number>(
    simd: impl Simd,
    reduction: Reduction,
    row: &[T],
    wide: &mut [T::Wide],
) -> T::Wide {
    let (whole, tail) = row.split_at(row.len() / LANES * LANES);
    let mut lanes = [reduction.start(); LANES];
    for chunk in whole.chunks(CHUNK) {
        for values in T::widened(simd, chunk, wide).as_chunks::<LANES>().0 {
            reduction.fold(&mut lanes, values);
        }
    }
    for half in [16, 8, 4, 2, 1] {
        let (low, high) = lanes.split_at_mut(half);
        reduction.fold(low, &high[..half]);
    }
    let mut result = [lanes[0]];
    reduction.fold(&mut result, &[in_order(simd, reduction, tail, wide)]);
    result[0]
}

/// `x` is `[outer, len, width]` and `out` is `[outer, width]`. Values are taken in index order.
#[vertex(split(out))]
#[expect(clippy::too_many_arguments, reason = "they are the vertex's fields")]
pub(crate) fn reduce_columns<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    piece: Piece,
    x: Input<Rows<T>>,
    out: Output<[T]>,
    len: usize,
    width: usize,
    reduction: Reduction,
) {
    let (wide, results) = scratch.pair::<T::Wide, T::Wide>(CHUNK, CHUNK);
    let mut done = 0;
    while done < out.len() {
        let (outer, column) = ((piece.start() + done) / width, (piece.start() + done) % width);
        let count = CHUNK.min(width - column).min(out.len() - done);
        let results = &mut results[..count];
        results.fill(reduction.start());
        for row in outer * len..(outer + 1) * len {
            reduction.fold(results, T::widened(simd, &x[row][column..][..count], wide));
        }
        T::narrow(simd, results, &mut out[done..][..count]);
        done += count;
    }
}
