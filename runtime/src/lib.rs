//! Tilewright's runtime: tensor views, graphs, programs, the compiler and the engine.
//!
//! Depend on the `tilewright` crate, which re-exports all of this with the `#[vertex]` macro and
//! the library of ops.

// The layers, lowest first. Each imports only from those before it, as `tests/layers.rs` checks.
mod base;

mod region;

mod cluster;

mod view;

mod cpu;

mod vertex;

mod graph;

mod machine;

mod plan;

mod analysis;

mod compiler;

mod exec;

pub mod profile;

mod engine;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use base::{
    Element, Error, ErrorKind, Integer, Result, bytes_of, elements_of, elements_of_mut, limits,
};
pub use cpu::SimdLevel;
pub use engine::{BoundRun, Engine, Options, Sweep, Tuning};
pub use exec::CancelHandle;
pub use graph::{ComputeSet, Graph, Program, Strided, Target, VertexId, VertexInfo, split_regions};
pub use half::{bf16, f16};
pub use profile::Profile;
pub use vertex::{
    Along, Codelet, CodeletField, Connection, GridMut, GridRef, InOut, Input, Near, NearMut,
    NearRef, Output, Piece, Point, Rows, RowsBuf, RowsIter, RowsIterMut, RowsMut, RowsRef, Scratch,
    ScratchBuffer, SplitVertex, State, Vertex,
};
pub use view::{Border, Grid, RowList, Side, Tensor};
