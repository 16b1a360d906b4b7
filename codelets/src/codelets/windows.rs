//! Windows whose starts are known only at run time: finding them, reading them and writing one.
//!
//! Finding is generic only in the index and moving only in the element, which keeps instances few.
//! Between them each window is a *place*: its offset, then a *room* for each coordinate that asks
//! for one, which is the distance from the window's start to the end of that dimension.

use std::ops::Range;

use tilewright_macros::vertex;
use tilewright_math::simd;
use tilewright_runtime::{Element, InOut, Input, Integer, Output, Piece, Rows, State};

use crate::OutOfRange;
use crate::loop_nest::LoopNest;
use crate::out_of_range::BadIndex;

/// The offset of a skipped window. Moved by any offset within a table, it is still outside it.
pub(crate) const SKIPPED: u64 = 1 << (usize::BITS - 1);

/// What one entry of an index vector means.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Coordinate {
    pub size: usize,
    pub window: usize,
    pub stride: isize,
    pub has_room: bool,
}

#[vertex(split(index, places))]
pub(crate) fn find_windows<I: Integer>(
    index: Input<Rows<I>>,
    places: Output<Rows<u64>>,
    coordinates: State<[Coordinate]>,
    origin: usize,
    policy: OutOfRange,
) -> Result<(), BadIndex> {
    if let (&[Coordinate { size, window, stride, has_room: false }], Some(index), Some(places)) =
        (coordinates, index.as_flat(), places.as_flat_mut())
    {
        for (place, &index) in places.iter_mut().zip(index) {
            let start = policy.start(index, size, window)?;
            *place = start.map_or(SKIPPED, |start| advance(origin, start, stride) as u64);
        }
        return Ok(());
    }
    for (index, place) in index.iter().zip(places) {
        let (mut offset, mut slot) = (Some(origin), 0);
        for (&index, &Coordinate { size, window, stride, has_room }) in
            index.iter().zip(coordinates)
        {
            let start = policy.start(index, size, window)?;
            offset = offset.zip(start).map(|(offset, start)| advance(offset, start, stride));
            if has_room {
                slot += 1;
                place[slot] = (size - start.unwrap_or(0)) as u64;
            }
        }
        place[0] = offset.map_or(SKIPPED, |offset| offset as u64);
    }
    Ok(())
}

#[inline(always)]
fn advance(offset: usize, steps: usize, stride: isize) -> usize {
    offset.wrapping_add_signed((steps as isize).wrapping_mul(stride))
}

/// The order of a gather's result: for each step of `outer`, each window in turn.
#[derive(Clone, Debug)]
pub(crate) struct Windows {
    pub outer: LoopNest,
    pub window: LoopNest,
    /// The length of a place.
    pub place: usize,
}

/// Cut anywhere, even inside a window.
#[vertex(split(out))]
pub(crate) fn read_windows<T: Element>(
    piece: Piece,
    table: Input<[T]>,
    places: Input<[u64]>,
    out: Output<[T]>,
    windows: State<Windows>,
) {
    windows.read(table, places, piece.start(), out);
}

/// Cut with its places, so that those never leave the cache. There is no outer loop.
#[vertex(split(places, out))]
pub(crate) fn read_small_windows<T: Element>(
    table: Input<[T]>,
    places: Input<Rows<u64>>,
    out: Output<Rows<T>>,
    windows: State<Windows>,
) {
    if let (Some(places), Some(out)) = (places.as_flat(), out.as_flat_mut()) {
        return windows.read(table, places, 0, out);
    }
    places.iter().zip(out).for_each(|(place, out)| windows.read(table, place, 0, out));
}

impl Windows {
    /// Only moves memory, so one copy serves every SIMD level.
    #[inline(never)]
    fn read<T: Element>(&self, table: &[T], places: &[u64], first: usize, mut out: &mut [T]) {
        if out.is_empty() {
            return;
        }
        let (len, count) = (self.window.len(), places.len() / self.place);
        let (mut outer, mut pick, mut within) =
            (first / len / count, first / len % count, first % len);
        let are_runs = self.window.is_run();
        while !out.is_empty() {
            let (shift, part) = (self.outer.locate(outer, &[]).0, std::mem::take(&mut out));
            if are_runs && within == 0 && part.len() >= len {
                let rest = count - pick;
                let runs = if rest * len <= part.len() { rest } else { part.len() / len };
                let whole;
                (whole, out) = part.split_at_mut(runs * len);
                read_runs(table, shift, &places[pick..], len, whole);
                pick += runs;
            } else {
                let window;
                (window, out) = part.split_at_mut(part.len().min(len - within));
                let place = &places[pick * self.place..][..self.place];
                let origin = (place[0] as usize).wrapping_add_signed(shift);
                match place[0] {
                    _ if are_runs => {
                        let shift = shift.wrapping_add_unsigned(within);
                        read_run(table, shift, &places[pick..], look_ahead::<T>(len), window)
                    }
                    SKIPPED => window.fill(T::zeroed()),
                    _ => self.window.read(table, origin, &place[1..], within, window),
                }
                (pick, within) = (pick + 1, 0);
            }
            if pick == count {
                (outer, pick) = (outer + 1, 0);
            }
        }
    }
}

/// Up to this many bytes, a run is moved in pieces of constant length.
const SHORT: usize = 64;

/// How many runs of `len` elements ahead to prefetch.
#[inline(always)]
pub(crate) fn look_ahead<T>(len: usize) -> usize {
    4096_usize.div_ceil((len * size_of::<T>()).max(1)).min(16)
}

/// Does `work` on `0..len` a few cache lines at a time, prefetching as much of each `coming` run
/// between pieces. Prefetching a whole run at once would stall as long as reading it does.
#[inline(always)]
pub(crate) fn while_fetching<T, const N: usize>(
    len: usize,
    coming: [&[T]; N],
    mut work: impl FnMut(Range<usize>),
) {
    let piece = (512 / size_of::<T>()).max(1);
    for start in (0..len / piece).map(|index| index * piece) {
        fetch(coming, start..start + piece);
        work(start..start + piece);
    }
    let rest = len / piece * piece..len;
    if !rest.is_empty() {
        fetch(coming, rest.clone());
        work(rest);
    }
}

#[inline(always)]
fn fetch<T, const N: usize>(runs: [&[T]; N], part: Range<usize>) {
    for run in runs {
        if let Some(part) = run.get(part.clone()) {
            simd::prefetch(part);
        }
    }
}

/// `places` may go on past those that `out` has room for.
#[inline(always)]
fn read_runs<T: Element>(table: &[T], shift: isize, places: &[u64], len: usize, out: &mut [T]) {
    match len {
        _ if len * size_of::<T>() > SHORT => {}
        1 => return read_short_runs::<T, 1>(table, shift, places, 1, out),
        2..4 => return read_short_runs::<T, 2>(table, shift, places, len, out),
        4..8 => return read_short_runs::<T, 4>(table, shift, places, len, out),
        8..=16 => return read_short_runs::<T, 8>(table, shift, places, len, out),
        _ => {}
    }
    let ahead = look_ahead::<T>(len);
    for (at, out) in out.chunks_exact_mut(len).enumerate() {
        read_run(table, shift, &places[at..], ahead, out);
    }
}

/// Reads from the first of `places`, and prefetches as much from the one that is `ahead`.
#[inline(always)]
fn read_run<T: Element>(table: &[T], shift: isize, places: &[u64], ahead: usize, out: &mut [T]) {
    let len = out.len();
    let run = |at: usize| run(table, *places.get(at)?, shift, len);
    let Some(now) = run(0) else { return out.fill(T::zeroed()) };
    while_fetching(
        len,
        [run(ahead).unwrap_or_default()],
        #[inline(always)]
        |part| out[part.clone()].copy_from_slice(&now[part]),
    );
}

/// There is none if the window is skipped.
#[inline(always)]
fn run<T>(table: &[T], place: u64, shift: isize, len: usize) -> Option<&[T]> {
    table.get((place as usize).wrapping_add_signed(shift)..)?.get(..len)
}

/// A run of `N` to `2 * N` elements is its first `N` and its last `N`, which need no call to `memcpy`.
#[inline(always)]
fn read_short_runs<T: Element, const N: usize>(
    table: &[T],
    shift: isize,
    places: &[u64],
    len: usize,
    out: &mut [T],
) {
    for (out, &place) in out.chunks_exact_mut(len).zip(places) {
        match run(table, place, shift, len) {
            Some(run) => {
                out[..N].copy_from_slice(&run[..N]);
                out[len - N..].copy_from_slice(&run[len - N..]);
            }
            None => out.fill(T::zeroed()),
        }
    }
}

/// One dimension of a tensor that a window is written into.
#[derive(Clone, Debug)]
pub(crate) struct Extent {
    pub size: usize,
    pub window: usize,
    /// Which of the rooms is this dimension's. With none, the window starts at zero.
    pub slot: Option<usize>,
    /// The part of the dimension that the vertex holds.
    pub band: Range<usize>,
}

/// Writes the part of one window that falls in `data`, whose rows are the last extent.
#[vertex]
pub(crate) fn write_window<T: Element>(
    slice: Input<[T]>,
    place: Input<[u64]>,
    data: InOut<Rows<T>>,
    extents: State<[Extent]>,
) {
    if place[0] != SKIPPED {
        write(extents, &place[1..], slice, 0, data, 0);
    }
}

/// `from` and `to` number the entries of the dimensions before `extents`.
fn write<T: Element>(
    extents: &[Extent],
    rooms: &[u64],
    slice: &[T],
    from: usize,
    data: &mut Rows<T>,
    to: usize,
) {
    let Some((Extent { size, window, slot, band }, inner)) = extents.split_first() else { return };
    let room = slot.map_or(*size, |slot| rooms[slot] as usize);
    let before_end = room.min(*window);
    for (start, len, skipped) in
        [(size - room, before_end, 0), (0, window - before_end, before_end)]
    {
        let (first, end) = (start.max(band.start), (start + len).min(band.end));
        if first >= end {
            continue;
        }
        let from = from * window + skipped + first - start;
        let held = first - band.start..end - band.start;
        if inner.is_empty() {
            data[to][held].copy_from_slice(&slice[from..][..end - first]);
            continue;
        }
        for (from, at) in (from..).zip(held) {
            write(inner, rooms, slice, from, data, to * band.len() + at);
        }
    }
}
