use tilewright_runtime::{Graph, Program, Result, Tensor};

use super::place::regular;
use super::spread;
use crate::codelets::scan::{ScanBlocks, ScanRows, SumBefores, SumBlocks};
use crate::ensure;
use crate::number::Number;
use crate::tuning::{MANY_ROWS, MOST_SCANNED_COLUMNS, SCAN_BLOCK};

/// The prefix sums along `dim`, each with its own element: NumPy's `cumsum`.
///
/// The order of the additions depends on the length alone. Halves are summed in `f32`, and integers wrap.
#[track_caller]
pub fn scan<T: Number>(
    graph: &mut Graph,
    program: &mut Program,
    x: &Tensor<T>,
    dim: usize,
) -> Result<Tensor<T>> {
    ensure!(dim < x.rank(), "scan: shape {:?} has no dimension {dim}", x.shape());
    let (result, len) = (graph.temporary("scan", x.shape())?, x.dim(dim)?);
    if x.is_empty() {
        return Ok(result);
    }
    // Lines that lie side by side are summed as they lie, unless that would leave too few tasks.
    let inner: usize = x.shape()[dim + 1..].iter().product();
    let is_in_place = inner <= MOST_SCANNED_COLUMNS || x.len() / len / inner >= MANY_ROWS / 2;
    let width = if is_in_place { inner } else { 1 };
    let mut order = Vec::from_iter(0..x.rank());
    if !is_in_place {
        order[dim..].rotate_left(1);
    }
    let (rows, blocks, piece) =
        (x.len() / len / width, len.div_ceil(SCAN_BLOCK), SCAN_BLOCK * width);
    let as_rows = |view: &Tensor<T>| view.permute(&order)?.reshape([rows, len * width]);
    let (x, out) = (as_rows(&regular(graph, program, x)?)?, as_rows(&result)?);
    if blocks <= 4 || rows >= MANY_ROWS / 2 {
        spread(graph, program, "scan", ScanRows { width, x: x.rows(), out: out.rows() })?;
        return Ok(result);
    }
    let (sums, befores) = (
        graph.temporary("scan sums", [rows, blocks * width])?,
        graph.temporary("scan befores", [rows, blocks * width])?,
    );
    let (first, last) = (graph.compute_set("scan sums"), graph.compute_set("scan"));
    for row in 0..rows {
        let (x, befores, out) = (x.index(row)?, befores.index(row)?, out.index(row)?);
        graph.spread_in_pieces(first, piece, SumBlocks { x: x.clone(), sums: sums.index(row)? })?;
        graph.spread_in_pieces(last, piece, ScanBlocks { width, x, befores, out })?;
    }
    program.push(Program::execute(first));
    spread(
        graph,
        program,
        "scan befores",
        SumBefores { width, sums: sums.rows(), befores: befores.rows() },
    )?;
    program.push(Program::execute(last));
    Ok(result)
}
