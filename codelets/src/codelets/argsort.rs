//! A stable sort of integer keys, in which no vertex writes at a place that depends on the data.
//!
//! The keys' range is cut into *buckets*. Each *chunk* of the keys is first sorted by bucket on its own.
//! Then each range of the result collects the buckets that it covers from all the chunks, and sorts them
//! by the keys' remaining, *low* bits.

use std::any::TypeId;
use std::ops::Range;

use tilewright_macros::vertex;
use tilewright_runtime::{Input, Integer, Output, Piece, Rows, Scratch, ScratchBuffer};

/// An *entry* is a key's place in its chunk, with its low bits above that as far as they fit.
const PLACE_BITS: u32 = 15;
pub(crate) const CHUNK: usize = 1 << PLACE_BITS;
/// Few enough for their counts to stay in the first cache. Keys from no wider a range need no second sort.
pub(crate) const BUCKETS: usize = 4096;

/// In the same order.
#[inline(always)]
fn unsigned<I: Integer>(key: I) -> u64 {
    let key: i128 = key.into();
    if TypeId::of::<I>() == TypeId::of::<u64>() { key as u64 } else { key as u64 ^ (1 << 63) }
}

/// The least key, and the number of low bits.
#[inline(always)]
fn cut(&[least, most]: &[u64; 2]) -> (u64, u32) {
    (
        least,
        (most - least).checked_ilog2().map_or(0, |top| (top + 1).saturating_sub(BUCKETS.ilog2())),
    )
}

fn widest(a: [u64; 2], b: [u64; 2]) -> [u64; 2] {
    [a[0].min(b[0]), a[1].max(b[1])]
}

#[vertex(split(keys), reduce(range = widest))]
pub(crate) fn key_range<I: Integer>(keys: Input<[I]>, range: Output<[u64; 2]>) {
    let (mut least, mut most) = (keys[0], keys[0]);
    for &key in keys {
        (least, most) = (least.min(key), most.max(key));
    }
    *range = [least, most].map(unsigned);
}

/// Each piece is a chunk. Its `ends` are those of its buckets among its entries.
#[vertex(split(keys, entries), reduce(ends = concat))]
pub(crate) fn sort_chunks<I: Integer>(
    keys: Input<[I]>,
    range: Input<[u64; 2]>,
    entries: Output<[u32]>,
    ends: Output<[u16]>,
) {
    let ((least, low_bits), mut next) = (cut(range), [0_u32; BUCKETS]);
    let bucket = |key: I| ((unsigned(key) - least) >> low_bits) as usize % BUCKETS;
    keys.iter().for_each(|&key| next[bucket(key)] += 1);
    starts_from_counts(&mut next);
    for (place, &key) in (0..).zip(keys) {
        let next = &mut next[bucket(key)];
        entries[*next as usize] = ((unsigned(key) - least) as u32) << PLACE_BITS | place;
        *next += 1;
    }
    ends.iter_mut().zip(next).for_each(|(end, next)| *end = next as u16);
}

#[inline(always)]
fn starts_from_counts(counts: &mut [u32]) {
    counts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
}

#[vertex(split(order))]
pub(crate) fn sort_buckets<I: Integer>(
    scratch: Scratch,
    piece: Piece,
    keys: Input<[I]>,
    range: Input<[u64; 2]>,
    entries: Input<[u32]>,
    ends: Input<[u16]>,
    order: Output<[u32]>,
) {
    let (low_bits, ends, mut totals) =
        (cut(range).1, ends.as_chunks::<BUCKETS>().0, [0_u32; BUCKETS]);
    ends.iter().for_each(|ends| {
        totals.iter_mut().zip(ends).for_each(|(total, &end)| *total += u32::from(end))
    });
    for bucket in 0..BUCKETS {
        let all = bucket.checked_sub(1).map_or(0, |before| totals[before] as usize)
            ..totals[bucket] as usize;
        let own = all.start.max(piece.start())..all.end.min(piece.start() + order.len());
        if own.is_empty() {
            continue;
        }
        let places = (0..).step_by(CHUNK).zip(ends).map(|(first, ends)| {
            let start = bucket.checked_sub(1).map_or(0, |before| ends[before]);
            (first as u32, first + usize::from(start)..first + usize::from(ends[bucket]))
        });
        let onward = &mut order[own.start - piece.start()..];
        if low_bits == 0 && own == all {
            by_joining(places, entries, onward);
            continue;
        }
        let (out, own) = (&mut onward[..own.len()], own.start - all.start..own.end - all.start);
        let runs = places.map(|(first, places)| (first, &entries[places]));
        if low_bits + PLACE_BITS <= u32::BITS && 1 << low_bits <= 8 * all.len() {
            by_counting(runs, low_bits, own.start, out, scratch);
        } else {
            let pairs = scratch.get::<[u64; 2]>(all.len());
            let indices = runs
                .flat_map(|(first, run)| run.iter().map(move |entry| first + entry % CHUNK as u32));
            pairs
                .iter_mut()
                .zip(indices)
                .for_each(|(pair, index)| *pair = [unsigned(keys[index as usize]), index.into()]);
            by_comparing(pairs, own, out);
        }
    }
}

/// For a bucket of equal keys. Runs are short, so each is copied as a whole vector, and what follows overwrites the excess.
#[inline(always)]
fn by_joining(
    runs: impl Iterator<Item = (u32, Range<usize>)>,
    entries: &[u32],
    onward: &mut [u32],
) {
    const VECTOR: usize = 16;
    let mut at = 0;
    for (first, run) in runs {
        let (from, to) = (&entries[run.start..], &mut onward[at..]);
        let index = |entry: u32| first + entry % CHUNK as u32;
        match (from.first_chunk::<VECTOR>(), to.first_chunk_mut()) {
            (Some(from), Some(to)) if run.len() <= VECTOR => *to = from.map(index),
            _ => to.iter_mut().zip(&from[..run.len()]).for_each(|(to, &from)| *to = index(from)),
        }
        at += run.len();
    }
}

/// `out` is the sorted bucket from `skipped` on. Each run comes with the index of its chunk's first key.
#[inline(always)]
fn by_counting<'a>(
    runs: impl Iterator<Item = (u32, &'a [u32])> + Clone,
    low_bits: u32,
    skipped: usize,
    out: &mut [u32],
    scratch: &mut ScratchBuffer,
) {
    let next = scratch.get::<u32>(1 << low_bits);
    let low = |entry: u32| (entry >> PLACE_BITS) as usize & ((1 << low_bits) - 1);
    next.fill(0);
    if low_bits > 0 {
        runs.clone().for_each(|(_, run)| run.iter().for_each(|&entry| next[low(entry)] += 1));
        starts_from_counts(next);
    }
    for (first, run) in runs {
        for &entry in run {
            let next = &mut next[low(entry)];
            if let Some(out) = out.get_mut((*next as usize).wrapping_sub(skipped)) {
                *out = first + entry % CHUNK as u32;
            }
            *next += 1;
        }
    }
}

/// Writes the indices that have the places `own` among some pairs of a key and its index.
#[inline]
fn by_comparing(pairs: &mut [[u64; 2]], own: Range<usize>, out: &mut [u32]) {
    let key = |&[key, index]: &[u64; 2]| u128::from(key) << 64 | u128::from(index);
    if own.end < pairs.len() {
        pairs.select_nth_unstable_by_key(own.end, key);
    }
    if own.start > 0 {
        pairs[..own.end].select_nth_unstable_by_key(own.start, key);
    }
    pairs[own.clone()].sort_unstable_by_key(key);
    out.iter_mut().zip(&pairs[own]).for_each(|(out, pair)| *out = pair[1] as u32);
}

#[vertex(split(keys, order))]
pub(crate) fn sort_rows<I: Integer>(
    scratch: Scratch,
    keys: Input<Rows<I>>,
    order: Output<Rows<u32>>,
) {
    for (keys, order) in keys.iter().zip(order) {
        let pairs = scratch.get(keys.len());
        pairs
            .iter_mut()
            .zip(keys)
            .zip(0..)
            .for_each(|((pair, &key), index)| *pair = [unsigned(key), index]);
        by_comparing(pairs, 0..keys.len(), order);
    }
}
