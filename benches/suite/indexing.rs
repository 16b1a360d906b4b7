//! The ops that index by run-time values, and the arithmetic.

use crate::harness::Case;

pub fn cases() -> Vec<Case> {
    Vec::new()
}
