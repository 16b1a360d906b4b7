//! What an index outside its dimension means.

use std::fmt;
use std::str::FromStr;

use tilewright_runtime::{Error, Integer};

/// What an op does with an index that is out of range.
///
/// The policy applies to each coordinate on its own. Below, a window of `s` elements starts at `i`
/// in a dimension of `n`; for a plain gather `s` is 1. Indexing into a dimension of size zero fails
/// under every policy but [`Skip`](Self::Skip).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OutOfRange {
    /// The run fails unless `0 <= i <= n - s`, as in PyTorch.
    #[default]
    Error,
    /// A negative `i` becomes `i + n`, then as `Error`, as in NumPy and ONNX.
    FromEnd,
    /// `i` is clamped to `0..=n - s`, as in XLA.
    Clamp,
    /// Each position `i + k` is taken modulo `n`.
    Wrap,
    /// An `i` outside `0..n` becomes 0, then as `Wrap`.
    First,
    /// A window that does not fit reads as zeros, and its update is dropped.
    Skip,
}

/// An index that its policy refuses.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BadIndex {
    index: i128,
    size: usize,
    window: usize,
}

impl fmt::Display for BadIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { index, size, window } = self;
        write!(f, "index {index} is out of range for a dimension of size {size}")?;
        if *window == 1 { Ok(()) } else { write!(f, " and a window of {window}") }
    }
}

impl From<BadIndex> for String {
    #[cold]
    fn from(bad: BadIndex) -> Self {
        bad.to_string()
    }
}

/// An index as an offset. One that is negative or too large becomes larger than any length.
#[inline(always)]
pub(crate) fn offset(index: impl Integer) -> usize {
    usize::try_from(index.into() as u64).unwrap_or(usize::MAX)
}

impl OutOfRange {
    const NAMES: [(Self, &str); 6] = [
        (Self::Error, "error"),
        (Self::FromEnd, "from-end"),
        (Self::Clamp, "clamp"),
        (Self::Wrap, "wrap"),
        (Self::First, "first"),
        (Self::Skip, "skip"),
    ];

    /// Whether a window may run past the end of its dimension.
    pub(crate) fn wraps(self) -> bool {
        matches!(self, Self::Wrap | Self::First)
    }

    /// Where a window starts, or `None` to skip it. `window` is at most `size`, or else 1. Under
    /// `Wrap` and `First` the window may run past the end, and goes on from the beginning.
    #[inline(always)]
    pub(crate) fn start(
        self,
        index: impl Integer,
        size: usize,
        window: usize,
    ) -> Result<Option<usize>, BadIndex> {
        match offset(index) {
            start if start < size && window <= size - start => Ok(Some(start)),
            _ => self.resolve(index.into(), size, window),
        }
    }

    #[inline]
    fn resolve(self, index: i128, size: usize, window: usize) -> Result<Option<usize>, BadIndex> {
        let (n, last) = (size as i128, size as i128 - window as i128);
        let fitting = |start: i128| (0..=last).contains(&start).then_some(start);
        let start = match self {
            Self::Skip => return Ok(fitting(index).map(|start| start as usize)),
            _ if size == 0 => None,
            Self::Error => fitting(index),
            Self::FromEnd => fitting(if index < 0 { index + n } else { index }),
            Self::Clamp => Some(index.min(last).max(0)),
            Self::Wrap => Some(index.rem_euclid(n)),
            Self::First => Some(if (0..n).contains(&index) { index } else { 0 }),
        };
        start.map(|start| Some(start as usize)).ok_or(BadIndex { index, size, window })
    }
}

impl fmt::Display for OutOfRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES[*self as usize].1)
    }
}

impl FromStr for OutOfRange {
    type Err = Error;

    /// Reads the names that `Display` writes, such as `from-end`.
    #[inline]
    fn from_str(name: &str) -> Result<Self, Error> {
        Self::NAMES.iter().find(|entry| entry.1 == name).map(|entry| entry.0).ok_or_else(|| {
            let names = Self::NAMES.map(|entry| entry.1).join(", ");
            Error::invalid(format!(
                "`{name}` is not an out-of-range policy; the policies are {names}"
            ))
        })
    }
}
