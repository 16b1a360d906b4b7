//! Small nodes that need not be in a wavefront, since they can run before all its turns or after them.
//!
//! A loop's counter is known ahead of time. A total of each turn that only other small nodes use can wait,
//! if each turn keeps its pieces' results apart. So every node that might go is first moved out, and then those
//! that are tied to the rest are taken back, until none is.

use super::super::node::Node;
use super::attempt::Candidate;
use crate::base::{VariableId, VariableSet};
use crate::graph::Variables;
use crate::machine::tuning::{SCALAR_BYTES, can_run_alone, can_wait};
use crate::view::Layout;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum When {
    Before,
    During,
    After,
}

pub(super) struct Sidelines<'a> {
    pub nodes: Vec<(When, &'a Node)>,
}

impl<'a> Sidelines<'a> {
    pub fn of(candidate: &Candidate<'a>, variables: &Variables) -> Self {
        let mut sidelines =
            Self { nodes: candidate.body.iter().map(|&node| (When::During, node)).collect() };
        sidelines.move_before(variables);
        if candidate.turns > 1 {
            sidelines.move_after(candidate);
        }
        sidelines
    }

    /// Scalar nodes that need nothing of the wavefront. Each turn gets a copy of every variable that they write.
    fn move_before(&mut self, variables: &Variables) {
        let is_small = |&variable: &VariableId| variables[variable].bytes() <= SCALAR_BYTES;
        let mut has_changed = self.reassign(When::During, When::Before, &|node| {
            node.is_scalar() && node.written().iter().all(is_small)
        });
        while has_changed {
            let results = self.written(When::During);
            has_changed =
                self.reassign(When::Before, When::During, &|node| node.uses_any(&results));
        }
    }

    /// Light nodes whose results the others do not need, and whose inputs can wait for them.
    fn move_after(&mut self, candidate: &Candidate<'_>) {
        let heaviest = candidate.body.iter().map(|node| node.cost()).max().unwrap_or(0);
        let mut has_changed = self.reassign(When::During, When::After, &|node| {
            can_run_alone(node.cost(), heaviest)
                || (node.is_total() && can_wait(node.cost(), heaviest))
        });
        while has_changed {
            let mut needed = self.used(When::Before);
            needed.extend(self.used(When::During));
            let can_keep_each_turn = |it| candidate.confined.contains(it) && self.is_made_anew(it);
            let mut cannot_wait = self.kept_for_after();
            cannot_wait.retain(|&it| !can_keep_each_turn(it));
            let is_tied = |node: &Node| {
                node.written().iter().any(|it| needed.contains(it)) || node.uses_any(&cannot_wait)
            };
            has_changed = self.reassign(When::After, When::During, &is_tied);
        }
    }

    /// Returns whether it `applies` to any.
    fn reassign(&mut self, from: When, to: When, applies: &dyn Fn(&Node) -> bool) -> bool {
        let mut has_changed = false;
        for (when, node) in &mut self.nodes {
            if *when == from && applies(node) {
                *when = to;
                has_changed = true;
            }
        }
        has_changed
    }

    pub fn written(&self, when: When) -> VariableSet {
        self.variables_of(when, Node::written)
    }

    fn used(&self, when: When) -> VariableSet {
        self.variables_of(when, Node::used)
    }

    fn variables_of(&self, wanted: When, variables: fn(&Node) -> Vec<VariableId>) -> VariableSet {
        let mut all = VariableSet::new();
        for &(when, node) in &self.nodes {
            if when == wanted {
                all.extend(variables(node));
            }
        }
        all
    }

    /// What the wavefront writes and the nodes after it use.
    pub fn kept_for_after(&self) -> VariableSet {
        let used_after = self.used(When::After);
        let mut kept = self.written(When::During);
        kept.retain(|variable| used_after.contains(variable));
        kept
    }

    /// Whether the wavefront only writes a variable, and through the same views in each of its *lives*. A life ends
    /// where a node that runs after the wavefront uses it.
    fn is_made_anew(&self, variable: VariableId) -> bool {
        let mut lives: Vec<Vec<&Layout>> = Vec::new();
        let mut views = Vec::new();
        for &(when, node) in &self.nodes {
            for port in node.ports.iter().filter(|port| port.uses(variable)) {
                if when == When::After {
                    lives.push(std::mem::take(&mut views));
                } else if port.overwrites() {
                    views.push(port.layout());
                } else {
                    return false;
                }
            }
        }
        lives.push(views);
        lives.retain(|views| !views.is_empty());
        lives.iter().all(|views| *views == lives[0])
    }
}
