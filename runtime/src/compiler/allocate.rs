//! Allocate: variables get homes in the arena, and buffers places in each thread's own memory.
//!
//! Things that are never live together share bytes. In a chain of steps through temporaries `a`,
//! `b` and `c`, `a` is dead by the time `c` is written, so `c` takes its place.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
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

/// Where each request starts, and the total. In order of birth, each takes the smallest free slot
/// that holds it, or else a new one at the end.
fn pack(requests: &[Request]) -> Result<(Vec<usize>, usize)> {
    let mut order: Vec<usize> = (0..requests.len()).filter(|&at| requests[at].bytes > 0).collect();
    order.sort_by_key(|&at| requests[at].live.start);
    let (mut starts, mut total) = (vec![0; requests.len()], 0_usize);
    // A slot is its size and its start. A busy one comes with the time at which it is freed.
    let mut free: BTreeSet<(usize, usize)> = BTreeSet::new();
    let mut busy: BinaryHeap<Reverse<(usize, (usize, usize))>> = BinaryHeap::new();
    for at in order {
        let Request { bytes, live } = &requests[at];
        while let Some(&Reverse((_, slot))) = busy.peek().filter(|slot| slot.0.0 <= live.start) {
            busy.pop();
            free.insert(slot);
        }
        let size =
            bytes.next_multiple_of(MAX_ALIGN) + if *bytes >= STAGGERED_FROM { STAGGER } else { 0 };
        let slot = free.range((size, 0)..).next().copied().unwrap_or((size, total));
        if !free.remove(&slot) {
            let grown = total.checked_add(size).filter(|&total| total <= isize::MAX as usize / 2);
            total =
                grown.ok_or_else(|| Error::resource("the total size of the tensors overflows"))?;
        }
        starts[at] = slot.1;
        busy.push(Reverse((live.end, slot)));
    }
    Ok((starts, total))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dead_request_leaves_its_place_to_a_later_one() {
        let requests = [(100, 0..2), (128, 1..3), (60, 2..4), (0, 0..9), (200, 3..5)];
        let packed = pack(&requests.map(|(bytes, live)| Request { bytes, live })).unwrap();
        assert_eq!(packed, (vec![0, 128, 0, 0, 256], 512));
    }
}
