//! Turns what must move between ranks into this rank's messages, and says what they are for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::super::draft::StepId;
use super::parts::Parts;
use super::widen::Stint;
use crate::base::VariableId;
use crate::graph::{Exchange, Flow, Message, Variables};
use crate::machine::tuning::SCALAR_BYTES;
use crate::plan::Kernel;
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

impl<'a> Post<'a> {
    pub fn new(variables: &'a Variables, owners: &'a Parts, own_rank: usize) -> Self {
        Self { variables, owners, own_rank, exchanges: 0 }
    }

    /// `parts` are listed under the rank that does not own them. There is no exchange if this rank has no part in it.
    pub fn exchange(
        &mut self,
        parts: &Parts,
        way: Way,
        stints: &[&Stint<'_>],
    ) -> Option<Flow<StepId>> {
        let (mut own, mut theirs) = (BTreeMap::new(), BTreeMap::new());
        for ((variable, rank), set) in parts.iter() {
            if rank != self.own_rank {
                self.append(&mut own, rank, variable, set);
                continue;
            }
            for (owner, owned) in self.owners.of(variable) {
                self.append(&mut theirs, owner, variable, &owned.intersection(set));
            }
        }
        let moved: BTreeSet<_> = parts.iter().map(|(key, _)| key.0).collect();
        if moved.is_empty() {
            return None;
        }
        let [own, theirs] = [own, theirs].map(|messages| messages.into_values().collect());
        let (sends, receives) = if way == Way::Home { (theirs, own) } else { (own, theirs) };
        let (purpose, notes) = (self.purpose(&moved, way, stints), self.notes(&moved, way, stints));
        self.exchanges += 1;
        Some(Flow::Exchange(Arc::new(Exchange {
            number: self.exchanges - 1,
            purpose,
            notes,
            sends,
            receives,
        })))
    }

    fn append(
        &self,
        messages: &mut BTreeMap<usize, Message>,
        rank: usize,
        variable: VariableId,
        set: &RangeSet,
    ) {
        let size = self.variables[variable].element_size;
        for run in set.runs() {
            let message = messages.entry(rank).or_insert(Message { rank, runs: Vec::new() });
            message.runs.push((variable, run.start * size..run.end * size));
        }
    }

    fn purpose(&self, moved: &BTreeSet<VariableId>, way: Way, stints: &[&Stint<'_>]) -> String {
        const MOST_NAMES: usize = 4;
        let names: BTreeSet<_> =
            moved.iter().map(|&variable| format!("`{}`", self.variables[variable].name)).collect();
        let mut listed = Vec::from_iter(names.iter().take(MOST_NAMES).cloned()).join(", ");
        if names.len() > MOST_NAMES {
            listed += &format!(" and {} more", names.len() - MOST_NAMES);
        }
        let mut steps =
            stints.iter().flat_map(|stint| &stint.steps).filter_map(|step| step.nodes.first());
        match (way, if way == Way::Home { steps.next_back() } else { steps.next() }) {
            (Way::BeforeLoop, _) => format!("{listed} before a loop"),
            (Way::NextTurn, _) => format!("{listed} for the next turn"),
            (Way::Home, Some(node)) => {
                format!("{listed} to its owners, after `{}`", node.origin.label.step)
            }
            (_, Some(node)) => format!("{listed} before `{}`", node.origin.label.step),
            (_, None) => format!("{listed} for a predicate"),
        }
    }

    fn notes(&self, moved: &BTreeSet<VariableId>, way: Way, stints: &[&Stint<'_>]) -> Vec<String> {
        let mut notes = BTreeSet::new();
        for stint in stints.iter().filter(|_| way != Way::Home) {
            let steps = || stint.steps.iter().filter(|step| !step.is_everywhere);
            if way == Way::Before && stint.surplus > 0 && steps().count() > 1 {
                notes.insert(format!(
                    "it serves {} steps: the ranks repeat some of one another's work",
                    steps().count()
                ));
            }
            for step in steps() {
                let parted = step
                    .shares
                    .windows(2)
                    .filter(|pair| pair[0].node == pair[1].node && pair[0].rank != pair[1].rank);
                for node in BTreeSet::from_iter(parted.map(|pair| pair[0].node))
                    .into_iter()
                    .map(|node| &step.nodes[node])
                {
                    let whole = node.ports().filter(|port| {
                        !port.split
                            && port.bytes() > SCALAR_BYTES
                            && matches!(node.kernel, Kernel::Vertex(_))
                    });
                    for port in whole.filter(|port| {
                        port.operand.layout.variables().any(|variable| moved.contains(&variable))
                    }) {
                        let (field, vertex) = (port.field.name, node.origin.label.kernel);
                        notes.insert(format!("field `{field}` of {vertex} is not split, so all of it is sent to every rank that runs a part"));
                    }
                }
            }
        }
        notes.into_iter().collect()
    }
}
