//! Element types as values.

use std::any::{TypeId, type_name};

use super::element::{Element, from_bytes};
use super::text::without_paths;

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
