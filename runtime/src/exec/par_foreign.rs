//! A `par_` function for another language, which learns a vertex's types only as it runs.

use std::any::Any;

use super::par::par_erased;
use crate::base::{Error, Result};
use crate::region::{Access, Loop, StridedSet, conflicts};
use crate::vertex::{Borrowed, FieldKind, Form, Lent, Signature};
use crate::view::{Border, Outline};

/// Some elements in someone else's memory.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct ForeignArray {
    pub first: *mut u8,
    /// That of an element, and the strides, in bytes.
    pub size: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
}

// SAFETY: it is only an address. Whoever goes through it must rule out races.
unsafe impl Send for ForeignArray {}
// SAFETY: as above.
unsafe impl Sync for ForeignArray {}

/// What a grid has beyond its edges: a border, or the bytes of a value.
#[derive(Clone)]
#[doc(hidden)]
pub enum Beyond {
    Border(Border),
    Value(Vec<u8>),
}

/// What one slot of a vertex is given.
#[doc(hidden)]
pub enum Foreign<'a> {
    Array { array: &'a ForeignArray, origin: Option<&'a [isize]>, beyond: Option<&'a Beyond> },
    Value(&'a (dyn Any + Send + Sync)),
}

#[doc(hidden)]
impl ForeignArray {
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    fn loops(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator {
        self.shape.iter().zip(&self.strides).map(|(&count, &stride)| Loop { count, stride })
    }

    /// Whether it lies in row-major order, with no gaps.
    pub fn is_dense(&self) -> bool {
        self.count() == 0 || even_stride(self.loops(), self.size) == Some(self.size as isize)
    }

    /// The bytes from each row to the next, if that is constant and each row is contiguous.
    fn row_stride(&self) -> Option<isize> {
        let last = self.loops().next_back()?;
        let stride = even_stride(self.loops().take(self.shape.len() - 1), self.size * last.count)?;
        (last.count <= 1 || last.stride == self.size as isize).then_some(stride)
    }

    /// Whether a field of this form, whose elements have this alignment, can take it where it lies.
    pub fn suits(&self, form: Form, align: usize) -> bool {
        let is_whole = |next: Loop| next.count <= 1 || next.stride % self.size as isize == 0;
        let has_order = match form {
            Form::Scalar | Form::Slice => self.is_dense(),
            Form::Rows => self.count() == 0 || self.row_stride().is_some(),
            Form::Point | Form::Near(_) => true,
        };
        !self.first.is_null()
            && self.first.addr().is_multiple_of(align)
            && self.loops().all(is_whole)
            && has_order
    }

    /// The addresses from its lowest byte to just past its highest, unless those overflow.
    pub fn bounds(&self) -> Option<std::ops::Range<usize>> {
        if self.shape.iter().try_fold(self.size, |bytes, &len| bytes.checked_mul(len.max(1)))?
            > isize::MAX as usize
        {
            return None;
        }
        let (mut start, mut end) = (self.first.addr(), self.first.addr().checked_add(self.size)?);
        for next in self.loops() {
            let Some(steps) = next.count.checked_sub(1) else { return Some(0..0) };
            let reach = next.stride.checked_mul(steps as isize)?;
            start = start.checked_add_signed(reach.min(0))?;
            end = end.checked_add_signed(reach.max(0))?;
        }
        (end <= isize::MAX as usize).then_some(start..end)
    }

    fn bytes(&self) -> StridedSet {
        StridedSet::new(self.first.addr(), self.size, self.loops())
    }

    /// Whether two of its elements share a byte, or are too irregular to tell.
    pub fn may_repeat(&self) -> bool {
        self.count() > 0 && !self.is_dense() && {
            let bytes = self.bytes();
            bytes.repeats || !bytes.is_nested()
        }
    }

    /// Whether the two share a byte, or are too irregular to tell.
    pub fn may_meet(&self, other: &Self) -> bool {
        let (Some(a), Some(b)) = (self.bounds(), other.bounds()) else { return true };
        if a.end <= b.start || b.end <= a.start {
            return false;
        }
        let [a, b] = [self, other].map(|array| StridedSet { repeats: false, ..array.bytes() });
        let accesses = [&a, &b].map(|set| Access { set, writes: true, tag: () });
        !(a.is_nested() && b.is_nested())
            || conflicts(accesses, |(), (), _| Err(Error::invalid(""))).is_err()
    }
}

/// The stride of one loop that does what these do. It is `alone` if they do nothing.
fn even_stride(loops: impl DoubleEndedIterator<Item = Loop>, alone: usize) -> Option<isize> {
    let mut all: Option<Loop> = None;
    for next in loops.rev().filter(|next| next.count > 1) {
        let inner = all.get_or_insert(Loop { count: 1, stride: next.stride });
        if inner.stride.checked_mul(inner.count as isize) != Some(next.stride) {
            return None;
        }
        inner.count *= next.count;
    }
    Some(all.map_or(alone as isize, |all| all.stride))
}

/// Runs a vertex on one argument for each of its slots. It panics on one of the wrong kind or size, or that does not
/// [suit](ForeignArray::suits) its field.
///
/// # Safety
///
/// The signature is a [`SplitVertex`](crate::SplitVertex)'s. Each array's elements are valid and, if its field is written, writable
/// and apart from one another and from every other array. Nothing else writes any of them meanwhile, or reads those that are written.
pub unsafe fn par_foreign(signature: &'static Signature, arguments: &[Foreign<'_>]) -> Result<()> {
    let grids =
        || signature.slots().zip(arguments).filter(|(slot, _)| slot.is_grid()).map(|it| it.1);
    let is_plain = |argument: &Foreign<'_>| match (argument, grids().next()) {
        (Foreign::Array { array, origin: None, .. }, Some(Foreign::Array { array: first, .. })) => {
            array.shape == first.shape && array.is_dense()
        }
        _ => false,
    };
    let is_flat = signature.flat_grids() != 0 && grids().all(is_plain);
    let borrowed: Vec<Borrowed> = grids().filter(|_| !is_flat).map(borrowed).collect();
    let mut borrowed = borrowed.iter();
    let mut fields = Vec::with_capacity(arguments.len());
    for (slot, argument) in signature.slots().zip(arguments) {
        fields.push(match (&slot.kind, argument) {
            (FieldKind::State { .. }, Foreign::Value(value)) => Lent::any_state(*value),
            (&FieldKind::Data(direction, form, element), Foreign::Array { array, .. }) => {
                assert!(array.size == element.size && array.suits(form, element.align));
                assert!(form != Form::Scalar || array.count() == 1);
                let (id, is_mutable) = ((element.id)(), direction.writes());
                let (form, shape, stride) = match (form, array.shape.split_last()) {
                    (Form::Rows, Some((&width, outer))) => {
                        (form, [outer.iter().product(), width], array.row_stride().unwrap_or(0))
                    }
                    (Form::Scalar, _) => (form, [1, 1], array.size as isize),
                    _ => (Form::Slice, [array.count(), 1], array.size as isize),
                };
                // SAFETY: the caller vouches for the elements, which have the size and alignment of the field's.
                unsafe {
                    match slot.is_grid().then(|| borrowed.next()).flatten() {
                        Some(grid) => Lent::any_grid(grid, id, is_mutable),
                        None => Lent::any_rows(array.first, shape, stride, form, id, is_mutable),
                    }
                }
            }
            _ => panic!("`{slot}` is given the wrong kind of argument"),
        });
    }
    par_erased(signature, signature.flat_grids(), &mut fields)
}

fn borrowed(argument: &Foreign<'_>) -> Borrowed {
    let &Foreign::Array { array, origin, beyond } = argument else { panic!("a grid is an array") };
    let mut outline = Outline::of(&array.shape);
    if let Some(origin) = origin {
        outline.set_origin(origin);
    }
    match beyond.cloned() {
        Some(Beyond::Border(border)) => outline.set_border(border, None),
        Some(Beyond::Value(value)) => {
            let fill = move |bytes: &mut [u8]| {
                bytes.chunks_mut(value.len()).for_each(|it| it.copy_from_slice(&value))
            };
            outline.set_border(Border::Clamp, Some(std::sync::Arc::new(fill)));
        }
        None => {}
    }
    let strides = array.strides.iter().map(|stride| stride / array.size as isize).collect();
    Borrowed { first: array.first, strides, outline, is_slice: false }
}
