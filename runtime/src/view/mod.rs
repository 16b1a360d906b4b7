//! Views: which element of which variable stands at each position of a tensor.
#![forbid(unsafe_code)]

mod border;
mod grid;
mod layout;
mod operand;
mod outline;
mod patch;
mod row_list;
mod tensor;

pub use border::Border;
pub use grid::{Grid, RawGrid};
pub(crate) use layout::Layout;
pub(crate) use operand::Operand;
pub use outline::Side;
pub(crate) use outline::{Extent, MAX_INDEX, Outline, Run, map_of};
pub(crate) use patch::{Axis, Patch, Slab};
pub use row_list::RowList;
pub(crate) use row_list::{RowShape, check_offsets};
pub use tensor::Tensor;
pub(crate) use tensor::element_count;
