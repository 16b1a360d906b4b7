//! Adds rows of updates to the rows of a table that they name.

use tilewright_macros::vertex;
use tilewright_runtime::simd::{self, Simd};
use tilewright_runtime::{InOut, Input, Rows, Scratch};

use super::windows::{SKIPPED, look_ahead};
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
    let width = base[0].len();
    let (own, sums) = scratch.pair(rows.len(), if T::IS_HALF { width } else { 0 });
    let own = own_updates(rows, class, classes, own);
    if T::IS_HALF {
        own.sort_unstable();
    }
    let (ahead, head) = look_ahead::<T>(2 * width);
    let head = head.min(width);
    for segment in 0..segments {
        let piece = |row: u64| row as usize * segments + segment;
        for (at, &[row, update]) in own.iter().enumerate() {
            if let Some(&[row, update]) = own.get(at + ahead) {
                simd::prefetch(&base[piece(row)][..head]);
                simd::prefetch(&updates[piece(update)][..head]);
            }
            let (target, update) = (&mut base[piece(row)], &updates[piece(update)]);
            if let Some(target) = T::as_wide_mut(target) {
                T::accumulate(simd, update, target);
                continue;
            }
            if at == 0 || own[at - 1][0] != row {
                T::widen(simd, target, sums);
            }
            T::accumulate(simd, update, sums);
            if own.get(at + 1).is_none_or(|next| next[0] != row) {
                T::narrow(simd, sums, target);
            }
        }
    }
}

/// For each update of one class, in order, its row within the class and its own number.
fn own_updates<'a>(
    rows: &[u64],
    class: usize,
    classes: usize,
    own: &'a mut [[u64; 2]],
) -> &'a mut [[u64; 2]] {
    let (mask, mut count) = ((classes as u64 - 1) | SKIPPED, 0);
    // Whose turn it is cannot be predicted, so this does not branch on it.
    for (update, &row) in (0..).zip(rows) {
        own[count] = [row >> classes.trailing_zeros(), update];
        count += usize::from(row & mask == class as u64);
    }
    &mut own[..count]
}
