//! Poplar's way to add a vertex: by strings, checked when the graph is built.

use std::any::{Any, TypeId};
use std::panic::Location;
use std::sync::Arc;

use super::{ComputeSet, Cuts, Graph, VertexRecord};
use crate::base::{ElementType, Error, Result};
use crate::vertex::{Argument, Connection, FieldKind, Form, Slot, find_codelet, suggestion};

/// A handle to a vertex that was added by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VertexId {
    set: ComputeSet,
    index: usize,
}

impl Graph {
    /// Places a registered vertex on a tile. Give each of its fields a value with
    /// [`Self::connect`] or [`Self::set_initial_value`] before compiling.
    #[track_caller]
    pub fn add_vertex_by_name(
        &mut self,
        set: ComputeSet,
        tile: usize,
        name: &str,
    ) -> Result<VertexId> {
        let (placement, signature) = (self.on_tile(set, tile)?, find_codelet(name)?);
        let arguments = vec![None; signature.slots().count()];
        let vertices = &mut self.sets[set.index].vertices;
        vertices.push(VertexRecord {
            signature,
            arguments,
            placement,
            cuts: Cuts::Anywhere,
            lattice: None,
            location: Location::caller(),
        });
        Ok(VertexId { set, index: vertices.len() - 1 })
    }

    /// Connects a tensor field to `&tensor`, a rows field to `tensor.rows()`, or a field at a point
    /// to a grid or a tensor. The entries of
    /// an array of fields are named `f[0]`, `f[1]` and so on.
    pub fn connect(
        &mut self,
        vertex: VertexId,
        field: &str,
        to: impl Into<Connection>,
    ) -> Result<()> {
        let Connection { operand, element, grid } = to.into();
        let (operand, graph) = (operand?, self.id);
        let is_grid = grid.as_ref().is_some_and(|grid| !grid.is_bare);
        self.set_field(vertex, field, |vertex, set, field| {
            let help = match field.kind {
                FieldKind::State { .. } => "it is state: use `set_initial_value`",
                FieldKind::Data(_, _, wanted) if (wanted.id)() != (element.id)() => {
                    "connect a tensor of that type, or choose the instance for this one"
                }
                FieldKind::Data(_, Form::Point | Form::Near(_), _) => match grid {
                    Some(grid) => {
                        vertex.check_operand(graph, set, field, &operand)?;
                        return Ok(Argument::Grid { grid: Arc::new(grid), operand: None });
                    }
                    None => "connect a grid, or the tensor itself",
                },
                FieldKind::Data(..) if is_grid => "connect `grid.tensor()`",
                FieldKind::Data(_, Form::Rows, _) if operand.rows.is_none() => {
                    "connect `tensor.rows()`"
                }
                FieldKind::Data(_, Form::Scalar | Form::Slice, _) if operand.rows.is_some() => {
                    "connect the tensor itself"
                }
                FieldKind::Data(..) => {
                    vertex.check_operand(graph, set, field, &operand)?;
                    return Ok(Argument::Data(operand));
                }
            };
            let given = if operand.rows.is_some() {
                "RowList"
            } else if is_grid {
                "Grid"
            } else {
                "Tensor"
            };
            Err(mismatch(vertex, set, field, &format!("{given}<{element}>"), help))
        })
    }

    /// Sets a state field. The type must be exactly the field's; `State<[T]>` takes a `Vec<T>`.
    pub fn set_initial_value<T: Any + Send + Sync>(
        &mut self,
        vertex: VertexId,
        field: &str,
        value: T,
    ) -> Result<()> {
        self.set_field(vertex, field, |vertex, set, field| {
            let help = match field.kind {
                FieldKind::State { id, .. } if id() == TypeId::of::<T>() => {
                    return Ok(Argument::State(Arc::new(value)));
                }
                FieldKind::State { .. } => {
                    "give exactly that type; a literal may need a suffix, as in `1_f32`"
                }
                FieldKind::Data(..) => "it holds a tensor: use `connect`",
            };
            Err(mismatch(vertex, set, field, &ElementType::short_name::<T>(), help))
        })
    }

    fn set_field(
        &mut self,
        id: VertexId,
        name: &str,
        argument: impl FnOnce(&VertexRecord, &str, Slot) -> Result<Argument>,
    ) -> Result<()> {
        self.id.owns(id.set.graph, "the vertex")?;
        let set = &mut self.sets[id.set.index];
        let vertex = &mut set.vertices[id.index];
        let names: Vec<_> = vertex.signature.slots().map(|slot| slot.to_string()).collect();
        let names = names.iter().map(String::as_str);
        let Some((at, slot)) =
            vertex.signature.slots().enumerate().find(|(_, slot)| slot.to_string() == name)
        else {
            let all: Vec<_> = names.clone().map(|field| format!("`{field}`")).collect();
            let nearest = suggestion(name, names).map_or(String::new(), |nearest| nearest + " ");
            let help = format!("{nearest}its fields are {}", all.join(", "));
            return Err(vertex.error(&set.name, &format!("it has no field `{name}`"), &help));
        };
        let argument = argument(vertex, &set.name, slot)?;
        let old = vertex.arguments[at].replace(argument);
        vertex.lay_out(&set.name).inspect_err(|_| vertex.arguments[at] = old)
    }
}

fn mismatch(vertex: &VertexRecord, set: &str, field: Slot, given: &str, help: &str) -> Error {
    let problem =
        format!("field `{field}` is `{}`, but was given `{given}`", field.kind.spelling());
    vertex.error(set, &problem, help)
}
