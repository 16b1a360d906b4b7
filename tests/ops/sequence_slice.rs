use tilewright::prelude::*;

use crate::support::*;

/// Each entry is a length, a source offset and a destination offset.
fn add(
    graph: &mut Graph,
    program: &mut Program,
    [src, dst]: [&Tensor<i32>; 2],
    entries: &[[i32; 3]],
    zero_unused: bool,
) -> Result<()> {
    let lists =
        graph.constant("entries", [entries.len(), 3], entries.as_flattened())?.permute([1, 0])?;
    let (lengths, from, to) = (lists.index(0)?, lists.index(1)?, lists.index(2)?);
    ops::sequence_slice(graph, program, src, dst, &lengths, &from, &to, zero_unused)
}

fn compare(width: usize, entries: &[[i32; 3]], view: View, zero_unused: bool) {
    let (src, dst) = (counting(&[20, width]), -counting(&[30, width]));
    let mut expected = if zero_unused { dst.mapv(|_| 0) } else { dst.clone() };
    for &[length, from, to] in entries {
        for (row, column) in (0..length).flat_map(|row| (0..width).map(move |at| (row, at))) {
            expected[[(to + row) as usize, column]] = src[[(from + row) as usize, column]];
        }
    }
    check((entries, view, zero_unused), &expected, |graph, program| {
        let (src, dst) = (view.of(graph, program, &src)?, view.of(graph, program, &dst)?);
        add(graph, program, [&src, &dst], entries, zero_unused)?;
        Ok(dst)
    });
}

#[test]
fn random_runs_are_copied_and_the_later_wins() {
    let mut random = Random(6);
    for turn in 0..48 {
        let entry = |_| [random.below(6), random.below(16), random.below(26)].map(|at| at as i32);
        let entries: Vec<_> = (0..turn / 4).map(entry).collect();
        compare(random.pick(&[1, 3, 17]), &entries, random.pick(&VIEWS), turn % 2 == 0);
    }
}

#[test]
fn an_empty_run_may_lie_anywhere() {
    compare(2, &[[0, -5, 99], [2, 18, 28], [0, 99, -1], [3, 0, 0]], View::Dense, true);
    compare(0, &[[2, 18, 28]], View::Dense, false);
}

#[test]
fn a_run_past_an_end_leaves_the_destination_unchanged() -> Result<()> {
    for (entry, words) in [
        (
            [4, 3, 0],
            "sequence 1, of length 4 at offset 3, does not fit in the 5 rows of the source",
        ),
        ([2, 0, 8], "at offset 8, does not fit in the 9 rows of the destination"),
        ([-1, 0, 0], "of length -1"),
        ([1, -1, 0], "at offset -1"),
    ] {
        let (graph, program) = &mut start();
        let (src, dst) = (graph.variable("src", [5, 2])?, graph.variable("dst", [9, 2])?);
        add(graph, program, [&src, &dst], &[[2, 0, 0], entry], true)?;
        assert_fails_cleanly(graph, program, &dst, words);
        assert_refused(add(graph, program, [&src, &dst.flatten()], &[], true), "[5, 2] and [18]");
    }
    Ok(())
}
