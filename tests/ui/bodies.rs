//! A body is compiled once for each SIMD level, but each mistake in it is reported once.
use tilewright::prelude::*;

#[vertex]
fn mistyped(x: Input<[i32]>, y: Output<[f32]>) {
    y[0] = x[0]; // mistake
}

#[vertex]
fn unknown(y: Output<[f32]>) {
    y[0] = nowhere; // mistake
}

#[vertex]
fn in_a_macro(y: Output<[f32]>) {
    assert!(y.is_empty(), "{}"); // mistake
}

#[vertex]
fn writes_an_input(x: Input<[f32]>) {
    x[0] = 1.0; // mistake
}

#[vertex]
fn writes_input_rows(x: Input<Rows<f32>>) {
    x[0][0] = 1.0; // mistake
}

fn main() {}
