//! How a vertex's points are cut into units, and the order of its loops.
//!
//! One dimension is *cut*: a unit is one index of it, with all of the others. To the compiler a grid is then a
//! list of *planes*, with a reach. Within a call, the innermost loop runs along the *lane* dimension, and the
//! next *across* it. A vertex that only walks dense grids in step is *flat*, and its units are points.
//!
//! A recurrence runs across its lines, so that each lane has a state of its own. Its dimension is never cut.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::course::{Course, Footprint};
use super::source::Source;
use super::{Along, Domain, Given, Problem};
use crate::base::arithmetic::intersection;
use crate::base::limits::MAX_ALIGN;
use crate::base::{ElementType, sort_by_key};
use crate::vertex::{AccessMap, Direction, FieldKind, Signature, Slot};
use crate::view::Extent;

/// The most elements in a vector. A line is cut at multiples of it, and a shorter one is *narrow*.
pub(super) const VECTOR: usize = 16;
/// A line of up to so many points is never cut.
pub(super) const SHORT_LINE: usize = 64;
/// So many units are enough to share between threads.
const ENOUGH_UNITS: usize = 64;
/// Even a small grid is cut into so many.
const USUAL_CALLS: usize = 8;

/// Its dimensions are the domain's, after as many of size one as bring them to two.
#[derive(Clone, Debug)]
pub(crate) struct Lattice {
    pub signature: &'static Signature,
    pub domain: Vec<Range<isize>>,
    /// How many of the dimensions the user knows of.
    pub(super) rank: usize,
    /// The dimensions of each field's view: the one that is cut, and then those of a plane.
    pub order: Vec<usize>,
    pub is_flat: bool,
    /// That of a recurrence, as the user gave it.
    pub along: Option<Along>,
    pub fields: Vec<PointField>,
    /// The dimensions as loops, outermost first. The last two are across and along the lane.
    pub(super) nest: Vec<usize>,
    /// For each dimension, the points that meet no border. Tiles are cut at its ends.
    pub(super) interior: Vec<Range<isize>>,
    /// Whether the lines of a tile could be run as one, if they lie end to end.
    pub(super) may_join_lines: bool,
    /// Whether lines are narrow, and each tile's are to be run as one.
    pub(super) joins_lines: bool,
    /// Whether points must run in row-major order, since they share an `InOut`.
    pub(super) is_ordered: bool,
    /// A tile can be as small as one line of so many points, and its buffers then take at most so many bytes.
    pub(super) least_line: usize,
    pub(super) least_buffer_bytes: usize,
    /// The most lines beside its own that a point reads across a tile, and the most such tiles that it reads at once.
    pub(super) lines_beside: usize,
    pub(super) layers: usize,
    /// Of a whole line, in all the grids.
    pub(super) line_bytes: usize,
    pub unit_points: usize,
    /// If this is a panel, the vertex's own.
    pub(super) whole: Option<Arc<Lattice>>,
}

/// A field that differs from point to point: a grid, or the shares of a reduced `Output`.
#[derive(Clone, Debug)]
pub(crate) struct PointField {
    /// Its place among all the vertex's slots.
    pub index: usize,
    pub slot: Slot,
    pub direction: Direction,
    pub element: ElementType,
    pub courses: Vec<Course>,
    pub access: AccessMap,
}

impl PointField {
    pub(super) fn is_share(&self) -> bool {
        self.slot.reduction.is_some()
    }

    /// Its elements for each point.
    fn block(&self) -> usize {
        self.slot.step.iter().fold(1, |elements, &step| elements.saturating_mul(step))
    }

    fn bytes(&self) -> usize {
        self.block().saturating_mul(self.element.size)
    }

    /// The shape of its view, in the lattice's `order`.
    pub fn shape(&self, order: &[usize]) -> Vec<usize> {
        order.iter().map(|&dim| self.courses[dim].held.len()).collect()
    }
}

/// The last `rank` dimensions from the outermost in memory to the innermost, to judge by the first written grid
/// or else the first that has them all.
pub(crate) fn memory_order(fields: &[Given<'_>], domain: &Domain, rank: usize) -> Vec<usize> {
    let is_full = |field: &&Given<'_>| {
        let mut dims = domain.0.iter().rev().enumerate();
        dims.all(|(back, points)| points.len() == 1 || field.binding_extent(back).is_some())
    };
    let whole = || fields.iter().filter(|field| !field.slot.is_carried);
    let leader = whole().find(|field| field.slot.writes()).or_else(|| whole().find(is_full));
    let mut order: Vec<usize> = (0..rank).collect();
    let Some(strides) = leader.and_then(|leader| leader.strides.as_ref()) else { return order };
    // A dimension with no stride stays just before the one after it.
    let mut keys = vec![0; rank];
    let mut key = 0;
    for back in 0..rank {
        key = strides
            .iter()
            .rev()
            .nth(back)
            .map(|stride| stride.unsigned_abs())
            .filter(|&stride| stride > 0)
            .unwrap_or(key);
        keys[rank - 1 - back] = if back < strides.len() { key } else { usize::MAX };
    }
    sort_by_key(&mut order, |&dim| !keys[dim]);
    order
}

impl Lattice {
    /// With `pads`, each input's view is to have its border in the dimension that is cut, and is split there.
    /// Otherwise every call sees all of each input.
    pub fn new(
        signature: &'static Signature,
        given: &[Given<'_>],
        domain: Domain,
        along: Option<Along>,
        pads: bool,
    ) -> Result<Self, Problem> {
        let has_no_identity = |slot: &Slot| slot.fold.is_some_and(|fold| !fold.is_built_in);
        let custom = signature.slots().find(has_no_identity);
        if let Some(slot) = custom.filter(|_| domain.is_empty()) {
            let what = format!("there are no points, so `{slot}` has no value");
            return Err(Problem {
                what,
                help: "only `sum`, `min` and `max` have one for no points",
            });
        }
        if let Some(along) = along {
            domain.check_lines(given, along)?;
        }
        let rank = domain.0.len();
        let dims = rank.max(2);
        // The order of a reduction must follow from shapes alone, and steps are constant only along the last dimension.
        let in_memory = if signature.reduces() || signature.has_steps() {
            (0..dims).collect()
        } else {
            memory_order(given, &domain, dims)
        };
        let mut lattice = Self {
            signature,
            domain: [vec![0..1; dims - rank], domain.0].concat(),
            rank,
            order: in_memory.clone(),
            is_flat: false,
            along,
            fields: Vec::new(),
            nest: in_memory,
            interior: Vec::new(),
            may_join_lines: signature.each.is_some_and(|each| each.point_rank == 0)
                && along.is_none()
                && !signature.has_steps(),
            joins_lines: false,
            is_ordered: signature.slots().any(|slot| slot.reduction.is_some() && slot.reads()),
            least_line: SHORT_LINE,
            least_buffer_bytes: 0,
            lines_beside: 0,
            layers: 1,
            line_bytes: 1,
            unit_points: 0,
            whole: None,
        };
        if lattice.points() > isize::MAX as usize {
            let what = format!("its points {:?} are too many to count", lattice.indices());
            return Err(Problem {
                what,
                help: "check which dimensions its inputs broadcast along",
            });
        }
        lattice.is_flat = pads && lattice.can_be_flat(given);
        if !lattice.is_flat {
            lattice.choose_cut(custom.is_some());
        }
        lattice.unit_points = lattice.points() / lattice.units().max(1);
        lattice.add_fields(given, pads);
        lattice.choose_lane();
        lattice.find_interior();
        lattice.find_least_tile();
        Ok(lattice)
    }

    pub fn len(&self, dim: usize) -> usize {
        self.domain[dim].len()
    }

    /// The dimension of a recurrence.
    #[inline]
    pub(super) fn carried_dim(&self) -> Option<usize> {
        self.along.map(|along| along.dim + self.domain.len() - self.rank)
    }

    /// Whether the points of a dimension run from the last to the first.
    #[inline]
    pub(super) fn is_backward(&self, dim: usize) -> bool {
        self.along.is_some_and(|along| along.is_backward) && self.carried_dim() == Some(dim)
    }

    /// Whether it is a recurrence whose units are its lanes.
    pub fn cuts_lanes(&self) -> bool {
        self.along.is_some() && self.order[0] == self.tile_dims()[1]
    }

    pub fn points(&self) -> usize {
        self.domain.iter().map(Range::len).fold(1, usize::saturating_mul)
    }

    pub fn units(&self) -> usize {
        if self.is_flat || self.points() == 0 { self.points() } else { self.len(self.order[0]) }
    }

    /// Those of its grids, if each had an element for each point.
    pub fn bytes(&self) -> usize {
        let grids = self.fields.iter().filter(|field| !field.is_share());
        self.points().saturating_mul(
            grids
                .filter(|field| !field.slot.is_carried)
                .map(PointField::bytes)
                .fold(0, usize::saturating_add),
        )
    }

    pub fn largest_block(&self) -> usize {
        self.fields.iter().map(PointField::block).fold(1, usize::max)
    }

    pub fn field(&self, index: usize) -> Option<&PointField> {
        self.fields.iter().find(|field| field.index == index && !field.is_share())
    }

    /// The domain as the user knows it.
    pub fn indices(&self) -> &[Range<isize>] {
        &self.domain[self.domain.len() - self.rank..]
    }

    /// The indices of a flat vertex's unit.
    pub fn point(&self, unit: usize) -> Vec<isize> {
        let mut point = self.indices_at(unit, &|dim| self.domain[dim].clone());
        point.split_off(self.domain.len() - self.rank)
    }

    /// The indices of the element of a written grid that is so many after the first of a unit.
    pub fn element(&self, field: &PointField, unit: usize, after: usize) -> Vec<isize> {
        let shape = field.shape(&self.order);
        let plane = if self.is_flat { 1 } else { shape[1..].iter().product() };
        let position = field.access.image(&(unit..unit + 1), usize::MAX).start * plane + after;
        let all = self.indices_at(position, &|dim| field.courses[dim].held.clone());
        all.into_iter()
            .zip(&field.courses)
            .filter(|(_, course)| course.own_dim.is_some())
            .map(|(index, _)| index)
            .collect()
    }

    /// Those at some position in a box, in the `order` of the views.
    fn indices_at(&self, mut position: usize, side: &dyn Fn(usize) -> Range<isize>) -> Vec<isize> {
        let mut indices = vec![0; self.domain.len()];
        for &dim in self.order.iter().rev() {
            indices[dim] = side(dim).start + (position % side(dim).len().max(1)) as isize;
            position /= side(dim).len().max(1);
        }
        indices
    }

    /// Whether each grid has just the domain's elements, end to end in the order of the loops.
    fn can_be_flat(&self, given: &[Given<'_>]) -> bool {
        let is_dense = |field: &Given<'_>| {
            let mut expected = 1;
            for &dim in self.order.iter().rev() {
                let back = self.domain.len() - 1 - dim;
                let points = &self.domain[dim];
                let is_held = field.binding_extent(back).map_or(points.len() == 1, |extent| {
                    intersection(&extent.readable, points) == *points
                });
                let stride =
                    field.strides.as_ref().and_then(|strides| strides.iter().rev().nth(back));
                if !is_held || (points.len() > 1 && stride != Some(&expected)) {
                    return false;
                }
                expected *= points.len() as isize;
            }
            true
        };
        self.signature.flat_grids() != 0 && self.points() > 0 && given.iter().all(is_dense)
    }

    pub(super) fn choose_cut(&mut self, keeps_row_major_order: bool) {
        let is_carried = Some(self.order[0]) == self.carried_dim();
        let at = self.first_to_cut(0, keeps_row_major_order).unwrap_or(usize::from(is_carried));
        self.order[..=at].rotate_right(1);
    }

    /// The first place in the `order`, `from` some on, whose dimension is not far shorter than a later one, as three colours are.
    pub fn first_to_cut(&self, from: usize, keeps_row_major_order: bool) -> Option<usize> {
        let len = |dim: usize| if Some(dim) == self.carried_dim() { 0 } else { self.len(dim) };
        (from..self.order.len()).find(|&at| {
            let longest = self.order[at..].iter().map(|&dim| len(dim)).max().unwrap_or(0);
            let len = len(self.order[at]);
            len > 1
                && (keeps_row_major_order || len >= ENOUGH_UNITS || len * ENOUGH_UNITS >= longest)
        })
    }

    fn add_fields(&mut self, given: &[Given<'_>], pads: bool) {
        for (index, slot) in self.signature.slots().enumerate() {
            let FieldKind::Data(direction, form, element) = slot.kind else { continue };
            if !form.is_grid() && slot.fold.is_none() {
                continue;
            }
            let grid =
                given.iter().find(|field| field.index == index).filter(|_| self.points() > 0);
            let mut courses = Vec::new();
            for (dim, points) in self.domain.iter().enumerate() {
                courses.push(match grid {
                    Some(grid) => self.course(grid, dim, pads),
                    None => {
                        Course::written(Extent::of(points.clone(), false), Footprint::ONE, true)
                    }
                });
            }
            let access = match self.is_flat {
                true => AccessMap::ONE_TO_ONE,
                false => courses[self.order[0]].access(&self.domain[self.order[0]]),
            };
            self.fields.push(PointField { index, slot, direction, element, courses, access });
        }
    }

    fn course(&self, grid: &Given<'_>, dim: usize, pads: bool) -> Course {
        let back = self.domain.len() - 1 - dim;
        let (points, footprint, is_cut) =
            (&self.domain[dim], grid.footprint(back), dim == self.order[0]);
        // A carried field lacks the dimension of the recurrence.
        let own_back = match self.carried_dim().filter(|_| grid.slot.is_carried) {
            Some(carried) if dim == carried => {
                return Course::broadcast(Extent::of(0..1, true), footprint);
            }
            Some(carried) if dim < carried => back - 1,
            _ => back,
        };
        let mut extent = grid.extent(own_back).cloned().unwrap_or(Extent::of(0..1, true));
        let course = if grid.slot.writes() {
            if grid.slot.is_carried {
                extent.shift(points.start - extent.own.start);
            }
            Course::written(extent, footprint, is_cut)
        } else if grid.binding_extent(back).is_some() {
            if footprint.step > 1 {
                // The domain lets it lack only what hangs over.
                extent.clamp_open_edges();
            }
            Course::read(extent, footprint, points, pads && is_cut)
        } else {
            Course::broadcast(extent, footprint)
        };
        Course { own_dim: grid.rank().checked_sub(own_back + 1), ..course }
    }

    /// The innermost dimension that has more than one index. If that is narrow, its lines are joined, or
    /// failing that the dimension that is longest in a call takes its place.
    fn choose_lane(&mut self) {
        let carried = self.carried_dim();
        self.nest.retain(|&dim| Some(dim) != carried);
        if !self.signature.has_steps() {
            self.choose_lane_freely();
        }
        if let Some(carried) = carried {
            self.nest.insert(self.nest.len() - 1, carried);
        }
    }

    fn choose_lane_freely(&mut self) {
        let domain = &self.domain;
        sort_by_key(&mut self.nest, |&dim| usize::from(domain[dim].len() > 1));
        let last = self.nest.len() - 1;
        let lane = self.nest[last];
        if self.len(lane) >= VECTOR {
            return;
        }
        self.joins_lines = self.may_join_lines
            && self.fields.iter().all(|field| field.courses[lane].footprint.overlap() == 0);
        if !self.joins_lines && !self.is_ordered {
            let in_a_call =
                |dim| self.len(dim) / if dim == self.order[0] { USUAL_CALLS } else { 1 };
            let longest = (0..=last).max_by_key(|&at| in_a_call(self.nest[at])).unwrap_or(last);
            self.nest[longest..].rotate_left(1);
        }
    }

    fn find_interior(&mut self) {
        let [across, lane] = self.tile_dims();
        self.interior = self.domain.clone();
        for dim in [across, lane] {
            let all = &self.domain[dim];
            let mut interior = all.clone();
            for field in self.fields.iter().filter(|field| !field.courses[dim].is_broadcast) {
                interior = intersection(&interior, &field.courses[dim].interior());
            }
            if dim == lane && !interior.is_empty() {
                // Whole vectors from the start of the line.
                let start = (all.start..interior.start).len().next_multiple_of(VECTOR);
                let end = (all.start..interior.end).len() / VECTOR * VECTOR;
                let end = if interior.end < all.end { all.start + end as isize } else { all.end };
                interior = all.start + start as isize..end;
            }
            let is_short = all.len() <= if dim == lane { SHORT_LINE } else { VECTOR / 2 };
            if !interior.is_empty() && !is_short {
                self.interior[dim] = interior;
            }
        }
    }

    /// Lines much shorter than the reach would copy little but their neighbours.
    fn find_least_tile(&mut self) {
        let [across, lane] = self.tile_dims();
        for field in &self.fields {
            self.least_line = self
                .least_line
                .max(field.courses[lane].footprint.overlap().next_multiple_of(VECTOR));
            let overlap = |&dim: &usize| field.courses[dim].footprint.overlap();
            let outer = self.nest[..self.nest.len() - 2].iter().map(|dim| overlap(dim) + 1);
            self.layers = self.layers.max(outer.fold(1, usize::saturating_mul));
            self.lines_beside = self.lines_beside.max(overlap(&across));
        }
        self.line_bytes = (self.bytes() / self.points().max(1) * self.len(lane)).max(1);
        let mut tile = vec![0..1; self.domain.len()];
        if self.along.is_some() {
            // It may well be transposed, a square at a time.
            tile[across].end = VECTOR as isize;
        }
        tile[lane].end = self.least_line.min(self.len(lane)) as isize;
        for field in &self.fields {
            let bytes = Source::buffer_bytes(self, field, &tile, field.element.size);
            self.least_buffer_bytes =
                self.least_buffer_bytes.saturating_add(bytes).saturating_add(MAX_ALIGN);
        }
    }

    #[inline]
    pub(super) fn takes_point(&self) -> bool {
        self.signature.each.is_some_and(|each| each.point_rank > 0)
    }

    /// The dimensions across a tile's lines, and along them.
    #[inline]
    pub(super) fn tile_dims(&self) -> [usize; 2] {
        *self.nest.last_chunk().expect("a lattice has at least two dimensions")
    }
}

/// Its points, and the direction of a recurrence.
impl fmt::Display for Lattice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.indices())?;
        self.along.map_or(Ok(()), |along| write!(f, ", {along}"))
    }
}
