//! Sets every element to one value.

use tilewright_macros::vertex;
use tilewright_runtime::{Element, Output};

#[vertex(split(out))]
pub(crate) fn fill<T: Element>(value: T, out: Output<[T]>) {
    out.fill(value);
}
