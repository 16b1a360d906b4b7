//! What one vertex's fields are connected to.

use std::any::Any;
use std::sync::Arc;

use crate::base::{Element, ElementType, Result};
use crate::view::{Operand, RowList, Tensor};

pub(crate) type SharedState = Arc<dyn Any + Send + Sync>;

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
