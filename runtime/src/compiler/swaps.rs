//! Swaps: in a loop they become changes of name, and elsewhere three copies through a temporary.
//!
//! `repeat 5 [b = f(a); swap a b]` becomes `repeat 2 [b = f(a); a = f(b)]; b = f(a)` and one real
//! exchange. A loop with a predicate is unrolled likewise, with a test before each turn. Each copy of the
//! body gets temporaries of its own, so that later passes can still shrink them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::draft::{Lowered, StepId};
use super::node::Node;
use crate::base::arithmetic::intersection;
use crate::base::{Result, VariableId};
use crate::graph::{Flow, Lifetime, Selector};
use crate::machine::tuning::{MOST_RENAMED_NODES, MOST_RENAMED_TURNS};
use crate::view::{Layout, Operand, Patch};

type Flows = Vec<Flow<StepId>>;

/// How often some flows mention each temporary.
type Mentions = BTreeMap<VariableId, usize>;

pub(super) fn resolve_swaps(lowered: &mut Lowered, optimise: bool) -> Result<()> {
    if lowered.steps.iter().any(|step| step.is_swap) {
        let programs = std::mem::take(&mut lowered.programs);
        let all = &mentions(&programs.concat(), lowered);
        lowered.programs = programs
            .iter()
            .map(|flows| resolve(flows, lowered, all, optimise))
            .collect::<Result<_>>()?;
        lowered.steps.iter_mut().filter(|step| step.is_swap).for_each(|step| step.nodes.clear());
    }
    Ok(())
}

fn resolve(
    flows: &[Flow<StepId>],
    lowered: &mut Lowered,
    all: &Mentions,
    optimise: bool,
) -> Result<Flows> {
    let mut resolved = Vec::new();
    for flow in flows {
        let is_loop = optimise && matches!(flow, Flow::Repeat(..) | Flow::While { .. });
        let places = if is_loop { renamable(flow, lowered) } else { Vec::new() };
        match flow {
            Flow::Step(step) if lowered.steps[*step].is_swap => {
                resolved.extend(exchange(&lowered.steps[*step].nodes[0].clone(), lowered)?)
            }
            Flow::Step(_) => resolved.push(flow.clone()),
            _ if places.is_empty() => {
                resolved.extend(flow.try_with_bodies(|body| resolve(body, lowered, all, optimise))?)
            }
            _ => {
                let at_home: Vec<_> = (0..places.len()).collect();
                let mut renamer = Renamer {
                    lowered,
                    places,
                    holders: at_home.clone(),
                    all,
                    names: BTreeMap::new(),
                    nodes: 0,
                };
                resolved.extend(renamer.flows(std::slice::from_ref(flow))?);
                resolved.extend(renamer.restore(&at_home)?);
            }
        }
    }
    Ok(resolved)
}

fn mentions(flows: &[Flow<StepId>], lowered: &Lowered) -> Mentions {
    let mut mentions = Mentions::new();
    let _cannot_fail = Flow::walk(flows, &mut |flow| {
        let nodes = if let Flow::Step(step) = flow { &lowered.steps[*step].nodes[..] } else { &[] };
        let steering = flow.selector().into_iter().flat_map(|it| it.operand.layout.variables());
        let used = nodes.iter().flat_map(Node::used).chain(steering);
        used.filter(|&it| lowered.variables[it].is_temporary())
            .for_each(|it| *mentions.entry(it).or_default() += 1);
        Ok(())
    });
    mentions
}

fn sides(swap: &Node) -> [&Operand; 2] {
    let mut sides = swap.ports().map(|port| &port.operand);
    [(); 2].map(|()| sides.next().expect("a copy has two sides"))
}

/// Later passes fuse the copies, and shrink their temporary.
fn exchange(swap: &Node, lowered: &mut Lowered) -> Result<[Flow<StepId>; 3]> {
    let ([a, b], element) =
        (sides(swap), swap.ports().next().expect("a copy has two sides").field.element);
    let layout =
        lowered.variables.add("swapped", a.layout.len(), element.size, Lifetime::Temporary)?;
    let spare = &Operand { layout, ..a.clone() };
    let copy = |sides| Node::copy(sides, element, &swap.origin.label, swap.origin.location);
    Ok([[a, spare], [b, a], [spare, b]].map(|sides| lowered.add_step(vec![copy(sides)])))
}

/// A contiguous side of a swap.
struct Place {
    variable: VariableId,
    offsets: Range<usize>,
    swap: Node,
}

impl Place {
    fn holds(&self, patch: &Patch) -> bool {
        let bounds = patch.slab().bounds();
        patch.variable == self.variable && intersection(&bounds, &self.offsets) == bounds
    }

    fn is(&self, layout: &Layout) -> bool {
        layout.as_dense() == Some((self.variable, self.offsets.start))
            && layout.len() == self.offsets.len()
    }

    fn is_straddled_by(&self, patch: &Patch) -> bool {
        patch.variable == self.variable
            && !self.holds(patch)
            && !intersection(&patch.slab().bounds(), &self.offsets).is_empty()
    }
}

/// The contiguous sides of a loop's swaps, or none if some view lies partly in one.
fn renamable(flow: &Flow<StepId>, lowered: &Lowered) -> Vec<Place> {
    let (mut places, mut nodes) = (Vec::<Place>::new(), Vec::new());
    let _cannot_fail = Flow::walk(std::slice::from_ref(flow), &mut |flow| {
        let Flow::Step(step) = flow else { return Ok(()) };
        let step = &lowered.steps[*step];
        nodes.extend(&step.nodes);
        for swap in step.nodes.iter().filter(|_| step.is_swap) {
            for Operand { layout, .. } in sides(swap) {
                if let Some((variable, start)) =
                    layout.as_dense().filter(|_| !places.iter().any(|place| place.is(layout)))
                {
                    places.push(Place {
                        variable,
                        offsets: start..start + layout.len(),
                        swap: swap.clone(),
                    });
                }
            }
        }
        Ok(())
    });
    let mut patches =
        nodes.iter().flat_map(|node| node.ports()).flat_map(|port| port.operand.layout.patches());
    if patches.any(|patch| places.iter().any(|place| place.is_straddled_by(patch))) {
        Vec::new()
    } else {
        places
    }
}

struct Renamer<'a> {
    lowered: &'a mut Lowered,
    places: Vec<Place>,
    /// For each place, the one that now holds its contents.
    holders: Vec<usize>,
    all: &'a Mentions,
    /// What stands for each temporary in this copy of a body.
    names: BTreeMap<VariableId, VariableId>,
    /// Those made so far. Loops inside loops would multiply them without end.
    nodes: usize,
}

impl Renamer<'_> {
    fn flows(&mut self, flows: &[Flow<StepId>]) -> Result<Flows> {
        let mut renamed = Vec::new();
        for flow in flows {
            let entry = self.holders.clone();
            match flow {
                Flow::Sync | Flow::Agree | Flow::Exchange(_) => renamed.push(flow.clone()),
                Flow::Step(step) => renamed.extend(self.step(*step)?),
                Flow::Repeat(times, body) => {
                    renamed.extend(self.repeat(*times, body, &self.private_to(flow))?)
                }
                Flow::While { condition, predicate, body } => {
                    let layout = self.lowered.variables.add(
                        "goes on",
                        1,
                        predicate.element.size,
                        Lifetime::Temporary,
                    )?;
                    let goes_on = Selector {
                        operand: Operand { layout, ..predicate.operand.clone() },
                        ..predicate.clone()
                    };
                    let condition = self.turns_while(
                        [condition, body],
                        [predicate, &goes_on],
                        &self.private_to(flow),
                        &entry,
                        1,
                    )?;
                    renamed.push(Flow::While { condition, predicate: goes_on, body: Vec::new() });
                }
                Flow::Switch { .. } => {
                    let mut branch = flow.try_with_bodies(|arm| {
                        Ok([self.flows(arm)?, self.restore(&entry)?].concat())
                    })?;
                    if let Some(Flow::Switch { selector, .. }) = &mut branch {
                        selector.operand.layout = self.renamed(&selector.operand.layout);
                    }
                    renamed.extend(branch);
                }
            }
        }
        Ok(renamed)
    }

    /// The temporaries that nothing but a loop uses. Each turn must write them before it reads them.
    fn private_to(&self, flow: &Flow<StepId>) -> Vec<VariableId> {
        let mut own = mentions(std::slice::from_ref(flow), self.lowered);
        own.retain(|variable, count| self.all[variable] == *count);
        self.places.iter().for_each(|place| _ = own.remove(&place.variable));
        own.into_keys().collect()
    }

    /// A copy of the flows with which a turn begins.
    fn new_turn(&mut self, flows: &[Flow<StepId>], private: &[VariableId]) -> Result<Flows> {
        for &variable in private {
            self.names.insert(variable, self.lowered.variables.add_temporary_like(variable)?);
        }
        self.flows(flows)
    }

    fn renamed(&self, layout: &Layout) -> Layout {
        layout.moved(|patch| match self.places.iter().position(|place| place.holds(patch)) {
            None => (*self.names.get(&patch.variable).unwrap_or(&patch.variable), patch.offset),
            Some(at) => {
                let holder = &self.places[self.holders[at]];
                (
                    holder.variable,
                    patch.offset - self.places[at].offsets.start + holder.offsets.start,
                )
            }
        })
    }

    fn step(&mut self, step: StepId) -> Result<Flows> {
        let (mut nodes, is_swap) =
            (self.lowered.steps[step].nodes.clone(), self.lowered.steps[step].is_swap);
        let place = |side: &Operand| self.places.iter().position(|place| place.is(&side.layout));
        if let Some([Some(a), Some(b)]) = is_swap.then(|| sides(&nodes[0]).map(place)) {
            self.holders.swap(a, b);
            return Ok(Vec::new());
        }
        self.nodes += nodes.len().max(1);
        nodes
            .iter_mut()
            .flat_map(Node::ports_mut)
            .for_each(|port| port.operand.layout = self.renamed(&port.operand.layout));
        Ok(if is_swap {
            exchange(&nodes[0], self.lowered)?.into()
        } else {
            vec![self.lowered.add_step(nodes)]
        })
    }

    fn may_unroll(&mut self, turns: usize, entry: &[usize]) -> bool {
        self.nodes += 1;
        self.holders != entry && turns < MOST_RENAMED_TURNS && self.nodes < MOST_RENAMED_NODES
    }

    /// Unrolls a loop until every name is back where it was.
    fn repeat(
        &mut self,
        times: usize,
        body: &[Flow<StepId>],
        private: &[VariableId],
    ) -> Result<Flows> {
        let (entry, mut turns) = (self.holders.clone(), 1);
        let mut cycle = self.new_turn(body, private)?;
        while turns < times && self.may_unroll(turns, &entry) {
            cycle.extend(self.new_turn(body, private)?);
            turns += 1;
        }
        if times / turns > 1 {
            cycle.extend(self.restore(&entry)?);
        }
        let mut flows = Flow::repeated(times / turns, cycle);
        for _ in 0..times % turns {
            flows.extend(self.new_turn(body, private)?);
        }
        Ok(flows)
    }

    /// As [`Self::repeat`], from some turn on. Afterwards `goes_on` holds the predicate's last value.
    fn turns_while(
        &mut self,
        parts @ [condition, body]: [&Flows; 2],
        selectors @ [predicate, goes_on]: [&Selector; 2],
        private: &[VariableId],
        entry: &[usize],
        turn: usize,
    ) -> Result<Flows> {
        let mut flows = self.new_turn(condition, private)?;
        let value = Operand {
            layout: self.renamed(&predicate.operand.layout),
            ..predicate.operand.clone()
        };
        let label = self.lowered.labels.add(&"the loop's predicate".into(), "copy", None);
        flows.push(self.lowered.add_step(vec![Node::copy(
            [&value, &goes_on.operand],
            predicate.element,
            &label,
            predicate.location,
        )]));
        let at_test = self.holders.clone();
        let leave = self.restore(entry)?;
        self.holders = at_test;
        let mut stay = self.flows(body)?;
        stay.extend(match self.may_unroll(turn, entry) {
            true => self.turns_while(parts, selectors, private, entry, turn + 1)?,
            false => self.restore(entry)?,
        });
        flows.push(Flow::Switch {
            selector: goes_on.clone(),
            cases: vec![(0, leave)],
            default: Some(stay),
        });
        Ok(flows)
    }

    /// Real exchanges that bring the contents to these holders.
    fn restore(&mut self, wanted: &[usize]) -> Result<Flows> {
        let mut flows = Vec::new();
        for (place, &wanted) in wanted.iter().enumerate() {
            let Some(other) = self
                .holders
                .iter()
                .position(|&holder| holder == wanted)
                .filter(|&other| other != place)
            else {
                continue;
            };
            let mut swap = self.places[place].swap.clone();
            for (port, holder) in swap.ports_mut().zip([self.holders[place], wanted]) {
                port.operand.layout = Layout::dense(
                    self.places[holder].variable,
                    self.places[holder].offsets.clone(),
                );
            }
            flows.extend(exchange(&swap, self.lowered)?);
            self.holders.swap(place, other);
        }
        Ok(flows)
    }
}
