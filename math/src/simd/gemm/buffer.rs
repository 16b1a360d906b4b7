//! Room to pack operands in, which each thread keeps.

use std::cell::RefCell;

use tilewright_runtime::__private::as_elements_mut;
use tilewright_runtime::Element;

thread_local!(static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) });

/// It goes back to the thread's spares when it is dropped.
pub(super) struct Buffer(Vec<u8>);

impl Buffer {
    pub fn new() -> Self {
        Self(SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_default())
    }

    /// Elements with any values, from the start of a cache line.
    pub fn get<T: Element>(&mut self, len: usize) -> &mut [T] {
        as_elements_mut(self.bytes(len.saturating_mul(size_of::<T>())))
    }

    fn bytes(&mut self, bytes: usize) -> &mut [u8] {
        let more = bytes.saturating_add(64).saturating_sub(self.0.len());
        assert!(self.0.try_reserve(more).is_ok(), "cannot get {bytes} bytes to pack a matrix in");
        self.0.resize(self.0.len() + more, 0);
        let start = self.0.as_ptr().addr().wrapping_neg() % 64;
        &mut self.0[start..][..bytes]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let _ = SPARE.try_with(|spare| spare.borrow_mut().push(std::mem::take(&mut self.0)));
    }
}
