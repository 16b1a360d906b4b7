//! A type for each kind of number that names something.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{Result, ensure};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        index_vec::define_index_type! {
            $(#[$doc])*
            pub(crate) struct $name = usize;
            DEFAULT = $name::from_raw_unchecked(0);
            DISPLAY_FORMAT = "{}";
        }
    )*};
}

ids! {
    /// One of a graph's variables, or one that the compiler added after them.
    VariableId,
    /// A tile, counted on the whole target. Users count from the start of `with_tiles`.
    Tile,
    /// One of a plan's phases.
    PhaseId,
    /// One of a plan's labels.
    LabelId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GraphId(u64);

impl GraphId {
    /// Of a list of no rows, which suits every graph.
    pub const ANY: Self = Self(0);

    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// Refuses a handle that another graph made.
    pub fn owns(self, other: Self, what: &str) -> Result<()> {
        ensure!(other == self || other == Self::ANY, "{what} belongs to another graph");
        Ok(())
    }
}
