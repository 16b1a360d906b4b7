//! Turns what must move between ranks into this rank's messages, and says what they are for.

use std::sync::Arc;

use super::super::draft::StepId;
use super::super::node::Node;
use super::parts::{Key, Parts};
use super::shares::SharedStep;
use super::widen::Stint;
use crate::base::{IdMap, VariableId, VariableSet};
use crate::graph::{Exchange, Flow, Message, Variables};
use crate::machine::tuning::SCALAR_BYTES;
use crate::region::RangeSet;

/// When elements move. They go from their owners to the ranks that lack them, unless they go home.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Before,
    BeforeLoop,
    NextTurn,
    Home,
}

pub(super) struct Post<'a> {
    variables: &'a Variables,
    owners: &'a Parts,
    own_rank: usize,
    exchanges: usize,
}

/// By the other rank.
type Messages = IdMap<usize, Message>;

impl<'a> Post<'a> {
    #[inline]
    pub fn new(variables: &'a Variables, owners: &'a Parts, own_rank: usize) -> Self {
        Self { variables, owners, own_rank, exchanges: 0 }
    }

    /// `parts` are listed under the rank that does not own them. There is no exchange if this rank has no part in it.
    #[inline]
    pub fn exchange(
        &mut self,
        parts: &Parts,
        way: Way,
        stints: &[&Stint<'_>],
    ) -> Option<Flow<StepId>> {
        let mut of_ours = Messages::default();
        let mut of_theirs = Messages::default();
        let mut moved = VariableSet::new();
        for (Key { variable, rank }, set) in parts.iter() {
            moved.insert(variable);
            if rank != self.own_rank {
                self.append(&mut of_ours, rank, variable, set);
                continue;
            }
            for (owner, owned) in self.owners.of(variable) {
                self.append(&mut of_theirs, owner, variable, &owned.intersection(set));
            }
        }
        if moved.is_empty() {
            return None;
        }
        let in_order =
            |messages: &Messages| messages.iter().map(|(_, message)| message.clone()).collect();
        let mut exchange = Exchange {
            number: self.exchanges,
            purpose: self.purpose(&moved, way, stints),
            notes: notes(&moved, way, stints),
            sends: in_order(&of_ours),
            receives: in_order(&of_theirs),
        };
        if way == Way::Home {
            std::mem::swap(&mut exchange.sends, &mut exchange.receives);
        }
        self.exchanges += 1;
        Some(Flow::Exchange(Arc::new(exchange)))
    }

    #[inline]
    fn append(&self, messages: &mut Messages, rank: usize, variable: VariableId, set: &RangeSet) {
        let size = self.variables[variable].element_size;
        for run in set.runs() {
            let message = messages.get_or_insert_with(rank, || Message { rank, runs: Vec::new() });
            message.runs.push((variable, run.start * size..run.end * size));
        }
    }

    #[inline]
    fn purpose(&self, moved: &VariableSet, way: Way, stints: &[&Stint<'_>]) -> String {
        let names = self.names(moved);
        let mut steps = Vec::new();
        for stint in stints {
            steps.extend(stint.steps.iter().filter_map(|step| step.nodes.first()));
        }
        let step = |node: &Node| node.origin.label.step.clone();
        match (way, &steps[..]) {
            (Way::BeforeLoop, _) => format!("{names} before a loop"),
            (Way::NextTurn, _) => format!("{names} for the next turn"),
            (_, []) => format!("{names} for a predicate"),
            (Way::Home, [.., last]) => format!("{names} to its owners, after `{}`", step(last)),
            (Way::Before, [first, ..]) => format!("{names} before `{}`", step(first)),
        }
    }

    /// The first few, in alphabetical order.
    #[inline]
    fn names(&self, variables: &VariableSet) -> String {
        const MOST_NAMES: usize = 4;
        let mut names = Vec::new();
        for variable in variables.iter() {
            insert_sorted(&mut names, format!("`{}`", self.variables[variable].name));
        }
        if names.len() <= MOST_NAMES {
            return names.join(", ");
        }
        format!("{} and {} more", names[..MOST_NAMES].join(", "), names.len() - MOST_NAMES)
    }
}

/// Unless it is there already.
#[inline]
fn insert_sorted(texts: &mut Vec<String>, text: String) {
    if let Err(at) = texts.binary_search(&text) {
        texts.insert(at, text);
    }
}

/// Why an exchange is as large as it is.
#[inline]
fn notes(moved: &VariableSet, way: Way, stints: &[&Stint<'_>]) -> Vec<String> {
    let mut notes = Vec::new();
    if way == Way::Home {
        return notes;
    }
    for stint in stints {
        let mut served = 0;
        for step in stint.steps.iter().filter(|step| !step.is_everywhere) {
            note_whole_fields(step, moved, &mut notes);
            served += 1;
        }
        if way == Way::Before && stint.surplus > 0 && served > 1 {
            let note =
                format!("it serves {served} steps: the ranks repeat some of one another's work");
            insert_sorted(&mut notes, note);
        }
    }
    notes
}

/// Notes the large fields that are sent whole, because their vertex runs on several ranks.
#[inline]
fn note_whole_fields(step: &SharedStep<'_>, moved: &VariableSet, notes: &mut Vec<String>) {
    for shares in step.shares.chunk_by(|a, b| a.node == b.node) {
        let node = &step.nodes[shares[0].node];
        if !node.is_vertex() || shares.iter().all(|share| share.rank == shares[0].rank) {
            continue;
        }
        for port in node.ports.iter().filter(|port| !port.is_split() && port.bytes() > SCALAR_BYTES)
        {
            if port.layout().variables().any(|variable| moved.contains(&variable)) {
                let note = format!(
                    "field `{}` of {} is not split, so all of it is sent to every rank that runs a part",
                    port.field.name, node.origin.label.kernel
                );
                insert_sorted(notes, note);
            }
        }
    }
}
