//! Conjugate gradient on a sparse matrix. The bits of the result are the same on any threads.

use tilewright::math;
use tilewright::prelude::*;

use super::matrix::{Csr, row_times};

#[vertex(split(columns, values, own, q), reduce(pq = sum))]
fn multiply(
    columns: Input<Rows<u32>>,
    values: Input<Rows<f64>>,
    p: Input<[f64]>,
    own: Input<[f64]>,
    q: Output<[f64]>,
    pq: Output<f64>,
) {
    for (q, (columns, values)) in q.iter_mut().zip(columns.iter().zip(values)) {
        *q = row_times(columns, values, p);
    }
    *pq = math::dot(own, q);
}

#[vertex(split(q, r), reduce(next = sum))]
fn descend(rr: Input<f64>, pq: Input<f64>, q: Input<[f64]>, r: InOut<[f64]>, next: Output<f64>) {
    r.iter_mut().zip(q).for_each(|(r, q)| *r -= rr / pq * q);
    *next = math::dot(r, r);
}

#[vertex(split(r, p, x))]
fn turn(dots: Input<[f64]>, r: Input<[f64]>, p: InOut<[f64]>, x: InOut<[f64]>) {
    let (alpha, beta) = (dots[0] / dots[1], dots[2] / dots[0]);
    p.iter_mut().zip(x).zip(r).for_each(|((p, x), r)| (*x, *p) = (*x + alpha * *p, r + beta * *p));
}

/// Returns `x` after some steps towards `a x = b`.
pub fn solve(
    graph: &mut Graph,
    program: &mut Program,
    a: &Csr,
    b: &Tensor<f64>,
    steps: usize,
) -> Result<Tensor<f64>> {
    let columns =
        graph.constant("columns", [a.columns.len()], &a.columns)?.ragged_rows(&a.offsets)?;
    let values = graph.constant("values", [a.values.len()], &a.values)?.ragged_rows(&a.offsets)?;
    let [x, r, p, q] = ["x", "r", "p", "q"].map(|name| graph.temporary_like(name, b));
    let (x, r, p, q, dots) = (x?, r?, p?, q?, graph.temporary("dots", [3])?);
    let (rr, pq, next, body) =
        (dots.index(0)?, dots.index(1)?, dots.index(2)?, &mut Program::default());
    let squares = ops::mul(graph, program, b, b)?;
    let start = ops::sum(graph, program, &squares, 0)?;
    ops::fill(graph, program, &x, 0.0)?;
    program.extend([Program::copy(b, &r)?, Program::copy(b, &p)?, Program::copy(&start, &rr)?]);
    ops::spread(
        graph,
        body,
        "multiply",
        Multiply { columns, values, p: p.clone(), own: p.clone(), q: q.clone(), pq: pq.clone() },
    )?;
    ops::spread(
        graph,
        body,
        "descend",
        Descend { rr: rr.clone(), pq, q, r: r.clone(), next: next.clone() },
    )?;
    ops::spread(graph, body, "turn", Turn { dots, r, p, x: x.clone() })?;
    body.push(Program::copy(&next, &rr)?);
    program.push(Program::repeat(steps, std::mem::take(body)));
    Ok(x)
}
