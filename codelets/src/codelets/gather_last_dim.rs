//! Gathers along rows, and the gradient that scatters back.

use std::ops::Range;

use tilewright_macros::vertex;
use tilewright_math::simd::{self, Simd};
use tilewright_runtime::{Element, InOut, Input, Integer, Output, Rows, Scratch, State, f16};

use crate::OutOfRange;
use crate::number::{Arithmetic, Number};
use crate::out_of_range::BadIndex;

/// `result_[r][j] = data_[r][idx_[r][j]]`. The last entry of `dst_shape_` is the length of the
/// result's rows.
///
/// # Errors
///
/// If an index is out of range, or a row disagrees with the shape.
#[vertex(split(data_, idx_, result_), instances(<f32, i32>, <f32, i16>, <f16, i32>, <f16, i16>))]
pub fn fast_gather_vertex<T: Element, I: Integer>(
    simd: impl Simd,
    data_: Input<Rows<T>>,
    idx_: Input<Rows<I>>,
    result_: Output<Rows<T>>,
    dst_shape_: State<[i32]>,
) -> Result<(), String> {
    check_rows("idx_", idx_, "dst_shape_", dst_shape_)?;
    check_rows("result_", result_, "dst_shape_", dst_shape_)?;
    Ok(by_batches(
        data_,
        idx_,
        result_,
        #[inline(always)]
        |batch| gather(simd, batch, OutOfRange::Error),
    )?)
}

/// `grad_in_[r][idx_[r][j]] += grad_out_[r][j]`. The last entry of each shape is the length of
/// that field's rows. Halves are summed in `f32` and rounded once.
///
/// # Errors
///
/// If an index is out of range, or a row disagrees with its shape.
#[vertex(split(grad_out_, idx_, grad_in_), instances(<f32, i32>, <f32, i16>, <f16, i32>, <f16, i16>))]
pub fn fast_gather_grad_vertex<T: Number, I: Integer>(
    simd: impl Simd,
    scratch: Scratch,
    grad_out_: Input<Rows<T>>,
    idx_: Input<Rows<I>>,
    grad_in_: InOut<Rows<T>>,
    grad_out_shape_: State<[i32]>,
    grad_in_shape_: State<[i32]>,
) -> Result<(), String> {
    check_rows("grad_out_", grad_out_, "grad_out_shape_", grad_out_shape_)?;
    check_rows("idx_", idx_, "grad_out_shape_", grad_out_shape_)?;
    check_rows("grad_in_", grad_in_, "grad_in_shape_", grad_in_shape_)?;
    Ok(by_batches(
        grad_out_,
        idx_,
        grad_in_,
        #[inline(always)]
        |batch| scatter(simd, scratch, batch, false, OutOfRange::Error),
    )?)
}

#[vertex(split(data, index, out))]
pub(crate) fn gather_rows<T: Element, I: Integer>(
    simd: impl Simd,
    data: Input<Rows<T>>,
    index: Input<Rows<I>>,
    out: Output<Rows<T>>,
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    by_batches(
        data,
        index,
        out,
        #[inline(always)]
        |batch| gather(simd, batch, policy),
    )
}

/// One row, cut along its picks so that several threads can share it.
#[vertex(split(index, out))]
pub(crate) fn gather_long_row<T: Element, I: Integer>(
    simd: impl Simd,
    data: Input<[T]>,
    index: Input<[I]>,
    out: Output<[T]>,
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    gather(simd, Batch { rows: 1, input: data, index, output: out }, policy)
}

/// Starts from zeros, which spares filling the result first and converting those zeros.
#[vertex(split(grad, index, sums))]
pub(crate) fn gather_rows_grad<T: Number, I: Integer>(
    simd: impl Simd,
    scratch: Scratch,
    grad: Input<Rows<T>>,
    index: Input<Rows<I>>,
    sums: Output<Rows<T>>,
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    by_batches(
        grad,
        index,
        sums,
        #[inline(always)]
        |batch| scatter(simd, scratch, batch, true, policy),
    )
}

#[inline]
fn check_rows<T>(
    field: &str,
    rows: &Rows<T>,
    shape_name: &str,
    shape: &[i32],
) -> Result<(), String> {
    let length = shape.last().and_then(|&last| usize::try_from(last).ok());
    let to_check = if rows.as_flat().is_some() { rows.len().min(1) } else { rows.len() };
    for len in (0..to_check).map(|row| rows[row].len()) {
        if Some(len) != length {
            return Err(wrong_length(field, len, shape_name, shape));
        }
    }
    Ok(())
}

#[cold]
fn wrong_length(field: &str, len: usize, shape_name: &str, shape: &[i32]) -> String {
    format!("a row of `{field}` has {len} elements, but `{shape_name}` is {shape:?}")
}

/// Indices that are checked together, and so should stay in the first-level cache.
const BATCH: usize = 1024;

/// One row of each field, or several end to end with under `2 * BATCH` picks in all.
struct Batch<'a, T, I> {
    rows: usize,
    input: &'a [T],
    index: &'a [I],
    output: &'a mut [T],
}

/// Takes short rows many at a time where they lie end to end, so that a row costs almost nothing.
#[inline(always)]
fn by_batches<T, I>(
    input: &Rows<T>,
    index: &Rows<I>,
    output: &mut Rows<T>,
    mut run: impl FnMut(Batch<'_, T, I>) -> Result<(), BadIndex>,
) -> Result<(), BadIndex> {
    let count = index.len();
    let are_flat = lie_end_to_end(input, index, output);
    let mut first = 0;
    while first < count {
        let batch = if are_flat {
            flat_batch(first, input, index, output)
        } else {
            Batch {
                rows: 1,
                input: &input[first],
                index: &index[first],
                output: &mut output[first],
            }
        };
        first += batch.rows;
        run(batch)?;
    }
    Ok(())
}

#[inline]
fn lie_end_to_end<T, I>(input: &Rows<T>, index: &Rows<I>, output: &Rows<T>) -> bool {
    input.as_flat().is_some() && index.as_flat().is_some() && output.as_flat().is_some()
}

/// The batch that starts at row `first`, of fields that [`lie_end_to_end`].
#[inline]
fn flat_batch<'a, T, I>(
    first: usize,
    input: &'a Rows<T>,
    index: &'a Rows<I>,
    output: &'a mut Rows<T>,
) -> Batch<'a, T, I> {
    let left = index.len() - first;
    let input_len = input[first].len();
    let picks = index[first].len();
    let output_len = output[first].len();
    let (Some(input), Some(index), Some(output)) =
        (input.as_flat(), index.as_flat(), output.as_flat_mut())
    else {
        unreachable!("the rows lie end to end");
    };
    let rows = (BATCH >> input_len.max(output_len).max(1).ilog2()).clamp(1, left);
    let part = |len: usize| first * len..(first + rows) * len;
    Batch {
        rows,
        input: &input[part(input_len)],
        index: &index[part(picks)],
        output: &mut output[part(output_len)],
    }
}

#[inline(always)]
fn gather<T: Element, I: Integer>(
    simd: impl Simd,
    Batch { rows, input, index, output }: Batch<'_, T, I>,
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    for part in parts(index.len(), 8 * BATCH) {
        let (index, output) = (&index[part.clone()], &mut output[part]);
        if !simd::gather(simd, rows, input, index, output) {
            gather_slowly(rows, input, index, output, policy)?;
        }
    }
    Ok(())
}

#[inline(always)]
fn scatter<T: Number, I: Integer>(
    simd: impl Simd,
    scratch: Scratch<'_>,
    Batch { rows, input, index, output }: Batch<'_, T, I>,
    from_zeros: bool,
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    if T::IS_HALF {
        let (sums, buffer) = scratch.pair(output.len(), input.len().min(2 * BATCH));
        if from_zeros {
            sums.fill(Element::zeroed());
        } else {
            T::widen_slice(simd, output, sums);
        }
        add_at::<T, I>(simd, rows, input, buffer, index, sums, policy)?;
        T::narrow_slice(simd, sums, output);
    } else if let Some(sums) = T::as_wide_mut(output) {
        if from_zeros {
            sums.fill(Element::zeroed());
        }
        add_at::<T, I>(simd, rows, input, &mut [], index, sums, policy)?;
    }
    Ok(())
}

#[inline(always)]
fn add_at<T: Number, I: Integer>(
    simd: impl Simd,
    rows: usize,
    grad: &[T],
    buffer: &mut [T::Wide],
    index: &[I],
    sums: &mut [T::Wide],
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    for part in parts(index.len(), 2 * BATCH) {
        let (index, grad) = (&index[part.clone()], T::widened(simd, &grad[part], buffer));
        if !simd::scatter(simd, rows, sums, index, grad, Arithmetic::plus) {
            add_slowly(rows, grad, index, sums, policy)?;
        }
    }
    Ok(())
}

/// Only a single row is ever long enough to have several.
#[inline(always)]
fn parts(picks: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    (0..picks.div_ceil(most)).map(move |part| part * most..picks.min((part + 1) * most))
}

/// For when some index is out of range. It is scalar work, so all the levels share one copy.
fn gather_slowly<T: Element, I: Integer>(
    rows: usize,
    input: &[T],
    index: &[I],
    output: &mut [T],
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    resolve(rows, input.len(), index, policy, &mut |pick, place| {
        output[pick] = place.map_or(T::zeroed(), |place| input[place]);
    })
}

/// As [`gather_slowly`].
fn add_slowly<W: Arithmetic, I: Integer>(
    rows: usize,
    grad: &[W],
    index: &[I],
    sums: &mut [W],
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    resolve(rows, sums.len(), index, policy, &mut |pick, place| {
        if let Some(place) = place {
            sums[place] = sums[place].plus(grad[pick]);
        }
    })
}

/// Visits each pick with its place in the table, if it has one.
#[inline]
fn resolve<I: Integer>(
    rows: usize,
    table: usize,
    index: &[I],
    policy: OutOfRange,
    visit: &mut impl FnMut(usize, Option<usize>),
) -> Result<(), BadIndex> {
    let (width, picks) = (table / rows, index.len() / rows);
    for (row, index) in index.chunks(picks).enumerate() {
        for (pick, &index) in index.iter().enumerate() {
            visit(row * picks + pick, policy.start(index, width, 1)?.map(|at| row * width + at));
        }
    }
    Ok(())
}
