//! Prefetches and streaming stores.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

/// The bytes of a cache line.
pub const LINE: usize = 64;
/// How far ahead of a sequential read to prefetch, in bytes: past the pause between two blocks.
///
/// Prefetching from a page that was never touched is slow every time, and from another thread's
/// memory slows that thread. So the engine keeps this much touched padding after its buffers.
pub const AHEAD: usize = 4096;

/// [`prefetch_line`] for each line of a range.
#[inline(always)]
pub fn prefetch_bytes(start: *const u8, bytes: usize) {
    for line in 0..bytes.div_ceil(LINE) {
        prefetch_line(start.wrapping_add(line * LINE));
    }
}

/// The address may be anything, so a loop can fetch what the call after it will read.
#[inline(always)]
pub fn prefetch_line<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 CPU has the instruction.
    unsafe {
        _mm_prefetch::<_MM_HINT_T0>(_address.cast())
    };
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and every AArch64 CPU has the instruction.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{0}]", in(reg) _address, options(nostack, readonly, preserves_flags))
    };
}

/// Copies bytes. From 2 KiB on, the C library's copy is a string instruction, which some CPUs run several
/// times slower unless the two sides are aligned alike.
///
/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: as the caller promises, and the CPU has the feature.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if (2048..1 << 20).contains(&len) && is_x86_feature_detected!("avx") {
            return copy_wide(from, to, len);
        }
        std::ptr::copy_nonoverlapping(from, to, len);
    }
}

/// # Safety
///
/// As for [`copy`], of at least a line.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn copy_wide(from: *const u8, to: *mut u8, len: usize) {
    let line = |start: usize| {
        prefetch_line(from.wrapping_add(start + AHEAD / 2));
        for at in [start, start + 32] {
            // SAFETY: half of a line that ends within `len`.
            unsafe {
                _mm256_storeu_si256(to.add(at).cast(), _mm256_loadu_si256(from.add(at).cast()))
            }
        }
    };
    line(0);
    (to.addr().wrapping_neg() % LINE..len - LINE).step_by(LINE).for_each(line);
    line(len - LINE);
}

/// Copies bytes without bringing the destination into cache, where the CPU has a way to.
///
/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`]. The thread must also call [`stream_fence`] before
/// anything else touches the destination.
#[inline(always)]
pub(crate) unsafe fn stream(from: *const u8, to: *mut u8, len: usize) {
    let streamed = if cfg!(target_arch = "x86_64") { len } else { 0 };
    let head = (to.addr().wrapping_neg() % LINE).min(streamed);
    let tail = head + (streamed - head) / LINE * LINE;
    // SAFETY: the three parts divide `len`, and the middle one is whole, aligned lines of `to`.
    unsafe {
        if head > 0 {
            std::ptr::copy_nonoverlapping(from, to, head);
        }
        #[cfg(target_arch = "x86_64")]
        if tail - head > LINE && is_x86_feature_detected!("avx") {
            stream_wide(from.add(head), to.add(head), tail - head);
        } else {
            for line in (head..tail).step_by(LINE) {
                for at in [line, line + 16, line + 32, line + 48] {
                    _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
                }
            }
        }
        if tail < len {
            std::ptr::copy_nonoverlapping(from.add(tail), to.add(tail), len - tail);
        }
    }
}

/// Two stores a line drain faster than four.
///
/// # Safety
///
/// As for [`stream`], on whole, aligned lines of `to`.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn stream_wide(from: *const u8, to: *mut u8, len: usize) {
    for line in (0..len).step_by(LINE) {
        for at in [line, line + 32] {
            // SAFETY: half of one of the lines.
            unsafe {
                _mm256_stream_si256(to.add(at).cast(), _mm256_loadu_si256(from.add(at).cast()))
            }
        }
    }
}

/// Orders this thread's streaming stores before its later stores.
pub(crate) fn stream_fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction.
    unsafe {
        _mm_sfence()
    };
}
