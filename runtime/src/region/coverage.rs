//! The size of a union of strided sets, by their structure.

use std::ops::Range;

use super::sample::Sample;
use super::{StridedSet, sample};
use crate::base::{Result, sort_by_key};

/// Addresses that are all covered or, if there is a `period`, that repeat those before them.
struct Stretch {
    addresses: Range<usize>,
    period: Option<usize>,
    covered_before: usize,
}

/// The number of addresses that lie in at least one of `sets`, each of which must be nested.
pub(crate) fn covered<'a>(sets: impl IntoIterator<Item = &'a StridedSet>) -> Result<usize> {
    let tagged: Vec<_> = sets.into_iter().map(|set| (set, 0)).collect();
    let Sample { mut runs, mut skipped } = sample(&tagged)?;
    sort_by_key(&mut runs, |(addresses, _)| addresses.start);
    sort_by_key(&mut skipped, |gap| gap.addresses.start);

    // A run holds all of a skipped stretch or none of it, and in the first case it counts for both.
    // So of two that start together, the run comes first.
    let mut stretches = Vec::with_capacity(runs.len() + skipped.len());
    let mut skipped = skipped.into_iter().peekable();
    for (addresses, _) in runs {
        while let Some(gap) = skipped.next_if(|gap| gap.addresses.start < addresses.start) {
            append(&mut stretches, gap.addresses, Some(gap.period));
        }
        append(&mut stretches, addresses, None);
    }
    for gap in skipped {
        append(&mut stretches, gap.addresses, Some(gap.period));
    }
    Ok(covered_below(&stretches, usize::MAX))
}

/// Adds the part of `addresses` that lies past the last stretch.
fn append(stretches: &mut Vec<Stretch>, addresses: Range<usize>, period: Option<usize>) {
    let start = stretches.last().map_or(0, |last| last.addresses.end).max(addresses.start);
    if start < addresses.end {
        let covered_before = covered_below(stretches, start);
        stretches.push(Stretch { addresses: start..addresses.end, period, covered_before });
    }
}

fn covered_below(stretches: &[Stretch], end: usize) -> usize {
    let begun = &stretches[..stretches.partition_point(|stretch| stretch.addresses.start < end)];
    let Some((Stretch { addresses, period, covered_before }, earlier)) = begun.split_last() else {
        return 0;
    };
    let len = end.min(addresses.end) - addresses.start;
    let Some(period) = period else { return covered_before + len };
    let original = addresses.start - period;
    let before_original = covered_below(earlier, original);
    let in_part_of_a_copy = match len % period {
        0 => 0,
        rest => covered_below(earlier, original + rest) - before_original,
    };
    covered_before + len / period * (covered_before - before_original) + in_part_of_a_copy
}
