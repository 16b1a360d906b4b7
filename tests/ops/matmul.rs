use ndarray::{ArrayD, Dimension};
use tilewright::prelude::*;

use crate::support::*;

#[test]
fn products_broadcast_over_every_view() {
    let mut random = Random(11);
    let cases: [[&[usize]; 3]; 8] = [
        [&[3, 4], &[4, 5], &[3, 5]],
        [&[2, 3, 4], &[4, 1], &[2, 3, 1]],
        [&[2, 1, 3, 4], &[3, 4, 2], &[2, 3, 3, 2]],
        [&[1, 4], &[2, 4, 3], &[2, 1, 3]],
        [&[2, 70, 2], &[2, 2, 3], &[2, 70, 3]],
        [&[128, 2], &[2, 3], &[128, 3]],
        [&[2, 0], &[0, 3], &[2, 3]],
        [&[0, 2, 2], &[2, 3], &[0, 2, 3]],
    ];
    for [a, b, shape] in cases {
        // Small whole numbers, so that every order of addition gives the same.
        let [a, b] = [a, b].map(|shape| array(shape, |_| random.below(19) as f32 - 9.0));
        let ((batch, &[m, n]), k) = (shape.split_last_chunk().unwrap(), a.shape()[a.ndim() - 1]);
        let wide_a = a.broadcast([batch, &[m, k]].concat()).unwrap();
        let wide_b = b.broadcast([batch, &[k, n]].concat()).unwrap();
        let expected = ArrayD::from_shape_fn(shape, |at| {
            let (batch, &[row, column]) = at.slice().split_last_chunk().unwrap();
            let term = |k| {
                wide_a[&*[batch, &[row, k]].concat()] * wide_b[&*[batch, &[k, column]].concat()]
            };
            (0..k).map(term).fold(0.0, |sum, term| sum + term)
        });
        for view in VIEWS {
            check((a.shape(), b.shape(), view), &expected, |graph, program| {
                let (a, b) = (view.of(graph, program, &a)?, view.of(graph, program, &b)?);
                ops::matmul(graph, program, &a, &b)
            });
        }
    }
}

/// Tall, few-rowed and batched shapes, with tails, and each operand stored either way round.
#[test]
fn every_way_of_cutting_is_right() -> Result<()> {
    let shapes = [
        [1, 211, 19, 37],
        [2, 197, 21, 35],
        [1, 193, 9, 1],
        [1, 1, 131, 601],
        [1, 3, 67, 547],
        [2, 17, 41, 211],
        [1, 29, 37, 131],
        [9, 7, 5, 3],
    ];
    for (at, [batch, m, k, n]) in (0..4).flat_map(|flips| shapes.map(|shape| (flips, shape))) {
        let (mut graph, mut program) = start();
        let mut operand = |rows: usize, columns: usize, is_flipped: bool| {
            let values =
                Vec::from_iter((0..batch * rows * columns).map(|at| (at * at % 13) as f32 - 6.0));
            let stored = graph.constant(
                "x",
                if is_flipped { [batch, columns, rows] } else { [batch, rows, columns] },
                &values,
            )?;
            if is_flipped { stored.permute([0, 2, 1]) } else { Ok(stored) }
        };
        let (a, b) = (operand(m, k, at & 1 == 1)?, operand(k, n, at & 2 == 2)?);
        let single = ops::matmul(&mut graph, &mut program, &a, &b)?;
        let mut widened = |x: &Tensor<f32>, dims: [usize; 3]| {
            ops::cast::<f64>(&mut graph, &mut program, &x.permute(dims)?)?.permute(dims)
        };
        let (wide_a, wide_b) = (
            widened(&a, [0, 1, 2])?,
            widened(&b, if at & 2 == 2 { [0, 2, 1] } else { [0, 1, 2] })?,
        );
        let double = ops::matmul(&mut graph, &mut program, &wide_a, &wide_b)?;
        graph.keep(&single).and(graph.keep(&double))?;
        let mut engine = Engine::compile_with(
            &graph,
            &program,
            Options::default().threads(3).cache_bytes(1024),
        )?;
        engine.run()?;
        let (a, b) = (engine.read(&a)?, engine.read(&b)?);
        let naive = |at: usize| {
            (0..k)
                .map(|step| a[at / n * k + step] * b[(at / n / m * k + step) * n + at % n])
                .sum::<f32>()
        };
        let expected = Vec::from_iter((0..batch * m * n).map(naive));
        assert!(engine.read(&single)? == expected, "{batch} of {m} x {k} x {n}, flips {at}");
        assert!(engine.read(&double)?.into_iter().eq(expected.into_iter().map(f64::from)));
    }
    Ok(())
}

#[test]
fn rounding_does_not_depend_on_threads_or_tiles() -> Result<()> {
    let mut random = Random(12);
    let [a, b] =
        [[70, 40], [40, 3]].map(|shape| array(&shape, |_| f64::from(random.float()) / 3.0));
    let product = Sweep::default().run(|graph, program| {
        let (a, b) = (constant(graph, &a)?, constant(graph, &b)?);
        ops::matmul(graph, program, &a, &b)
    })?;
    for (at, value) in product.into_iter().enumerate() {
        let expected: f64 = (0..40).map(|k| a[[at / 3, k]] * b[[k, at % 3]]).sum();
        assert!((value - expected).abs() < 1e-12);
    }
    Ok(())
}

#[test]
fn shapes_that_do_not_multiply_are_refused() -> Result<()> {
    let (graph, program) = &mut start();
    let cases: [[&[usize]; 2]; 3] = [[&[2, 3], &[2, 3]], [&[3], &[3, 1]], [&[2, 1, 1], &[3, 1, 1]]];
    for [a, b] in cases {
        let (x, y) = (graph.variable::<f32>("a", a)?, graph.variable("b", b)?);
        assert_refused(ops::matmul(graph, program, &x, &y), &format!("{a:?} and {b:?}"));
    }
    Ok(())
}
