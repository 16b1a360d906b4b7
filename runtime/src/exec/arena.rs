//! One engine's memory.

use std::cell::Cell;

use memmap2::MmapRaw;

use crate::base::pages::{self, PAGE, Pages, WORTH_HUGE_PAGES};
use crate::base::{Error, Result};
use crate::cpu::AHEAD;
use crate::machine::tuning::SPARE_LOCAL_BYTES;
use crate::vertex::Base;

/// The variables' bytes, which start as zeros, and each thread's own. They take no memory until they
/// are touched. Each part is followed by [`AHEAD`] bytes for prefetches to run into.
pub(super) struct Arena {
    shared: Mapping,
    /// For a later plan that needs more: the homes that do not fit in `shared` are here, at their own offsets.
    annex: Option<Mapping>,
    pages: Pages,
    /// Whether it is larger than the system would promise.
    is_overdrawn: bool,
    /// Absent only while it is dropped.
    locals: Option<Mapping>,
    local_pitch: usize,
}

struct Mapping {
    map: MmapRaw,
    start: usize,
    bytes: usize,
}

thread_local! {
    /// The threads' own memory of the last engine dropped here. Unmapping pages that other threads
    /// have touched interrupts them all, which takes longer than compiling a small program.
    static SPARE: Cell<Option<Mapping>> = const { Cell::new(None) };
}

impl Mapping {
    fn new(bytes: usize, pages: Pages) -> Result<Self> {
        let (map, start) = pages::map(bytes, pages).map_err(|error| {
            Error::resource(format!("cannot get {bytes} bytes of memory for the tensors: {error}"))
        })?;
        Ok(Self { map: map.into(), start, bytes })
    }

    fn at(&self, offset: usize) -> Base {
        Base(self.map.as_mut_ptr().wrapping_add(self.start + offset))
    }
}

/// Whether the system would promise so many bytes.
pub(super) fn check_room(bytes: usize) -> Result<()> {
    Mapping::new(bytes, Pages::default()).map(drop)
}

fn local_pitch(local_bytes: usize) -> usize {
    local_bytes.saturating_add(AHEAD).div_ceil(PAGE).saturating_mul(PAGE)
}

impl Arena {
    pub fn new(
        shared_bytes: usize,
        local_bytes: usize,
        threads: usize,
        pages: Pages,
    ) -> Result<Self> {
        let shared =
            Mapping::new(shared_bytes.saturating_add(AHEAD), pages.for_bytes(shared_bytes))?;
        let local_pitch = local_pitch(local_bytes);
        let bytes = local_pitch.saturating_mul(threads);
        let spare = SPARE.try_with(Cell::take).ok().flatten().filter(|spare| spare.bytes >= bytes);
        let locals = Some(spare.map_or_else(|| Mapping::new(bytes, Pages::default()), Ok)?);
        Ok(Self { shared, annex: None, pages, is_overdrawn: false, locals, local_pitch })
    }

    pub fn overdrawn(mut self) -> Self {
        self.is_overdrawn = true;
        self
    }

    pub fn check_room(&self, bytes: usize) -> Result<()> {
        if self.is_overdrawn && bytes >= WORTH_HUGE_PAGES { check_room(bytes) } else { Ok(()) }
    }

    /// Grows to suit another plan too. Whatever is not in `shared` may move, and lose its contents.
    pub fn make_room(
        &mut self,
        shared_bytes: usize,
        local_bytes: usize,
        threads: usize,
    ) -> Result<()> {
        let bytes = shared_bytes.saturating_add(AHEAD);
        if bytes > self.annex.as_ref().unwrap_or(&self.shared).bytes {
            self.annex = Some(Mapping::new(bytes, self.pages.for_bytes(shared_bytes))?);
        }
        let pitch = local_pitch(local_bytes);
        if pitch > self.local_pitch {
            self.locals = Some(Mapping::new(pitch.saturating_mul(threads), Pages::default())?);
            self.local_pitch = pitch;
        }
        Ok(())
    }

    /// Frees what a plan with so many `shared_bytes` has no use for.
    pub fn give_back_room(&mut self, shared_bytes: usize) {
        self.annex.take_if(|_| shared_bytes.saturating_add(AHEAD) <= self.shared.bytes);
    }

    /// Whoever reads or writes through a base must rule out races.
    pub fn home(&self, offset: usize, bytes: usize) -> Base {
        let annex = self.annex.as_ref().filter(|_| offset + bytes + AHEAD > self.shared.bytes);
        annex.unwrap_or(&self.shared).at(offset)
    }

    /// It shares no page with anything else, and is left for its own thread to touch first.
    pub fn local(&self, thread: usize) -> Base {
        self.locals.as_ref().map_or(Base::NOWHERE, |locals| locals.at(thread * self.local_pitch))
    }

    pub fn touch_padding(&mut self) {
        // A huge page brings the padding in with the last variable.
        if self.shared.bytes < WORTH_HUGE_PAGES {
            // SAFETY: it is the last byte of the padding, which nothing else reads or writes.
            unsafe { self.shared.at(self.shared.bytes - 1).0.write(0) }
        }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        if self.local_pitch <= SPARE_LOCAL_BYTES {
            let _ = SPARE.try_with(|spare| spare.set(self.locals.take()));
        }
    }
}
