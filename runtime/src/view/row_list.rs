//! Lists of rows, regular or ragged.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::{Layout, Operand, Tensor, element_count};
use crate::base::limits::check_room;
use crate::base::{ElementType, Error, GraphId, Result, ensure};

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

impl<T> Tensor<T> {
    /// Rows of any lengths, as in a sparse matrix: row `k` is `offsets[k]..offsets[k + 1]` of the
    /// flattened tensor.
    ///
    /// ```
    /// # use tilewright_runtime::*;
    /// let mut graph = Graph::new(Target::host());
    /// assert_eq!(graph.variable::<f32>("values", [10])?.ragged_rows(&[0, 3, 3, 10])?.len(), 3);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn ragged_rows<I: Copy + TryInto<usize>>(&self, offsets: &[I]) -> Result<RowList<T>> {
        check_room(offsets.len(), 3 * size_of::<usize>(), "the offsets of some rows")?;
        let offsets =
            offsets.iter().map(|&offset| offset.try_into().ok()).collect::<Option<Vec<usize>>>();
        let offsets =
            offsets.ok_or_else(|| Error::invalid("the offset of a row cannot be negative"))?;
        check_offsets(&offsets, self.len())?;
        let (count, width) = (offsets.len() - 1, offsets.get(1).map_or(0, |end| end - offsets[0]));
        let rows = if width > 0 && offsets.array_windows().all(|[start, end]| end - start == width)
        {
            RowShape::Uniform { count, width }
        } else {
            RowShape::Ragged(offsets[1..].iter().map(|end| end - offsets[0]).collect())
        };
        let layout = self.layout.part(offsets[0]..offsets[offsets.len() - 1]);
        Ok(RowList::new(Operand { graph: self.graph, layout, rows: Some(rows) }))
    }
}

/// Refuses offsets that do not divide some of `len` elements into rows.
pub(crate) fn check_offsets<I: Copy + Ord + fmt::Display + TryInto<usize>>(
    offsets: &[I],
    len: usize,
) -> Result<()> {
    let last = *offsets.last().ok_or_else(|| {
        Error::invalid("rows have one offset more than their number, but there are none")
    })?;
    if !offsets.is_sorted() {
        let at = offsets.windows(2).position(|pair| pair[0] > pair[1]).unwrap_or(0);
        return Err(Error::invalid(format!(
            "row {at} would begin at {} and end at {}",
            offsets[at],
            offsets[at + 1]
        )));
    }
    ensure!(
        last.try_into().is_ok_and(|last| last <= len),
        "the last row ends at {last}, but there are {len} elements"
    );
    Ok(())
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
