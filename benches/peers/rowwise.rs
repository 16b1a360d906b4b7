//! Layers that are each a short, plain vertex.

use tilewright::math;
use tilewright::prelude::*;

use super::layers::{self, LayerNorm};
use super::{Fallible, Task};

#[vertex(split(x, out))]
fn gelu(x: Input<[f32]>, out: Output<[f32]>) {
    for (out, &x) in out.iter_mut().zip(x) {
        *out = layers::gelu(x);
    }
}

#[vertex(split(x, out))]
fn softmax(x: Input<Rows<f32>>, out: Output<Rows<f32>>) {
    for (x, out) in x.iter().zip(out) {
        let max = math::max(x);
        for (out, x) in out.iter_mut().zip(x) {
            *out = math::exp(x - max);
        }
        let share = math::sum(out).recip();
        out.iter_mut().for_each(|out| *out *= share);
    }
}

#[vertex(split(x, labels, losses))]
fn cross_entropy(x: Input<Rows<f32>>, labels: Input<[i32]>, losses: Output<[f32]>) {
    for ((x, &label), loss) in x.iter().zip(labels).zip(losses) {
        let max = math::max(x);
        *loss = math::ln(math::sum_of(x, |x| math::exp(x - max))) + max - x[label as usize];
    }
}

/// Times the vertex that makes a result from `x`, with so many of its dimensions.
fn time<V: tilewright::SplitVertex>(
    mut task: Task,
    program: &mut Program,
    rank: usize,
    vertex: impl FnOnce(Tensor<f32>, Tensor<f32>) -> V,
) -> Fallible<f64> {
    let x = task.input("x")?;
    let out = task.graph.variable("out", &x.shape()[..rank])?;
    ops::spread(&mut task.graph, program, "layer", vertex(x, out.clone()))?;
    task.time(program, &out)
}

pub fn time_gelu(task: Task, program: &mut Program) -> Fallible<f64> {
    time(task, program, 2, |x, out| Gelu { x, out })
}

pub fn time_softmax(task: Task, program: &mut Program) -> Fallible<f64> {
    time(task, program, 2, |x, out| Softmax { x: x.rows(), out: out.rows() })
}

pub fn time_layer_norm(mut task: Task, program: &mut Program) -> Fallible<f64> {
    let (weight, bias) = (task.input("weight")?, task.input("bias")?);
    time(task, program, 2, |x, out| LayerNorm { x: x.rows(), weight, bias, out: out.rows() })
}

pub fn time_cross_entropy(mut task: Task, program: &mut Program) -> Fallible<f64> {
    let labels = task.input("index")?;
    time(task, program, 1, |x, losses| CrossEntropy { x: x.rows(), labels, losses })
}
