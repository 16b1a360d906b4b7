//! How generated code reaches a call's fields.

use std::ops::Range;

use crate::cpu::SimdLevel;

use super::lent::{Cut, Kind};
use super::{
    Argument, Bases, Binding, Hole, Lattice, Lent, Piece, Planes, RawRows, ScratchBuffer,
    Signature, Space, Wanted,
};
use crate::base::Result;
use crate::region::Loop;

/// A vertex struct, as `#[vertex]` generates from a function. Do not implement this by hand: its
/// items are private, and change between releases.
///
/// # Safety
///
/// The signature's entry must take each field from its frame at most once, with the type, form and
/// direction that the signature declares, and let none outlive the call. Its state must be
/// `Send + Sync`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a vertex",
    label = "not a vertex struct",
    note = "`#[vertex] fn my_kernel(..)` makes the struct `MyKernel`; pass `MyKernel {{ .. }}`"
)]
pub unsafe trait Vertex: Sized + 'static {
    #[doc(hidden)]
    const SIGNATURE: &'static Signature;

    #[doc(hidden)]
    fn into_arguments(self) -> Result<Vec<Argument>>;
}

/// A vertex with a `split(..)` promise, which [`Graph::spread`](crate::Graph::spread) needs.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be spread, because it has no `split(..)`",
    label = "not a split vertex",
    note = "list the fields that may be cut, as in `#[vertex(split(x, y))]`, or place it on one tile with `add_vertex` or `ops::single`"
)]
pub trait SplitVertex: Vertex {}

/// Runs a vertex function on a frame that was verified against its signature.
pub type Entry = unsafe fn(&Frame<'_>, &mut ScratchBuffer) -> Result<(), String>;

/// One call: its fields, and the range of units that it covers.
pub struct Frame<'a> {
    pub(crate) fields: Fields<'a>,
    pub(crate) units: Range<usize>,
    /// The number of unit zero in the whole vertex.
    pub(crate) first_unit: usize,
    pub(crate) level: SimdLevel,
    /// For a vertex at a point: its own lattice, which a flat one may lack.
    pub(crate) lattice: Option<&'a Lattice>,
    /// What it should prefetch, if it walks tiles.
    pub(crate) wanted: &'a [Wanted],
    pub(crate) is_checked: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Fields<'a> {
    /// A plan's. `block_start` is the unit at the start of each local span.
    Bound { bindings: &'a [Binding], bases: &'a Bases<'a>, block_start: usize },
    /// The caller's own, each of which suits its field.
    Lent { lent: &'a [Lent<'a>] },
}

impl Frame<'_> {
    #[inline(always)]
    pub fn level(&self) -> SimdLevel {
        self.level
    }

    /// Where this call begins.
    #[inline(always)]
    pub fn piece(&self) -> Piece {
        Piece::new(self.first_unit + self.units.start)
    }

    /// Where a field's rows are. A slice is rows of one element.
    #[inline(always)]
    pub fn rows(&self, field: usize) -> RawRows {
        let Range { start, end } = self.units;
        match self.fields {
            Fields::Lent { lent } => {
                let Lent { rows, cut, .. } = lent[field];
                match cut {
                    Cut::By(access) => rows.narrowed(access.image(&self.units, rows.len)),
                    Cut::Reduced { results, piece, size } => {
                        let first = results.0.wrapping_add(start / piece * rows.len * size);
                        RawRows::strided(first, [rows.len, 1], size as isize)
                    }
                }
            }
            Fields::Bound { bindings, bases, block_start } => {
                let span = match &bindings[field] {
                    Binding::Span(span) => span,
                    Binding::Partials(partials) => return partials.result(bases, &self.units),
                    _ => unreachable!(),
                };
                let origin = if span.space == Space::Local { block_start } else { 0 };
                span.rows(bases, span.access.image(&(start - origin..end - origin), span.count))
            }
        }
    }

    /// The planes of a grid that this call may touch, and the loops over each.
    #[inline]
    pub(crate) fn plane_shape(&self, field: usize) -> (usize, &[Loop]) {
        match self.fields {
            Fields::Lent { lent } => (self.rows(field).len, lent[field].plane),
            Fields::Bound { bindings, .. } => {
                let Binding::Span(span) = &bindings[field] else { unreachable!() };
                (span.access.image(&self.units, span.count).len(), &span.plane)
            }
        }
    }

    #[inline]
    pub(crate) fn hole(&self, field: usize) -> Option<&Hole> {
        let Fields::Bound { bindings, .. } = self.fields else { return None };
        let Binding::Span(span) = &bindings[field] else { return None };
        span.hole.as_deref()
    }

    /// Those that are evenly spaced, after the first `skipped`.
    #[inline]
    pub(crate) fn planes(&self, field: usize, skipped: usize) -> Planes {
        let Fields::Bound { bindings, bases, block_start } = self.fields else {
            let rows = self.rows(field);
            assert!(skipped < rows.len);
            let (first, stride) =
                rows.narrowed(skipped..rows.len).as_even().expect("a borrowed grid is regular");
            return Planes { first, stride, len: rows.len - skipped };
        };
        let Binding::Span(span) = &bindings[field] else { unreachable!() };
        let origin = if span.space == Space::Local { block_start } else { 0 };
        let all =
            span.access.image(&(self.units.start - origin..self.units.end - origin), span.count);
        assert!(skipped < all.len());
        span.planes(bases, all.start + skipped..all.end)
    }

    #[inline(always)]
    fn raw_slice<T>(&self, field: usize) -> *mut [T] {
        let rows = self.rows(field);
        std::ptr::slice_from_raw_parts_mut(rows.start().cast(), rows.len)
    }

    /// # Safety
    ///
    /// The signature declares `field` as a scalar or slice of `T`.
    #[inline(always)]
    pub unsafe fn slice<T>(&self, field: usize) -> &[T] {
        // SAFETY: it is a borrow, or the verifier found it in bounds, aligned, and written by nothing else.
        unsafe { &*self.raw_slice(field) }
    }

    /// # Safety
    ///
    /// The signature declares `field` as a writable scalar or slice of `T`, and this is the only
    /// time that it is taken.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "each field is taken once")]
    pub unsafe fn slice_mut<T>(&self, field: usize) -> &mut [T] {
        // SAFETY: it is a borrow, or the verifier found it in bounds, aligned, and touched by nothing else.
        unsafe { &mut *self.raw_slice(field) }
    }

    /// # Safety
    ///
    /// The signature declares `field` as state of type `T`.
    #[inline(always)]
    pub unsafe fn state<T: 'static>(&self, field: usize) -> &T {
        // Without that bound, a `dyn Trait` within `T` could be inferred to have a shorter life.
        let value = match self.fields {
            Fields::Lent { lent } if lent[field].kind == Kind::State => {
                lent[field].rows.start().cast_const().cast()
            }
            Fields::Bound { bindings, .. } => {
                let Binding::State(state) = &bindings[field] else { unreachable!() };
                std::sync::Arc::as_ptr(state).cast()
            }
            Fields::Lent { .. } => unreachable!(),
        };
        // SAFETY: the value's type was compared with the signature's.
        unsafe { &*value }
    }

    /// # Safety
    ///
    /// The signature declares `field` as state of type `Vec<T>`.
    #[inline(always)]
    pub unsafe fn state_slice<T: 'static>(&self, field: usize) -> &[T] {
        // SAFETY: the value's type was compared with the signature's.
        unsafe {
            match self.fields {
                Fields::Lent { lent } if lent[field].kind == Kind::StateSlice => {
                    &*self.raw_slice(field)
                }
                _ => self.state::<Vec<T>>(field),
            }
        }
    }
}
