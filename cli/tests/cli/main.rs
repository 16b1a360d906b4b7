//! Runs the `tilewright` binary as a user does.

mod commands;
mod folder;
mod formats;
mod ops;
mod refusals;
