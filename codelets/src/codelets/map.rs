//! A user's closure, element by element.

use tilewright_macros::vertex;
use tilewright_runtime::{Element, Input, Output, State};

#[vertex(split(a, out), name = "Map")]
pub(crate) fn map1<A: Element, R: Element, F: Fn(A) -> R + Send + Sync>(
    a: Input<[A]>,
    out: Output<[R]>,
    function: State<F>,
) {
    for (out, &a) in out.iter_mut().zip(a) {
        *out = function(a);
    }
}

#[vertex(split(a, b, out), name = "Map")]
pub(crate) fn map2<A: Element, B: Element, R: Element, F: Fn((A, B)) -> R + Send + Sync>(
    a: Input<[A]>,
    b: Input<[B]>,
    out: Output<[R]>,
    function: State<F>,
) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = function((a, b));
    }
}

#[vertex(split(a, b, c, out), name = "Map")]
pub(crate) fn map3<
    A: Element,
    B: Element,
    C: Element,
    R: Element,
    F: Fn((A, B, C)) -> R + Send + Sync,
>(
    a: Input<[A]>,
    b: Input<[B]>,
    c: Input<[C]>,
    out: Output<[R]>,
    function: State<F>,
) {
    for (((out, &a), &b), &c) in out.iter_mut().zip(a).zip(b).zip(c) {
        *out = function((a, b, c));
    }
}
