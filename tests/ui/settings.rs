//! Mistakes in the attribute's arguments.
use tilewright::prelude::*;

#[vertex(
    splt(y),     // mistake
    name = Blur, // mistake
    "Blur",      // mistake
    struct = Keys,
    struct = Other, // mistake
)]
fn unknown_keys(y: Output<[f32]>) {}

#[vertex(split)] // mistake
fn bare(y: Output<[f32]>) {}

#[vertex(split())] // mistake
fn empty(y: Output<[f32]>) {}

#[vertex(split(x, ouy))] // mistake
fn misspelt(x: Input<[f32]>, out: Output<[f32]>) {}

#[vertex(split(
    y,
    y,     // mistake
    scale, // mistake
    table, // mistake
))]
fn uncuttable(scale: Input<f32>, table: State<[f32]>, y: Output<[f32]>) {}

#[vertex(split(x))]
fn left_out(
    x: Input<[f32]>,
    y: InOut<[f32]>,    // mistake
    total: Output<f32>, // mistake
) {
}

#[vertex(instances(<f32>))] // mistake
fn not_generic(y: Output<[f32]>) {}

#[vertex(instances())] // mistake
fn no_instances<T: Element>(y: Output<[T]>) {}

#[vertex(instances(f32, f16))] // mistake
fn no_brackets<T: Element>(y: Output<[T]>) {}

#[vertex(instances(
    <f32>, // mistake
    <f32, 4>,
    <f32, 4>, // mistake
))]
fn miscounted<S: Simd, T: Element, const N: usize>(simd: S, y: Output<[T]>) {}

fn main() -> Result<()> {
    let mut graph = Graph::new(Target::host());
    let (set, y) = (graph.compute_set("set"), graph.variable::<f32>("y", [4])?);
    graph.spread(set, Bare { y: y.clone() })?;
    graph.spread(set, Miscounted::<f32, 4> { y })
}

#[vertex(par)] // mistake
fn par_without_split(y: Output<[f32]>) {}

#[vertex(split(y), par(y))] // mistake
fn par_with_a_list(y: Output<[f32]>) {}

fn calls_them() -> Result<()> {
    par_par_without_split(&mut [])
}

#[vertex(halo(x))] // mistake
fn halo_without_split(x: Input<[f32]>, y: Output<[f32]>) {}

#[vertex(split(y), halo = x)] // mistake
fn halo_without_a_list(x: Input<[f32]>, y: Output<[f32]>) {}

#[vertex(split(y), halo(
    x,
    x, // mistake
    y, // mistake
    z, // mistake
    a, // mistake
    w, // mistake
))]
fn wrong_halos(a: f32, x: Input<[f32]>, y: Output<[f32]>, z: InOut<[f32]>) {}

#[vertex(reduce(y = sum))] // mistake
fn reduce_without_split(y: Output<f32>) {}

#[vertex(split(x), reduce(y))] // mistake
fn reduce_without_an_operator(x: Input<[f32]>) {}

#[vertex(split(x), reduce(
    y = sum,
    y = max, // mistake
    x = sum, // mistake
    a = sum, // mistake
    z = f32::max, // mistake
    each = concat, // mistake
    w = sum, // mistake
))]
fn wrong_reductions(a: Input<f32>, x: InOut<[f32]>, y: Output<f32>, z: InOut<f32>, each: Output<f32>) {}

#[vertex(split(x), reduce(y = sum))]
fn sums_arrays(
    x: Input<[f32]>,
    y: Output<[f32; 2]>, // mistake
) {
    y[0] = x[0];
}
