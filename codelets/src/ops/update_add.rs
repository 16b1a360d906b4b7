use tilewright_runtime::{Graph, Integer, Program, Result, Tensor};

use super::place::{bands, contiguous_from, deal, line, regular};
use super::spread;
use super::windows::find;
use crate::codelets::update_add::{AddToRange, AddToRows, CheckIndices, SortByClass};
use crate::codelets::windows::Coordinate;
use crate::number::Number;
use crate::out_of_range::offset;
use crate::tuning::{
    FEW_CLASSES, MANY_UPDATES, NARROW_ROW_BYTES, SMALL_TABLE_BYTES, SORTED_CHUNK, parts_for,
    update_bands, update_classes,
};
use crate::{OutOfRange, ensure};

/// `base[index[m], ..] += updates[m, ..]`, in place: the gradient of [`gather`](super::gather()) on
/// axis 0.
///
/// `updates` has the shape of `index` followed by that of a row of `base`. Repeated indices add up
/// in index order; halves are summed in `f32` and rounded once. The cost follows the updates, not
/// the size of `base`. After a bad index `base` is unchanged.
#[track_caller]
pub fn update_add<T: Number, I: Integer>(
    graph: &mut Graph,
    program: &mut Program,
    base: &Tensor<T>,
    index: &Tensor<I>,
    updates: &Tensor<T>,
    policy: OutOfRange,
) -> Result<()> {
    let op = "update_add";
    ensure!(base.rank() > 0, "{op}: the base must have rank 1 or more, but is a scalar");
    let (size, expected) = (base.dim(0)?, [index.shape(), &base.shape()[1..]].concat());
    ensure!(
        updates.shape() == expected,
        "{op}: a base of shape {:?} and an index of shape {:?} need updates of shape {expected:?}, not {:?}",
        base.shape(),
        index.shape(),
        updates.shape()
    );
    let is_narrow =
        base.len() <= size * (NARROW_ROW_BYTES / size_of::<T>()) && !T::IS_HALF && !base.is_empty();
    let is_narrow = is_narrow && (base.is_contiguous() || base.len() <= updates.len());
    let are_inside = is_narrow
        && graph
            .constant_values(index)?
            .is_some_and(|all| all.into_iter().all(|index| offset(index) < size));
    if are_inside || (is_narrow && matches!(policy, OutOfRange::Error | OutOfRange::Skip)) {
        if policy == OutOfRange::Error && !are_inside {
            spread(
                graph,
                program,
                "update_add indices",
                CheckIndices { index: index.clone(), size },
            )?;
            program.push(Program::sync_for(op));
        }
        return by_ranges(graph, program, base, index, updates);
    }
    let row = Coordinate { size, window: 1, stride: 1, has_room: false };
    let rows = find(graph, program, op, &index.flatten().expand(1)?, vec![row], 0, policy)?;
    if base.is_empty() || updates.is_empty() {
        program.push(Program::sync_for(op));
        return Ok(());
    }

    if is_narrow {
        program.push(Program::sync_for(op));
        return by_ranges(graph, program, base, &rows, updates);
    }

    let updates = &regular(graph, program, updates)?;
    let run: usize = base.shape()[contiguous_from(base).max(1)..].iter().product();
    let (width, segments) = (base.len() / size, base.len() / size / run);
    let base = base.reshape([size, segments, run])?;
    let updates = updates.reshape([index.len(), segments, run])?;

    // Bands of columns share out even one popular row, and interleaved classes of rows part
    // popular neighbours.
    let (parts, row_bytes) = (parts_for(updates.len() * size_of::<T>()), width * size_of::<T>());
    let (dim, multiple) = if segments > 1 { (1, 1) } else { (2, line::<T>()) };
    let bands: Vec<_> =
        bands(base.dim(dim)?, parts.min(update_bands(row_bytes)), multiple).collect();
    let worthwhile = update_classes(size, row_bytes);
    let classes = 1 << (parts / bands.len()).min(worthwhile).clamp(1, size).ilog2();

    let by_class = sort_by_class(graph, program, &rows, classes)?;
    program.push(Program::sync_for(op));

    let mut vertices = Vec::new();
    for class in 0..classes {
        let base = base.slice(0, class..)?.step_by(0, classes)?;
        for band in &bands {
            let base = base.slice(dim, band.clone())?;
            vertices.push(AddToRows {
                rows: rows.clone(),
                by_class: by_class.rows(),
                updates: updates.slice(dim, band.clone())?.rows(),
                base: base.rows(),
                segments: base.dim(1)?,
                class,
                classes,
            });
        }
    }
    deal(graph, program, op, vertices)
}

/// An index that is out of range is in no range, and so is skipped.
#[track_caller]
fn by_ranges<T: Number, I: Integer>(
    graph: &mut Graph,
    program: &mut Program,
    base: &Tensor<T>,
    index: &Tensor<I>,
    updates: &Tensor<T>,
) -> Result<()> {
    if !base.is_contiguous() {
        let dense = graph.temporary("update_add base", base.shape())?;
        program.push(Program::copy(base, &dense)?);
        by_ranges(graph, program, &dense, index, updates)?;
        return Program::copy(&dense, base).map(|back| program.push(back));
    }
    let (set, size) = (graph.compute_set("update_add"), base.dim(0)?);
    let vertex = AddToRange {
        index: index.clone(),
        updates: updates.clone(),
        base: base.reshape([size, base.len() / size])?.rows(),
    };
    match index.len() >= MANY_UPDATES && base.len() * size_of::<T>() > SMALL_TABLE_BYTES {
        true => graph.spread_coarsely(set, vertex)?,
        false => graph.spread_in_pieces(set, size, vertex)?,
    }
    program.push(Program::execute(set));
    Ok(())
}

/// One row of [`SortByClass`]'s for each chunk of `rows`, or none if there are few classes.
#[track_caller]
#[inline]
fn sort_by_class(
    graph: &mut Graph,
    program: &mut Program,
    rows: &Tensor<u64>,
    classes: usize,
) -> Result<Tensor<u16>> {
    let chunks = if classes > FEW_CLASSES { rows.len().div_ceil(SORTED_CHUNK) } else { 0 };
    let sorted = graph.temporary("update_add classes", [chunks, classes + 1 + SORTED_CHUNK])?;
    if chunks > 0 {
        let vertex = SortByClass { rows: rows.clone(), sorted: sorted.rows(), classes };
        spread(graph, program, "update_add classes", vertex)?;
    }
    Ok(sorted)
}
