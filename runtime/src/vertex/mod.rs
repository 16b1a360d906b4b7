//! Vertex types: what a function's parameters are, what the macro records about them, and how a
//! call reaches them.
#![allow(missing_docs, reason = "much of this is public only for the macros")]

mod access;
mod argument;
#[allow(unsafe_code)]
mod binding;
#[allow(unsafe_code)]
mod borrowed_rows;
#[allow(unsafe_code)]
pub(crate) mod built_in;
mod field;
#[allow(unsafe_code)]
mod frame;
#[allow(unsafe_code)]
mod lent;
mod point;
#[allow(unsafe_code)]
mod raw_rows;
mod reduction;
mod registry;
#[allow(unsafe_code)]
mod rows;
#[allow(unsafe_code)]
mod scratch;
mod signature;
mod window;

pub(crate) use access::{AccessMap, Steps};
pub(crate) use argument::SharedState;
pub use argument::{Argument, Connection};
pub(crate) use binding::{Base, Bases, Binding, Hole, Partials, Planes, Row, Space, Spacing, Span};
pub use borrowed_rows::{RowsMut, RowsRef};
pub use field::{InOut, Input, Output, Piece, Scratch, State};
pub(crate) use frame::Fields;
pub use frame::{Entry, Frame, SplitVertex, Vertex};
pub(crate) use lent::Cut;
pub use lent::Lent;
pub use point::{
    Along, Blocks, Fold, GridMut, GridRef, Lane, Line, Lines, Near, NearMut, NearRef, Nears, Point,
    Points, Progress, Reach, Reaches, Reads, Samples, SliceWrites, Stepping, Writes, Written,
    block, fold, reach, step, walk, written,
};
pub(crate) use point::{
    Borrowed, Crossing, Domain, Given, Lattice, PointField, Problem, Wanted, memory_order,
};
pub use raw_rows::RawRows;
pub use reduction::{Combine, Reduction, combine};
pub(crate) use reduction::{Results, piece_count, piece_units};
pub use registry::{Codelet, CodeletField, Instance, registered_signatures};
pub(crate) use registry::{find_codelet, suggestion};
pub use rows::{Rows, RowsBuf, RowsIter, RowsIterMut};
pub use scratch::ScratchBuffer;
pub use signature::{Direction, Each, Field, FieldKind, Form, ParNames, Signature};
pub(crate) use signature::{Slot, common_length};
pub(crate) use window::Window;
