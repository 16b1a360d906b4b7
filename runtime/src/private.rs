//! What the macros' output refers to. None of this is public API.

use std::any::Any;
use std::fmt::Display;
use std::marker::PhantomData;

pub use fearless_simd::Level;
pub use inventory;

use crate::Element;
use crate::exec::element::as_bytes;
pub use crate::exec::frame::Frame;
pub use crate::vertex::{Argument, Direction, Field, FieldKind, Form, Instance, Signature};

/// Lets a field's type mention generic parameters that no field uses.
pub trait Tie {
    type Field;
}

impl<Field, Unused> Tie for (Field, Unused) {
    type Field = Field;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not `Copy`, so a vertex cannot take it by value",
    label = "not `Copy`",
    note = "borrow it instead: `State<{Self}>`"
)]
pub trait ByValue: Copy {}

#[diagnostic::do_not_recommend]
impl<T: Copy> ByValue for T {}

#[inline(always)]
pub fn by_value<T: ByValue>(value: &T) -> T {
    *value
}

/// The signature of a vertex that did not compile.
pub const STUB: Signature = Signature {
    name: "",
    id: std::any::TypeId::of::<()>,
    fields: &[],
    entry: |_, _| Ok(()),
    fallible: false,
    uses_piece: false,
};

#[diagnostic::on_unimplemented(
    message = "a vertex returns `()` or `Result<(), E>` with `E: Display`, not `{Self}`",
    label = "not a vertex's return type",
    note = "write results to an `Output<..>` parameter"
)]
pub trait Outcome {
    fn into_result(self) -> Result<(), String>;
}

impl Outcome for () {
    #[inline(always)]
    fn into_result(self) -> Result<(), String> {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<E: Display> Outcome for Result<(), E> {
    #[inline(always)]
    fn into_result(self) -> Result<(), String> {
        self.map_err(|error| error.to_string())
    }
}

/// `(&&&Compare::<T>::NEW).same(a, b)` picks the first of the three traits below that `T` allows.
/// Bits come before `==`, which would take `0.0` for `-0.0`.
pub struct Compare<T>(PhantomData<T>);

impl<T: 'static> Compare<T> {
    pub const NEW: Self = Self(PhantomData);

    fn both(a: &dyn Any, b: &dyn Any, same: impl Fn(&T, &T) -> bool) -> bool {
        a.downcast_ref().zip(b.downcast_ref()).is_some_and(|(a, b)| same(a, b))
    }
}

pub trait CompareBits {
    fn same(&self, a: &dyn Any, b: &dyn Any) -> bool;
}

impl<T: Element> CompareBits for &&Compare<T> {
    fn same(&self, a: &dyn Any, b: &dyn Any) -> bool {
        Compare::<T>::both(a, b, |a, b| as_bytes(&[*a]) == as_bytes(&[*b]))
    }
}

impl<T: Element> CompareBits for &&Compare<Vec<T>> {
    fn same(&self, a: &dyn Any, b: &dyn Any) -> bool {
        Compare::<Vec<T>>::both(a, b, |a, b| as_bytes(a) == as_bytes(b))
    }
}

pub trait CompareEq {
    fn same(&self, a: &dyn Any, b: &dyn Any) -> bool;
}

impl<T: Eq + 'static> CompareEq for &Compare<T> {
    fn same(&self, a: &dyn Any, b: &dyn Any) -> bool {
        Compare::<T>::both(a, b, T::eq)
    }
}

pub trait CompareNever {
    fn same(&self, _: &dyn Any, _: &dyn Any) -> bool {
        false
    }
}

impl<T> CompareNever for Compare<T> {}

/// Only `Element` fields may be in a derived `Element`.
pub const fn element_size<T: Element>() -> usize {
    size_of::<T>()
}
