//! Fills, casts, element-wise arithmetic, reductions and matmul.

use rayon::prelude::*;
use tilewright::prelude::*;

use crate::data::values;
use crate::harness::{Case, Digest, Runner, Setup};

const WIDTH: usize = 1024;

type Op<T> = fn(&mut Graph, &mut Program, &Tensor<f32>, &Tensor<f32>) -> Result<Tensor<T>>;

/// `op` and `peer` take a matrix and one row. `peer` is given each row of the matrix in turn, with
/// the `out_width` results for that row.
fn case<T: Digest>(
    name: &str,
    rows: usize,
    out_width: usize,
    op: Op<T>,
    peer: fn(&[f32], &[f32], &mut [T]),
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
            out.par_chunks_mut(out_width)
                .zip(x.par_chunks(WIDTH))
                .for_each(|(out, x)| peer(x, &row, out));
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

fn zip(x: &[f32], row: &[f32], out: &mut [f32], operator: impl Fn(f32, f32) -> f32) {
    out.iter_mut().zip(x).zip(row).for_each(|((out, x), y)| *out = operator(*x, *y));
}

pub fn cases() -> Vec<Case> {
    let at_size = |rows: usize| {
        [
            case("add a row", rows, WIDTH, ops::add, |x, row, out| zip(x, row, out, |x, y| x + y)),
            case("subtract a row", rows, WIDTH, ops::sub, |x, row, out| {
                zip(x, row, out, |x, y| x - y)
            }),
            case("multiply by a row", rows, WIDTH, ops::mul, |x, row, out| {
                zip(x, row, out, |x, y| x * y)
            }),
            case("divide by a row", rows, WIDTH, ops::div, |x, row, out| {
                zip(x, row, out, |x, y| x / y)
            }),
            case("remainder by a row", rows, WIDTH, ops::rem, |x, row, out| {
                zip(x, row, out, |x, y| x % y)
            }),
            case(
                "cast to f16",
                rows,
                WIDTH,
                |graph, program, x, _| ops::cast(graph, program, x),
                |x, _, out| {
                    out.iter_mut().zip(x).for_each(|(out, x)| *out = f16::from_f32(*x));
                },
            ),
            case(
                "sum of rows",
                rows,
                1,
                |graph, program, x, _| ops::sum(graph, program, x, 1),
                |x, _, out| out[0] = x.iter().sum(),
            ),
            case(
                "max of rows",
                rows,
                1,
                |graph, program, x, _| ops::max(graph, program, x, 1),
                |x, _, out| {
                    out[0] = x.iter().copied().fold(f32::MIN, f32::max);
                },
            ),
            fill(rows),
        ]
    };
    [64, 16384].into_iter().flat_map(at_size).chain([128, 1024].map(matmul)).collect()
}

fn fill(rows: usize) -> Case {
    let ours = move || {
        Runner::ours(|Setup { graph, program, .. }| {
            let x = graph.variable("x", [rows, WIDTH])?;
            ops::fill(graph, program, &x, 1.5).map(|()| x)
        })
    };
    let rayon = move || {
        Runner::peer(vec![0.0_f32; rows * WIDTH], |x| {
            x.par_chunks_mut(WIDTH).for_each(|row| row.fill(1.5))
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
        let row = move |a: &[f32], out: &mut [f32]| {
            out.fill(0.0);
            a.iter()
                .zip(b.chunks(side))
                .for_each(|(a, b)| out.iter_mut().zip(b).for_each(|(out, b)| *out += a * b));
        };
        Runner::peer(a.clone(), move |out| {
            out.par_chunks_mut(side).zip(a.par_chunks(side)).for_each(|(out, a)| row(a, out))
        })
        .uncompared()
    };
    Case::new(format!("matmul, {side} x {side}"), 12 * side * side)
        .with("ours", ours)
        .with("rayon", rayon)
}
