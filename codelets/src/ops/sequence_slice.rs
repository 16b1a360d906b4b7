use tilewright_runtime::{Element, Graph, Integer, Program, Result, Tensor};

use super::place::deal;
use super::spread;
use crate::codelets::sequence_slice::{CopyRuns, PadRuns, PlanRuns, Run};
use crate::ensure;

/// For each `k`, copies `lengths[k]` outer rows from `src_offsets[k]` in `src` to `dst_offsets[k]`
/// in `dst`.
///
/// A length of zero is skipped, whatever its offsets. Where destinations overlap, the later entry
/// wins. With `zero_unused`, rows of `dst` that nothing wrote become zero. A run past either end
/// fails the run and leaves `dst` unchanged.
#[track_caller]
#[expect(clippy::too_many_arguments, reason = "they are PopLibs' operands, in its order")]
pub fn sequence_slice<T: Element, I: Integer>(
    graph: &mut Graph,
    program: &mut Program,
    src: &Tensor<T>,
    dst: &Tensor<T>,
    lengths: &Tensor<I>,
    src_offsets: &Tensor<I>,
    dst_offsets: &Tensor<I>,
    zero_unused: bool,
) -> Result<()> {
    let op = "sequence_slice";
    ensure!(
        src.rank() > 0 && src.shape().get(1..) == dst.shape().get(1..),
        "{op}: the source and the destination need rows of one shape, but have shapes {:?} and {:?}",
        src.shape(),
        dst.shape()
    );
    let shapes = [lengths, src_offsets, dst_offsets].map(Tensor::shape);
    ensure!(
        shapes == [lengths.shape(); 3],
        "{op}: the lengths and both offsets need one shape, but have {:?}, {:?} and {:?}",
        shapes[0],
        shapes[1],
        shapes[2]
    );
    let runs = graph.temporary(format!("{op} runs"), [lengths.len()])?;
    let plan = PlanRuns {
        lengths: lengths.clone(),
        src_offsets: src_offsets.clone(),
        dst_offsets: dst_offsets.clone(),
        runs: runs.clone(),
        src_rows: src.dim(0)?,
        dst_rows: dst.dim(0)?,
    };
    deal(graph, program, &format!("{op} offsets"), [plan])?;
    program.push(Program::sync_for(op));
    copy_runs(graph, program, op, src, runs, dst, zero_unused)
}

/// Carries out planned runs between the outer rows of `src` and `dst`.
#[track_caller]
pub(super) fn copy_runs<T: Element>(
    graph: &mut Graph,
    program: &mut Program,
    op: &str,
    src: &Tensor<T>,
    runs: Tensor<Run>,
    dst: &Tensor<T>,
    zero_unused: bool,
) -> Result<()> {
    let (src, dst, width) = (src.clone(), dst.clone(), dst.shape()[1..].iter().product());
    match zero_unused {
        _ if dst.is_empty() => Ok(()),
        true => spread(graph, program, op, PadRuns { src, runs, dst, width }),
        false => spread(graph, program, op, CopyRuns { src, runs, dst, width }),
    }
}
