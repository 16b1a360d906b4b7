use tilewright::{Along, Near, prelude::*};

#[vertex(each)]
fn wrong_step(#[field(step = [2])] x: Input<Near<f32, 2>>, out: Output<f32>) { // mistake
    *out = x[[0, 0]];
}

#[vertex(each)]
fn stepped_element(#[field(step = [2])] _out: Output<f32>) {} // mistake

#[vertex(each)]
fn stepped_table(#[field(step = [2])] _table: Input<[f32]>, _out: Output<f32>) {} // mistake

#[vertex(each)]
fn reach_of_a_block(#[field(step = [2], reach = [0..=2])] _out: Output<Near<f32, 1>>) {} // mistake

#[vertex(split(_x), carry(_x))] // mistake
fn not_at_a_point(_x: InOut<[f32]>) {}

#[vertex(each, carry(stat, _x, _state, _state))] // mistake // mistake // mistake
fn wrong_entries(_x: Input<f32>, _state: InOut<f32>) {}

#[vertex(each, carry(_state))] // mistake
fn conditional(_x: Input<f32>, #[cfg(all())] _state: InOut<f32>) {}

#[vertex(each, carry(_state), reduce(_total = sum))] // mistake
fn reduced(_x: Input<f32>, _state: InOut<f32>, _total: Output<f32>) {}

#[vertex(each, carry(_state))] // mistake
fn only_state(_state: InOut<f32>) {}

#[vertex(each, par, carry(_state))]
fn own_along(along: Along, _x: Input<f32>, _state: InOut<f32>) {} // mistake

#[vertex(each, reduce(_t = sum))]
fn twins(_x: Input<f32>, #[cfg(any())] _t: Output<f32>, #[field(step = [1])] _t: Output<Near<f32, 1>>) {} // mistake

fn main() -> Result<()> {
    // A vertex with a mistake raises no more errors where it is used.
    let (graph, program) = (&mut Graph::new(Target::host()), &mut Program::default());
    let x = graph.variable::<f32>("x", [3])?;
    WrongEntries::op(graph, program, Along::forward(0), &x, &x)?;
    Ok(())
}
