//! Operations that place vertices and append the steps that run them.
//!
//! An op takes `(&mut graph, &mut program, operands.., options)` and returns a temporary: call
//! [`Graph::keep`](tilewright_runtime::Graph::keep) on one that the host will read. Operands may
//! be any view, under any tile mapping, and may be empty.

mod fill;
mod gather_last_dim;
mod scalar_multiply;

pub use fill::fill;
pub use gather_last_dim::{gather_last_dim, gather_last_dim_grad};
pub use scalar_multiply::{DEFAULT_TOLERANCE, scalar_multiply, scalar_multiply_in_place};

pub use crate::number::Number;
