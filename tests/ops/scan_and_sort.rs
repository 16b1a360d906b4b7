use ndarray::{ArrayD, Axis};
use tilewright::prelude::*;

use crate::support::*;

#[test]
fn prefix_sums_run_along_every_dimension() {
    let mut random = Random(21);
    let shapes: [&[usize]; 6] = [&[3, 7, 5], &[2, 0], &[1], &[2, 16_411], &[16_411, 21], &[3, 300]];
    for (shape, dim) in
        shapes.into_iter().flat_map(|shape| (0..shape.len()).map(move |dim| (shape, dim)))
    {
        let (x, view) = (array(shape, |_| random.below(200) as i32 - 99), random.pick(&VIEWS));
        let mut expected = x.clone();
        expected.accumulate_axis_inplace(Axis(dim), |before, sum| *sum += before);
        check((shape, dim, view), &expected, |graph, program| {
            let x = view.of(graph, program, &x)?;
            ops::scan(graph, program, &x, dim)
        });
    }
}

fn once<T: Element, R: Element>(
    x: &ArrayD<T>,
    threads: usize,
    op: impl Fn(&mut Graph, &mut Program, &Tensor<T>) -> Result<Tensor<R>>,
) -> Result<Vec<R>> {
    let (mut graph, mut program) = start();
    let x = constant(&mut graph, x)?;
    let out = op(&mut graph, &mut program, &x)?;
    graph.keep(&out)?;
    let hardware = tilewright::__private::Hardware {
        cpus: threads,
        cpus_per_core: 1,
        cpus_per_last_level: 8,
        caches: [1 << 10, 1 << 14, 1 << 18],
    };
    let mut engine = Engine::compile_for(hardware, &graph, &[program], Options::default())?;
    engine.run()?;
    engine.read(&out)
}

#[test]
fn float_prefix_sums_never_fall_and_halves_do_not_stall() -> Result<()> {
    let mut random = Random(22);
    let x = array(&[30_011], |at| if at % 4096 < 9 { 0.0 } else { random.float().abs() });
    let sums = once(&x, 3, |graph, program, x| ops::scan(graph, program, x, 0))?;
    assert!(
        sums.is_sorted()
            && sums == once(&x, 1, |graph, program, x| ops::scan(graph, program, x, 0))?
    );
    assert!((f64::from(sums[30_010]) / x.mapv(f64::from).sum() - 1.0).abs() < 1e-5);
    let columns = ndarray::stack(Axis(1), &vec![x.view(); 17]).unwrap();
    let down = once(&columns, 3, |graph, program, x| ops::scan(graph, program, x, 0))?;
    assert!(down.chunks(17).zip(&sums).all(|(row, &sum)| row == [sum; 17]));
    let halves = once(&array(&[20_000], |_| f16::ONE), 2, |graph, program, x| {
        ops::scan(graph, program, x, 0)
    })?;
    assert!(halves.into_iter().eq((1..=20_000).map(|sum| f16::from_f32(sum as f32))));
    Ok(())
}

fn stable_order<I: Integer>(keys: &ArrayD<I>) -> Vec<u32> {
    let sorted = |row: ndarray::ArrayView1<I>| {
        let mut order = Vec::from_iter(0..row.len() as u32);
        order.sort_by_key(|&at| row[at as usize]);
        order
    };
    keys.rows().into_iter().flat_map(sorted).collect()
}

#[test]
fn argsort_is_stable_on_keys_of_any_spread() -> Result<()> {
    fn compare<I: Integer>(shape: &[usize], key: impl FnMut(usize) -> I) -> Result<()> {
        let keys = array(shape, key);
        for threads in [1, 2, 7] {
            assert!(
                once(&keys, threads, ops::argsort)? == stable_order(&keys),
                "{shape:?} on {threads}"
            );
        }
        Ok(())
    }
    let mut random = Random(23);
    let bits = |at: usize| (at as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    compare(&[40_009], |_| random.below(3000) as i32 - 1500)?;
    compare(&[2, 16_384], |at| bits(at) as i8)?;
    compare(&[20_011], |_| 7_u16)?;
    compare(&[5003], bits)?;
    compare(&[5003], |at| bits(at) as i64)?;
    compare(&[20_011], |at| if at == 5 { u32::MAX } else { random.below(100) as u32 })?;
    compare(&[0, 2000], |at| at as u8)?;
    compare(&[3, 0], |at| at as u8)
}

#[test]
fn argsort_takes_every_view_and_refuses_a_scalar() -> Result<()> {
    let mut random = Random(24);
    for (view, shape) in VIEWS.into_iter().zip([[3, 9], [2, 1031]].into_iter().cycle()) {
        let keys = array(&shape, |_| random.below(600) as i16);
        let expected = ArrayD::from_shape_vec(&shape[..], stable_order(&keys)).unwrap();
        check(view, &expected, |graph, program| {
            let keys = view.of(graph, program, &keys)?;
            ops::argsort(graph, program, &keys)
        });
    }
    let (graph, program) = &mut start();
    let scalar = graph.variable::<u8>("x", [])?;
    assert_refused(ops::argsort(graph, program, &scalar), "rank 1 or more");
    assert_refused(ops::scan(graph, program, &scalar, 0), "has no dimension 0");
    Ok(())
}

#[test]
fn a_prefix_sum_of_negative_zeros_is_negative() -> Result<()> {
    for shape in [[2, 1], [70_001, 1], [9001, 21]] {
        let sums = once(&array(&shape, |_| -0.0f32), 3, |graph, program, x| {
            ops::scan(graph, program, x, 0)
        })?;
        assert!(sums.iter().all(|sum| sum.to_bits() == (-0.0f32).to_bits()), "{shape:?}");
    }
    Ok(())
}

#[test]
fn any_number_of_empty_rows_is_sorted_at_once() -> Result<()> {
    let (mut graph, mut program) = start();
    let keys = graph.variable::<u32>("keys", [1 << 40, 0])?;
    assert_eq!(ops::argsort(&mut graph, &mut program, &keys)?.shape(), [1 << 40, 0]);
    Engine::compile(&graph, &program)?.run()
}
