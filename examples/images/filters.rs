//! Three image filters, as their formulas. Nothing here says how to schedule them.

use tilewright::prelude::*;
use tilewright::{Border, Grid, Near};

/// Half of a Gaussian with a sigma of 1.5, from the centre out.
const GAUSSIAN: [f32; 4] = [0.270_682, 0.216_745, 0.111_281, 0.036_633];

#[derive(Clone, Copy, Debug)]
pub enum Filter {
    Blur,
    Unsharp,
    Harris,
}

#[inline(always)]
fn sum_of_three(term: impl Fn(isize) -> f32) -> f32 {
    term(-1) + term(0) + term(1)
}

#[vertex(each)]
fn blur(#[field(reach = [-1..=1, -1..=1])] x: Input<Near<f32, 2>>, out: Output<f32>) {
    let across = |row| sum_of_three(|column| x[[row, column]]) * (1.0 / 3.0);
    *out = sum_of_three(across) * (1.0 / 3.0);
}

#[inline(always)]
fn gaussian(at: impl Fn(isize) -> f32) -> f32 {
    let [centre, near, middle, far] = GAUSSIAN;
    centre * at(0) + near * (at(-1) + at(1)) + middle * (at(-2) + at(2)) + far * (at(-3) + at(3))
}

#[vertex(each)]
fn blur_down(#[field(reach = [-3..=3, 0..=0])] x: Input<Near<f32, 2>>, out: Output<f32>) {
    *out = gaussian(|row| x[[row, 0]]);
}

#[vertex(each)]
fn sharpen(#[field(reach = [-3..=3])] down: Input<Near<f32, 1>>, x: Input<f32>, out: Output<f32>) {
    *out = 2.0 * x - gaussian(|column| down[[column]]);
}

/// Sobel's slopes across and down, at an offset from the point.
#[inline(always)]
fn slopes(x: &Near<f32, 2>, [y, at]: [isize; 2]) -> [f32; 2] {
    let across = x[[y - 1, at + 1]] - x[[y - 1, at - 1]]
        + 2.0 * (x[[y, at + 1]] - x[[y, at - 1]])
        + (x[[y + 1, at + 1]] - x[[y + 1, at - 1]]);
    let down = x[[y + 1, at - 1]] - x[[y - 1, at - 1]]
        + 2.0 * (x[[y + 1, at]] - x[[y - 1, at]])
        + (x[[y + 1, at + 1]] - x[[y - 1, at + 1]]);
    [across * (1.0 / 12.0), down * (1.0 / 12.0)]
}

/// The products of the slopes, summed over three rows.
#[vertex(each)]
fn moments(#[field(reach = [-2..=2, -1..=1])] x: Input<Near<f32, 2>>, out: [Output<f32>; 3]) {
    let moment = |a: usize, b: usize| sum_of_three(|y| slopes(x, [y, 0])[a] * slopes(x, [y, 0])[b]);
    (*out[0], *out[1], *out[2]) = (moment(0, 0), moment(1, 1), moment(0, 1));
}

#[vertex(each)]
fn cornerness(#[field(reach = [-1..=1])] moments: [Input<Near<f32, 1>>; 3], out: Output<f32>) {
    let total = |which: usize| sum_of_three(|column| moments[which][[column]]);
    let (xx, yy, xy) = (total(0), total(1), total(2));
    *out = xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy);
}

impl Filter {
    /// With no `border`, the result lacks the pixels that would need one.
    pub fn apply(
        self,
        graph: &mut Graph,
        program: &mut Program,
        image: &Tensor<f32>,
        border: Option<Border>,
    ) -> Result<Tensor<f32>> {
        let bordered =
            |grid: Grid<f32>| border.into_iter().fold(grid, |grid, border| grid.border(border));
        let x = bordered(image.grid());
        let out = match self {
            Self::Blur => Blur::op(graph, program, &x)?,
            Self::Unsharp => {
                let down = BlurDown::op(graph, program, &x)?;
                Sharpen::op(graph, program, bordered(down), &x)?
            }
            Self::Harris => {
                // The border is the image's, so the moments go one column beyond it.
                let (height, width) = (image.dim(0)?, image.dim(1)?);
                let (shape, origin) = match border {
                    Some(_) => ([height, width + 2], [0, -1]),
                    None => ([height - 4, width - 2], [2, 1]),
                };
                let mut moment =
                    |name| graph.temporary(name, shape).map(|it| it.grid().origin(origin));
                let out = [moment("xx")?, moment("yy")?, moment("xy")?];
                ops::spread(graph, program, "moments", Moments { x, out: out.clone() })?;
                Cornerness::op(graph, program, out)?
            }
        };
        Ok(out.tensor().clone())
    }
}
