use ndarray::Axis;
use tilewright::prelude::*;

use crate::support::*;

#[test]
fn sums_and_maxima_run_along_every_dimension() {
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
            }
        }
    }
}

#[test]
fn the_order_of_a_float_sum_depends_on_the_shape_alone() -> Result<()> {
    let mut random = Random(10);
    for (shape, dim) in [([3, 333], 1), ([333, 3], 0), ([1, 9001], 1)] {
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
fn halves_are_summed_in_index_order_and_rounded_once() {
    // In `f32`, the small values vanish only while the large one is in the sum.
    let value = |at: usize| [32768.0, 0.001, -32768.0, 1.0][at.min(1) + at / 40 + at / 41];
    let x = array(&[60, 2], |at| f16::from_f32(value(at / 2)));
    let expected = array(&[2], |_| f16::from_f32(19.0));
    for (dim, order) in [[0, 1], [1, 0]].into_iter().enumerate() {
        check(dim, &expected, |graph, program| {
            let x = constant(graph, &x)?.permute(order)?;
            ops::sum(graph, program, &x, dim)
        });
    }
    check("ones", &array(&[], |_| f16::from_f32(4096.0)), |graph, program| {
        let ones = list(graph, &[f16::ONE; 4096])?;
        ops::sum(graph, program, &ones, 0)
    });
}

#[test]
fn a_nan_is_the_maximum() {
    let x = array(&[3, 50], |at| if at == 7 || at == 99 { f32::NAN } else { -(at as f32) });
    check("nan", &array(&[3], |at| [f32::NAN, f32::NAN, -100.0][at]), |graph, program| {
        let x = constant(graph, &x)?;
        ops::max(graph, program, &x, 1)
    });
}

#[test]
fn a_missing_or_empty_dimension_is_refused() -> Result<()> {
    let (graph, program) = &mut start();
    let x = graph.variable::<i32>("x", [2, 0])?;
    assert_refused(ops::sum(graph, program, &x, 2), "[2, 0] has no dimension 2");
    assert_refused(ops::max(graph, program, &x, 1), "dimension 1 of shape [2, 0] is empty");
    Ok(())
}
