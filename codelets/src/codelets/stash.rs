//! The counter of a ring.

use std::ops::Add;

use tilewright_macros::vertex;
use tilewright_runtime::{InOut, Integer};

/// The step that used `counter` has already checked that it is at most `last`.
#[vertex]
pub(crate) fn next_slot<N: Integer + From<u8> + Add<Output = N>>(counter: InOut<N>, last: N) {
    *counter = if *counter < last { *counter + N::from(1) } else { N::from(0) };
}
