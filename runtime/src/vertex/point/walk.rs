//! Takes one call's points through its vertex's loop, a line at a time.
//!
//! The points are cut into *tiles* of a few lines, at the ends of the interior. So a tile is either used where
//! it lies, or is a thin one at a border.

use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::ahead::{LINES_AHEAD, Lookahead};
use super::lattice::{Lattice, SHORT_LINE, VECTOR};
use super::line::{Cursor, Lines};
use super::shares;
use super::source::{Source, Tile, Transfer};
use crate::base::limits::{MAX_ALIGN, MAX_RANK};
use crate::vertex::{Frame, ScratchBuffer, Vertex};

/// A tile's buffers should stay in the first cache, beside what is used in place.
const BUFFER_BYTES: usize = 16 << 10;
/// In three dimensions each layer of neighbours gets as much, or a tile would copy little else.
const MOST_LAYERS: usize = 16;
/// Larger buffers are made only for a tile that needs them, and larger still are refused.
const MOST_KEPT_BYTES: usize = 1 << 20;
const MOST_BUFFER_BYTES: usize = 1 << 28;
/// A tile that is followed by one at its border, which should find it in the cache, has about so many bytes, and so many lines at least.
const TILE_BYTES: usize = 256 << 10;
const LINES: usize = 16;

/// The loop that `#[vertex(each)]` generates.
pub(super) type Loop<'a> = &'a mut dyn FnMut(&Lines<'_>) -> Result<(), String>;

/// What the entry of a vertex with `each` calls. It is inlined, so that a flat call costs no more than one on slices.
///
/// # Safety
///
/// The frame suits `V`. Its grids and shares are taken nowhere but from the lines.
#[inline(always)]
pub unsafe fn walk<V: Vertex, F: FnMut(&Lines<'_>) -> Result<(), String>>(
    frame: &Frame<'_>,
    scratch: &mut ScratchBuffer,
    run: &mut F,
) -> Result<(), String> {
    let grids = const { V::SIGNATURE.flat_grids() };
    // SAFETY: as the caller promises.
    unsafe {
        match frame.lattice {
            Some(lattice) if grids == 0 || !lattice.is_flat => {
                walk_tiles(lattice, frame, scratch, run)
            }
            _ if grids == 0 => unreachable!(),
            _ => walk_flat(grids, frame, scratch, run),
        }
    }
}

/// The first `count` things in some scratch memory, and the rest of that.
///
/// # Safety
///
/// Any bits make a `T`.
#[inline(always)]
unsafe fn carve<T>(bytes: &mut [u8], count: usize) -> (&mut [T], &mut [u8]) {
    let (taken, rest) = bytes.split_at_mut(room::<T>(count));
    assert!(taken.as_ptr().cast::<T>().is_aligned());
    // SAFETY: it is aligned and large enough, and the caller vouches for its contents.
    (unsafe { std::slice::from_raw_parts_mut(taken.as_mut_ptr().cast(), count) }, rest)
}

fn room<T>(count: usize) -> usize {
    (count * size_of::<T>()).next_multiple_of(MAX_ALIGN)
}

/// Each grid is a slice, and all are one line.
#[inline(always)]
unsafe fn walk_flat(
    grids: u64,
    frame: &Frame<'_>,
    scratch: &mut ScratchBuffer,
    run: &mut impl FnMut(&Lines<'_>) -> Result<(), String>,
) -> Result<(), String> {
    let count = grids.count_ones() as usize;
    // SAFETY: a cursor is addresses and numbers.
    let (cursors, _) = unsafe { carve::<Cursor>(scratch.get(room::<Cursor>(count)), count) };
    let len = frame.units.len();
    let mut left = grids;
    for cursor in &mut *cursors {
        let elements = frame.rows(left.trailing_zeros() as usize);
        assert!(elements.len == len);
        cursor.first = elements.start();
        left &= left - 1;
    }
    let ahead = &Lookahead::none();
    let lines = Lines {
        cursors,
        count: 1,
        len,
        corner: &[],
        dims: [0; 2],
        way: 1,
        ahead,
        reached: Cell::default(),
    };
    locating_failures(&mut || run(&lines), || flat_point(frame, lines.reached.get()[1]))
}

#[cold]
fn flat_point(frame: &Frame<'_>, at: usize) -> Vec<isize> {
    let unit = frame.first_unit + frame.units.start + at;
    frame.lattice.map_or(vec![unit as isize], |lattice| lattice.point(unit))
}

/// Adds to an error, or to a panic's message, the point at which it came.
#[inline(always)]
fn locating_failures(
    run: &mut impl FnMut() -> Result<(), String>,
    point: impl FnOnce() -> Vec<isize>,
) -> Result<(), String> {
    match catch_unwind(AssertUnwindSafe(run)) {
        Ok(Ok(())) => Ok(()),
        failure => Err(located(failure, &point())),
    }
}

#[cold]
fn located(failure: std::thread::Result<Result<(), String>>, point: &[isize]) -> String {
    let at_point = |message: &str| format!("{message}, at the point {point:?}");
    let payload = match failure {
        Ok(result) => return at_point(&result.err().unwrap_or_default()),
        Err(payload) => payload,
    };
    let text = payload.downcast_ref::<String>().map(String::as_str);
    match text.or(payload.downcast_ref::<&str>().copied()) {
        Some(message) => resume_unwind(Box::new(at_point(message))),
        None => resume_unwind(payload),
    }
}

unsafe fn walk_tiles(
    lattice: &Lattice,
    frame: &Frame<'_>,
    scratch: &mut ScratchBuffer,
    run: Loop<'_>,
) -> Result<(), String> {
    if lattice.points() == 0 || frame.units.is_empty() {
        // SAFETY: as the caller promises.
        unsafe { shares::of_no_points(lattice, frame) };
        return Ok(());
    }
    let mut tile = [const { 0..0 }; MAX_RANK];
    let tile = &mut tile[..lattice.domain.len()];
    tile.clone_from_slice(&lattice.domain);
    let cut = &mut tile[lattice.order[0]];
    let first_index = cut.start + (frame.first_unit + frame.units.start) as isize;
    *cut = first_index..first_index + frame.units.len() as isize;

    let count = lattice.fields.len();
    let blocks = shares::Blocks::of(lattice, frame);
    // A recurrence has little in use beside its buffers.
    let layers = if lattice.along.is_some() { 2 } else { lattice.layers.min(MOST_LAYERS) };
    let least_bytes = layers * BUFFER_BYTES;
    let buffer_bytes = lattice
        .least_buffer_bytes
        .saturating_add(blocks.least_buffer_bytes())
        .clamp(least_bytes, MOST_KEPT_BYTES);
    let fixed_bytes = room::<Cursor>(count) + room::<Source>(count) + blocks.bytes;
    let bytes = scratch.get(buffer_bytes.saturating_add(fixed_bytes));
    // SAFETY: both are addresses and numbers.
    let (cursors, bytes) = unsafe { carve::<Cursor>(bytes, count) };
    // SAFETY: as above.
    let (sources, bytes) = unsafe { carve::<Source>(bytes, count) };
    let (share_bytes, buffers) = bytes.split_at_mut(blocks.bytes);
    for (source, field) in
        sources.iter_mut().zip(&lattice.fields).filter(|(_, field)| !field.is_share())
    {
        source.find_grid(lattice, field, frame, first_index);
    }
    let ahead = Lookahead::of(frame.wanted, frame.units.len() * lattice.unit_points);
    let mut walk = Walk { lattice, frame, tile, cursors, sources, buffers, ahead, run };
    // SAFETY: each source is found before the walk reaches it.
    unsafe { if blocks.bytes == 0 { walk.nest(0) } else { blocks.run(&mut walk, share_bytes) } }
}

pub(super) struct Walk<'a> {
    pub lattice: &'a Lattice,
    pub frame: &'a Frame<'a>,
    pub tile: &'a mut Tile,
    /// One of each for each of the lattice's fields.
    cursors: &'a mut [Cursor],
    pub sources: &'a mut [Source],
    buffers: &'a mut [u8],
    ahead: Lookahead<'a>,
    run: Loop<'a>,
}

impl Walk<'_> {
    /// Runs the tile's points, cutting them along the loop at this depth and those inside it.
    ///
    /// # Safety
    ///
    /// Every source has been found, for this call and these points.
    pub unsafe fn nest(&mut self, depth: usize) -> Result<(), String> {
        let Some(&dim) = self.lattice.nest.get(depth) else {
            // SAFETY: as the caller promises.
            return unsafe { self.fit() };
        };
        let [across, lane] = self.lattice.tile_dims();
        let most = match dim {
            _ if dim == lane => usize::MAX,
            _ if dim != across
                || (self.lattice.is_ordered && self.lattice.len(lane) > SHORT_LINE) =>
            {
                1
            }
            _ if self.lattice.interior[lane] == self.lattice.domain[lane] => usize::MAX,
            _ => LINES.max(TILE_BYTES / self.lattice.line_bytes),
        };
        let all = self.tile[dim].clone();
        let Range { start, end } = self.lattice.interior[dim];
        let [start, end] = [start, end].map(|cut| cut.clamp(all.start, all.end));
        let mut parts = [all.start..start, start..end, end..all.end];
        if dim == lane && !self.lattice.is_ordered {
            // Long lines are prefetched, and bring in what their borders need.
            parts.swap(0, 1);
        }
        if self.lattice.is_backward(dim) {
            parts.reverse();
        }
        for mut rest in parts {
            while self.take(dim, &mut rest, most) {
                // SAFETY: as the caller promises.
                unsafe { self.nest(depth + 1) }?;
            }
        }
        self.tile[dim] = all;
        Ok(())
    }

    /// Makes the next few of the `rest` of a dimension's points the tile's, if there are any.
    #[inline]
    fn take(&mut self, dim: usize, rest: &mut Range<isize>, most: usize) -> bool {
        let len = rest.len().min(most) as isize;
        if self.lattice.is_backward(dim) {
            self.tile[dim] = rest.end - len..rest.end;
            rest.end -= len;
        } else {
            self.tile[dim] = rest.start..rest.start + len;
            rest.start += len;
        }
        len > 0
    }

    /// Runs the tile, in as many parts as its buffers call for.
    unsafe fn fit(&mut self) -> Result<(), String> {
        let lattice = self.lattice;
        let mut bytes = 0_usize;
        let mut is_transposed = false;
        for ((field, source), cursor) in
            lattice.fields.iter().zip(&mut *self.sources).zip(&mut *self.cursors)
        {
            if source.aim(lattice, field, self.frame, self.tile, cursor) {
                source.buffer = std::ptr::null_mut();
            } else {
                // Any cursor will do to mark it, until it has its buffer.
                cursor.size = usize::MAX;
                let own = Source::buffer_bytes(lattice, field, self.tile, source.size);
                bytes = bytes.saturating_add(own).saturating_add(MAX_ALIGN);
                is_transposed |= source.is_transposed(lattice, field);
            }
        }
        if bytes <= self.buffers.len() {
            let buffers = self.buffers.as_mut_ptr();
            // SAFETY: the buffers have room.
            return unsafe { self.run_tile((bytes > 0).then_some(buffers)) };
        }
        let (dim, most) = self.smaller(bytes.div_ceil(self.buffers.len()), is_transposed);
        let all = self.tile[dim].clone();
        if most >= all.len() {
            let mut own = ScratchBuffer::default();
            let Some(buffers) = (bytes <= MOST_BUFFER_BYTES).then(|| own.try_get(bytes)).flatten()
            else {
                return Err(format!(
                    "the neighbours of one line at a border would take {bytes} bytes; shorten the reach"
                ));
            };
            // No buffer from before is any good there, even at the same address.
            for source in &mut *self.sources {
                source.buffer = std::ptr::null_mut();
            }
            // SAFETY: the buffers have room.
            return unsafe { self.run_tile(Some(buffers.as_mut_ptr())) };
        }
        let mut rest = all.clone();
        while self.take(dim, &mut rest, most) {
            // SAFETY: as the caller promises.
            unsafe { self.fit() }?;
        }
        self.tile[dim] = all;
        Ok(())
    }

    /// The dimension along which to cut the tile into about so many parts, and the most points of each.
    fn smaller(&self, parts: usize, is_transposed: bool) -> (usize, usize) {
        let [across, lane] = self.lattice.tile_dims();
        let [lines, len] = [across, lane].map(|dim| self.tile[dim].len());
        // Long lines are best, but a transposed field is read a cache line at a time across them.
        let fewest_lines = match len > self.lattice.least_line {
            true if is_transposed => LINES,
            true if self.lattice.layers > 1 => self.lattice.lines_beside.max(1),
            _ => 1,
        };
        if lines > fewest_lines {
            let most = (lines / parts).max(fewest_lines);
            (across, if is_transposed && most > LINES { most / LINES * LINES } else { most })
        } else {
            (lane, (len / parts / VECTOR * VECTOR).max(self.lattice.least_line))
        }
    }

    fn transfer(&mut self, at: usize) -> Transfer<'_> {
        let Self { lattice, frame, .. } = *self;
        let field = &lattice.fields[at];
        Transfer {
            lattice,
            field,
            frame,
            tile: self.tile,
            source: &mut self.sources[at],
            cursor: &mut self.cursors[at],
        }
    }

    /// # Safety
    ///
    /// Each cursor has been aimed at this tile or marked, and `buffers` has room for the marked.
    unsafe fn run_tile(&mut self, buffers: Option<*mut u8>) -> Result<(), String> {
        let fields = &self.lattice.fields[..if buffers.is_some() { self.cursors.len() } else { 0 }];
        let mut next = buffers.unwrap_or_default();
        for (at, field) in fields.iter().enumerate() {
            if self.cursors[at].size == usize::MAX {
                // Checked mode must see what a vertex leaves unwritten.
                let fills = field.direction.reads() || self.frame.is_checked;
                // SAFETY: there is room, and each buffer begins on a cache line.
                let bytes = unsafe { self.transfer(at).begin(next, fills) };
                next = next.wrapping_add(bytes.next_multiple_of(MAX_ALIGN));
                // A recurrence along rows goes through more of them at once than the CPU can follow.
                if self.lattice.along.is_some()
                    && self.frame.wanted.is_empty()
                    && self.sources[at].is_transposed(self.lattice, field)
                {
                    self.sources[at].prefetch_next(self.lattice, self.tile);
                }
            }
        }
        self.run_lines()?;
        for (at, field) in fields.iter().enumerate() {
            if field.direction.writes() && !self.sources[at].buffer.is_null() {
                // SAFETY: it began above.
                unsafe { self.transfer(at).finish() };
            }
        }
        Ok(())
    }

    /// A bit for each field whose lines of so many points are short, and far apart.
    fn scattered_fields(&self, width: usize) -> u64 {
        const SHORT_BYTES: usize = 1024;
        let mut fields = 0;
        for (at, cursor) in self.cursors.iter().enumerate().take(u64::BITS as usize) {
            let is_scattered = width * cursor.size <= SHORT_BYTES
                && cursor.across.unsigned_abs() > 2 * SHORT_BYTES;
            fields |= u64::from(is_scattered) << at;
        }
        fields
    }

    fn run_lines(&mut self) -> Result<(), String> {
        let lattice = self.lattice;
        let dims @ [across, lane] = lattice.tile_dims();
        let [lines, width] = dims.map(|dim| self.tile[dim].len());
        let continues = |cursor: &Cursor| {
            let along = cursor.strides[self.tile.len() - 1 - lane];
            cursor.across == (width * cursor.size) as isize
                && (along == cursor.size as isize || width == 1)
        };
        let are_joined = lattice.may_join_lines && self.cursors.iter().all(continues);
        let mut corner = [0; MAX_RANK];
        let corner = &mut corner[..if lattice.takes_point() { self.tile.len() } else { 0 }];
        for (index, points) in corner.iter_mut().zip(&*self.tile) {
            *index = points.start;
        }
        let (mut way, mut first_line) = (1, self.tile[across].start);
        if lattice.is_backward(across) {
            (way, first_line) = (-1, self.tile[across].end - 1);
            for cursor in &mut *self.cursors {
                cursor.first =
                    cursor.first.wrapping_offset(cursor.across.wrapping_mul(lines as isize - 1));
                cursor.across = cursor.across.wrapping_neg();
            }
        }
        if let Some(index) = corner.get_mut(across) {
            *index = first_line;
        }
        self.ahead.scattered.set(if lines > LINES_AHEAD && width > VECTOR {
            self.scattered_fields(width)
        } else {
            0
        });
        let [count, len] = if are_joined { [1, lines * width] } else { [lines, width] };
        let lines = Lines {
            cursors: self.cursors,
            count,
            len,
            corner,
            dims,
            way,
            ahead: &self.ahead,
            reached: Cell::default(),
        };
        locating_failures(&mut || (self.run)(&lines), || {
            let [number, at] = lines.reached.get();
            let mut point: Vec<isize> =
                self.tile.iter().map(|points: &Range<isize>| points.start).collect();
            point[across] = first_line + way * (number + at / width) as isize;
            point[lane] += (at % width) as isize;
            point.split_off(point.len() - lattice.indices().len())
        })
    }
}
