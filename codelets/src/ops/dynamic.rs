use std::cmp::Reverse;

use tilewright_runtime::{Element, Graph, Integer, Program, Result, Tensor};

use super::place::{bands, contiguous_from, deal, line, memory_order};
use super::windows::{Gather, check_dims, find, window_shape};
use crate::codelets::windows::{Coordinate, Extent, WriteWindow};
use crate::tuning::{BANDS_PER_PART, FEW_BANDS, parts_for};
use crate::{OutOfRange, ensure};

/// One window of `data`, whose start is known only at run time.
///
/// In dimension `dims[k]` it has `sizes[k]` entries from `offsets[k]`, and it has all of every
/// other dimension. The rank is kept.
#[track_caller]
pub fn dynamic_slice<T: Element, I: Integer>(
    graph: &mut Graph,
    program: &mut Program,
    data: &Tensor<T>,
    offsets: &Tensor<I>,
    dims: &[usize],
    sizes: &[usize],
    policy: OutOfRange,
) -> Result<Tensor<T>> {
    let op = "dynamic_slice";
    let window = &window_shape(op, data.shape(), dims, sizes)?;
    let index = &one_start(op, offsets, dims)?;
    Gather { op, data, index, dims, window, outer: 0, policy }.read(graph, program, window)
}

/// Writes `slice` over the window of `data` that [`dynamic_slice`] would read, in place.
///
/// The cost follows the slice, not the size of `data`. After a bad offset `data` is unchanged.
#[track_caller]
pub fn dynamic_update<T: Element, I: Integer>(
    graph: &mut Graph,
    program: &mut Program,
    data: &Tensor<T>,
    slice: &Tensor<T>,
    offsets: &Tensor<I>,
    dims: &[usize],
    policy: OutOfRange,
) -> Result<()> {
    let op = "dynamic_update";
    check_dims(op, "dims", dims, data.shape())?;
    let fits = |dim: usize| match dims.contains(&dim) {
        true => slice.shape()[dim] <= data.shape()[dim],
        false => slice.shape()[dim] == data.shape()[dim],
    };
    ensure!(
        slice.rank() == data.rank() && (0..data.rank()).all(fits),
        "{op}: a slice of shape {:?} is not a window in dims {dims:?} of shape {:?}",
        slice.shape(),
        data.shape()
    );
    let index = &one_start(op, offsets, dims)?;
    Update { op, data, slice, index, dims, policy }.write(graph, program, Program::default())
}

fn one_start<I>(op: &str, offsets: &Tensor<I>, dims: &[usize]) -> Result<Tensor<I>> {
    ensure!(
        offsets.len() == dims.len(),
        "{op}: dims {dims:?} needs {} offsets, but they have shape {:?}",
        dims.len(),
        offsets.shape()
    );
    offsets.reshape([1, dims.len()])
}

/// One window of `data` to write. The caller has checked the shapes.
pub(super) struct Update<'a, T, I> {
    pub op: &'a str,
    pub data: &'a Tensor<T>,
    pub slice: &'a Tensor<T>,
    /// `[1, dims.len()]`.
    pub index: &'a Tensor<I>,
    pub dims: &'a [usize],
    pub policy: OutOfRange,
}

impl<T: Element, I: Integer> Update<'_, T, I> {
    /// Runs `checked` between checking the index and writing. The writes wait for the check in any case, since they need its place.
    #[track_caller]
    pub fn write(&self, graph: &mut Graph, program: &mut Program, checked: Program) -> Result<()> {
        let Self { op, data, slice, index, dims, policy } = *self;
        let coordinate = |&dim: &usize| {
            let (size, window) = (data.shape()[dim], slice.shape()[dim]);
            Coordinate { size, window, stride: 0, has_room: true }
        };
        let coordinates = dims.iter().map(coordinate).collect();
        let place = find(graph, program, op, index, coordinates, 0, policy)?;
        program.push(checked);
        if slice.is_empty() {
            return Ok(());
        }

        let order = memory_order(data);
        let (data, slice) = (data.permute(&order)?, slice.permute(&order)?);
        let slots = order.iter().map(|dim| dims.iter().position(|indexed| indexed == dim));
        let extents = extents(&data, slice.shape(), slots);
        let data = data.reshape(Vec::from_iter(extents.iter().map(|extent| extent.size)))?;

        // Cut the dimension in which the window meets the most bands, wherever it starts.
        let parts = parts_for(slice.len() * size_of::<T>());
        let multiple = |dim: usize| if dim + 1 == extents.len() { line::<T>() } else { 1 };
        let width = |dim: usize| {
            let Extent { size, window, .. } = extents[dim];
            window
                .div_ceil(parts)
                .max(size.div_ceil(FEW_BANDS.max(BANDS_PER_PART * parts)))
                .max(multiple(dim))
        };
        let met = |&dim: &usize| Reverse(extents[dim].window.div_ceil(width(dim)));
        let dim = (0..extents.len()).min_by_key(met).unwrap_or(0);
        let size = extents[dim].size;
        let count = if parts == 1 { 1 } else { size.div_ceil(width(dim)) };

        let mut vertices = Vec::new();
        for band in bands(size, count, multiple(dim)) {
            let (data, mut extents) = (data.slice(dim, band.clone())?.rows(), extents.clone());
            extents[dim].band = band;
            vertices.push(WriteWindow {
                slice: slice.clone(),
                place: place.clone(),
                data,
                extents,
            });
        }
        deal(graph, program, op, vertices)
    }
}

/// The dimensions of `data`, arranged so that the last is contiguous and as long as it can be.
fn extents<T>(
    data: &Tensor<T>,
    window: &[usize],
    slots: impl Iterator<Item = Option<usize>>,
) -> Vec<Extent> {
    let extent = |size, window, slot| Extent { size, window, slot, band: 0..size };
    let dims = data.shape().iter().zip(window).zip(slots);
    let mut extents: Vec<Extent> =
        dims.map(|((&size, &window), slot)| extent(size, window, slot)).collect();
    let contiguous = contiguous_from(data);
    let whole = extents.iter().rposition(|extent| extent.slot.is_some()).map_or(0, |dim| dim + 1);
    let run = extents.drain(whole.max(contiguous)..).map(|extent| extent.size).product();
    if run > 1 || contiguous >= extents.len() {
        extents.push(extent(run, run, None));
    }
    extents
}
