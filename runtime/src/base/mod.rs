//! What every layer needs: errors, limits, ids, element types, and numbers as text.

pub(crate) mod arithmetic;
#[allow(unsafe_code)]
pub(crate) mod element;
mod element_type;
mod error;
mod id_map;
mod ids;
pub mod limits;
pub(crate) mod pages;
#[allow(unsafe_code)]
pub(crate) mod shared;
mod sort;
pub(crate) mod text;

pub use element::{Element, Integer, bytes_of, elements_of, elements_of_mut};
pub(crate) use element_type::ElementType;
pub(crate) use element_type::check_element;
pub(crate) use error::ensure;
pub use error::{Error, ErrorKind, Result};
pub(crate) use id_map::{IdMap, VariableSet};
pub(crate) use ids::{GraphId, LabelId, PhaseId, Tile, VariableId};
pub(crate) use sort::sort_by_key;
