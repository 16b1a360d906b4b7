//! Sums and extremes over one dimension. The reduction is state, so one instance serves all.

use tilewright_macros::vertex;
use tilewright_math::math::__private::{LANES, deal, halved};
use tilewright_math::simd::Simd;
use tilewright_runtime::{Input, Output, Piece, Rows, Scratch};

use super::CHUNK;
use crate::number::{Arithmetic, ComputeType, Number};
use crate::tuning::{FEW_BLOCKS, ROW_BLOCK};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reduction {
    Sum,
    Max,
    Min,
}

impl Reduction {
    #[inline(always)]
    pub fn start<W: ComputeType>(self) -> W {
        match self {
            Self::Sum => W::NOTHING,
            Self::Max => W::LOWEST,
            Self::Min => W::HIGHEST,
        }
    }

    /// Folds each value into the result at the same position.
    #[inline(always)]
    pub fn fold<W: ComputeType>(self, results: &mut [W], values: &[W]) {
        let pairs = results.iter_mut().zip(values);
        match self {
            Self::Sum => pairs.for_each(|(result, &value)| *result = result.plus(value)),
            Self::Max => pairs.for_each(|(result, &value)| *result = result.greater(value)),
            Self::Min => pairs.for_each(|(result, &value)| *result = result.lesser(value)),
        }
    }

    #[inline(always)]
    pub fn of_two<W: ComputeType>(self, a: W, b: W) -> W {
        match self {
            Self::Sum => a.plus(b),
            Self::Max => a.greater(b),
            Self::Min => a.lesser(b),
        }
    }
}

/// One result for each row, in lanes. If `is_blocked`, a long row is reduced in blocks first.
#[vertex(split(x, out))]
pub(crate) fn reduce_rows<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    x: Input<Rows<T>>,
    out: Output<[T::Wide]>,
    reduction: Reduction,
    is_blocked: bool,
) {
    for (row, out) in x.iter().zip(out) {
        let is_long = |len: usize| is_blocked && len > FEW_BLOCKS * ROW_BLOCK;
        let (wide, mut partials) = scratch.pair::<T::Wide, T::Wide>(
            CHUNK,
            if is_long(row.len()) { row.len() / ROW_BLOCK + 1 } else { 0 },
        );
        if partials.is_empty() {
            *out = of_row(simd, reduction, row, wide);
            continue;
        }
        for (at, partial) in partials.iter_mut().enumerate() {
            *partial = of_row(simd, reduction, block(row, at), wide);
        }
        while is_long(partials.len()) {
            let count = partials.len() / ROW_BLOCK + 1;
            (0..count)
                .for_each(|at| partials[at] = of_row(simd, reduction, block(partials, at), wide));
            partials = &mut partials[..count];
        }
        *out = of_row(simd, reduction, partials, wide);
    }
}

/// The last block is what is left over, which may be nothing.
#[inline(always)]
fn block<T>(row: &[T], at: usize) -> &[T] {
    &row[at * ROW_BLOCK..row.len().min((at + 1) * ROW_BLOCK)]
}

/// One result for each piece, in lanes.
#[vertex(split(x), reduce(out = concat))]
pub(crate) fn reduce_pieces<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    x: Input<[T]>,
    out: Output<[T::Wide]>,
    reduction: Reduction,
) {
    out[0] = of_row(simd, reduction, x, scratch.get(CHUNK));
}

#[inline(always)]
fn of_row<T: Number>(
    simd: impl Simd,
    reduction: Reduction,
    row: &[T],
    wide: &mut [T::Wide],
) -> T::Wide {
    match reduction {
        _ if row.len() < LANES => in_order(simd, reduction, row, wide),
        // Integers may be taken in any order, so their plain loop vectorises.
        Reduction::Sum if T::Wide::IS_INTEGER => in_order(simd, Reduction::Sum, row, wide),
        Reduction::Max if T::Wide::IS_INTEGER => in_order(simd, Reduction::Max, row, wide),
        Reduction::Min if T::Wide::IS_INTEGER => in_order(simd, Reduction::Min, row, wide),
        Reduction::Sum => in_lanes(simd, Reduction::Sum, row, wide),
        Reduction::Max => in_lanes(simd, Reduction::Max, row, wide),
        Reduction::Min => in_lanes(simd, Reduction::Min, row, wide),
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

/// What is left over from the lanes is reduced apart and joins them last, unlike in `math::sum`.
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
        let values = T::widened(simd, chunk, wide);
        deal(&mut lanes, (values, values), &|lane, value, _| reduction.of_two(lane, value));
    }
    // Seen through, the halving would decide how the loop above is vectorised, and badly.
    let [result] = halved(std::hint::black_box(lanes), &|a, b| reduction.of_two(a, b));
    reduction.of_two(result, in_order(simd, reduction, tail, wide))
}

/// `x` is `[outer, len, width]` and `out` is `[outer, width]`. The first `dealt` values of each result go
/// to lanes, as those of a row do, and the rest are taken in index order.
#[vertex(split(out))]
#[expect(clippy::too_many_arguments, reason = "they are the vertex's fields")]
pub(crate) fn reduce_columns<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    piece: Piece,
    x: Input<Rows<T>>,
    out: Output<[T::Wide]>,
    shape: [usize; 2],
    dealt: usize,
    reduction: Reduction,
) {
    let [len, width] = shape;
    let (wide, lanes) =
        scratch.pair::<T::Wide, T::Wide>(CHUNK, if dealt > 0 { LANES * CHUNK } else { 0 });
    let mut done = 0;
    while done < out.len() {
        let (outer, column) = ((piece.start() + done) / width, (piece.start() + done) % width);
        let count = CHUNK.min(width - column).min(out.len() - done);
        let (results, values) =
            (&mut out[done..][..count], |row: usize| &x[outer * len + row][column..][..count]);
        results.fill(reduction.start());
        for row in dealt..len {
            reduction.fold(results, T::widened(simd, values(row), wide));
        }
        if dealt > 0 {
            let lanes = &mut lanes[..LANES * count];
            lanes.fill(reduction.start());
            // Whole rows that lie end to end are dealt to the lanes as they come.
            let flat = x.as_flat().filter(|_| count == width && lanes.len() <= CHUNK);
            for values in flat
                .into_iter()
                .flat_map(|flat| flat[outer * len * width..][..dealt * width].chunks(LANES * width))
            {
                reduction.fold(lanes, T::widened(simd, values, wide));
            }
            for row in 0..if flat.is_some() { 0 } else { dealt } {
                reduction.fold(
                    &mut lanes[row % LANES * count..][..count],
                    T::widened(simd, values(row), wide),
                );
            }
            for half in [16, 8, 4, 2, 1] {
                let (low, high) = lanes.split_at_mut(half * count);
                reduction.fold(low, high);
            }
            reduction.fold(&mut lanes[..count], results);
            results.copy_from_slice(&lanes[..count]);
        }
        done += count;
    }
}
