use std::fmt::Debug;

use ndarray::{ArrayD, Zip};
use tilewright::ops::Number;
use tilewright::prelude::*;

use crate::support::*;

type Op<T, R> = fn(&mut Graph, &mut Program, &Tensor<T>, &Tensor<T>) -> Result<R>;

/// Tries one of the five operators, and its in-place form if the shapes allow.
fn compare<T: Number + Debug>(
    operator: usize,
    [a, b]: [&ArrayD<T>; 2],
    shape: &[usize],
    views: [View; 2],
    naive: impl Fn(T, T) -> T,
) {
    let (op, in_place): (Op<T, Tensor<T>>, Op<T, ()>) = match operator {
        0 => (ops::add, ops::add_in_place),
        1 => (ops::sub, ops::sub_in_place),
        2 => (ops::mul, ops::mul_in_place),
        3 => (ops::div, ops::div_in_place),
        _ => (ops::rem, ops::rem_in_place),
    };
    let pairs = Zip::from(a.broadcast(shape).unwrap()).and(b.broadcast(shape).unwrap());
    let expected = pairs.map_collect(|&a, &b| naive(a, b));
    let case = (operator, a.shape(), b.shape(), views);
    check(case, &expected, |graph, program| {
        let (a, b) = (views[0].of(graph, program, a)?, views[1].of(graph, program, b)?);
        op(graph, program, &a, &b)
    });
    if a.shape() == shape {
        check(case, &expected, |graph, program| {
            let (a, b) = (views[0].of(graph, program, a)?, views[1].of(graph, program, b)?);
            in_place(graph, program, &a, &b).map(|()| a)
        });
    }
}

const SHAPES: [[&[usize]; 3]; 10] = [
    [&[3, 401], &[3, 401], &[3, 401]],
    [&[3, 401], &[401], &[3, 401]],
    [&[3, 401], &[3, 1], &[3, 401]],
    [&[], &[2, 5], &[2, 5]],
    [&[2, 5], &[], &[2, 5]],
    [&[4, 1], &[1, 9], &[4, 9]],
    [&[2, 1, 3], &[4, 1], &[2, 4, 3]],
    [&[400, 3], &[3], &[400, 3]],
    [&[], &[], &[]],
    [&[0, 3], &[1, 3], &[0, 3]],
];

#[test]
fn integers_broadcast_and_wrap() {
    let mut random = Random(7);
    let naive = [
        i32::wrapping_add,
        i32::wrapping_sub,
        i32::wrapping_mul,
        i32::wrapping_div,
        i32::wrapping_rem,
    ];
    for [a, b, shape] in SHAPES {
        for (operator, naive) in naive.into_iter().enumerate() {
            let mut value = |_| random.pick(&[i32::MIN, -77, -7, -1, 2, 3, 50, i32::MAX]);
            let (a, b) = (array(a, &mut value), array(b, &mut value));
            compare(operator, [&a, &b], shape, [0; 2].map(|_| random.pick(&VIEWS)), naive);
        }
    }
}

#[test]
fn halves_are_computed_in_f32() {
    let mut random = Random(8);
    let naive: [fn(f32, f32) -> f32; 5] =
        [|a, b| a + b, |a, b| a - b, |a, b| a * b, |a, b| a / b, |a, b| a % b];
    for [a, b, shape] in [SHAPES[0], SHAPES[2], SHAPES[3]] {
        for (operator, naive) in naive.into_iter().enumerate() {
            let mut value = |at| f16::from_f32(random.float() * (at % 9) as f32);
            let (a, b) = (array(a, &mut value), array(b, &mut value));
            let naive = |a: f16, b: f16| f16::from_f32(naive(a.into(), b.into()));
            compare(operator, [&a, &b], shape, [View::Dense; 2], naive);
        }
    }
}

#[test]
fn a_broadcast_operand_never_exists_at_full_size() -> Result<()> {
    for (shape, dim) in [([4000, 1], 1), ([1, 4000], 0)] {
        let (graph, program) = &mut start();
        let (x, small) =
            (graph.variable::<i32>("x", [4000, 4000])?, graph.variable("small", shape)?);
        let y = ops::sub(graph, program, &small, &x)?;
        ops::add_in_place(graph, program, &y, &small.broadcast(dim, 4000)?)?;
        let plan = Engine::compile_with(graph, program, Options::default().threads(2))?.explain();
        assert!(plan.starts_with("1 phase on 2 threads; 61.1 MiB of tensors"), "{plan}");
    }
    Ok(())
}

#[test]
fn integer_division_by_zero_fails_before_anything_is_written() -> Result<()> {
    let (graph, program) = &mut start();
    let a = graph.variable("a", [100])?;
    let b = constant(graph, &array(&[100], |at| if at == 98 { 0 } else { 2 }))?;
    ops::div_in_place(graph, program, &a, &b)?;
    assert_fails_cleanly(graph, program, &a, "division by zero: element 98");
    let program = &mut Program::default();
    ops::rem(graph, program, &a, &b)?;
    assert_fails_cleanly(graph, program, &a, "division by zero");

    let three = a.slice(0, ..3)?;
    assert_refused(ops::add(graph, program, &a, &three), "[100] and [3] do not broadcast");
    assert_refused(
        ops::add_in_place(graph, program, &a.index(0)?, &b),
        "[100] does not broadcast to []",
    );
    Ok(())
}

fn cast<A: Number, B: Number + Debug>(values: &[A], expected: impl Fn(A) -> B) {
    let values = array(&[1100], |at| values[at % values.len()]);
    check(std::any::type_name::<(A, B)>(), &values.mapv(expected), |graph, program| {
        let values = View::Reversed.of(graph, program, &values)?;
        ops::cast(graph, program, &values)
    });
}

#[test]
fn casts_follow_rust() {
    let floats = [0.0, -0.0, 1.9, -1.9, 300.5, 65520.0, 1e-7, f32::INFINITY, f32::NAN];
    cast(&floats, |x| x as i8);
    cast(&floats, f16::from_f32);
    cast(&floats.map(f16::from_f32), |x| bf16::from_f32(x.into()));
    cast(&[-1, 256, i64::MIN], |x| x as u8);
    cast(&[u64::MAX, (1 << 53) + 1], |x| x as f64);
}

#[test]
fn a_cast_to_a_half_rounds_once() {
    // Each is just off a tie between two halves, on which an `f32` would land.
    let tie = 1.0 + 2_f64.powi(-11);
    let nearest = |x: f64| f16::from_bits(0x3c00 + u16::from(x > tie));
    cast(&[tie + 1e-12, tie, tie - 1e-12], nearest);
    cast(&[1e300, -1e-300, f64::NAN], |x| f16::from_f32(x as f32));
    let tie = -(1_i64 << 60) - (1 << 52);
    cast(&[tie - 1, tie, tie + 1], |x| bf16::from_bits(0xdd80 + u16::from(x < tie)));
}
