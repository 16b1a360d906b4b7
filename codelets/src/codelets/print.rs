//! Shows a tensor on standard error.

use std::fmt::{self, Debug, Display};

use tilewright_macros::vertex;
use tilewright_runtime::{Element, Input, State};

/// A tensor with more elements than this shows only the edges of each dimension.
const MOST_ELEMENTS: usize = 1000;
const EDGE: usize = 3;

#[vertex]
pub(crate) fn print<T: Element + Debug>(
    values: Input<[T]>,
    heading: State<String>,
    shape: State<[usize]>,
) {
    let shown = Nested { values, shape, elide: values.len() > MOST_ELEMENTS };
    // Standard error has no buffer, so the line is built first and written once.
    let line = format!("{heading} = {shown}");
    eprintln!("{line}");
}

struct Nested<'a, T> {
    values: &'a [T],
    shape: &'a [usize],
    elide: bool,
}

impl<T: Debug> Display for Nested<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((&len, shape)) = self.shape.split_first() else { return self.values[0].fmt(f) };
        if self.values.is_empty() {
            return f.write_str("[]");
        }
        f.write_str("[")?;
        for (at, values) in self.values.chunks(self.values.len() / len).enumerate() {
            if !self.elide || at < EDGE || at + EDGE >= len {
                let comma = if at == 0 { "" } else { ", " };
                write!(f, "{comma}{}", Nested { values, shape, ..*self })?;
            } else if at == EDGE {
                f.write_str(", ...")?;
            }
        }
        f.write_str("]")
    }
}
