//! Finds which accesses conflict, without trying all pairs.

use std::ops::Range;

use super::StridedSet;
use super::sample::{MOST_RUNS, sample_within};
use super::simplify::{Transposed, clusters, without_common_loops};
use crate::base::Result;
use crate::base::arithmetic::intersection;

#[derive(Clone, Copy)]
pub(crate) struct Access<'a, T> {
    pub set: &'a StridedSet,
    pub writes: bool,
    pub tag: T,
}

/// Overlapping writes, and the one of them that reaches furthest.
struct Written<T> {
    range: Range<usize>,
    tag: T,
    /// All up to this index are already known to be linked to this one.
    linked_through: usize,
}

/// Calls `link(writer, other, addresses)` on enough pairs to connect every two accesses that share
/// an address which one of them writes, and to connect no others. An access that writes an address
/// twice is linked to itself. In the first call, both accesses hold all of `addresses`.
///
/// Writers of 0..4 and 4..8 with readers of 2..6 and 3..5 give three links, not four: the first
/// reader has already connected both writers, so the second needs only one.
pub(crate) fn conflicts<'a, T: Copy>(
    accesses: impl IntoIterator<Item = Access<'a, T>>,
    link: impl FnMut(T, T, Range<usize>) -> Result<()>,
) -> Result<()> {
    conflicts_within(MOST_RUNS, accesses, link)
}

/// As [`conflicts`], but it gives up if the sets unroll into more than `budget` runs.
pub(crate) fn conflicts_within<'a, T: Copy>(
    budget: usize,
    accesses: impl IntoIterator<Item = Access<'a, T>>,
    mut link: impl FnMut(T, T, Range<usize>) -> Result<()>,
) -> Result<()> {
    let mut all: Vec<_> = accesses.into_iter().collect();
    if all.iter().all(|access| access.set.loops.is_empty()) {
        return sweep(budget, all, link);
    }
    all.sort_by_key(|access| access.set.start);
    for cluster in clusters(&all, |access| access.set.bounds())
        .filter(|cluster| cluster.iter().any(|access| access.writes))
    {
        let sets = cluster.iter().map(|access| access.set);
        if let Some(inner) = without_common_loops(sets.clone()) {
            sweep(
                budget,
                cluster.iter().zip(&inner).map(|(access, set)| Access { set, ..*access }),
                &mut link,
            )?;
        } else if let Some(transposed) = Transposed::of(sets) {
            let parts = transposed.parts.iter().map(|(at, set)| Access { set, ..cluster[*at] });
            sweep(budget, parts, |a, b, addresses| {
                link(a, b, transposed.original(addresses.start))
            })?;
        } else {
            sweep(budget, cluster.iter().copied(), &mut link)?;
        }
    }
    Ok(())
}

fn sweep<'a, T: Copy>(
    budget: usize,
    accesses: impl IntoIterator<Item = Access<'a, T>>,
    mut link: impl FnMut(T, T, Range<usize>) -> Result<()>,
) -> Result<()> {
    let copies = |Access { set, writes, tag }: Access<'a, T>| {
        std::iter::repeat_n((set, (writes, tag)), 1 + usize::from(writes && set.repeats))
    };
    let runs = sample_within(budget, accesses.into_iter().flat_map(copies))?.runs;
    let (mut writes, reads): (Vec<_>, Vec<_>) =
        runs.into_iter().partition(|(_, (writes, _))| *writes);
    writes.sort_by_key(|(range, _)| range.start);

    let mut written: Vec<Written<T>> = Vec::new();
    for (range, (_, tag)) in writes {
        match written.last_mut() {
            Some(last) if range.start < last.range.end => {
                link(last.tag, tag, range.start..range.end.min(last.range.end))?;
                if range.end > last.range.end {
                    (last.range.end, last.tag) = (range.end, tag);
                }
            }
            _ => written.push(Written { range, tag, linked_through: written.len() }),
        }
    }

    for (range, (_, tag)) in reads {
        let first = written.partition_point(|write| write.range.end <= range.start);
        let mut at = first;
        while let Some(write) = written.get(at).filter(|write| write.range.start < range.end) {
            link(write.tag, tag, intersection(&write.range, &range))?;
            at = write.linked_through + 1;
        }
        // Later readers of the same stretch can now jump over it.
        let mut hop = first;
        while hop < at {
            hop = std::mem::replace(&mut written[hop].linked_through, at - 1) + 1;
        }
    }
    Ok(())
}
