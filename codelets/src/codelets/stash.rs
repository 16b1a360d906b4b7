//! The counter of a ring.

use tilewright_macros::vertex;
use tilewright_runtime::InOut;

/// The step that used `counter` has already checked that it is at most `last`.
#[vertex]
pub(crate) fn next_slot(counter: InOut<u32>, last: u32) {
    *counter = if *counter < last { *counter + 1 } else { 0 };
}
