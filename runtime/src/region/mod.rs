//! Sets of addresses, and exact answers about how they overlap.
//!
//! [`sample`] turns strided sets into plain runs, leaving out stretches that only repeat what came
//! before. Every question is then one about runs, and costs by structure rather than by size.
#![forbid(unsafe_code)]

mod conflicts;
mod lattice;
mod range_map;
mod sample;

pub(crate) use conflicts::{Access, conflicts};
pub(crate) use lattice::Lattice;
pub(crate) use range_map::RangeMap;
pub(crate) use sample::sample;
