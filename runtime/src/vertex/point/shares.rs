//! The reduced `Output`s of a vertex at a point.
//!
//! Each point writes its *share* to a buffer, like any output. The shares of a *block* of points are then folded
//! in row-major order, and the blocks of a piece combine one after another. Blocks follow from shapes alone,
//! so neither tiles nor strides can change how a sum rounds.

use super::lattice::{Lattice, PointField};
use super::source::Tile;
use super::walk::Walk;
use crate::base::Element;
use crate::base::element::{as_elements, as_elements_mut};
use crate::base::limits::MAX_ALIGN;
use crate::cpu::SimdLevel;
use crate::vertex::{Frame, Reduction};

/// The elements of a block's widest shares. A change here changes how users' sums round.
const BLOCK_ELEMENTS: usize = 2048;

/// The most points in a block, for a result of so many elements.
pub(super) fn block_points(elements: usize) -> usize {
    (BLOCK_ELEMENTS / elements.max(1)).max(1)
}

/// How a reduced field's shares become one.
#[derive(Clone, Copy, Debug)]
pub struct Fold {
    /// From some elements to their total, both as bytes.
    pub total: fn(SimdLevel, &[u8], &mut [u8]),
    /// Whether it is `sum`, `min` or `max`, which need no elements and take them in any order.
    pub is_built_in: bool,
}

/// A [`Fold::total`] is this, with its operator.
#[inline(always)]
pub fn fold<T: Element>(shares: &[u8], out: &mut [u8], total: impl FnOnce(&[T]) -> T) {
    as_elements_mut(out)[0] = total(as_elements(shares));
}

fn shares(lattice: &Lattice) -> impl Iterator<Item = (usize, &PointField)> {
    lattice.fields.iter().enumerate().filter(|(_, field)| field.is_share())
}

fn volume(tile: &Tile) -> usize {
    tile.iter().map(|points| points.len()).fold(1, usize::saturating_mul)
}

/// The bytes of the piece's result.
fn result(frame: &Frame<'_>, field: &PointField) -> *mut [u8] {
    let elements = frame.rows(field.index);
    std::ptr::slice_from_raw_parts_mut(elements.start(), elements.len * field.element.size)
}

/// # Safety
///
/// Nothing else uses the piece's results.
pub(super) unsafe fn of_no_points(lattice: &Lattice, frame: &Frame<'_>) {
    for (_, field) in shares(lattice) {
        let Some(fold) = field.slot.fold else { continue };
        // SAFETY: as the caller promises.
        let result = unsafe { &mut *result(frame, field) };
        for element in 0..result.len() / field.element.size {
            let (none, rest) = result[element * field.element.size..].split_at_mut(0);
            (fold.total)(frame.level, none, &mut rest[..field.element.size]);
        }
    }
}

pub(super) struct Blocks {
    /// The most in a block.
    points: usize,
    /// For all the fields: the shares of one point, and those of a block with room for their total.
    point_bytes: usize,
    pub bytes: usize,
}

impl Blocks {
    #[inline]
    pub fn of(lattice: &Lattice, frame: &Frame<'_>) -> Self {
        let mut blocks = Self { points: BLOCK_ELEMENTS, point_bytes: 0, bytes: 0 };
        for (_, field) in shares(lattice) {
            blocks.points = blocks.points.min(block_points(frame.rows(field.index).len));
        }
        for (_, field) in shares(lattice) {
            blocks.point_bytes += result(frame, field).len();
            blocks.bytes += blocks.room(result(frame, field).len());
        }
        blocks
    }

    fn room(&self, share_bytes: usize) -> usize {
        ((self.points + 1) * share_bytes + 1).next_multiple_of(MAX_ALIGN)
    }

    /// Should a tile's shares need buffers.
    pub fn least_buffer_bytes(&self) -> usize {
        self.points * self.point_bytes
    }

    /// Runs the walk's tile, which is a piece.
    ///
    /// # Safety
    ///
    /// The walk's grids have been found. `room` has [`Self::bytes`], and begins on a cache line.
    pub unsafe fn run(&self, walk: &mut Walk<'_>, room: &mut [u8]) -> Result<(), String> {
        let mut is_first = !walk.lattice.follows_a_panel();
        // SAFETY: as the caller promises.
        unsafe { self.cut(walk, 0, room.as_mut_ptr(), &mut is_first) }
    }

    /// Takes as many indices of a dimension as fit in a block, or one.
    unsafe fn cut(
        &self,
        walk: &mut Walk<'_>,
        dim: usize,
        room: *mut u8,
        is_first: &mut bool,
    ) -> Result<(), String> {
        let Some(all) = walk.tile.get(dim).cloned() else {
            // SAFETY: as the caller promises, and the tile is now a block.
            return unsafe { self.run_block(walk, room, std::mem::take(is_first)) };
        };
        let inner: usize = volume(&walk.tile[dim + 1..]);
        let most = (self.points / inner).max(1);
        for start in all.clone().step_by(most) {
            walk.tile[dim] = start..all.end.min(start + most as isize);
            // SAFETY: as the caller promises.
            unsafe { self.cut(walk, dim + 1, room, is_first) }?;
        }
        walk.tile[dim] = all;
        Ok(())
    }

    unsafe fn run_block(
        &self,
        walk: &mut Walk<'_>,
        room: *mut u8,
        is_first: bool,
    ) -> Result<(), String> {
        let Walk { lattice, frame, .. } = *walk;
        let points: usize = volume(walk.tile);
        assert!(points <= self.points);
        let mut next = room;
        for (at, field) in shares(lattice) {
            let result = result(frame, field);
            walk.sources[at].find_shares(walk.tile, next, result.len());
            if frame.is_checked && is_first && !result.is_empty() {
                // SAFETY: both are valid. A share that goes unwritten then shows the result's poison.
                unsafe { next.write_bytes(*result.cast::<u8>(), self.points * result.len()) };
            }
            next = next.wrapping_add(self.room(result.len()));
        }
        // SAFETY: all the sources have now been found.
        unsafe { walk.nest(0) }?;
        next = room;
        for (_, field) in shares(lattice) {
            // SAFETY: the result is this call's, and the walk is done with the room.
            let (result, bytes) = unsafe {
                let result = &mut *result(frame, field);
                let bytes = std::slice::from_raw_parts_mut(next, (points + 1) * result.len());
                (result, bytes)
            };
            add_block(field, frame.level, bytes, result, is_first);
            next = next.wrapping_add(self.room(result.len()));
        }
        Ok(())
    }
}

/// `bytes` has a block's shares, and then room for one more.
fn add_block(
    field: &PointField,
    level: SimdLevel,
    bytes: &mut [u8],
    result: &mut [u8],
    mut is_first: bool,
) {
    let (Some(fold), Some(Reduction::Combined(combine))) = (field.slot.fold, field.slot.reduction)
    else {
        unreachable!("a share has an operator")
    };
    let (mut shares, total) = bytes.split_at_mut(bytes.len() - result.len());
    if result.len() == field.element.size {
        (fold.total)(level, shares, total);
        shares = total;
    }
    for share in shares.chunks_exact(result.len().max(1)) {
        if std::mem::take(&mut is_first) {
            result.copy_from_slice(share)
        } else {
            (combine.pairs)(result, share)
        }
    }
}
