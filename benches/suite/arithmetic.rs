//! Fills, casts, element-wise arithmetic, reductions and matmul.

use half::slice::HalfFloatSliceExt;
use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2};
use rayon::prelude::*;
use tilewright::prelude::*;

use crate::data::values;
use crate::harness::{Case, Digest, Runner, Setup};
use crate::peer::by_rows;

const WIDTH: usize = 1024;

type Op<T> = fn(&mut Graph, &mut Program, &Tensor<f32>, &Tensor<f32>) -> Result<Tensor<T>>;

/// `op` and `peer` take a matrix and one row. `peer` is given each row of the matrix in turn, with
/// the `out_width` results for that row.
fn case<T: Digest>(
    name: &str,
    rows: usize,
    out_width: usize,
    op: Op<T>,
    peer: impl Fn(&[f32], &[f32], &mut [T]) + Send + Sync + 'static,
) -> Case {
    let ours = move || {
        Runner::ours(|setup| {
            let (x, row) = (
                setup.input([rows, WIDTH], values(rows * WIDTH))?,
                setup.input([WIDTH], values(WIDTH))?,
            );
            op(&mut setup.graph, &mut setup.program, &x, &row)
        })
    };
    let rayon = move || {
        let (x, row) = (values(rows * WIDTH), values(WIDTH));
        let runner = Runner::peer(vec![T::zeroed(); rows * out_width], move |out| {
            by_rows(
                out,
                out_width,
                #[inline(always)]
                |at, out| peer(&x[at * WIDTH..][..WIDTH], &row, out),
            );
        });
        // A reduction's order of operations is its own.
        if out_width == 1 { runner.uncompared() } else { runner }
    };
    let bytes = rows * (WIDTH * size_of::<f32>() + out_width * size_of::<T>());
    Case::new(format!("{name}, {rows} x {WIDTH}"), bytes)
        .with("ours", ours)
        .with("rayon", rayon)
        .with_copy()
}

fn by_a_row(
    name: &str,
    rows: usize,
    op: Op<f32>,
    operator: impl Fn(f32, f32) -> f32 + Send + Sync + 'static,
) -> Case {
    case(
        name,
        rows,
        WIDTH,
        op,
        #[inline(always)]
        move |x, row, out| {
            for ((out, x), y) in out.iter_mut().zip(x).zip(row) {
                *out = operator(*x, *y);
            }
        },
    )
}

/// The peer keeps many running results, since a plain fold of floats does not vectorise.
fn of_rows(
    name: &str,
    rows: usize,
    op: Op<f32>,
    fold: impl Fn(f32, f32) -> f32 + Send + Sync + 'static,
) -> Case {
    case(
        name,
        rows,
        1,
        op,
        #[inline(always)]
        move |x, _, out| {
            let chunks = x.as_chunks::<32>().0;
            let mut lanes = chunks[0];
            for chunk in &chunks[1..] {
                for (lane, value) in lanes.iter_mut().zip(chunk) {
                    *lane = fold(*lane, *value);
                }
            }
            out[0] = lanes.into_iter().reduce(&fold).unwrap();
        },
    )
}

pub fn cases() -> Vec<Case> {
    let cast: Op<f16> = |graph, program, x, _| ops::cast(graph, program, x);
    let sum: Op<f32> = |graph, program, x, _| ops::sum(graph, program, x, 1);
    let max: Op<f32> = |graph, program, x, _| ops::max(graph, program, x, 1);
    let at_size = |rows: usize| {
        [
            by_a_row("add a row", rows, ops::add, |x, y| x + y),
            by_a_row("subtract a row", rows, ops::sub, |x, y| x - y),
            by_a_row("multiply by a row", rows, ops::mul, |x, y| x * y),
            by_a_row("divide by a row", rows, ops::div, |x, y| x / y),
            by_a_row("remainder by a row", rows, ops::rem, |x, y| x % y),
            case("cast to f16", rows, WIDTH, cast, |x, _, out| out.convert_from_f32_slice(x)),
            of_rows("sum of rows", rows, sum, |x, y| x + y),
            of_rows("max of rows", rows, max, |x, y| if y > x { y } else { x }),
            fill(rows),
        ]
    };
    [64, 16384].into_iter().flat_map(at_size).chain([128, 1024].map(matmul)).collect()
}

fn fill(rows: usize) -> Case {
    let ours = move || {
        Runner::ours(|Setup { graph, program, .. }| {
            let x = graph.variable("x", [rows, WIDTH])?;
            ops::fill(graph, program, &x, 1.5_f32).map(|()| x)
        })
    };
    let rayon = move || {
        Runner::peer(vec![0.0_f32; rows * WIDTH], |x| {
            by_rows(
                x,
                WIDTH,
                #[inline(always)]
                |_, row| row.fill(1.5),
            )
        })
    };
    Case::new(format!("fill, {rows} x {WIDTH}"), 4 * rows * WIDTH)
        .with("ours", ours)
        .with("rayon", rayon)
        .with_copy()
}

fn matmul(side: usize) -> Case {
    let ours = move || {
        Runner::ours(|setup| {
            let (a, b) = (
                setup.input([side, side], values::<f32>(side * side))?,
                setup.input([side, side], values(side * side))?,
            );
            ops::matmul(&mut setup.graph, &mut setup.program, &a, &b)
        })
    };
    let rayon = move || {
        let (a, b) = (values::<f32>(side * side), values::<f32>(side * side));
        let band = side * side.div_ceil(rayon::current_num_threads());
        Runner::peer(a.clone(), move |out| {
            out.par_chunks_mut(band).zip(a.par_chunks(band)).for_each(|(out, a)| {
                let shape = (a.len() / side, side);
                let a = ArrayView2::from_shape(shape, a).unwrap();
                let b = ArrayView2::from_shape((side, side), &b).unwrap();
                general_mat_mul(
                    1.0,
                    &a,
                    &b,
                    0.0,
                    &mut ArrayViewMut2::from_shape(shape, out).unwrap(),
                );
            })
        })
        .uncompared()
    };
    Case::new(format!("matmul, {side} x {side}"), 12 * side * side)
        .with("ours", ours)
        .with("rayon", rayon)
}
