//! The size of a union of strided sets, by their structure.

use std::ops::Range;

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
    let mut tagged = Vec::new();
    for set in sets {
        tagged.push((set, 0));
    }
    let sample = sample(&tagged)?;
    // A run holds all of a skipped stretch or none of it, and in the first case it counts for both.
    // So of two that start together, the run comes first.
    let mut parts = Vec::with_capacity(sample.runs.len() + sample.skipped.len());
    for (addresses, _) in sample.runs {
        parts.push((addresses, None));
    }
    for gap in sample.skipped {
        parts.push((gap.addresses, Some(gap.period)));
    }
    sort_by_key(&mut parts, |(addresses, _)| addresses.start);

    let mut stretches: Vec<Stretch> = Vec::new();
    for (addresses, period) in parts {
        let start = stretches.last().map_or(0, |last| last.addresses.end).max(addresses.start);
        if start < addresses.end {
            let covered_before = covered_below(&stretches, start);
            stretches.push(Stretch { addresses: start..addresses.end, period, covered_before });
        }
    }
    Ok(covered_below(&stretches, usize::MAX))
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
