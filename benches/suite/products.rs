//! One row times large weights, against merely reading those.

use std::hint::black_box;

use rayon::prelude::*;
use tilewright::prelude::*;
use tilewright::simd::GemmMixed;
use tilewright::simd::fearless_simd::{Level, dispatch};

use crate::harness::{Case, Runner};

const SIDE: usize = 4096;

pub fn cases() -> Vec<Case> {
    let half = |at: usize| f32::from(at as u8) / 256.0;
    let mut cases = Vec::new();
    for is_shared in [false, true] {
        cases.push(one_row("bf16", is_shared, bf16::ONE, move |at| bf16::from_f32(half(at))));
        cases.push(one_row("f32 by f16", is_shared, 1.0_f32, move |at| f16::from_f32(half(at))));
        cases.push(one_row("i8", is_shared, 3_i8, |at| at as i8));
    }
    cases
}

/// Shared weights lie as PyTorch keeps them, with a row for each output.
fn one_row<A: GemmMixed<B>, B: Element>(
    types: &str,
    is_shared: bool,
    a: A,
    weight: impl Fn(usize) -> B + Copy + 'static,
) -> Case {
    let weights = move || Vec::from_iter((0..SIDE * SIDE).map(weight));
    let ours = move || -> Result<Engine> {
        let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
        let a = graph.constant("a", [1, SIDE], &[a; SIDE])?;
        let b = match is_shared {
            true => graph.constant_shared("b", [SIDE; 2], weights())?.permute([1, 0])?,
            false => graph.constant("b", [SIDE; 2], &weights())?,
        };
        let out = ops::matmul_mixed(&mut graph, &mut program, &a, &b)?;
        graph.keep(&out)?;
        Engine::compile(&graph, &program)
    };
    let read = move || {
        let weights = weights();
        Runner::in_rayon(move || {
            let words = tilewright::elements_of::<u32>(tilewright::bytes_of(&weights)).unwrap();
            let parts = words.par_chunks(words.len().div_ceil(rayon::current_num_threads()));
            parts.for_each(|part| {
                black_box(
                    dispatch!(Level::new(), _ => part.iter().fold(0, |all, word| all ^ word)),
                );
            });
        })
    };
    let name =
        format!("one row of {types}, {} weights", if is_shared { "shared" } else { "packed" });
    Case::new(name, SIDE * SIDE * size_of::<B>())
        .with("ours", move || Runner::engine(ours().unwrap()))
        .with("a plain read", read)
}
