//! Transposes small square tiles.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

/// The side of a tile that is worth transposing as one.
pub(super) const TILE: usize = 16;

/// Transposes a square tile of `SIZE`-byte elements.
#[inline(always)]
pub fn transpose<const SIZE: usize, const N: usize>(
    tile: &[[[u8; SIZE]; N]; N],
) -> [[[u8; SIZE]; N]; N] {
    let mut flipped = [[[0; SIZE]; N]; N];
    #[cfg(target_arch = "x86_64")]
    if SIZE == 4 && N.is_multiple_of(4) {
        for row in (0..N).step_by(4) {
            for column in (0..N).step_by(4) {
                // SAFETY: each slice is four elements of four bytes; every x86-64 CPU has SSE.
                unsafe {
                    let load =
                        |k: usize| _mm_loadu_ps(tile[column + k][row..row + 4].as_ptr().cast());
                    let (mut a, mut b, mut c, mut d) = (load(0), load(1), load(2), load(3));
                    _MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d);
                    for (k, line) in [a, b, c, d].into_iter().enumerate() {
                        _mm_storeu_ps(
                            flipped[row + k][column..column + 4].as_mut_ptr().cast(),
                            line,
                        );
                    }
                }
            }
        }
        return flipped;
    }
    for (row, line) in flipped.iter_mut().enumerate() {
        for (element, column) in line.iter_mut().zip(tile) {
            *element = column[row];
        }
    }
    flipped
}

/// Transposes 16 x 16 words of four bytes, from rows that begin at `first` and lie `pitch` bytes apart.
///
/// # Panics
///
/// If a row of either side is outside its slice.
#[inline]
pub fn transpose_words(from: &[u8], first: usize, pitch: isize, to: &mut [u8], to_pitch: usize) {
    const ROW: usize = 4 * TILE;
    let last =
        pitch.checked_mul(TILE as isize - 1).and_then(|reach| first.checked_add_signed(reach));
    assert!(last.is_some_and(|last| from.len().checked_sub(ROW) >= Some(first.max(last))));
    assert!(
        to_pitch >= ROW
            && to.len().checked_sub(ROW).is_some_and(|room| room / (TILE - 1) >= to_pitch)
    );
    let sides = (from.as_ptr().wrapping_add(first).cast_mut(), to.as_mut_ptr());
    // SAFETY: the first and last rows of both sides are in bounds, and the slices are apart.
    if unsafe { transpose_wide::<4>(sides, [pitch, to_pitch as isize]) } {
        return;
    }
    let mut tile = [[[0; 4]; TILE]; TILE];
    for (row, words) in (0..).zip(&mut tile) {
        words
            .as_flattened_mut()
            .copy_from_slice(&from[first.wrapping_add_signed(row * pitch)..][..ROW]);
    }
    for (words, to) in transpose(&tile).iter().zip(to.chunks_mut(to_pitch)) {
        to[..ROW].copy_from_slice(words.as_flattened());
    }
}

/// Transposes a [`TILE`] from one place to another, if the CPU has a quick way for this size. The rows of the
/// two sides lie `pitches` bytes apart.
///
/// # Safety
///
/// Both tiles are valid, and apart.
#[inline(always)]
pub(super) unsafe fn transpose_wide<const SIZE: usize>(
    _sides: (*mut u8, *mut u8),
    _pitches: [isize; 2],
) -> bool {
    #[cfg(target_arch = "x86_64")]
    if SIZE == 4 && is_x86_feature_detected!("avx512f") {
        // SAFETY: as the caller promises, and the CPU has the feature.
        unsafe { with_avx512(_sides, _pitches) };
        return true;
    }
    #[cfg(target_arch = "x86_64")]
    if (SIZE == 4 || SIZE == 8) && is_x86_feature_detected!("avx") {
        // SAFETY: as the caller promises, and the CPU has the feature.
        unsafe { with_avx::<SIZE>(_sides, _pitches) };
        return true;
    }
    false
}

/// Interleaving the upper rows with the lower, four times over, transposes sixteen.
///
/// # Safety
///
/// As for [`transpose_wide`], with elements of four bytes.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
unsafe fn with_avx512((from, to): (*mut u8, *mut u8), [from_pitch, to_pitch]: [isize; 2]) {
    let firsts = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    let lasts = _mm512_add_epi32(firsts, _mm512_set1_epi32(8));
    let mut rows = [_mm512_setzero_ps(); TILE];
    for (at, row) in rows.iter_mut().enumerate() {
        // SAFETY: it is a row of the tile.
        *row = unsafe { _mm512_loadu_ps(from.offset(at as isize * from_pitch).cast()) };
    }
    for _ in 0..TILE.ilog2() {
        let old = rows;
        for at in 0..TILE / 2 {
            rows[2 * at] = _mm512_permutex2var_ps(old[at], firsts, old[at + TILE / 2]);
            rows[2 * at + 1] = _mm512_permutex2var_ps(old[at], lasts, old[at + TILE / 2]);
        }
    }
    for (at, row) in rows.into_iter().enumerate() {
        // SAFETY: as above.
        unsafe { _mm512_storeu_ps(to.offset(at as isize * to_pitch).cast(), row) };
    }
}

/// Loads put the two halves of each vector in place, so that no shuffle need cross between them.
///
/// # Safety
///
/// As for [`transpose_wide`].
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn with_avx<const SIZE: usize>(
    (from, to): (*mut u8, *mut u8),
    [from_pitch, to_pitch]: [isize; 2],
) {
    let half = 16 / SIZE;
    for row in (0..TILE).step_by(2 * half) {
        for column in (0..TILE).step_by(half) {
            // SAFETY: all of it is within the tiles.
            unsafe {
                let source =
                    |row: usize| from.offset(row as isize * from_pitch).add(column * SIZE).cast();
                let load =
                    |at: usize| _mm256_loadu2_m128(source(row + half + at), source(row + at));
                let store = |at: usize, line| {
                    _mm256_storeu_ps(
                        to.offset((column + at) as isize * to_pitch).add(row * SIZE).cast(),
                        line,
                    )
                };
                let store_pairs = |at: usize, a, b| {
                    store(at, _mm256_shuffle_ps::<0x44>(a, b));
                    store(at + 1, _mm256_shuffle_ps::<0xee>(a, b));
                };
                if SIZE == 8 {
                    store_pairs(0, load(0), load(1));
                } else {
                    let [a, b, c, d] = [load(0), load(1), load(2), load(3)];
                    store_pairs(0, _mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
                    store_pairs(2, _mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
                }
            }
        }
    }
}
