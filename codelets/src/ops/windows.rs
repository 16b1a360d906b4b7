//! The one mechanism behind the gathers, `dynamic_slice` and `restore`.

use tilewright_runtime::{Element, Graph, Integer, Program, Result, Tensor};

use super::spread;
use crate::codelets::windows::{Coordinate, FindWindows, ReadSmallWindows, ReadWindows, Windows};
use crate::loop_nest::{Loop, LoopNest, Table};
use crate::tuning::SMALL_WINDOW_BYTES;
use crate::{OutOfRange, ensure};

/// The shape of a window that has `sizes` in `dims`, and all of every other dimension.
#[inline]
pub(super) fn window_shape(
    op: &str,
    shape: &[usize],
    dims: &[usize],
    sizes: &[usize],
) -> Result<Vec<usize>> {
    check_dims(op, "dims", dims, shape)?;
    ensure!(
        sizes.len() == dims.len(),
        "{op}: {} dimensions are indexed, but sizes {sizes:?} has {} entries",
        dims.len(),
        sizes.len()
    );
    let mut window = shape.to_vec();
    for (&dim, &size) in dims.iter().zip(sizes) {
        ensure!(
            size <= shape[dim],
            "{op}: a size of {size} does not fit in dimension {dim} of shape {shape:?}"
        );
        window[dim] = size;
    }
    Ok(window)
}

/// Refuses a list that is not of different dimensions of `shape`.
#[inline]
pub(super) fn check_dims(op: &str, list: &str, dims: &[usize], shape: &[usize]) -> Result<()> {
    for (at, dim) in dims.iter().enumerate() {
        ensure!(
            *dim < shape.len(),
            "{op}: {list} {dims:?} names dimension {dim}, but shape {shape:?} has rank {}",
            shape.len()
        );
        ensure!(!dims[..at].contains(dim), "{op}: {list} {dims:?} names dimension {dim} twice");
    }
    Ok(())
}

/// Checks each row of `index`, which is `[M, coordinates]`, and returns the `M` places.
#[track_caller]
pub(super) fn find<I: Integer>(
    graph: &mut Graph,
    program: &mut Program,
    op: &str,
    index: &Tensor<I>,
    coordinates: Vec<Coordinate>,
    origin: usize,
    policy: OutOfRange,
) -> Result<Tensor<u64>> {
    let rooms = coordinates.iter().filter(|coordinate| coordinate.has_room).count();
    let places = graph.temporary(format!("{op} places"), [index.dim(0)?, 1 + rooms])?;
    let vertex =
        FindWindows { index: index.rows(), places: places.rows(), coordinates, origin, policy };
    spread(graph, program, format!("{op} indices"), vertex)?;
    Ok(places)
}

/// Windows of `data` to read. The caller has checked the shapes.
pub(super) struct Gather<'a, T, I> {
    pub op: &'a str,
    pub data: &'a Tensor<T>,
    /// `[M, dims.len()]`.
    pub index: &'a Tensor<I>,
    pub dims: &'a [usize],
    /// A window's size in every dimension of `data`.
    pub window: &'a [usize],
    /// How many dimensions come before `M` in the result. None of them is indexed.
    pub outer: usize,
    pub policy: OutOfRange,
}

impl<T: Element, I: Integer> Gather<'_, T, I> {
    /// Reads into a new temporary of this shape.
    #[track_caller]
    pub fn read(
        &self,
        graph: &mut Graph,
        program: &mut Program,
        shape: &[usize],
    ) -> Result<Tensor<T>> {
        let out = graph.temporary(self.op, shape)?;
        self.read_into(graph, program, Program::default(), &out)?;
        Ok(out)
    }

    /// Runs `checked` between checking the indices and writing `out`.
    #[track_caller]
    pub fn read_into(
        &self,
        graph: &mut Graph,
        program: &mut Program,
        checked: Program,
        out: &Tensor<T>,
    ) -> Result<()> {
        let Self { op, data, index, dims, window, outer, policy } = *self;
        let Table { storage: table, origin, strides } = Table::new(graph, data)?;
        let mut axes: Vec<Loop> =
            window.iter().zip(&strides).map(|(&len, &stride)| Loop::new(len, stride)).collect();
        let (mut coordinates, mut rooms) = (Vec::new(), 0);
        for &dim in dims {
            let (size, has_room) = (data.shape()[dim], policy.wraps() && window[dim] > 1);
            coordinates.push(Coordinate {
                size,
                window: window[dim],
                stride: strides[dim],
                has_room,
            });
            axes[dim].wrap = has_room.then_some((rooms, size));
            rooms += usize::from(has_room);
        }
        let places = find(graph, program, op, index, coordinates, origin, policy)?;
        program.push(checked);

        let window = LoopNest::new(axes.split_off(outer));
        let windows = Windows { outer: LoopNest::new(axes), window, place: 1 + rooms };
        let (count, len) = (index.dim(0)?, windows.window.len());
        if out.is_empty() {
            Ok(())
        } else if windows.outer.len() == 1 && len * size_of::<T>() < SMALL_WINDOW_BYTES {
            let (places, out) = (places.rows(), out.reshape([count, len])?.rows());
            spread(graph, program, op, ReadSmallWindows { table, places, out, windows })
        } else {
            spread(graph, program, op, ReadWindows { table, places, out: out.clone(), windows })
        }
    }
}
