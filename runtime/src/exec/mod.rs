//! Runs verified plans: their memory, their threads, and the calls themselves.
//!
//! The verifier has shown that the tasks of a phase may run together. What is left to this layer is
//! to give each space the memory that the plan says, and to end one phase before the next begins.
#![allow(unsafe_code)]

mod arena;
mod call;
mod cancel;
mod checked;
mod courier;
mod dispatch;
mod executor;
mod invocation;
mod leader;
mod loans;
mod par;
mod par_foreign;
mod par_grids;
mod par_reduce;
mod pool;
mod recorder;
mod rehearsal;
mod system;
mod task;
mod transfer;

pub use cancel::CancelHandle;
pub(crate) use executor::{Executor, Settings, Standby};
pub(crate) use loans::Loans;
pub use par::par;
pub(crate) use par::with_par_settings;
pub use par_foreign::{Beyond, Foreign, ForeignArray, par_foreign};
pub(crate) use recorder::{Lane, Recorder};
pub(crate) use rehearsal::Rehearsal;
pub(crate) use system::hardware;
