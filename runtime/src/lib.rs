//! Tilewright's runtime: tensor views, graphs, programs, the compiler and the engine.
//!
//! Depend on the `tilewright` crate, which re-exports all of this with the `#[vertex]` macro and
//! the library of ops.

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod accounting;
mod arithmetic;
mod checked;
mod compiler;
mod engine;
mod error;
mod exec;
mod field;
mod graph;
pub mod limits;
mod lives;
mod machine;
mod options;
mod pace;
pub mod profile;
mod program;
mod region;
pub mod simd;
mod sweep;
mod target;
mod text;
mod vertex;
mod view;

pub use engine::Engine;
pub use error::{Error, ErrorKind, Result};
pub use exec::element::{Element, Integer};
pub use exec::frame::{SplitVertex, Vertex};
pub use exec::rows::{Rows, RowsBuf, RowsIter, RowsIterMut};
pub use exec::scratch::ScratchBuffer;
pub use field::{InOut, Input, Output, Piece, Scratch, State};
pub use graph::{ComputeSet, Graph, Strided, VertexId, VertexInfo, split_regions};
pub use half::{bf16, f16};
pub use options::Options;
pub use profile::Profile;
pub use program::Program;
pub use simd::level::SimdLevel;
pub use sweep::Sweep;
pub use target::Target;
pub use vertex::{Codelet, CodeletField, Connection};
pub use view::{RowList, Tensor};
