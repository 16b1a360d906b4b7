//! Moves elements between a scattered view and contiguous memory.

use std::ops::Range;

use crate::cpu::{CopyLoop, copy_nest, copy_run};
use crate::vertex::Bases;
use crate::view::{Axis, Layout, Slab};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Toward {
    Dense,
    Scattered,
}

/// Copies the positions in `range` of `layout` to or from the elements that start at `dense`.
/// With `stream`, transpositions and long runs are written past the cache, and the caller must fence.
///
/// # Safety
///
/// With each variable at its base and elements of `size` bytes, both sides are in
/// bounds and do not overlap, nothing else writes the source, and nothing else touches the
/// destination.
pub(super) unsafe fn transfer(
    layout: &Layout,
    range: &Range<usize>,
    bases: &Bases<'_>,
    size: usize,
    dense: *mut u8,
    toward: Toward,
    stream: bool,
) {
    layout.clip(range, &mut |slab: Slab<'_>| {
        let scattered = bases.of_slab(slab, 1, size);
        let dense = dense.wrapping_add((slab.position - range.start) * size);
        let as_loop = |Axis { len, step, stride }| {
            let (dense, scattered) = ((step * size) as isize, stride * size as isize);
            let (from, to) =
                if toward == Toward::Dense { (scattered, dense) } else { (dense, scattered) };
            CopyLoop { len, from, to }
        };
        let (from, to) =
            if toward == Toward::Dense { (scattered, dense) } else { (dense, scattered) };
        if slab.inner.is_empty() && slab.outer.is_dense() {
            // SAFETY: the run is the slab's elements, which the caller vouches for.
            return unsafe { copy_run(from, to, slab.outer.len * size, stream) };
        }
        // Each loop is longer than one, so the element count leaves no room for more than these.
        let mut nest = [CopyLoop::ONCE; usize::BITS as usize];
        let mut depth = 0;
        for axis in slab.axes() {
            nest[depth] = as_loop(axis);
            depth += 1;
        }
        // SAFETY: the loops visit exactly the slab's elements, which the caller vouches for.
        unsafe { copy_nest(&mut nest[..depth], size, (from, to), stream) }
    });
}
