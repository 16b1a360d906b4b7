//! Write a kernel as a plain, safe Rust function. Tilewright compiles it for every SIMD level,
//! proves it free of data races before it runs, and schedules it over all cores with its data
//! kept in cache.
//!
//! ```
//! use tilewright::prelude::*;
//!
//! #[vertex(each, par)]
//! fn saxpy(a: f32, x: Input<f32>, y: InOut<f32>) {
//!     *y += a * x;
//! }
//!
//! fn main() -> Result<()> {
//!     let (x, mut y) = (vec![1.0; 1 << 20], vec![0.0; 1 << 20]);
//!     par_saxpy(2.0, &x, &mut y)?; // all cores, best SIMD level
//!     assert_eq!(y[0], 2.0);
//!     Ok(())
//! }
//! ```
//!
//! Whole programs are graphs. [`vertex`] makes a struct of a function. A [`Graph`] holds [`Tensor`]s and
//! places vertices in [`ComputeSet`]s. A [`Program`] orders those, and [`ops`] append to one. An
//! [`Engine`] compiles and runs it.
#![forbid(unsafe_code)]

pub use tilewright_codelets::{OutOfRange, codelets, ops};
pub use tilewright_macros::{Element, vertex};
#[doc(hidden)]
pub use tilewright_math::{__private, __read_only};
pub use tilewright_math::{math, simd};
pub use tilewright_runtime::{
    Along, Border, BoundRun, CancelHandle, Codelet, CodeletField, ComputeSet, Connection, Element,
    Engine, Error, ErrorKind, Graph, Grid, GridMut, GridRef, InOut, Input, Integer, Near, NearMut,
    NearRef, Options, Output, Piece, Point, Profile, Program, Result, RowList, Rows, RowsBuf,
    RowsIter, RowsIterMut, RowsMut, RowsRef, Scratch, ScratchBuffer, Side, SimdLevel, SplitVertex,
    State, Strided, Sweep, Target, Tensor, Tuning, Vertex, VertexId, VertexInfo, bf16, bytes_of,
    elements_of, elements_of_mut, f16, limits, profile, split_regions,
};

/// What most programs need: `use tilewright::prelude::*`.
pub mod prelude {
    pub use crate::simd::{Float, Select, Simd, SimdBase, SimdFloat, SimdInt, SimdMask};
    pub use crate::{
        ComputeSet, Element, Engine, Error, ErrorKind, Graph, InOut, Input, Integer, Options,
        OutOfRange, Output, Piece, Profile, Program, Result, RowList, Rows, RowsBuf, Scratch,
        ScratchBuffer, SimdLevel, State, Sweep, Target, Tensor, bf16, codelets, f16, ops, simd,
        vertex,
    };
}

/// Makes every Rust block in the manual a doctest.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal,)*) => {$(
            #[doc = include_str!($path)]
            struct $name;
        )*};
    }
    pages! {
        Readme: "../README.md",
        Architecture: "../docs/architecture.md",
        Benchmarks: "../docs/benchmarks.md",
        Cli: "../docs/cli.md",
        Embedding: "../docs/embedding.md",
        Graphs: "../docs/graphs.md",
        LowPrecision: "../docs/low-precision.md",
        Math: "../docs/math.md",
        Ops: "../docs/ops.md",
        Performance: "../docs/performance.md",
        Poplar: "../docs/poplar.md",
        Profiling: "../docs/profiling.md",
        Reductions: "../docs/reductions.md",
        Resampling: "../docs/resampling.md",
        Stencils: "../docs/stencils.md",
        Threads: "../docs/threads.md",
        Tutorial: "../docs/tutorial.md",
        Vertices: "../docs/vertices.md",
    }
}
