//! Everyday views at any size, and every op that takes one.

use tilewright::ops::StashForm;
use tilewright::{Border, prelude::*};

/// A writable matrix of about `len` elements, and how it was made. Equal recipes give the same kind at any size.
pub fn everyday_view<T: Element>(
    graph: &mut Graph,
    mut recipe: u64,
    len: usize,
) -> Result<(Tensor<T>, String)> {
    let mut below = |end: u64| (recipe % end, recipe /= end).0 as usize;
    let width = [1, 3, 4, 100, len.isqrt(), len.isqrt() + 1, len / 3][below(7)];
    let shape = [len / width / 2 * 2, width];
    let (mut x, mut words) = (graph.variable("x", shape)?, format!("{shape:?}"));
    for _ in 0..1 + below(3) {
        let (kind, dim) = (below(7), below(2));
        let size = x.dim(dim)?;
        let name;
        (x, name) = match kind {
            0 => (x.permute([1, 0])?, "permute"),
            1 => (x.reshape([x.dim(1)?, x.dim(0)?])?, "reshape"),
            2 => (x.step_by(dim, 2)?, "step_by"),
            3 => (x.reverse(dim)?, "reverse"),
            4 => (x.slice(dim, usize::from(size > 1)..)?, "slice"),
            5 => (x.roll(dim, size as isize / 3)?, "roll"),
            _ => (Tensor::concat(&[x.clone(), graph.variable("more", x.shape())?], dim)?, "concat"),
        };
        words += &format!(".{name}({dim})");
        if !x.is_regular() {
            break;
        }
    }
    Ok((x, words))
}

/// It takes two views of the same kind.
type Op = fn(&mut Graph, &mut Program, &Tensor<f32>, &Tensor<f32>) -> Result<()>;

const POLICY: OutOfRange = OutOfRange::Error;

fn index(graph: &mut Graph, shape: &[usize]) -> Result<Tensor<i32>> {
    graph.variable("index", shape)
}

macro_rules! ops {
    (|$g:ident, $p:ident, $x:ident, $y:ident| $($name:literal: $({ $($setup:tt)* })? $op:ident($($argument:expr),*);)*) => {
        &[$(($name, |$g, $p, $x, $y| {
            let _ = $y;
            $($($setup)*)?
            ops::$op($g, $p, $($argument),*).map(drop)
        })),*]
    };
}

pub const OPS: &[(&str, Op)] = ops! { |graph, program, x, y|
    "add": add(x, y);
    "add_in_place": add_in_place(x, y);
    "sub of a row": { let row = graph.variable("row", [x.dim(1)?])?; } sub(x, &row);
    "div_in_place by a column": { let column = graph.variable("column", [x.dim(0)?, 1])?; } div_in_place(x, &column);
    "mul with a broadcast": { let two = graph.variable("two", [2, 1, 1])?; } mul(x, &two);
    "map": map((x, y), |(x, y)| x.max(y));
    "cast": { let halves = ops::cast::<f16>(graph, program, x)?; } sum(&halves, 0);
    "fill": fill(x, 1.0);
    "sum of rows": sum(x, 1);
    "sum of columns": sum(x, 0);
    "max of all": max(&x.flatten(), 0);
    "scan of rows": scan(x, 1);
    "scan of columns": scan(x, 0);
    "argsort": argsort(&x.reinterpret::<i32>()?);
    "matmul": { let b = graph.variable("b", [x.dim(1)?, 2])?; } matmul(x, &b);
    "matmul on the right": { let a = graph.variable("a", [2, x.dim(0)?])?; } matmul(&a, x);
    "gather of rows": { let at = index(graph, &[10])?; } gather(x, &at, 0, POLICY);
    "gather of columns": { let at = index(graph, &[2])?; } gather(x, &at, 1, POLICY);
    "gather by the view": { let table = graph.variable::<f32>("table", [100])?; } gather(&table, &x.reinterpret::<i32>()?, 0, POLICY);
    "gather_slices": { let at = index(graph, &[10, 2])?; } gather_slices(x, &at, &[1, 1], POLICY);
    "gather_last_dim": gather_last_dim(x, &y.reinterpret::<i32>()?, POLICY);
    "gather_last_dim_grad": gather_last_dim_grad(x, &y.reinterpret::<i32>()?, 3, POLICY);
    "update_add": { let (at, updates) = (index(graph, &[3])?, graph.variable("updates", [3, x.dim(1)?])?); } update_add(x, &at, &updates, POLICY);
    "update_add of the view": { let (at, base) = (index(graph, &[x.dim(0)?])?, graph.variable("base", [9, x.dim(1)?])?); } update_add(&base, &at, x, POLICY);
    "dynamic_slice": { let at = index(graph, &[1])?; } dynamic_slice(x, &at, &[0], &[1], POLICY);
    "dynamic_update": { let (at, row) = (index(graph, &[1])?, graph.variable("row", [1, x.dim(1)?])?); } dynamic_update(x, &row, &at, &[0], POLICY);
    "sequence_slice": { let at = index(graph, &[4])?; } sequence_slice(x, y, &at, &at, &at, true);
    "stash": { let (ring, counter) = (graph.variable("ring", [2, x.dim(0)?, x.dim(1)?])?, graph.variable("counter", [])?); } stash(&ring, &counter, x, StashForm::Dynamic);
    "restore": { let counter = graph.variable("counter", [])?; } restore(x, &counter, StashForm::Dynamic);
    "sum of a padded view": { let x = &if x.is_regular() { x.pad(0, 1, 1, Border::Clamp)? } else { x.clone() }; } sum(x, 1);
};
