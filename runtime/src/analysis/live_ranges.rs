//! When each variable is in use, for the compiler's phases and for the tile accounting's steps.
//!
//! Time is counted in program points: a loop's body comes once, and a branch's arms in turn. In
//! `a = ..; repeat { b = f(a); c = g(b) }`, at points 0, 1 and 2, `b` and `c` are written afresh on
//! each turn and live for 1..3 and 2..3. The next turn needs `a` again, so it lives for 0..3.

use std::collections::HashMap;
use std::ops::Range;

use crate::base::VariableId;
use crate::graph::{Exchange, Flow, Selector};

/// A place in a program at which variables are used.
pub(crate) enum Point<'a, S> {
    Step(&'a S),
    Selector(&'a Selector),
    Exchange(&'a Exchange),
}

#[derive(Default)]
pub(crate) struct LiveRanges {
    ranges: HashMap<VariableId, Range<usize>>,
    now: usize,
    /// The start of each loop around `now`, with the variables that must last to its end.
    loops: Vec<(usize, Vec<VariableId>)>,
}

impl LiveRanges {
    /// Goes on through `flows`, asking what each point `uses`.
    pub fn walk<'a, S, I: IntoIterator<Item = VariableId>>(
        &mut self,
        flows: &'a [Flow<S>],
        uses: &mut impl FnMut(Point<'a, S>) -> I,
    ) {
        for flow in flows {
            match flow {
                Flow::Step(step) => self.point(uses(Point::Step(step))),
                Flow::Exchange(exchange) => self.point(uses(Point::Exchange(exchange))),
                Flow::Sync(_) | Flow::Agree | Flow::Repeat(0, _) => {}
                Flow::Repeat(1, body) => self.walk(body, uses),
                Flow::Repeat(_, body) => self.in_loop(|this| this.walk(body, uses)),
                Flow::While { condition, predicate, body } => self.in_loop(|this| {
                    this.walk(condition, uses);
                    this.point(uses(Point::Selector(predicate)));
                    this.walk(body, uses);
                }),
                Flow::Switch { selector, .. } => {
                    self.point(uses(Point::Selector(selector)));
                    flow.bodies().for_each(|arm| self.walk(arm, uses));
                }
            }
        }
    }

    /// Takes each variable seen so far, with the points from its first use to just past its last.
    pub fn drain(&mut self) -> impl Iterator<Item = (VariableId, Range<usize>)> {
        self.ranges.drain()
    }

    fn point(&mut self, variables: impl IntoIterator<Item = VariableId>) {
        let now = self.now;
        self.now += 1;
        for variable in variables {
            let range = self.ranges.entry(variable).or_insert(now..now);
            if std::mem::replace(&mut range.end, now + 1) > now {
                continue;
            }
            // What was written before a loop is needed on every turn. What is first written inside
            // is written again on each turn before it is read, or the check would have refused it.
            if let Some(entered) = self.loops.iter_mut().find(|(start, _)| *start > range.start) {
                entered.1.push(variable);
            }
        }
    }

    fn in_loop(&mut self, body: impl FnOnce(&mut Self)) {
        self.loops.push((self.now, Vec::new()));
        body(self);
        for variable in self.loops.pop().into_iter().flat_map(|(_, outlasting)| outlasting) {
            self.ranges.entry(variable).and_modify(|range| range.end = self.now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_loop_takes_from_before_it_lives_to_its_end() {
        let step = |uses: &[usize]| {
            Flow::Step(uses.iter().map(|&at| VariableId::new(at)).collect::<Vec<_>>())
        };
        let program = [step(&[0]), Flow::Repeat(2, vec![step(&[0, 1]), step(&[1, 2])]), step(&[3])];
        let mut live = LiveRanges::default();
        live.walk(&program, &mut |point| match point {
            Point::Step(uses) => uses.clone(),
            _ => Vec::new(),
        });
        let mut ranges: Vec<_> = live.drain().collect();
        ranges.sort_by_key(|range| range.0);
        assert_eq!(
            ranges.into_iter().map(|range| range.1).collect::<Vec<_>>(),
            [0..3, 1..3, 2..3, 3..4]
        );
    }
}
