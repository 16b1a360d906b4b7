//! Lower: compute sets and copies become nodes, and so does the staging of fields that cannot be
//! passed in place.

use std::any::TypeId;
use std::collections::HashMap;
use std::panic::Location;
use std::sync::Arc;

use super::node::{Geometry, Kernel, Label, Node, NodeField, Port};
use crate::graph::{Lifetime, SetRecord, Variable, VertexRecord};
use crate::program::Transfer;
use crate::vertex::{Argument, Direction, ElementType, Field, FieldKind, Operand};
use crate::view::Layout;
use crate::{Graph, Result};

/// Steps to run in order; the nodes within each are independent.
#[derive(Default)]
pub(super) struct Lowered {
    /// Copies of fields that are taken whole, which every piece of their vertex waits for.
    pub whole_staging: Vec<Node>,
    /// Steps that share temporaries piece by piece, and so are best fused with one another first.
    pub steps: [Vec<Node>; 3],
}

pub(super) struct Lowerer<'a> {
    graph: &'a Graph,
    join: bool,
    pub variables: Vec<Variable>,
    pub labels: Vec<Arc<Label>>,
}

impl<'a> Lowerer<'a> {
    pub fn new(graph: &'a Graph, join: bool) -> Self {
        Self { graph, join, variables: graph.variables.clone(), labels: Vec::new() }
    }

    fn label(
        &mut self,
        step: &Arc<str>,
        kernel: &'static str,
        stages: Option<(&'static str, &'static str)>,
    ) -> Arc<Label> {
        let label =
            Arc::new(Label { index: self.labels.len(), step: step.clone(), kernel, stages });
        self.labels.push(label.clone());
        label
    }

    /// Contiguous room for the elements of `like`, in the same rows.
    fn buffer(&mut self, name: String, like: &Operand, element: ElementType) -> Result<Operand> {
        let len = like.layout.len();
        let first_address = Variable::next_address(&self.variables, len)?;
        self.variables.push(Variable {
            name: name.into(),
            len,
            element_size: element.size,
            lifetime: Lifetime::Temporary,
            mapping: Default::default(),
            first_address,
        });
        Ok(Operand { layout: Layout::dense(self.variables.len() - 1, 0..len), ..like.clone() })
    }

    pub fn compute_set(&mut self, set: &SetRecord) -> Result<Lowered> {
        let mut labels: HashMap<TypeId, Arc<Label>> = HashMap::new();
        let mut node = |vertex: &VertexRecord| {
            let new_label = || self.label(&set.name, vertex.signature.display_name(), None);
            let label = labels.entry((vertex.signature.id)()).or_insert_with(new_label).clone();
            let arguments = vertex.signature.fields.iter().zip(vertex.arguments.iter().flatten());
            Node {
                kernel: Kernel::Vertex(vertex.signature),
                label,
                fields: arguments.map(node_field).collect(),
                units: vertex.units(),
                tiles: self.graph.unit_tiles(vertex),
                location: vertex.location,
            }
        };
        let nodes: Vec<Node> = set.vertices.iter().map(&mut node).collect();
        self.stage(if self.join { super::join::join(nodes) } else { nodes })
    }

    /// Gives each scattered field a buffer, with a copy before its vertex, after it, or both.
    fn stage(&mut self, mut nodes: Vec<Node>) -> Result<Lowered> {
        let mut lowered = Lowered::default();
        let mut labels: HashMap<(usize, &str), Arc<Label>> = HashMap::new();
        let mut whole_inputs: HashMap<Operand, Operand> = HashMap::new();
        for Node { fields, label: vertex, location, .. } in &mut nodes {
            for field in fields {
                let NodeField::Data(port) = field else { continue };
                if !matches!(port.geometry(), Geometry::Scattered) {
                    continue;
                }
                let sharable = port.direction == Direction::Input && !port.split;
                if let Some(buffer) = whole_inputs.get(&port.operand).filter(|_| sharable) {
                    port.operand = buffer.clone();
                    continue;
                }
                let new_label =
                    || self.label(&vertex.step, "copy", Some((port.name, vertex.kernel)));
                let label =
                    labels.entry((vertex.index, port.name)).or_insert_with(new_label).clone();
                let buffer =
                    self.buffer(format!("staged {}", port.name), &port.operand, port.element)?;
                let view = std::mem::replace(&mut port.operand, buffer.clone());
                if port.direction.reads() {
                    let step =
                        if port.split { &mut lowered.steps[0] } else { &mut lowered.whole_staging };
                    step.push(copy(&view, &buffer, port.element, &label, location));
                }
                if port.direction.writes() {
                    lowered.steps[2].push(copy(&buffer, &view, port.element, &label, location));
                }
                if sharable {
                    whole_inputs.insert(view, buffer);
                }
            }
        }
        lowered.steps[1] = nodes;
        Ok(lowered)
    }

    /// One node, or two with a buffer between them if the sides overlap or both are scattered.
    pub fn transfer(
        &mut self,
        Transfer { from, to, element, location }: &Transfer,
    ) -> Result<Lowered> {
        let name = |side: &Operand| {
            side.layout.patches().next().map_or("", |patch| &self.variables[patch.variable].name)
        };
        let step = format!("{} to {}", name(from), name(to)).into();
        let label = self.label(&step, "copy", None);
        let mut lowered = Lowered::default();
        let one_is_dense = from.layout.is_contiguous() || to.layout.is_contiguous();
        if one_is_dense && !super::check::overlap(self.graph, &from.layout, &to.layout) {
            lowered.steps[0].push(copy(from, to, *element, &label, location));
        } else {
            let buffer = self.buffer("staged copy".into(), from, *element)?;
            lowered.steps[0].push(copy(from, &buffer, *element, &label, location));
            lowered.steps[1].push(copy(&buffer, to, *element, &label, location));
        }
        Ok(lowered)
    }
}

fn node_field((field, argument): (&Field, &Argument)) -> NodeField {
    match (&field.kind, argument.clone()) {
        (&FieldKind::Data(direction, _, element), Argument::Data(operand)) => {
            NodeField::Data(Port {
                name: field.name,
                direction,
                element,
                split: field.split,
                operand,
            })
        }
        (_, Argument::State(value)) => NodeField::State(value),
        (FieldKind::State { .. }, Argument::Data(_)) => {
            unreachable!("the graph matches arguments to fields")
        }
    }
}

fn copy(
    from: &Operand,
    to: &Operand,
    element: ElementType,
    label: &Arc<Label>,
    location: &'static Location<'static>,
) -> Node {
    let port = |name, direction, side: &Operand| {
        let operand = Operand { rows: None, ..side.clone() };
        NodeField::Data(Port { name, direction, element, split: true, operand })
    };
    Node {
        kernel: Kernel::Copy(element),
        label: label.clone(),
        fields: vec![port("from", Direction::Input, from), port("to", Direction::Output, to)],
        units: from.layout.len(),
        tiles: Vec::new(),
        location,
    }
}
