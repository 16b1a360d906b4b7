use ndarray::Axis;
use tilewright::prelude::*;

use crate::support::*;

#[test]
fn sums_and_extremes_run_along_every_dimension() {
    let mut random = Random(9);
    let shapes: [&[usize]; 6] = [&[3, 70, 5], &[2, 1100], &[1], &[2, 0, 3], &[9001, 2], &[9216]];
    for shape in shapes {
        let x = array(shape, |_| random.below(2000) as i32 - 1990);
        for dim in 0..shape.len() {
            let view = random.pick(&VIEWS);
            check((shape, dim, view), &x.sum_axis(Axis(dim)), |graph, program| {
                let x = view.of(graph, program, &x)?;
                ops::sum(graph, program, &x, dim)
            });
            if shape[dim] > 0 {
                let maxima = x.fold_axis(Axis(dim), i32::MIN, |a, b| *a.max(b));
                check((shape, dim, view), &maxima, |graph, program| {
                    let x = view.of(graph, program, &x)?;
                    ops::max(graph, program, &x, dim)
                });
                let minima = x.fold_axis(Axis(dim), i32::MAX, |a, b| *a.min(b));
                check((shape, dim, view), &minima, |graph, program| {
                    let x = view.of(graph, program, &x)?;
                    ops::min(graph, program, &x, dim)
                });
            }
        }
    }
}

#[test]
fn the_order_of_a_float_sum_depends_on_the_shape_alone() -> Result<()> {
    let mut random = Random(10);
    for (shape, dim) in [
        ([3, 333], 1),
        ([333, 3], 0),
        ([1, 9001], 1),
        ([2, 8300], 1),
        ([1100, 9], 0),
        ([301, 37], 0),
        ([40, 5], 1),
    ] {
        let x = array(&shape, |_| random.float());
        let sum = |view: View| {
            Sweep::default().run(|graph, program| {
                let x = view.of(graph, program, &x)?;
                ops::sum(graph, program, &x, dim)
            })
        };
        let sums = sum(View::Dense)?;
        assert_eq!(sums, sum(View::Transposed)?);
        let exact = x.mapv(f64::from).sum_axis(Axis(dim));
        assert!(sums.iter().zip(exact).all(|(&sum, exact)| (f64::from(sum) - exact).abs() < 1e-3));
    }
    Ok(())
}

#[test]
fn halves_are_summed_as_singles_and_rounded_once() -> Result<()> {
    let mut random = Random(8);
    for (shape, dim) in [([60, 2], 0), ([2, 60], 1), ([1, 9001], 1), ([1100, 9], 0)] {
        let x = array(&shape, |_| bf16::from_f32(random.float()));
        let singles = Sweep::default().run(|graph, program| {
            let x = constant(graph, &x.mapv(bf16::to_f32))?;
            ops::sum(graph, program, &x, dim)
        })?;
        check(
            shape,
            &array(&[singles.len()], |at| bf16::from_f32(singles[at])),
            |graph, program| {
                let x = constant(graph, &x)?;
                ops::sum(graph, program, &x, dim)
            },
        );
    }
    for (value, len, expected) in [(0.1, 1 << 24, 1_679_360.0), (1.0, 1 << 25, 33_554_432.0)] {
        let (mut graph, mut program) = start();
        let x = graph.variable("x", [len])?;
        let sum = ops::sum(&mut graph, &mut program, &x, 0)?;
        graph.keep(&sum)?;
        let (mut engine, mut total) = (Engine::compile(&graph, &program)?, [bf16::ZERO]);
        engine
            .bind()
            .input(&x, &vec![bf16::from_f32(value); len])
            .output(&sum, &mut total)
            .run()?;
        assert_eq!(total[0].to_f32(), expected);
    }
    Ok(())
}

#[test]
fn many_long_rows_are_summed_as_one_is() -> Result<()> {
    let mut random = Random(7);
    let (mut graph, mut program) = start();
    let row = constant(&mut graph, &array(&[1, 9216], |_| random.float()))?;
    let sums = [1, 2, 130].map(|rows| {
        ops::sum(&mut graph, &mut program, &row.broadcast(0, rows).unwrap(), 1).unwrap()
    });
    let sums = Tensor::concat(&sums, 0)?;
    graph.keep(&sums)?;
    let mut engine = Engine::compile(&graph, &program)?;
    engine.run()?;
    let sums = engine.read(&sums)?;
    assert_eq!(sums, [sums[0]; 133]);
    Ok(())
}

#[test]
fn a_nan_is_both_extremes() {
    let x = array(&[3, 50], |at| if at == 7 || at == 99 { f32::NAN } else { -(at as f32) });
    check("nan", &array(&[3], |at| [f32::NAN, f32::NAN, -100.0][at]), |graph, program| {
        let x = constant(graph, &x)?;
        ops::max(graph, program, &x, 1)
    });
    check("nan", &array(&[3], |at| [f32::NAN, f32::NAN, -149.0][at]), |graph, program| {
        let x = constant(graph, &x)?;
        ops::min(graph, program, &x, 1)
    });
}

#[test]
fn a_missing_or_empty_dimension_is_refused() -> Result<()> {
    let (graph, program) = &mut start();
    let x = graph.variable::<i32>("x", [2, 0])?;
    assert_refused(ops::sum(graph, program, &x, 2), "[2, 0] has no dimension 2");
    assert_refused(ops::max(graph, program, &x, 1), "dimension 1 of shape [2, 0] is empty");
    assert_refused(ops::min(graph, program, &x, 1), "min: dimension 1");
    Ok(())
}
