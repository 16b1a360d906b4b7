//! The nodes of some phases in one row, for some turns, with what is private to each turn renamed.
//!
//! Three kinds of variable take new names. A temporary gets a window for each of its lives. A scalar that is made
//! before the wavefront is copied for each use, since it will have moved on by then. And what is kept for the
//! nodes after the wavefront gets a new home each time that they have had it.

use std::sync::Arc;

use super::super::node::Node;
use super::super::port::Port;
use super::super::stream::{Detour, detour};
use super::super::unroll::Names;
use super::Supplies;
use super::attempt::Candidate;
use super::sidelines::{Sidelines, When};
use super::wishes::Wishes;
use crate::base::{IdMap, Result, VariableId, VariableSet};
use crate::plan::Label;
use crate::vertex::Direction;
use crate::view::{Layout, Operand};

#[derive(Default)]
pub(super) struct Chain {
    /// Scalar steps that need nothing of the others, each followed by a copy of what it wrote.
    pub before: Vec<Node>,
    pub nodes: Vec<Node>,
    /// Light steps whose results the others do not need.
    pub after: Vec<Node>,
    /// The nodes of one turn.
    pub nodes_per_turn: usize,
    /// The new temporaries that are to live in windows, with the variables that they stand for.
    windowed: IdMap<VariableId, VariableId>,
}

impl Chain {
    pub fn of(
        candidate: &Candidate<'_>,
        sidelines: &Sidelines<'_>,
        wishes: &Wishes,
        supplies: &mut Supplies<'_>,
    ) -> Result<Self> {
        let mut builder = Builder {
            chain: Self::default(),
            wishes,
            scalars: sidelines.written(When::Before),
            kept: sidelines.kept_for_after(),
            written_alike: always_written_alike(sidelines),
            used_by_after: VariableSet::new(),
            names: Names::default(),
            keeping: supplies.labels.add(&"keeping scalars for a wavefront".into(), "copy", None),
            supplies,
        };
        for _ in 0..candidate.turns {
            builder.begin_turn();
            for &(when, node) in &sidelines.nodes {
                builder.add(when, node.clone())?;
            }
        }
        debug_assert!(builder.chain.nodes.len().is_multiple_of(candidate.turns));
        Ok(Self { nodes_per_turn: builder.chain.nodes.len() / candidate.turns, ..builder.chain })
    }

    /// Other nodes in place of its own, one for one.
    pub fn with_nodes(&self, nodes: Vec<Node>) -> Self {
        let windowed = self.windowed.clone();
        Self { nodes, nodes_per_turn: self.nodes_per_turn, windowed, ..Self::default() }
    }

    pub fn add_window(&mut self, windowed: VariableId, stands_for: VariableId) {
        self.windowed.insert(windowed, stands_for);
    }

    pub fn has_windows(&self) -> bool {
        !self.windowed.is_empty()
    }

    pub fn is_windowed(&self, variable: VariableId) -> bool {
        self.windowed.contains(variable)
    }

    /// The body's variable that a windowed one is in place of.
    pub fn stands_for(&self, windowed: VariableId) -> VariableId {
        self.windowed[windowed]
    }

    /// Whether a node writes only to windows, so that any strip may run it again for itself.
    pub fn is_private(&self, node: &Node) -> bool {
        let written = node.written();
        !written.is_empty() && written.iter().all(|&variable| self.is_windowed(variable))
    }
}

/// The variables that the wavefront always writes through one view. Each `Output` to such a one starts a new life.
fn always_written_alike(sidelines: &Sidelines<'_>) -> VariableSet {
    let mut first_views = IdMap::<VariableId, &Layout>::default();
    let mut alike = sidelines.written(When::During);
    for (_, node) in sidelines.nodes.iter().filter(|(when, _)| *when == When::During) {
        for port in node.ports.iter().filter(|port| port.writes()) {
            for variable in port.layout().variables() {
                if *first_views.get_or_insert_with(variable, || port.layout()) != port.layout() {
                    alike.remove(&variable);
                }
            }
        }
    }
    alike
}

struct Builder<'a, 's> {
    chain: Chain,
    wishes: &'a Wishes,
    /// What the nodes before the wavefront write.
    scalars: VariableSet,
    /// What the wavefront writes for the nodes after it.
    kept: VariableSet,
    /// What such a node has used since it was last written.
    used_by_after: VariableSet,
    /// See [`always_written_alike`].
    written_alike: VariableSet,
    names: Names,
    /// For the copies of scalars.
    keeping: Arc<Label>,
    supplies: &'a mut Supplies<'s>,
}

impl Builder<'_, '_> {
    /// Only the copies of scalars outlast a turn.
    fn begin_turn(&mut self) {
        for variable in self.wishes.shrunk.iter().chain(self.kept.iter()) {
            if !self.scalars.contains(&variable) {
                self.names.forget(variable);
            }
        }
    }

    fn add(&mut self, when: When, mut node: Node) -> Result<()> {
        if when == When::Before {
            for variable in node.written() {
                self.names.forget(variable);
            }
            self.chain.before.push(node);
            return Ok(());
        }
        for port in &node.ports {
            let mut variables = VariableSet::new();
            variables.extend(port.layout().variables());
            for variable in variables {
                self.name(variable, port, &node, when)?;
            }
        }
        self.names.apply(&mut node);
        if when == When::After {
            self.chain.after.push(node);
            return Ok(());
        }
        self.add_with_streams(node)
    }

    /// Gives a variable that a port is about to use a new name, if it needs one here.
    fn name(&mut self, variable: VariableId, port: &Port, node: &Node, when: When) -> Result<()> {
        let has_own_name = !self.names.is_renamed(variable);
        if self.scalars.contains(&variable) {
            // The scalar will have moved on before this node runs.
            if has_own_name {
                self.copy_scalar(variable, port, node)?;
            }
        } else if when == When::After {
            // A node after the wavefront now needs this home, so the next write must get a new one.
            self.used_by_after.insert(variable);
        } else if self.kept.contains(&variable) {
            if self.used_by_after.remove(&variable) || has_own_name {
                self.names.renew(variable, self.supplies.variables)?;
            }
        } else if self.wishes.shrunk.contains(&variable) {
            // Each life of a temporary has a window of its own.
            let is_reborn =
                port.field.direction == Direction::Output && self.written_alike.contains(&variable);
            if has_own_name || is_reborn {
                let windowed = self.names.renew(variable, self.supplies.variables)?;
                self.chain.add_window(windowed, variable);
            }
        }
        Ok(())
    }

    /// Keeps the value that a scalar has now, for the port of a node that will run later.
    fn copy_scalar(&mut self, variable: VariableId, port: &Port, node: &Node) -> Result<()> {
        let copy = self.names.renew(variable, self.supplies.variables)?;
        let len = self.supplies.variables[variable].len;
        let all_of = |id| Operand {
            layout: Layout::dense(id, 0..len),
            rows: None,
            graph: port.operand().graph,
        };
        let sides = [&all_of(variable), &all_of(copy)];
        self.chain.before.push(Node::copy(
            sides,
            port.field.element,
            &self.keeping,
            node.origin.location,
        ));
        Ok(())
    }

    /// Has the node write each streamed output to a window, and a copy take it on from there.
    fn add_with_streams(&mut self, mut node: Node) -> Result<()> {
        let mut copies = Vec::new();
        for output in node.written() {
            if self.wishes.streamed.contains(&output) {
                let Supplies { variables, labels } = self.supplies;
                let Detour { temporary, copy } =
                    detour(&mut [&mut node], output, variables, labels)?;
                self.chain.add_window(temporary, output);
                copies.push(copy);
            }
        }
        self.chain.nodes.push(node);
        self.chain.nodes.append(&mut copies);
        Ok(())
    }
}
