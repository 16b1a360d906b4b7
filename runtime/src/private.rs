//! What the macros' output and the other crates refer to. None of this is public API.

use std::any::Any;
use std::borrow::Borrow;
use std::fmt::Display;
use std::marker::PhantomData;

pub use crate::base::arithmetic::chunks;
pub use crate::base::element::{as_bytes, as_bytes_mut, as_elements, as_elements_mut};
pub use crate::cpu::{AHEAD, LINE, prefetch_bytes, prefetch_line, transpose_words};
pub use inventory;

use crate::base::{Element, Result};
pub use crate::cluster::Transport;
pub use crate::exec::{Beyond, Foreign, ForeignArray, par, par_foreign};
pub use crate::graph::{IntoGrids, Op, derived_constant, make_each, note_grids};
pub use crate::machine::Hardware;
use crate::vertex::Rows;
pub use crate::vertex::{
    Argument, Blocks, Combine, Direction, Each, Field, FieldKind, Fold, Form, Frame, Instance,
    Lane, Lent, Line, Lines, Nears, ParNames, Points, Progress, RawRows, Reach, Reaches, Reads,
    Reduction, Samples, Signature, SliceWrites, Stepping, Writes, Written, block, combine, fold,
    reach, registered_signatures, step, walk, written,
};
use crate::view::{RowList, Tensor};

/// Lets a field's type mention generic parameters that no field uses.
pub trait Tie {
    type Field;
}

impl<Field, Unused> Tie for (Field, Unused) {
    type Field = Field;
}

pub type Same<T> = T;

/// A closure takes attributes only as an argument.
#[inline(always)]
pub fn once<R>(closure: impl FnOnce() -> R) -> impl FnOnce() -> R {
    closure
}

// An array of fields takes a slot for each entry.

pub fn append<T, R, const N: usize>(
    list: &mut Vec<R>,
    values: [T; N],
    convert: impl Fn(T) -> Result<R>,
) -> Result<()> {
    values.into_iter().try_for_each(|value| convert(value).map(|converted| list.push(converted)))
}

#[inline(always)]
pub fn each_slot<T, const N: usize>(first: usize, take: impl Fn(usize) -> T) -> [T; N] {
    std::array::from_fn(|entry| take(first + entry))
}

#[inline(always)]
pub fn count<T, const N: usize>(_: &[T; N]) -> usize {
    N
}

#[inline(always)]
pub fn firsts<T, const N: usize>(slices: [&[T]; N]) -> [&T; N] {
    slices.map(|slice| &slice[0])
}

#[inline(always)]
pub fn firsts_mut<T, const N: usize>(slices: [&mut [T]; N]) -> [&mut T; N] {
    slices.map(|slice| &mut slice[0])
}

#[inline(always)]
pub fn fill_each<T: Copy, const N: usize>(mut slices: [&mut [T]; N], value: T) -> [&mut [T]; N] {
    slices.iter_mut().for_each(|slice| slice.fill(value));
    slices
}

#[inline(always)]
pub fn reborrow_each<'a, T: ?Sized, const N: usize>(all: &'a mut [&mut T; N]) -> [&'a mut T; N] {
    all.each_mut().map(|one| &mut **one)
}

pub fn owned<T: Clone>(one: impl Borrow<T>) -> T {
    one.borrow().clone()
}

pub fn owned_each<T: Clone, const N: usize>(all: [impl Borrow<T>; N]) -> [T; N] {
    all.map(owned)
}

/// The total of at least one value.
#[inline(always)]
pub fn in_order<T: Copy>(values: &[T], operator: impl Fn(T, T) -> T) -> T {
    values[1..].iter().fold(values[0], |total, &value| operator(total, value))
}

/// The same type, written here, where the compiler suggests no edits.
#[doc(hidden)]
#[macro_export]
macro_rules! __read_only {
    ($type:ty) => { $crate::__private::Same<$type> };
}
pub use __read_only as read_only;

/// The signature of a vertex that did not compile.
pub const STUB: Signature = Signature {
    name: "",
    id: std::any::TypeId::of::<()>,
    fields: &[],
    entry: |_, _| Ok(()),
    fallible: false,
    uses_piece: false,
    par: None,
    each: None,
};

mod sealed {
    pub struct Seal;
}

// Each trait from here to `Outcome` is one rule about a parameter's type. Generated code asks for
// it in one place, so that a breach is one error, on the user's type.

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a vertex's state, since all threads share it",
    label = "not `Send + Sync`",
    note = "keep what changes in an `InOut<..>` field or in `Scratch`; give a type parameter the bounds `Send + Sync`"
)]
pub trait Shared {
    /// No other crate can name this type, and so none can implement the trait for what is not `Sync`.
    const SEAL: sealed::Seal;

    fn into_argument(self) -> Result<Argument>;
}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + 'static> Shared for T {
    const SEAL: sealed::Seal = sealed::Seal;

    fn into_argument(self) -> Result<Argument> {
        Argument::state(self)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is spelled like one of Tilewright's parameter types, but is another type",
    label = "`#[vertex]` would pass `{Given}` here",
    note = "`Input`, `Output`, `InOut`, `Rows`, `State`, `Scratch` and `Piece` are known by their spelling; import your type under another name"
)]
pub trait Spelled<Given> {
    fn pass(given: Given) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T> Spelled<T> for T {
    #[inline(always)]
    fn pass(given: T) -> T {
        given
    }
}

/// The struct's field for a parameter `T` that is spelled like a value: `<fn(T) as Value>::Field`.
///
/// That is `T`, unless `T` is an alias of a field type. Its lifetime is then legal only in a function
/// type, and it gets the field that was meant, so that [`ByValue`] alone reports the mistake.
pub trait Value {
    type Field;
}

impl<T> Value for fn(T) {
    type Field = T;
}

macro_rules! aliases {
    ($($target:ty => $field:ty),*) => {$(
        #[allow(coherence_leak_check)]
        impl<T> Value for fn(&$target) {
            type Field = $field;
        }

        #[allow(coherence_leak_check)]
        impl<T> Value for fn(&mut $target) {
            type Field = $field;
        }
    )*};
}
aliases!(T => Tensor<T>, [T] => Tensor<T>, Rows<T> => RowList<T>);

#[diagnostic::on_unimplemented(
    message = "a type alias cannot stand for a field, since `#[vertex]` knows parameters by their spelling",
    label = "an alias of `{T}`",
    note = "write `Input<..>`, `Output<..>`, `InOut<..>` or `State<..>` here; an alias may name the element type"
)]
pub trait ByValue<T, Field> {
    fn copy(field: &Field) -> T;
}

// Were this for `T`, the compiler would give the message above in place of `Copied`'s.
impl<T: Copied> ByValue<T, T> for () {
    #[inline(always)]
    fn copy(field: &T) -> T {
        *field
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not `Copy`, so a vertex cannot take it by value",
    label = "not `Copy`",
    note = "borrow it instead: `State<{Self}>`"
)]
pub trait Copied: Copy {}

#[diagnostic::do_not_recommend]
impl<T: Copy> Copied for T {}

#[diagnostic::on_unimplemented(
    message = "a vertex returns `()` or `Result<(), E>` with `E: Display`, not `{Self}`",
    label = "not a vertex's return type",
    note = "write results to an `Output<..>` parameter"
)]
pub trait Outcome {
    fn into_result(self) -> Result<(), String>;
}

#[diagnostic::do_not_recommend]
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

/// For a [`Transport`] to fail with.
pub fn cluster_error(message: &str) -> crate::base::Error {
    crate::base::Error::new(crate::base::ErrorKind::Cluster, message)
}
