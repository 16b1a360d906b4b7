//! Tasks: each phase is cut into tasks of about equal cost, and each thread gets a run of them.
//!
//! For tasks of cost 100, groups that cost 400, 30, 30, 30 and 90 become four parts of the first,
//! one task of the next three, and one of the last. Runs follow the data in order, so that a
//! thread meets the same data from phase to phase.

use std::ops::Range;

use super::cuts::quantum;
use super::draft::{Draft, DraftGroup, DraftPhase};
use crate::base::arithmetic::share;
use crate::machine::Machine;
use crate::machine::tuning::TASKS_PER_THREAD;
use crate::plan::Task;

pub(super) fn cut_tasks(draft: &mut Draft, machine: &Machine) {
    for phase in &mut draft.phases {
        if machine.threads == 1 || is_sure_to_be_quick(phase, machine) {
            phase.tasks = vec![Task::Whole { groups: 0..phase.groups.len() }];
            phase.ends = vec![1; machine.threads];
            continue;
        }
        let per_thread = phase.cost() / machine.threads / machine.sharing_cost();
        let per_thread = per_thread.clamp(*TASKS_PER_THREAD.start(), *TASKS_PER_THREAD.end());
        let task_cost = phase.cost_of_a_turn().div_ceil(machine.threads * per_thread);
        let costs: Vec<usize>;
        (phase.tasks, costs) = tasks(&phase.groups, task_cost, machine).into_iter().unzip();
        phase.ends = deal(&costs, machine.threads);
    }
}

/// Unlike a vertex, a small copy cannot turn out to be slow.
fn is_sure_to_be_quick(phase: &DraftPhase, machine: &Machine) -> bool {
    let mut nodes = phase.groups.iter().flat_map(|group| &group.calls);
    machine.is_small(phase.cost()) && nodes.all(|node| node.is_copy())
}

/// Tasks that cost about `target`, each with its cost: parts of large groups, and small ones together.
fn tasks(groups: &[DraftGroup], target: usize, machine: &Machine) -> Vec<(Task, usize)> {
    let mut tasks: Vec<(Task, usize)> = Vec::new();
    for (at, group) in groups.iter().enumerate() {
        let wanted = (group.cost.saturating_add(target / 2) / target).min(group.grains);
        let has_room = |cost: usize| cost.saturating_add(group.cost / 2) <= target;
        match tasks.last_mut() {
            _ if wanted > 1 => {
                let fewest = machine.threads * TASKS_PER_THREAD.start();
                let parts = parts(group.grains, quantum(group, machine), wanted, fewest);
                let cost = group.cost / parts.len();
                tasks.extend(parts.map(|grains| (Task::Part { group: at, grains }, cost)));
            }
            Some((Task::Whole { groups }, cost)) if has_room(*cost) => {
                (groups.end, *cost) = (at + 1, cost.saturating_add(group.cost));
            }
            _ => tasks.push((Task::Whole { groups: at..at + 1 }, group.cost)),
        }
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
    use crate::plan::Group;

    #[test]
    fn large_groups_are_cut_and_small_ones_go_together() {
        let groups = [400, 30, 30, 30, 90].map(|cost| Group::new(Vec::new(), 8, cost));
        let tasks = tasks(&groups, 100, &Machine::new(Hardware::host(), Some(2)).unwrap());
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
