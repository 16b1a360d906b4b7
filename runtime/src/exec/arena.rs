//! One engine's memory.

use memmap2::{MmapMut, MmapOptions, MmapRaw};

use crate::base::{Error, Result};

const HUGE_PAGE: usize = 2 << 20;

/// Page-aligned bytes that start as zeros and take no memory until they are touched.
#[derive(Debug)]
pub(super) struct Arena {
    map: MmapRaw,
    skip: usize,
    len: usize,
}

impl Arena {
    pub fn new(len: usize) -> Result<Self> {
        let huge = len >= HUGE_PAGE / 2;
        // A huge page must be aligned and lie wholly inside the mapping.
        let slack = if huge { 2 * HUGE_PAGE } else { 1 };
        let map: MmapMut =
            MmapOptions::new().len(len.saturating_add(slack)).map_anon().map_err(|error| {
                Error::resource(format!(
                    "cannot get {len} bytes of memory for the tensors: {error}"
                ))
            })?;
        #[cfg(target_os = "linux")]
        if huge {
            // Only advice: without it everything still works, with more TLB misses.
            let _ = map.advise(memmap2::Advice::HugePage);
        }
        let skip = if huge { map.as_ptr().addr().wrapping_neg() % HUGE_PAGE } else { 0 };
        Ok(Self { map: map.into(), skip, len })
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the mapping holds these bytes, and `&mut self` means that no task is running.
        unsafe { std::slice::from_raw_parts_mut(self.base(), self.len) }
    }

    /// The first of `len()` bytes. Whoever reads or writes through it must rule out races.
    pub fn base(&self) -> *mut u8 {
        self.map.as_mut_ptr().wrapping_add(self.skip)
    }
}
