//! Operations that place vertices and append the steps that run them.
//!
//! An op takes `(&mut graph, &mut program, operands.., options)` and returns a temporary: call
//! [`Graph::keep`](tilewright_runtime::Graph::keep) on one that the host will read. Operands may
//! be any view, under any tile mapping, and may be empty.

mod argsort;
mod arithmetic;
mod broadcast;
mod cast;
mod dynamic;
mod fill;
mod gather;
mod gather_last_dim;
mod gather_xla;
mod map;
mod matmul;
mod packed;
mod place;
mod print;
mod reduce;
mod scalar_multiply;
mod scan;
mod sequence_slice;
mod spread;
mod stash;
mod update_add;
mod windows;

pub use argsort::argsort;
pub use arithmetic::{
    add, add_in_place, div, div_in_place, mul, mul_in_place, rem, rem_in_place, sub, sub_in_place,
};
pub use cast::cast;
pub use dynamic::{dynamic_slice, dynamic_update};
pub use fill::fill;
pub use gather::{gather, gather_slices, multi_slice};
pub use gather_last_dim::{gather_last_dim, gather_last_dim_grad};
pub use gather_xla::{GatherDims, gather_xla};
pub use map::{MapInputs, map};
pub use matmul::{matmul, matmul_mixed};
pub use packed::{Batch, Sequences, packed_data_block};
pub use print::print;
pub use reduce::{max, min, sum};
pub use scalar_multiply::{DEFAULT_TOLERANCE, scalar_multiply, scalar_multiply_in_place};
pub use scan::scan;
pub use sequence_slice::sequence_slice;
pub use spread::{single, spread};
pub use stash::{StashForm, restore, restore_in_place, stash};
pub use update_add::update_add;

pub use crate::number::Number;
