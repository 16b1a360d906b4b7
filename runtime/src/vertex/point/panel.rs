//! A lattice cut in a second dimension, into *panels*.

use std::ops::Range;
use std::sync::Arc;

use super::course::Course;
use super::lattice::{Lattice, PointField};
use super::shares::block_points;
use crate::base::arithmetic::intersection;
use crate::region::RangeSet;
use crate::vertex::AccessMap;
use crate::view::Run;

/// How the points go through a grid along a dimension that is not the one that is cut.
pub(crate) struct Crossing {
    pub access: AccessMap,
    /// What the access map counts, borders included, as places among the indices that the view holds.
    pub runs: Vec<Run>,
}

impl Lattice {
    /// The same points with planes for units, if it has two dimensions to tell apart.
    pub fn with_planes(&self) -> Option<Self> {
        debug_assert!(self.is_flat);
        if self.domain.iter().filter(|points| points.len() > 1).count() < 2 {
            return None;
        }
        let mut lattice = Self { is_flat: false, ..self.clone() };
        lattice.choose_cut(false);
        lattice.unit_points = lattice.points() / lattice.units();
        for field in &mut lattice.fields {
            for (dim, course) in field.courses.iter_mut().enumerate() {
                course.is_split = dim == lattice.order[0];
                course.is_padded = false;
            }
        }
        Some(lattice)
    }

    /// The points that a panel must begin at a multiple of, if the dimension can be cut. A reduction's widest
    /// result has so many `elements`.
    pub fn panel_multiple(&self, dim: usize, elements: usize) -> Option<usize> {
        if self.len(dim) < 2 || Some(dim) == self.carried_dim() {
            return None;
        } else if !self.signature.reduces() {
            return Some(1);
        }
        // Panels that follow one another then meet the blocks in their usual order.
        let are_in_order = self.order[..2] == [0, 1] && dim == 1;
        let have_shares =
            self.signature.slots().all(|it| it.reduction.is_none() || it.fold.is_some());
        let inner: usize = self.domain[dim + 1..].iter().map(Range::len).product();
        (are_in_order && have_shares && !self.is_ordered)
            .then(|| (block_points(elements) / inner).max(1))
    }

    /// Just some of the points of a dimension, counted from its first.
    pub fn panel(self: &Arc<Self>, dim: usize, points: &Range<usize>) -> Self {
        let first = self.domain[dim].start;
        let points = first + points.start as isize..first + points.end as isize;
        let mut panel = Self::clone(self);
        panel.whole = Some(self.clone());
        panel.interior[dim] = intersection(&self.interior[dim], &points);
        if panel.interior[dim].is_empty() {
            panel.interior[dim] = points.clone();
        }
        panel.unit_points = self.unit_points / self.len(dim) * points.len();
        if dim == self.tile_dims()[1] {
            panel.line_bytes = (self.line_bytes / self.len(dim) * points.len()).max(1);
        }
        for field in &mut panel.fields {
            let course = &mut field.courses[dim];
            if !course.is_broadcast {
                course.held = course.extent.sources(&course.touched(&points, field.direction));
            }
        }
        panel.domain[dim] = points;
        panel
    }

    /// That of which it is a panel, or else itself.
    pub fn whole(&self) -> &Self {
        self.whole.as_deref().unwrap_or(self)
    }

    /// The points of each line.
    pub fn line(&self) -> usize {
        self.len(self.tile_dims()[1])
    }

    /// The points of so many units, in each dimension that the user knows of.
    pub fn sides(&self, units: usize) -> Vec<usize> {
        let mut sides: Vec<_> = self.domain.iter().map(Range::len).collect();
        sides[self.order[0]] = units;
        sides.split_off(sides.len() - self.indices().len())
    }

    /// Whether the results of its pieces already hold the shares of earlier panels.
    pub(super) fn follows_a_panel(&self) -> bool {
        self.whole().domain[1].start < self.domain[1].start
    }

    /// Nothing, if the grid is broadcast along that dimension.
    pub fn crossing(&self, field: &PointField, dim: usize) -> Option<Crossing> {
        let course = Some(&field.courses[dim]).filter(|course| !course.is_broadcast)?;
        let touched = course.touched(&self.domain[dim], field.direction);
        let mut runs = Vec::new();
        let mut rest = touched.clone();
        while !rest.is_empty() {
            let run = course.extent.run(rest.clone());
            rest.start += run.len as isize;
            runs.push(Run { first: run.first - course.held.start, ..run });
        }
        let as_if_cut = Course { is_split: true, held: touched, ..course.clone() };
        Some(Crossing { access: as_if_cut.access(&self.domain[dim]), runs })
    }
}

impl Crossing {
    /// The places that lie between two that are read but are not read themselves, as where a border wraps round.
    pub fn hole(&self) -> Option<Range<usize>> {
        let mut read = RangeSet::default();
        for &Run { first, step, len } in &self.runs {
            let last = first + step * (len as isize - 1);
            read.insert(first.min(last) as usize..first.max(last) as usize + 1);
        }
        let hull = read.runs().next()?.start..read.runs().last()?.end;
        read.gaps(hull).max_by_key(Range::len)
    }
}
