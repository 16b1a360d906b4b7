//! Where a call finds each of its fields. An address is a space and an offset in bytes.

use std::ops::Range;
use std::sync::Arc;

use index_vec::IndexSlice;

use super::{RawRows, SharedState, Window};
use crate::base::VariableId;
use crate::base::limits::MAX_ALIGN;
use crate::region::Loop;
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
        units.start / self.piece..units.end.div_ceil(self.piece).max(1)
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
    pub split: bool,
    /// The units past its own that a call also sees. They are part of `count`.
    pub halo: usize,
    pub count: usize,
    /// Bytes in each element.
    pub size: usize,
    /// Elements in each unit.
    pub width: usize,
    /// Bytes from one unit to the next, unless there is a `spacing`.
    pub stride: isize,
    pub spacing: Option<Box<Spacing>>,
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
        matches!(
            self,
            Self::Scattered(_) | Self::Partials(_) | Self::Span(Span { split: true, .. })
        )
    }

    /// The variables that it reaches into, some of them perhaps more than once.
    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        let (span, layout) = match self {
            Self::State(_) | Self::Partials(_) => (None, None),
            Self::Span(span) => match span.spacing.as_deref() {
                Some(Spacing::Parts(starts)) => (None, Some(starts)),
                _ => (Some(span), None),
            },
            Self::Scattered(layout) => (None, Some(layout)),
        };
        let (own, table) = match span.map(|span| (span.space, span.spacing.as_deref())) {
            Some((_, Some(Spacing::Table(rows)))) => (None, &rows[..]),
            Some((Space::Variable(variable), _)) => (Some(variable), &[][..]),
            _ => (None, &[][..]),
        };
        let listed = table.chunk_by(|a, b| a.variable == b.variable).map(|rows| rows[0].variable);
        let partials =
            if let Self::Partials(partials) = self { Some(partials.variable) } else { None };
        own.into_iter()
            .chain(partials)
            .chain(listed)
            .chain(layout.into_iter().flat_map(Layout::variables))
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
        let (base, len) = match self.spacing.is_none() && bases.windows.is_empty() {
            true => (bases.address(self.space, self.offset), self.count),
            false => return self.looked_up_rows(bases, units),
        };
        RawRows {
            base,
            len,
            width: self.width,
            stride: self.stride,
            spacing: std::ptr::null(),
            offsets: std::ptr::null(),
            first: 0,
        }
        .narrowed(units)
    }

    #[inline(never)]
    fn looked_up_rows(&self, bases: &Bases<'_>, units: Range<usize>) -> RawRows {
        let Self { width, stride, size, .. } = *self;
        let even = |base, stride| RawRows {
            base,
            len: units.len(),
            width,
            stride,
            spacing: std::ptr::null(),
            offsets: std::ptr::null(),
            first: 0,
        };
        let spaced = |base, spacing| RawRows { spacing, first: units.start, ..even(base, stride) };
        let offset =
            |unit: usize| self.offset.wrapping_add_signed(stride.wrapping_mul(unit as isize));
        match (self.spacing.as_deref(), self.space) {
            _ if units.is_empty() => even(Base::NOWHERE.0, stride),
            (None, Space::Variable(variable)) => {
                let (first, last) = (offset(units.start), offset(units.end - 1));
                even(
                    bases.reaching(variable, first, || {
                        first.min(last)..first.max(last) + width * size
                    }),
                    stride,
                )
            }
            (None, space) => even(bases.address(space, offset(units.start)), stride),
            (Some(nest @ Spacing::Nested(_)), space) => {
                spaced(bases.address(space, self.offset), nest)
            }
            (Some(Spacing::Offsets(offsets)), space) => RawRows::ragged(
                bases.address(space, self.offset),
                &offsets[units.start..=units.end],
            ),
            (Some(table @ Spacing::Table(_)), _) => {
                spaced(bases.variables.raw.as_ptr().cast_mut().cast(), table)
            }
            (Some(parts @ Spacing::Parts(starts)), _) => match starts.line_at(&units) {
                Some(line) => {
                    even(bases.of_slab(line, width, size), line.outer.stride * size as isize)
                }
                None => RawRows {
                    stride: size as isize,
                    ..spaced(std::ptr::from_ref(bases).cast_mut().cast(), parts)
                },
            },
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
