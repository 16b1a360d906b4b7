//! The phases during which each variable is in use.

use std::ops::Range;

use super::fuse::Stage;
use crate::exec::plan::Flow;
use crate::lives::Lives;

/// For each variable, from the first phase or predicate that uses it to just past the last.
pub(super) fn lives(
    programs: &[Vec<Flow>],
    stages: &[Stage],
    variables: usize,
) -> Vec<Range<usize>> {
    let (mut lives, mut all) = (Lives::default(), vec![0..0; variables]);
    programs.iter().for_each(|flows| walk(flows, stages, &mut lives));
    lives.drain().for_each(|(variable, life)| all[variable] = life);
    all
}

fn walk(flows: &[Flow], stages: &[Stage], lives: &mut Lives) {
    for flow in flows {
        match flow {
            Flow::Phase(stage) => lives.step(stages[*stage].variables()),
            Flow::Repeat(_, body) => {
                lives.enter_loop();
                walk(body, stages, lives);
                lives.leave_loop();
            }
            Flow::While { condition, predicate, body } => {
                lives.enter_loop();
                walk(condition, stages, lives);
                lives.step(predicate.operand.layout.variables());
                walk(body, stages, lives);
                lives.leave_loop();
            }
            Flow::Switch { selector, cases, default } => {
                lives.step(selector.operand.layout.variables());
                let arms = cases.iter().map(|case| &case.1).chain(default);
                arms.for_each(|arm| walk(arm, stages, lives));
            }
        }
    }
}
