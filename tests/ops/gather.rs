use ndarray::{ArrayD, Dimension};
use tilewright::ops::GatherDims;
use tilewright::prelude::*;

use crate::support::*;

fn naive_windows(
    data: &ArrayD<i32>,
    index: &ArrayD<i32>,
    dims: &[usize],
    window: &[usize],
    policy: OutOfRange,
) -> ArrayD<i32> {
    let starts = flat(index);
    ArrayD::from_shape_fn([&index.shape()[..1], window].concat(), |at| {
        let starts = &starts[at[0] * dims.len()..];
        element(policy, data.shape(), window, dims, starts, &at.slice()[1..])
            .map_or(0, |at| data[&at[..]])
    })
}

#[test]
fn gather_takes_along_every_axis_of_every_view() {
    let mut random = Random(1);
    let data = counting(&[4, 3, 23]);
    for (turn, view) in VIEWS.into_iter().enumerate() {
        for (step, policy) in POLICIES.into_iter().enumerate() {
            let axis = (turn + step) % 3;
            let size = data.shape()[axis];
            let index = array(&[2, 3], |_| random.start(policy, size, 1));
            let shape = [&data.shape()[..axis], &[2, 3], &data.shape()[axis + 1..]].concat();
            let expected = ArrayD::from_shape_fn(shape, |at| {
                let mut at = at.slice().to_vec();
                let picked = index[[at.remove(axis), at[axis]]];
                position(policy, picked, size, 1, 0).map_or(0, |picked| {
                    at[axis] = picked;
                    data[&at[..]]
                })
            });
            let index_view = random.pick(&VIEWS);
            check((view, policy, axis), &expected, |graph, program| {
                let data = view.of(graph, program, &data)?;
                let index = index_view.of(graph, program, &index)?;
                ops::gather(graph, program, &data, &index, axis, policy)
            });
        }
    }
}

#[test]
fn rows_of_every_width_are_looked_up_whole_and_cut() {
    let index = array(&[9], |at| at as i32 * 4 % 7 - 1);
    for width in (1..=17).chain([64, 129, 300]) {
        let table = array(&[5, width], |at| at as i32 + 1);
        let expected = array(&[9, width], |at| {
            position(OutOfRange::Skip, index[at / width], 5, 1, 0)
                .map_or(0, |row| table[[row, at % width]])
        });
        check(width, &expected, |graph, program| {
            let (table, index) = (constant(graph, &table)?, constant(graph, &index)?);
            ops::gather(graph, program, &table, &index, 0, OutOfRange::Skip)
        });
    }
}

#[test]
fn multi_slice_reads_random_windows() {
    let mut random = Random(2);
    for turn in 0..108 {
        let (view, policy) = (VIEWS[turn % 6], POLICIES[turn / 6 % 6]);
        let shape: Vec<usize> = (0..1 + random.below(4)).map(|_| 1 + random.below(6)).collect();
        let mut dims: Vec<usize> = (0..shape.len()).filter(|_| random.below(3) > 0).collect();
        let shift = random.below(dims.len().max(1));
        dims.rotate_left(shift);
        let sizes: Vec<usize> = dims.iter().map(|&dim| 1 + random.below(shape[dim])).collect();
        let mut window = shape.clone();
        dims.iter().zip(&sizes).for_each(|(&dim, &size)| window[dim] = size);
        let index = array(&[1 + random.below(5), dims.len()], |at| {
            let dim = dims[at % dims.len()];
            random.start(policy, shape[dim], window[dim])
        });
        let data = counting(&shape);
        let expected = naive_windows(&data, &index, &dims, &window, policy);
        check((view, policy, &shape, &dims, &sizes), &expected, |graph, program| {
            let (data, index) = (view.of(graph, program, &data)?, view.of(graph, program, &index)?);
            ops::multi_slice(graph, program, &data, &index, &dims, &sizes, policy)
        });
    }
}

#[test]
fn gather_slices_indexes_the_leading_dimensions_of_a_broadcast_table() {
    let row = counting(&[5, 1, 30]);
    let data = row.broadcast(vec![5, 4, 30]).unwrap().to_owned();
    let index = array(&[3, 2], |at| [4, 3, 0, 1, -1, 9][at]);
    let expected = naive_windows(&data, &index, &[0, 1], &[2, 3, 30], OutOfRange::Wrap);
    check("broadcast", &expected, |graph, program| {
        let (data, index) = (constant(graph, &row)?.broadcast(1, 4)?, constant(graph, &index)?);
        ops::gather_slices(graph, program, &data, &index, &[2, 3], OutOfRange::Wrap)
    });
}

#[test]
fn gather_xla_places_offset_dimensions_among_the_batch() {
    let (data, index) = (counting(&[4, 5, 6]), array(&[2, 2, 3], |at| (at * 5 % 7) as i32 - 1));
    let dims = GatherDims::new(1)
        .offset_dims([0, 2])
        .sizes([2, 1, 4])
        .collapsed_dims([1])
        .start_index_map([2, 1]);
    let expected = ArrayD::from_shape_fn(vec![2, 2, 4, 3], |at| {
        let start = |coordinate, last| index[[at[1], coordinate, at[3]]].clamp(0, last) as usize;
        data[[at[0], start(1, 4), start(0, 2) + at[2]]]
    });
    for view in VIEWS {
        check(view, &expected, |graph, program| {
            let (data, index) = (view.of(graph, program, &data)?, constant(graph, &index)?);
            ops::gather_xla(graph, program, &data, &index, &dims, OutOfRange::Clamp)
        });
    }
}

#[test]
fn empty_dimensions_give_empty_results_or_zeros() {
    let cases: [(&[usize], &[usize], &[usize], _); 4] = [
        (&[3, 0], &[2], &[2, 0], OutOfRange::Error),
        (&[3, 2], &[0], &[0, 2], OutOfRange::Error),
        (&[0, 2], &[0], &[0, 2], OutOfRange::Error),
        (&[0, 2], &[3], &[3, 2], OutOfRange::Skip),
    ];
    for case @ (data, index, result, policy) in cases {
        check(case, &array(result, |_| 0), |graph, program| {
            let (data, index) = (graph.variable("data", data)?, graph.variable::<i32>("i", index)?);
            ops::gather::<i32, _>(graph, program, &data, &index, 0, policy)
        });
    }
}

fn take<I: Integer>(size: usize, index: I, policy: OutOfRange) -> Result<Vec<i32>> {
    Sweep::default().threads([2]).run(|graph, program| {
        let (data, index) = (constant(graph, &counting(&[size]))?, list(graph, &[index])?);
        ops::gather(graph, program, &data, &index, 0, policy)
    })
}

#[test]
fn a_bad_index_is_reported_with_its_bound() {
    let fails = |result, words| assert_error(result, ErrorKind::Run, words);
    fails(take(3, 3, OutOfRange::Error), "index 3 is out of range for a dimension of size 3");
    fails(take(3, -1, OutOfRange::Error), "index -1 is");
    fails(take(3, -4, OutOfRange::FromEnd), "index -4 is");
    fails(take(3, u64::MAX, OutOfRange::FromEnd), "index 18446744073709551615 is");
    for policy in &POLICIES[..5] {
        fails(take(0, 0, *policy), "a dimension of size 0");
    }
    assert_eq!(take(3, u64::MAX, OutOfRange::Clamp).unwrap(), [3]);
    assert_eq!(take(7, u64::MAX, OutOfRange::Wrap).unwrap(), [2]);
}

#[test]
fn a_transposed_table_is_not_copied() -> Result<()> {
    let (mut graph, mut program) = start();
    let table = graph.variable::<i32>("table", [300, 500])?.permute([1, 0])?;
    let index = graph.variable::<i32>("index", [4])?;
    let rows = ops::gather(&mut graph, &mut program, &table, &index, 0, OutOfRange::Error)?;
    ops::update_add(&mut graph, &mut program, &table, &index, &rows, OutOfRange::Error)?;
    let plan = Engine::compile(&graph, &program)?.explain();
    assert!(!plan.contains("copy") && !plan.contains("stag"), "{plan}");
    Ok(())
}

#[test]
fn shapes_that_cannot_work_are_refused() -> Result<()> {
    let (graph, program) = &mut start();
    let (data, policy) = (&graph.variable::<i32>("data", [2, 3])?, OutOfRange::Error);
    let index = &graph.variable::<i32>("index", [1, 3])?;
    let pair = &index.slice(1, ..2)?;
    assert_refused(ops::gather(graph, program, data, index, 2, policy), "[2, 3] has no axis 2");
    let mut slices = |index, sizes| ops::gather_slices(graph, program, data, index, sizes, policy);
    let flat = index.flatten();
    assert_refused(slices(&flat, &[1]), "shape [3] has rank 1");
    assert_refused(slices(index, &[1, 1, 1]), "3 coordinates");
    assert_refused(slices(pair, &[1]), "sizes [1] has 1 entries");
    assert_refused(slices(pair, &[1, 9]), "a size of 9 does not fit in dimension 1");
    let mut multi = |dims| ops::multi_slice(graph, program, data, pair, dims, &[1, 1], policy);
    assert_refused(multi(&[1, 1]), "dimension 1 twice");
    assert_refused(multi(&[0, 2]), "names dimension 2");
    assert_refused(multi(&[0]), "dims [0] has 1 entries");

    let mut xla = |dims| ops::gather_xla(graph, program, data, pair, &dims, policy);
    let good = || GatherDims::new(1).offset_dims([1, 2]).sizes([1, 2]).start_index_map([0, 1]);
    assert_eq!(xla(good())?.shape(), [1, 1, 2]);
    assert_refused(xla(GatherDims::new(3)), "index_vector_dim 3");
    assert_refused(xla(good().start_index_map([0])), "2 coordinates");
    assert_refused(xla(good().sizes([1])), "sizes [1] needs");
    assert_refused(xla(good().collapsed_dims([1])), "must each have size 1");
    assert_refused(xla(good().offset_dims([2, 1])), "2 increasing dimensions");
    assert_refused(xla(good().offset_dims([1, 3])), "a result of rank 3");
    Ok(())
}
