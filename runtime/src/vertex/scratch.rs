//! Each thread's work buffer.

use crate::base::Element;
use crate::base::limits::MAX_ALIGN;
use crate::cpu::AHEAD;

/// What a [`Scratch`](crate::Scratch) parameter borrows. It grows on demand and is then kept, so
/// that later runs allocate nothing. To call a vertex function directly, pass
/// `&mut ScratchBuffer::default()`.
#[derive(Debug, Default)]
pub struct ScratchBuffer {
    bytes: Vec<u8>,
}

impl ScratchBuffer {
    /// `len` elements with unspecified values, aligned to a cache line.
    ///
    /// # Panics
    ///
    /// If the memory cannot be had. In a vertex, that ends the run with an error.
    #[inline]
    pub fn get<T: Element>(&mut self, len: usize) -> &mut [T] {
        self.pair::<T, u8>(len, 0).0
    }

    /// Two separate buffers, each as from [`Self::get`].
    #[inline]
    pub fn pair<A: Element, B: Element>(
        &mut self,
        first: usize,
        second: usize,
    ) -> (&mut [A], &mut [B]) {
        let bytes = room::<A>(first).saturating_add(room::<B>(second)).saturating_add(AHEAD);
        if self.bytes.len() < bytes {
            self.grow(bytes);
        }
        let (first, rest) = carve(&mut self.bytes, first);
        (first, carve(rest, second).0)
    }

    /// As [`Self::get`] of bytes, but with no panic.
    pub(crate) fn try_get(&mut self, len: usize) -> Option<&mut [u8]> {
        let bytes = len.saturating_add(2 * MAX_ALIGN + AHEAD);
        self.bytes.try_reserve(bytes.saturating_sub(self.bytes.len())).ok().map(|()| self.get(len))
    }

    #[cold]
    fn grow(&mut self, bytes: usize) {
        let grown = self.bytes.try_reserve(bytes - self.bytes.len());
        assert!(grown.is_ok(), "cannot get {bytes} bytes of scratch memory");
        self.bytes.resize(bytes, 0);
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Makes room without touching it, if the memory can be had.
    pub(crate) fn reserve(&mut self, bytes: usize) {
        let _ = self.bytes.try_reserve_exact(bytes.saturating_sub(self.bytes.len()));
    }
}

const fn alignment<T>() -> usize {
    if align_of::<T>() > MAX_ALIGN { align_of::<T>() } else { MAX_ALIGN }
}

/// Enough bytes for `len` elements, wherever they begin.
#[inline]
fn room<T>(len: usize) -> usize {
    size_of::<T>().saturating_mul(len).saturating_add(alignment::<T>())
}

#[inline]
fn carve<T: Element>(bytes: &mut [u8], len: usize) -> (&mut [T], &mut [u8]) {
    const { T::HAS_NO_PADDING };
    let padding = bytes.as_ptr().addr().wrapping_neg() % alignment::<T>();
    let (taken, rest) = bytes[padding..].split_at_mut(len * size_of::<T>());
    // SAFETY: `taken` is aligned, initialised and `len` elements long; any bits are an element.
    (unsafe { std::slice::from_raw_parts_mut(taken.as_mut_ptr().cast(), len) }, rest)
}
