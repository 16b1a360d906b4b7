//! The library's ops against naive references, over views, policies, SIMD levels and threads.

mod arithmetic;
mod bounds;
mod dynamic;
mod gather;
mod gather_last_dim;
mod low_precision;
mod map;
mod matmul;
mod packed;
mod print;
mod reduce;
mod scalar_multiply;
mod scan_and_sort;
mod sequence_slice;
mod stash;
mod support;
mod update_add;
