//! The types that a `#[vertex]` function's parameters are spelled with.

use super::ScratchBuffer;

/// A field that the vertex reads: one `T`, a `[T]` or a [`Rows<T>`](crate::Rows).
pub type Input<'a, T> = &'a T;

/// A field that the vertex must write all of. It may read back what it wrote; until then the
/// contents are unspecified, though never uninitialised.
pub type Output<'a, T> = &'a mut T;

/// A field that the vertex updates in place.
pub type InOut<'a, T> = &'a mut T;

/// A value that is fixed when the vertex is added. `State<[T]>` is given as a `Vec<T>`.
pub type State<'a, T> = &'a T;

/// The running thread's work buffer.
pub type Scratch<'a> = &'a mut ScratchBuffer;

/// Where one call of a split vertex lies within the whole vertex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Piece {
    start: usize,
}

impl Piece {
    /// A piece that begins at `start`, for calling a vertex function directly.
    #[inline]
    pub fn new(start: usize) -> Self {
        Self { start }
    }

    /// The index, in the vertex's split fields, of this call's first element or row.
    #[inline]
    pub fn start(self) -> usize {
        self.start
    }
}
