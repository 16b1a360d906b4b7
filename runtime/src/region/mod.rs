//! Sets of addresses, and exact answers about how they overlap.
//!
//! [`sample`] turns strided sets into plain runs, leaving out stretches that only repeat what came
//! before. Every question is then one about runs, and costs by structure rather than by size.
#![forbid(unsafe_code)]

mod conflicts;
mod coverage;
mod join;
mod range_map;
mod range_set;
mod sample;
mod simplify;
mod strided_set;

pub(crate) use conflicts::{Access, conflicts, conflicts_within};
pub(crate) use coverage::covered;
pub(crate) use range_map::RangeMap;
pub(crate) use range_set::RangeSet;
pub(crate) use sample::sample;
pub(crate) use strided_set::{Loop, StridedSet, offset_of_turn};

#[cfg(test)]
mod tests;
