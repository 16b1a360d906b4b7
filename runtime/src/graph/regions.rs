//! Helpers for ops that place vertices by hand.

use std::ops::Range;

use super::Graph;
use crate::base::arithmetic::share;
use crate::base::limits::{MAX_PIECES, check_growth};
use crate::base::{Element, Result, sort_by_key};
use crate::view::{Layout, Slab, Tensor};

/// A view as strides over plain memory, so that a vertex can index it where it lies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Strided<T> {
    /// The contiguous stretch from the view's lowest element to its highest, gaps included.
    pub storage: Tensor<T>,
    /// Where in `storage` the view's first element is.
    pub origin: usize,
    /// As [`Tensor::strides`].
    pub strides: Vec<isize>,
}

impl Graph {
    /// For each tile, the ranges of `tensor.flatten()` that live on it, cut wherever the elements
    /// stop being neighbours in memory. Each is passed to a vertex in place.
    pub fn contiguous_regions<T: Element>(
        &self,
        tensor: &Tensor<T>,
    ) -> Result<Vec<Vec<Range<usize>>>> {
        let mut tiles = self.tile_mapping(tensor)?;
        for regions in &mut tiles {
            let mut contiguous = Vec::new();
            for region in regions.iter() {
                contiguous.extend(dense_runs(&tensor.layout, region)?);
            }
            *regions = contiguous;
        }
        Ok(tiles)
    }

    /// `tensor` as strides over its storage, if it has constant strides. A view of a temporary
    /// must also have no gaps, since the run may never write those.
    pub fn strided<T: Element>(&self, tensor: &Tensor<T>) -> Result<Option<Strided<T>>> {
        self.id.owns(tensor.graph, "the tensor")?;
        let (Some(patch), Some(strides)) = (tensor.layout.single(), tensor.strides()) else {
            return Ok(None);
        };
        let set = patch.slab().addresses(0, 1);
        let bounds = set.bounds();
        if self.variables[patch.variable].is_temporary() && set.run < bounds.len() {
            return Ok(None);
        }
        let storage = Tensor::new(self.id, [bounds.len()], Layout::dense(patch.variable, bounds));
        Ok(Some(Strided { storage, origin: patch.offset - set.start, strides }))
    }
}

fn dense_runs(layout: &Layout, region: &Range<usize>) -> Result<Vec<Range<usize>>> {
    let (mut slabs, mut runs) = (Vec::new(), Vec::new());
    layout.clip(region, &mut |slab| slabs.push(slab));
    let mut add_line = |line: Slab<'_>| {
        let together = if line.outer.is_dense() { line.outer.len } else { 1 };
        check_growth(runs.len(), runs.len() + line.outer.len / together)?;
        let firsts = (0..line.outer.len).step_by(together).map(|index| line.at(index));
        runs.extend(firsts.map(|at| (at.position..at.position + together, at.variable, at.offset)));
        Ok(())
    };
    slabs.into_iter().try_for_each(|slab| slab.lines(&mut add_line))?;
    sort_by_key(&mut runs, |run| run.0.start);
    runs.dedup_by(|next, run| {
        let continues = (next.1, next.2) == (run.1, run.2 + run.0.len());
        if continues {
            run.0.end = next.0.end;
        }
        continues
    });
    Ok(runs.into_iter().map(|run| run.0).collect())
}

/// Shares `regions` out evenly between at most `workers`, in order.
///
/// A region is cut only at multiples of `grain` from its start. Each share has at least `minimum`
/// elements, unless there is only one.
///
/// ```
/// let shares = tilewright_runtime::split_regions(&[0..24, 40..48], 6, 4, 16);
/// assert_eq!(shares, [vec![0..16], vec![16..24, 40..48]]);
/// ```
pub fn split_regions(
    regions: &[Range<usize>],
    workers: usize,
    grain: usize,
    minimum: usize,
) -> Vec<Vec<Range<usize>>> {
    let (grain, minimum) = (grain.max(1), minimum.max(1));
    let total = regions.iter().fold(0_usize, |total, region| total.saturating_add(region.len()));
    let workers = workers.min(total / minimum.max(grain)).clamp(1, MAX_PIECES);
    let mut shares: Vec<Vec<Range<usize>>> = Vec::new();
    let (mut dealt, mut wanted) = (0_usize, 0);
    for mut region in regions.iter().cloned() {
        let region_start = region.start;
        while !region.is_empty() {
            let left = total.saturating_sub(dealt);
            if wanted == 0 && (shares.is_empty() || (shares.len() < workers && left >= minimum)) {
                wanted = share(left, 1, workers - shares.len()).max(minimum);
                shares.push(Vec::new());
            }
            let whole_grains = wanted.checked_next_multiple_of(grain).filter(|&len| len > 0);
            let len = whole_grains.map_or(region.len(), |len| len.min(region.len()));
            let (part, last) = (region.start..region.start + len, shares.len() - 1);
            match shares[last].last_mut() {
                Some(before) if part.start > region_start => before.end = part.end,
                _ => shares[last].push(part),
            }
            (region.start, dealt, wanted) =
                (region.start + len, dealt.saturating_add(len), wanted.saturating_sub(len));
        }
    }
    shares
}
