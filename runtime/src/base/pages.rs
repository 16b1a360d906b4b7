//! Memory straight from the system. It starts as zeros, and takes no room until it is touched.

use std::io;

use memmap2::{MmapMut, MmapOptions};

/// The largest of the ordinary pages that systems have.
pub(crate) const PAGE: usize = 64 << 10;
const HUGE_PAGE: usize = 2 << 20;
pub(crate) const WORTH_HUGE_PAGES: usize = HUGE_PAGE / 2;

/// Two parts of a mapping, each at the start of a page.
pub(crate) struct Pages {
    pub map: MmapMut,
    pub start: usize,
    pub second_start: usize,
}

impl Pages {
    /// The first part gets huge pages if it is large enough. The second never does.
    pub fn new(first_bytes: usize, second_bytes: usize) -> io::Result<Self> {
        let page = if first_bytes >= WORTH_HUGE_PAGES { HUGE_PAGE } else { PAGE };
        let first = first_bytes.checked_next_multiple_of(page).ok_or(io::ErrorKind::OutOfMemory)?;
        // With a page of slack, the start can be aligned.
        let map = MmapOptions::new()
            .len(first.saturating_add(second_bytes).saturating_add(page))
            .map_anon()?;
        let start = map.as_ptr().addr().wrapping_neg() % page;
        #[cfg(target_os = "linux")]
        if page == HUGE_PAGE {
            // Only advice: without it everything still works, with more TLB misses.
            let _ = map.advise_range(memmap2::Advice::HugePage, start, first);
        }
        Ok(Self { map, start, second_start: start + first })
    }
}
