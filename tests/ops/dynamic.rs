use ndarray::{ArrayD, Dimension};
use tilewright::prelude::*;

use crate::support::*;

/// Reads one window, and writes its negation back.
fn compare(
    shape: &[usize],
    dims: &[usize],
    sizes: &[usize],
    starts: &[i32],
    view: View,
    policy: OutOfRange,
) {
    let (data, mut window) = (counting(shape), shape.to_vec());
    dims.iter().zip(sizes).for_each(|(&dim, &size)| window[dim] = size);
    let mut updated = data.clone();
    let slice = ArrayD::from_shape_fn(&window[..], |within| {
        element(policy, shape, &window, dims, starts, within.slice()).map_or(0, |at| {
            updated[&at[..]] *= -1;
            data[&at[..]]
        })
    });
    let case = (shape, dims, sizes, starts, view, policy);
    check(case, &slice, |graph, program| {
        let (data, starts) = (view.of(graph, program, &data)?, list(graph, starts)?);
        ops::dynamic_slice(graph, program, &data, &starts, dims, sizes, policy)
    });
    let negated = -slice;
    check(case, &updated, |graph, program| {
        let (data, starts) = (view.of(graph, program, &data)?, list(graph, starts)?);
        let slice = constant(graph, &negated)?;
        ops::dynamic_update(graph, program, &data, &slice, &starts, dims, policy)?;
        Ok(data)
    });
}

#[test]
fn random_windows_are_read_and_written() {
    let mut random = Random(5);
    for turn in 0..108 {
        let (view, policy) = (VIEWS[turn % 6], POLICIES[turn / 6 % 6]);
        let shape: Vec<usize> = (0..random.below(4)).map(|_| 1 + random.below(6)).collect();
        let dims: Vec<usize> = (0..shape.len()).rev().filter(|_| random.below(3) > 0).collect();
        let sizes: Vec<usize> = dims.iter().map(|&dim| 1 + random.below(shape[dim])).collect();
        let start = |(&dim, &size): (&usize, &usize)| random.start(policy, shape[dim], size);
        let starts: Vec<i32> = dims.iter().zip(&sizes).map(start).collect();
        compare(&shape, &dims, &sizes, &starts, view, policy);
    }
}

#[test]
fn a_large_window_is_shared_between_vertices() {
    compare(&[50_001], &[0], &[34_000], &[40_000], View::Dense, OutOfRange::Wrap);
    compare(&[2, 33_001], &[0], &[1], &[1], View::Dense, OutOfRange::Error);
    compare(&[210, 200], &[0, 1], &[190, 180], &[100, 7], View::Transposed, OutOfRange::Wrap);
}

#[test]
fn empty_windows_are_allowed() {
    compare(&[3, 2], &[0], &[0], &[3], View::Dense, OutOfRange::Error);
    compare(&[3, 0], &[0], &[2], &[1], View::Dense, OutOfRange::Error);
    compare(&[0, 2], &[0], &[0], &[5], View::Dense, OutOfRange::Skip);
}

#[test]
fn a_bad_offset_leaves_the_data_unchanged() -> Result<()> {
    let (graph, program) = &mut start();
    let (data, slice) = (&graph.variable("data", [4, 3])?, &graph.variable("slice", [2, 2])?);
    let (starts, policy) = (&list(graph, &[0, 2])?, OutOfRange::Error);
    let refused = ops::dynamic_slice(graph, program, data, starts, &[0], &[1], policy);
    assert_refused(refused, "dims [0] needs 1 offsets, but they have shape [2]");
    let refused = ops::dynamic_update(graph, program, data, slice, starts, &[0], policy);
    assert_refused(refused, "shape [2, 2] is not a window in dims [0] of shape [4, 3]");
    ops::dynamic_update(graph, program, data, slice, starts, &[0, 1], policy)?;
    let words = "index 2 is out of range for a dimension of size 3 and a window of 2";
    assert_fails_cleanly(graph, program, data, words);
    Ok(())
}
