//! Each filter against plain loops, at odd sizes.

use ndarray::{Array2, Axis};
use tilewright::Border;
use tilewright::prelude::*;

use crate::filters::Filter;
use crate::{bilateral, camera, mosaic, obey, pyramid, recursive, test_card};

const SHAPES: [[usize; 2]; 3] = [[2, 3], [37, 151], [131, 67]];

fn grey([height, width]: [usize; 2]) -> Array2<f32> {
    let card = test_card(width as u32, height as u32);
    Array2::from_shape_fn([height, width], |(y, x)| card[(x as u32, y as u32)][1])
}

fn clamped(image: &Array2<f32>, y: isize, x: isize) -> f32 {
    image[[
        y.clamp(0, image.nrows() as isize - 1) as usize,
        x.clamp(0, image.ncols() as isize - 1) as usize,
    ]]
}

/// At every level and on several threads.
fn swept<T: Element, R: Element + std::fmt::Debug>(
    shape: [usize; 2],
    image: &[T],
    filter: impl Fn(&mut Graph, &mut Program, &Tensor<T>) -> Result<Tensor<R>> + Sync,
) -> Result<Vec<R>> {
    Sweep::default().run(|graph, program| {
        let image = graph.constant("image", shape, image)?;
        filter(graph, program, &image)
    })
}

fn agrees_with(
    filter: impl Fn(&mut Graph, &mut Program, &Tensor<f32>) -> Result<Tensor<f32>> + Sync,
    plain: impl Fn(&Array2<f32>) -> Array2<f32>,
) -> Result<()> {
    for shape in SHAPES {
        let image = grey(shape);
        let found = swept(shape, &Vec::from_iter(image.iter().copied()), &filter)?;
        assert_eq!(found.len(), image.len());
        for ((at, expected), found) in plain(&image).indexed_iter().zip(found) {
            assert!(
                (found - expected).abs() < 2e-5,
                "{found} for {expected} at {at:?} of {shape:?}"
            );
        }
    }
    Ok(())
}

/// The sum of `term(y, x)` within some reach of zero.
fn around(reach: isize, term: impl Fn(isize, isize) -> f32) -> f32 {
    (-reach..=reach)
        .flat_map(|y| (-reach..=reach).map(move |x| (y, x)))
        .map(|(y, x)| term(y, x))
        .sum()
}

fn plain_filter(filter: Filter, image: &Array2<f32>) -> Array2<f32> {
    Array2::from_shape_fn(image.dim(), |(row, column)| {
        let pixel = |y, x| clamped(image, row as isize + y, column as isize + x);
        let dx = |y, x| around(1, |v, u| (u * (2 - v.abs())) as f32 * pixel(y + v, x + u)) / 12.0;
        let dy = |y, x| around(1, |v, u| (v * (2 - u.abs())) as f32 * pixel(y + v, x + u)) / 12.0;
        let gaussian = |y: isize, x: isize| (-(y * y + x * x) as f32 / 4.5).exp();
        match filter {
            Filter::Blur => around(1, pixel) / 9.0,
            Filter::Unsharp => {
                2.0 * pixel(0, 0)
                    - around(3, |y, x| gaussian(y, x) * pixel(y, x)) / around(3, gaussian)
            }
            Filter::Harris => {
                let (xx, yy) =
                    (around(1, |y, x| dx(y, x).powi(2)), around(1, |y, x| dy(y, x).powi(2)));
                xx * yy - around(1, |y, x| dx(y, x) * dy(y, x)).powi(2) - 0.04 * (xx + yy).powi(2)
            }
        }
    })
}

#[test]
fn the_stencils_are_right_and_keep_no_whole_intermediate() -> Result<()> {
    for filter in [Filter::Blur, Filter::Unsharp, Filter::Harris] {
        let apply = |graph: &mut Graph, program: &mut Program, image: &Tensor<f32>| {
            filter.apply(graph, program, image, Some(Border::Clamp))
        };
        agrees_with(apply, |image| plain_filter(filter, image))?;

        let (graph, program) = (&mut Graph::new(Target::host()), &mut Program::default());
        let image = graph.variable("image", [251, 251])?;
        let out = apply(graph, program, &image)?;
        graph.keep(&out)?;
        let plan =
            Engine::compile_with(graph, program, Options::default().threads(2).cache_bytes(1024))?
                .explain();
        // Two images of 246.1 KiB.
        assert!(plan.starts_with("1 phase on 2 threads; 49"), "{plan}");
    }
    Ok(())
}

fn plain_pyramid(fine: &Array2<f32>, levels: usize) -> Array2<f32> {
    if levels == 0 {
        return fine.clone();
    }
    let coarse =
        Array2::from_shape_fn([fine.nrows().div_ceil(2), fine.ncols().div_ceil(2)], |(y, x)| {
            let weight = |at: isize| [0.0, 1.0, 3.0, 3.0, 1.0][(at + 2) as usize] / 8.0;
            around(2, |v, u| {
                weight(v) * weight(u) * clamped(fine, 2 * y as isize + v, 2 * x as isize + u)
            })
        });
    let above = plain_pyramid(&coarse, levels - 1);
    Array2::from_shape_fn(fine.dim(), |(y, x)| {
        let weight = |fine: usize, by: isize| {
            (1.0 - ((fine % 2) as f32 / 2.0 - 0.25 - by as f32).abs()).max(0.0)
        };
        let enlarged = |of| {
            around(1, |v, u| {
                weight(y, v) * weight(x, u) * clamped(of, y as isize / 2 + v, x as isize / 2 + u)
            })
        };
        enlarged(&above) + pyramid::boosted(fine[[y, x]] - enlarged(&coarse))
    })
}

#[test]
fn the_pyramid_is_right() -> Result<()> {
    agrees_with(pyramid::enhance, |image| plain_pyramid(image, pyramid::LEVELS))
}

#[test]
fn the_recursive_blur_is_right() -> Result<()> {
    agrees_with(recursive::blur, |image| {
        let mut image = image.clone();
        for dim in 0..2 {
            for mut line in image.lanes_mut(Axis(dim)) {
                let mut mean = line[0];
                for at in (0..line.len()).chain((0..line.len()).rev()) {
                    mean += recursive::WEIGHT * (line[at] - mean);
                    line[at] = mean;
                }
            }
        }
        image
    })
}

#[test]
fn the_bilateral_grid_is_right() -> Result<()> {
    agrees_with(bilateral::smooth, |image| {
        let last = [image.nrows(), image.ncols()].map(|len| len.div_ceil(8) as isize - 1);
        let binomial = |by: isize| [6.0, 4.0, 1.0].get(by.unsigned_abs()).copied().unwrap_or(0.0);
        // What a cell has in a bin after all three blurs, of pixels or of ones.
        let blurred = ndarray::Array4::from_shape_fn(
            [last[0] as usize + 1, last[1] as usize + 1, 12, 2],
            |(y, x, bin, kind)| {
                around(2, |v, u| {
                    let corner =
                        [(y as isize + v).clamp(0, last[0]), (x as isize + u).clamp(0, last[1])]
                            .map(|cell| 8 * cell - 4);
                    let pixels = (0..64).map(|at| {
                        clamped(image, corner[0] + at / 8, corner[1] + at % 8).clamp(0.0, 1.0)
                    });
                    let share = |pixel: f32| {
                        binomial((2.0 + bilateral::STEPS * pixel + 0.5) as isize - 2 - bin as isize)
                            * [pixel, 1.0][kind]
                    };
                    binomial(v) * binomial(u) * pixels.map(share).sum::<f32>()
                })
            },
        );
        Array2::from_shape_fn(image.dim(), |(y, x)| {
            let place =
                [y as f32 / 8.0, x as f32 / 8.0, bilateral::STEPS * image[[y, x]].clamp(0.0, 1.0)];
            let mut totals = [0.0; 2];
            for corner in 0..8 {
                let at = [0, 1, 2].map(|dim| place[dim] as usize + (corner >> dim & 1));
                let weight: f32 =
                    (0..3).map(|dim| 1.0 - (place[dim] - at[dim] as f32).abs()).product();
                for kind in 0..2 {
                    totals[kind] += weight
                        * blurred[[
                            at[0].min(last[0] as usize),
                            at[1].min(last[1] as usize),
                            at[2],
                            kind,
                        ]];
                }
            }
            totals[0] / totals[1]
        })
    })
}

#[test]
fn the_camera_is_right() -> Result<()> {
    for shape @ [height, width] in SHAPES {
        let raw = mosaic(&test_card(width as u32, height as u32));
        let mirrored = |at: isize, len: usize| len - 1 - (len - 1).abs_diff(at.unsigned_abs());
        for (at, found) in swept(shape, &raw, camera::picture)?.into_iter().enumerate() {
            // Each colour is the mean of the nearest pixels that have it.
            let mut colours = [0; 3];
            for near in 0..9_isize {
                let (down, across) = (near / 3 - 1, near % 3 - 1);
                let (y, x) = (
                    mirrored((at / width) as isize + down, height),
                    mirrored((at % width) as isize + across, width),
                );
                let colour = y % 2 + x % 2;
                let weight = if colour == 1 { [4, 1, 0] } else { [4, 2, 1] }
                    [(down.abs() + across.abs()) as usize];
                colours[colour] += weight * i32::from(raw[y * width + x]);
            }
            let level = |row: [i32; 3]| {
                (0..3).map(|colour| row[colour] * colours[colour]).sum::<i32>() >> 10
            };
            assert_eq!(
                found,
                camera::MATRIX.map(|row| camera::tone(level(row).clamp(0, 1023) as usize)),
                "at {at} of {shape:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_png_is_written_and_read() {
    let path = std::env::temp_dir().join(format!("tilewright-images-{}.png", std::process::id()));
    let path = path.to_str().unwrap();
    let run = |arguments: &[&str]| obey(&Vec::from_iter(arguments.iter().map(|it| it.to_string())));
    run(&["camera", path]).unwrap();
    run(&["bilateral", path, path]).unwrap();
    assert_eq!(image::open(path).unwrap().as_luma8().unwrap().dimensions(), (400, 240));
    std::fs::write(path, "not a picture").unwrap();
    assert!(run(&["blur", path, path]).unwrap_err().to_string().starts_with(path));
    std::fs::remove_file(path).unwrap();
}
