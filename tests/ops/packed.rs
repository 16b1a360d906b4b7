use tilewright::ops::Sequences;
use tilewright::prelude::*;

use crate::support::*;

const LENGTHS: [i32; 6] = [3, 5, 7, 4, 6, 2];
const ROWS: usize = 30;
const LONGEST: usize = 7;

fn offsets_of(lengths: &[i32]) -> Vec<i32> {
    (0..lengths.len()).map(|at| lengths[..at].iter().sum()).collect()
}

/// Adds to each row of `data` its sequence's sum, its own `u8` tag, and its sequence's length. The
/// sum shows that the padding is zeros.
fn block(
    graph: &mut Graph,
    program: &mut Program,
    view: View,
    [offsets, lengths]: [&Tensor<i32>; 2],
    batch_size: usize,
) -> Result<Tensor<i32>> {
    let data = view.of(graph, program, &counting(&[ROWS, 2]))?;
    let tags = constant(graph, &array(&[ROWS, 1], |row| 200 - row as u8))?;
    let sequences = Sequences::new(offsets, lengths)?;
    ops::packed_data_block(graph, program, &sequences, ROWS, batch_size, |graph, body, batch| {
        let data = batch.unpack(graph, body, &data, &sequences, LONGEST)?;
        let tags = batch.unpack(graph, body, &tags, &sequences, LONGEST)?;
        let lengths = batch.entries(graph, body, lengths)?.reshape([batch_size, 1, 1])?;
        let sums = ops::sum(graph, body, &data, 1)?.expand(1)?;
        for term in [sums, ops::cast(graph, body, &tags)?, lengths] {
            ops::add_in_place(graph, body, &data, &term)?;
        }
        Ok(data)
    })
}

fn naive(lengths: &[i32]) -> ndarray::ArrayD<i32> {
    let (data, mut out) = (counting(&[ROWS, 2]), array(&[ROWS, 2], |_| 0));
    for (offset, &length) in offsets_of(lengths).into_iter().zip(lengths) {
        let rows = offset as usize..(offset + length) as usize;
        for (row, column) in rows.clone().flat_map(|row| [(row, 0), (row, 1)]) {
            let sum: i32 = rows.clone().map(|row| data[[row, column]]).sum();
            out[[row, column]] = data[[row, column]] + sum + 200 - row as i32 + length;
        }
    }
    out
}

fn compare(lengths: &[i32], batch_size: usize, view: View) {
    check((lengths, batch_size, view), &naive(lengths), |graph, program| {
        let (offsets, lengths) = (list(graph, &offsets_of(lengths))?, list(graph, lengths)?);
        block(graph, program, view, [&offsets, &lengths], batch_size)
    });
}

#[test]
fn every_batch_size_processes_every_sequence() {
    for (batch_size, view) in [1, 2, 3, 4, 6, 9].into_iter().zip(VIEWS) {
        compare(&LENGTHS, batch_size, view);
    }
}

#[test]
fn sequences_may_be_empty_or_absent() {
    compare(&[0, 3, 0, 0, 7, 0], 2, View::Dense);
    compare(&[], 2, View::Dense);
}

#[test]
fn a_second_run_takes_new_lengths_and_survives_bad_ones() -> Result<()> {
    let (graph, program) = &mut start();
    let (offsets, lengths) = (graph.variable("offsets", [6])?, graph.variable("lengths", [6])?);
    let out = block(graph, program, View::Dense, [&offsets, &lengths], 4)?;
    graph.keep(&out)?;
    let mut engine = Engine::compile(graph, program)?;
    let mut run = |new: [i32; 6]| {
        engine.write(&offsets, &offsets_of(&new))?;
        engine.write(&lengths, &new)?;
        engine.run()?;
        engine.read(&out)
    };
    assert_eq!(run(LENGTHS)?, flat(&naive(&LENGTHS)));
    let words = "sequence 4 has length 8, but lengths go from 0 to a maximum of 7";
    assert_error(run([1, 1, 1, 1, 8, 1]), ErrorKind::Run, words);
    assert_error(run([7; 6]), ErrorKind::Run, "at offset 28, does not fit in the 30 rows");
    assert_eq!(run([1, 0, 2, 7, 1, 1])?, flat(&naive(&[1, 0, 2, 7, 1, 1])));
    Ok(())
}

#[test]
fn the_result_may_have_its_own_lengths() {
    check("totals", &array(&[3], |at| [0, 12, 3][at]), |graph, program| {
        let data = list(graph, &[1, 2, 3, 4, 5])?;
        let inputs = Sequences::new(&list(graph, &[0, 2])?, &list(graph, &[2, 3])?)?;
        let totals = Sequences::new(&list(graph, &[2, 1])?, &list(graph, &[1, 1])?)?;
        ops::packed_data_block(graph, program, &totals, 3, 1, |graph, body, batch| {
            let padded = batch.unpack(graph, body, &data, &inputs, 3)?;
            ops::sum(graph, body, &padded, 1)?.expand(1)
        })
    });
}

#[test]
fn the_plan_does_not_grow_with_the_sequences_and_keeps_to_its_tiles() -> Result<()> {
    let size = |count: usize| {
        let (graph, program) = &mut start();
        let lists = graph.variable("lists", [count])?;
        graph.with_tiles(8..12, |graph| block(graph, program, View::Dense, [&lists, &lists], 2))?;
        let mut vertices = 0;
        for (set, _) in graph.compute_sets() {
            let listing = graph.vertices(set)?;
            assert!(listing.iter().all(|vertex| (8..12).contains(&vertex.tile)), "{listing:?}");
            vertices += listing.len();
        }
        Ok((
            vertices,
            Engine::compile_with(graph, program, Options::default().optimize(false))?.phases(),
        ))
    };
    assert_eq!(size(6)?, size(60_000)?);
    Ok(())
}

#[test]
fn shapes_that_cannot_work_are_refused() -> Result<()> {
    let (graph, program) = &mut start();
    let (two, three) = (list(graph, &[0, 0])?, list(graph, &[0, 0, 0])?);
    assert_refused(Sequences::new(&two, &three), "[2] and [3]");
    assert_refused(block(graph, program, View::Dense, [&two, &two], 0), "at least 1");
    let (result, input) = (Sequences::new(&two, &two)?, Sequences::new(&three, &three)?);
    let refused = ops::packed_data_block(graph, program, &result, 1, 2, |graph, body, batch| {
        batch.unpack(graph, body, &two, &input, 1)
    });
    assert_refused(refused, "the result has 2 sequences, but an input's lengths have shape [3]");
    let refused = ops::packed_data_block(graph, program, &result, 1, 2, |_, _, _| Ok(two.clone()));
    assert_refused(refused, "must return [2, length, ..], not shape [2]");
    Ok(())
}
