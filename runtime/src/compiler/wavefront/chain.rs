//! The nodes of some phases in one row, for some turns, with what is private to each turn renamed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::super::draft::Labels;
use super::super::node::{Geometry, Node, Port};
use super::sidelines::{When, those};
use crate::base::{Result, VariableId};
use crate::graph::{Lifetime, Variables};
use crate::vertex::Direction;
use crate::view::{Layout, Operand};

#[derive(Default)]
pub(super) struct Chain {
    /// Steps on scalars that need nothing of the others, each followed by a copy of what it wrote.
    pub scalars: Vec<Node>,
    pub nodes: Vec<Node>,
    /// Small steps whose results the others do not need.
    pub totals: Vec<Node>,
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
        (body, whens): (&[&Node], &[When]),
        turns: usize,
        wishes: &Wishes,
        variables: &mut Variables,
        labels: &mut Labels,
    ) -> Result<Self> {
        let during = || those(body, whens, |when| when == When::During);
        let scalars: BTreeSet<_> =
            those(body, whens, |when| when == When::Before).flat_map(Node::written).collect();
        // What the totals read of the wavefront's results takes a new name after each such read.
        let late: BTreeSet<_> =
            those(body, whens, |when| when == When::After).flat_map(Node::used).collect();
        let kept: BTreeSet<_> =
            during().flat_map(Node::written).filter(|it| late.contains(it)).collect();
        let mut spent = BTreeSet::new();
        // A temporary that is always written through the same view starts a new life each time.
        let mut views = BTreeMap::<VariableId, Option<&Layout>>::new();
        for port in during().flat_map(Node::ports).filter(|port| port.field.direction.writes()) {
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
            for (&node, &when) in body.iter().zip(whens) {
                if when == When::Before {
                    node.written().for_each(|variable| _ = builder.names.remove(&variable));
                    builder.chain.scalars.push(node.clone());
                    continue;
                }
                let mut node = node.clone();
                let origin = Arc::clone(&node.origin);
                for port in node.ports() {
                    for variable in port.operand.layout.variables().collect::<BTreeSet<_>>() {
                        let is_reborn = port.field.direction == Direction::Output
                            && views.get(&variable).is_some_and(Option::is_some);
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
                        } else if when == When::After {
                            spent.insert(variable);
                        } else if kept.contains(&variable) {
                            if spent.remove(&variable) || is_new {
                                builder.rename(variable)?;
                            }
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
                match when {
                    When::After => builder.chain.totals.push(node),
                    _ => builder.push(node, &wishes.streamed, labels)?,
                }
            }
        }
        Ok(Self { period: builder.chain.nodes.len() / turns, ..builder.chain })
    }

    /// Whether a node writes only to windows, so that any strip may run it again for itself.
    pub fn is_private(&self, node: usize) -> bool {
        let mut written = self.nodes[node].written().peekable();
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
        let renamed = self.variables.add_temporary_like(variable)?;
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
