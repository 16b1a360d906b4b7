//! Sound vertices, wrongly used.
use tilewright::prelude::*;

#[vertex]
fn scale(a: f32, x: InOut<[f32]>) {
    x.iter_mut().for_each(|x| *x *= a);
}

fn wrong_element(x: Tensor<i32>) -> Scale {
    Scale { a: 2.0, x } // mistake
}

fn rows_for_a_slice(x: Tensor<f32>) -> Scale {
    Scale { a: 2.0, x: x.rows() } // mistake
}

fn missing_field(x: Tensor<f32>) -> Scale {
    Scale { x } // mistake
}

fn unknown_field(x: Tensor<f32>) -> Scale {
    Scale { a: 2.0, y: x } // mistake
}

fn unsplit(graph: &mut Graph, set: ComputeSet, x: Tensor<f32>) -> Result<()> {
    graph.spread(set, Scale { a: 2.0, x }) // mistake
}

fn main() {}
