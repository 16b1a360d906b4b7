//! Reduced fields: their operators, their pieces, and the order in which the pieces' results combine.
//!
//! All of it follows from shapes alone. It decides how sums round, so nothing here may depend on the machine.

use std::any::TypeId;
use std::ops::Range;

use half::{bf16, f16};

use super::ScratchBuffer;
use crate::base::arithmetic::chunks;
use crate::base::element::{as_elements, as_elements_mut};
use crate::base::{Element, ElementType};

/// What becomes of the results of a vertex's pieces.
#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    Combined(Combine),
    /// They are laid end to end.
    Concatenated,
}

/// An operator.
#[derive(Clone, Copy, Debug)]
pub struct Combine {
    /// It combines later elements, given as bytes, into earlier ones.
    pub pairs: fn(&mut [u8], &[u8]),
    /// Whether it is the built-in `sum`.
    pub is_sum: bool,
}

/// `Combine::pairs` is this, with its operator.
#[inline(always)]
pub fn combine<T: Element>(earlier: &mut [u8], later: &[u8], operator: impl Fn(T, T) -> T) {
    for (earlier, &later) in as_elements_mut(earlier).iter_mut().zip(as_elements(later)) {
        *earlier = operator(*earlier, later);
    }
}

/// The units of each piece, for a vertex whose split and reduced fields have so many bytes.
pub(crate) fn piece_units(units: usize, split_bytes: usize, reduced_bytes: usize) -> usize {
    // Enough to share out, however little they touch; then small enough to fuse in the first cache.
    let wanted = (split_bytes >> 13).clamp(16, 128).max(split_bytes >> 15).min(1 << 13);
    // Each result is cleared, written and combined, which must stay a small part of the work.
    let reduced = reduced_bytes.max(1);
    let affordable =
        ((split_bytes / 16).max(16 << 10) / reduced).max((split_bytes / reduced).clamp(1, 2));
    match wanted.min(affordable) {
        // Powers of two have common cuts, so that reductions fuse with one another.
        pieces @ 16.. => 1 << (units / pieces).max(1).ilog2(),
        pieces => units.div_ceil(1 << pieces.ilog2()).max(1),
    }
}

/// Empty split fields get one call.
pub(crate) fn piece_count(units: usize, piece: usize) -> usize {
    units.div_ceil(piece).max(1)
}

/// The results of some pieces, each of `bytes`.
pub(crate) struct Results<'a> {
    pub all: &'a [u8],
    pub bytes: usize,
    pub element: ElementType,
    pub combine: Combine,
}

impl Results<'_> {
    /// Gives `out`, which is the bytes of a result from `start` on, their total, or combines that into it.
    ///
    /// Neighbours combine in pairs, then pairs in pairs, and so on: `((0 1) (2 3)) ((4 5) 6)`.
    pub fn total(
        &self,
        start: usize,
        out: &mut [u8],
        keeps_old: bool,
        scratch: &mut ScratchBuffer,
    ) {
        match (self.element.id)() {
            id if self.combine.is_sum && id == TypeId::of::<f16>() => {
                return self.sum_halves(start, out, keeps_old, f16::to_f32, f16::from_f32);
            }
            id if self.combine.is_sum && id == TypeId::of::<bf16>() => {
                return self.sum_halves(start, out, keeps_old, bf16::to_f32, bf16::from_f32);
            }
            _ => {}
        }
        let pieces = self.all.len() / self.bytes.max(1);
        let most = (2048 / self.element.size).max(1) * self.element.size;
        let stack = scratch.get::<u8>(most.min(out.len()) * (pieces.max(1).ilog2() as usize + 1));
        for part in chunks(0..out.len(), most) {
            let (out, stack) = (&mut out[part.clone()], &mut *stack);
            let total = self.subtotal(0..pieces, start + part.start..start + part.end, stack);
            if keeps_old { (self.combine.pairs)(out, total) } else { out.copy_from_slice(total) }
        }
    }

    /// In the same order, as `f32`s, rounded once. A subtotal may be beyond a half's range where the total is not.
    fn sum_halves<H: Element>(
        &self,
        start: usize,
        out: &mut [u8],
        keeps_old: bool,
        widen: fn(H) -> f32,
        narrow: fn(f32) -> H,
    ) {
        fn sum(pieces: Range<usize>, result: &dyn Fn(usize) -> f32) -> f32 {
            if pieces.len() == 1 {
                return result(pieces.start);
            }
            let middle = middle(&pieces);
            sum(pieces.start..middle, result) + sum(middle..pieces.end, result)
        }
        let (all, width) = (as_elements::<H>(self.all), self.bytes / size_of::<H>());
        for (at, out) in (start / size_of::<H>()..).zip(as_elements_mut::<H>(out)) {
            let total = sum(0..all.len() / width, &|piece| widen(all[piece * width + at]));
            *out = narrow(if keeps_old { widen(*out) + total } else { total });
        }
    }

    fn subtotal<'s>(
        &'s self,
        pieces: Range<usize>,
        part: Range<usize>,
        stack: &'s mut [u8],
    ) -> &'s [u8] {
        if pieces.len() == 1 {
            return &self.all[pieces.start * self.bytes..][part];
        }
        let middle = middle(&pieces);
        let (total, rest) = stack.split_at_mut(part.len());
        total.copy_from_slice(self.subtotal(pieces.start..middle, part.clone(), rest));
        (self.combine.pairs)(total, self.subtotal(middle..pieces.end, part, rest));
        total
    }
}

/// Where the tree over some pieces forks.
fn middle(pieces: &Range<usize>) -> usize {
    pieces.start + pieces.len().next_power_of_two() / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_combine_in_order_as_a_tree() {
        let all = [1, 2, 3, 4, 5, 6, 7];
        let results = Results {
            all: &all,
            bytes: 1,
            element: ElementType::of::<u8>(),
            combine: Combine { pairs: |a, b| combine(a, b, |a: u8, b| 2 * a + b), is_sum: false },
        };
        let mut out = [9];
        results.total(0, &mut out, true, &mut ScratchBuffer::default());
        assert_eq!(out, [2 * 9 + 2 * (2 * 4 + 10) + (2 * 16 + 7)]);
    }

    /// A change here changes how users' sums round.
    #[test]
    fn pieces_follow_the_shapes() {
        let shapes = [
            (0, 0, 8),
            (1000, 4000, 4),
            (1_000_000, 16_000_000, 8),
            (1 << 20, 4 << 20, 1024),
            (1_000_003, 12 << 20, 4 << 20),
        ];
        assert_eq!(
            shapes.map(|(units, split, reduced)| piece_units(units, split, reduced)),
            [1, 32, 2048, 8192, 500_002]
        );
    }
}
