//! Copies between two nests of loops.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::memory::{copy, prefetch_line, stream};
use super::transpose::{TILE, transpose, transpose_wide};
use crate::base::arithmetic::chunks;

/// The shortest run of bytes that is streamed. Its ends, which are not whole lines, then matter little.
pub(crate) const STREAMED_RUN: usize = 1024;

/// # Safety
///
/// As for [`copy_nest`], for one run of bytes on each side.
#[inline(always)]
pub(crate) unsafe fn copy_run(from: *const u8, to: *mut u8, bytes: usize, streams: bool) {
    // SAFETY: as the caller promises.
    unsafe {
        match streams && bytes >= STREAMED_RUN {
            true => stream(from, to, bytes),
            false => copy(from, to, bytes),
        }
    }
}

/// One loop of a copy: a count, and the bytes by which each side advances.
#[derive(Clone, Copy)]
pub(crate) struct CopyLoop {
    pub len: usize,
    pub from: isize,
    pub to: isize,
}

impl CopyLoop {
    pub const ONCE: Self = Self { len: 1, from: 0, to: 0 };

    #[inline(always)]
    fn advance(&self, index: usize, (from, to): (*mut u8, *mut u8)) -> (*mut u8, *mut u8) {
        (
            from.wrapping_offset(index as isize * self.from),
            to.wrapping_offset(index as isize * self.to),
        )
    }
}

/// Copies the elements of some loops, which it reorders. None should be of one turn. If it `streams`, transpositions
/// and long runs are written past the cache, and the caller must fence.
///
/// # Safety
///
/// All that the loops reach is valid on both sides, which do not overlap. Nothing else writes the source or touches the destination.
pub(crate) unsafe fn copy_nest(
    nest: &mut [CopyLoop],
    mut size: usize,
    (from, to): (*mut u8, *mut u8),
    streams: bool,
) {
    let mut depth = nest.len();
    // A run that is contiguous on both sides is one larger element.
    if depth > 0 && (nest[depth - 1].from, nest[depth - 1].to) == (size as isize, size as isize) {
        depth -= 1;
        size *= nest[depth].len;
    }
    // The loops that best follow each side go innermost, where they are walked in tiles.
    let mut take = |key: fn(&CopyLoop) -> usize| {
        let Some(at) = (0..depth).min_by_key(|&at| key(&nest[at])) else { return CopyLoop::ONCE };
        nest[at..depth].rotate_left(1);
        depth -= 1;
        nest[depth]
    };
    let inner = take(|next| next.to.unsigned_abs());
    let outer = take(|next| next.from.unsigned_abs().wrapping_sub(1));
    let plane = match size {
        1 => copy_plane::<1>,
        2 => copy_plane::<2>,
        4 => copy_plane::<4>,
        8 => copy_plane::<8>,
        16 => copy_plane::<16>,
        STREAMED_RUN.. => copy_runs,
        _ => copy_plane::<0>,
    };
    for index in 0..nest[..depth].iter().map(|next| next.len).product() {
        let digit =
            |(at, index), next: &CopyLoop| (next.advance(index % next.len, at), index / next.len);
        let (at, _) = nest[..depth].iter().rfold(((from, to), index), digit);
        // SAFETY: this is one iteration of the outer loops.
        unsafe { plane(outer, inner, size, at, streams) }
    }
}

/// Copies two loops' elements, of `SIZE` bytes or, if that is zero, of `size`.
///
/// # Safety
///
/// As for [`copy_nest`].
unsafe fn copy_plane<const SIZE: usize>(
    outer: CopyLoop,
    inner: CopyLoop,
    size: usize,
    at: (*mut u8, *mut u8),
    streams: bool,
) {
    let copy_part = |rows: Range<usize>, columns: Range<usize>, is_by_columns: bool| {
        let corner = inner.advance(columns.start, outer.advance(rows.start, at));
        let [down, along] =
            [CopyLoop { len: rows.len(), ..outer }, CopyLoop { len: columns.len(), ..inner }];
        let loops = if is_by_columns { [along, down] } else { [down, along] };
        // SAFETY: the rows and the columns are within the two loops.
        unsafe { copy_lines::<SIZE>(loops, size, corner) }
    };
    let transposes = SIZE > 0 && (outer.from, inner.to) == (SIZE as isize, SIZE as isize);
    if inner.len < TILE && outer.len > inner.len && SIZE > 0 {
        // Beginning a short line costs more than copying it, so some rows are taken a column at a time.
        for rows in chunks(0..outer.len, 4 * TILE * TILE / inner.len) {
            copy_part(rows, 0..inner.len, true);
        }
        return;
    } else if !transposes || outer.len < TILE {
        for columns in chunks(0..inner.len, if transposes { TILE * TILE } else { inner.len }) {
            copy_part(0..outer.len, columns, false);
        }
        return;
    }
    // Rows a power of two apart share a cache set, so each line is read or written in one go.
    for columns in chunks(0..inner.len, TILE) {
        for rows in chunks(0..outer.len, TILE) {
            if rows.len() < TILE || columns.len() < TILE {
                copy_part(rows, columns.clone(), false);
                continue;
            }
            let corner = inner.advance(columns.start, outer.advance(rows.start, at));
            // SAFETY: a whole tile, whose columns are contiguous in the source and its rows in the destination.
            if !streams && unsafe { transpose_wide::<SIZE>(corner, [inner.from, outer.to]) } {
                continue;
            }
            for column in TILE..2 * TILE {
                prefetch_line(inner.advance(column, corner).0);
            }
            let mut flipped = MaybeUninit::<[[[u8; SIZE]; TILE]; TILE]>::uninit();
            // SAFETY: as above, and either way all of `flipped` is written.
            let flipped = unsafe {
                let sides = (corner.0, flipped.as_mut_ptr().cast());
                if !transpose_wide::<SIZE>(sides, [inner.from, (SIZE * TILE) as isize]) {
                    let mut tile = [[[0; SIZE]; TILE]; TILE];
                    for (column, line) in tile.iter_mut().enumerate() {
                        *line = inner.advance(column, corner).0.cast::<[[u8; SIZE]; TILE]>().read();
                    }
                    flipped.write(transpose(&tile));
                }
                flipped.assume_init_ref()
            };
            for (row, line) in flipped.iter().enumerate() {
                let (from, to) = (line.as_ptr().cast(), outer.advance(row, corner).1);
                // SAFETY: a whole tile's row, which is contiguous in the destination.
                unsafe {
                    match streams && SIZE * TILE >= 64 && to.addr().is_multiple_of(64) {
                        true => stream(from, to, SIZE * TILE),
                        false => std::ptr::copy_nonoverlapping(from, to, SIZE * TILE),
                    }
                }
            }
        }
    }
}

/// # Safety
///
/// As for [`copy_nest`].
unsafe fn copy_runs(
    outer: CopyLoop,
    inner: CopyLoop,
    size: usize,
    at: (*mut u8, *mut u8),
    streams: bool,
) {
    for row in 0..outer.len {
        for (from, to) in (0..inner.len).map(|column| inner.advance(column, outer.advance(row, at)))
        {
            // SAFETY: one element of the two loops.
            unsafe { copy_run(from, to, size, streams) }
        }
    }
}

/// # Safety
///
/// As for [`copy_nest`].
#[inline(never)]
unsafe fn copy_lines<const SIZE: usize>(
    [down, along]: [CopyLoop; 2],
    size: usize,
    at: (*mut u8, *mut u8),
) {
    let len = along.len;
    let each = |along: CopyLoop| {
        for line in 0..down.len {
            for index in 0..len {
                let (from, to) = along.advance(index, down.advance(line, at));
                // SAFETY: one element of the two loops. A captured size would not be constant here.
                unsafe { copy_element(from, to, if SIZE == 0 { size } else { SIZE }) }
            }
        }
    };
    // With constant strides, a broadcast, a reversal and every other element vectorise.
    let unit = SIZE as isize;
    match (along.from, along.to) {
        _ if SIZE == 0 => each(along),
        (0, to) if to == unit => each(CopyLoop { len, from: 0, to: unit }),
        (from, to) if (from, to) == (-unit, unit) => each(CopyLoop { len, from: -unit, to: unit }),
        (from, to) if (from, to) == (unit, -unit) => each(CopyLoop { len, from: unit, to: -unit }),
        (from, to) if (from, to) == (2 * unit, unit) => {
            each(CopyLoop { len, from: 2 * unit, to: unit })
        }
        _ => each(along),
    }
}

/// Two moves that overlap take a short element of any size, where `memcpy` would be a call.
///
/// # Safety
///
/// As for [`copy_run`].
#[inline(always)]
unsafe fn copy_element(from: *const u8, to: *mut u8, size: usize) {
    let both_ends = |each: usize| {
        for at in [0, size - each] {
            // SAFETY: `each` is at most `size`, so these are bytes of the element.
            unsafe { std::ptr::copy_nonoverlapping(from.add(at), to.add(at), each) }
        }
    };
    match size {
        3 => both_ends(2),
        5..=7 => both_ends(4),
        9..=15 => both_ends(8),
        17..=32 => both_ends(16),
        33..=64 => both_ends(32),
        65..=80 => {
            // SAFETY: the element has more bytes than that.
            unsafe { std::ptr::copy_nonoverlapping(from, to, 64) };
            both_ends(16)
        }
        // SAFETY: as the caller promises.
        _ => unsafe { std::ptr::copy_nonoverlapping(from, to, size) },
    }
}
