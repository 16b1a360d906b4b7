//! Lives: a temporary that is written anew several times becomes several temporaries.
//!
//! In `repeat 3 [t = f(x); y = g(t)]; t = f(x); y = g(t)`, each `t` is then confined to the steps around it, and
//! can shrink. A compute set that runs in several places is copied for each.

use super::draft::{Lowered, LoweredStep, StepId, runs};
use super::node::Node;
use super::unroll::Names;
use crate::base::{IdMap, Result, VariableId, VariableSet};
use crate::graph::Flow;
use crate::machine::tuning::MOST_RENAMED_NODES;
use crate::view::Layout;

pub(super) fn part_lives(lowered: &mut Lowered) -> Result<()> {
    let reborn = reborn(lowered);
    if reborn.is_empty() {
        return Ok(());
    }
    let programs = std::mem::take(&mut lowered.programs);
    let mut names = Names::default();
    for program in &programs {
        let renamed = renamed(program, &reborn, &mut names, lowered)?;
        lowered.programs.push(renamed);
    }
    Ok(())
}

/// The views through which some independent nodes overwrite each variable, in order.
fn outputs(nodes: &[Node]) -> IdMap<VariableId, Vec<&Layout>> {
    let mut outputs = IdMap::<VariableId, Vec<&Layout>>::default();
    for node in nodes {
        for port in node.ports.iter().filter(|port| port.overwrites()) {
            for variable in port.layout().variables() {
                outputs.get_or_default(variable).push(port.layout());
            }
        }
    }
    outputs
}

/// How one temporary is written.
struct Births<'a> {
    views: Vec<&'a Layout>,
    count: usize,
    /// The run of steps that last wrote it.
    run: usize,
}

#[derive(Default)]
struct Census<'a> {
    births: IdMap<VariableId, Births<'a>>,
    /// What may be read in another run than wrote it, or is written through different views.
    lasting: VariableSet,
    /// The run that is being counted.
    run: usize,
    /// Those of the steps that run in several places, after the first.
    nodes_to_copy: usize,
    seen: IdMap<StepId, ()>,
}

/// The temporaries with several lives, each of which begins by overwriting the last and ends within its run of steps.
fn reborn(lowered: &Lowered) -> VariableSet {
    let mut census = Census::default();
    for program in &lowered.programs {
        census.flows(program, lowered);
    }
    let mut reborn = VariableSet::new();
    if census.nodes_to_copy <= MOST_RENAMED_NODES {
        for (variable, births) in census.births.iter() {
            if births.count > 1 && !census.lasting.contains(&variable) {
                reborn.insert(variable);
            }
        }
    }
    reborn
}

impl<'a> Census<'a> {
    fn flows(&mut self, flows: &[Flow<StepId>], lowered: &'a Lowered) {
        for run in runs(flows) {
            self.run += 1;
            for flow in run {
                match flow {
                    Flow::Step(step) => self.step(*step, lowered),
                    Flow::Exchange(exchange) => self.lasting.extend(exchange.variables()),
                    _ => {}
                }
                if let Some(selector) = flow.selector() {
                    self.lasting.extend(selector.operand.layout.variables());
                }
                for body in flow.bodies() {
                    self.flows(body, lowered);
                }
            }
        }
    }

    fn step(&mut self, step: StepId, lowered: &'a Lowered) {
        for nodes in lowered.steps[step].lists() {
            self.nodes_to_copy += if self.seen.contains(step) { nodes.len() } else { 0 };
            let outputs = outputs(nodes);
            for port in nodes.iter().flat_map(|node| &node.ports).filter(|port| !port.overwrites())
            {
                for variable in port.layout().variables() {
                    let is_alive = self.births.get(variable).is_some_and(|it| it.run == self.run);
                    if lowered.variables[variable].is_temporary()
                        && (!is_alive || outputs.contains(variable))
                    {
                        self.lasting.insert(variable);
                    }
                }
            }
            for (variable, views) in outputs.iter() {
                if lowered.variables[variable].is_temporary() {
                    let first = || Births { views: views.clone(), count: 0, run: 0 };
                    let births = self.births.get_or_insert_with(variable, first);
                    (births.count, births.run) = (births.count + 1, self.run);
                    if births.views != *views {
                        self.lasting.insert(variable);
                    }
                }
            }
        }
        self.seen.insert(step, ());
    }
}

fn renamed(
    flows: &[Flow<StepId>],
    reborn: &VariableSet,
    names: &mut Names,
    lowered: &mut Lowered,
) -> Result<Vec<Flow<StepId>>> {
    let mut all = Vec::new();
    for flow in flows {
        let Flow::Step(step) = *flow else {
            all.extend(flow.try_with_bodies(|body| renamed(body, reborn, names, lowered))?);
            continue;
        };
        if !lowered.steps[step].lists().into_iter().flatten().any(|node| node.uses_any(reborn)) {
            all.push(Flow::Step(step));
            continue;
        }
        let mut copy: LoweredStep = lowered.steps[step].clone();
        for nodes in copy.lists_mut() {
            for (variable, _) in outputs(nodes).iter().filter(|(it, _)| reborn.contains(it)) {
                names.renew(variable, &mut lowered.variables)?;
            }
            for node in nodes {
                names.apply(node);
            }
        }
        all.push(Flow::Step(lowered.steps.push(copy)));
    }
    Ok(all)
}
