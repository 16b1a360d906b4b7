//! Tasks: each phase gets a width that suits its cost, and is cut into tasks of about equal cost.
//! Each of that many threads gets a run of them.
//!
//! For tasks of cost 100, groups that cost 400, 30, 30, 30 and 90 become four parts of the first,
//! one task of the next three, and one of the last. Runs follow the data in order, so that a
//! thread meets the same data from phase to phase.

use std::collections::BTreeMap;
use std::ops::Range;

use super::cuts::quantum;
use super::draft::{Draft, DraftGroup, DraftPhase};
use crate::base::arithmetic::share;
use crate::machine::Machine;
use crate::machine::tuning::TASKS_PER_THREAD;
use crate::plan::{Group, Task};

pub(super) fn cut_tasks(draft: &mut Draft, machine: &Machine) {
    for phase in &mut draft.phases {
        let width = machine.width_for_cost(phase.cost());
        let costs: Vec<usize>;
        let targets = task_costs(phase, width, machine);
        (phase.tasks, costs) =
            tasks(phase.groups.iter().zip(targets), width, machine).into_iter().unzip();
        phase.ends = deal(&costs, width.min(costs.len()));
    }
}

/// For each group, what its tasks should cost.
fn task_costs(phase: &DraftPhase, width: usize, machine: &Machine) -> Vec<usize> {
    let per_thread = phase.cost() / width / machine.sharing_cost();
    let per_thread = per_thread.clamp(*TASKS_PER_THREAD.start(), *TASKS_PER_THREAD.end());
    let by_bytes =
        if width > 1 { phase.cost_of_a_turn().div_ceil(width * per_thread) } else { usize::MAX };
    // Unlike a copy, any vertex may prove slow, whatever else the phase holds.
    let vertex = |group: &DraftGroup| {
        let first = group.calls.iter().find(|node| !node.is_copy() && machine.threads > 1);
        first.map(|node| node.origin.label.id)
    };
    let mut vertex_costs = BTreeMap::new();
    for group in &phase.groups {
        let cost: &mut usize = vertex_costs.entry(vertex(group)).or_default();
        *cost = cost.saturating_add(group.cost);
    }
    let tasks = machine.fewest_tasks().next_multiple_of(width);
    let target = |group| match vertex(group) {
        None => by_bytes,
        label => by_bytes.min(vertex_costs[&label].div_ceil(tasks)),
    };
    phase.groups.iter().map(target).collect()
}

/// Tasks with their costs, for groups with their targets: parts of large ones, and small ones together.
fn tasks<'a>(
    groups: impl Iterator<Item = (&'a DraftGroup, usize)>,
    width: usize,
    machine: &Machine,
) -> Vec<(Task, usize)> {
    let (mut tasks, mut last_target): (Vec<(Task, usize)>, _) = (Vec::new(), 0);
    for (at, (group, target)) in groups.enumerate() {
        let Group { grains, multiple, .. } = *group;
        let wanted =
            (group.cost.saturating_add(target / 2) / target).min(grains.div_ceil(multiple));
        let has_room = |cost: usize| cost.saturating_add(group.cost / 2) <= target.min(last_target);
        match tasks.last_mut() {
            _ if wanted > 1 => {
                let fewest = machine.fewest_tasks().max(width * TASKS_PER_THREAD.start());
                let parts = parts(
                    grains.div_ceil(multiple),
                    quantum(group, machine) / multiple,
                    wanted,
                    fewest,
                );
                let parts =
                    parts.map(|part| part.start * multiple..grains.min(part.end * multiple));
                let cost = group.cost / parts.len();
                tasks.extend(parts.map(|grains| (Task::Part { group: at, grains }, cost)));
            }
            Some((Task::Whole { groups }, cost)) if has_room(*cost) => {
                (groups.end, *cost) = (at + 1, cost.saturating_add(group.cost));
                last_target = target.min(last_target);
                continue;
            }
            _ => tasks.push((Task::Whole { groups: at..at + 1 }, group.cost)),
        }
        last_target = target;
    }
    tasks
}

/// `grains` in up to `wanted` parts, cut at multiples of `quantum`. The quantum gives way where it
/// would leave fewer than `fewest`.
fn parts(
    grains: usize,
    quantum: usize,
    wanted: usize,
    fewest: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> {
    let count = wanted.min((grains / quantum).max(fewest));
    let quantum = quantum.min(grains / count);
    let edge = move |part| match part == count {
        true => grains,
        false => share(grains / quantum, part, count) * quantum,
    };
    (0..count).map(move |part| edge(part)..edge(part + 1))
}

/// Where each thread's run ends. A task goes to the thread whose share of the cost holds its middle.
fn deal(costs: &[usize], threads: usize) -> Vec<u32> {
    let mut total = 0_usize;
    let middle = |&cost: &usize| {
        total = total.saturating_add(cost);
        total - cost / 2
    };
    let middles: Vec<usize> = costs.iter().map(middle).collect();
    let end = |thread| middles.partition_point(|&middle| middle <= share(total, thread, threads));
    (1..=threads).map(|thread| end(thread) as u32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Hardware;

    #[test]
    fn large_groups_are_cut_and_small_ones_go_together() {
        let groups = [400, 30, 30, 30, 90].map(|cost| Group::new(Vec::new(), 8, cost));
        let tasks = tasks(
            groups.iter().zip([100; 5]),
            2,
            &Machine::new(Hardware::TYPICAL, Some(2)).unwrap(),
        );
        let part = |grains| (Task::Part { group: 0, grains }, 100);
        let whole = |groups| (Task::Whole { groups }, 90);
        assert_eq!(
            tasks,
            [part(0..2), part(2..4), part(4..6), part(6..8), whole(1..4), whole(4..5)]
        );
    }

    #[test]
    fn parts_keep_to_the_quantum_unless_too_few_would_be_left() {
        assert_eq!(parts(100, 16, 4, 2).collect::<Vec<_>>(), [0..16, 16..48, 48..64, 64..100]);
        assert_eq!(parts(100, 40, 4, 2).collect::<Vec<_>>(), [0..40, 40..100]);
        assert_eq!(parts(100, 64, 4, 3).collect::<Vec<_>>(), [0..33, 33..66, 66..100]);
    }

    #[test]
    fn runs_have_about_equal_costs() {
        assert_eq!(deal(&[60, 10, 10, 10, 10, 20], 2), [1, 6]);
    }
}
