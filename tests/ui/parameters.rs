//! Parameters that are wrong by their spelling. `main` uses each vertex, and must raise nothing.
use tilewright::prelude::*;

#[vertex(split(x, y))]
fn references(
    x: &[f32],        // mistake
    y: &mut Vec<f32>, // mistake
    label: &str,      // mistake
) {
    y[0] = x[label.len()];
}

#[vertex]
fn containers(
    a: Vec<f32>,             // mistake
    b: Tensor<f32>,          // mistake
    c: Input<Vec<f32>>,      // mistake
    d: Output<RowList<f32>>, // mistake
    e: Input<&[f32]>,        // mistake
    f: Input<str>,           // mistake
) {
}

#[vertex]
fn malformed(
    a: Input,              // mistake
    b: [f32],              // mistake
    c: Rows<f32>,          // mistake
    d: Output<[[f32]]>,    // mistake
    e: Input<Vector<f32>>, // mistake
    f: Scratch<f32>,       // mistake
) {
    d[0][0] = a[0] + b[0] + c[0][0] + e[0];
}

#[vertex]
fn unsized_state(
    a: State<str>,                              // mistake
    b: State<dyn Fn(f32) -> f32 + Send + Sync>, // mistake
) {
}

type In<'a> = Input<'a, [f32]>;

#[vertex]
fn hidden<S: Simd>(
    simd: S,
    a: Option<&f32>,          // mistake
    b: (*mut f32, usize),     // mistake
    c: Option<Input<[f32]>>,  // mistake
    d: In<'_>,                // mistake
    e: impl Fn(f32) -> f32,   // mistake
    f: S::f32s,               // mistake
    g: Input<'static, [f32]>, // mistake
) {
}

#[vertex]
fn names(
    (low, high): (f32, f32),            // mistake
    #[field(rename = "b")] a: f32,      // mistake
    #[field(name = "a")] b: f32,        // mistake
    #[field(name = "at")] piece: Piece, // mistake
    first: Scratch,
    second: Scratch, // mistake
) {
}

fn main() -> Result<()> {
    let mut graph = Graph::new(Target::host());
    let (set, x) = (graph.compute_set("set"), graph.variable::<f32>("x", [4])?);
    let t = || x.clone();
    references(&[1.0], &mut vec![0.0], "");
    graph.spread(set, References { x: t(), y: t(), label: "text" })?;
    malformed(&[1.0], &[1.0], (), &mut [[0.0]], &[1.0], ());
    graph.add_vertex(
        set,
        0,
        Malformed { a: t(), b: t(), c: x.rows(), d: x.rows(), e: t(), f: () },
    )?;
    graph.add_vertex(set, 0, UnsizedState { a: String::new(), b: f32::abs })?;
    graph.add_vertex(set, 0, Containers { a: t(), b: t(), c: t(), d: x.rows(), e: t(), f: t() })
}
