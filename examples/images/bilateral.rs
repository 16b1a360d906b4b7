//! Smooths an image but not its edges, through a bilateral grid: pixels are sorted into coarse cells by place and
//! by brightness, the cells are blurred, and each pixel reads its own brightness back.

use tilewright::prelude::*;
use tilewright::simd::fearless_simd::f32x4;
use tilewright::{Border, Near, math};

/// The steps of brightness from black to white.
pub const STEPS: f32 = 10.0;
/// Two empty bins lie beyond each end, for the blur.
const BINS: usize = 16;

/// For each bin, the sum of its pixels and their number.
type Cell = [f32; 2 * BINS];

#[inline(always)]
fn brightness(pixel: f32) -> f32 {
    2.0 + STEPS * pixel.clamp(0.0, 1.0)
}

#[inline(always)]
fn binomial([a, b, c, d, e]: [f32; 5]) -> f32 {
    a + e + 4.0 * (b + d) + 6.0 * c
}

#[inline(always)]
fn between(low: f32, high: f32, share: f32) -> f32 {
    low + share * (high - low)
}

/// It blurs the bins too.
#[vertex(each)]
fn splat(
    #[field(step = [8, 8], reach = [-4..=3, -4..=3])] x: Input<Near<f32, 2>>,
    out: Output<Cell>,
) {
    // Neighbours mostly share a bin, and would wait for one another in a single cell.
    let mut parts = [[0.0; 2 * BINS]; 4];
    for row in -4..4 {
        let pixels: [f32; 8] = std::array::from_fn(|at| x[[row, at as isize - 4]].clamp(0.0, 1.0));
        for (at, pixel) in pixels.into_iter().enumerate() {
            let bin = usize::from(math::cast::<u8>(brightness(pixel) + 0.5)) % BINS;
            parts[at % 4][2 * bin] += pixel;
            parts[at % 4][2 * bin + 1] += 1.0;
        }
    }
    let cell: Cell =
        std::array::from_fn(|at| parts[0][at] + parts[1][at] + parts[2][at] + parts[3][at]);
    *out = [0.0; 2 * BINS];
    for at in 4..2 * BINS - 4 {
        out[at] = binomial([cell[at - 4], cell[at - 2], cell[at], cell[at + 2], cell[at + 4]]);
    }
}

#[vertex(each)]
fn blur_across(x: Input<Near<Cell, 1>>, out: Output<Cell>) {
    for at in 0..2 * BINS {
        out[at] = binomial([x[[-2]][at], x[[-1]][at], x[[0]][at], x[[1]][at], x[[2]][at]]);
    }
}

#[vertex(each)]
fn blur_down(x: Input<Near<Cell, 2>>, out: Output<Cell>) {
    for at in 0..2 * BINS {
        out[at] =
            binomial([x[[-2, 0]][at], x[[-1, 0]][at], x[[0, 0]][at], x[[1, 0]][at], x[[2, 0]][at]]);
    }
}

#[vertex(each)]
fn read_back(
    simd: impl Simd,
    #[field(reach = [0..=1, 0..=1])] cells: Input<Near<Cell, 2>>,
    #[field(step = [8, 8], reach = [0..=7, 0..=7])] x: Input<Near<f32, 2>>,
    #[field(step = [8, 8])] out: Output<Near<f32, 2>>,
) {
    let (mut bins, mut shares) = ([[0; 8]; 8], [[0.0; 8]; 8]);
    for row in 0..8 {
        for column in 0..8 {
            let level = brightness(x[[row as isize, column as isize]]);
            bins[row][column] = math::cast::<u8>(level);
            shares[row][column] = level - f32::from(bins[row][column]);
        }
    }
    for row in 0..8 {
        let [mut left, mut right] = [[0.0; 2 * BINS]; 2];
        for at in 0..2 * BINS {
            left[at] = between(cells[[0, 0]][at], cells[[1, 0]][at], row as f32 / 8.0);
            right[at] = between(cells[[0, 1]][at], cells[[1, 1]][at], row as f32 / 8.0);
        }
        // A pixel's bin and the next are one small vector.
        let mut found = [[0.0; 4]; 8];
        for (column, found) in found.iter_mut().enumerate() {
            let first = 2 * usize::from(bins[row][column]).min(BINS - 2);
            let (left, right) = (
                f32x4::from_slice(simd, &left[first..][..4]),
                f32x4::from_slice(simd, &right[first..][..4]),
            );
            *found = (left + (right - left) * (column as f32 / 8.0)).into();
        }
        for (column, [sum, count, next_sum, next_count]) in found.into_iter().enumerate() {
            let share = shares[row][column];
            out[[row as isize, column as isize]] =
                between(sum, next_sum, share) / between(count, next_count, share);
        }
    }
}

pub fn smooth(
    graph: &mut Graph,
    program: &mut Program,
    image: &Tensor<f32>,
) -> Result<Tensor<f32>> {
    let cells = Splat::op(graph, program, image.grid().border(Border::Clamp))?;
    let cells = BlurAcross::op(graph, program, cells.border(Border::Clamp))?;
    let cells = BlurDown::op(graph, program, cells.border(Border::Clamp))?;
    Ok(ReadBack::op(graph, program, cells.border(Border::Clamp), image)?.tensor().clone())
}
