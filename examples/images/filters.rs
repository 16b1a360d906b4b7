//! Three image filters, with each stage a vertex of its own. Nothing here says how to schedule them.

use tilewright::Border;
use tilewright::prelude::*;

/// Half of a Gaussian with a sigma of 1.5, from the centre out.
const GAUSSIAN: [f32; 4] = [0.270_682, 0.216_745, 0.111_281, 0.036_633];

#[derive(Clone, Copy, Debug)]
pub enum Filter {
    Blur,
    Unsharp,
    Harris,
}

/// Defines a stage that makes each pixel from some that lie so many rows and columns further on.
macro_rules! stage {
    ($name:ident, |$($pixel:ident @ $down:literal $across:literal),*| $value:expr) => {
        #[vertex(split(out), halo(x))]
        fn $name(x: Input<Rows<f32>>, out: Output<Rows<f32>>) {
            for (y, out) in out.iter_mut().enumerate() {
                // Slices of one length need no checks in the loop.
                $(let $pixel = &x[y + $down][$across..][..out.len()];)*
                for column in 0..out.len() {
                    $(let $pixel = $pixel[column];)*
                    out[column] = $value;
                }
            }
        }
    };
}

#[inline(always)]
fn gaussian([a, b, c, d, e, f, g]: [f32; 7]) -> f32 {
    GAUSSIAN[0] * d + GAUSSIAN[1] * (c + e) + GAUSSIAN[2] * (b + f) + GAUSSIAN[3] * (a + g)
}

#[inline(always)]
fn slope(a: f32, b: f32, c: f32) -> f32 {
    (a + 2.0 * b + c) * (1.0 / 12.0)
}

stage!(mean_across, |a @ 0 0, b @ 0 1, c @ 0 2| (a + b + c) * (1.0 / 3.0));
stage!(mean_down, |a @ 0 0, b @ 1 0, c @ 2 0| (a + b + c) * (1.0 / 3.0));
stage!(gaussian_across, |a @ 0 0, b @ 0 1, c @ 0 2, d @ 0 3, e @ 0 4, f @ 0 5, g @ 0 6| {
    gaussian([a, b, c, d, e, f, g])
});
stage!(gaussian_down, |a @ 0 0, b @ 1 0, c @ 2 0, d @ 3 0, e @ 4 0, f @ 5 0, g @ 6 0| {
    gaussian([a, b, c, d, e, f, g])
});
stage!(slope_across, |a @ 0 0, b @ 0 2, c @ 1 0, d @ 1 2, e @ 2 0, f @ 2 2| {
    slope(b - a, d - c, f - e)
});
stage!(slope_down, |a @ 0 0, b @ 2 0, c @ 0 1, d @ 2 1, e @ 0 2, f @ 2 2| {
    slope(b - a, d - c, f - e)
});
stage!(box_sum, |a @ 0 0, b @ 1 0, c @ 2 0, d @ 0 1, e @ 1 1, f @ 2 1, g @ 0 2, h @ 1 2, i @ 2 2| {
    (a + b + c) + (d + e + f) + (g + h + i)
});

#[vertex(split(x, blurred, out))]
fn sharpen(x: Input<Rows<f32>>, blurred: Input<Rows<f32>>, out: Output<Rows<f32>>) {
    for ((x, blurred), out) in x.iter().zip(blurred).zip(out) {
        out.iter_mut().zip(x).zip(blurred).for_each(|((out, x), blurred)| *out = 2.0 * x - blurred);
    }
}

#[vertex(split(a, b, out))]
fn product(a: Input<[f32]>, b: Input<[f32]>, out: Output<[f32]>) {
    out.iter_mut().zip(a).zip(b).for_each(|((out, a), b)| *out = a * b);
}

#[vertex(split(xx, yy, xy, out))]
fn cornerness(xx: Input<[f32]>, yy: Input<[f32]>, xy: Input<[f32]>, out: Output<[f32]>) {
    for (((out, xx), yy), xy) in out.iter_mut().zip(xx).zip(yy).zip(xy) {
        *out = xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy);
    }
}

struct Stages<'a>(&'a mut Graph, &'a mut Program);

impl Stages<'_> {
    /// Appends a stage whose result is smaller than `like` by so many rows and columns.
    fn add<V: tilewright::SplitVertex>(
        &mut self,
        name: &str,
        like: &Tensor<f32>,
        [rows, columns]: [usize; 2],
        vertex: impl FnOnce(Tensor<f32>) -> V,
    ) -> Result<Tensor<f32>> {
        let out = self.0.temporary(name, [like.dim(0)? - rows, like.dim(1)? - columns])?;
        ops::spread(self.0, self.1, name, vertex(out.clone()))?;
        Ok(out)
    }
}

impl Filter {
    /// How far it looks from each pixel.
    pub fn reach(self) -> usize {
        match self {
            Self::Blur => 1,
            Self::Unsharp => 3,
            Self::Harris => 2,
        }
    }

    /// With no `border`, the result lacks the pixels that would need one.
    pub fn apply(
        self,
        graph: &mut Graph,
        program: &mut Program,
        image: &Tensor<f32>,
        border: Option<Border>,
    ) -> Result<Tensor<f32>> {
        let (stages, reach) = (&mut Stages(graph, program), self.reach());
        let padded = match border {
            Some(border) => image.pad(0, reach, reach, border)?.pad(1, reach, reach, border)?,
            None => image.clone(),
        };
        let x = padded.rows();
        match self {
            Self::Blur => {
                let across = stages
                    .add("across", &padded, [0, 2], |out| MeanAcross { x, out: out.rows() })?;
                stages.add("blur", &across, [2, 0], |out| MeanDown {
                    x: across.rows(),
                    out: out.rows(),
                })
            }
            Self::Unsharp => {
                let down = stages
                    .add("down", &padded, [6, 0], |out| GaussianDown { x, out: out.rows() })?;
                let blurred = stages.add("blurred", &down, [0, 6], |out| GaussianAcross {
                    x: down.rows(),
                    out: out.rows(),
                })?;
                let x = padded
                    .slice(0, 3..3 + blurred.dim(0)?)?
                    .slice(1, 3..3 + blurred.dim(1)?)?
                    .rows();
                stages.add("sharpened", &blurred, [0, 0], |out| Sharpen {
                    x,
                    blurred: blurred.rows(),
                    out: out.rows(),
                })
            }
            Self::Harris => {
                let dx = stages.add("dx", &padded, [2, 2], |out| SlopeAcross {
                    x: x.clone(),
                    out: out.rows(),
                })?;
                let dy =
                    stages.add("dy", &padded, [2, 2], |out| SlopeDown { x, out: out.rows() })?;
                let mut summed = |a: &Tensor<f32>, b: &Tensor<f32>| {
                    let both = stages.add("product", a, [0, 0], |out| Product {
                        a: a.clone(),
                        b: b.clone(),
                        out,
                    })?;
                    stages
                        .add("sum", &both, [2, 2], |out| BoxSum { x: both.rows(), out: out.rows() })
                };
                let (xx, yy, xy) = (summed(&dx, &dx)?, summed(&dy, &dy)?, summed(&dx, &dy)?);
                stages.add("corners", &xx.clone(), [0, 0], |out| Cornerness { xx, yy, xy, out })
            }
        }
    }
}
