//! Parameters and results whose mistake only the type checker can see.
#![allow(unused_variables)]
use std::cell::Cell;
use std::rc::Rc;

use tilewright::prelude::*;

#[vertex]
fn mask(keep: Input<[bool]>) {} // mistake

#[vertex]
fn unbounded<T: Copy>(x: InOut<Rows<T>>) {} // mistake

type In<'a> = Input<'a, [f32]>;
type Out<'a, T> = Output<'a, Rows<T>>;

#[vertex]
fn aliased(
    x: In,       // mistake
    y: Out<f32>, // mistake
) {
    y[0][0] = x[0];
}

#[vertex]
fn owned(label: String) {} // mistake

#[derive(Clone, Copy)]
struct Address(*mut f32);

#[vertex]
fn unshared(
    count: State<Cell<u32>>, // mistake
    table: State<[Rc<f32>]>, // mistake
    address: Address,        // mistake
) {
}

#[vertex]
fn sum(x: Input<[f32]>) -> f32 { // mistake
    x.iter().sum()
}

#[vertex]
fn silent() -> Result<(), ()> { // mistake
    Err(())
}

mod own {
    pub struct Input<T>(pub T);
    pub struct Piece;

    #[tilewright::vertex]
    pub fn shadowed(
        x: Input<f32>, // mistake
        piece: Piece,  // mistake
    ) {
        let _ = x.0;
    }
}

#[vertex(instances(<f32>, <bool>))] // mistake
fn clear<T: Element>(out: Output<[T]>) {
    out.fill(T::zeroed());
}

fn main() -> Result<()> {
    let mut graph = Graph::new(Target::host());
    let (set, x) = (graph.compute_set("set"), graph.variable::<f32>("x", [4])?);
    aliased(&[1.0], &mut [[0.0]].into_iter().collect::<RowsBuf<f32>>());
    graph.add_vertex(set, 0, Aliased { x: x.clone(), y: x.rows() })?;
    graph.add_vertex(set, 0, Owned { label: String::new() })?;
    graph.add_vertex(set, 0, Sum { x })
}
