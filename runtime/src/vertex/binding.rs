//! Where a call finds each of its fields. An address is a space and an offset in bytes.

use std::ops::Range;
use std::sync::Arc;

use index_vec::IndexSlice;

use super::{AccessMap, RawRows, SharedState, Window};
use crate::base::VariableId;
use crate::base::limits::MAX_ALIGN;
use crate::region::{Loop, offset_of_turn};
use crate::view::{Layout, Slab};

#[derive(Clone, Debug)]
pub(crate) enum Binding {
    State(SharedState),
    Span(Span),
    /// The side of a copy that is not contiguous.
    Scattered(Layout),
    Partials(Partials),
}

/// A reduced field: a variable with a result for each piece, of which a call sees its own.
#[derive(Clone, Debug)]
pub(crate) struct Partials {
    pub variable: VariableId,
    /// The element of the variable at which the results begin.
    pub first: usize,
    /// The units of a piece, and the elements of a result.
    pub piece: usize,
    pub len: usize,
    /// Bytes in each element.
    pub size: usize,
}

impl Partials {
    /// The pieces that some units are in. No units at all are in the first.
    pub fn pieces(&self, units: &Range<usize>) -> Range<usize> {
        let pieces = AccessMap::Split { rate: self.piece, reach: 0 }.image(units, 0);
        pieces.start..pieces.end.max(1)
    }

    /// The result of the piece that `units` begin in.
    #[inline]
    pub(super) fn result(&self, bases: &Bases<'_>, units: &Range<usize>) -> RawRows {
        assert!(!units.is_empty() || units.start == 0);
        let start = bases.address(
            Space::Variable(self.variable),
            (self.first + units.start / self.piece * self.len) * self.size,
        );
        RawRows::even(start, [self.len, 1], self.size)
    }
}

/// What an offset counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    /// It has no bytes, and serves fields that have none.
    Nowhere,
    /// The running thread's own memory, where a split field holds only the current block.
    Local,
    Variable(VariableId),
}

/// The units of a field: the elements of a slice, or the rows of a `Rows`.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub space: Space,
    pub offset: usize,
    pub access: AccessMap,
    pub count: usize,
    /// Bytes in each element.
    pub size: usize,
    /// Elements in each unit.
    pub width: usize,
    /// Bytes from one unit to the next, unless there is a `spacing`.
    pub stride: isize,
    pub spacing: Option<Box<Spacing>>,
    /// For a grid, the loops over the elements of a unit, with strides in bytes. With none, they lie end to end.
    pub plane: Box<[Loop]>,
    pub hole: Option<Box<Hole>>,
}

/// Some turns of the loop over a plane with this number, which a call may not touch. A panel at a border that wraps round
/// reads both ends of the loop, while others write what lies between.
#[derive(Clone, Debug)]
pub(crate) struct Hole {
    pub at: usize,
    pub turns: Range<usize>,
}

/// Some planes of a grid that are evenly spaced: the first element of the first, and the bytes to the next.
pub(crate) struct Planes {
    pub first: *mut u8,
    pub stride: isize,
    pub len: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Spacing {
    /// The loops around the rows, outermost first, with strides in bytes.
    Nested(Vec<Loop>),
    /// Each row, which says for itself where it is.
    Table(Vec<Row>),
    /// Where each row begins and where the last ends, in elements from the span's offset.
    Offsets(Arc<[u32]>),
    /// The first element of each row, for a view of a few regular parts.
    Parts(Layout),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub variable: VariableId,
    /// In bytes.
    pub offset: usize,
    /// In elements.
    pub len: usize,
}

impl Binding {
    pub fn is_local(&self) -> bool {
        matches!(self, Self::Span(span) if span.space == Space::Local)
    }

    pub fn is_split(&self) -> bool {
        match self {
            Self::State(_) => false,
            Self::Span(span) => span.access.is_split(),
            Self::Scattered(_) | Self::Partials(_) => true,
        }
    }

    /// The variables that it reaches into, some of them perhaps more than once.
    pub fn variables(&self) -> Vec<VariableId> {
        let span = match self {
            Self::State(_) => return Vec::new(),
            Self::Partials(partials) => return vec![partials.variable],
            Self::Scattered(layout) => return layout.variables().collect(),
            Self::Span(span) => span,
        };
        match (span.spacing.as_deref(), span.space) {
            (Some(Spacing::Parts(starts)), _) => starts.variables().collect(),
            (Some(Spacing::Table(rows)), _) => rows
                .chunk_by(|a, b| a.variable == b.variable)
                .map(|rows| rows[0].variable)
                .collect(),
            (_, Space::Variable(variable)) => vec![variable],
            (_, Space::Nowhere | Space::Local) => Vec::new(),
        }
    }

    /// The elements in some of its units, or in all.
    pub fn elements(&self, units: Option<Range<usize>>) -> usize {
        match self {
            Self::State(_) => 0,
            Self::Partials(Partials { piece, len, .. }) => {
                len * units
                    .map_or(1, |units| units.end.div_ceil(*piece) - units.start.div_ceil(*piece))
            }
            Self::Scattered(layout) => units.map_or(layout.len(), |units| units.len()),
            Self::Span(span) => match (span.spacing.as_deref(), units.unwrap_or(0..span.count)) {
                (Some(Spacing::Table(rows)), units) => rows[units].iter().map(|row| row.len).sum(),
                (Some(Spacing::Offsets(offsets)), units) => {
                    (offsets[units.end] - offsets[units.start]) as usize
                }
                (_, units) => units.len() * span.width,
            },
        }
    }
}

impl Span {
    /// Some of its units. They are valid for as long as `bases` is.
    #[inline(always)]
    pub(super) fn rows(&self, bases: &Bases<'_>, units: Range<usize>) -> RawRows {
        if self.spacing.is_some() || !bases.windows.is_empty() {
            return self.looked_up_rows(bases, units);
        }
        let first = bases.address(self.space, self.even_offset(units.start));
        RawRows::strided(first, [units.end - units.start, self.width], self.stride)
    }

    #[inline(always)]
    fn even_offset(&self, unit: usize) -> usize {
        self.offset.wrapping_add_signed(self.stride.wrapping_mul(unit as isize))
    }

    #[inline(never)]
    fn looked_up_rows(&self, bases: &Bases<'_>, units: Range<usize>) -> RawRows {
        let shape = [units.len(), self.width];
        if units.is_empty() {
            return RawRows::strided(Base::NOWHERE.0, shape, self.stride);
        }
        match self.spacing.as_deref() {
            None => RawRows::strided(self.first_of_even(bases, &units), shape, self.stride),
            Some(Spacing::Offsets(offsets)) => {
                let values = bases.address(self.space, self.offset);
                RawRows::ragged(values, &offsets[units.start..=units.end])
            }
            Some(Spacing::Parts(starts)) => match starts.line_at(&units) {
                Some(line) => {
                    let first = bases.of_slab(line, self.width, self.size);
                    RawRows::strided(first, shape, line.outer.stride * self.size as isize)
                }
                None => RawRows::of_span(self, bases, units),
            },
            Some(Spacing::Nested(_) | Spacing::Table(_)) => RawRows::of_span(self, bases, units),
        }
    }

    /// The address of the first of some evenly spaced units, through which all of them are reached.
    #[inline(always)]
    fn first_of_even(&self, bases: &Bases<'_>, units: &Range<usize>) -> *mut u8 {
        let first = self.even_offset(units.start);
        let Space::Variable(variable) = self.space else { return bases.address(self.space, first) };
        bases.reaching(variable, first, || {
            let last = self.even_offset(units.end - 1);
            first.min(last)..first.max(last) + self.width * self.size
        })
    }

    /// As many of some planes as are evenly spaced, from the first. There is at least one.
    #[inline]
    pub(super) fn planes(&self, bases: &Bases<'_>, units: Range<usize>) -> Planes {
        let (space, offset, stride, len) = match self.spacing.as_deref() {
            None => (self.space, self.even_offset(units.start), self.stride, units.len()),
            Some(Spacing::Parts(starts)) => {
                let Slab { variable, offset, outer, .. } = starts.line_from(&units);
                (
                    Space::Variable(variable),
                    offset * self.size,
                    outer.stride * self.size as isize,
                    outer.len,
                )
            }
            Some(_) => unreachable!("a grid's planes are in a few regular parts"),
        };
        let Space::Variable(variable) = space else {
            return Planes { first: bases.address(space, offset), stride, len };
        };
        let first = bases.reaching(variable, offset, || {
            let mut bytes = offset..offset + self.size;
            for next in self.plane.iter().chain(&[Loop { count: len, stride }]) {
                let distance = next.stride * (next.count as isize - 1);
                bytes = bytes.start.wrapping_add_signed(distance.min(0))
                    ..bytes.end + distance.max(0) as usize;
            }
            bytes
        });
        Planes { first, stride, len }
    }

    /// The address of one unit, and its elements.
    #[inline]
    pub(super) fn unit(&self, bases: &Bases<'_>, unit: usize) -> (*mut u8, usize) {
        match self.spacing.as_deref() {
            Some(Spacing::Nested(loops)) => {
                let within = offset_of_turn(loops.iter().copied(), unit);
                (bases.address(self.space, self.offset).wrapping_offset(within), self.width)
            }
            Some(Spacing::Table(rows)) => {
                let Row { variable, offset, len } = rows[unit];
                (bases.address(Space::Variable(variable), offset), len)
            }
            Some(Spacing::Parts(starts)) => {
                (bases.of_slab(starts.element(unit), self.width, self.size), self.width)
            }
            None | Some(Spacing::Offsets(_)) => unreachable!("such rows need no look-up"),
        }
    }
}

/// Where a space starts.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct Base(pub *mut u8);

// SAFETY: it is only an address. Whoever goes through it must rule out races.
unsafe impl Send for Base {}
// SAFETY: as above.
unsafe impl Sync for Base {}

impl Base {
    /// Aligned for every element, with no bytes behind it.
    pub const NOWHERE: Self = Self(std::ptr::without_provenance_mut(MAX_ALIGN));
}

/// Where every space starts, for one thread in one run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bases<'a> {
    pub variables: &'a IndexSlice<VariableId, [Base]>,
    pub local: Base,
    /// The running strip's, in order of variable, and how far it has come.
    pub windows: &'a [Window],
    pub tick: usize,
}

impl<'a> Bases<'a> {
    pub fn without_local(variables: &'a IndexSlice<VariableId, [Base]>) -> Self {
        Self { variables, local: Base::NOWHERE, windows: &[], tick: 0 }
    }

    #[inline(always)]
    pub fn address(&self, space: Space, offset: usize) -> *mut u8 {
        let base = match space {
            Space::Nowhere => Base::NOWHERE,
            Space::Local => self.local,
            Space::Variable(variable) => self.variables[variable],
        };
        base.0.wrapping_add(offset)
    }

    /// The address of a variable's byte at `offset`, through which all that `bytes` gives are reached.
    #[inline]
    pub fn reaching(
        &self,
        variable: VariableId,
        offset: usize,
        bytes: impl FnOnce() -> Range<usize>,
    ) -> *mut u8 {
        let Ok(at) = self.windows.binary_search_by_key(&variable, |window| window.variable) else {
            return self.address(Space::Variable(variable), offset);
        };
        let bytes = bytes();
        self.address(Space::Local, offset - bytes.start + self.windows[at].locate(self.tick, bytes))
    }

    /// The address of a slab's first element, if each stands for a `run` of elements of `size` bytes.
    #[inline]
    pub fn of_slab(&self, slab: Slab<'_>, run: usize, size: usize) -> *mut u8 {
        self.reaching(slab.variable, slab.offset * size, || {
            let offsets = slab.bounds();
            offsets.start * size..(offsets.end - 1 + run) * size
        })
    }
}
