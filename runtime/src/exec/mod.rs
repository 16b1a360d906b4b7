//! The unsafe core: memory, the plan that points into it, its verifier, and the threads that run it.
//!
//! Nothing here trusts the compiler. A [`plan::Plan`] runs only once [`verify`] has shown, on real
//! addresses, that every field is in bounds, aligned and of the type that its vertex expects, that
//! no call's writable field overlaps another of its fields, and that no task of a phase writes
//! what another task touches. The pool ends one phase before it begins the next.
#![allow(unsafe_code)]

pub(crate) mod element;
pub(crate) mod executor;
pub(crate) mod frame;
mod memory;
pub(crate) mod plan;
pub(crate) mod pool;
pub(crate) mod rows;
pub(crate) mod scratch;
pub(crate) mod task;
mod transfer;
pub(crate) mod verify;
