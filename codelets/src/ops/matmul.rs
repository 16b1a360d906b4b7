use tilewright_runtime::simd::Gemm;
use tilewright_runtime::{Error, Graph, Program, Result, RowList, Tensor};

use super::broadcast::{common_shape, stretch_strides};
use super::fill;
use super::place::bands;
use super::spread;
use crate::codelets::matmul::{Matmul, Matrices, Product};
use crate::loop_nest::{LoopNest, Table};
use crate::tuning::{LEAST_BLOCK_ROWS, MOST_BLOCK_ROWS, PRODUCT_BLOCKS};

/// `[.., M, K]` times `[.., K, N]` gives `[.., M, N]`, in `f32` or `f64`. The leading dimensions
/// broadcast.
///
/// Transposed, sliced and broadcast operands are read where they lie. The result does not depend
/// on threads or tiles, but its rounding may differ from one CPU to another.
#[track_caller]
pub fn matmul<T: Gemm>(
    graph: &mut Graph,
    program: &mut Program,
    a: &Tensor<T>,
    b: &Tensor<T>,
) -> Result<Tensor<T>> {
    let (mut batch, [mut m, k, n]) = sizes(a.shape(), b.shape()).ok_or_else(|| {
        Error::invalid(format!(
            "matmul: shapes {:?} and {:?} are not [.., M, K] and [.., K, N] with leading dimensions that broadcast",
            a.shape(),
            b.shape()
        ))
    })?;
    let result = graph.temporary("matmul", [&batch[..], &[m, n]].concat())?;
    if k == 0 || result.is_empty() {
        fill(graph, program, &result, T::zeroed())?;
        return Ok(result);
    }

    // Against a single `b`, a batch is one tall matrix, whose blocks can be larger.
    let (mut a, mut b, rows) = (a.clone(), b.clone(), result.len() / n);
    if b.len() == k * n && a.reshape([rows, k])?.strides().is_some() {
        (a, b, batch, m) = (a.reshape([rows, k])?, b.reshape([k, n])?, Vec::new(), rows);
    }
    let count = m.div_ceil((rows / PRODUCT_BLOCKS).clamp(LEAST_BLOCK_ROWS, MOST_BLOCK_ROWS));
    let blocks: Vec<_> = bands(m, count, if count > 1 { 16 } else { 1 }).collect();
    let (block_rows, matrices) = (blocks[0].len(), rows / m);
    let out: RowList<T> = if m % block_rows == 0 {
        result.reshape([rows / block_rows, block_rows * n])?.rows()
    } else {
        let all = result.reshape([rows, n])?;
        let each = (0..matrices).flat_map(|matrix| blocks.iter().map(move |rows| (matrix, rows)));
        each.map(|(matrix, rows)| all.slice(0, matrix * m + rows.start..matrix * m + rows.end))
            .collect::<Result<_>>()?
    };

    let ((a, in_a), (b, in_b)) = (locate(graph, &a, &batch)?, locate(graph, &b, &batch)?);
    let product = Product { a: in_a, b: in_b, shape: [k, n], blocks: blocks.len(), block_rows };
    spread(graph, program, "matmul", Matmul { a, b, out, product })?;
    Ok(result)
}

/// The batch's shape, and `[M, K, N]`.
fn sizes(a: &[usize], b: &[usize]) -> Option<(Vec<usize>, [usize; 3])> {
    let ((a, &[m, k]), (b, &[inner, n])) = (a.split_last_chunk()?, b.split_last_chunk()?);
    (k == inner).then_some((common_shape(a, b)?, [m, k, n]))
}

fn locate<T: Gemm>(
    graph: &Graph,
    operand: &Tensor<T>,
    batch: &[usize],
) -> Result<(Tensor<T>, Matrices)> {
    let (Table { storage, origin, strides }, rank) = (Table::new(graph, operand)?, batch.len());
    let strides = stretch_strides(operand.shape(), &strides, rank + 2);
    let batch = LoopNest::strided(batch, &strides);
    Ok((storage, Matrices { origin, batch, strides: [strides[rank], strides[rank + 1]] }))
}
