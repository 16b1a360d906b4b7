//! Memory straight from the system. It starts as zeros, and takes no room until it is touched.

use std::io;

use memmap2::{MmapMut, MmapOptions};

/// The largest of the ordinary pages that systems have.
pub(crate) const PAGE: usize = 64 << 10;
const HUGE_PAGE: usize = 2 << 20;
pub(crate) const WORTH_HUGE_PAGES: usize = HUGE_PAGE / 2;

#[derive(Clone, Copy, Default)]
pub(crate) struct Pages {
    pub are_huge: bool,
    /// Whether only a part will be touched, so that the whole may be more than the machine has.
    pub are_sparse: bool,
}

impl Pages {
    pub fn for_bytes(self, bytes: usize) -> Self {
        Self { are_huge: self.are_huge && bytes >= WORTH_HUGE_PAGES, ..self }
    }
}

/// A mapping, and where in it the bytes that were asked for begin, at the start of a page.
pub(crate) fn map(
    bytes: usize,
    Pages { are_huge: huge, are_sparse }: Pages,
) -> io::Result<(MmapMut, usize)> {
    let page = if huge { HUGE_PAGE } else { PAGE };
    let bytes = bytes.checked_next_multiple_of(page).ok_or(io::ErrorKind::OutOfMemory)?;
    // With a page of slack, the start can be aligned.
    let mut options = MmapOptions::new();
    if are_sparse {
        options.no_reserve_swap();
    }
    let map = options.len(bytes.saturating_add(page)).map_anon()?;
    let start = map.as_ptr().addr().wrapping_neg() % page;
    #[cfg(target_os = "linux")]
    if bytes >= WORTH_HUGE_PAGES {
        // Only advice: without it everything still works.
        let _ =
            map.advise(if huge { memmap2::Advice::HugePage } else { memmap2::Advice::NoHugePage });
    }
    Ok((map, start))
}
