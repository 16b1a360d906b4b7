//! Whole calls on an application's own `Vec`s, which have no huge pages and start at odd offsets.
//! Rayon is called from the application's thread as we are, and also from inside its pool.

use rayon::prelude::*;
use tilewright::prelude::*;
use tilewright::simd::fearless_simd::{Level, dispatch};

use crate::data::{uniform, values};
use crate::harness::{Case, Runner};
use crate::peer::{CHUNK, on_ordinary_pages};

#[vertex(each, par)]
fn saxpy_at_a_point(a: f32, x: Input<f32>, y: InOut<f32>) {
    *y += a * x;
}

#[vertex(split(x, y), par)]
#[inline(always)]
fn saxpy(a: f32, x: Input<[f32]>, y: InOut<[f32]>) {
    for (y, x) in y.iter_mut().zip(x) {
        *y += a * x;
    }
}

#[vertex(split(x, out))]
#[inline(always)]
fn affine(a: f32, x: Input<[f32]>, out: Output<[f32]>) {
    for (out, x) in out.iter_mut().zip(x) {
        *out = a * x + 1.0;
    }
}

const FACTORS: [f32; 3] = [0.5, 1.5, 0.25];

type Call = Box<dyn FnMut(&[f32], &mut [f32]) + Send>;

/// `call(x, y)` on `len` elements.
fn on_vecs(len: usize, in_rayon: bool, mut call: Call) -> Runner {
    let (x, y) = on_ordinary_pages(|| (values::<f32>(len + 1), values::<f32>(len + 3)));
    let call = move |y: &mut [f32]| call(&x[1..], &mut y[3..]);
    if in_rayon { Runner::peer(y, call) } else { Runner::direct(y, call) }
}

fn with_rayon(
    case: Case,
    [outside, inside]: [&'static str; 2],
    len: usize,
    call: impl Fn() -> Call + Copy + 'static,
) -> Case {
    case.with(outside, move || on_vecs(len, false, call()))
        .with(inside, move || on_vecs(len, true, call()))
}

pub fn cases() -> Vec<Case> {
    let one_vertex = |(size, len): (&str, usize)| {
        let ours =
            move || on_vecs(len, false, Box::new(|x, y| par_saxpy_at_a_point(1e-3, x, y).unwrap()));
        let on_slices =
            move || on_vecs(len, false, Box::new(|x, y| par_saxpy(1e-3, x, y).unwrap()));
        let case = Case::new(format!("par, {size}"), 12 * len)
            .with("ours", ours)
            .with("on slices", on_slices);
        with_rayon(case, ["rayon", "inside rayon"], len, || {
            Box::new(|x, y| {
                let chunks = y.par_chunks_mut(CHUNK).zip(x.par_chunks(CHUNK));
                chunks.for_each(|(y, x)| dispatch!(Level::new(), _ => saxpy(1e-3, x, y)));
            })
        })
    };
    let sizes = [("1000", 1000), ("64 Ki", 1 << 16), ("1 Mi", 1 << 20), ("64 Mi", 1 << 26)];
    let build = || Runner::plain(|| drop(three_vertices(100_000).unwrap()));
    let compiling = Case::new("building and compiling 3 vertices", 0).with("ours", build);
    sizes.into_iter().map(one_vertex).chain([bound(1 << 26), frames(), compiling]).collect()
}

/// Returns what runs three vertices on `len` elements.
fn three_vertices(len: usize) -> Result<impl FnMut(&[f32], &mut [f32]) + Send> {
    let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
    let (input, mut last) = graph.variable("x", [len]).map(|x| (x.clone(), x))?;
    for a in FACTORS {
        let out = graph.temporary("t", [len])?;
        let x = std::mem::replace(&mut last, out.clone());
        ops::spread(&mut graph, &mut program, "affine", Affine { a, x, out })?;
    }
    graph.keep(&last)?;
    let mut engine = Engine::compile(&graph, &program)?;
    Ok(move |x: &[f32], y: &mut [f32]| {
        engine.bind().input(&input, x).output(&last, y).run().unwrap()
    })
}

/// It keeps the one buffer that it needs between passes.
fn three_passes(most: usize) -> Call {
    let mut spare = on_ordinary_pages(|| values::<f32>(most));
    let pass = |a, x: &[f32], out: &mut [f32]| {
        let chunks = out.par_chunks_mut(CHUNK).zip(x.par_chunks(CHUNK));
        chunks.for_each(|(out, x)| dispatch!(Level::new(), _ => affine(a, x, out)));
    };
    Box::new(move |x, y| {
        pass(FACTORS[0], x, y);
        pass(FACTORS[1], y, &mut spare[..x.len()]);
        pass(FACTORS[2], &spare[..x.len()], y);
    })
}

fn one_pass() -> Call {
    Box::new(|x, y| {
        y.par_chunks_mut(CHUNK).zip(x.par_chunks(CHUNK)).for_each(|(y, x)| {
            dispatch!(Level::new(), _ => for (y, &x) in y.iter_mut().zip(x) {
                *y = FACTORS.iter().fold(x, |x, a| a * x + 1.0);
            })
        });
    })
}

fn bound(len: usize) -> Case {
    Case::new("3 bound vertices, 64 Mi", 8 * len)
        .with("ours", move || on_vecs(len, false, Box::new(three_vertices(len).unwrap())))
        .with("rayon", move || on_vecs(len, false, one_pass()))
        .with("rayon pass by pass", move || on_vecs(len, false, three_passes(len)))
}

fn frames() -> Case {
    const MOST: usize = 1_000_000;
    fn each_frame(mut call: Call) -> Runner {
        let lens: Vec<_> =
            uniform(40, MOST - 25_000).into_iter().map(|len| 25_000 + len as usize).collect();
        on_vecs(
            MOST,
            false,
            Box::new(move |x, y| lens.iter().for_each(|&len| call(&x[..len], &mut y[..len]))),
        )
    }
    Case::new("3 vertices, compiled afresh for each of 40 frames", 0)
        .with("ours", || each_frame(Box::new(|x, y| three_vertices(x.len()).unwrap()(x, y))))
        .with("rayon", || each_frame(one_pass()))
        .with("rayon pass by pass", || each_frame(three_passes(MOST)))
}
