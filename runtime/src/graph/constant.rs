//! A constant's values, which every engine of its graph reads in place.

use std::fmt;
use std::ops::{Deref, DerefMut, Range};

use memmap2::MmapMut;

use crate::base::element::as_elements_mut;
use crate::base::limits::MAX_ALIGN;
use crate::base::pages::{self, Pages, WORTH_HUGE_PAGES};
use crate::base::shared::SharedBytes;
use crate::base::{Element, Error, Result};

/// Bytes that are aligned for any element, unless they are someone else's.
pub(crate) struct Constant {
    memory: Memory,
    bytes: Range<usize>,
}

enum Memory {
    Heap(Vec<u8>),
    Mapped(MmapMut),
    Shared(SharedBytes),
}

impl Constant {
    pub fn new(name: &str, values: &[u8]) -> Result<Self> {
        let mut constant = Self::zeros(name, values.len(), false)?;
        constant.copy_from_slice(values);
        Ok(constant)
    }

    pub fn shared(bytes: SharedBytes) -> Self {
        Self { bytes: 0..bytes.len(), memory: Memory::Shared(bytes) }
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.memory, Memory::Shared(_))
    }

    /// If it `is_sparse`, only the pages that are then written take memory.
    pub fn zeros(name: &str, len: usize, is_sparse: bool) -> Result<Self> {
        if len < WORTH_HUGE_PAGES {
            let heap = vec![0; len + MAX_ALIGN];
            let start = heap.as_ptr().addr().wrapping_neg() % MAX_ALIGN;
            return Ok(Self { memory: Memory::Heap(heap), bytes: start..start + len });
        }
        let (map, start) = pages::map(len, Pages { are_huge: true, are_sparse: is_sparse })
            .map_err(|error| {
                Error::resource(format!(
                    "cannot get {len} bytes of memory for constant `{name}`: {error}"
                ))
            })?;
        Ok(Self { memory: Memory::Mapped(map), bytes: start..start + len })
    }
}

impl Deref for Constant {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.memory {
            Memory::Heap(heap) => &heap[self.bytes.clone()],
            Memory::Mapped(map) => &map[self.bytes.clone()],
            Memory::Shared(bytes) => bytes,
        }
    }
}

impl DerefMut for Constant {
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.memory {
            Memory::Heap(heap) => &mut heap[self.bytes.clone()],
            Memory::Mapped(map) => &mut map[self.bytes.clone()],
            Memory::Shared(_) => unreachable!("only new constants are filled"),
        }
    }
}

impl fmt::Debug for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Constant({} bytes)", self.len())
    }
}

/// A constant as a function of position.
pub(crate) struct Formula(Box<Fill>);

type Fill = dyn Fn(&mut Constant, Range<usize>) + Send + Sync;

impl Formula {
    pub fn new<T: Element>(value: impl Fn(usize) -> T + Send + Sync + 'static) -> Self {
        Self(Box::new(move |constant, offsets| {
            let elements = as_elements_mut(constant);
            offsets.for_each(|offset| elements[offset] = value(offset));
        }))
    }

    pub fn fill(&self, constant: &mut Constant, offsets: Range<usize>) {
        self.0(constant, offsets);
    }
}

impl fmt::Debug for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Formula")
    }
}
