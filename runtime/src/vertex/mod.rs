//! Vertex types as the runtime sees them: a signature, and arguments to match it.
#![allow(missing_docs, reason = "much of this is public only for the macros")]

mod argument;
mod registry;
mod signature;

pub use argument::{Argument, Connection};
pub(crate) use argument::{Operand, SharedState};
pub use registry::{Codelet, CodeletField, Instance};
pub(crate) use registry::{find_codelet, suggestion};
pub(crate) use signature::ElementType;
pub use signature::{Direction, Field, FieldKind, Form, Signature};
