//! Cut: a phase's chains become tasks for the threads, and blocks for the cache.

use super::fuse::{Chain, Stage};
use super::node::{Geometry, Kernel, Node};
use crate::arithmetic::{gcd, share};
use crate::exec::plan::Task;
use crate::machine::Machine;

/// Enough tasks to even out uneven work by stealing, and few enough to cost nothing.
const TASKS_PER_THREAD: std::ops::RangeInclusive<usize> = 4..=64;

/// The tasks of a stage, and where each thread's own run of them ends. Runs have equal costs and
/// follow the data in order, so that a thread meets the same data from phase to phase.
pub(super) fn tasks(stage: &Stage, machine: &Machine) -> (Vec<Task>, Vec<u32>) {
    let (total, repeated) = (stage.cost(), stage.cost().saturating_mul(stage.repeat));
    // Unlike a vertex, a small copy cannot turn out to be slow.
    let mut nodes = stage.chains.iter().flat_map(|chain| &chain.nodes);
    let is_quick =
        machine.is_small(repeated) && nodes.all(|node| matches!(node.kernel, Kernel::Copy(_)));
    if machine.threads == 1 || is_quick {
        return (vec![Task::Whole { groups: 0..stage.chains.len() }], vec![1; machine.threads]);
    }
    let per_thread = repeated / machine.threads / (4 * machine.l1);
    let count =
        machine.threads * per_thread.clamp(*TASKS_PER_THREAD.start(), *TASKS_PER_THREAD.end());
    let target = total.div_ceil(count);

    let mut tasks: Vec<(Task, usize)> = Vec::new();
    for (group, chain) in stage.chains.iter().enumerate() {
        let parts = (chain.cost.saturating_add(target / 2) / target).min(chain.grains);
        match tasks.last_mut() {
            _ if parts > 1 => {
                let quantum = quantum(chain, machine);
                let parts = parts
                    .min((chain.grains / quantum).max(machine.threads * TASKS_PER_THREAD.start()));
                let quantum = quantum.min(chain.grains / parts);
                let edge = |part| {
                    if part == parts {
                        chain.grains
                    } else {
                        share(chain.grains / quantum, part, parts) * quantum
                    }
                };
                let task = |part| Task::Part { group, grains: edge(part)..edge(part + 1) };
                tasks.extend((0..parts).map(|part| (task(part), chain.cost / parts)));
            }
            Some((Task::Whole { groups }, cost))
                if cost.saturating_add(chain.cost / 2) <= target =>
            {
                (groups.end, *cost) = (group + 1, cost.saturating_add(chain.cost));
            }
            _ => tasks.push((Task::Whole { groups: group..group + 1 }, chain.cost)),
        }
    }

    let mut before = 0_usize;
    let midpoint = |&(_, cost): &(Task, usize)| {
        before = before.saturating_add(cost);
        before - cost / 2
    };
    let midpoints: Vec<usize> = tasks.iter().map(midpoint).collect();
    let end = |thread| {
        midpoints.partition_point(|&middle| middle <= share(before, thread, machine.threads)) as u32
    };
    (tasks.into_iter().map(|task| task.0).collect(), (1..=machine.threads).map(end).collect())
}

/// The grains in a block: few enough that what one call writes is still in the first-level cache
/// when the next call reads it.
pub(super) fn block(chain: &Chain, machine: &Machine) -> usize {
    let most = |split| chain.nodes.iter().map(|node| node.bytes(split)).max().unwrap_or(0);
    // A vertex may go through a whole field on every call, which only a larger block pays for.
    let bytes = (machine.l1 / 4).max(most(false).min(machine.l2 / 4));
    let grains = bytes / most(true).div_ceil(chain.grains).max(1);
    let quantum = quantum(chain, machine);
    (grains / quantum).max(1).saturating_mul(quantum).min(chain.grains)
}

/// The grains that cuts should fall on multiples of.
fn quantum(chain: &Chain, machine: &Machine) -> usize {
    let grains = |node: &std::sync::Arc<Node>| {
        least_units(node, machine).div_ceil((node.units / chain.grains).max(1))
    };
    chain.nodes.iter().map(grains).max().unwrap_or(1).max(1)
}

/// Whole cache lines of every split field, and whole tiles of a transposing copy.
fn least_units(node: &Node, machine: &Machine) -> usize {
    let line = 64.min(machine.l1);
    let split = node.ports().filter(|port| port.split);
    let per_port = split.map(|port| {
        let unit = (port.bytes() / node.units.max(1)).max(1);
        // Lining long rows up with cache lines would outgrow a block, and gain little.
        let whole_lines = if unit <= machine.l1 / 128 { line / gcd(line, unit) } else { 1 };
        let is_copy = matches!(node.kernel, Kernel::Copy(_));
        if !is_copy || !matches!(port.geometry(), Geometry::Scattered) {
            return whole_lines;
        }
        let layout = &port.operand.layout;
        let axes = layout.patches().flat_map(|patch| &patch.axes);
        let across = axes.filter(|axis| axis.stride == 1 && axis.step > 1);
        let tiles = across.map(|axis| axis.step * axis.len.min(4 * whole_lines)).max().unwrap_or(0);
        // Patches that interleave are all visited by every call.
        let interleaved =
            layout.patches().filter(|patch| patch.axes.first().is_some_and(|axis| axis.step > 1));
        let rows = interleaved.count().saturating_mul(whole_lines);
        whole_lines.max(tiles).max(rows)
    });
    per_port.max().unwrap_or(1)
}
