//! Elements that belong to someone else, such as a mapped file.

use std::ops::Deref;
use std::sync::Arc;

use super::Element;
use super::element::as_bytes;

/// The bytes that an owner gave when it was asked. It is never asked again, so it cannot change its answer.
pub(crate) struct SharedBytes {
    /// Unlike a `Box`, this may move while what it holds is borrowed.
    _owner: Arc<dyn Send + Sync>,
    bytes: *const [u8],
}

// SAFETY: it stands for a `&[u8]`, and its owner is `Send + Sync`.
unsafe impl Send for SharedBytes {}
// SAFETY: as above.
unsafe impl Sync for SharedBytes {}

impl SharedBytes {
    pub fn new<T: Element>(owner: impl AsRef<[T]> + Send + Sync + 'static) -> Self {
        let owner = Arc::new(owner);
        let bytes = std::ptr::from_ref(as_bytes((*owner).as_ref()));
        Self { _owner: owner, bytes }
    }
}

impl Deref for SharedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: they were borrowed from the owner, which has not moved and is not touched until it is dropped.
        unsafe { &*self.bytes }
    }
}
