//! A field that is the caller's own data, for a vertex that runs with no graph.

use std::any::{Any, TypeId};
use std::marker::PhantomData;

use super::{
    AccessMap, Base, Borrowed, Direction, Field, FieldKind, Form, GridMut, GridRef, RawRows,
    Reduction, Rows,
};
use crate::region::Loop;

/// One argument of a `par_` function, with its type erased but recorded.
pub struct Lent<'a> {
    /// A slice is rows of one element, and a scalar or a value is one such row.
    pub(crate) rows: RawRows,
    pub(crate) cut: Cut,
    /// As a span's.
    pub(super) plane: &'a [Loop],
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
    Tensor {
        form: Form,
        is_mutable: bool,
    },
    /// Its rows are one [`Borrowed`].
    Grid {
        is_mutable: bool,
    },
    State,
    StateSlice,
}

macro_rules! constructors {
    ($($name:ident($value:ident: $type:ty) -> $kind:expr, $id:ty, $rows:expr;)*) => {$(
        #[inline(always)]
        pub fn $name<T: 'static>($value: $type) -> Self {
            Self::erased($rows, $kind, TypeId::of::<$id>())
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
        grid(grid: &'a GridRef<'_, T>) -> Kind::Grid { is_mutable: false }, T, run(&grid.raw, 1);
        grid_mut(grid: &'a mut GridMut<'_, T>) -> Kind::Grid { is_mutable: true }, T, run(&grid.raw, 1);
        state(value: &'a T) -> Kind::State, T, run(value, 1);
        state_slice(values: &'a [T]) -> Kind::StateSlice, Vec<T>, run(values.as_ptr(), values.len());
    }

    pub(crate) fn any_state(value: &'a (dyn Any + Send + Sync)) -> Self {
        let rows = run(std::ptr::from_ref(value).cast::<u8>(), 1);
        Self::erased(rows, Kind::State, <dyn Any>::type_id(value))
    }

    /// # Safety
    ///
    /// They are rows of the type `id`, which are borrowed for `'a`, and uniquely if they are mutable.
    pub(crate) unsafe fn any_rows(
        first: *mut u8,
        shape: [usize; 2],
        stride: isize,
        form: Form,
        id: TypeId,
        is_mutable: bool,
    ) -> Self {
        Self::erased(RawRows::strided(first, shape, stride), tensor(form, is_mutable), id)
    }

    /// # Safety
    ///
    /// As for [`Self::any_rows`], of the grid's elements.
    pub(crate) unsafe fn any_grid(grid: &'a Borrowed, id: TypeId, is_mutable: bool) -> Self {
        Self::erased(run(grid, 1), Kind::Grid { is_mutable }, id)
    }

    #[inline(always)]
    fn erased(rows: RawRows, kind: Kind, id: TypeId) -> Self {
        Self { rows, cut: Cut::By(AccessMap::Whole), plane: &[], kind, id, borrow: PhantomData }
    }

    /// Another for the same borrow.
    pub(crate) fn copy(&self) -> Lent<'_> {
        Lent { ..*self }
    }

    #[inline(always)]
    pub(crate) fn is_slice(&self) -> bool {
        matches!(self.kind, Kind::Tensor { form: Form::Slice, .. })
    }

    pub(crate) fn as_state<T: 'static>(&self) -> Option<&T> {
        // SAFETY: it is then a borrow of one.
        (self.kind == Kind::State && self.id == TypeId::of::<T>())
            .then(|| unsafe { &*self.rows.start().cast() })
    }

    /// # Safety
    ///
    /// It suits a grid, and has not been given planes.
    pub(crate) unsafe fn as_grid(&self) -> Borrowed {
        if self.is_slice() {
            return Borrowed::slice(self.rows.start(), self.rows.len);
        }
        // SAFETY: what is not a slice is a borrow of one.
        unsafe { &*self.rows.start().cast::<Borrowed>() }.clone()
    }

    /// The first of `loops` is over the planes.
    ///
    /// # Safety
    ///
    /// They lead from `first` to elements of its grid. If that is written, they do so once, and `access` gives
    /// different units different planes.
    pub(crate) unsafe fn set_planes(
        &mut self,
        first: *mut u8,
        loops: &'a [Loop],
        access: AccessMap,
    ) {
        self.plane = &loops[1..];
        let width = self.plane.iter().map(|next| next.count).product();
        self.rows = RawRows::strided(first, [loops[0].count, width], loops[0].stride);
        self.cut = Cut::By(access);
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
            FieldKind::Data(direction, Form::Point | Form::Near(_), element) => {
                let is_mutable = direction.writes();
                (element.id)() == self.id
                    && field.reduction.is_none()
                    && [Kind::Grid { is_mutable }, tensor(Form::Slice, is_mutable)]
                        .contains(&self.kind)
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
