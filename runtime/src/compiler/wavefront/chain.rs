//! The nodes of some phases in one row, for some turns, with what is private to each turn renamed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::super::draft::Labels;
use super::super::node::{Geometry, Node, Port};
use crate::base::{Result, VariableId};
use crate::graph::{Lifetime, Variables};
use crate::machine::tuning::SCALAR_BYTES;
use crate::vertex::Direction;
use crate::view::{Layout, Operand};

#[derive(Default)]
pub(super) struct Chain {
    /// Steps on scalars that need nothing of the others, each followed by a copy of what it wrote.
    pub scalars: Vec<Node>,
    pub nodes: Vec<Node>,
    /// The nodes of one turn.
    pub period: usize,
    /// The new temporaries that are to live in windows, with the variables that they stand for.
    pub windowed: BTreeMap<VariableId, VariableId>,
}

/// The variables of a body that are to go through windows: temporaries, and outputs on their way past
/// the cache.
pub(super) struct Wishes {
    pub shrunk: BTreeSet<VariableId>,
    pub streamed: BTreeSet<VariableId>,
}

pub(super) fn written(node: &Node) -> impl Iterator<Item = VariableId> {
    node.ports()
        .filter(|port| port.field.direction.writes())
        .flat_map(|port| port.operand.layout.variables())
}

fn used(node: &Node) -> impl Iterator<Item = VariableId> {
    node.ports().flat_map(|port| port.operand.layout.variables())
}

/// Which nodes write only scalars, and use nothing that the other nodes write.
fn scalar_nodes(body: &[&Node], variables: &Variables) -> Vec<bool> {
    let is_small = |variable: VariableId| variables[variable].bytes() <= SCALAR_BYTES;
    let mut are_scalar: Vec<_> = body
        .iter()
        .map(|node| node.split_bytes() <= SCALAR_BYTES && written(node).all(is_small))
        .collect();
    loop {
        let others = body.iter().zip(&are_scalar).filter(|(_, is_scalar)| !**is_scalar);
        let theirs: BTreeSet<_> = others.flat_map(|(node, _)| written(node)).collect();
        let stays = |(node, is_scalar): (&&Node, &bool)| {
            *is_scalar && !used(node).any(|variable| theirs.contains(&variable))
        };
        let next: Vec<_> = body.iter().zip(&are_scalar).map(stays).collect();
        if next == std::mem::replace(&mut are_scalar, next.clone()) {
            return are_scalar;
        }
    }
}

/// Whether a port's rows can be found without a table, which could not follow a window.
pub(super) fn can_slide(port: &Port) -> bool {
    match port.geometry() {
        _ if port.results_of.is_some() => false,
        Geometry::Regular { loops, .. } => loops.len() <= 1 || port.row_starts().is_some(),
        Geometry::Listed(_) | Geometry::Ragged { .. } => false,
        _ => true,
    }
}

struct Builder<'a> {
    chain: Chain,
    variables: &'a mut Variables,
    /// What now stands for each variable that has been renamed.
    names: BTreeMap<VariableId, VariableId>,
}

impl Chain {
    pub fn of(
        body: &[&Node],
        turns: usize,
        wishes: &Wishes,
        variables: &mut Variables,
        labels: &mut Labels,
    ) -> Result<Self> {
        let are_scalar = scalar_nodes(body, variables);
        let of_kind = |scalar: bool| {
            body.iter()
                .zip(&are_scalar)
                .filter(move |(_, is_scalar)| **is_scalar == scalar)
                .map(|(node, _)| *node)
        };
        let scalars: BTreeSet<_> = of_kind(true).flat_map(written).collect();
        // A temporary that is always written through the same view starts a new life each time.
        let mut views = BTreeMap::<VariableId, Option<&Layout>>::new();
        for port in
            of_kind(false).flat_map(Node::ports).filter(|port| port.field.direction.writes())
        {
            for variable in port.operand.layout.variables() {
                views
                    .entry(variable)
                    .or_insert(Some(&port.operand.layout))
                    .take_if(|view| **view != port.operand.layout);
            }
        }
        let mut builder = Builder { chain: Self::default(), variables, names: BTreeMap::new() };
        let keeping = labels.add(&"keeping scalars for a wavefront".into(), "copy", None);
        for _ in 0..turns {
            builder.names.retain(|variable, _| scalars.contains(variable));
            for (&node, &is_scalar) in body.iter().zip(&are_scalar) {
                if is_scalar {
                    written(node).for_each(|variable| _ = builder.names.remove(&variable));
                    builder.chain.scalars.push(node.clone());
                    continue;
                }
                let mut node = node.clone();
                let origin = Arc::clone(&node.origin);
                for port in node.ports() {
                    for variable in port.operand.layout.variables().collect::<BTreeSet<_>>() {
                        let is_reborn =
                            port.field.direction == Direction::Output && views[&variable].is_some();
                        let is_new = !builder.names.contains_key(&variable);
                        if scalars.contains(&variable) && is_new {
                            let whole =
                                |layout| Operand { layout, rows: None, graph: port.operand.graph };
                            let [from, to] = [variable, builder.rename(variable)?]
                                .map(|id| whole(Layout::dense(id, 0..builder.variables[id].len)));
                            builder.chain.scalars.push(Node::copy(
                                [&from, &to],
                                port.field.element,
                                &keeping,
                                origin.location,
                            ));
                        } else if wishes.shrunk.contains(&variable)
                            && !scalars.contains(&variable)
                            && (is_new || is_reborn)
                        {
                            let renamed = builder.rename(variable)?;
                            builder.chain.windowed.insert(renamed, variable);
                        }
                    }
                }
                let names = &builder.names;
                for layout in node.ports_mut().map(|port| &mut port.operand.layout) {
                    if layout.variables().any(|variable| names.contains_key(&variable)) {
                        *layout = layout.moved(|patch| {
                            (
                                names.get(&patch.variable).copied().unwrap_or(patch.variable),
                                patch.offset,
                            )
                        });
                    }
                }
                builder.push(node, &wishes.streamed, labels)?;
            }
        }
        Ok(Self { period: builder.chain.nodes.len() / turns, ..builder.chain })
    }

    /// Whether a node writes only to windows, so that any strip may run it again for itself.
    pub fn is_private(&self, node: usize) -> bool {
        let mut written = written(&self.nodes[node]).peekable();
        written.peek().is_some() && written.all(|variable| self.windowed.contains_key(&variable))
    }
}

impl Builder<'_> {
    fn temporary_for(&mut self, variable: VariableId, len: usize) -> Result<VariableId> {
        let (name, size) =
            (self.variables[variable].name.clone(), self.variables[variable].element_size);
        self.variables.add(&name, len, size, Lifetime::Temporary).map(|_| self.variables.last_idx())
    }

    fn rename(&mut self, variable: VariableId) -> Result<VariableId> {
        let renamed = self.temporary_for(variable, self.variables[variable].len)?;
        self.names.insert(variable, renamed);
        Ok(renamed)
    }

    /// Has the node write each `streamed` output to a window, and a copy take it on from there.
    fn push(
        &mut self,
        mut node: Node,
        streamed: &BTreeSet<VariableId>,
        labels: &mut Labels,
    ) -> Result<()> {
        let (origin, mut copies) = (Arc::clone(&node.origin), Vec::new());
        for port in node.ports_mut() {
            let Some(variable) = port
                .operand
                .layout
                .variables()
                .next()
                .filter(|variable| streamed.contains(variable))
            else {
                continue;
            };
            let (len, label) =
                (port.operand.layout.len(), labels.add(&origin.label.step, "stream", None));
            let window = self.temporary_for(variable, len)?;
            self.chain.windowed.insert(window, variable);
            let home = port.operand.clone();
            port.operand.layout = Layout::dense(window, 0..len);
            copies.push(Node {
                streams: true,
                ..Node::copy([&port.operand, &home], port.field.element, &label, origin.location)
            });
        }
        self.chain.nodes.push(node);
        self.chain.nodes.extend(copies);
        Ok(())
    }
}
