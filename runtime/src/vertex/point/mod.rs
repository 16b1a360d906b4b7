//! Vertices at a point: the body is one point's formula, and the loops are ours.
//!
//! | file | job |
//! | --- | --- |
//! | `near` | what the body sees: `Near` and `Point` |
//! | `along` | the direction of a recurrence |
//! | `borrowed` | grids in the caller's own memory |
//! | `domain` | the indices at which a vertex runs, and whether its grids suffice |
//! | `course` | one field along one dimension: which of its indices go with which points |
//! | `lattice` | how it is cut into units, and the order of its loops |
//! | `panel` | a lattice narrowed in a second dimension |
//! | `walk` | one call's points as tiles, and those as lines |
//! | `source` | where a field's elements are, and how a tile of them is copied if it must be |
//! | `shares` | a reduction's blocks of points |
//! | `ahead` | what a call prefetches as it goes |
//! | `line` | the lines of a tile, as the generated loop goes through them |
//! | `lanes` | what that loop reads and writes through |

/// Runs `$body` for each `$entry` below a constant `$count`, with no loop for the `$number`s. The optimiser might
/// not unroll a loop or inline a closure in time, and a line of points would then stay scalar.
macro_rules! unrolled {
    (entries: $count:expr, |$entry:ident| $body:expr) => {
        unrolled!($count, $entry, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26)
    };
    (words: $count:expr, |$entry:ident| $body:expr) => {
        unrolled!($count, $entry, $body, 0 1 2 3)
    };
    (dims: $count:expr, |$entry:ident| $body:expr) => {
        unrolled!($count, $entry, $body, 0 1 2)
    };
    ($count:expr, $entry:ident, $body:expr, $($number:literal)*) => {{
        $(if const { $number < $count } {
            let $entry: usize = std::convert::identity($number);
            $body;
        })*
        if const { [$($number),*].len() < $count } {
            for $entry in [$($number),*].len()..$count {
                $body;
            }
        }
    }};
}

mod ahead;
mod along;
#[allow(unsafe_code)]
mod borrowed;
mod course;
mod domain;
#[allow(unsafe_code)]
mod lanes;
mod lattice;
mod line;
#[allow(unsafe_code)]
mod near;
mod panel;
#[allow(unsafe_code)]
mod shares;
#[allow(unsafe_code)]
mod source;
#[allow(unsafe_code)]
mod walk;

pub(crate) use ahead::Wanted;
pub use along::Along;
pub(crate) use borrowed::Borrowed;
pub use borrowed::{GridMut, GridRef};
pub(crate) use domain::{Domain, Given, Problem};
pub use lanes::{
    Blocks, Lane, Nears, Reaches, Reads, Samples, SliceWrites, Stepping, Writes, Written, written,
};
pub(crate) use lattice::{Lattice, PointField, memory_order};
pub use line::{Line, Lines, Points, Progress};
pub use near::{Near, NearMut, NearRef, Point, Reach, block, reach, step};
pub(crate) use panel::Crossing;
pub use shares::{Fold, fold};
pub use walk::walk;

use crate::base::limits::MAX_RANK;

/// Something for each dimension.
type Dims<T> = [T; MAX_RANK];
