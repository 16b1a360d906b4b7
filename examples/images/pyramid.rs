//! Brings out fine detail at every scale, through a Laplacian pyramid.

use tilewright::prelude::*;
use tilewright::{Border, Grid, Near};

pub const LEVELS: usize = 6;

#[vertex(each)]
fn shrink(
    #[field(step = [2, 2], reach = [-1..=2, -1..=2])] x: Input<Near<f32, 2>>,
    out: Output<f32>,
) {
    let down = |at| x[[-1, at]] + 3.0 * (x[[0, at]] + x[[1, at]]) + x[[2, at]];
    *out = (down(-1) + 3.0 * (down(0) + down(1)) + down(2)) * (1.0 / 64.0);
}

/// One of the four finer pixels of a coarse one, which lies towards these neighbours.
#[inline(always)]
fn enlarged(coarse: &Near<f32, 2>, [y, x]: [isize; 2]) -> f32 {
    let own = 0.75 * coarse[[0, 0]] + 0.25 * coarse[[y, 0]];
    let beside = 0.75 * coarse[[0, x]] + 0.25 * coarse[[y, x]];
    0.75 * own + 0.25 * beside
}

/// Small differences grow, and edges stay as they are.
#[inline(always)]
pub fn boosted(detail: f32) -> f32 {
    detail + detail / (0.75 + 400.0 * detail * detail)
}

/// A level of the result, from the one above it and what `coarse` lacks of `fine`.
#[vertex(each)]
fn rebuild(
    #[field(reach = [-1..=1, -1..=1])] above: Input<Near<f32, 2>>,
    #[field(reach = [-1..=1, -1..=1])] coarse: Input<Near<f32, 2>>,
    #[field(step = [2, 2], reach = [0..=1, 0..=1])] fine: Input<Near<f32, 2>>,
    #[field(step = [2, 2])] out: Output<Near<f32, 2>>,
) {
    for y in 0..2 {
        for x in 0..2 {
            let towards = [2 * y - 1, 2 * x - 1];
            out[[y, x]] =
                enlarged(above, towards) + boosted(fine[[y, x]] - enlarged(coarse, towards));
        }
    }
}

pub fn enhance(
    graph: &mut Graph,
    program: &mut Program,
    image: &Tensor<f32>,
) -> Result<Tensor<f32>> {
    let clamped = |grid: &Grid<f32>| grid.clone().border(Border::Clamp);
    let mut levels = vec![image.grid()];
    for level in 0..LEVELS {
        levels.push(Shrink::op(graph, program, clamped(&levels[level]))?);
    }
    let mut result = levels[LEVELS].clone();
    for level in (0..LEVELS).rev() {
        result = Rebuild::op(
            graph,
            program,
            clamped(&result),
            clamped(&levels[level + 1]),
            &levels[level],
        )?;
    }
    Ok(result.tensor().clone())
}
