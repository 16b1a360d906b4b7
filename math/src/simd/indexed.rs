//! Gathers and scatters that check their indices a vector at a time, and then not again.
//!
//! The loads are scalar: gather instructions are slower on many CPUs. What limits scalar code is
//! the number of memory accesses, so indices are read eight bytes at a time and results are
//! stored sixteen at a time.

use fearless_simd::Simd;

use tilewright_runtime::__private::{AHEAD, LINE, prefetch_line};
use tilewright_runtime::{Element, Integer};

/// Picks between one round of prefetches and the next.
const GROUP: usize = 16;

/// `out[j] = table[index[j]]` within each of `rows` equal parts of the three slices.
///
/// Returns false, having written nothing, if an index is out of range for its part of `table`. All
/// the indices are read twice, so pass few enough to stay in cache: a few thousand.
///
/// # Panics
///
/// If `out` is not as long as `index`, or `rows` does not divide the lengths.
#[inline(always)]
#[must_use]
#[track_caller]
pub fn gather<T: Element, I: Integer>(
    _: impl Simd,
    rows: usize,
    table: &[T],
    index: &[I],
    out: &mut [T],
) -> bool {
    const { T::HAS_NO_PADDING };
    let Some((width, picks)) = check(rows, table.len(), index, out.len()) else { return false };
    let ahead = distance_to_next(index);
    // The reads of a row are in no order that the hardware can foresee, so while one row is worked
    // on the next is fetched. That pays only if much of it is picked.
    let row_bytes = width * size_of::<T>();
    let step = (row_bytes * GROUP)
        .checked_div(picks)
        .filter(|&step| step <= 256 && row_bytes <= 1 << 16)
        .unwrap_or(0);
    for row in 0..rows.min(index.len()) {
        let (table, index, out) = (
            table.as_ptr().wrapping_add(row * width),
            index.as_ptr().wrapping_add(row * picks),
            out.as_mut_ptr().wrapping_add(row * picks),
        );
        let mut coming = table.cast::<u8>().wrapping_add(row_bytes.max(AHEAD / 2));
        // SAFETY: `at` stays within this row of `index` and `out`, and `check` found every index
        // within the row of `table`.
        unsafe {
            for at in (0..picks / GROUP).map(|group| group * GROUP) {
                prefetch_group(index.add(at), ahead);
                prefetch_line(coming);
                if step > 64 {
                    prefetch_line(coming.wrapping_add(step / 2));
                }
                coming = coming.wrapping_add(step);
                pick_group(table, offsets(index.add(at)), out.add(at));
            }
            for at in (picks / GROUP * GROUP..picks).take(GROUP - 1) {
                // Volatile, or with AVX-512 this loop becomes one masked gather instruction.
                *out.add(at) = *table.add(offset(index.add(at).read_volatile()));
            }
        }
    }
    true
}

/// `table[index[j]] = combine(table[index[j]], values[j])`, in order, within each of `rows` equal
/// parts of the three slices. It checks, and panics, as [`gather`] does.
#[inline(always)]
#[must_use]
#[track_caller]
pub fn scatter<T: Element, I: Integer>(
    _: impl Simd,
    rows: usize,
    table: &mut [T],
    index: &[I],
    values: &[T],
    combine: impl Fn(T, T) -> T,
) -> bool {
    const { T::HAS_NO_PADDING };
    let Some((width, picks)) = check(rows, table.len(), index, values.len()) else { return false };
    let ahead = distance_to_next(index);
    // The next call's part of the table is fetched meanwhile, if it is about as large as this one's picks.
    let table_bytes = size_of_val(table);
    let step = (table_bytes * GROUP)
        .checked_div(index.len())
        .filter(|&step| step <= 2 * LINE)
        .unwrap_or(0);
    for row in 0..rows.min(index.len()) {
        let (table, index, values) = (
            table.as_mut_ptr().wrapping_add(row * width),
            index.as_ptr().wrapping_add(row * picks),
            values.as_ptr().wrapping_add(row * picks),
        );
        let mut coming = table.cast::<u8>().wrapping_add(table_bytes);
        // SAFETY: `at` stays within this row of `index` and `values`, and `check` found every
        // index within the row of `table`.
        unsafe {
            for at in (0..picks / GROUP).map(|group| group * GROUP) {
                prefetch_group(index.add(at), ahead);
                prefetch_group(values.add(at), AHEAD);
                prefetch_line(coming);
                coming = coming.wrapping_add(step);
                for (lane, offset) in offsets(index.add(at)).into_iter().enumerate() {
                    *table.add(offset) = combine(*table.add(offset), *values.add(at + lane));
                }
            }
            for at in (picks / GROUP * GROUP..picks).take(GROUP - 1) {
                let place = table.add(offset(*index.add(at)));
                *place = combine(*place, *values.add(at));
            }
        }
    }
    true
}

/// The next call checks all its indices before it does anything else, so all should have come by then.
#[inline(always)]
fn distance_to_next<I>(index: &[I]) -> usize {
    size_of_val(index).clamp(AHEAD, 2 * AHEAD)
}

#[inline(always)]
fn prefetch_group<T>(group: *const T, ahead: usize) {
    for line in 0..(GROUP * size_of::<T>()).div_ceil(LINE).min(2) {
        prefetch_line(group.wrapping_byte_add(ahead + line * LINE));
    }
}

/// The lengths of a row of the table and of the indices, if every index is in range.
#[inline(always)]
#[track_caller]
fn check<I: Integer>(
    rows: usize,
    table: usize,
    index: &[I],
    others: usize,
) -> Option<(usize, usize)> {
    let (width, picks) =
        if rows > 1 { (table / rows, index.len() / rows) } else { (table, index.len()) };
    assert!(
        others == index.len() && (width * rows, picks * rows) == (table, index.len()),
        "{rows} rows cannot hold a table of {table}, {} indices and {others} values",
        index.len()
    );
    I::all_below(index, width).then_some((width, picks))
}

/// Of an index that is known to be in range.
#[inline(always)]
fn offset<I: Integer>(index: I) -> usize {
    (index.into() as u64 & (u64::MAX >> (64 - 8 * size_of::<I>()))) as usize
}

/// # Safety
///
/// `index` points to a group of indices, which are in range.
#[inline(always)]
unsafe fn offsets<I: Integer>(index: *const I) -> [usize; GROUP] {
    let (bits, mut offsets) = (8 * size_of::<I>(), [0; GROUP]);
    let per_word = 64 / bits;
    for (at, offset) in offsets.iter_mut().enumerate() {
        // SAFETY: a group is a whole number of words.
        let word = unsafe { index.cast::<u64>().add(at / per_word).read_unaligned() };
        let place = if cfg!(target_endian = "little") {
            at % per_word
        } else {
            per_word - 1 - at % per_word
        };
        *offset = ((word >> (place * bits)) & (u64::MAX >> (64 - bits))) as usize;
    }
    offsets
}

/// # Safety
///
/// The offsets are within `table`, and `out` has room for a group.
#[inline(always)]
unsafe fn pick_group<T: Element>(table: *const T, offsets: [usize; GROUP], out: *mut T) {
    // SAFETY: as the caller promises. Every x86-64 CPU has these instructions, and an element's
    // bytes are all initialised.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{__m128i, _mm_setr_epi16, _mm_setr_epi32};
            let out = out.cast::<__m128i>();
            if size_of::<T>() == 4 {
                for (vector, at) in offsets.as_chunks::<4>().0.iter().enumerate() {
                    let [a, b, c, d] = at.map(|at| table.add(at).cast::<i32>().read_unaligned());
                    out.add(vector).write_unaligned(_mm_setr_epi32(a, b, c, d));
                }
                return;
            }
            if size_of::<T>() == 2 {
                for (vector, at) in offsets.as_chunks::<8>().0.iter().enumerate() {
                    let [a, b, c, d, e, f, g, h] =
                        at.map(|at| table.add(at).cast::<i16>().read_unaligned());
                    out.add(vector).write_unaligned(_mm_setr_epi16(a, b, c, d, e, f, g, h));
                }
                return;
            }
        }
        for (lane, at) in offsets.into_iter().enumerate() {
            *out.add(lane) = *table.add(at);
        }
    }
}
