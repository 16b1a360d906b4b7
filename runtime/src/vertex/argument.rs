//! What one vertex's fields are connected to.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::ElementType;
use crate::graph::GraphId;
use crate::view::{Layout, RowShape};
use crate::{Element, Result, RowList, Tensor};

pub(crate) type SharedState = Arc<dyn Any + Send + Sync>;

/// A tensor or a list of rows, with its type erased.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub(crate) graph: GraphId,
    pub(crate) layout: Layout,
    pub(crate) rows: Option<RowShape>,
}

impl Operand {
    /// The field's `len()` as its vertex sees it: rows, or else elements.
    pub(crate) fn units(&self) -> usize {
        self.rows.as_ref().map_or(self.layout.len(), RowShape::count)
    }

    /// The positions of some of the units.
    pub(crate) fn positions(&self, units: Range<usize>) -> Range<usize> {
        self.rows.as_ref().map_or(units.clone(), |rows| rows.positions(units))
    }

    /// The elements in each unit, if all have the same number.
    pub(crate) fn unit_width(&self) -> Option<usize> {
        match self.rows {
            None => Some(1),
            Some(RowShape::Uniform { width, .. }) => Some(width),
            Some(RowShape::Ragged(_)) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Argument {
    Data(Operand),
    State(SharedState),
}

impl Argument {
    pub fn tensor<T>(tensor: Tensor<T>) -> Result<Self> {
        Ok(Self::Data(tensor.operand()))
    }

    pub fn rows<T>(rows: RowList<T>) -> Result<Self> {
        rows.operand.map(Self::Data)
    }

    pub fn state<T: Any + Send + Sync>(value: T) -> Result<Self> {
        Ok(Self::State(Arc::new(value)))
    }

    pub(crate) fn operand(&self) -> Option<&Operand> {
        match self {
            Self::Data(operand) => Some(operand),
            Self::State(_) => None,
        }
    }
}

/// What [`Graph::connect`](crate::Graph::connect) takes: a [`Tensor`] or a [`RowList`], by value or
/// by reference.
#[derive(Debug)]
pub struct Connection {
    pub(crate) operand: Result<Operand>,
    pub(crate) element: ElementType,
}

impl<T: Element> From<&Tensor<T>> for Connection {
    fn from(tensor: &Tensor<T>) -> Self {
        Self { operand: Ok(tensor.operand()), element: ElementType::of::<T>() }
    }
}

impl<T: Element> From<Tensor<T>> for Connection {
    fn from(tensor: Tensor<T>) -> Self {
        Self::from(&tensor)
    }
}

impl<T: Element> From<RowList<T>> for Connection {
    fn from(rows: RowList<T>) -> Self {
        Self { operand: rows.operand, element: ElementType::of::<T>() }
    }
}

impl<T: Element> From<&RowList<T>> for Connection {
    fn from(rows: &RowList<T>) -> Self {
        Self::from(rows.clone())
    }
}
