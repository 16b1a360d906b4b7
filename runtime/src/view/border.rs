//! Views that go past the end of a dimension, or around it.

use super::{Run, Tensor};
use crate::base::{Result, ensure};

/// What [`Tensor::pad`] or a [`Grid`](crate::Grid) has beyond the ends of `a b c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Border {
    /// `a a | a b c | c c`: NumPy's `edge`.
    Clamp,
    /// `b c | a b c | a b`: NumPy's `wrap`.
    Wrap,
    /// `c b | a b c | b a`: NumPy's `reflect`.
    Mirror,
    /// `b a | a b c | c b`: NumPy's `symmetric`.
    Symmetric,
}

impl Border {
    /// Where `index` and as many as can be after it are read from, in a dimension of `size`.
    pub(super) fn run(self, index: isize, size: isize) -> Run {
        // A cycle rises from zero, and then falls from `top`.
        let (rising, top, cycle) = match self {
            Self::Wrap => (size, 0, size),
            Self::Symmetric => (size, size - 1, 2 * size),
            Self::Mirror if size > 1 => (size - 1, size - 1, 2 * size - 2),
            Self::Clamp | Self::Mirror => {
                return Run { first: index.clamp(0, size - 1), step: 0, len: usize::MAX };
            }
        };
        match index.rem_euclid(cycle) {
            at if at < rising => Run { first: at, step: 1, len: (rising - at) as usize },
            at => Run { first: top - (at - rising), step: -1, len: (cycle - at) as usize },
        }
    }
}

impl<T> Tensor<T> {
    /// With more entries `before` and `after` those of `dim`. They are the tensor's own elements again,
    /// so the result can be read but not written.
    ///
    /// ```
    /// # use tilewright_runtime::*;
    /// let mut graph = Graph::new(Target::host());
    /// let x = graph.constant("x", [3], &[1, 2, 3])?;
    /// let engine = Engine::compile(&graph, &Program::default())?;
    /// assert_eq!(engine.read(&x.pad(0, 2, 1, Border::Mirror)?)?, [3, 2, 1, 2, 3, 2]);
    /// assert_eq!(engine.read(&x.roll(0, 1)?)?, [3, 1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn pad(&self, dim: usize, before: usize, after: usize, border: Border) -> Result<Self> {
        let size = self.dim(dim)?;
        if before == 0 && after == 0 {
            return Ok(self.clone());
        }
        ensure!(size > 0, "cannot pad dimension {dim} of shape {:?}: it is empty", self.shape());
        // Each side repeats a cycle. The first ends with a whole one, and the second begins with one.
        let [leading, trailing] = match border {
            Border::Wrap => [self.clone(), self.clone()],
            Border::Symmetric => {
                let reversed = self.reverse(dim)?;
                [
                    Self::concat(&[self.clone(), reversed.clone()], dim)?,
                    Self::concat(&[reversed, self.clone()], dim)?,
                ]
            }
            Border::Mirror if size > 1 => {
                let (rising, falling) =
                    (self.slice(dim, ..size - 1)?, self.slice(dim, 1..)?.reverse(dim)?);
                let (back, forth) = (rising.reverse(dim)?, self.slice(dim, 1..)?);
                [Self::concat(&[rising, falling], dim)?, Self::concat(&[back, forth], dim)?]
            }
            Border::Clamp | Border::Mirror => [self.slice(dim, ..1)?, self.slice(dim, size - 1..)?],
        };
        let cycle = leading.dim(dim)?;
        let parts = [
            leading.slice(dim, cycle - before % cycle..)?,
            leading.broadcast(dim, before / cycle)?,
            self.clone(),
            trailing.broadcast(dim, after / cycle)?,
            trailing.slice(dim, ..after % cycle)?,
        ];
        Self::concat(&parts, dim)
    }

    /// With each entry of `dim` moved on `by` places, and those that pass one end coming in at the
    /// other, as NumPy's `roll`.
    pub fn roll(&self, dim: usize, by: isize) -> Result<Self> {
        let size = self.dim(dim)?;
        let cut = size - by.checked_rem_euclid(size as isize).unwrap_or(0) as usize;
        Self::concat(&[self.slice(dim, cut..)?, self.slice(dim, ..cut)?], dim)
    }
}
