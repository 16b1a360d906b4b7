//! Gathers along rows, and the gradient that scatters back.

use tilewright_macros::vertex;
use tilewright_runtime::simd::Simd;
use tilewright_runtime::{Element, InOut, Input, Integer, Output, Rows, Scratch, State, f16};

use crate::OutOfRange;
use crate::number::{Number, Wide};
use crate::out_of_range::BadIndex;

/// `result_[r][j] = data_[r][idx_[r][j]]`. The last entry of `dst_shape_` is the length of the
/// result's rows.
///
/// # Errors
///
/// If an index is out of range, or a row disagrees with the shape.
#[vertex(split(data_, idx_, result_), instances(<f32, i32>, <f32, i16>, <f16, i32>, <f16, i16>))]
pub fn fast_gather_vertex<T: Element, I: Integer>(
    data_: Input<Rows<T>>,
    idx_: Input<Rows<I>>,
    result_: Output<Rows<T>>,
    dst_shape_: State<[i32]>,
) -> Result<(), String> {
    let picks = row_length("dst_shape_", dst_shape_)?;
    for ((data, index), out) in data_.iter().zip(idx_).zip(result_) {
        check_row("idx_", index, "dst_shape_", picks)?;
        check_row("result_", out, "dst_shape_", picks)?;
        gather_row(data, index, out, OutOfRange::Error)?;
    }
    Ok(())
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
    let (picks, width) = (
        row_length("grad_out_shape_", grad_out_shape_)?,
        row_length("grad_in_shape_", grad_in_shape_)?,
    );
    for ((grad, index), sums) in grad_out_.iter().zip(idx_).zip(grad_in_) {
        check_row("grad_out_", grad, "grad_out_shape_", picks)?;
        check_row("idx_", index, "grad_out_shape_", picks)?;
        check_row("grad_in_", sums, "grad_in_shape_", width)?;
        scatter_row(simd, scratch, grad, index, sums, OutOfRange::Error)?;
    }
    Ok(())
}

#[vertex(split(data, index, out))]
pub(crate) fn gather_rows<T: Element, I: Integer>(
    data: Input<Rows<T>>,
    index: Input<Rows<I>>,
    out: Output<Rows<T>>,
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    for ((data, index), out) in data.iter().zip(index).zip(out) {
        gather_row(data, index, out, policy)?;
    }
    Ok(())
}

/// One row, cut along its picks so that several threads can share it.
#[vertex(split(index, out))]
pub(crate) fn gather_long_row<T: Element, I: Integer>(
    data: Input<[T]>,
    index: Input<[I]>,
    out: Output<[T]>,
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    gather_row(data, index, out, policy)
}

#[vertex(split(grad, index, sums))]
pub(crate) fn gather_rows_grad<T: Number, I: Integer>(
    simd: impl Simd,
    scratch: Scratch,
    grad: Input<Rows<T>>,
    index: Input<Rows<I>>,
    sums: InOut<Rows<T>>,
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    for ((grad, index), sums) in grad.iter().zip(index).zip(sums) {
        scatter_row(simd, scratch, grad, index, sums, policy)?;
    }
    Ok(())
}

#[inline(always)]
fn row_length(name: &str, shape: &[i32]) -> Result<usize, String> {
    let last = shape.last().and_then(|&last| usize::try_from(last).ok());
    last.ok_or_else(|| {
        format!("`{name}` is {shape:?}, but its last entry must be the length of a row")
    })
}

#[inline(always)]
fn check_row<T>(field: &str, row: &[T], shape: &str, length: usize) -> Result<(), String> {
    if row.len() == length {
        return Ok(());
    }
    Err(format!("a row of `{field}` has {} elements, but `{shape}` says {length}", row.len()))
}

#[inline(always)]
fn gather_row<T: Element, I: Integer>(
    data: &[T],
    index: &[I],
    out: &mut [T],
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    for (out, &index) in out.iter_mut().zip(index) {
        *out = policy.start(index, data.len(), 1)?.map_or(T::zeroed(), |at| data[at]);
    }
    Ok(())
}

#[inline(always)]
fn scatter_row<T: Number, I: Integer>(
    simd: impl Simd,
    scratch: Scratch<'_>,
    grad: &[T],
    index: &[I],
    sums: &mut [T],
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    if let Some(sums) = T::as_wide_mut(sums) {
        return add_at(T::widened(simd, grad, &mut []), index, sums, policy);
    }
    let (wide_sums, wide_grad) = scratch.pair(sums.len(), grad.len());
    T::widen(simd, sums, wide_sums);
    add_at(T::widened(simd, grad, wide_grad), index, wide_sums, policy)?;
    T::narrow(simd, wide_sums, sums);
    Ok(())
}

#[inline(always)]
fn add_at<W: Wide, I: Integer>(
    grad: &[W],
    index: &[I],
    sums: &mut [W],
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    for (&grad, &index) in grad.iter().zip(index) {
        if let Some(at) = policy.start(index, sums.len(), 1)? {
            sums[at] = sums[at].add(grad);
        }
    }
    Ok(())
}
