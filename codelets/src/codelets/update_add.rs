//! Adds rows of updates to the rows of a table that they name.

use tilewright_macros::vertex;
use tilewright_math::simd::{self, Simd};
use tilewright_runtime::{InOut, Input, Integer, Output, Piece, Rows, Scratch};

use super::windows::{SKIPPED, look_ahead, while_fetching};
use crate::OutOfRange;
use crate::number::Number;
use crate::out_of_range::{BadIndex, offset};
use crate::tuning::SORTED_CHUNK;

/// A counting sort of each chunk of `rows` by class. A chunk's row of `sorted` holds where each
/// class starts and where the last ends, and then the positions in the chunk.
#[vertex(split(sorted))]
pub(crate) fn sort_by_class<I: Integer>(
    piece: Piece,
    rows: Input<[I]>,
    sorted: Output<Rows<u16>>,
    classes: usize,
) {
    let class = |row: I| row.into() as usize & (classes - 1);
    for (rows, sorted) in rows.chunks(SORTED_CHUNK).skip(piece.start()).zip(sorted) {
        sorted.fill(0);
        let (edges, positions) = sorted.split_at_mut(classes + 1);
        rows.iter().for_each(|&row| edges[class(row)] += 1);
        (1..=classes).for_each(|class| edges[class] += edges[class - 1]);
        for (position, &row) in rows.iter().enumerate().rev() {
            edges[class(row)] -= 1;
            positions[usize::from(edges[class(row)])] = position as u16;
        }
    }
}

/// `base` holds the table's rows whose numbers are `class` modulo `classes`, a power of two. Each
/// row of the table and of the updates comes as `segments` contiguous pieces. `by_class` is from
/// [`sort_by_class`], or has no rows.
#[vertex]
#[expect(clippy::too_many_arguments, reason = "they are the vertex's fields")]
pub(crate) fn add_to_rows<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    rows: Input<[u64]>,
    by_class: Input<Rows<u16>>,
    updates: Input<Rows<T>>,
    base: InOut<Rows<T>>,
    segments: usize,
    class: usize,
    classes: usize,
) {
    // Halves are grouped by row, which takes all the indices at once. Others need not leave the cache.
    let width = base[0].len();
    let (at_once, wide) = if T::IS_HALF { (rows.len(), width) } else { (4 * SORTED_CHUNK, 0) };
    let (own, sums) = scratch.pair(at_once, wide);
    for first in (0..rows.len()).step_by(at_once) {
        let numbers = first..rows.len().min(first + at_once);
        let own = if by_class.is_empty() {
            own_updates(numbers.clone().zip(rows[numbers].iter().copied()), class, classes, own)
        } else {
            let listed = numbers.step_by(SORTED_CHUNK).flat_map(|first| {
                let (edges, positions) = by_class[first / SORTED_CHUNK].split_at(classes + 1);
                let positions = &positions[edges[class].into()..edges[class + 1].into()];
                positions.iter().map(move |&position| first + usize::from(position))
            });
            own_updates(listed.map(|update| (update, rows[update])), class, classes, own)
        };
        if T::IS_HALF {
            own.sort_unstable();
        }
        for segment in 0..segments {
            let piece = |row: u64| row as usize * segments + segment;
            add(simd, own, piece, updates, base, sums);
        }
    }
}

/// Adds one piece of each of `own`. A half's row is summed in `sums` while its updates last.
#[inline(always)]
fn add<T: Number>(
    simd: impl Simd,
    own: &[[u64; 2]],
    piece: impl Fn(u64) -> usize,
    updates: &Rows<T>,
    base: &mut Rows<T>,
    sums: &mut [T::Wide],
) {
    let width = base[0].len();
    let ahead = look_ahead::<T>(width);
    for (at, &[row, update]) in own.iter().enumerate() {
        let [coming_row, coming_update] = own.get(at + ahead).copied().unwrap_or([row, update]);
        let (target, coming) = match base.pair_mut(piece(row), piece(coming_row)) {
            Some((target, coming)) => (target, &*coming),
            None => (&mut base[piece(row)], &[][..]),
        };
        let (update, coming) = (&updates[piece(update)], [coming, &updates[piece(coming_update)]]);
        if T::IS_HALF && (at == 0 || own[at - 1][0] != row) {
            T::widen_slice(simd, target, sums);
        }
        let wide = T::as_wide_mut(target).unwrap_or(sums);
        while_fetching(
            width,
            coming,
            #[inline(always)]
            |part| T::add_widened(simd, &update[part.clone()], &mut wide[part]),
        );
        if T::IS_HALF && own.get(at + 1).is_none_or(|next| next[0] != row) {
            T::narrow_slice(simd, sums, target);
        }
    }
}

#[vertex(split(index))]
pub(crate) fn check_indices<I: Integer>(index: Input<[I]>, size: usize) -> Result<(), BadIndex> {
    let Some(&first) = index.first() else { return Ok(()) };
    let (mut least, mut most) = (first, first);
    for &index in index {
        (least, most) = (least.min(index), most.max(index));
    }
    if offset(least).max(offset(most)) < size {
        return Ok(());
    }
    index.iter().try_for_each(|&index| OutOfRange::Error.start(index, size, 1).map(drop))
}

/// Adds the updates of its own range of rows, in order. `T` is no half.
#[vertex(split(base))]
pub(crate) fn add_to_range<T: Number, I: Integer>(
    piece: Piece,
    index: Input<[I]>,
    updates: Input<[T]>,
    base: InOut<Rows<T>>,
) -> Result<(), &'static str> {
    let (first, rows) = (piece.start(), base.len());
    let base = base.as_flat_mut().and_then(T::as_wide_mut).ok_or("its rows are not contiguous")?;
    match base.len() / rows {
        1 => within(
            index,
            first,
            rows,
            #[inline(always)]
            |row, update| {
                T::add_widened(simd::baseline(), &updates[update..=update], &mut base[row..=row])
            },
        ),
        width => within(
            index,
            first,
            rows,
            #[inline(always)]
            |row, update| {
                let rest = add_pieces::<T, 4>((
                    &updates[update * width..][..width],
                    &mut base[row * width..][..width],
                ));
                add_pieces::<T, 1>(add_pieces::<T, 2>(rest));
            },
        ),
    }
    Ok(())
}

/// Visits each index among `rows` from `first`, less `first`, with its position.
///
/// Whose turn it is cannot be predicted, so vectors of indices are tested and the hits are listed first.
#[inline(always)]
fn within<I: Integer>(index: &[I], first: usize, rows: usize, mut visit: impl FnMut(usize, usize)) {
    const BATCH: usize = 256;
    /// The places of the bits that are set in each byte.
    static PLACES: [[u8; 8]; 256] = {
        let (mut places, mut at) = ([[0; 8]; 256], 0_usize);
        while at < 256 * 8 {
            let (byte, bit) = (at / 8, at % 8);
            if byte >> bit & 1 == 1 {
                places[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u8;
            }
            at += 1;
        }
        places
    };
    let (row, (batches, rest)) =
        (|index: I| offset(index).wrapping_sub(first), index.as_chunks::<BATCH>());
    let is_narrow = size_of::<I>() <= 4 && first + rows <= i32::MAX as usize;
    for (start, batch) in (0..).step_by(BATCH).zip(batches) {
        let mut hits = [0_u8; BATCH];
        match is_narrow {
            true => hits.iter_mut().zip(batch).for_each(|(hit, &index)| {
                *hit = u8::from((index.into() as u32).wrapping_sub(first as u32) < rows as u32)
            }),
            false => hits
                .iter_mut()
                .zip(batch)
                .for_each(|(hit, &index)| *hit = u8::from(row(index) < rows)),
        }
        let (mut own, mut count) = ([0_u8; BATCH + 8], 0);
        for (group, hits) in hits.as_chunks::<8>().0.iter().enumerate() {
            let mask = u64::from_le_bytes(*hits).wrapping_mul(0x0102_0408_1020_4080) >> 56;
            let places =
                u64::from_le_bytes(PLACES[mask as usize]) + 0x0808_0808_0808_0808 * group as u64;
            own[count % BATCH..][..8].copy_from_slice(&places.to_le_bytes());
            count += mask.count_ones() as usize;
        }
        for &at in &own[..count] {
            visit(row(batch[usize::from(at)]), start + usize::from(at));
        }
    }
    for (at, &index) in
        (index.len() - rest.len()..).zip(rest).filter(|(_, index)| row(**index) < rows)
    {
        visit(row(index), at);
    }
}

/// Adds in pieces of constant length, since a vectorised loop costs more to set up than to run. Returns
/// what is left over.
#[inline(always)]
fn add_pieces<'a, T: Number, const N: usize>(
    (update, target): (&'a [T], &'a mut [T::Wide]),
) -> (&'a [T], &'a mut [T::Wide]) {
    let ((from, update), (to, target)) = (update.as_chunks::<N>(), target.as_chunks_mut::<N>());
    from.iter().zip(to).for_each(|(from, to)| T::add_widened(simd::baseline(), from, to));
    (update, target)
}

/// For each update of one class, in order, its row within the class and its own number.
fn own_updates(
    candidates: impl Iterator<Item = (usize, u64)>,
    class: usize,
    classes: usize,
    own: &mut [[u64; 2]],
) -> &mut [[u64; 2]] {
    let (mask, mut count) = ((classes as u64 - 1) | SKIPPED, 0);
    // Whose turn it is cannot be predicted, so this does not branch on it.
    for (update, row) in candidates {
        own[count] = [row >> classes.trailing_zeros(), update as u64];
        count += usize::from(row & mask == class as u64);
    }
    &mut own[..count]
}
