//! Tasks: each phase gets a width that suits its cost, and is cut into tasks of about equal cost.
//! Each of that many threads gets a run of them.
//!
//! For tasks of cost 100, groups that cost 400, 30, 30, 30 and 90 become four parts of the first,
//! one task of the next three, and one of the last. Runs follow the data in order, so that a
//! thread meets the same data from phase to phase.

use std::ops::Range;

use super::cuts::quantum;
use super::draft::{Draft, DraftGroup, DraftPhase};
use crate::base::arithmetic::share;
use crate::base::{IdMap, LabelId};
use crate::machine::Machine;
use crate::machine::tuning::TASKS_PER_THREAD;
use crate::plan::Task;

/// Tasks in order, each with its cost.
#[derive(Default)]
struct Tasks {
    tasks: Vec<Task>,
    costs: Vec<usize>,
}

pub(super) fn cut_tasks(draft: &mut Draft, machine: &Machine) {
    for phase in &mut draft.phases {
        let machine = &machine.with(phase.hints);
        let width = machine.width_for_cost(phase.cost());
        let targets = target_costs(phase, width, machine);
        let Tasks { tasks, costs } = cut(&phase.groups, &targets, width, machine);
        phase.ends = deal(&costs, width.min(tasks.len()));
        phase.tasks = tasks;
    }
}

/// For each group, what its tasks should cost.
fn target_costs(phase: &DraftPhase, width: usize, machine: &Machine) -> Vec<usize> {
    // A loop inside the tasks begins their calls anew on each turn, so only one turn pays for that.
    let per_thread = phase.cost_of_a_turn() / width / machine.sharing_cost();
    let per_thread = per_thread.clamp(*TASKS_PER_THREAD.start(), *TASKS_PER_THREAD.end());
    let by_bytes =
        if width > 1 { phase.cost_of_a_turn().div_ceil(width * per_thread) } else { usize::MAX };
    let mut targets = vec![by_bytes; phase.groups.len()];
    if machine.threads == 1 {
        return targets;
    }

    // Unlike a copy, any vertex may prove slow, whatever else the phase holds. So each gets enough tasks.
    let first_vertex =
        |group: &DraftGroup| Some(group.calls.iter().find(|node| !node.is_copy())?.origin.label.id);
    let mut vertex_costs = IdMap::<LabelId, usize>::default();
    for group in &phase.groups {
        if let Some(vertex) = first_vertex(group) {
            let cost = vertex_costs.get_or_default(vertex);
            *cost = cost.saturating_add(group.cost);
        }
    }
    let enough = machine.fewest_tasks().next_multiple_of(width);
    for (group, target) in phase.groups.iter().zip(&mut targets) {
        if let Some(vertex) = first_vertex(group) {
            *target = by_bytes.min(vertex_costs[vertex].div_ceil(enough));
        }
    }
    targets
}

/// Large groups are cut into parts, and small ones go together.
fn cut(groups: &[DraftGroup], targets: &[usize], width: usize, machine: &Machine) -> Tasks {
    let mut all = Tasks::default();
    // The least target of any group in the last task.
    let mut last_target = 0;
    for (at, (group, &target)) in groups.iter().zip(targets).enumerate() {
        let pieces = group.grains.div_ceil(group.multiple);
        let wanted = (group.cost.saturating_add(target / 2) / target).min(pieces);
        if wanted > 1 {
            let fewest = machine.fewest_tasks().max(width * TASKS_PER_THREAD.start());
            let parts = parts(pieces, quantum(group, machine) / group.multiple, wanted, fewest);
            for part in &parts {
                let grains =
                    part.start * group.multiple..group.grains.min(part.end * group.multiple);
                all.tasks.push(Task::Part { group: at, grains });
                all.costs.push(group.cost / parts.len());
            }
        } else if let Some(Task::Whole { groups }) = all.tasks.last_mut()
            && let Some(cost) = all.costs.last_mut()
            && cost.saturating_add(group.cost / 2) <= target.min(last_target)
        {
            groups.end = at + 1;
            *cost = cost.saturating_add(group.cost);
            last_target = target.min(last_target);
        } else {
            all.tasks.push(Task::Whole { groups: at..at + 1 });
            all.costs.push(group.cost);
            last_target = target;
        }
    }
    all
}

/// `0..len` in up to `wanted` parts, cut at multiples of `quantum`. The quantum gives way where it
/// would leave fewer than `fewest`.
fn parts(len: usize, quantum: usize, wanted: usize, fewest: usize) -> Vec<Range<usize>> {
    let count = wanted.min((len / quantum).max(fewest));
    let quantum = if quantum <= len / count { quantum } else { 1 };
    let edge = |part| if part == count { len } else { share(len / quantum, part, count) * quantum };
    (0..count).map(|part| edge(part)..edge(part + 1)).collect()
}

/// Where each thread's run ends. A task goes to the thread whose share of the cost holds its middle.
fn deal(costs: &[usize], threads: usize) -> Vec<u32> {
    let mut total = 0_usize;
    let mut middles = Vec::new();
    for &cost in costs {
        total = total.saturating_add(cost);
        middles.push(total - cost / 2);
    }
    let mut ends = Vec::new();
    for thread in 1..=threads {
        ends.push(middles.partition_point(|&middle| middle <= share(total, thread, threads)) as u32);
    }
    ends
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Hardware;
    use crate::plan::Group;

    #[test]
    fn large_groups_are_cut_and_small_ones_go_together() {
        let groups = [400, 30, 30, 30, 90].map(|cost| Group::new(Vec::new(), 8, cost));
        let machine = Machine::new(Hardware::TYPICAL, Some(2)).unwrap();
        let Tasks { tasks, costs } = cut(&groups, &[100; 5], 2, &machine);
        let part = |grains| Task::Part { group: 0, grains };
        let whole = |groups| Task::Whole { groups };
        assert_eq!(
            tasks,
            [part(0..2), part(2..4), part(4..6), part(6..8), whole(1..4), whole(4..5)]
        );
        assert_eq!(costs, [100, 100, 100, 100, 90, 90]);
    }

    #[test]
    fn parts_keep_to_the_quantum_unless_too_few_would_be_left() {
        assert_eq!(parts(100, 16, 4, 2), [0..16, 16..48, 48..64, 64..100]);
        assert_eq!(parts(100, 40, 4, 2), [0..40, 40..100]);
        assert_eq!(parts(100, 64, 4, 3), [0..33, 33..66, 66..100]);
        assert_eq!(parts(15, 64, 4, 4), [0..3, 3..7, 7..11, 11..15]);
    }

    #[test]
    fn runs_have_about_equal_costs() {
        assert_eq!(deal(&[60, 10, 10, 10, 10, 20], 2), [1, 6]);
    }
}
