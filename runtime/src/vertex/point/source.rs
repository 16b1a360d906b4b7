//! Where a field's elements are for one call, and how a tile of them is reached.
//!
//! A tile is used in place if it meets no border and its lines are contiguous. Otherwise it is copied to a buffer
//! in which they are, and in which its neighbours beyond the borders are ordinary elements.
//!
//! Every address is checked against what the call was given, so a wrong lattice can only give wrong numbers.

use std::ops::Range;

use super::Dims;
use super::course::Course;
use super::lattice::{Lattice, PointField};
use super::line::Cursor;
use crate::base::arithmetic::intersection;
use crate::base::limits::MAX_RANK;
use crate::cpu::{CopyLoop, copy_nest, prefetch_bytes};
use crate::vertex::{Frame, Hole, Planes};
use crate::view::Run;

/// The points that are being run: a range of indices for each dimension.
pub(super) type Tile = [Range<isize>];

/// A field along one dimension, as it lies in memory.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    /// The indices that are known to lie `stride` bytes apart.
    start: isize,
    end: isize,
    stride: isize,
}

/// Any bits make one, so it can live in scratch memory.
pub(super) struct Source {
    /// Where the element at the `start` of every axis is.
    first: *mut u8,
    /// In bytes, of each element or share.
    pub size: usize,
    /// The indices of the dimension that is cut, of which `axes` has an evenly spaced run.
    planes: Range<isize>,
    /// The tile's buffer, or null.
    pub buffer: *mut u8,
    /// For a field with one value, the bytes of its buffer that still hold that.
    filled: usize,
    axes: Dims<Axis>,
    /// A dimension, and the indices within its axis that the call was not given. Mostly there are none.
    hole_dim: usize,
    hole: Range<isize>,
}

/// One loop of a copy.
#[derive(Clone, Copy, Default)]
struct Leg {
    len: usize,
    /// In bytes.
    in_field: isize,
    in_buffer: isize,
}

/// What a tile's buffer has along one dimension.
fn buffered(course: &Course, points: &Range<isize>, is_spread: bool) -> Range<isize> {
    if course.is_broadcast && !is_spread {
        return points.start..points.start + 1;
    }
    course.footprint.of(points)
}

impl Lattice {
    /// Whether a buffer repeats a broadcast element along this dimension.
    fn is_spread(&self, dim: usize) -> bool {
        let [across, lane] = self.tile_dims();
        dim == lane || (dim == across && self.joins_lines)
    }
}

impl Source {
    /// Points it at a grid, for a call whose first unit has the index `first_index`.
    pub fn find_grid(
        &mut self,
        lattice: &Lattice,
        field: &PointField,
        frame: &Frame<'_>,
        first_index: isize,
    ) {
        let (count, loops) = frame.plane_shape(field.index);
        assert!(loops.len() + 1 == lattice.order.len() && count > 0);
        for (&dim, next) in lattice.order[1..].iter().zip(loops) {
            assert!(next.count > 0);
            let start = field.courses[dim].held.start;
            self.axes[dim] = Axis { start, end: start + next.count as isize, stride: next.stride };
        }
        (self.hole_dim, self.hole) = (usize::MAX, 0..0);
        if let Some(Hole { at, turns }) = frame.hole(field.index) {
            self.hole_dim = lattice.order[1 + at];
            let start = self.axes[self.hole_dim].start;
            self.hole = start + turns.start as isize..start + turns.end as isize;
        }
        let cut = &field.courses[lattice.order[0]];
        let touched = cut.footprint.of(&(first_index..first_index + 1)).start;
        let start = if cut.is_split { touched.max(cut.held.start) } else { cut.held.start };
        self.planes = start..start + count as isize;
        self.size = field.element.size;
        self.buffer = std::ptr::null_mut();
        self.find_planes(lattice, field, frame, start);
    }

    /// Has the axis that is cut begin at `index`.
    fn find_planes(
        &mut self,
        lattice: &Lattice,
        field: &PointField,
        frame: &Frame<'_>,
        index: isize,
    ) {
        assert!(self.planes.contains(&index), "a point reads a plane that its call was not given");
        let Planes { first, stride, len } =
            frame.planes(field.index, (index - self.planes.start) as usize);
        self.first = first;
        self.axes[lattice.order[0]] = Axis { start: index, end: index + len as isize, stride };
    }

    /// Points it at the shares of a block of points, which lie in row-major order from `first`.
    pub fn find_shares(&mut self, block: &Tile, first: *mut u8, size: usize) {
        let mut stride = size as isize;
        for (axis, points) in self.axes[..block.len()].iter_mut().zip(block).rev() {
            *axis = Axis { start: points.start, end: points.end, stride };
            stride *= points.len() as isize;
        }
        self.first = first;
        self.size = size;
        self.planes = 0..0;
        self.hole_dim = usize::MAX;
        self.buffer = std::ptr::null_mut();
    }

    #[inline]
    fn meets_hole(&self, dim: usize, indices: &Range<isize>) -> bool {
        dim == self.hole_dim && !intersection(indices, &self.hole).is_empty()
    }

    /// Aims the cursor at the tile where it lies, if it can be used there.
    #[inline]
    pub fn aim(
        &mut self,
        lattice: &Lattice,
        field: &PointField,
        frame: &Frame<'_>,
        tile: &Tile,
        cursor: &mut Cursor,
    ) -> bool {
        let cut = lattice.order[0];
        let first_plane = field.courses[cut].footprint.of(&tile[cut]).start;
        let Axis { start, end, .. } = self.axes[cut];
        if !(start..end).contains(&first_plane)
            && self.planes.contains(&first_plane)
            && !field.courses[cut].is_broadcast
        {
            self.find_planes(lattice, field, frame, first_plane);
        }
        let mut first = self.first;
        let last = tile.len() - 1;
        for (dim, (course, points)) in field.courses.iter().zip(tile).enumerate() {
            let axis = self.axes[dim];
            let stride = if course.is_broadcast { 0 } else { axis.stride };
            let touched = course.footprint.of(points);
            let is_plain = touched.start >= axis.start.max(course.plain.start)
                && touched.end <= axis.end.min(course.plain.end)
                && !self.meets_hole(dim, &touched);
            if !is_plain && !course.is_broadcast {
                return false;
            }
            first = first.wrapping_offset(
                (points.start * course.footprint.step - axis.start).wrapping_mul(stride),
            );
            cursor.strides[last - dim] = stride;
        }
        let [across, lane] = lattice.tile_dims();
        cursor.first = first;
        cursor.size = self.size;
        cursor.across =
            cursor.strides[last - across].wrapping_mul(field.courses[across].footprint.step);
        let is_contiguous = cursor.strides[last - lane] == self.size as isize
            || (tile[lane].len() == 1 && field.slot.step.is_empty());
        let may_be_apart = !lattice.joins_lines || tile[across].len() == 1;
        is_contiguous && (may_be_apart || cursor.across == (tile[lane].len() * self.size) as isize)
    }

    /// Whether its elements lie closer together across a tile's lines than along them.
    pub fn is_transposed(&self, lattice: &Lattice, field: &PointField) -> bool {
        let [across, lane] = lattice.tile_dims();
        let distance = |dim: usize| {
            if field.courses[dim].is_broadcast { 0 } else { self.axes[dim].stride.unsigned_abs() }
        };
        (1..distance(lane)).contains(&distance(across))
    }

    /// Asks for what the tile after this one will need of a transposed field, if that has as many lines.
    pub fn prefetch_next(&self, lattice: &Lattice, tile: &Tile) {
        let [across, lane] = lattice.tile_dims();
        let mut first = self.first;
        for (axis, points) in self.axes.iter().zip(tile) {
            first = first.wrapping_offset((points.start - axis.start).wrapping_mul(axis.stride));
        }
        let bytes = tile[across].len() * self.size;
        let next = if lattice.is_backward(across) {
            first.wrapping_sub(bytes)
        } else {
            first.wrapping_add(bytes)
        };
        for line in 0..tile[lane].len() as isize {
            prefetch_bytes(next.wrapping_offset(line.wrapping_mul(self.axes[lane].stride)), bytes);
        }
    }

    /// The bytes of a buffer for the tile.
    pub fn buffer_bytes(lattice: &Lattice, field: &PointField, tile: &Tile, size: usize) -> usize {
        let mut bytes = size;
        for (dim, (course, points)) in field.courses.iter().zip(tile).enumerate() {
            bytes = bytes.saturating_mul(buffered(course, points, lattice.is_spread(dim)).len());
        }
        bytes
    }
}

/// A tile of one field with its buffer.
pub(super) struct Transfer<'a> {
    pub lattice: &'a Lattice,
    pub field: &'a PointField,
    pub frame: &'a Frame<'a>,
    pub tile: &'a Tile,
    pub source: &'a mut Source,
    pub cursor: &'a mut Cursor,
}

#[derive(Clone, Copy, PartialEq)]
enum Toward {
    Buffer,
    Field,
}

impl Transfer<'_> {
    fn indices(&self, dim: usize) -> Range<isize> {
        buffered(&self.field.courses[dim], &self.tile[dim], self.lattice.is_spread(dim))
    }

    /// In the buffer.
    fn stride(&self, dim: usize) -> isize {
        self.cursor.strides[self.tile.len() - 1 - dim]
    }

    /// Aims the cursor at a buffer, and `fills` that if asked. Returns its bytes.
    ///
    /// # Safety
    ///
    /// The buffer is aligned, has [`Source::buffer_bytes`], and is used for nothing else until the tile is done.
    pub unsafe fn begin(&mut self, buffer: *mut u8, fills: bool) -> usize {
        let mut bytes = self.source.size;
        let mut first = buffer;
        for &dim in self.lattice.nest.iter().rev() {
            let course = &self.field.courses[dim];
            let stride = if course.is_broadcast && !self.lattice.is_spread(dim) {
                0
            } else {
                bytes as isize
            };
            self.cursor.strides[self.tile.len() - 1 - dim] = stride;
            first = first
                .wrapping_offset(course.footprint.reach[0].wrapping_mul(stride).wrapping_neg());
            bytes *= self.indices(dim).len();
        }
        self.cursor.first = first;
        self.cursor.size = self.source.size;
        let [across, _] = self.lattice.tile_dims();
        self.cursor.across =
            self.stride(across).wrapping_mul(self.field.courses[across].footprint.step);
        let has_one_value = self.field.courses.iter().all(|course| course.is_broadcast);
        let is_filled =
            has_one_value && self.source.buffer == buffer && self.source.filled >= bytes;
        self.source.buffer = buffer;
        self.source.filled = bytes;
        if fills && !is_filled && bytes > 0 {
            // SAFETY: as the caller promises.
            unsafe {
                self.copy(Toward::Buffer);
                self.apply_maps(bytes);
            }
        }
        bytes
    }

    /// Copies a written field's buffer home.
    ///
    /// # Safety
    ///
    /// It has begun, on this tile.
    pub unsafe fn finish(&mut self) {
        assert!(self.field.direction.writes());
        // SAFETY: as the caller promises.
        unsafe { self.copy(Toward::Field) }
    }

    /// # Safety
    ///
    /// The cursor has the buffer's strides.
    unsafe fn copy(&mut self, toward: Toward) {
        /// Up to this rank the legs need little clearing.
        const USUAL_RANK: usize = 4;
        let buffer = self.source.buffer;
        // SAFETY: as the caller promises.
        unsafe {
            match self.tile.len() <= USUAL_RANK {
                true => self.copy_runs(0, 0, buffer, &mut [Leg::default(); USUAL_RANK], toward),
                false => self.copy_runs(0, 0, buffer, &mut [Leg::default(); MAX_RANK], toward),
            }
        }
    }

    /// Copies each run of one dimension, within the runs that `legs` has for those before it in the view.
    unsafe fn copy_runs<const RANK: usize>(
        &mut self,
        depth: usize,
        offset: isize,
        buffer: *mut u8,
        legs: &mut [Leg; RANK],
        toward: Toward,
    ) {
        let Some(&dim) = self.lattice.order.get(depth) else {
            let field = self.source.first.wrapping_offset(offset);
            // SAFETY: each leg is within its axis, and within the buffer.
            return unsafe { copy_block(field, buffer, legs, self.source.size, toward) };
        };
        let place = self
            .lattice
            .nest
            .iter()
            .position(|&other| other == dim)
            .expect("each dimension has a loop");
        let all = self.indices(dim);
        let course = &self.field.courses[dim];
        // What hangs over an edge is dropped.
        let is_clipped = toward == Toward::Field && !course.is_broadcast;
        let mut rest = if is_clipped { intersection(&all, &course.held) } else { all.clone() };
        while !rest.is_empty() {
            let Run { first, step, len } = self.run(dim, rest.clone());
            let Axis { start, stride, .. } = self.source.axes[dim];
            legs[place] = Leg { len, in_field: step * stride, in_buffer: self.stride(dim) };
            let buffer = buffer.wrapping_offset((rest.start - all.start) * self.stride(dim));
            // SAFETY: as the caller promises.
            unsafe {
                self.copy_runs(depth + 1, offset + (first - start) * stride, buffer, legs, toward)
            };
            rest.start += len as isize;
        }
    }

    /// Where the first few of some indices are read from, which is within the dimension's axis.
    fn run(&mut self, dim: usize, indices: Range<isize>) -> Run {
        let course = &self.field.courses[dim];
        let mut run = if course.is_broadcast {
            Run { first: course.held.start, step: 0, len: indices.len() }
        } else if course.is_padded {
            Run { first: indices.start, step: 1, len: indices.len() }
        } else {
            course.extent.run(indices.clone())
        };
        let Axis { start, end, .. } = self.source.axes[dim];
        let last = |run: Run| run.first + run.step * (run.len as isize - 1);
        if dim == self.lattice.order[0] && !self.field.is_share() {
            if !(start..end).contains(&run.first.min(last(run))) {
                self.source.find_planes(
                    self.lattice,
                    self.field,
                    self.frame,
                    run.first.min(last(run)),
                );
            }
            if run.step == 1 {
                run.len = run.len.min((run.first..self.source.axes[dim].end).len());
            }
        }
        let Axis { start, end, .. } = self.source.axes[dim];
        assert!(
            (1..=indices.len()).contains(&run.len)
                && (start..end).contains(&run.first)
                && (start..end).contains(&last(run))
                && !self
                    .source
                    .meets_hole(dim, &(run.first.min(last(run))..run.first.max(last(run)) + 1)),
            "a point reads an element that its call was not given"
        );
        run
    }

    /// Maps what lies beyond each edge, one dimension after another.
    ///
    /// # Safety
    ///
    /// The buffer has so many bytes, and the cursor its strides.
    unsafe fn apply_maps(&mut self, bytes: usize) {
        // SAFETY: as the caller promises.
        let buffer = unsafe { std::slice::from_raw_parts_mut(self.source.buffer, bytes) };
        for (dim, course) in self.field.courses.iter().enumerate() {
            let readable = &course.extent.readable;
            for (side, edge) in course.extent.edges.iter().enumerate() {
                let Some(map) = edge.as_ref().and_then(|edge| edge.map.as_ref()) else { continue };
                let all = self.indices(dim);
                let before = |index: isize| (index.clamp(all.start, all.end) - all.start) as usize;
                let beyond = if side == 0 {
                    0..before(readable.start)
                } else {
                    before(readable.end)..all.len()
                };
                let stride = self.stride(dim) as usize;
                if !beyond.is_empty() {
                    for turn in buffer.chunks_exact_mut(stride * all.len()) {
                        map(&mut turn[beyond.start * stride..beyond.end * stride]);
                    }
                }
            }
        }
    }
}

/// # Safety
///
/// All that the legs reach is valid on both sides, which are apart.
#[inline(always)]
unsafe fn copy_block<const RANK: usize>(
    field: *mut u8,
    buffer: *mut u8,
    legs: &[Leg; RANK],
    size: usize,
    toward: Toward,
) {
    let mut nest = [CopyLoop::ONCE; RANK];
    let mut depth = 0;
    for &Leg { len, in_field, in_buffer } in legs.iter().filter(|leg| leg.len > 1) {
        nest[depth] = match toward {
            Toward::Buffer => CopyLoop { len, from: in_field, to: in_buffer },
            Toward::Field => CopyLoop { len, from: in_buffer, to: in_field },
        };
        depth += 1;
    }
    let sides = if toward == Toward::Buffer { (field, buffer) } else { (buffer, field) };
    // SAFETY: as the caller promises.
    unsafe { copy_nest(&mut nest[..depth], size, sides, false) }
}
