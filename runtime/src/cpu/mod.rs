//! What the runtime asks of the CPU itself: its instruction sets, its rounding mode and ways to move bytes.
#![allow(unsafe_code)]

mod float_mode;
mod level;
mod memory;
mod strided;
mod transpose;

pub(crate) use float_mode::FloatMode;
pub use level::SimdLevel;
pub use memory::{AHEAD, LINE, prefetch_bytes, prefetch_line};
pub(crate) use memory::{copy, stream, stream_fence};
pub(crate) use strided::{CopyLoop, STREAMED_RUN, copy_nest, copy_run};
pub use transpose::transpose_words;
