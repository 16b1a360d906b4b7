//! From a sensor's 10-bit Bayer mosaic to 8-bit colour: a demosaic, a colour matrix and a tone curve.

use tilewright::prelude::*;
use tilewright::{Border, Near, math};

/// From the sensor's colours to the screen's, in 256ths.
pub const MATRIX: [[i32; 3]; 3] = [[400, -110, -34], [-60, 370, -54], [-8, -130, 394]];

/// A gamma of 2.2.
pub fn tone(level: usize) -> u8 {
    math::cast(math::round(255.0 * math::powf(level as f64 / 1023.0, 1.0 / 2.2)))
}

/// Four times a pixel's red, green and blue. A block of the mosaic is red and green, over green and blue.
#[inline(always)]
fn colours(raw: &Near<u16, 2>, [y, x]: [isize; 2]) -> [i32; 3] {
    let own = 4 * i32::from(raw[[y, x]]);
    let across = i32::from(raw[[y, x - 1]]) + i32::from(raw[[y, x + 1]]);
    let down = i32::from(raw[[y - 1, x]]) + i32::from(raw[[y + 1, x]]);
    let above = i32::from(raw[[y - 1, x - 1]]) + i32::from(raw[[y - 1, x + 1]]);
    let below = i32::from(raw[[y + 1, x - 1]]) + i32::from(raw[[y + 1, x + 1]]);
    match [y, x] {
        [0, 0] => [own, across + down, above + below],
        [0, _] => [2 * across, own, 2 * down],
        [_, 0] => [2 * down, own, 2 * across],
        _ => [above + below, across + down, own],
    }
}

#[vertex(each)]
fn develop(
    #[field(step = [2, 2], reach = [-1..=2, -1..=2])] raw: Input<Near<u16, 2>>,
    #[field(step = [2, 2])] out: Output<Near<[u16; 3], 2>>,
) {
    let pixel = |at| {
        let [red, green, blue] = colours(raw, at);
        let channel = |[a, b, c]: [i32; 3]| ((a * red + b * green + c * blue) >> 10).max(0) as u16;
        [channel(MATRIX[0]), channel(MATRIX[1]), channel(MATRIX[2])]
    };
    (out[[0, 0]], out[[0, 1]]) = (pixel([0, 0]), pixel([0, 1]));
    (out[[1, 0]], out[[1, 1]]) = (pixel([1, 0]), pixel([1, 1]));
}

/// `math::lookup` would do this at a point, but a whole slice can keep the curve in registers.
#[vertex(split(linear, out))]
fn brighten(
    simd: impl Simd,
    curve: Input<[u8]>,
    linear: Input<[[u16; 3]]>,
    out: Output<[[u8; 3]]>,
) {
    simd::lookup(simd, curve, linear.as_flattened(), out.as_flattened_mut());
}

pub fn picture(
    graph: &mut Graph,
    program: &mut Program,
    raw: &Tensor<u16>,
) -> Result<Tensor<[u8; 3]>> {
    let curve = graph.constant_from_fn("tone curve", [1024], tone)?;
    // A mirror keeps each colour in its place.
    let linear = Develop::op(graph, program, raw.grid().border(Border::Mirror))?.tensor().clone();
    let out = graph.temporary("picture", raw.shape())?;
    ops::spread(graph, program, "brighten", Brighten { curve, linear, out: out.clone() })?;
    Ok(out)
}
