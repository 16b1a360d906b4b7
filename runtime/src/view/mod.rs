//! Views: which element of which variable stands at each position of a tensor.
#![forbid(unsafe_code)]

mod border;
mod layout;
mod operand;
mod patch;
mod row_list;
mod tensor;

pub use border::Border;
pub(crate) use layout::Layout;
pub(crate) use operand::Operand;
pub(crate) use patch::{Axis, Patch, Slab};
pub use row_list::RowList;
pub(crate) use row_list::{RowShape, check_offsets};
pub use tensor::Tensor;
pub(crate) use tensor::element_count;
