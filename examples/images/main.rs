//! Image filters, as their formulas. Nothing in them says how they are scheduled.
//!
//! `cargo run --release --example images` times each on a test card.
//! `cargo run --release --example images -- NAME OUT.png [IN.png]` runs one, and writes its result.

mod bilateral;
mod camera;
mod filters;
mod pyramid;
mod recursive;
#[cfg(test)]
mod tests;

use std::process::ExitCode;
use std::time::Instant;

use filters::Filter;
use image::{DynamicImage, GrayImage, Rgb, Rgb32FImage, RgbImage};
use tilewright::prelude::*;
use tilewright::{Border, math};

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

const NAMES: [&str; 7] =
    ["blur", "unsharp", "harris", "pyramid", "camera", "recursive", "bilateral"];

/// Grainy tiles of colour, under rings that close up.
fn test_card(width: u32, height: u32) -> Rgb32FImage {
    let random = math::Random::new(1);
    Rgb32FImage::from_fn(width, height, |x, y| {
        let [u, v] = [x, y].map(|at| at as f32 / height as f32);
        let tile = (4.0 * u) as usize + 3 * (4.0 * v) as usize;
        let rings = 0.04 * (90.0 * (u * u + v * v)).sin();
        let grain = 0.02 * random.normal::<f32>((y as usize) * (width as usize) + x as usize);
        Rgb([2, 3, 5]
            .map(|period| 0.15 + 0.7 * (tile % period) as f32 / period as f32 + rings + grain))
    })
}

/// What a sensor would have seen: one colour at each pixel, without gamma.
fn mosaic(picture: &Rgb32FImage) -> Vec<u16> {
    let level = |(x, y, colour): (u32, u32, &Rgb<f32>)| {
        (1023.0 * colour[(x % 2 + y % 2) as usize].clamp(0.0, 1.0).powf(2.2)) as u16
    };
    picture.enumerate_pixels().map(level).collect()
}

fn run<T: Element>(
    name: &str,
    graph: &mut Graph,
    program: &Program,
    out: &Tensor<T>,
) -> Result<Vec<T>> {
    graph.keep(out)?;
    let mut engine = Engine::compile(graph, program)?;
    engine.run()?;
    let started = Instant::now();
    engine.run()?;
    println!("{name} takes {:.1?}: {}", started.elapsed(), engine.explain());
    engine.read(out)
}

fn filtered(name: &str, picture: &DynamicImage) -> Fallible<DynamicImage> {
    let (graph, program) = (&mut Graph::new(Target::host()), &mut Program::default());
    let (width, height) = (picture.width(), picture.height());
    let shape = [height as usize, width as usize];
    if name == "camera" {
        let raw = graph.constant("raw", shape, &mosaic(&picture.to_rgb32f()))?;
        let out = camera::picture(graph, program, &raw)?;
        let bytes = run(name, graph, program, &out)?.into_flattened();
        return Ok(RgbImage::from_vec(width, height, bytes).ok_or("the size has changed")?.into());
    }
    let grey = graph.constant("image", shape, &picture.to_luma32f())?;
    let out = match name {
        "blur" => Filter::Blur.apply(graph, program, &grey, Some(Border::Clamp))?,
        "unsharp" => Filter::Unsharp.apply(graph, program, &grey, Some(Border::Clamp))?,
        "harris" => Filter::Harris.apply(graph, program, &grey, Some(Border::Clamp))?,
        "pyramid" => pyramid::enhance(graph, program, &grey)?,
        "recursive" => recursive::blur(graph, program, &grey)?,
        "bilateral" => bilateral::smooth(graph, program, &grey)?,
        _ => {
            return Err(
                format!("there is no filter `{name}`; they are {}", NAMES.join(", ")).into()
            );
        }
    };
    // Even a sharp corner's response is small.
    let scale = if name == "harris" { 1e7 } else { 255.0 };
    let out = ops::map(graph, program, &out, move |pixel| math::cast::<u8>(scale * pixel + 0.5))?;
    let bytes = run(name, graph, program, &out)?;
    Ok(GrayImage::from_vec(width, height, bytes).ok_or("the size has changed")?.into())
}

fn obey(arguments: &[String]) -> Fallible<()> {
    let (name, out, picture) = match arguments {
        [] => {
            let card = test_card(2560, 1536).into();
            return NAMES.iter().try_for_each(|name| filtered(name, &card).map(drop));
        }
        [name, out] => (name, out, test_card(400, 240).into()),
        [name, out, path] => {
            (name, out, image::open(path).map_err(|error| format!("{path}: {error}"))?)
        }
        _ => return Err("give no arguments, or NAME OUT.png [IN.png]".into()),
    };
    Ok(filtered(name, &picture)?.save(out).map_err(|error| format!("{out}: {error}"))?)
}

fn main() -> ExitCode {
    let Err(error) = obey(&Vec::from_iter(std::env::args().skip(1))) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("{error}");
    ExitCode::FAILURE
}
