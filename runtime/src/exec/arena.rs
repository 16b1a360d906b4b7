//! One engine's memory.

use memmap2::{MmapMut, MmapOptions, MmapRaw};

use crate::base::{Error, Result};
use crate::simd::AHEAD;
use crate::vertex::Base;

/// The largest of the ordinary pages that systems have: threads' own memories are this far apart.
const PAGE: usize = 64 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// Bytes that start as zeros and take no memory until they are touched: the variables', and then
/// each thread's own. Each part is followed by [`AHEAD`] bytes for prefetches to run into.
#[derive(Debug)]
pub(super) struct Arena {
    map: MmapRaw,
    shared_start: usize,
    locals_start: usize,
    local_pitch: usize,
}

impl Arena {
    pub fn new(shared_bytes: usize, local_bytes: usize, threads: usize) -> Result<Self> {
        let is_huge = shared_bytes >= HUGE_PAGE / 2;
        let page = if is_huge { HUGE_PAGE } else { PAGE };
        let pages = |bytes: usize, page| bytes.checked_add(AHEAD)?.checked_next_multiple_of(page);
        let sizes = || {
            let (shared, local) = (pages(shared_bytes, page)?, pages(local_bytes, PAGE)?);
            // With a page of slack, the start can be aligned.
            Some((
                shared,
                local,
                local.checked_mul(threads)?.checked_add(shared)?.checked_add(page)?,
            ))
        };
        let (shared, local_pitch, len) = sizes().unwrap_or((0, 0, usize::MAX));
        let mut map: MmapMut = MmapOptions::new().len(len).map_anon().map_err(|error| {
            Error::resource(format!("cannot get {len} bytes of memory for the tensors: {error}"))
        })?;
        let shared_start = map.as_ptr().addr().wrapping_neg() % page;
        if is_huge {
            // Only advice: without it everything still works, with more TLB misses.
            #[cfg(target_os = "linux")]
            let _ = map.advise_range(memmap2::Advice::HugePage, shared_start, shared);
        } else {
            // A huge page would have brought the padding in with the last variable.
            map[shared_start + shared_bytes + AHEAD - 1] = 0;
        }
        Ok(Self { map: map.into(), shared_start, locals_start: shared_start + shared, local_pitch })
    }

    /// Whoever reads or writes through a base must rule out races.
    pub fn shared(&self, offset: usize) -> Base {
        Base(self.map.as_mut_ptr().wrapping_add(self.shared_start + offset))
    }

    /// It shares no page with anything else, and is left for its own thread to touch first.
    pub fn local(&self, thread: usize) -> Base {
        Base(self.map.as_mut_ptr().wrapping_add(self.locals_start + thread * self.local_pitch))
    }
}
