//! Finds which accesses conflict, without trying all pairs.

use std::ops::Range;

use super::StridedSet;
use super::sample::{MOST_RUNS, sample_within};
use super::simplify::{Transposed, clusters, without_common_loops};
use crate::base::arithmetic::intersection;
use crate::base::{Result, sort_by_key};

#[derive(Clone, Copy)]
pub(crate) struct Access<'a, T> {
    pub set: &'a StridedSet,
    pub writes: bool,
    pub tag: T,
}

/// An access whose tag is its place in the caller's list. With these, the work is compiled only once.
type Numbered<'a> = Access<'a, usize>;

type Link<'a> = dyn FnMut(usize, usize, Range<usize>) -> Result<()> + 'a;

/// Overlapping writes, and the one of them that reaches furthest.
struct Written {
    range: Range<usize>,
    tag: usize,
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
    let accesses = accesses.into_iter();
    let mut numbered = Vec::with_capacity(accesses.size_hint().0);
    let mut tags = Vec::with_capacity(numbered.capacity());
    for Access { set, writes, tag } in accesses {
        numbered.push(Access { set, writes, tag: tags.len() });
        tags.push(tag);
    }
    link_all(budget, numbered, &mut |writer, other, addresses| {
        link(tags[writer], tags[other], addresses)
    })
}

fn link_all(budget: usize, mut all: Vec<Numbered<'_>>, link: &mut Link<'_>) -> Result<()> {
    if all.iter().all(|access| access.set.loops.is_empty()) {
        return sweep(budget, &all, link);
    }
    sort_by_key(&mut all, |access| access.set.start);
    for cluster in clusters(&all, |access| access.set.bounds()) {
        if cluster.iter().any(|access| access.writes) {
            link_cluster(budget, cluster, link)?;
        }
    }
    Ok(())
}

fn link_cluster(budget: usize, cluster: &[Numbered<'_>], link: &mut Link<'_>) -> Result<()> {
    let sets: Vec<_> = cluster.iter().map(|access| access.set).collect();
    if let Some(inner) = without_common_loops(&sets) {
        let mut simpler = cluster.to_vec();
        for (access, set) in simpler.iter_mut().zip(&inner) {
            access.set = set;
        }
        return sweep(budget, &simpler, link);
    }
    if let Some(transposed) = Transposed::of(&sets) {
        let mut parts = Vec::new();
        for (at, set) in &transposed.parts {
            parts.push(Access { set, ..cluster[*at] });
        }
        return sweep(budget, &parts, &mut |writer, other, addresses| {
            link(writer, other, transposed.original(addresses.start))
        });
    }
    sweep(budget, cluster, link)
}

fn sweep(budget: usize, accesses: &[Numbered<'_>], link: &mut Link<'_>) -> Result<()> {
    let mut sets = Vec::with_capacity(accesses.len());
    for (at, access) in accesses.iter().enumerate() {
        sets.push((access.set, at));
        if access.writes && access.set.repeats {
            sets.push((access.set, at));
        }
    }
    let mut writes = Vec::new();
    let mut reads = Vec::new();
    for (range, at) in sample_within(budget, &sets)?.runs {
        let side = if accesses[at].writes { &mut writes } else { &mut reads };
        side.push((range, accesses[at].tag));
    }
    sort_by_key(&mut writes, |(range, _)| range.start);

    let mut written: Vec<Written> = Vec::new();
    for (range, tag) in writes {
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

    for (range, tag) in reads {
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
