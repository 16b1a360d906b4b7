//! Adds rows of updates to the rows of a table that they name.

use tilewright_macros::vertex;
use tilewright_runtime::simd::Simd;
use tilewright_runtime::{InOut, Input, Rows, Scratch};

use super::CHUNK;
use super::windows::{SKIPPED, look_ahead, while_fetching};
use crate::number::Number;

/// `base` holds the table's rows whose numbers are `class` modulo `classes`, a power of two. Each
/// row of the table and of the updates comes as `segments` contiguous pieces.
#[vertex]
#[expect(clippy::too_many_arguments, reason = "they are the vertex's fields")]
pub(crate) fn add_to_rows<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    rows: Input<[u64]>,
    updates: Input<Rows<T>>,
    base: InOut<Rows<T>>,
    segments: usize,
    class: usize,
    classes: usize,
) {
    // Halves are grouped by row, which takes all the indices at once. Others need not leave the cache.
    let width = base[0].len();
    let (at_once, wide) = if T::IS_HALF { (rows.len(), width) } else { (4 * CHUNK, 0) };
    let (own, sums) = scratch.pair(at_once, wide);
    for (first, rows) in (0..).step_by(at_once).zip(rows.chunks(at_once)) {
        let own = own_updates(first, rows, class, classes, own);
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
    if width == 1 && !T::IS_HALF {
        // So short a loop keeps many loads in flight by itself.
        for &[row, update] in own {
            if let Some(target) = T::as_wide_mut(&mut base[piece(row)][..1]) {
                T::accumulate(simd, &updates[piece(update)][..1], target);
            }
        }
        return;
    }
    let ahead = look_ahead::<T>(2 * width);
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

/// For each update of one class, in order, its row within the class and its own number.
fn own_updates<'a>(
    first: u64,
    rows: &[u64],
    class: usize,
    classes: usize,
    own: &'a mut [[u64; 2]],
) -> &'a mut [[u64; 2]] {
    let (mask, mut count) = ((classes as u64 - 1) | SKIPPED, 0);
    // Whose turn it is cannot be predicted, so this does not branch on it.
    for (update, &row) in (first..).zip(rows) {
        own[count] = [row >> classes.trailing_zeros(), update];
        count += usize::from(row & mask == class as u64);
    }
    &mut own[..count]
}
