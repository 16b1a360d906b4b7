//! The direction of a recurrence.

use std::fmt;

/// The dimension along which a vertex with `carry` runs its points in order, and which way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Along {
    pub(crate) dim: usize,
    pub(crate) is_backward: bool,
}

impl Along {
    /// From the first index of `dim` to the last.
    pub const fn forward(dim: usize) -> Self {
        Self { dim, is_backward: false }
    }

    /// From the last index of `dim` to the first.
    pub const fn backward(dim: usize) -> Self {
        Self { dim, is_backward: true }
    }
}

impl fmt::Display for Along {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let way = if self.is_backward { "backward" } else { "forward" };
        write!(f, "{way} along dimension {}", self.dim)
    }
}
