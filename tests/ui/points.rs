use tilewright::{Near, Point, prelude::*};

#[vertex(each)]
fn no_reach(by: isize, x: Input<Near<f32, 1>>, out: Output<f32>) {
    *out = x[[by]]; // mistake
}

#[vertex(each)]
fn shadowed(x: Input<Near<f32, 1>>, out: Output<f32>) {
    let x = x[[0]]; // mistake
    *out = x;
}

#[vertex(each)]
fn wrong_offset(x: Input<Near<f32, 2>>, out: Output<f32>) {
    *out = x[[1]]; // mistake
}

#[vertex(each)]
fn wrong_reach(#[field(reach = [-1..=1])] x: Input<Near<f32, 2>>, out: Output<f32>) { // mistake
    *out = x[[0, 0]];
}

#[vertex(each)]
fn reach_of_an_element(#[field(reach = [-1..=1])] x: Input<f32>, out: Output<f32>) { // mistake
    *out = *x;
}

#[vertex(each, split(x, out))] // mistake
fn also_split(x: Input<[f32]>, out: Output<[f32]>) {
    out.copy_from_slice(x);
}

#[vertex(each, halo(x))] // mistake
fn also_halo(x: Input<f32>, out: Output<f32>) {
    *out = *x;
}

#[vertex(each)]
fn written_neighbours(_x: InOut<Near<f32, 1>>) {} // mistake

#[vertex(each)]
fn no_rank(_x: Input<Near<f32>>, _at: Point, _y: Near<f32, 1>) {} // mistake // mistake // mistake

#[vertex(each)]
fn of_the_other_kind(_piece: Piece, _scratch: Scratch, _out: Output<[f32]>) {} // mistake // mistake // mistake

#[vertex(each)]
fn two_points(_a: Point<1>, _b: Point<2>, _out: Output<f32>) {} // mistake

#[vertex(each)]
fn no_grid(_table: Input<[f32]>) {} // mistake

#[vertex(each, reduce(_out = concat))] // mistake
fn concatenated(_x: Input<f32>, _out: Output<[f32]>) {}

#[vertex(each)]
fn keeps_its_neighbours(#[field(reach = [0..=0])] x: Input<Near<f32, 1>>, _out: Output<f32>) {
    let _kept: &'static Near<f32, 1> = x; // mistake
}

fn main() -> Result<()> {
    // A vertex with a mistake raises no more errors where it is used.
    let (graph, program) = (&mut Graph::new(Target::host()), &mut Program::default());
    let x = graph.variable::<f32>("x", [3])?;
    NoReach::op(graph, program, 1, &x)?;
    Ok(())
}
