//! Allocate: variables get homes in the arena, and buffers places in each thread's own memory.
//!
//! Things that are never live together share bytes. In a chain of steps through temporaries `a`,
//! `b` and `c`, `a` is dead by the time `c` is written, so `c` takes its place.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Range;

use index_vec::IndexVec;

use super::draft::{Draft, DraftGroup};
use crate::base::limits::MAX_ALIGN;
use crate::base::{Error, Result, VariableId};
use crate::graph::{Lifetime, Variable};
use crate::machine::tuning::{STAGGER, STAGGERED_FROM};
use crate::plan::{Buffer, Home, Memory, Strip};
use crate::vertex::Window;

pub(super) struct Storage {
    pub homes: IndexVec<VariableId, Home>,
    pub shared_bytes: usize,
    pub local_bytes: usize,
}

/// Some bytes, for some time.
struct Request {
    bytes: usize,
    live: Range<usize>,
}

pub(super) fn allocate(draft: &mut Draft, share_memory: bool) -> Result<Storage> {
    let (mut live_ranges, mut local_bytes) = (draft.live_ranges(), 0);
    let mut windowed = BTreeSet::new();
    for group in draft.groups_mut() {
        for strip in &mut group.strips {
            local_bytes = local_bytes.max(allocate_windows(strip)?);
            windowed.extend(strip.windows.iter().map(|window| window.variable));
        }
        local_bytes = local_bytes.max(allocate_buffers(group)?);
        let shrunk = group.buffers.iter().filter(|buffer| !buffer.is_streamed);
        shrunk.for_each(|buffer| live_ranges[buffer.variable] = 0..0);
    }
    windowed.iter().for_each(|&variable| live_ranges[variable] = 0..0);
    let request = |(variable, live): (&Variable, Range<usize>)| match variable.is_temporary() {
        false if variable.is_constant() => Request { bytes: 0, live },
        true if live.is_empty() => Request { bytes: 0, live },
        true if share_memory => Request { bytes: variable.bytes(), live },
        _ => Request { bytes: variable.bytes(), live: 0..usize::MAX },
    };
    let requests: Vec<_> = draft.variables.iter().zip(live_ranges).map(request).collect();
    let (starts, shared_bytes) = pack(&requests)?;
    let (homes, mut laid_out) = (draft.variables.iter_enumerated().zip(requests).zip(starts), 0);
    let homes = homes.map(|(((id, variable), request), start)| {
        let (memory, bytes) = match &variable.lifetime {
            Lifetime::Constant(values) => (Memory::Constant(values.clone()), values.len()),
            _ if windowed.contains(&id) => {
                laid_out += variable.bytes();
                (Memory::Windows(laid_out - variable.bytes()..laid_out), 0)
            }
            _ => (Memory::Arena(start), request.bytes),
        };
        Home { name: variable.name.clone(), memory, bytes }
    });
    Ok(Storage { homes: homes.collect(), shared_bytes, local_bytes })
}

/// Returns the bytes that they take together.
fn allocate_buffers(group: &mut DraftGroup) -> Result<usize> {
    group.buffers.sort_by_key(|buffer| buffer.variable);
    let request = |buffer: &Buffer| {
        let end = if buffer.is_streamed { usize::MAX } else { buffer.calls.end };
        Request { bytes: buffer.grain_bytes * group.block, live: buffer.calls.start..end }
    };
    let (starts, bytes) = pack(&group.buffers.iter().map(request).collect::<Vec<_>>())?;
    group.buffers.iter_mut().zip(starts).for_each(|(buffer, start)| buffer.local = start);
    Ok(bytes)
}

/// As [`allocate_buffers`]. A window that carries nothing from tick to tick is live for only part of each.
fn allocate_windows(strip: &mut Strip) -> Result<usize> {
    let request = |window: &Window| Request {
        bytes: window.bytes,
        live: if window.carry > 0 { 0..usize::MAX } else { window.legs.clone() },
    };
    let (starts, bytes) = pack(&strip.windows.iter().map(request).collect::<Vec<_>>())?;
    strip.windows.iter_mut().zip(starts).for_each(|(window, start)| window.local = start);
    Ok(bytes)
}

/// Where each request starts, and the total. In order of birth, each takes the smallest gap that holds it.
fn pack(requests: &[Request]) -> Result<(Vec<usize>, usize)> {
    let mut order: Vec<usize> = (0..requests.len()).filter(|&at| requests[at].bytes > 0).collect();
    order
        .sort_by_key(|&at| (requests[at].live.start, Reverse(requests[at].live.end == usize::MAX)));
    let (mut starts, mut total, mut gaps) = (vec![0; requests.len()], 0, Gaps::default());
    gaps.add(0, isize::MAX as usize / 2);
    // When each is freed, and its start and end.
    let mut busy = BinaryHeap::new();
    for at in order {
        let Request { bytes, live } = &requests[at];
        while let Some(&Reverse((_, start, end))) =
            busy.peek().filter(|Reverse((freed, _, _))| *freed <= live.start)
        {
            busy.pop();
            gaps.add(start, end);
        }
        let size =
            bytes.next_multiple_of(MAX_ALIGN) + if *bytes >= STAGGERED_FROM { STAGGER } else { 0 };
        starts[at] = gaps
            .take(size)
            .ok_or_else(|| Error::resource("the total size of the tensors overflows"))?;
        total = total.max(starts[at] + size);
        busy.push(Reverse((live.end, starts[at], starts[at] + size)));
    }
    Ok((starts, total))
}

/// Free bytes. Neighbours merge, so what small things leave can hold a large one.
#[derive(Default)]
struct Gaps {
    ends: BTreeMap<usize, usize>,
    /// Each one's size and start.
    by_size: BTreeSet<(usize, usize)>,
}

impl Gaps {
    fn add(&mut self, start: usize, end: usize) {
        let before = self.ends.range(..start).next_back().filter(|gap| *gap.1 == start);
        let (start, end) = (before.map_or(start, |gap| *gap.0), self.remove(end).unwrap_or(end));
        self.remove(start);
        self.ends.insert(start, end);
        self.by_size.insert((end - start, start));
    }

    /// Returns the end of the gap that began there.
    fn remove(&mut self, start: usize) -> Option<usize> {
        self.ends.remove(&start).inspect(|end| _ = self.by_size.remove(&(end - start, start)))
    }

    fn take(&mut self, size: usize) -> Option<usize> {
        let &(_, start) = self.by_size.range((size, 0)..).next()?;
        self.remove(start)
            .filter(|&end| start + size < end)
            .into_iter()
            .for_each(|end| self.add(start + size, end));
        Some(start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dead_request_leaves_its_place_to_a_later_one() {
        let requests = [(100, 0..2), (128, 1..3), (60, 2..4), (0, 0..9), (200, 3..5)];
        let packed = pack(&requests.map(|(bytes, live)| Request { bytes, live })).unwrap();
        assert_eq!(packed, (vec![0, 128, 0, 0, 64], 320));
    }
}
