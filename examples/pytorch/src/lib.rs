//! A vertex of our own, and a library op, as kernels for PyTorch's custom ops.
#![forbid(unsafe_code)]

use tilewright::prelude::*;

/// `x` where that is above zero, and `slope * x` elsewhere.
#[vertex(each, par)]
fn leaky_relu(slope: f32, x: Input<f32>, out: Output<f32>) {
    *out = if *x > 0.0 { *x } else { slope * x };
}

/// `values` where `x` is above zero, and `slope * values` elsewhere.
#[vertex(each, par)]
fn leaky_relu_grad(slope: f32, x: Input<f32>, values: Input<f32>, out: Output<f32>) {
    *out = if *x > 0.0 { *values } else { slope * values };
}

fn gather<T: ops::Number>(
    graph: &mut Graph,
    program: &mut Program,
    data: Tensor<T>,
    index: Tensor<i64>,
    out: Tensor<T>,
) -> Result<()> {
    let picked = ops::gather_last_dim(graph, program, &data, &index, OutOfRange::Error)?;
    Program::copy(&picked, &out).map(|copy| program.push(copy))
}

fn scatter<T: ops::Number>(
    graph: &mut Graph,
    program: &mut Program,
    grad: Tensor<T>,
    index: Tensor<i64>,
    out: Tensor<T>,
) -> Result<()> {
    let width = out.shape().last().copied().unwrap_or(1);
    let sums = ops::gather_last_dim_grad(graph, program, &grad, &index, width, OutOfRange::Error)?;
    Program::copy(&sums, &out).map(|copy| program.push(copy))
}

tilewright_python::module!(kernels:
    LeakyRelu, LeakyReluGrad,
    fn gather::<f32>(data, index, out), fn gather::<f16>(data, index, out), fn gather::<bf16>(data, index, out),
    fn scatter::<f32>(grad, index, out), fn scatter::<f16>(grad, index, out), fn scatter::<bf16>(grad, index, out),
);
