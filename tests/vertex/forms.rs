//! Every kind of parameter and attribute, called directly and run by an engine.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tilewright::Codelet;
use tilewright::prelude::*;

use crate::fixtures::*;

/// What a split vertex writes to a tensor of `len` elements, under every setting.
fn swept<T: Element + std::fmt::Debug, V: tilewright::SplitVertex>(
    len: usize,
    vertex: impl Fn(&mut Graph, Tensor<T>) -> Result<V>,
) -> Vec<T> {
    let build = |graph: &mut Graph, program: &mut Program| {
        let out = graph.temporary("out", [len])?;
        let vertex = vertex(graph, out.clone())?;
        program.push(spread(graph, vertex));
        Ok(out)
    };
    Sweep::default().run(build).unwrap()
}

struct Offset(u32);

#[vertex(split(rows, out))]
#[expect(clippy::too_many_arguments)]
fn everything<S: Simd>(
    simd: S,
    piece: Piece,
    scratch: Scratch,
    scale: Input<u32>,
    rows: Input<Rows<u32>>,
    out: Output<[u32]>,
    weights: State<[u32]>,
    offset: State<Offset>,
    negate: bool,
) -> Result<(), std::fmt::Error> {
    for (at, (row, out)) in (piece.start()..).zip(rows.iter().zip(out)) {
        let products = scratch.get::<u32>(row.len());
        products.iter_mut().zip(row).zip(weights).for_each(|((to, x), weight)| *to = x * weight);
        let sum = products.iter().sum::<u32>() * scale + offset.0 + at as u32;
        *out = S::u32s::splat(simd, if negate { !sum } else { sum })[0];
    }
    Ok(())
}

#[test]
fn every_kind_of_parameter_arrives_from_an_engine_and_from_a_direct_call() {
    let expected: Vec<u32> =
        (0..50).map(|row| !((2 * row + 10 * (2 * row + 1)) * 3 + 7 + row)).collect();
    let from_engine = swept(50, |graph, out| {
        let rows = graph.constant("rows", [50, 2], &counting(100))?.rows();
        let scale = graph.constant("scale", [], &[3])?;
        Ok(Everything { scale, rows, out, weights: vec![1, 10], offset: Offset(7), negate: true })
    });
    assert_eq!(from_engine, expected);

    let (rows, mut direct) = (RowsBuf::from_iter(counting(100).chunks(2)), [0; 50]);
    let (simd, piece, scratch) = (simd::baseline(), Piece::new(0), &mut ScratchBuffer::default());
    everything(simd, piece, scratch, &3, &rows, &mut direct, &[1, 10], &Offset(7), true).unwrap();
    assert_eq!(direct[..], expected);
}

trait Seed {
    const VALUE: u8;
}

impl Seed for () {
    const VALUE: u8 = 5;
}

#[vertex(split(out), instances(<u32, (), 2>))]
fn planted<T, K: Seed, const N: usize>(out: Output<[[T; N]]>)
where
    T: Element + From<u8>,
{
    out.fill([T::from(K::VALUE); N]);
}

#[test]
fn generics_may_be_const_bounded_by_a_where_clause_or_unused_by_fields() {
    assert_eq!(swept(2, |_, out| Ok(Planted::<i16, (), 3> { out })), [[5; 3]; 2]);
    assert!(Codelet::all().iter().any(|codelet| codelet.name() == "Planted<unsigned int,(),2>"));
}

/// A documented vertex.
#[vertex(split(r#in, r#type))]
fn r#move(
    /// A documented field.
    r#in: Input<[u32]>,
    #[cfg(false)] absent: Input<[NoSuchType]>,
    #[cfg(true)] present: u32,
    r#type: Output<[u32]>,
) {
    r#type.iter_mut().zip(r#in).for_each(|(to, from)| *to = from + present);
}

#[cfg(false)]
#[vertex]
fn r#move(never: NoSuchType) {}

#[test]
fn raw_identifiers_doc_comments_and_cfg_are_understood() {
    let moved = swept(3, |graph, r#type| {
        Ok(Move { r#in: graph.constant("in", [3], &[1, 2, 3])?, present: 10, r#type })
    });
    assert_eq!(moved, [11, 12, 13]);
    assert_eq!(field_names("Move"), ["in", "present", "type"]);
}

fn field_names(vertex: &str) -> Vec<&'static str> {
    let codelet = Codelet::all().into_iter().find(|codelet| codelet.name() == vertex).unwrap();
    codelet.fields().map(|field| field.name()).collect()
}

macro_rules! constant_vertex {
    ($name:ident, $setting:meta, $field:ident: $ty:ty, $value:expr) => {
        #[vertex($setting)]
        fn $name($field: $ty, step: u8) {
            $field.fill($value + step);
        }
    };
}
constant_vertex!(seven_2d, split(bytes), bytes: Output<[u8]>, 3 * 2);

#[test]
fn a_macro_can_define_a_vertex() {
    assert_eq!(swept(2, |_, bytes| Ok(Seven2D { bytes, step: 1 })), [7, 7]);
}

#[vertex(name = "poplar::Counter", struct = Tally)]
fn count_calls(#[field(name = "callCount")] calls: State<&'static AtomicUsize>, last: InOut<u32>) {
    *last += calls.fetch_add(1, Relaxed) as u32;
}

#[test]
fn names_can_be_overridden_and_state_lasts_between_runs() -> Result<()> {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    assert_eq!(field_names("poplar::Counter"), ["callCount", "last"]);
    let mut graph = host();
    let last = graph.variable("last", [])?;
    let step = alone(&mut graph, Tally { calls: &CALLS, last: last.clone() });
    assert_eq!(ran(&graph, &Program::repeat(4, step)).read(&last)?, [1 + 2 + 3]);
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Pixel {
    colour: [u8; 4],
    depth: f32,
}

#[vertex(split(out))]
#[derive(Clone)]
fn paint(pixel: Pixel, out: Output<[Pixel]>) {
    out.fill(pixel);
}

#[test]
fn a_struct_can_be_an_element() {
    let pixel = Pixel { colour: [1, 2, 3, 4], depth: 0.5 };
    assert_eq!(swept(9, |_, out| Ok(Clone::clone(&Paint { pixel, out }))), [pixel; 9]);
}

#[vertex]
fn swap_ends(rows: InOut<Rows<u32>>) {
    if let Some((first, last)) = rows.pair_mut(0, rows.len() - 1) {
        first.swap_with_slice(last);
    }
}

#[test]
fn two_rows_can_be_held_at_once() -> Result<()> {
    let before = RowsBuf::from_iter([[1], [2]]);
    let mut rows = before.clone();
    swap_ends(&mut rows);
    assert!(rows == RowsBuf::from_iter([[2], [1]]) && rows != before);

    let mut graph = host();
    let x = graph.variable("x", [3, 2])?;
    let step = alone(&mut graph, SwapEnds { rows: x.rows() });
    let mut engine = Engine::compile(&graph, &step)?;
    engine.write(&x, &counting(6))?;
    engine.run()?;
    assert_eq!(engine.read(&x)?, [4, 5, 2, 3, 0, 1]);
    Ok(())
}
