//! Element types as values.

use std::any::{TypeId, type_name};

use super::element::{Element, from_bytes};
use super::limits::{MAX_ALIGN, MAX_ELEMENT_BYTES};
use super::text::without_paths;
use super::{Result, ensure};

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
        const { T::HAS_NO_PADDING };
        Self {
            size: size_of::<T>(),
            align: align_of::<T>(),
            id: TypeId::of::<T>,
            name: type_name::<T>,
            agree: |a, b| from_bytes::<T>(a).agrees_with(from_bytes(b)),
        }
    }

    pub fn size_and_alignment(&self) -> [usize; 2] {
        [self.size, self.align]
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

/// Refuses a type that the runtime's own memory cannot hold.
pub(crate) fn check_element(size: usize, align: usize, name: impl Fn() -> String) -> Result<()> {
    ensure!(
        (1..=MAX_ELEMENT_BYTES).contains(&size) && align <= MAX_ALIGN,
        "`{}` cannot be an element: it must have a size of 1 to {MAX_ELEMENT_BYTES} bytes, and an alignment of at most {MAX_ALIGN}",
        name()
    );
    Ok(())
}
