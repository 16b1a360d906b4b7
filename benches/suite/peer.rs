//! What puts a rayon peer on equal terms with us: our SIMD level, and huge pages.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;
use tilewright::simd::fearless_simd::{Level, dispatch};

/// Elements that a rayon task takes at a time.
pub const CHUNK: usize = 1 << 14;

/// Calls `kernel(row's number, row)` on each row of `out`, under rayon, compiled for the best SIMD
/// level. Mark `kernel` `#[inline(always)]`, or the level does not reach it.
pub fn by_rows<T: Send>(out: &mut [T], width: usize, kernel: impl Fn(usize, &mut [T]) + Sync) {
    by_rows_with(
        out,
        width,
        0,
        #[inline(always)]
        |row, _: &mut [f32], out| kernel(row, out),
    );
}

/// As [`by_rows`], with `room` elements of work space.
pub fn by_rows_with<T: Send, R: Default + Clone>(
    out: &mut [T],
    width: usize,
    room: usize,
    kernel: impl Fn(usize, &mut [R], &mut [T]) + Sync,
) {
    // Short rows go together, but never so many that a thread is left without work.
    let fair_share = out.len() / width / (4 * rayon::current_num_threads());
    let rows = (CHUNK / width).min(fair_share).max(1);
    out.par_chunks_mut(rows * width).enumerate().for_each_init(
        || vec![R::default(); room],
        |room, (chunk, out)| {
            let rows = (chunk * rows..).zip(out.chunks_mut(width));
            dispatch!(Level::new(), _ => for (row, out) in rows { kernel(row, room, out) });
        },
    );
}

static ARE_PAGES_HUGE: AtomicBool = AtomicBool::new(true);

/// What `allocate` allocates gets no huge pages, as in most applications.
pub fn on_ordinary_pages<R>(allocate: impl FnOnce() -> R) -> R {
    ARE_PAGES_HUGE.store(false, Relaxed);
    let allocated = allocate();
    ARE_PAGES_HUGE.store(true, Relaxed);
    allocated
}

/// Asks for huge pages for every large allocation, as an engine does for its own memory.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "a global allocator")]
mod huge_pages {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    const HUGE_PAGE: usize = 2 << 20;

    struct HugePages;

    #[global_allocator]
    static ALLOCATOR: HugePages = HugePages;

    /// Whole huge pages around a large allocation, with room to stagger it.
    fn widened(layout: Layout) -> Option<Layout> {
        let size = (layout.size() + HUGE_PAGE / 2).next_multiple_of(HUGE_PAGE);
        let is_large = layout.size() >= HUGE_PAGE / 2 && layout.align() <= 64;
        Layout::from_size_align(size, HUGE_PAGE).ok().filter(|_| is_large)
    }

    // SAFETY: each allocation lies within one of the system's, whose start `dealloc` finds again.
    unsafe impl GlobalAlloc for HugePages {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            static COUNT: AtomicUsize = AtomicUsize::new(0);
            // SAFETY: neither layout is empty, and the advice changes no contents.
            unsafe {
                let Some(wide) = widened(layout) else { return System.alloc(layout) };
                let start = System.alloc(wide);
                if start.is_null() {
                    return start;
                }
                let advice = if super::ARE_PAGES_HUGE.load(Relaxed) {
                    libc::MADV_HUGEPAGE
                } else {
                    libc::MADV_NOHUGEPAGE
                };
                libc::madvise(start.cast(), wide.size(), advice);
                // Arrays that begin alike would fight over the same cache sets.
                start.add(COUNT.fetch_add(1, Relaxed) % 64 * 17 * 64)
            }
        }

        unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
            // SAFETY: these are the start and the layout that the system was asked for.
            unsafe {
                match widened(layout) {
                    Some(wide) => System.dealloc(pointer.sub(pointer.addr() % HUGE_PAGE), wide),
                    None => System.dealloc(pointer, layout),
                }
            }
        }
    }
}
