//! What one vertex's fields are connected to.

use std::any::Any;
use std::sync::Arc;

use crate::base::{Element, ElementType, Result};
use crate::view::{Grid, Operand, RawGrid, RowList, Tensor};

pub(crate) type SharedState = Arc<dyn Any + Send + Sync>;

#[derive(Clone, Debug)]
pub enum Argument {
    Data(Operand),
    /// It has its view once all its vertex's grids are connected.
    Grid {
        grid: Arc<RawGrid>,
        operand: Option<Operand>,
    },
    State(SharedState),
}

impl Argument {
    pub fn tensor<T>(tensor: Tensor<T>) -> Result<Self> {
        Ok(Self::Data(tensor.operand()))
    }

    pub fn rows<T>(rows: RowList<T>) -> Result<Self> {
        rows.operand.map(Self::Data)
    }

    pub fn grid<T>(grid: Grid<T>) -> Result<Self> {
        Ok(Self::Grid { grid: Arc::new(grid.raw), operand: None })
    }

    pub fn state<T: Any + Send + Sync>(value: T) -> Result<Self> {
        Ok(Self::State(Arc::new(value)))
    }

    pub(crate) fn operand(&self) -> Option<&Operand> {
        match self {
            Self::Data(operand) => Some(operand),
            Self::Grid { operand, .. } => operand.as_ref(),
            Self::State(_) => None,
        }
    }
}

/// What [`Graph::connect`](crate::Graph::connect) takes: a [`Tensor`], a [`RowList`] or a [`Grid`], by value or
/// by reference.
#[derive(Debug)]
pub struct Connection {
    pub(crate) operand: Result<Operand>,
    pub(crate) element: ElementType,
    /// For a field of a vertex at a point. A tensor serves as a bare grid.
    pub(crate) grid: Option<RawGrid>,
}

// A border's fill is a closure, but only ever one of ours, which copies a value.
impl std::panic::UnwindSafe for Connection {}
impl std::panic::RefUnwindSafe for Connection {}

impl<T: Element> From<&Tensor<T>> for Connection {
    fn from(tensor: &Tensor<T>) -> Self {
        Self::from(Grid::from(tensor))
    }
}

impl<T: Element> From<Tensor<T>> for Connection {
    fn from(tensor: Tensor<T>) -> Self {
        Self::from(&tensor)
    }
}

impl<T: Element> From<Grid<T>> for Connection {
    fn from(grid: Grid<T>) -> Self {
        Self {
            operand: Ok(grid.tensor().operand()),
            element: ElementType::of::<T>(),
            grid: Some(grid.raw),
        }
    }
}

impl<T: Element> From<&Grid<T>> for Connection {
    fn from(grid: &Grid<T>) -> Self {
        Self::from(grid.clone())
    }
}

impl<T: Element> From<RowList<T>> for Connection {
    fn from(rows: RowList<T>) -> Self {
        Self { operand: rows.operand, element: ElementType::of::<T>(), grid: None }
    }
}

impl<T: Element> From<&RowList<T>> for Connection {
    fn from(rows: &RowList<T>) -> Self {
        Self::from(rows.clone())
    }
}
