//! Fewer sets for the same addresses. The tiles of a grid overlap and abut, and most of them make one box together.

use super::{Loop, StridedSet};

impl StridedSet {
    /// Adds its addresses to those of `sets`, to one of the last few if they make a nested set together.
    pub fn join(self, sets: &mut Vec<Self>) {
        const MOST_TRIED: usize = 16;
        for set in sets.iter_mut().rev().take(MOST_TRIED) {
            if let Some(union) = set.union(&self).or_else(|| self.union(set)) {
                *set = union;
                return;
            }
        }
        sets.push(self);
    }

    /// With a set that has its strides, and lies within it in all its loops, or has all of it but in one.
    fn union(&self, other: &Self) -> Option<Self> {
        let has_stride =
            |theirs: &Loop<usize>| self.loops.iter().any(|it| it.stride == theirs.stride);
        if !other.loops.iter().all(has_stride) || !self.is_nested() || !other.is_nested() {
            return None;
        }
        let mut union = Self { repeats: self.repeats || other.repeats, ..self.clone() };
        let mut rest = other.start.checked_sub(self.start)?;
        let mut differences = 0;
        let mut has_grown = false;
        let mut take_in = |own: &mut usize, skipped: usize, count: usize| {
            let end = skipped.checked_add(count).filter(|_| skipped <= *own)?;
            differences += usize::from(skipped > 0 || count != *own);
            has_grown |= end > *own;
            *own = end.max(*own);
            Some(())
        };
        for own in &mut union.loops {
            let theirs = other.loops.iter().find(|theirs| theirs.stride == own.stride);
            let skipped = rest.checked_div(own.stride)?;
            take_in(&mut own.count, skipped, theirs.map_or(1, |theirs| theirs.count))?;
            rest %= own.stride;
        }
        take_in(&mut union.run, rest, other.run)?;
        ((!has_grown || differences == 1) && union.is_nested()).then_some(union)
    }
}
