//! The variables of a body that should go through windows, if planning finds that they can.

use super::super::geometry::{Geometry, row_starts};
use super::super::port::Port;
use super::attempt::{Candidate, Style};
use super::traffic::traffic;
use crate::base::{IdMap, VariableId, VariableSet};
use crate::cpu::STREAMED_RUN;
use crate::graph::Variables;
use crate::vertex::Direction;

pub(super) struct Wishes {
    /// Temporaries that need never exist whole.
    pub shrunk: VariableSet,
    /// Outputs on their way past the cache.
    pub streamed: VariableSet,
    /// The bytes of those that would be, but that a stream's copy cannot be cut into panels.
    pub unstreamed_bytes: usize,
}

impl Wishes {
    pub fn of(candidate: &Candidate<'_>, variables: &Variables) -> Self {
        let mut shrunk = VariableSet::new();
        for (variable, _) in candidate.confined.iter() {
            shrunk.insert(variable);
        }
        for node in &candidate.body {
            for port in node.ports.iter().filter(|port| !can_follow_a_window(port)) {
                for variable in port.layout().variables() {
                    shrunk.remove(&variable);
                }
            }
        }
        let mut wishes =
            Self { shrunk, streamed: streamed(candidate, variables), unstreamed_bytes: 0 };
        if candidate.style != Style::Planes {
            for variable in std::mem::take(&mut wishes.streamed) {
                wishes.unstreamed_bytes += variables[variable].bytes();
            }
        }
        wishes
    }

    pub fn give_up(&mut self, variables: &[VariableId]) {
        for variable in variables {
            let was_wished_for = self.shrunk.remove(variable) | self.streamed.remove(variable);
            debug_assert!(
                was_wished_for || variables.iter().filter(|other| *other == variable).count() > 1
            );
        }
    }
}

/// Whether a port moves with its node, and its rows can be found without a table.
fn can_follow_a_window(port: &Port) -> bool {
    if !port.is_split() || port.holds_results {
        return false;
    }
    match port.geometry() {
        Geometry::Empty | Geometry::Even { .. } | Geometry::Parts(_) | Geometry::Scattered => true,
        Geometry::Nested { .. } => row_starts(port.operand()).is_some(),
        Geometry::Listed(_) | Geometry::Ragged { .. } => false,
    }
}

/// The outputs in long runs that nothing else here uses, and that would leave the cache unread.
fn streamed(candidate: &Candidate<'_>, variables: &Variables) -> VariableSet {
    let Candidate { body, confined, used_next, machine, .. } = candidate;
    let mut streamed = VariableSet::new();
    if candidate.turns > 1 {
        return streamed;
    }
    let touched =
        traffic(body.iter().copied(), variables, &|variable| !confined.contains(variable));
    let mut mentions = IdMap::<VariableId, usize>::default();
    for node in body {
        for variable in node.used() {
            *mentions.get_or_default(variable) += 1;
        }
    }
    for node in body {
        for port in node.ports.iter().filter(|port| port.field.direction == Direction::Output) {
            let Some(patch) = port.layout().single() else { continue };
            let run = patch.axes.last().filter(|axis| axis.is_dense()).map_or(0, |axis| axis.len);
            if mentions[patch.variable] == 1
                && !confined.contains(patch.variable)
                && can_follow_a_window(port)
                && run * port.field.element.size >= STREAMED_RUN.min(machine.l1)
                && machine.leaves_cache_unread(
                    port.bytes(),
                    touched,
                    used_next.contains(&patch.variable),
                )
            {
                streamed.insert(patch.variable);
            }
        }
    }
    streamed
}
