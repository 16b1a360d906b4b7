//! Plain loops over `math`'s functions and over `std`'s, on one thread and in cache.

use tilewright::math::{self, Random};
use tilewright::prelude::*;

use crate::data::values;
use crate::harness::{Case, Runner};

const LEN: usize = 1 << 14;

#[vertex(split(x, out))]
fn apply<T: Element, F: Fn(T) -> T + Send + Sync>(
    x: Input<[T]>,
    out: Output<[T]>,
    function: State<F>,
) {
    for (out, &x) in out.iter_mut().zip(x) {
        *out = function(x);
    }
}

#[vertex(split(x, out))]
fn tanh_of_halves(simd: impl Simd, x: Input<[f16]>, out: Output<[f16]>) {
    simd::map(simd, x, out, math::tanh);
}

#[vertex(split(out))]
fn noise(piece: Piece, out: Output<[f32]>, is_normal: bool) {
    match is_normal {
        true => Random::new(1).fill_normal(piece.start(), out),
        false => Random::new(1).fill_uniform(piece.start(), out),
    }
}

fn alone<T: Element, V: tilewright::SplitVertex>(
    values: Vec<T>,
    vertex: impl FnOnce(Tensor<T>, Tensor<T>) -> V,
) -> Runner {
    let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
    let (x, out) =
        (graph.constant("x", [LEN], &values).unwrap(), graph.variable("out", [LEN]).unwrap());
    ops::spread(&mut graph, &mut program, "apply", vertex(x, out)).unwrap();
    Runner::engine(Engine::compile_with(&graph, &program, Options::default().threads(1)).unwrap())
}

macro_rules! against {
    ($peer:literal, $float:ty, $name:ident, $theirs:expr) => {{
        let x = || values::<f32>(LEN).into_iter().map(|x| <$float>::from(3.0 * x - 1.4)).collect();
        Case::new(concat!("math::", stringify!($name), ", 16 Ki ", stringify!($float)), 0)
            .with("ours", move || alone(x(), |x, out| Apply { x, out, function: math::$name }))
            .with($peer, move || alone(x(), |x, out| Apply { x, out, function: $theirs }))
    }};
}

/// With each closure's own type, so that it is inlined.
fn of_closures(
    name: &str,
    ours: impl Fn(f32) -> f32 + Send + Sync + 'static,
    theirs: impl Fn(f32) -> f32 + Send + Sync + 'static,
) -> Case {
    Case::new(format!("math::{name}, 16 Ki f32"), 0)
        .with("ours", move || alone(values(LEN), |x, out| Apply { x, out, function: ours }))
        .with("std", move || alone(values(LEN), |x, out| Apply { x, out, function: theirs }))
}

pub fn cases() -> Vec<Case> {
    let noise = |is_normal| alone(values(LEN), |_, out| Noise { out, is_normal });
    vec![
        against!("std", f32, exp, f32::exp),
        against!("std", f32, ln, f32::ln),
        against!("std", f32, sin, f32::sin),
        against!("std", f32, tanh, f32::tanh),
        // That of `std` is not stable.
        against!("libm", f32, erf, libm::erff),
        of_closures(
            "powf",
            #[inline(always)]
            |x| math::powf(x, 2.2),
            |x| x.powf(2.2),
        ),
        of_closures(
            "atan2",
            #[inline(always)]
            |x| math::atan2(x, 0.5),
            |x| x.atan2(0.5),
        ),
        of_closures(
            "cast to u8",
            |x| math::cast::<u8>(300.0 * x).into(),
            |x| ((300.0 * x) as u8).into(),
        ),
        against!("std", f64, exp, f64::exp),
        against!("std", f64, ln, f64::ln),
        against!("std", f64, sin, f64::sin),
        against!("std", f64, tanh, f64::tanh),
        against!("libm", f64, erf, libm::erf),
        Case::new("math::tanh in simd::map, 16 Ki f16", 0)
            .with("ours", || alone(values(LEN), |x, out| TanhOfHalves { x, out })),
        Case::new("math::Random, 16 Ki uniform f32", 0)
            .with("ours", move || noise(false))
            .with("normal", move || noise(true)),
    ]
}
