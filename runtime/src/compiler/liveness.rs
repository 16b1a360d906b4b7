//! When each variable is in use.

use std::ops::Range;

use super::fuse::Stage;
use crate::exec::plan::Flow;
use crate::view::Layout;

/// For each variable, from the first phase or predicate that uses it to just past the last.
pub(super) struct Liveness<'a> {
    stages: &'a [Stage],
    lives: Vec<Range<usize>>,
    now: usize,
    /// The start of each loop around `now`, with the variables that must last to its end.
    loops: Vec<(usize, Vec<usize>)>,
}

impl<'a> Liveness<'a> {
    pub fn of(programs: &[Vec<Flow>], stages: &'a [Stage], variables: usize) -> Vec<Range<usize>> {
        let mut liveness = Self { stages, lives: vec![0..0; variables], now: 0, loops: Vec::new() };
        programs.iter().for_each(|flows| liveness.walk(flows));
        liveness.lives
    }

    fn step<'b>(&mut self, layouts: impl IntoIterator<Item = &'b Layout>) {
        for patch in layouts.into_iter().flat_map(Layout::patches) {
            let life = &mut self.lives[patch.variable];
            if life.end > self.now {
                continue;
            }
            *life = if life.end == 0 { self.now } else { life.start }..self.now + 1;
            // What was written before a loop is needed on every turn. What is first written inside
            // is written again on each turn before it is read, or the check would have refused it.
            if let Some((_, outlasting)) =
                self.loops.iter_mut().find(|(start, _)| *start > life.start)
            {
                outlasting.push(patch.variable);
            }
        }
        self.now += 1;
    }

    fn in_loop(&mut self, body: impl FnOnce(&mut Self)) {
        self.loops.push((self.now, Vec::new()));
        body(self);
        for variable in self.loops.pop().into_iter().flat_map(|(_, outlasting)| outlasting) {
            self.lives[variable].end = self.now;
        }
    }

    fn walk(&mut self, flows: &[Flow]) {
        for flow in flows {
            match flow {
                Flow::Phase(stage) => {
                    let nodes = self.stages[*stage].chains.iter().flat_map(|chain| &chain.nodes);
                    self.step(nodes.flat_map(|node| node.ports()).map(|port| &port.operand.layout));
                }
                Flow::Repeat(_, body) => self.in_loop(|this| this.walk(body)),
                Flow::While { condition, predicate, body } => self.in_loop(|this| {
                    this.walk(condition);
                    this.step([&predicate.operand.layout]);
                    this.walk(body);
                }),
                Flow::Switch { selector, cases, default } => {
                    self.step([&selector.operand.layout]);
                    cases.iter().map(|case| &case.1).chain(default).for_each(|arm| self.walk(arm));
                }
            }
        }
    }
}
