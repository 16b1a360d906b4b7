//! How a vertex's points are cut into units, and the order of its loops.
//!
//! One dimension is *cut*: a unit is one index of it, with all of the others. To the compiler a grid is then a
//! list of *planes*, with a reach. Within a call, the innermost loop runs along the *lane* dimension, and the
//! next *across* it. A vertex that only walks dense grids in step is *flat*, and its units are points.

use std::ops::Range;

use super::source::Source;
use super::{Domain, Given, Problem, Reach};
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

/// Its dimensions are the domain's, after as many of size one as bring them to two.
#[derive(Debug)]
pub(crate) struct Lattice {
    pub signature: &'static Signature,
    pub domain: Vec<Range<isize>>,
    /// How many of the dimensions the user knows of.
    rank: usize,
    /// The dimensions of each field's view: the one that is cut, and then those of a plane.
    pub order: Vec<usize>,
    pub is_flat: bool,
    pub fields: Vec<PointField>,
    /// The dimensions as loops, outermost first. The last two are across and along the lane.
    pub(super) nest: Vec<usize>,
    /// For each dimension, the points that meet no border. Tiles are cut at its ends.
    pub(super) interior: Vec<Range<isize>>,
    /// Whether lines are narrow, and each tile's are to be run as one.
    pub(super) joins_lines: bool,
    /// Whether points must run in row-major order, since they share an `InOut`.
    pub(super) is_ordered: bool,
    /// A tile can be as small as one line of so many points, and its buffers then take at most so many bytes.
    pub(super) least_line: usize,
    pub(super) least_buffer_bytes: usize,
    /// Of a whole line, in all the grids.
    pub(super) line_bytes: usize,
    pub unit_points: usize,
}

/// A field that differs from point to point: a grid, or the shares of a reduced `Output`.
#[derive(Debug)]
pub(crate) struct PointField {
    /// Its place among all the vertex's slots.
    pub index: usize,
    pub slot: Slot,
    pub direction: Direction,
    pub element: ElementType,
    pub courses: Vec<Course>,
    pub access: AccessMap,
}

/// A field along one dimension.
#[derive(Clone, Debug)]
pub(crate) struct Course {
    /// The reach that the field's `Near` is made with. Soundness rests on that.
    pub(super) reach: Reach,
    pub extent: Extent,
    pub is_broadcast: bool,
    /// The indices that the field's view holds.
    pub held: Range<isize>,
    /// Whether the view has its border too, as entries of its own.
    pub is_padded: bool,
    /// The indices whose elements lie in the view as they are to be read.
    pub(super) plain: Range<isize>,
}

impl Course {
    fn new(extent: Extent, reach: Reach, points: &Range<isize>, is_padded: bool) -> Self {
        let needed = points.start + reach[0]..points.end + reach[1];
        let held = if is_padded { needed.clone() } else { extent.sources(&needed) };
        let mut plain = extent.readable.clone();
        let is_in_view = |side: usize| {
            is_padded && extent.edges[side].as_ref().is_some_and(|edge| edge.map.is_none())
        };
        if is_in_view(0) {
            plain.start = needed.start;
        }
        if is_in_view(1) {
            plain.end = needed.end;
        }
        Self { reach, extent, is_broadcast: false, held, is_padded, plain }
    }

    fn broadcast(extent: Extent) -> Self {
        let [held, plain] = [extent.own.clone(), extent.own.clone()];
        Self { reach: [0, 0], extent, is_broadcast: true, held, is_padded: false, plain }
    }

    /// The points that read nothing beyond an edge.
    fn interior(&self) -> Range<isize> {
        self.extent.readable.start - self.reach[0]..self.extent.readable.end - self.reach[1]
    }

    /// How many more indices than points it has.
    pub(super) fn overhang(&self) -> usize {
        (self.reach[1] - self.reach[0]) as usize
    }
}

impl PointField {
    pub(super) fn is_share(&self) -> bool {
        self.slot.reduction.is_some()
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
    let leader =
        fields.iter().find(|field| field.slot.writes()).or_else(|| fields.iter().find(is_full));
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
        let rank = domain.0.len();
        let dims = rank.max(2);
        // The order of a reduction must follow from shapes alone.
        let in_memory = if signature.reduces() {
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
            fields: Vec::new(),
            nest: in_memory,
            interior: Vec::new(),
            joins_lines: false,
            is_ordered: signature.slots().any(|slot| slot.reduction.is_some() && slot.reads()),
            least_line: SHORT_LINE,
            least_buffer_bytes: 0,
            line_bytes: 1,
            unit_points: 0,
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

    pub fn points(&self) -> usize {
        self.domain.iter().map(Range::len).fold(1, usize::saturating_mul)
    }

    pub fn units(&self) -> usize {
        if self.is_flat || self.points() == 0 { self.points() } else { self.len(self.order[0]) }
    }

    /// Those of its grids, if each had an element for each point.
    pub fn bytes(&self) -> usize {
        let grids = self.fields.iter().filter(|field| !field.is_share());
        self.points().saturating_mul(grids.map(|field| field.element.size).sum())
    }

    pub fn field(&self, index: usize) -> Option<&PointField> {
        self.fields.iter().find(|field| field.index == index && !field.is_share())
    }

    /// The domain as the user knows it.
    pub fn indices(&self) -> &[Range<isize>] {
        &self.domain[self.domain.len() - self.rank..]
    }

    /// The indices of the point that is so many after the first of a unit, in the `order` of the views.
    pub fn point(&self, unit: usize, after: usize) -> Vec<isize> {
        let mut position = unit * self.unit_points + after;
        let mut point = vec![0; self.domain.len()];
        for &dim in self.order.iter().rev() {
            point[dim] = self.domain[dim].start + (position % self.len(dim).max(1)) as isize;
            position /= self.len(dim).max(1);
        }
        point.split_off(self.domain.len() - self.rank)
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

    /// The outermost dimension that is not far shorter than a later one, as three colours are.
    fn choose_cut(&mut self, keeps_row_major_order: bool) {
        let suits = |&at: &usize| {
            let len = self.len(self.order[at]);
            let longest = self.order[at..].iter().map(|&dim| self.len(dim)).max().unwrap_or(0);
            len > 1
                && (keeps_row_major_order || len >= ENOUGH_UNITS || len * ENOUGH_UNITS >= longest)
        };
        let at = (0..self.order.len()).find(suits).unwrap_or(0);
        self.order[..=at].rotate_right(1);
    }

    fn add_fields(&mut self, given: &[Given<'_>], pads: bool) {
        for (index, slot) in self.signature.slots().enumerate() {
            let FieldKind::Data(direction, form, element) = slot.kind else { continue };
            if !form.is_grid() && slot.fold.is_none() {
                continue;
            }
            let grid = given.iter().find(|field| field.index == index);
            let is_split = pads || direction.writes();
            let mut courses = Vec::new();
            for dim in 0..self.domain.len() {
                let back = self.domain.len() - 1 - dim;
                let points = &self.domain[dim];
                let reach = slot.reach.iter().rev().nth(back).copied().unwrap_or([0, 0]);
                let is_padded = is_split && dim == self.order[0];
                courses.push(match grid.filter(|_| self.points() > 0) {
                    None => Course::new(Extent::of(points.clone(), false), [0, 0], points, true),
                    Some(grid) => match grid.binding_extent(back) {
                        Some(extent) => Course::new(extent.clone(), reach, points, is_padded),
                        None if direction.writes() => {
                            Course::new(Extent::of(0..1, false), reach, points, is_padded)
                        }
                        None => Course::broadcast(
                            grid.extent(back).cloned().unwrap_or(Extent::of(0..1, true)),
                        ),
                    },
                });
            }
            let cut = &courses[self.order[0]];
            let access = match cut.is_padded || self.is_flat {
                true => AccessMap::with_reach(cut.overhang()),
                false => AccessMap::Whole,
            };
            self.fields.push(PointField { index, slot, direction, element, courses, access });
        }
    }

    /// The innermost dimension that has more than one index. If that is narrow, its lines are joined, or
    /// failing that the longest dimension takes its place.
    fn choose_lane(&mut self) {
        let domain = &self.domain;
        sort_by_key(&mut self.nest, |&dim| usize::from(domain[dim].len() > 1));
        let last = self.nest.len() - 1;
        let lane = self.nest[last];
        if self.len(lane) >= VECTOR {
            return;
        }
        self.joins_lines = !self.takes_point()
            && self.fields.iter().all(|field| field.courses[lane].overhang() == 0);
        if !self.joins_lines && !self.is_ordered {
            let longest = (0..=last).max_by_key(|&at| self.len(self.nest[at])).unwrap_or(last);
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
        let [_, lane] = self.tile_dims();
        for field in &self.fields {
            self.least_line =
                self.least_line.max(field.courses[lane].overhang().next_multiple_of(VECTOR));
        }
        self.line_bytes = (self.bytes() / self.points().max(1) * self.len(lane)).max(1);
        let mut tile = vec![0..1; self.domain.len()];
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
