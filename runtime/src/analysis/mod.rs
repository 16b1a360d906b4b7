//! Questions about a graph and its programs that change neither: races, unwritten temporaries,
//! live ranges, and what each tile holds and exchanges.
#![forbid(unsafe_code)]

pub(crate) mod accounting;
mod check;
mod live_ranges;

pub(crate) use check::{check, check_destination, overlap};
pub(crate) use live_ranges::{LiveRanges, Point};
