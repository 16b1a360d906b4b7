//! Adds rows of updates to the rows of a table that they name.

use tilewright_macros::vertex;
use tilewright_runtime::simd::{self, Simd};
use tilewright_runtime::{InOut, Input, Output, Piece, Rows, Scratch};

use super::windows::{SHORT, SKIPPED, look_ahead, while_fetching};
use crate::number::Number;
use crate::tuning::SORTED_CHUNK;

/// A counting sort of each chunk of `rows` by class. A chunk's row of `sorted` holds where each
/// class starts and where the last ends, and then the positions in the chunk.
#[vertex(split(sorted))]
pub(crate) fn sort_by_class(
    piece: Piece,
    rows: Input<[u64]>,
    sorted: Output<Rows<u16>>,
    classes: usize,
) {
    let class = |row: u64| row as usize & (classes - 1);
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
        } else if segments == 1
            && size_of_val(&base[0]) <= SHORT
            && let Some(updates) = updates.as_flat()
            && let Some(base) = base.as_flat_mut().and_then(T::as_wide_mut)
        {
            add_short(own, width, updates, base);
            continue;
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
            T::widen(simd, target, sums);
        }
        let wide = T::as_wide_mut(target).unwrap_or(sums);
        while_fetching(
            width,
            coming,
            #[inline(always)]
            |part| T::accumulate(simd, &update[part.clone()], &mut wide[part]),
        );
        if T::IS_HALF && own.get(at + 1).is_none_or(|next| next[0] != row) {
            T::narrow(simd, sums, target);
        }
    }
}

/// Adds in pieces of constant length, since a vectorised loop costs more to set up than to run.
/// Out of line, the compiler knows that the slices are apart.
#[inline(never)]
fn add_short<T: Number>(own: &[[u64; 2]], width: usize, updates: &[T], base: &mut [T::Wide]) {
    let row = |row: u64| row as usize * width..(row as usize + 1) * width;
    for (at, &[target, update]) in own.iter().enumerate() {
        if let Some(coming) = own.get(at + 16).and_then(|coming| base.get(row(coming[0]))) {
            simd::prefetch(&coming[..1]);
        }
        let rest = add_pieces::<T, 4>((&updates[row(update)], &mut base[row(target)]));
        add_pieces::<T, 1>(add_pieces::<T, 2>(rest));
    }
}

/// Returns what is left over.
#[inline(always)]
fn add_pieces<'a, T: Number, const N: usize>(
    (update, target): (&'a [T], &'a mut [T::Wide]),
) -> (&'a [T], &'a mut [T::Wide]) {
    let ((from, update), (to, target)) = (update.as_chunks::<N>(), target.as_chunks_mut::<N>());
    from.iter().zip(to).for_each(|(from, to)| T::accumulate(simd::baseline(), from, to));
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
