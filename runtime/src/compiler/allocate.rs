//! Allocate: variables get homes in the arena, and buffers places in each thread's own memory.
//!
//! Things that are never live together share bytes. In a chain of steps through temporaries `a`,
//! `b` and `c`, `a` is dead by the time `c` is written, so `c` takes its place.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use index_vec::IndexVec;

use super::draft::Draft;
use crate::base::limits::MAX_ALIGN;
use crate::base::{Error, Result, VariableId, VariableSet, sort_by_key};
use crate::graph::Lifetime;
use crate::machine::tuning::{STAGGER, STAGGERED_FROM};
use crate::plan::{Blocks, Home, Memory, Order, Strip};

pub(super) struct Storage {
    pub homes: IndexVec<VariableId, Home>,
    pub shared_bytes: usize,
    pub local_bytes: usize,
}

/// Some bytes, for some time.
struct Tenant {
    bytes: usize,
    live: Range<usize>,
}

const ALWAYS: Range<usize> = 0..usize::MAX;

/// Where each tenant starts, and the bytes that they take together.
#[derive(Debug, PartialEq)]
struct Packing {
    starts: Vec<usize>,
    bytes: usize,
}

pub(super) fn allocate(draft: &mut Draft, share_memory: bool) -> Result<Storage> {
    let live_ranges = draft.live_ranges();
    let mut local_bytes = 0;
    let mut buffered = VariableSet::new();
    let mut windowed = VariableSet::new();
    for phase in &mut draft.phases {
        for group in &mut phase.groups {
            match &mut group.order {
                Order::Blocks(blocks) => {
                    local_bytes = local_bytes.max(allocate_buffers(blocks, &mut buffered)?);
                }
                Order::Strips(strips) => {
                    for strip in strips {
                        local_bytes = local_bytes.max(allocate_windows(strip, &mut windowed)?);
                    }
                }
            }
        }
    }

    let mut tenants = Vec::new();
    for (id, variable) in draft.variables.iter_enumerated() {
        let live = live_ranges[id].clone();
        let is_unused = variable.is_temporary() && live.is_empty();
        let is_elsewhere = matches!(variable.lifetime, Lifetime::Lent)
            || variable.is_constant()
            || buffered.contains(&id)
            || windowed.contains(&id);
        tenants.push(Tenant {
            bytes: if is_unused || is_elsewhere { 0 } else { variable.bytes() },
            live: if variable.is_temporary() && share_memory { live } else { ALWAYS },
        });
    }
    let arena = pack(&tenants)?;

    let mut homes = IndexVec::new();
    let mut homeless_end = 0_usize;
    for (id, variable) in draft.variables.iter_enumerated() {
        let name = variable.name.clone();
        homes.push(if let Lifetime::Constant(values) = &variable.lifetime {
            Home { name, memory: Memory::Constant(values.clone()), bytes: values.len() }
        } else if let Lifetime::Lent = variable.lifetime {
            let start = homeless_end;
            homeless_end = start.saturating_add(variable.bytes());
            Home { name, memory: Memory::Lent(start), bytes: variable.bytes() }
        } else if windowed.contains(&id) {
            let start = homeless_end;
            homeless_end = start.saturating_add(variable.bytes());
            Home { name, memory: Memory::Windows(start..homeless_end), bytes: 0 }
        } else {
            Home {
                name,
                memory: Memory::Arena(arena.starts[id.index()]),
                bytes: tenants[id.index()].bytes,
            }
        });
    }
    Ok(Storage { homes, shared_bytes: arena.bytes, local_bytes })
}

/// Notes their variables in `buffered`, and returns the bytes that they take together.
fn allocate_buffers(blocks: &mut Blocks, buffered: &mut VariableSet) -> Result<usize> {
    sort_by_key(&mut blocks.buffers, |buffer| buffer.variable.index());
    let mut tenants = Vec::new();
    for buffer in &blocks.buffers {
        tenants
            .push(Tenant { bytes: buffer.grain_bytes * blocks.grains, live: buffer.calls.clone() });
        buffered.insert(buffer.variable);
    }
    let packing = pack(&tenants)?;
    for (buffer, &start) in blocks.buffers.iter_mut().zip(&packing.starts) {
        buffer.local = start;
    }
    Ok(packing.bytes)
}

/// As [`allocate_buffers`]. A window that carries nothing from tick to tick is live for only part of each.
fn allocate_windows(strip: &mut Strip, windowed: &mut VariableSet) -> Result<usize> {
    let mut tenants = Vec::new();
    for window in &strip.windows {
        let live = if window.carry > 0 { ALWAYS } else { window.legs.clone() };
        tenants.push(Tenant { bytes: window.bytes, live });
        windowed.insert(window.variable);
    }
    let packing = pack(&tenants)?;
    for (window, &start) in strip.windows.iter_mut().zip(&packing.starts) {
        window.local = start;
    }
    Ok(packing.bytes)
}

/// In order of birth, each takes the smallest gap that holds it. Those that live for ever go first.
fn pack(tenants: &[Tenant]) -> Result<Packing> {
    let mut packing = Packing { starts: vec![0; tenants.len()], bytes: 0 };
    let mut births: Vec<usize> = (0..tenants.len()).filter(|&at| tenants[at].bytes > 0).collect();
    sort_by_key(&mut births, |&at| usize::from(tenants[at].live != ALWAYS));
    sort_by_key(&mut births, |&at| tenants[at].live.start);
    let mut deaths = births.clone();
    sort_by_key(&mut deaths, |&at| tenants[at].live.end);

    let mut gaps = Gaps::default();
    gaps.add(0..isize::MAX as usize / 2);
    let mut deaths = deaths.into_iter().peekable();
    for born in births {
        let tenant = &tenants[born];
        debug_assert!(!tenant.live.is_empty());
        while let Some(dead) = deaths.next_if(|&at| tenants[at].live.end <= tenant.live.start) {
            gaps.add(packing.starts[dead]..packing.starts[dead] + tenants[dead].room());
        }
        let Some(start) = gaps.take(tenant.room()) else {
            return Err(Error::resource("the total size of the tensors overflows"));
        };
        packing.starts[born] = start;
        packing.bytes = packing.bytes.max(start + tenant.room());
    }
    Ok(packing)
}

impl Tenant {
    fn room(&self) -> usize {
        let gap = if self.bytes >= STAGGERED_FROM { STAGGER } else { 0 };
        self.bytes.next_multiple_of(MAX_ALIGN) + gap
    }
}

/// Free bytes. Neighbours merge, so what small things leave can hold a large one.
#[derive(Default)]
struct Gaps {
    /// From each one's start to its end.
    ends: BTreeMap<usize, usize>,
    /// Each one's size and start.
    by_size: BTreeSet<(usize, usize)>,
}

impl Gaps {
    fn add(&mut self, mut gap: Range<usize>) {
        if let Some((&start, &end)) = self.ends.range(..gap.start).next_back()
            && end == gap.start
        {
            self.remove(start);
            gap.start = start;
        }
        if let Some(end) = self.remove(gap.end) {
            gap.end = end;
        }
        self.ends.insert(gap.start, gap.end);
        self.by_size.insert((gap.len(), gap.start));
    }

    /// Returns the end of the gap that began there.
    fn remove(&mut self, start: usize) -> Option<usize> {
        let end = self.ends.remove(&start)?;
        self.by_size.remove(&(end - start, start));
        Some(end)
    }

    fn take(&mut self, size: usize) -> Option<usize> {
        let &(_, start) = self.by_size.range((size, 0)..).next()?;
        let end = self.remove(start)?;
        if start + size < end {
            self.add(start + size..end);
        }
        Some(start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dead_tenant_leaves_its_place_to_a_later_one() {
        let tenants = [(100, 0..2), (128, 1..3), (60, 2..4), (0, 0..9), (200, 3..5)];
        let packing = pack(&tenants.map(|(bytes, live)| Tenant { bytes, live })).unwrap();
        assert_eq!(packing, Packing { starts: vec![0, 128, 0, 0, 64], bytes: 320 });
    }
}
