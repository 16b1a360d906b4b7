//! A field that is the caller's own data, for a vertex that runs with no graph.

use std::any::TypeId;
use std::marker::PhantomData;

use super::{AccessMap, Base, Direction, Field, FieldKind, Form, RawRows, Reduction, Rows};

/// One argument of a `par_` function, with its type erased but recorded.
pub struct Lent<'a> {
    /// A slice is rows of one element, and a scalar or a value is one such row.
    pub(crate) rows: RawRows,
    pub(crate) cut: Cut,
    pub(super) kind: Kind,
    id: TypeId,
    borrow: PhantomData<&'a mut ()>,
}

// SAFETY: it gives access to nothing until it is found to suit a vertex's field, and the types of
// those are `Send + Sync`.
unsafe impl Sync for Lent<'_> {}

/// What one call sees of a field.
#[derive(Clone, Copy)]
pub(crate) enum Cut {
    By(AccessMap),
    /// In place of the field, the one of `results` that is its piece's. An element takes `size`.
    Reduced {
        results: Base,
        piece: usize,
        size: usize,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Tensor { form: Form, is_mutable: bool },
    State,
    StateSlice,
}

macro_rules! constructors {
    ($($name:ident($value:ident: $type:ty) -> $kind:expr, $id:ty, $rows:expr;)*) => {$(
        #[inline(always)]
        pub fn $name<T: 'static>($value: $type) -> Self {
            Self { rows: $rows, cut: Cut::By(AccessMap::Whole), kind: $kind, id: TypeId::of::<$id>(), borrow: PhantomData }
        }
    )*};
}

const fn tensor(form: Form, is_mutable: bool) -> Kind {
    Kind::Tensor { form, is_mutable }
}

#[inline(always)]
fn run<T>(start: *const T, len: usize) -> RawRows {
    RawRows::even(start, [len, 1], 1)
}

impl<'a> Lent<'a> {
    constructors! {
        scalar(value: &'a T) -> tensor(Form::Scalar, false), T, run(value, 1);
        scalar_mut(value: &'a mut T) -> tensor(Form::Scalar, true), T, run(&raw mut *value, 1);
        slice(values: &'a [T]) -> tensor(Form::Slice, false), T, run(values.as_ptr(), values.len());
        slice_mut(values: &'a mut [T]) -> tensor(Form::Slice, true), T, { let len = values.len(); run(values.as_mut_ptr(), len) };
        rows(rows: &'a Rows<T>) -> tensor(Form::Rows, false), T, rows.raw();
        rows_mut(rows: &'a mut Rows<T>) -> tensor(Form::Rows, true), T, rows.raw();
        state(value: &'a T) -> Kind::State, T, run(value, 1);
        state_slice(values: &'a [T]) -> Kind::StateSlice, Vec<T>, run(values.as_ptr(), values.len());
    }

    /// Whether the field's vertex may be given it.
    #[inline(always)]
    pub(crate) fn suits(&self, field: &Field) -> bool {
        match field.kind {
            FieldKind::State { id, .. } => {
                id() == self.id
                    && matches!(self.kind, Kind::State | Kind::StateSlice)
                    && !(field.split || field.halo)
            }
            FieldKind::Data(direction, form, element) => {
                // All the threads see a field that is not split or reduced, so none may write it.
                let is_safe_to_share = match field.reduction {
                    None => (field.split && !field.halo) || direction == Direction::Input,
                    Some(Reduction::Combined(_)) => form != Form::Rows && direction.writes(),
                    Some(Reduction::Concatenated) => false,
                };
                (element.id)() == self.id
                    && self.kind == tensor(form, direction.writes())
                    && is_safe_to_share
            }
        }
    }
}
