//! A constant's values, which every engine of its graph reads in place.

use std::fmt;
use std::ops::{Deref, Range};

use memmap2::MmapMut;

use crate::base::limits::MAX_ALIGN;
use crate::base::pages::{self, WORTH_HUGE_PAGES};
use crate::base::{Error, Result};

/// Bytes that are aligned for any element.
pub(crate) struct Constant {
    memory: Memory,
    bytes: Range<usize>,
}

enum Memory {
    Heap(Vec<u8>),
    Mapped(MmapMut),
}

impl Constant {
    pub fn new(name: &str, values: &[u8]) -> Result<Self> {
        let len = values.len();
        if len < WORTH_HUGE_PAGES {
            let mut heap = vec![0; len + MAX_ALIGN];
            let start = heap.as_ptr().addr().wrapping_neg() % MAX_ALIGN;
            heap[start..start + len].copy_from_slice(values);
            return Ok(Self { memory: Memory::Heap(heap), bytes: start..start + len });
        }
        let (mut map, start) = pages::map(len, true).map_err(|error| {
            Error::resource(format!(
                "cannot get {len} bytes of memory for constant `{name}`: {error}"
            ))
        })?;
        map[start..start + len].copy_from_slice(values);
        Ok(Self { memory: Memory::Mapped(map), bytes: start..start + len })
    }
}

impl Deref for Constant {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.memory {
            Memory::Heap(heap) => &heap[self.bytes.clone()],
            Memory::Mapped(map) => &map[self.bytes.clone()],
        }
    }
}

impl fmt::Debug for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Constant({} bytes)", self.len())
    }
}
