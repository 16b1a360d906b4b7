//! The draft as text, after any pass.

use std::fmt::{self, Display, Formatter};

use index_vec::Idx;

use super::draft::{Draft, Lowered};
use super::node::Node;
use crate::graph::{Flow, Variables};
use crate::plan::{Order, sequence};
use crate::vertex::AccessMap;

impl Display for Lowered {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        programs(f, &self.programs)?;
        for (id, step) in self.steps.iter_enumerated() {
            writeln!(f, "step {}{}", id.index(), if step.is_swap { ", a swap" } else { "" })?;
            for list in [&step.whole_staging, &step.staging_in, &step.nodes, &step.staging_out] {
                for next in list {
                    node(f, next, &self.variables)?;
                }
            }
        }
        Ok(())
    }
}

impl Display for Draft {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        programs(f, &self.programs)?;
        for (id, phase) in self.phases.iter_enumerated() {
            let tasks = phase.tasks.len();
            writeln!(
                f,
                "phase {id}: after {:?}, repeat {}, {tasks} tasks",
                phase.barrier, phase.repeat
            )?;
            for group in &phase.groups {
                match &group.order {
                    Order::Blocks(blocks) => {
                        writeln!(
                            f,
                            "  group of {} grains, {} a block",
                            group.grains, blocks.grains
                        )?;
                    }
                    Order::Strips(strips) => writeln!(f, "  group of {} strips", strips.len())?,
                }
                for buffer in group.buffers() {
                    writeln!(
                        f,
                        "    buffer for {}#{}",
                        self.variables[buffer.variable].name, buffer.variable
                    )?;
                }
                for next in &group.calls {
                    node(f, next, &self.variables)?;
                }
            }
        }
        Ok(())
    }
}

fn programs<S: Idx>(f: &mut Formatter<'_>, programs: &[Vec<Flow<S>>]) -> fmt::Result {
    for (number, flows) in programs.iter().enumerate() {
        writeln!(f, "program {number}: {}", sequence(flows))?;
    }
    Ok(())
}

/// A patch is shown as its variable and offset, and then each loop as `count x stride`.
fn node(f: &mut Formatter<'_>, node: &Node, variables: &Variables) -> fmt::Result {
    const MOST_PATCHES: usize = 4;
    let label = &node.origin.label;
    writeln!(f, "    {} in `{}`: {} units", label.kernel, label.step, node.units)?;
    for port in &node.ports {
        write!(f, "      {:?} {}", port.field.direction, port.field.name)?;
        match port.access {
            AccessMap::Whole => write!(f, ", whole:")?,
            AccessMap::Split { rate, reach } => write!(f, ", rate {rate}, reach {reach}:")?,
            AccessMap::Stepped(steps) => {
                write!(f, ", step {}, skip {}, reach {}:", steps.step, steps.skip, steps.reach)?
            }
        }
        for patch in port.layout().patches().take(MOST_PATCHES) {
            write!(f, " {}#{}+{}", variables[patch.variable].name, patch.variable, patch.offset)?;
            for axis in &patch.axes {
                write!(f, "[{} x {}]", axis.len, axis.stride)?;
            }
        }
        writeln!(f, "{}", if port.layout().patches().len() > MOST_PATCHES { " .." } else { "" })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::{Mode, compile};
    use crate::graph::{Graph, Program, Target};
    use crate::machine::{Hardware, Machine};

    #[test]
    fn every_pass_shows_its_draft() {
        let mut graph = Graph::new(Target::new(1, 1).unwrap());
        let [x, y] = ["x", "y"].map(|name| graph.variable::<u32>(name, [4, 6]).unwrap());
        let program = Program::copy(&x.reverse(0).unwrap(), &y).unwrap();
        let machine = Machine::new(Hardware::TYPICAL, None).unwrap();
        let mut passes = Vec::new();
        let show = &mut |pass: &str, draft: &dyn std::fmt::Display| {
            let text = draft.to_string();
            assert!(
                text.contains("rate 1, reach 0: x#0+18[4 x -6][6 x 1]"),
                "after {pass}:\n{text}"
            );
            passes.push(pass.to_owned());
        };
        let (recipe, _) =
            compile(&graph, &[program], Mode::Optimised, &machine, None, show).unwrap();
        recipe.plan(&|_| Default::default(), show).unwrap();
        assert_eq!(passes.first().unwrap(), "lower");
        assert_eq!(passes.last().unwrap(), "allocate");
    }
}
