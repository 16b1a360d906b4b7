//! Safe code that would be undefined behaviour if it compiled.
#![allow(unused_variables)]
use std::sync::Mutex;

use tilewright::prelude::*;

fn keep(_: &'static [f32]) {}

#[vertex]
fn escapes(x: Input<[f32]>) {
    keep(x); // mistake
}

#[vertex]
fn escapes_into_state(x: Input<Rows<f32>>, kept: State<Mutex<&'static [f32]>>) {
    *kept.lock().unwrap() = &x[0]; // mistake
}

#[vertex]
fn scratch_escapes(scratch: Scratch) {
    keep(scratch.get(4)); // mistake
}

mod forever {
    type Input<T> = &'static T;

    // The borrow checker reports this once for each of the frame's two lifetimes.
    #[tilewright::vertex] // mistake
    fn escapes_by_an_alias(x: Input<[f32]>) { // mistake
        super::keep(x);
    }
}

mod shortened {
    use std::sync::Mutex;

    type Slot<F> = (Mutex<Option<Box<F>>>, u8);
    pub trait Brief<'a> {
        type Is;
    }
    impl<'a, T> Brief<'a> for T {
        type Is = Slot<dyn Fn() -> u8 + Send + 'a>;
    }
    type State<'a, T> = &'a <T as Brief<'a>>::Is;

    #[tilewright::vertex] // mistake
    fn lends_its_state_to_itself(state: State<Slot<dyn Fn() -> u8 + Send>>) { // mistake
        *state.0.lock().unwrap() = Some(Box::new(|| state.1));
    }
}

mod writable {
    type Input<'a, T> = &'a mut T;

    #[tilewright::vertex]
    fn writes_by_an_alias(x: Input<[f32]>) { // mistake
        x[0] = 1.0;
    }
}

fn swap<T>(_: &mut T, _: &mut T) {}

#[vertex]
fn swaps_rows(a: InOut<Rows<f32>>, b: InOut<Rows<f32>>) {
    swap(a, b); // mistake
}

#[vertex]
fn one_row_twice(a: InOut<Rows<f32>>) {
    let (first, second) = (&mut a[0], &mut a[0]); // mistake
    first[0] = second[0];
}

const unsafe fn dangerous() -> usize {
    1
}

#[vertex]
fn unsafe_in_the_body(x: Output<[f32]>) {
    x[dangerous()] = 0.0; // mistake
}

#[vertex]
fn unsafe_in_a_type(x: Output<[[f32; dangerous()]]>) {} // mistake

#[vertex]
#[target_feature(enable = "aes")] // mistake
fn needs_a_feature(x: Output<[f32]>) {}

trait Local {}
struct Smuggled(&'static dyn Local);

impl tilewright::__private::Shared for Smuggled { // mistake
    fn into_argument(self) -> Result<tilewright::__private::Argument> {
        unreachable!()
    }
}

fn main() {}
