use std::fmt::Debug;
use std::sync::Arc;

use tilewright::prelude::*;
use tilewright::simd::{Bf16Dot, GemmMixed};

use crate::support::*;

/// Where a product's right operand is kept.
#[derive(Clone, Copy, Debug)]
enum Home {
    Constant,
    Shared,
    Variable,
}

type Of<T> = fn(i32) -> T;
type Op<A, B, Out> = fn(&mut Graph, &mut Program, &Tensor<A>, &Tensor<B>) -> Result<Tensor<Out>>;

/// Small whole numbers, whose sums are exact in any order and are then rounded once.
fn check_products<A: Element, B: Element, Out: Element + PartialEq + Debug>(
    op: Op<A, B, Out>,
    (a_of, b_of, rounded): (Of<A>, Of<B>, Of<Out>),
) -> Result<()> {
    let shapes = [
        [1, 1, 131, 149],
        [1, 3, 67, 1],
        [2, 7, 37, 131],
        [1, 197, 33, 130],
        [9, 2, 1, 3],
        [1, 2, 0, 2],
    ];
    let mut random = Random(5);
    for (home, [batch, m, k, n]) in [Home::Constant, Home::Shared, Home::Variable]
        .into_iter()
        .flat_map(|it| shapes.map(|shape| (it, shape)))
    {
        let a = Vec::from_iter((0..batch * m * k).map(|_| random.below(100) as i32));
        let b = Vec::from_iter((0..batch * k * n).map(|_| random.below(15) as i32 - 7));
        let (mut graph, mut program) = start();
        let left = graph.constant("a", [a.len()], &Vec::from_iter(a.iter().copied().map(a_of)))?;
        let values = Vec::from_iter(b.iter().copied().map(b_of));
        let right = match home {
            Home::Constant => graph.constant("b", [b.len()], &values)?,
            Home::Shared => graph.constant_shared("b", [b.len()], values.clone())?,
            Home::Variable => graph.variable("b", [b.len()])?,
        };
        let plain = op(
            &mut graph,
            &mut program,
            &left.reshape([batch, m, k])?,
            &right.reshape([batch, k, n])?,
        )?;
        let [left_flipped, right_flipped] = [[batch, k, m], [batch, n, k]];
        let (left_flipped, right_flipped) = (
            left.reshape(left_flipped)?.permute([0, 2, 1])?,
            right.reshape(right_flipped)?.permute([0, 2, 1])?,
        );
        let flipped = op(&mut graph, &mut program, &left_flipped, &right_flipped)?;
        graph.keep(&plain).and(graph.keep(&flipped))?;
        let options = Options::default().threads(random.pick(&[1, 3])).cache_bytes(1024);
        let mut engine = Engine::compile_with(&graph, &program, options)?;
        if let Home::Variable = home {
            engine.write(&right, &values)?;
        }
        engine.run()?;
        for (result, [down, along], [deeper, across]) in
            [(plain, [k, 1], [n, 1]), (flipped, [1, m], [1, k])]
        {
            let naive = |at: usize| {
                let (matrix, row, column) = (at / n / m, at / n % m, at % n);
                let term = |step| {
                    a[matrix * m * k + row * down + step * along]
                        * b[matrix * k * n + step * deeper + column * across]
                };
                rounded((0..k).map(term).sum())
            };
            assert!(
                engine.read(&result)? == Vec::from_iter((0..batch * m * n).map(naive)),
                "{batch} of {m} x {k} x {n}, {home:?}"
            );
        }
    }
    Ok(())
}

fn mixed<A: GemmMixed<B>, B: Element>() -> Op<A, B, A::Sum> {
    ops::matmul_mixed
}

const HALF: fn(i32) -> f16 = |it| f16::from_f32(it as f32);
const BRAIN: fn(i32) -> bf16 = |it| bf16::from_f32(it as f32);
const SINGLE: fn(i32) -> f32 = |it| it as f32;

#[test]
fn halves_are_added_in_f32_and_rounded_once() -> Result<()> {
    check_products(ops::matmul, (HALF, HALF, HALF))?;
    check_products(ops::matmul, (BRAIN, BRAIN, BRAIN))?;
    check_products(ops::matmul, (SINGLE, SINGLE, SINGLE))
}

#[test]
fn mixed_products_keep_their_sums() -> Result<()> {
    check_products(mixed(), (SINGLE, HALF, SINGLE))?;
    check_products(mixed(), (SINGLE, BRAIN, SINGLE))?;
    check_products(mixed(), (HALF, HALF, SINGLE))?;
    check_products(mixed(), (BRAIN, BRAIN, SINGLE))?;
    check_products(mixed(), (|it| it as u8, |it| it as i8, |it| it))?;
    check_products(mixed(), (|it| it as i8, |it| it as i8, |it| it))
}

#[test]
fn a_constant_is_packed_once_for_the_graph_and_a_shared_one_never() -> Result<()> {
    let values: Arc<[bf16]> = vec![bf16::ONE; 1 << 19].into();
    for (is_shared, size) in [(false, "2.0 MiB of tensors"), (true, "1.0 MiB of tensors")] {
        let (mut graph, mut program) = start();
        let b = match is_shared {
            true => graph.constant_shared("b", [1024, 512], values.clone())?,
            false => graph.constant("b", [1024, 512], &values)?,
        };
        for rows in [1, 5] {
            let a = graph.variable("a", [rows, 1024])?;
            ops::matmul(&mut graph, &mut program, &a, &b)?;
        }
        let plan = Engine::compile(&graph, &program)?.explain();
        assert!(plan.contains(size) && !plan.contains("packing"), "{plan}");
    }
    Ok(())
}

/// Each lane of `out` has the four steps' results on the same bits.
#[vertex(split(a, b, out))]
fn steps<S: Simd>(
    simd: S,
    a: Input<[[u8; 64]]>,
    b: Input<[[u8; 64]]>,
    out: Output<[[[i32; 16]; 4]]>,
) {
    use simd::fearless_simd::Bytes;
    for ((a, b), out) in a.iter().zip(b).zip(out) {
        for at in (0..16).step_by(S::i32s::LEN) {
            let [a, b] =
                [a, b].map(|bytes| S::u8s::from_slice(simd, &bytes[4 * at..][..S::u8s::LEN]));
            let start = S::i32s::splat(simd, i32::MAX - 9);
            let [x, y] = [a, b].map(|bits| bits.bitcast::<S::u32s>() & 0x87ff_87ff | 0x3800_3800);
            let results = [
                simd::dot_u8_i8(simd, start, a, b.bitcast()),
                simd::dot_i8(simd, start, a.bitcast(), b.bitcast()),
                simd::dot_i16(simd, start, a.bitcast(), b.bitcast()),
                Bf16Dot::new(simd).add(S::f32s::splat(simd, 0.3), x, y).bitcast(),
            ];
            for (out, result) in out.iter_mut().zip(results) {
                result.store_slice(&mut out[at..][..S::i32s::LEN]);
            }
        }
    }
}

#[test]
fn dot_product_steps_give_the_same_bits_at_every_level() -> Result<()> {
    let mut random = Random(3);
    let mut bytes = || {
        array(&[40], |at| {
            [(); 64].map(|()| {
                if at < 9 { random.pick(&[0, 127, 128, 255]) } else { random.below(256) as u8 }
            })
        })
    };
    let (a, b) = (bytes(), bytes());
    let expected = array(&[40], |at| {
        let (a, b) = (a[at].as_chunks::<4>().0, b[at].as_chunks::<4>().0);
        let total =
            |terms: &[i32]| terms.iter().fold(i32::MAX - 9, |sum, &term| sum.wrapping_add(term));
        let short = |word: [u8; 4], at: usize| i16::from_le_bytes([word[2 * at], word[2 * at + 1]]);
        let float = |word, at| bf16::from_bits(short(word, at) as u16 & 0x87ff | 0x3800).to_f32();
        let steps: [&dyn Fn([u8; 4], [u8; 4]) -> i32; 4] = [
            &|a, b| total(&[0, 1, 2, 3].map(|at| i32::from(a[at]) * i32::from(b[at] as i8))),
            &|a, b| total(&[0, 1, 2, 3].map(|at| i32::from(a[at] as i8) * i32::from(b[at] as i8))),
            &|a, b| total(&[0, 1].map(|at| i32::from(short(a, at)) * i32::from(short(b, at)))),
            &|a, b| (0.3 + float(a, 1) * float(b, 1) + float(a, 0) * float(b, 0)).to_bits() as i32,
        ];
        steps.map(|step| std::array::from_fn::<_, 16, _>(|lane| step(a[lane], b[lane])))
    });
    check("steps", &expected, |graph, program| {
        let (a, b, out) =
            (constant(graph, &a)?, constant(graph, &b)?, graph.temporary("out", [40])?);
        ops::spread(graph, program, "steps", Steps { a, b, out: out.clone() }).map(|()| out)
    });
    Ok(())
}
