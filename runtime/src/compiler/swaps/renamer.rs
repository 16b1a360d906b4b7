//! Copies a loop's body once for each naming of its places.

use super::super::draft::{Lowered, StepId};
use super::super::node::Node;
use super::super::unroll::{Names, unroll};
use super::places::{Holders, Places};
use super::{Flows, as_three_copies};
use crate::base::{IdMap, Result, VariableId};
use crate::graph::{Flow, Lifetime, Selector};
use crate::machine::tuning::{MOST_RENAMED_LEVELS, MOST_RENAMED_NODES, MOST_RENAMED_TURNS};
use crate::view::{Layout, Operand};

/// How often some flows mention each temporary.
pub(super) type Mentions = IdMap<VariableId, usize>;

pub(super) fn mentions(flows: &[Flow<StepId>], lowered: &Lowered) -> Mentions {
    let mut used = Vec::new();
    for flow in Flow::all(flows) {
        if let Flow::Step(step) = flow {
            for node in &lowered.steps[*step].nodes {
                used.append(&mut node.used());
            }
        } else if let Some(selector) = flow.selector() {
            used.extend(selector.operand.layout.variables());
        }
    }
    let mut mentions = Mentions::default();
    for variable in used {
        if lowered.variables[variable].is_temporary() {
            *mentions.get_or_default(variable) += 1;
        }
    }
    mentions
}

/// How deeply loops are nested in some flows.
fn levels(flows: &[Flow<StepId>]) -> usize {
    let mut deepest = 0;
    for flow in flows {
        let is_loop = matches!(flow, Flow::Repeat(..) | Flow::While { .. });
        deepest = deepest.max(usize::from(is_loop) + flow.bodies().map(levels).max().unwrap_or(0));
    }
    deepest
}

pub(super) struct Renamer<'a> {
    lowered: &'a mut Lowered,
    places: Places,
    /// The mentions in all the programs.
    everywhere: &'a Mentions,
    names: Names,
    /// Those made so far. Loops inside loops would multiply them without end.
    nodes: usize,
}

/// A loop with a predicate, while it is being unrolled.
struct WhileLoop<'a> {
    condition: &'a [Flow<StepId>],
    predicate: &'a Selector,
    body: &'a [Flow<StepId>],
    /// Holds the predicate's last value, wherever that was.
    goes_on: Selector,
    private: Vec<VariableId>,
    entry: Holders,
}

impl<'a> Renamer<'a> {
    pub fn new(lowered: &'a mut Lowered, places: Places, everywhere: &'a Mentions) -> Self {
        Self { lowered, places, everywhere, names: Names::default(), nodes: 0 }
    }

    /// The loop, and then the swaps that bring all contents home.
    pub fn whole_loop(mut self, flow: &Flow<StepId>) -> Result<Flows> {
        let at_home = self.places.holders.clone();
        let mut flows = self.flows(std::slice::from_ref(flow))?;
        flows.append(&mut self.restore(&at_home)?);
        Ok(flows)
    }

    fn flows(&mut self, flows: &[Flow<StepId>]) -> Result<Flows> {
        let mut renamed = Vec::new();
        for flow in flows {
            match flow {
                Flow::Sync(_) | Flow::Agree | Flow::Exchange(_) => renamed.push(flow.clone()),
                Flow::Step(step) => renamed.append(&mut self.step(*step)?),
                Flow::Repeat(times, body) => {
                    renamed.append(&mut self.repeat(*times, body, &self.private_to(flow))?)
                }
                Flow::While { condition, predicate, body } => {
                    let goes_on = self.new_selector_like(predicate)?;
                    let private = self.private_to(flow);
                    let entry = self.places.holders.clone();
                    let unrolling =
                        WhileLoop { condition, predicate, body, goes_on, private, entry };
                    let condition = self.turns_while(&unrolling, 1)?;
                    renamed.push(Flow::While {
                        condition,
                        predicate: unrolling.goes_on,
                        body: Vec::new(),
                    });
                }
                Flow::Switch { .. } => renamed.extend(self.switch(flow)?),
            }
        }
        Ok(renamed)
    }

    fn step(&mut self, step: StepId) -> Result<Flows> {
        let mut nodes = self.lowered.steps[step].nodes.clone();
        let is_swap = self.lowered.steps[step].is_swap;
        if is_swap && self.places.swap_names(&nodes[0]) {
            return Ok(Vec::new());
        }
        self.nodes += nodes.len().max(1);
        for node in &mut nodes {
            for port in &mut node.ports {
                port.move_to(self.renamed(port.layout()));
            }
        }
        if is_swap {
            as_three_copies(&nodes[0], self.lowered)
        } else {
            Ok(vec![self.lowered.add_step(nodes)])
        }
    }

    /// Each arm leaves the contents where it found them.
    fn switch(&mut self, flow: &Flow<StepId>) -> Result<Option<Flow<StepId>>> {
        let entry = self.places.holders.clone();
        let mut switch = flow.try_with_bodies(|arm| {
            let mut arm = self.flows(arm)?;
            arm.append(&mut self.restore(&entry)?);
            Ok(arm)
        })?;
        if let Some(Flow::Switch { selector, .. }) = &mut switch {
            selector.operand.layout = self.renamed(&selector.operand.layout);
        }
        Ok(switch)
    }

    /// Unrolls a loop until every name is back where it was.
    fn repeat(
        &mut self,
        times: usize,
        body: &[Flow<StepId>],
        private: &[VariableId],
    ) -> Result<Flows> {
        let entry = self.places.holders.clone();
        let mut cycle = self.new_turn(body, private)?;
        let mut turns = 1;
        while turns < times && self.may_unroll(turns, &entry, levels(body)) {
            cycle.append(&mut self.new_turn(body, private)?);
            turns += 1;
        }
        // A cycle that runs again must end with the names that it began with.
        if times / turns > 1 {
            cycle.append(&mut self.restore(&entry)?);
        }
        // Made here because it can fail, which `unroll`'s closure cannot.
        let mut left_over = Vec::new();
        for _ in 0..times % turns {
            left_over.append(&mut self.new_turn(body, private)?);
        }
        Ok(unroll(times, turns, cycle, |_| left_over))
    }

    /// One turn of a loop with a predicate: its condition, and a branch that either leaves the loop or holds the
    /// body and the next turn. Either way the contents end where they were on entry.
    fn turns_while(&mut self, unrolling: &WhileLoop<'_>, turn: usize) -> Result<Flows> {
        let WhileLoop { condition, predicate, body, goes_on, private, entry } = unrolling;
        let mut flows = self.new_turn(condition, private)?;
        let value = Operand {
            layout: self.renamed(&predicate.operand.layout),
            ..predicate.operand.clone()
        };
        let label = self.lowered.labels.add(&"the loop's predicate".into(), "copy", None);
        let keep_value =
            Node::copy([&value, &goes_on.operand], predicate.element, &label, predicate.location);
        flows.push(self.lowered.add_step(vec![keep_value]));

        let at_test = self.places.holders.clone();
        let leave = self.restore(entry)?;
        self.places.holders = at_test;
        let mut stay = self.flows(body)?;
        if self.may_unroll(turn, entry, levels(condition).max(levels(body))) {
            stay.append(&mut self.turns_while(unrolling, turn + 1)?);
        } else {
            stay.append(&mut self.restore(entry)?);
        }
        flows.push(Flow::Switch {
            selector: goes_on.clone(),
            cases: vec![(0, leave)],
            default: Some(stay),
        });
        Ok(flows)
    }

    fn new_selector_like(&mut self, selector: &Selector) -> Result<Selector> {
        let layout =
            self.lowered.variables.add("goes on", 1, selector.element.size, Lifetime::Temporary)?;
        Ok(Selector { operand: Operand { layout, ..selector.operand.clone() }, ..selector.clone() })
    }

    /// The temporaries that nothing but a loop uses. Each turn must write them before it reads them.
    fn private_to(&self, flow: &Flow<StepId>) -> Vec<VariableId> {
        let mut private = Vec::new();
        for (variable, &count) in mentions(std::slice::from_ref(flow), self.lowered).iter() {
            if count == self.everywhere[variable] && !self.places.has_part_of(variable) {
                private.push(variable);
            }
        }
        private
    }

    /// A copy of the flows with which a turn begins.
    fn new_turn(&mut self, flows: &[Flow<StepId>], private: &[VariableId]) -> Result<Flows> {
        for &variable in private {
            self.names.renew(variable, &mut self.lowered.variables)?;
        }
        self.flows(flows)
    }

    fn renamed(&self, layout: &Layout) -> Layout {
        self.names.in_layout(&self.places.locate(layout))
    }

    /// Whether another turn should follow so many, around so many `levels` of loops. Asking counts as a node, so that even empty loops end.
    fn may_unroll(&mut self, turns: usize, entry: &Holders, levels: usize) -> bool {
        self.nodes += 1;
        self.places.holders != *entry
            && levels < MOST_RENAMED_LEVELS
            && turns < MOST_RENAMED_TURNS
            && self.nodes < MOST_RENAMED_NODES
    }

    fn restore(&mut self, wanted: &Holders) -> Result<Flows> {
        let mut flows = Vec::new();
        for swap in self.places.restore(wanted) {
            flows.append(&mut as_three_copies(&swap, self.lowered)?);
        }
        Ok(flows)
    }
}
