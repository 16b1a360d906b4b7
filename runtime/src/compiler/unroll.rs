//! Unrolling a counted loop, and giving the copies of its body temporaries of their own.
//!
//! Swaps unroll until the names are back, wavefronts as deep as the cache allows, and ranks as far as one
//! exchange serves. Each says how many turns go together and what those become; this does the rest.

use super::node::Node;
use crate::base::{IdMap, Result, VariableId};
use crate::graph::{Flow, Variables};
use crate::view::Layout;

/// `times` turns as a loop around a `cycle` of so many `turns`, and then what `rest` makes of those left over.
///
/// 7 turns in cycles of 3 are `repeat 2 [cycle]; rest(1)`.
pub(super) fn unroll<S>(
    times: usize,
    turns: usize,
    cycle: Vec<Flow<S>>,
    rest: impl FnOnce(usize) -> Vec<Flow<S>>,
) -> Vec<Flow<S>> {
    debug_assert!(turns > 0);
    let mut flows = Flow::repeated(times / turns, cycle);
    if !times.is_multiple_of(turns) {
        flows.append(&mut rest(times % turns));
    }
    flows
}

/// What stands for each variable in the copy of a body that is being made.
#[derive(Default)]
pub(super) struct Names(IdMap<VariableId, VariableId>);

impl Names {
    /// From here on, a new temporary stands for the variable.
    pub fn renew(&mut self, variable: VariableId, variables: &mut Variables) -> Result<VariableId> {
        let renamed = variables.add_temporary_like(variable)?;
        self.0.insert(variable, renamed);
        Ok(renamed)
    }

    /// From here on, the variable stands for itself.
    pub fn forget(&mut self, variable: VariableId) {
        self.0.insert(variable, variable);
    }

    pub fn of(&self, variable: VariableId) -> VariableId {
        self.0.get(variable).copied().unwrap_or(variable)
    }

    pub fn is_renamed(&self, variable: VariableId) -> bool {
        self.of(variable) != variable
    }

    pub fn in_layout(&self, layout: &Layout) -> Layout {
        layout.moved(|patch| (self.of(patch.variable), patch.offset))
    }

    pub fn apply(&self, node: &mut Node) {
        for port in &mut node.ports {
            if port.layout().variables().any(|variable| self.is_renamed(variable)) {
                port.move_to(self.in_layout(port.layout()));
            }
        }
    }
}
