//! Vertices at a point: their forms and their mistakes. Random programs test what they compute.

use tilewright::prelude::*;
use tilewright::{Border, GridMut, GridRef, Near, Point, Side};

#[vertex(each, par)]
fn axpy(a: f32, x: Input<f32>, y: InOut<f32>) {
    *y += a * x;
}

#[vertex(each, par)]
fn cross(x: Input<Near<i32, 2>>, out: Output<i32>) {
    *out = x[[-1, 0]] + 10 * x[[1, 0]] + 100 * x[[0, -1]] + 1000 * x[[0, 1]];
}

#[vertex(each, instances(<i32>))]
fn add<T: Element + std::ops::Add<Output = T>>(a: Input<T>, b: Input<T>, out: Output<T>) {
    *out = *a + *b;
}

#[vertex(each)]
fn look(by: isize, #[field(reach = [0..=1])] x: Input<Near<i32, 1>>, out: Output<i32>) {
    *out = x[[by]];
}

#[vertex(each, par, reduce(total = sum, bins = sum, powers = sum))]
fn statistics(x: Input<f32>, total: Output<f32>, bins: InOut<[f32]>, powers: Output<[f32]>) {
    *total = *x;
    bins[*x as usize % 3] += x;
    powers.copy_from_slice(&[1.0, x * x]);
}

#[vertex(each)]
fn copies<const N: usize>(
    simd: impl Simd,
    table: Input<[f16]>,
    gains: State<[f32]>,
    at: Point<2>,
    x: Input<u8>,
    out: [Output<f32>; N],
) {
    for (out, gain) in out.into_iter().zip(gains) {
        *out = gain * table[usize::from(*x)].widen(simd) + (10 * at[0] + at[1]) as f32;
    }
}

#[vertex(each, par)]
fn refuse_negative(x: Input<i32>, out: Output<i32>) -> Result<(), &'static str> {
    if *x > 0 {
        *out = *x;
    }
    if *x < 0 { Err("negative") } else { Ok(()) }
}

#[vertex(split(out), halo(x = 2))]
fn middle(x: Input<[i32]>, out: Output<[i32]>) {
    out.copy_from_slice(&x[1..=out.len()]);
}

pub fn new() -> (Graph, Program) {
    (Graph::new(Target::host()), Program::default())
}

pub fn counting(graph: &mut Graph, shape: &[usize]) -> Tensor<i32> {
    graph.constant_from_fn("x", shape, |at| at as i32).unwrap()
}

#[track_caller]
pub fn refused<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("it should be refused");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
}

#[test]
fn a_test_can_call_the_function() -> Result<()> {
    let mut out = 0;
    cross(&Near::new(&[0, 1, 0, 3, 0, 4, 0, 2, 0], [-1..=1, -1..=1])?, &mut out);
    assert_eq!(out, 4321);
    refused(Near::new(&[1, 2], [-1..=1]), ErrorKind::Invalid, "has 3 elements, not 2");
    Ok(())
}

#[test]
fn a_result_shrinks_where_there_is_no_border_and_keeps_its_indices() -> Result<()> {
    let values = Sweep::default().run(|graph, program| {
        let x = counting(graph, &[3, 4]).grid().origin([10, -2]);
        let out = Cross::op(graph, program, x.edge(1, Side::High, Border::Symmetric, |x| -x))?;
        assert_eq!(out.indices(), [11..12, -1..2]);
        Ok(out.tensor().clone())
    })?;
    assert_eq!(values, [6491, 7602, 3 + 110 + 600 - 7000]);
    Ok(())
}

#[test]
fn tables_state_tokens_points_and_long_arrays_go_together() -> Result<()> {
    let values = Sweep::default().run(|graph, program| {
        let table = graph.constant("table", [2], &[1.0, 2.0].map(f16::from_f32))?;
        let x = graph.constant("x", [2, 2], &[0_u8, 1, 1, 0])?;
        let gains = (0..40).map(|gain| gain as f32).collect();
        let out = Copies::<40>::op(graph, program, &table, gains, &x)?;
        Tensor::concat(&[out[1].tensor().clone(), out[39].tensor().clone()], 0)
    })?;
    assert_eq!(values, [1.0, 3.0, 12.0, 12.0, 39.0, 79.0, 88.0, 50.0]);
    Ok(())
}

#[test]
fn sums_round_alike_for_any_view_and_through_par() -> Result<()> {
    for shape in [[0, 5], [1, 3001], [997, 3], [61, 131]] {
        let value = |at: usize| (at * 7919 % 1009) as f32 / 7.0;
        let sums = |is_transposed: bool| {
            Sweep::default().run(|graph, program| {
                let [rows, width] = shape;
                let x = match is_transposed {
                    true => graph
                        .constant_from_fn("x", [width, rows], move |at| {
                            value(at % rows * width + at / rows)
                        })?
                        .permute([1, 0])?,
                    false => graph.constant_from_fn("x", shape, value)?,
                };
                let (bins, powers) =
                    (graph.variable("bins", [3])?, graph.temporary("powers", [2])?);
                ops::fill(graph, program, &bins, 0.0)?;
                let total = Statistics::op(graph, program, &x, &bins, &powers)?;
                Tensor::concat(&[total.flatten(), bins, powers], 0)
            })
        };
        let (found, x) = (sums(false)?, Vec::from_iter((0..shape[0] * shape[1]).map(value)));
        assert_eq!(found, sums(true)?);
        let exact: f64 = x.iter().map(|&x| f64::from(x)).sum();
        for sum in [found[0], found[1] + found[2] + found[3]] {
            assert!((f64::from(sum) - exact).abs() <= 1e-5 * exact);
        }
        assert_eq!(found[4], x.len() as f32);
        if shape[0] == 1 {
            let (mut total, mut bins, mut powers) = (0.0, [0.0; 3], [0.0; 2]);
            par_statistics(&x, &mut total, &mut bins, &mut powers)?;
            assert_eq!([&[total][..], &bins, &powers].concat(), found);
        }
    }
    Ok(())
}

#[test]
fn par_takes_slices_and_broadcasts_one_element() -> Result<()> {
    let (x, mut y) = (Vec::from_iter((0..100_003).map(|at| at as f32)), vec![1.0; 100_003]);
    par_axpy(2.0, &x, &mut y)?;
    par_axpy(3.0, &[1.0], &mut y)?;
    assert!(y.iter().zip(&x).all(|(y, x)| *y == 2.0 * x + 4.0));
    refused(par_axpy(2.0, &x[1..], &mut y), ErrorKind::Invalid, "its slices differ in length");
    refused(
        par_refuse_negative(&[1, -1], &mut [0; 2]),
        ErrorKind::Run,
        "negative, at the point [1]",
    );
    Ok(())
}

#[test]
fn par_on_borrowed_grids_agrees_with_a_graph() -> Result<()> {
    for border in [Border::Clamp, Border::Wrap, Border::Mirror, Border::Symmetric] {
        let shape = [301, 211];
        let (mut graph, mut program) = new();
        let x = counting(&mut graph, &shape).grid().border(border);
        let expected = Cross::op(&mut graph, &mut program, x)?;
        graph.keep(expected.tensor())?;
        let mut engine = Engine::compile(&graph, &program)?;
        engine.run()?;

        let (values, mut out) = (Vec::from_iter(0..301 * 211), vec![0; 301 * 211]);
        let x = GridRef::new(&values, shape)?.border(border);
        par_cross(&x, &mut out)?;
        assert!(out == engine.read(expected.tensor())?);
        let mut part = [0; 2];
        par_cross(&x, GridMut::new(&mut part, [2, 1])?.origin([299, 0]))?;
        assert_eq!(part, [out[299 * 211], out[300 * 211]]);
        refused(par_cross(&x, &mut part), ErrorKind::Invalid, "`out` has 2 elements");
    }
    Ok(())
}

#[test]
fn par_takes_any_view_of_an_ndarray() -> Result<()> {
    let x =
        ndarray::Array2::from_shape_fn([90, 70], |(row, column)| (row * row + 3 * column) as i32);
    let view = x.slice(ndarray::s![..;-1, ..;2]).reversed_axes();
    let mut out = ndarray::Array2::zeros([88, 33]);
    par_cross(view, GridMut::from(out.view_mut().reversed_axes()).origin([1, 1]))?;
    for ((j, i), &out) in out.indexed_iter() {
        assert_eq!(
            out,
            view[[i, j + 1]]
                + 10 * view[[i + 2, j + 1]]
                + 100 * view[[i + 1, j]]
                + 1000 * view[[i + 1, j + 2]]
        );
    }
    Ok(())
}

#[test]
fn it_is_found_by_name_and_takes_irregular_views() -> Result<()> {
    let values = Sweep::default().run(|graph, program| {
        let (x, out) = (counting(graph, &[2, 3]), graph.temporary::<i32>("out", [2, 3])?);
        let set = graph.compute_set("add");
        let vertex = graph.add_vertex_by_name(set, 0, "Add<int>")?;
        graph.connect(vertex, "out", out.roll(1, 1)?)?;
        graph.connect(vertex, "a", x.roll(1, 1)?.grid())?;
        refused(
            graph.connect(vertex, "b", x.slice(1, 1..)?),
            ErrorKind::Invalid,
            "lacks the indices 2..3",
        );
        graph.connect(vertex, "b", x.slice(1, 2..)?)?;
        program.push(Program::execute(set));
        Ok(out)
    })?;
    assert_eq!(values, [2, 3, 4, 8, 9, 10]);
    Ok(())
}

#[test]
fn rows_that_overlap_and_a_vast_reach_are_no_obstacle() -> Result<()> {
    #[vertex(each)]
    fn far(x: Input<Near<i32, 2>>, out: Output<i32>) {
        *out = x[[-401, -400]] + x[[400, 401]];
    }
    let (mut graph, mut program) = new();
    let x = counting(&mut graph, &[3]);
    let frames = Tensor::concat(&[x.slice(0, 0..2)?, x.slice(0, 1..3)?], 0)?.reshape([2, 2])?;
    let out = Far::op(&mut graph, &mut program, frames.grid().border(Border::Wrap))?;
    let out = Add::op(&mut graph, &mut program, out, frames)?;
    graph.keep(out.tensor())?;
    let mut engine = Engine::compile(&graph, &program)?;
    engine.run()?;
    assert_eq!(engine.read(out.tensor())?, [2, 3, 3, 4]);
    Ok(())
}

#[test]
fn grids_that_do_not_suit_are_refused_with_the_cause() -> Result<()> {
    let (mut graph, mut program) = new();
    let (graph, program) = (&mut graph, &mut program);
    let (x, out) = (counting(graph, &[4, 5]), graph.variable::<i32>("out", [4, 5])?);
    let mut cross = |x, out| ops::spread(graph, program, "cross", Cross { x, out });
    let invalid = ErrorKind::Invalid;
    refused(
        cross(x.grid(), out.grid()),
        invalid,
        "field `x` lacks the indices -1..0 and 4..5 in dimension 0",
    );
    refused(
        cross(x.flatten().grid(), out.grid()),
        invalid,
        "is `Input<Near<i32, 2>>`, but its grid has rank 1",
    );
    refused(cross(x.grid(), out.flatten().grid()), invalid, "field `x` has rank 2");
    refused(cross(x.grid().origin([1]), out.grid()), invalid, "does not suit a grid of rank 2");
    refused(cross(x.grid().origin([isize::MAX, 0]), out.grid()), invalid, "too far from zero");
    refused(
        cross(x.grid().edge(2, Side::Low, Border::Wrap, |x| x), out.grid()),
        invalid,
        "no edge in dimension 2",
    );
    refused(x.grid().within([0..5, 0..5]), invalid, "is not within");
    refused(
        Cross::op(graph, program, x.slice(0, ..2)?),
        invalid,
        "no point is left in dimension 0",
    );
    refused(Add::op(graph, program, &x, x.slice(1, 1..)?), invalid, "do not broadcast to one");
    let row = Add::op(graph, program, x.slice(0, ..1)?, x.slice(0, ..1)?)?;
    refused(
        ops::spread(graph, program, "add", Add { a: x.grid(), b: row, out: out.grid() }),
        invalid,
        "lacks the indices 1..4 in dimension 0: it has 0..1, and the points 0..4 of `out` read 0..4\n  it came from the `op` of `Add<int>` at",
    );
    refused(
        ops::spread(graph, program, "middle", Middle { x, out: out.clone() }),
        invalid,
        "the halo of `x` is declared as 2",
    );

    let in_place = Cross { x: out.grid(), out: out.grid().within([1..3, 1..4])? };
    ops::spread(graph, program, "cross", in_place)?;
    refused(
        Engine::compile(graph, program),
        ErrorKind::Race,
        "a stencil cannot run in place: `out` at the point [1, 1]",
    );
    Ok(())
}

#[test]
fn a_failure_at_run_time_names_its_point() -> Result<()> {
    let run =
        |options: Options,
         build: &dyn Fn(&mut Graph, &mut Program) -> Result<tilewright::Grid<i32>>| {
            let (mut graph, mut program) = new();
            let out = build(&mut graph, &mut program)?;
            graph.keep(out.tensor())?;
            Engine::compile_with(&graph, &program, options)?.run()
        };
    for step in [1, 2] {
        let with = |value: i32| {
            move |graph: &mut Graph, program: &mut Program| {
                let x = graph.constant_from_fn(
                    "x",
                    [9, 40],
                    move |at| if at == 166 { value } else { 1 },
                )?;
                RefuseNegative::op(graph, program, x.step_by(1, step)?.grid().origin([-1, 100]))
            }
        };
        let point = format!("[3, {}]", 100 + 6 / step);
        refused(
            run(Options::default(), &with(-1)),
            ErrorKind::Run,
            &format!("negative, at the point {point}"),
        );
        let unwritten = format!("element {point} of field `out` is never written");
        refused(run(Options::default().check(true), &with(0)), ErrorKind::Check, &unwritten);
    }
    let beyond = |graph: &mut Graph, program: &mut Program| {
        let x = counting(graph, &[9]);
        Look::op(graph, program, 2, x)
    };
    refused(run(Options::default(), &beyond), ErrorKind::Run, "beyond");
    Ok(())
}

#[vertex(each, reduce(total = sum))]
fn outer_total(x: [Input<u8>; 2], total: Output<u8>) {
    *total = x[0] & x[1];
}

#[test]
fn more_points_than_a_word_can_count_are_refused() -> Result<()> {
    let (graph, program) = &mut new();
    let one = graph.variable::<u8>("one", [1, 1])?;
    let sides = [one.broadcast(0, 1 << 40)?, one.broadcast(1, 1 << 40)?];
    refused(OuterTotal::op(graph, program, sides), ErrorKind::Invalid, "too many to count");
    Ok(())
}

macro_rules! with_fragments {
    ($two:expr, $minus_one:expr) => {
        #[vertex(each, par)]
        fn scaled(#[field(reach = [-$two..=0])] x: Input<Near<i32, 1>>, out: Output<i32>) {
            *out = x[[-$two]] * $two + (x[[-1]] * $two) * $minus_one.pow(2);
        }
    };
}
with_fragments!(1 + 1, -1_i32);

#[test]
fn a_fragment_of_a_macro_keeps_its_precedence() -> Result<()> {
    let (x, mut out) = ([1, 10, 100], [0]);
    scaled(&Near::new(&x, [-2..=0])?, &mut out[0]);
    assert_eq!(out, [22]);
    out = [0];
    par_scaled(GridRef::new(&x, [3])?.origin([-2]), &mut out)?;
    assert_eq!(out, [22]);
    Ok(())
}
