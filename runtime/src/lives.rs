//! When each variable is in use, for the compiler's phases and for the tile accounting's steps.

use std::collections::HashMap;
use std::ops::Range;

/// Follows a walk over a program, in which a loop's body comes once and a branch's arms in turn.
#[derive(Default)]
pub(crate) struct Lives {
    lives: HashMap<usize, Range<usize>>,
    now: usize,
    /// The start of each loop around `now`, with the variables that must last to its end.
    loops: Vec<(usize, Vec<usize>)>,
}

impl Lives {
    /// The next step uses these variables.
    pub fn step(&mut self, variables: impl IntoIterator<Item = usize>) {
        let now = self.now;
        self.now += 1;
        for variable in variables {
            let life = self.lives.entry(variable).or_insert(now..now);
            if std::mem::replace(&mut life.end, now + 1) > now {
                continue;
            }
            // What was written before a loop is needed on every turn. What is first written inside
            // is written again on each turn before it is read, or the check would have refused it.
            if let Some(entered) = self.loops.iter_mut().find(|(start, _)| *start > life.start) {
                entered.1.push(variable);
            }
        }
    }

    pub fn enter_loop(&mut self) {
        self.loops.push((self.now, Vec::new()));
    }

    pub fn leave_loop(&mut self) {
        for variable in self.loops.pop().into_iter().flat_map(|(_, outlasting)| outlasting) {
            self.lives.entry(variable).and_modify(|life| life.end = self.now);
        }
    }

    /// Takes each variable seen so far, with the steps from its first use to just past its last.
    pub fn drain(&mut self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.lives.drain()
    }
}
