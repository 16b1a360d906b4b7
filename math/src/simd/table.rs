//! Look-ups of whole slices in a small table, which stays in registers where the CPU can permute bytes.

use fearless_simd::Simd;

use super::cast::{TableIndex, lookup as lookup_one};

/// `out[i] = math::lookup(table, index[i])`. With AVX-512, a table of up to 1,024 `u8`s is held in registers if the
/// indices are `u8` or `u16`, which is several times faster than loading each entry.
///
/// # Panics
///
/// If `out` is not as long as `index`, or there is an index but the table is empty.
#[inline(always)]
#[track_caller]
pub fn lookup<T: Copy + 'static, I: TableIndex + 'static>(
    _simd: impl Simd,
    table: &[T],
    index: &[I],
    out: &mut [T],
) {
    assert!(
        index.len() == out.len(),
        "cannot look up {} indices into {} elements",
        index.len(),
        out.len()
    );
    #[cfg(target_arch = "x86_64")]
    let (index, out) = {
        let done = registers::whole_vectors(_simd, table, index, out);
        (&index[done..], &mut out[done..])
    };
    for (out, &index) in out.iter_mut().zip(index) {
        *out = lookup_one(table, index);
    }
}

#[cfg(target_arch = "x86_64")]
mod registers {
    use std::any::TypeId;
    use std::arch::x86_64::*;

    use fearless_simd::Simd;

    const LANES: usize = 64;

    fn is<A: 'static, B: 'static>() -> bool {
        TypeId::of::<A>() == TypeId::of::<B>()
    }

    /// Returns how many it has done, which may be none. There are as many of `out` as of `index`.
    #[inline(always)]
    pub fn whole_vectors<T: 'static, I: 'static>(
        simd: impl Simd,
        table: &[T],
        index: &[I],
        out: &mut [T],
    ) -> usize {
        if !(is::<T, u8>()
            && (is::<I, u8>() || is::<I, u16>())
            && simd.level().as_avx512().is_some())
        {
            return 0;
        }
        let vectors = index.len().min(out.len()) / LANES;
        // SAFETY: the elements are bytes, the token proves that the CPU has the features, and both slices have so many vectors.
        unsafe {
            let table = std::slice::from_raw_parts(table.as_ptr().cast(), table.len());
            match table.len() {
                1..=256 => {
                    permuted::<I, 2>(table, index.as_ptr(), out.as_mut_ptr().cast(), vectors)
                }
                257..=1024 => {
                    permuted::<I, 8>(table, index.as_ptr(), out.as_mut_ptr().cast(), vectors)
                }
                _ => return 0,
            }
        }
        vectors * LANES
    }

    /// One permutation picks from a pair of registers, and the higher bits of an index choose between the pairs.
    ///
    /// # Safety
    ///
    /// `I` is `u8` or `u16`. Both pointers lead to so many vectors of [`LANES`] elements.
    #[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
    unsafe fn permuted<I, const PAIRS: usize>(
        table: &[u8],
        index: *const I,
        out: *mut __m512i,
        vectors: usize,
    ) {
        let mut pairs = [[_mm512_setzero_si512(); 2]; PAIRS];
        for (register, part) in pairs.as_flattened_mut().iter_mut().zip(table.chunks(LANES)) {
            // SAFETY: the mask has a bit for each byte of the part.
            *register = unsafe {
                _mm512_maskz_loadu_epi8(u64::MAX >> (LANES - part.len()), part.as_ptr().cast())
            };
        }
        let last = table.len() - 1;
        // SAFETY: any 64 bytes are a vector.
        let evens: __m512i = unsafe {
            std::mem::transmute(std::array::from_fn::<u8, LANES, _>(|lane| 2 * lane as u8))
        };
        let odds = _mm512_add_epi8(evens, _mm512_set1_epi8(1));
        for vector in 0..vectors {
            // SAFETY: as the caller promises.
            let load = |half: usize| unsafe {
                _mm512_loadu_si512(index.add(vector * LANES).cast::<__m512i>().add(half))
            };
            let (low, high) = if size_of::<I>() == 1 {
                (
                    _mm512_min_epu8(load(0), _mm512_set1_epi8(last.min(255) as i8)),
                    _mm512_setzero_si512(),
                )
            } else {
                let limit = _mm512_set1_epi16(last as i16);
                let (a, b) = (_mm512_min_epu16(load(0), limit), _mm512_min_epu16(load(1), limit));
                (_mm512_permutex2var_epi8(a, evens, b), _mm512_permutex2var_epi8(a, odds, b))
            };
            let mut picked = [low; PAIRS];
            for (picked, [first, second]) in picked.iter_mut().zip(pairs) {
                *picked = _mm512_permutex2var_epi8(first, low, second);
            }
            let bit = |bit| _mm512_test_epi8_mask(high, _mm512_set1_epi8(bit));
            for (round, mask) in [_mm512_movepi8_mask(low), bit(1), bit(2)].into_iter().enumerate()
            {
                for at in 0..PAIRS >> (round + 1) {
                    picked[at] = _mm512_mask_blend_epi8(mask, picked[2 * at], picked[2 * at + 1]);
                }
            }
            // SAFETY: as the caller promises.
            unsafe { _mm512_storeu_si512(out.add(vector), picked[0]) };
        }
    }
}
