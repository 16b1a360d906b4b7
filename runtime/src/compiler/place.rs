//! Place: where each variable's bytes are.
//!
//! A temporary that lives and dies within the blocks of one phase shrinks to one block for each
//! thread. Other temporaries share memory when their lives do not overlap. An output that would
//! leave the cache unread is also built block by block, and then streamed to its home.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Range;

use super::fuse::{Chain, Stage};
use super::{cut, liveness};
use crate::exec::plan::{Flow, Stream};
use crate::graph::Variable;
use crate::limits::MAX_ALIGN;
use crate::machine::Machine;
use crate::vertex::Direction;
use crate::{Error, Result};

pub(super) struct Storage {
    pub homes: Vec<usize>,
    pub shared_bytes: usize,
    pub local_bytes: usize,
    /// For each chain of each stage.
    pub locals: Vec<Vec<Locals>>,
}

/// What one chain keeps in its thread's own memory.
#[derive(Default)]
pub(super) struct Locals {
    /// Each such variable's offset there.
    pub offsets: BTreeMap<usize, usize>,
    pub streams: Vec<Stream>,
}

/// The one contiguous part of a variable that a chain uses, a block at a time.
#[derive(Clone)]
struct Slot {
    /// In bytes, within the variable.
    part: Range<usize>,
    block_bytes: usize,
    calls: Range<usize>,
}

/// For each variable that a chain uses and that `wanted` accepts, its slot if it can have one: the
/// chain must write that part first, and use it only whole and cut like itself.
fn slots(
    chain: &Chain,
    machine: &Machine,
    wanted: impl Fn(usize) -> bool,
) -> BTreeMap<usize, Option<Slot>> {
    let (mut slots, mut block) = (BTreeMap::new(), None);
    for (call, node) in chain.nodes.iter().enumerate() {
        for port in node.ports() {
            let layout = &port.operand.layout;
            for variable in layout.variables().filter(|&variable| wanted(variable)) {
                let follows_blocks =
                    (port.split || chain.grains == 1) && port.operand.unit_width().is_some();
                let dense = layout.single().filter(|patch| patch.is_dense() && follows_blocks);
                let part = dense
                    .map(|patch| patch.offset * port.element.size)
                    .map(|start| start..start + port.bytes());
                let slot = slots.entry(variable).or_insert_with(|| {
                    let part = part.clone().filter(|_| port.direction == Direction::Output)?;
                    let block = *block.get_or_insert_with(|| cut::block(chain, machine));
                    Some(Slot {
                        block_bytes: part.len() / chain.grains * block,
                        part,
                        calls: call..call,
                    })
                });
                *slot = slot.take().filter(|slot| Some(&slot.part) == part.as_ref());
                slot.iter_mut().for_each(|slot| slot.calls.end = call + 1);
            }
        }
    }
    slots
}

pub(super) fn place(
    flows: &[Vec<Flow>],
    stages: &[Stage],
    variables: &[Variable],
    optimize: bool,
    machine: &Machine,
) -> Result<Storage> {
    let lives = liveness::lives(flows, stages, variables.len());
    let confined =
        |variable: usize| variables[variable].is_temporary() && lives[variable].len() == 1;
    let large = |variable: usize| machine.is_large(variables[variable].bytes());
    let chain_slots = |chain| {
        slots(chain, machine, |variable| optimize && (confined(variable) || large(variable)))
    };
    let all_slots: Vec<Vec<_>> =
        stages.iter().map(|stage| stage.chains.iter().map(chain_slots).collect()).collect();

    let mut shrunk: Vec<bool> =
        (0..variables.len()).map(|variable| optimize && confined(variable)).collect();
    for (&variable, slot) in all_slots.iter().flatten().flatten() {
        let limit = machine.l2.max(variables[variable].bytes() / machine.threads);
        shrunk[variable] &= slot.as_ref().is_some_and(|slot| slot.block_bytes <= limit);
    }

    let request = |(number, variable): (usize, &Variable)| match variable.is_temporary() {
        true if shrunk[number] || lives[number].is_empty() => (0, 0..0),
        true if optimize => (variable.bytes(), lives[number].clone()),
        _ => (variable.bytes(), 0..usize::MAX),
    };
    let (homes, shared_bytes) =
        allocate(&variables.iter().enumerate().map(request).collect::<Vec<_>>())?;

    let mut storage = Storage { homes, shared_bytes, local_bytes: 0, locals: Vec::new() };
    for (at, (stage, chains)) in stages.iter().zip(all_slots).enumerate() {
        let mut written: BTreeMap<usize, usize> = BTreeMap::new();
        for (&variable, slot) in chains.iter().flatten() {
            *written.entry(variable).or_default() +=
                slot.as_ref().map_or(0, |slot| slot.part.len());
        }
        let overflows = machine.overflows(stage.touched());
        written.retain(|&variable, &mut bytes| {
            let used_next = || {
                stages.get(at + 1).is_some_and(|next| next.variables().any(|used| used == variable))
            };
            machine.is_huge(bytes) || (overflows && machine.is_large(bytes) && !used_next())
        });
        let streams = |variable, slot: &Slot| {
            written.contains_key(&variable) && slot.block_bytes <= machine.l2 / 2
        };
        let mut locals = Vec::new();
        for (chain, slots) in stage.chains.iter().zip(chains) {
            let slots = slots.into_iter().filter_map(|(variable, slot)| Some((variable, slot?)));
            let slots: Vec<_> = slots
                .filter(|(variable, slot)| shrunk[*variable] || streams(*variable, slot))
                .collect();
            locals.push(storage.localise(chain, &slots, &shrunk)?);
        }
        storage.locals.push(locals);
    }
    Ok(storage)
}

impl Storage {
    fn localise(
        &mut self,
        chain: &Chain,
        slots: &[(usize, Slot)],
        shrunk: &[bool],
    ) -> Result<Locals> {
        let request = |(variable, slot): &(usize, Slot)| {
            (
                slot.block_bytes,
                slot.calls.start..if shrunk[*variable] { slot.calls.end } else { usize::MAX },
            )
        };
        let (offsets, bytes) = allocate(&slots.iter().map(request).collect::<Vec<_>>())?;
        self.local_bytes = self.local_bytes.max(bytes);
        let mut locals = Locals::default();
        for (&(variable, ref slot), local) in slots.iter().zip(offsets) {
            locals.offsets.insert(variable, local);
            if !shrunk[variable] {
                let home = self.homes[variable] + slot.part.start;
                locals.streams.push(Stream {
                    variable,
                    local,
                    home,
                    grain_bytes: slot.part.len() / chain.grains,
                });
            }
        }
        Ok(locals)
    }
}

/// Gives each request of some bytes for some time an offset, and returns those with the total.
fn allocate(requests: &[(usize, Range<usize>)]) -> Result<(Vec<usize>, usize)> {
    // Large blocks a power of two apart would fight over the same cache sets.
    const STAGGER: usize = 17 * MAX_ALIGN;
    let mut order: Vec<usize> = (0..requests.len()).filter(|&at| requests[at].0 > 0).collect();
    order.sort_by_key(|&at| requests[at].1.start);
    let (mut offsets, mut total) = (vec![0; requests.len()], 0_usize);
    let mut free: BTreeSet<(usize, usize)> = BTreeSet::new();
    let mut busy: BinaryHeap<Reverse<(usize, (usize, usize))>> = BinaryHeap::new();
    for at in order {
        let (bytes, life) = &requests[at];
        while let Some(&Reverse((_, block))) = busy.peek().filter(|block| block.0.0 <= life.start) {
            busy.pop();
            free.insert(block);
        }
        let size = bytes.next_multiple_of(MAX_ALIGN) + if *bytes >= 4096 { STAGGER } else { 0 };
        let block = free.range((size, 0)..).next().copied().unwrap_or((size, total));
        if !free.remove(&block) {
            let grown = total.checked_add(size).filter(|&total| total <= isize::MAX as usize / 2);
            total =
                grown.ok_or_else(|| Error::resource("the total size of the tensors overflows"))?;
        }
        offsets[at] = block.1;
        busy.push(Reverse((life.end, block)));
    }
    Ok((offsets, total))
}
