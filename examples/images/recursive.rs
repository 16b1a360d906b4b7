//! A wide blur at a fixed cost: a first-order recurrence, there and back along each dimension.

use tilewright::Along;
use tilewright::prelude::*;

pub const WEIGHT: f32 = 0.1;

#[vertex(each, carry(mean))]
fn follow(x: Input<f32>, mean: InOut<f32>, out: Output<f32>) {
    *mean = (1.0 - WEIGHT) * *mean + WEIGHT * x;
    *out = *mean;
}

pub fn blur(graph: &mut Graph, program: &mut Program, image: &Tensor<f32>) -> Result<Tensor<f32>> {
    let mut image = image.clone();
    for dim in 0..2 {
        let mean = graph.temporary("mean", [image.dim(1 - dim)?])?;
        program.push(Program::copy(&image.slice(dim, ..1)?, &mean)?);
        let there = Follow::op(graph, program, Along::forward(dim), &image, &mean)?;
        image = Follow::op(graph, program, Along::backward(dim), &there, &mean)?.tensor().clone();
    }
    Ok(image)
}
