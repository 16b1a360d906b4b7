//! Lists of rows, regular or ragged.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::{Layout, Operand, Tensor, element_count};
use crate::base::{ElementType, Error, GraphId, Result};

/// Where a layout's positions divide into rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RowShape {
    Uniform {
        count: usize,
        width: usize,
    },
    /// The position at which each row ends.
    Ragged(Arc<[usize]>),
}

impl RowShape {
    pub fn count(&self) -> usize {
        match self {
            Self::Uniform { count, .. } => *count,
            Self::Ragged(ends) => ends.len(),
        }
    }

    /// The positions of some rows.
    pub fn positions(&self, rows: Range<usize>) -> Range<usize> {
        let start = |row: usize| match self {
            Self::Uniform { width, .. } => row * width,
            Self::Ragged(ends) => row.checked_sub(1).map_or(0, |before| ends[before]),
        };
        start(rows.start)..start(rows.end)
    }
}

/// What a [`Rows`](crate::Rows) field is connected to: [`Tensor::rows`], or tensors `collect`ed as
/// one row each, which may differ in length.
///
/// ```
/// # use tilewright_runtime::*;
/// let mut graph = Graph::new(Target::host());
/// let x = graph.variable::<f32>("x", [10])?;
/// let ragged: RowList<f32> = [x.slice(0, 0..3)?, x.slice(0, 5..10)?].into_iter().collect();
/// assert_eq!(ragged.len(), 2);
/// # Ok::<(), Error>(())
/// ```
pub struct RowList<T> {
    /// `collect` cannot fail, so its error waits here until the list is connected.
    pub(crate) operand: Result<Operand>,
    element: PhantomData<fn() -> T>,
}

impl<T> RowList<T> {
    pub(crate) fn new(operand: Operand) -> Self {
        Self { operand: Ok(operand), element: PhantomData }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.operand.as_ref().map_or(0, Operand::units)
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

fn join_rows<T>(rows: &[Operand]) -> Result<Operand> {
    let graph = rows.first().map_or(GraphId::ANY, |row| row.graph);
    if rows.iter().any(|row| row.graph != graph) {
        return Err(Error::invalid("a list of rows holds tensors of different graphs"));
    }
    let mut end = 0_usize;
    let advance = |row: &Operand| {
        end = end.saturating_add(row.layout.len());
        end
    };
    let ends: Arc<[usize]> = rows.iter().map(advance).collect();
    element_count::<T>(&[end])?;
    let width = ends.first().copied().unwrap_or(0);
    let shape = match rows.iter().all(|row| row.layout.len() == width) {
        true => RowShape::Uniform { count: rows.len(), width },
        false => RowShape::Ragged(ends),
    };
    let layout = Layout::interleave(rows.iter().map(|row| &row.layout), 1)?;
    Ok(Operand { graph, layout, rows: Some(shape) })
}

impl<T, Row: Borrow<Tensor<T>>> FromIterator<Row> for RowList<T> {
    fn from_iter<I: IntoIterator<Item = Row>>(rows: I) -> Self {
        let rows: Vec<Operand> = rows.into_iter().map(|row| row.borrow().operand()).collect();
        Self { operand: join_rows::<T>(&rows), element: PhantomData }
    }
}

impl<T> Clone for RowList<T> {
    fn clone(&self) -> Self {
        Self { operand: self.operand.clone(), element: PhantomData }
    }
}

impl<T> fmt::Debug for RowList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RowList<{}>[{}]", ElementType::short_name::<T>(), self.len())
    }
}
