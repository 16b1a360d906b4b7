use ndarray::ArrayD;
use tilewright::prelude::*;

use crate::support::*;

fn naive(base: &mut ArrayD<f32>, index: &ArrayD<i32>, updates: &ArrayD<f32>, policy: OutOfRange) {
    let (size, width) = (base.shape()[0], base.shape()[1..].iter().product::<usize>());
    let (base, updates) = (base.as_slice_mut().unwrap(), updates.as_slice().unwrap());
    for (&index, update) in index.iter().zip(updates.chunks(width)) {
        if let Some(row) = position(policy, index, size, 1, 0) {
            base[row * width..].iter_mut().zip(update).for_each(|(sum, value)| *sum += value);
        }
    }
}

fn compare(random: &mut Random, shape: &[usize], picks: &[usize], view: View, policy: OutOfRange) {
    let base = array(shape, |_| random.float());
    // Half of the updates go to one row, as with words in text.
    let index = array(picks, |at| if at % 2 == 0 { 1 } else { random.start(policy, shape[0], 1) });
    let updates = array(&[picks, &shape[1..]].concat(), |_| random.float());
    let mut expected = base.clone();
    naive(&mut expected, &index, &updates, policy);
    check((shape, view, policy), &expected, |graph, program| {
        let (base, index) = (view.of(graph, program, &base)?, constant(graph, &index)?);
        let updates = view.of(graph, program, &updates)?;
        ops::update_add(graph, program, &base, &index, &updates, policy)?;
        Ok(base)
    });
}

#[test]
fn repeated_indices_add_up_in_index_order() {
    let mut random = Random(3);
    for view in VIEWS {
        for policy in POLICIES {
            let shape = random.pick(&[&[5][..], &[5, 7], &[4, 2, 3]]);
            compare(&mut random, shape, &[3, 4], view, policy);
        }
    }
}

#[test]
fn short_rows_of_every_width() {
    let mut random = Random(5);
    (1..=17)
        .for_each(|width| compare(&mut random, &[6, width], &[40], View::Dense, OutOfRange::Skip));
}

#[test]
fn large_updates_are_shared_by_rows_and_columns() -> Result<()> {
    let mut random = Random(4);
    compare(&mut random, &[11, 531], &[130], View::Dense, OutOfRange::Skip);
    compare(&mut random, &[9], &[4200], View::Dense, OutOfRange::Clamp);
    compare(&mut random, &[4099], &[8209], View::Dense, OutOfRange::Skip);
    compare(&mut random, &[1409, 3], &[8209], View::Dense, OutOfRange::Error);
    compare(&mut random, &[3, 531], &[130], View::Transposed, OutOfRange::Wrap);

    let (mut graph, mut program) = start();
    let base = graph.variable::<f32>("base", [11, 531])?;
    let (index, updates) = (graph.variable::<i32>("i", [130])?, graph.variable("u", [130, 531])?);
    ops::update_add(&mut graph, &mut program, &base, &index, &updates, OutOfRange::Error)?;
    let set = graph.compute_sets().next_back().unwrap().0;
    assert_eq!(graph.vertices(set)?.len(), 8);
    Ok(())
}

#[test]
fn constant_indices_are_checked_once() -> Result<()> {
    let (mut graph, mut program) = start();
    let (base, index) = (graph.variable::<f32>("base", [4])?, list(&mut graph, &[3, 0, 3])?);
    let updates = graph.variable("updates", [3])?;
    ops::update_add(&mut graph, &mut program, &base, &index, &updates, OutOfRange::Error)?;
    assert!(graph.compute_sets().map(|set| set.1).eq(["update_add"]));
    Ok(())
}

#[test]
fn halves_are_rounded_once() {
    let index = array(&[8192], |at| at as i32 % 2 * 2);
    let expected = array(&[3, 9], |at| f16::from_f32([4096.0, 0.0, 4096.0][at / 9]));
    check("ones", &expected, |graph, program| {
        let (base, index) = (graph.variable("base", [3, 9])?, constant(graph, &index)?);
        let ones = graph.constant("ones", [1, 9], &[f16::ONE; 9])?.broadcast(0, 8192)?;
        ops::update_add(graph, program, &base, &index, &ones, OutOfRange::Error)?;
        Ok(base)
    });
}

#[test]
fn empty_operands_change_nothing() {
    for (shape, picks) in [([3, 2], 0), ([3, 0], 2), ([0, 2], 2)] {
        let base = counting(&shape);
        check(shape, &base, |graph, program| {
            let base = View::Dense.of(graph, program, &base)?;
            let index = graph.variable::<i32>("index", [picks])?;
            let updates = constant(graph, &counting(&[picks, shape[1]]))?;
            ops::update_add(graph, program, &base, &index, &updates, OutOfRange::Skip)?;
            Ok(base)
        });
    }
}

#[test]
fn a_bad_index_leaves_the_base_unchanged() -> Result<()> {
    let (graph, program) = &mut start();
    let (base, index) = (graph.variable("base", [4, 2])?, list(graph, &[0, 1, 2, 3, 4])?);
    let updates = constant(graph, &counting(&[5, 2]))?;
    let wrong = ops::update_add(graph, program, &base, &index, &base, OutOfRange::Error);
    assert_refused(wrong, "need updates of shape [5, 2], not [4, 2]");
    ops::update_add(graph, program, &base, &index, &updates, OutOfRange::Error)?;
    assert_fails_cleanly(
        graph,
        program,
        &base,
        "index 4 is out of range for a dimension of size 4",
    );
    Ok(())
}
