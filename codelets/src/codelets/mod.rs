//! The vertices that keep Poplar's names and fields. The [`ops`](crate::ops) place them for you.

// A vertex without generics is compiled here at every SIMD level, used or not. So those that only
// ops place are all generic, even where they have one instance.

pub(crate) mod argsort;
pub(crate) mod arithmetic;
pub(crate) mod cast;
pub(crate) mod fill;
pub(crate) mod gather_last_dim;
pub(crate) mod map;
pub(crate) mod matmul;
pub(crate) mod packed;
pub(crate) mod print;
pub(crate) mod reduce;
pub(crate) mod reduce_slabs;
pub(crate) mod scalar_multiply;
pub(crate) mod scan;
pub(crate) mod sequence_slice;
pub(crate) mod stash;
pub(crate) mod update_add;
pub(crate) mod windows;

pub use gather_last_dim::{
    FastGatherGradVertex, FastGatherVertex, fast_gather_grad_vertex, fast_gather_vertex,
};
pub use scalar_multiply::{
    ScalarMultiply1D, ScalarMultiply1DInplace, ScalarMultiply2D, ScalarMultiply2DInplace,
    scalar_multiply_1d, scalar_multiply_1d_inplace, scalar_multiply_2d, scalar_multiply_2d_inplace,
};

/// Elements that are worked on at a time, where halves must be widened first.
const CHUNK: usize = 1 << 10;
