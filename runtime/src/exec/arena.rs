//! One engine's memory.

use memmap2::MmapRaw;

use crate::base::pages::{PAGE, Pages, WORTH_HUGE_PAGES};
use crate::base::{Error, Result};
use crate::simd::AHEAD;
use crate::vertex::Base;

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
        let (shared, local) =
            (shared_bytes.saturating_add(AHEAD), local_bytes.saturating_add(AHEAD));
        let local_pitch = local.div_ceil(PAGE).saturating_mul(PAGE);
        let Pages { mut map, start, second_start } =
            Pages::new(shared, local_pitch.saturating_mul(threads)).map_err(|error| {
                Error::resource(format!(
                    "cannot get {shared_bytes} bytes of memory for the tensors: {error}"
                ))
            })?;
        // A huge page brings the padding in with the last variable.
        if shared < WORTH_HUGE_PAGES {
            map[start + shared - 1] = 0;
        }
        Ok(Self { map: map.into(), shared_start: start, locals_start: second_start, local_pitch })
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
