use std::ops::Range;

use tilewright_runtime::{Graph, Program, Result, RowList, Tensor, f16, split_regions};

use super::place::{inverse, memory_order};
use super::spread;
use crate::codelets::{
    ScalarMultiply1D, ScalarMultiply1DInplace, ScalarMultiply2D, ScalarMultiply2DInplace,
};
use crate::ensure;

/// The usual `tolerance` for [`scalar_multiply`].
pub const DEFAULT_TOLERANCE: f32 = 1e-6;

/// `halves * scale`, where `scale` has one element.
///
/// With `h` the scale rounded to a half, the factor is `h` if `|scale| * tolerance > |h - scale|`
/// and otherwise `scale`. Each product is computed in `f32` and rounded to nearest even.
///
/// The result has the operand's tile mapping, and its order of dimensions in memory. A tile with
/// one contiguous region gets a 1D vertex; a tile with several gets at most one 2D vertex a worker.
/// An operand that [is fragmented](Tensor::is_fragmented) is spread instead, and the result mapped linearly.
#[track_caller]
#[inline]
pub fn scalar_multiply(
    graph: &mut Graph,
    program: &mut Program,
    halves: &Tensor<f16>,
    scale: &Tensor<f32>,
    tolerance: f32,
) -> Result<Tensor<f16>> {
    check_scale(halves, scale)?;
    let order = memory_order(halves);
    let halves = halves.permute(&order)?;
    if halves.is_fragmented() {
        let (name, in2) = ("scalar_multiply", scale.clone());
        let out = graph.temporary(name, halves.shape())?;
        match has_contiguous_rows(&halves) {
            true => spread(
                graph,
                program,
                name,
                ScalarMultiply2D { in1: halves.rows(), in2, out: out.rows(), tolerance },
            ),
            false => spread(
                graph,
                program,
                name,
                ScalarMultiply1D { in1: halves, in2, out: out.clone(), tolerance },
            ),
        }?;
        return out.permute(inverse(&order));
    }
    let out = graph.temporary_like("scalar_multiply", &halves)?;
    let set = graph.compute_set("scalar_multiply");
    for (tile, work) in share_out(graph, &halves)? {
        let in2 = scale.clone();
        match work {
            Work::Region(region) => {
                let (in1, out) = (part(&halves, &region)?, part(&out, &region)?);
                graph.add_vertex(set, tile, ScalarMultiply1D { in1, in2, out, tolerance })
            }
            Work::Regions(regions) => {
                let (in1, out) = (parts(&halves, &regions)?, parts(&out, &regions)?);
                graph.add_vertex(set, tile, ScalarMultiply2D { in1, in2, out, tolerance })
            }
        }?;
    }
    program.push(Program::execute(set));
    out.permute(inverse(&order))
}

/// [`scalar_multiply`], in place.
#[track_caller]
#[inline]
pub fn scalar_multiply_in_place(
    graph: &mut Graph,
    program: &mut Program,
    halves: &Tensor<f16>,
    scale: &Tensor<f32>,
    tolerance: f32,
) -> Result<()> {
    check_scale(halves, scale)?;
    let halves = halves.permute(memory_order(halves))?;
    let (name, in2) = ("scalar_multiply_in_place", scale.clone());
    if halves.is_fragmented() {
        return match has_contiguous_rows(&halves) {
            true => spread(
                graph,
                program,
                name,
                ScalarMultiply2DInplace { in1_out: halves.rows(), in2, tolerance },
            ),
            false => spread(
                graph,
                program,
                name,
                ScalarMultiply1DInplace { in1_out: halves, in2, tolerance },
            ),
        };
    }
    let set = graph.compute_set(name);
    for (tile, work) in share_out(graph, &halves)? {
        let in2 = scale.clone();
        match work {
            Work::Region(region) => graph.add_vertex(
                set,
                tile,
                ScalarMultiply1DInplace { in1_out: part(&halves, &region)?, in2, tolerance },
            ),
            Work::Regions(regions) => graph.add_vertex(
                set,
                tile,
                ScalarMultiply2DInplace { in1_out: parts(&halves, &regions)?, in2, tolerance },
            ),
        }?;
    }
    program.push(Program::execute(set));
    Ok(())
}

#[inline]
fn check_scale(halves: &Tensor<f16>, scale: &Tensor<f32>) -> Result<()> {
    ensure!(
        scale.len() == 1,
        "scalar_multiply: the scale must have one element, but the operands are f16 {:?} and f32 {:?}",
        halves.shape(),
        scale.shape()
    );
    Ok(())
}

#[inline]
fn has_contiguous_rows(halves: &Tensor<f16>) -> bool {
    halves.strides().is_some_and(|strides| strides.last() == Some(&1))
}

/// What one vertex does.
enum Work {
    Region(Range<usize>),
    Regions(Vec<Range<usize>>),
}

#[inline]
fn share_out(graph: &Graph, halves: &Tensor<f16>) -> Result<Vec<(usize, Work)>> {
    let (workers, multiple) = (graph.target().workers(), graph.target().vector_width::<f16>());
    // Elements that lie apart in memory would be regions of one. Staging them in bulk is faster.
    let lies_apart = halves.strides().is_some_and(|strides| strides.last() != Some(&1));
    let tiles =
        if lies_apart { graph.tile_mapping(halves)? } else { graph.contiguous_regions(halves)? };
    let mut work = Vec::new();
    for (tile, regions) in tiles.into_iter().enumerate() {
        match &regions[..] {
            [region] => work.push((tile, Work::Region(region.clone()))),
            _ => work.extend(
                split_regions(&regions, workers, multiple, 2 * multiple)
                    .into_iter()
                    .map(|share| (tile, Work::Regions(share))),
            ),
        }
    }
    Ok(work)
}

#[inline]
fn part(tensor: &Tensor<f16>, region: &Range<usize>) -> Result<Tensor<f16>> {
    tensor.flatten().slice(0, region.clone())
}

#[inline]
fn parts(tensor: &Tensor<f16>, regions: &[Range<usize>]) -> Result<RowList<f16>> {
    regions.iter().map(|region| part(tensor, region)).collect()
}
