//! A grid without its elements: which indices it has, and what lies beyond them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::Border;
use crate::base::element::as_elements_mut;
use crate::base::limits::MAX_RANK;
use crate::base::{Element, Result, ensure};

/// No index or size of a grid is greater, so that sums of a few cannot overflow.
pub(crate) const MAX_INDEX: isize = isize::MAX / 16;

/// One end of a dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// Before the first index.
    Low,
    /// After the last.
    High,
}

/// Changes some elements, which are given as bytes.
pub(crate) type Map = Arc<dyn Fn(&mut [u8]) + Send + Sync>;

pub(crate) fn map_of<T: Element>(map: impl Fn(T) -> T + Send + Sync + 'static) -> Map {
    Arc::new(move |bytes| {
        for element in as_elements_mut(bytes) {
            *element = map(*element);
        }
    })
}

#[derive(Clone)]
pub(crate) struct Edge {
    pub border: Border,
    /// The indices that it repeats. There is at least one.
    pub around: Range<isize>,
    pub map: Option<Map>,
}

impl fmt::Debug for Edge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.border.fmt(f)
    }
}

/// One dimension of a grid. Each of its ranges holds the next.
#[derive(Clone, Debug)]
pub(crate) struct Extent {
    /// The indices of the elements in memory.
    pub stored: Range<isize>,
    /// Those that are read as they are. Beyond them lie the `edges`, or nothing.
    pub readable: Range<isize>,
    pub own: Range<isize>,
    pub edges: [Option<Edge>; 2],
    /// Whether a size of one stands for any size.
    pub may_broadcast: bool,
}

/// Consecutive indices that are read from `first`, then from `first + step`, and so on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Run {
    pub first: isize,
    pub step: isize,
    pub len: usize,
}

impl Extent {
    pub fn of(indices: Range<isize>, may_broadcast: bool) -> Self {
        let [stored, readable, own] = [(); 3].map(|()| indices.clone());
        Self { stored, readable, own, edges: [None, None], may_broadcast }
    }

    /// The indices that can be read, one way or another.
    pub fn supplied(&self) -> Range<isize> {
        let start = if self.edges[0].is_some() { -4 * MAX_INDEX } else { self.readable.start };
        let end = if self.edges[1].is_some() { 4 * MAX_INDEX } else { self.readable.end };
        start..end
    }

    /// Where the first few of some `indices` are read from. All of them must be supplied.
    pub fn run(&self, indices: Range<isize>) -> Run {
        let index = indices.start;
        let (edge, end) = if index < self.readable.start {
            (&self.edges[0], self.readable.start)
        } else if index < self.readable.end {
            return Run {
                first: index,
                step: 1,
                len: (index..indices.end.min(self.readable.end)).len(),
            };
        } else {
            (&self.edges[1], indices.end)
        };
        let Edge { border, around, .. } = edge.as_ref().expect("the index is supplied");
        let run = border.run(index - around.start, around.end - around.start);
        let len = run.len.min((index..indices.end.min(end)).len());
        Run { first: around.start + run.first, step: run.step, len }
    }

    /// From the first stored element that some supplied indices are read from, to just past the last.
    pub fn sources(&self, indices: &Range<isize>) -> Range<isize> {
        /// A border has then been all the way round.
        const ENOUGH_RUNS: usize = 3;
        let mut hull = Range { start: isize::MAX, end: isize::MIN };
        let cuts = [indices.start, self.readable.start, self.readable.end, indices.end];
        for pair in cuts.windows(2) {
            let mut rest = pair[0].max(indices.start)..pair[1].min(indices.end);
            for _ in 0..ENOUGH_RUNS {
                if rest.is_empty() {
                    break;
                }
                let Run { first, step, len } = self.run(rest.clone());
                let last = first + step * (len as isize - 1);
                hull = hull.start.min(first).min(last)..hull.end.max(first + 1).max(last + 1);
                rest.start += len as isize;
            }
        }
        hull
    }

    /// From now on, what lies beyond its own indices on that side is the border.
    fn set_edge(&mut self, side: Side, border: Border, map: Option<Map>) {
        match side {
            Side::Low => self.readable.start = self.own.start,
            Side::High => self.readable.end = self.own.end,
        }
        let edge = Edge { border, around: self.own.clone(), map };
        self.edges[side as usize] = (!self.own.is_empty()).then_some(edge);
        self.may_broadcast = false;
    }

    /// Has it read as clamped on each side that has no border.
    pub fn clamp_open_edges(&mut self) {
        for edge in self.edges.iter_mut().filter(|edge| edge.is_none() && !self.readable.is_empty())
        {
            *edge = Some(Edge { border: Border::Clamp, around: self.readable.clone(), map: None });
        }
    }

    pub fn shift(&mut self, by: isize) {
        let arounds = self.edges.iter_mut().flatten().map(|edge| &mut edge.around);
        for range in arounds.chain([&mut self.stored, &mut self.readable, &mut self.own]) {
            *range = range.start + by..range.end + by;
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Outline {
    pub extents: Vec<Extent>,
    /// Building a grid cannot fail, so its first mistake waits here until it is used.
    pub soundness: Result<()>,
    /// Which `op` made it, and why it has these indices.
    pub source: Option<Arc<str>>,
}

impl Outline {
    pub fn of(shape: &[usize]) -> Self {
        let mut outline = Self { extents: Vec::new(), soundness: Ok(()), source: None };
        for &len in shape {
            outline.extents.push(Extent::of(0..len.min(MAX_INDEX as usize) as isize, len == 1));
        }
        outline.attempt(&|_| {
            ensure!(
                shape.len() <= MAX_RANK,
                "a grid's rank is at most {MAX_RANK}, not {}",
                shape.len()
            );
            let fits = shape.iter().all(|&len| len <= MAX_INDEX as usize);
            ensure!(fits, "shape {shape:?} is too large for a grid");
            Ok(())
        });
        outline
    }

    fn attempt(&mut self, change: &dyn Fn(&mut [Extent]) -> Result<()>) {
        if self.soundness.is_ok() {
            self.soundness = change(&mut self.extents);
        }
    }

    pub fn indices(&self) -> Vec<Range<isize>> {
        self.extents.iter().map(|extent| extent.own.clone()).collect()
    }

    pub fn set_origin(&mut self, origin: &[isize]) {
        self.attempt(&|extents| {
            let rank = extents.len();
            ensure!(
                origin.len() == rank,
                "the origin {origin:?} does not suit a grid of rank {rank}"
            );
            for (extent, &first) in extents.iter_mut().zip(origin) {
                ensure!(
                    (-MAX_INDEX..=MAX_INDEX).contains(&first),
                    "the origin {origin:?} is too far from zero"
                );
                extent.shift(first - extent.own.start);
            }
            Ok(())
        });
    }

    pub fn set_border(&mut self, border: Border, map: Option<Map>) {
        for extent in &mut self.extents {
            extent.set_edge(Side::Low, border, map.clone());
            extent.set_edge(Side::High, border, map.clone());
        }
    }

    pub fn set_edge(&mut self, dim: usize, side: Side, border: Border, map: &Map) {
        self.attempt(&|extents| {
            let rank = extents.len();
            ensure!(dim < rank, "a grid of rank {rank} has no edge in dimension {dim}");
            extents[dim].set_edge(side, border, Some(map.clone()));
            Ok(())
        });
    }

    pub fn within(&self, part: &[Range<isize>]) -> Result<Self> {
        self.soundness.clone()?;
        let mut outline = self.clone();
        let is_inside = |(extent, part): (&Extent, &Range<isize>)| {
            extent.own.start <= part.start && part.start <= part.end && part.end <= extent.own.end
        };
        ensure!(
            part.len() == self.extents.len() && self.extents.iter().zip(part).all(is_inside),
            "{part:?} is not within a grid whose indices are {:?}",
            self.indices()
        );
        for (extent, part) in outline.extents.iter_mut().zip(part) {
            extent.may_broadcast &= extent.own == *part;
            extent.own = part.clone();
        }
        Ok(outline)
    }
}
