//! Where a call finds each of its fields. An address is a space and an offset in bytes.

use std::ops::Range;

use index_vec::IndexSlice;

use super::{RawRows, SharedState};
use crate::base::VariableId;
use crate::base::limits::MAX_ALIGN;
use crate::region::Loop;
use crate::view::Layout;

#[derive(Clone, Debug)]
pub(crate) enum Binding {
    State(SharedState),
    Span(Span),
    /// The side of a copy that is not contiguous.
    Scattered(Layout),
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
    pub count: usize,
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
        matches!(self, Self::Scattered(_) | Self::Span(Span { split: true, .. }))
    }

    /// The variables that it reaches into, some of them perhaps more than once.
    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        let (span, layout) = match self {
            Self::State(_) => (None, None),
            Self::Span(span) => (Some(span), None),
            Self::Scattered(layout) => (None, Some(layout)),
        };
        let (own, table) = match span.map(|span| (span.space, span.spacing.as_deref())) {
            Some((_, Some(Spacing::Table(rows)))) => (None, &rows[..]),
            Some((Space::Variable(variable), _)) => (Some(variable), &[][..]),
            _ => (None, &[][..]),
        };
        let listed = table.chunk_by(|a, b| a.variable == b.variable).map(|rows| rows[0].variable);
        own.into_iter().chain(listed).chain(layout.into_iter().flat_map(Layout::variables))
    }

    /// The elements in some of its units, or in all.
    pub fn elements(&self, units: Option<Range<usize>>) -> usize {
        match self {
            Self::State(_) => 0,
            Self::Scattered(layout) => units.map_or(layout.len(), |units| units.len()),
            Self::Span(span) => match (span.spacing.as_deref(), units.unwrap_or(0..span.count)) {
                (Some(Spacing::Table(rows)), units) => rows[units].iter().map(|row| row.len).sum(),
                (_, units) => units.len() * span.width,
            },
        }
    }
}

impl Span {
    /// All of its units.
    #[inline(always)]
    pub(super) fn rows(&self, bases: Bases<'_>) -> RawRows {
        let spacing = self.spacing.as_deref();
        let base = match spacing {
            Some(Spacing::Table(_)) => bases.variables.raw.as_ptr().cast_mut().cast(),
            _ => bases.address(self.space, self.offset),
        };
        let spacing = spacing.map_or(std::ptr::null(), std::ptr::from_ref);
        RawRows { base, len: self.count, width: self.width, stride: self.stride, spacing, first: 0 }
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
}

impl Bases<'_> {
    #[inline(always)]
    pub fn address(&self, space: Space, offset: usize) -> *mut u8 {
        let base = match space {
            Space::Nowhere => Base::NOWHERE,
            Space::Local => self.local,
            Space::Variable(variable) => self.variables[variable],
        };
        base.0.wrapping_add(offset)
    }
}
