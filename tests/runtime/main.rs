//! The runtime, through the public API.

mod arbitrary;
mod bind;
mod cliffs;
mod clusters;
mod control;
mod dice;
mod fixtures;
mod hostile;
mod listings;
mod many_cores;
mod mapping;
mod others_memory;
mod panels;
mod plans;
mod races;
mod random;
mod random_programs;
mod random_stencils;
mod reductions;
mod scale;
mod simd_helpers;
mod stencils;
mod tuning;
mod views;
