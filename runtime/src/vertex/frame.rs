//! How generated code reaches a call's fields.

use std::ops::Range;

use fearless_simd::Level;

use super::{
    Argument, Bases, Binding, Piece, RawRows, ScratchBuffer, Signature, Space, Spacing, Span,
};
use crate::base::Result;

/// A vertex struct, as `#[vertex]` generates from a function. Do not implement this by hand: its
/// items are private, and change between releases.
///
/// # Safety
///
/// The signature's entry must take each field from its frame at most once, with the type, form and
/// direction that the signature declares, and let none outlive the call.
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
    note = "list the fields that may be cut, as in `#[vertex(split(x, y))]`, or place it on one tile with `add_vertex`"
)]
pub trait SplitVertex: Vertex {}

/// Runs a vertex function on a frame that was verified against its signature.
pub type Entry = unsafe fn(&Frame<'_>, &mut ScratchBuffer) -> Result<(), String>;

/// One call: its fields, and the range of units that it covers.
#[derive(Debug)]
pub struct Frame<'a> {
    pub(crate) bindings: &'a [Binding],
    pub(crate) bases: Bases<'a>,
    pub(crate) units: Range<usize>,
    /// The unit at the start of each local span.
    pub(crate) block_start: usize,
    pub(crate) level: Level,
}

impl Frame<'_> {
    /// Proof of the SIMD level to run at.
    #[inline(always)]
    pub fn level(&self) -> Level {
        self.level
    }

    /// Where this call begins.
    #[inline(always)]
    pub fn piece(&self) -> Piece {
        Piece::new(self.units.start)
    }

    #[inline(always)]
    fn span(&self, field: usize) -> &Span {
        let Binding::Span(span) = &self.bindings[field] else { unreachable!() };
        span
    }

    /// The address that a field's offsets count from, and which of its units this call covers.
    #[inline(always)]
    fn locate(&self, span: &Span) -> (*mut u8, usize, usize) {
        let origin = if span.space == Space::Local { self.block_start } else { 0 };
        let (first, len) = match span.split {
            true => (self.units.start - origin, self.units.end - self.units.start),
            false => (0, span.count),
        };
        (self.bases.address(span.space, span.offset), first, len)
    }

    #[inline(always)]
    fn raw_slice<T>(&self, field: usize) -> *mut [T] {
        let (base, first, len) = self.locate(self.span(field));
        std::ptr::slice_from_raw_parts_mut(base.cast::<T>().wrapping_add(first), len)
    }

    /// Where a field's rows are. A slice is rows of one element.
    #[inline(always)]
    pub fn rows(&self, field: usize) -> RawRows {
        let span @ &Span { width, stride, .. } = self.span(field);
        let (base, first, len) = self.locate(span);
        let (base, spacing) = match span.spacing.as_deref() {
            Some(table @ Spacing::Table(_)) => {
                (self.bases.variables.raw.as_ptr().cast_mut().cast(), std::ptr::from_ref(table))
            }
            Some(spacing) => (base, std::ptr::from_ref(spacing)),
            None => (base.wrapping_offset(first as isize * stride), std::ptr::null()),
        };
        RawRows { base, len, width, stride, spacing, first }
    }

    /// # Safety
    ///
    /// The signature declares `field` as a scalar or slice of `T`.
    #[inline(always)]
    pub unsafe fn slice<T>(&self, field: usize) -> &[T] {
        // SAFETY: the verifier found the span in bounds, aligned, and written by nothing else.
        unsafe { &*self.raw_slice(field) }
    }

    /// # Safety
    ///
    /// The signature declares `field` as a writable scalar or slice of `T`, and this is the only
    /// time that it is taken.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "each field is taken once")]
    pub unsafe fn slice_mut<T>(&self, field: usize) -> &mut [T] {
        // SAFETY: the verifier found the span in bounds, aligned, and touched by nothing else.
        unsafe { &mut *self.raw_slice(field) }
    }

    /// # Safety
    ///
    /// The signature declares `field` as state of type `T`.
    #[inline(always)]
    pub unsafe fn state<T: 'static>(&self, field: usize) -> &T {
        // Without that bound, a `dyn Trait` within `T` could be inferred to have a shorter life.
        let Binding::State(state) = &self.bindings[field] else { unreachable!() };
        // SAFETY: the verifier compared the value's type with the signature's.
        unsafe { &*std::sync::Arc::as_ptr(state).cast() }
    }
}
