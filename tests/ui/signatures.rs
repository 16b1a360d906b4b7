//! Items that cannot be vertices.
use tilewright::prelude::*;

#[vertex]
async fn waits(x: Input<[f32]>) {} // mistake

#[vertex]
unsafe fn trusts(x: Input<[f32]>) {} // mistake

#[vertex]
extern "C" fn foreign(a: f32) {} // mistake

#[vertex]
fn lives<'a, T: Element + 'a>(x: Input<'a, [T]>, y: Option<&'a f32>) where T: 'a {} // mistake

#[vertex]
fn fieldless<T: Element>() {} // mistake

#[vertex]
fn tokenless<S: Simd>(x: Input<[f32]>) {} // mistake

#[vertex]
fn _2d(x: Input<[f32]>) {} // mistake

#[vertex]
fn output(x: Output<[f32]>) {} // mistake

#[vertex] // mistake
struct Blur;

impl Blur { #[vertex] fn compute(&self, _x: Input<[f32]>) {} } // mistake

fn main() -> Result<()> {
    let mut graph = Graph::new(Target::host());
    let (set, x) = (graph.compute_set("set"), graph.variable::<f32>("x", [4])?);
    Blur.compute(&[]);
    lives(&[1.0], None);
    graph.add_vertex(set, 0, Waits { x: x.clone() })?;
    graph.add_vertex(set, 0, Fieldless {})?;
    graph.add_vertex(set, 0, Lives { x, y: Some(&1.0) })
}

struct Filters;

impl Filters {
    #[vertex(split(x))] // mistake
    fn negate(x: InOut<[f32]>) {
        x.iter_mut().for_each(|x| *x = -*x);
    }
}
