//! Copies runs of rows whose places and lengths are known only at run time.

use std::fmt::Display;

use tilewright_macros::{Element, vertex};
use tilewright_runtime::{Element, InOut, Input, Integer, Output, Piece};

use crate::out_of_range::offset;

/// One checked entry, counted in rows.
#[derive(Clone, Copy, Element)]
pub(crate) struct Run {
    to: u64,
    from: u64,
    len: u64,
    /// No run up to this one ends later, and no run from this one on starts earlier. With these
    /// a piece of the destination finds its runs without looking at all of them.
    reach: u64,
    floor: u64,
}

impl Run {
    pub fn new(from: usize, to: usize, len: usize) -> Self {
        Self { from: from as u64, to: to as u64, len: len as u64, ..Self::zeroed() }
    }
}

#[vertex]
pub(crate) fn plan_runs<I: Integer>(
    lengths: Input<[I]>,
    src_offsets: Input<[I]>,
    dst_offsets: Input<[I]>,
    runs: Output<[Run]>,
    src_rows: usize,
    dst_rows: usize,
) -> Result<(), String> {
    plan(runs, |entry| {
        let length = lengths[entry];
        let from = first_row(entry, src_offsets[entry], length, src_rows, "the source")?;
        let to = first_row(entry, dst_offsets[entry], length, dst_rows, "the destination")?;
        Ok(Run::new(from, to, offset(length)))
    })
}

/// Where a run starts, if it lies within `rows`. An empty one lies anywhere.
#[inline]
pub(crate) fn first_row<I: Integer>(
    entry: usize,
    start: I,
    length: I,
    rows: usize,
    side: impl Display,
) -> Result<usize, String> {
    match (offset(start), offset(length)) {
        (_, 0) => Ok(0),
        (first, len) if first.saturating_add(len) <= rows => Ok(first),
        _ => Err(format!(
            "sequence {entry}, of length {length} at offset {start}, does not fit in the {rows} rows of {side}"
        )),
    }
}

/// Lists the runs by destination, unless some overlap and so must stay in their own order.
pub(crate) fn plan(
    runs: &mut [Run],
    entry: impl Fn(usize) -> Result<Run, String>,
) -> Result<(), String> {
    let list = |runs: &mut [Run]| {
        let mut count = 0;
        for at in 0..runs.len() {
            runs[count] = entry(at)?;
            count += usize::from(runs[count].len > 0);
        }
        Ok::<_, String>(count)
    };
    let count = list(runs)?;
    runs[..count].sort_unstable_by_key(|run| run.to);
    if runs[..count].windows(2).any(|pair| pair[0].to + pair[0].len > pair[1].to) {
        list(runs)?;
    }
    let (runs, unused) = runs.split_at_mut(count);
    unused.fill(Run { reach: u64::MAX, floor: u64::MAX, ..Run::zeroed() });
    let (mut reach, mut floor) = (0, u64::MAX);
    for run in runs.iter_mut() {
        reach = reach.max(run.to + run.len);
        run.reach = reach;
    }
    for run in runs.iter_mut().rev() {
        floor = floor.min(run.to);
        run.floor = floor;
    }
    Ok(())
}

/// Rows have `width` elements.
#[vertex(split(dst))]
pub(crate) fn copy_runs<T: Element>(
    piece: Piece,
    src: Input<[T]>,
    runs: Input<[Run]>,
    dst: InOut<[T]>,
    width: usize,
) {
    copy(src, runs, dst, piece.start(), width, false);
}

/// As [`copy_runs`], with zeros between the runs.
#[vertex(split(dst))]
pub(crate) fn pad_runs<T: Element>(
    piece: Piece,
    src: Input<[T]>,
    runs: Input<[Run]>,
    dst: Output<[T]>,
    width: usize,
) {
    copy(src, runs, dst, piece.start(), width, true);
}

/// `dst` is the part of the destination that begins at element `first`.
#[inline(never)]
fn copy<T: Element>(src: &[T], runs: &[Run], dst: &mut [T], first: usize, width: usize, pad: bool) {
    let end = first + dst.len();
    let (first_row, end_row) = ((first / width) as u64, end.div_ceil(width) as u64);
    let runs = &runs[runs.partition_point(|run| run.reach <= first_row)..];
    let mut written = 0;
    for run in runs.iter().take_while(|run| run.floor < end_row) {
        let [from, to, len] = [run.from, run.to, run.len].map(|rows| rows as usize * width);
        let (start, stop) = (to.max(first), (to + len).min(end));
        if start >= stop {
            continue;
        }
        if pad && written < start - first {
            dst[written..start - first].fill(T::zeroed());
        }
        dst[start - first..stop - first].copy_from_slice(&src[from + start - to..][..stop - start]);
        written = written.max(stop - first);
    }
    if pad {
        dst[written..].fill(T::zeroed());
    }
}
