//! What a vertex's author meets: the forms that `#[vertex]` takes, errors, and the checks.
//!
//! Nothing in this binary may name an op or a library vertex in Rust. `by_name` shows that the
//! library's vertices are found all the same.

mod by_name;
mod checked_mode;
#[path = "../runtime/fixtures.rs"]
#[expect(dead_code, reason = "the runtime's tests use the rest")]
mod fixtures;
mod forms;
mod graph_errors;
mod levels;
mod par;
mod points;
mod steps;
mod sweep;
