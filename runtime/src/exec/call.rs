//! Calls a user's code, and turns whatever goes wrong in it into text.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::vertex::{Frame, ScratchBuffer, Signature};

/// The error is "failed: .." or "panicked: ..".
///
/// # Safety
///
/// The frame's fields suit the signature, and nothing else touches what its units write, or writes
/// what they read.
#[inline(always)]
pub(super) unsafe fn call(
    signature: &Signature,
    frame: &Frame<'_>,
    scratch: &mut ScratchBuffer,
) -> Result<(), String> {
    // SAFETY: as the caller promises.
    guarded(|| unsafe { (signature.entry)(frame, scratch) })?
        .map_err(|message| format!("failed: {message}"))
}

/// The error is "panicked: ..".
#[inline(always)]
pub(super) fn guarded<R>(users_code: impl FnOnce() -> R) -> Result<R, String> {
    catch_unwind(AssertUnwindSafe(users_code))
        .map_err(|payload| format!("panicked: {}", panic_message(payload)))
}

#[cold]
pub(super) fn panic_message(payload: Box<dyn Any + Send>) -> String {
    let text = payload
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(payload.downcast_ref::<&str>().copied());
    let message = text.unwrap_or("(the payload is not text)").to_owned();
    // A payload's `Drop` can panic again, with a payload that would do the same.
    if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        std::mem::forget(second);
    }
    message
}
