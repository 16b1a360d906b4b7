//! What `#[vertex]` records about a function.

use std::any::{Any, TypeId, type_name};

use super::Entry;
use crate::base::text::{count, without_paths};
use crate::base::{Element, ElementType};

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

/// What is wrong, if split fields with these lengths cannot be cut alike.
#[inline]
pub(crate) fn unequal_lengths<'a>(
    split: impl Iterator<Item = (&'a Field, usize)> + Clone,
) -> Option<String> {
    let (_, first) = split.clone().next()?;
    split.clone().find(|&(_, len)| len != first)?;
    let length = |(field, len): (&Field, usize)| {
        let unit =
            if matches!(field.kind, FieldKind::Data(_, Form::Rows, _)) { "row" } else { "element" };
        format!("`{}` has {}", field.name, count(len, unit))
    };
    Some(format!(
        "its split fields differ in length: {}",
        split.map(length).collect::<Vec<_>>().join(", ")
    ))
}
