//! What `#[vertex]` records about a function.

use std::any::{Any, TypeId, type_name};

use crate::Element;
use crate::exec::frame::Entry;

/// A vertex type. It is the same for every vertex made from one instantiation of a function.
#[derive(Debug)]
pub struct Signature {
    pub name: &'static str,
    pub id: fn() -> TypeId,
    pub fields: &'static [Field],
    pub entry: Entry,
    /// Whether the function returns a `Result`.
    pub fallible: bool,
    /// Whether the function takes a `Piece`, and so can tell where its vertex begins.
    pub uses_piece: bool,
}

impl Signature {
    pub(crate) fn is_split(&self) -> bool {
        self.fields.iter().any(|field| field.split)
    }
}

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub kind: FieldKind,
    pub split: bool,
}

#[derive(Debug)]
pub enum FieldKind {
    Data(Direction, Form, ElementType),
    State {
        id: fn() -> TypeId,
        name: fn() -> &'static str,
        /// Whether two values are sure to behave alike.
        same: fn(&dyn Any, &dyn Any) -> bool,
    },
}

impl FieldKind {
    pub const fn data<T: Element>(direction: Direction, form: Form) -> Self {
        Self::Data(direction, form, ElementType::of::<T>())
    }

    pub const fn state<T: 'static>(same: fn(&dyn Any, &dyn Any) -> bool) -> Self {
        Self::State { id: TypeId::of::<T>, name: type_name::<T>, same }
    }

    /// The parameter's type, as a vertex function spells it.
    pub(crate) fn spelling(&self) -> String {
        match self {
            Self::Data(direction, Form::Scalar, element) => format!("{direction:?}<{element}>"),
            Self::Data(direction, Form::Slice, element) => format!("{direction:?}<[{element}]>"),
            Self::Data(direction, Form::Rows, element) => format!("{direction:?}<Rows<{element}>>"),
            Self::State { name, .. } => without_paths(name()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Input,
    Output,
    InOut,
}

impl Direction {
    pub(crate) fn reads(self) -> bool {
        self != Self::Output
    }

    pub(crate) fn writes(self) -> bool {
        self != Self::Input
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Scalar,
    Slice,
    Rows,
}

/// An element type, erased.
#[derive(Clone, Copy, Debug)]
pub struct ElementType {
    pub(crate) size: usize,
    pub(crate) align: usize,
    pub(crate) id: fn() -> TypeId,
    name: fn() -> &'static str,
    /// Whether two elements, given as bytes, agree apart from the sign and payload of NaNs.
    pub(crate) agree: fn(&[u8], &[u8]) -> bool,
}

impl ElementType {
    pub(crate) const fn of<T: Element>() -> Self {
        use crate::exec::element::from_bytes;
        Self {
            size: size_of::<T>(),
            align: align_of::<T>(),
            id: TypeId::of::<T>,
            name: type_name::<T>,
            agree: |a, b| from_bytes::<T>(a).agrees_with(from_bytes(b)),
        }
    }

    pub(crate) fn short_name<T>() -> String {
        without_paths(type_name::<T>())
    }
}

impl std::fmt::Display for ElementType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&without_paths((self.name)()))
    }
}

/// `alloc::vec::Vec<half::f16>` as `Vec<f16>`.
fn without_paths(name: &str) -> String {
    let is_punctuation = |c: char| !(c.is_alphanumeric() || c == '_' || c == ':');
    name.split_inclusive(is_punctuation).filter_map(|path| path.rsplit("::").next()).collect()
}
