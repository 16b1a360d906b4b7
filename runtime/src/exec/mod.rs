//! Runs verified plans: their memory, their threads, and the calls themselves.
//!
//! The verifier has shown that the tasks of a phase may run together. What is left to this layer is
//! to give each space the memory that the plan says, and to end one phase before the next begins.
#![allow(unsafe_code)]

mod arena;
mod checked;
mod dispatch;
mod executor;
mod pool;
mod recorder;
mod task;
mod transfer;

pub(crate) use executor::Executor;
pub(crate) use recorder::{Lane, Recorder};
