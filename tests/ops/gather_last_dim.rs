use tilewright::prelude::*;

use crate::support::*;

#[test]
fn the_gather_and_its_gradient_follow_every_policy_and_view() {
    let mut random = Random(13);
    for view in VIEWS {
        for policy in POLICIES {
            let (width, picks) = (random.pick(&[1, 5, 40]), random.pick(&[0, 1, 7, 70]));
            let rows = random.pick(&[0, 1, 3, 3, 3]);
            let data = array(&[2, rows, width], |_| random.float());
            let grad = array(&[2, rows, picks], |_| random.float());
            let index = array(grad.shape(), |_| random.start(policy, width, 1));
            let (mut picked, mut sums) = (grad.mapv(|_| 0.0), data.mapv(|_| 0.0));
            for (at, &index) in index.indexed_iter() {
                if let Some(column) = position(policy, index, width, 1, 0) {
                    picked[&at] = data[[at[0], at[1], column]];
                    sums[[at[0], at[1], column]] += grad[&at];
                }
            }
            let case = (view, policy, rows, width, picks);
            check(case, &picked, |graph, program| {
                let (data, index) =
                    (view.of(graph, program, &data)?, view.of(graph, program, &index)?);
                ops::gather_last_dim(graph, program, &data, &index, policy)
            });
            check(case, &sums, |graph, program| {
                let (grad, index) =
                    (view.of(graph, program, &grad)?, view.of(graph, program, &index)?);
                ops::gather_last_dim_grad(graph, program, &grad, &index, width, policy)
            });
        }
    }
}

#[test]
fn one_long_row_is_gathered_in_pieces() {
    let index = array(&[33_000], |at| (at * 7 % 100) as i32);
    check("long", &(&index + 1), |graph, program| {
        let (data, index) = (constant(graph, &counting(&[100]))?, constant(graph, &index)?);
        ops::gather_last_dim(graph, program, &data, &index, OutOfRange::Error)
    });
}

#[test]
fn the_gradient_of_4096_half_ones_is_4096() {
    check("ones", &array(&[2], |at| f16::from_f32([0.0, 4096.0][at])), |graph, program| {
        let (grad, index) = (list(graph, &[f16::ONE; 4096])?, list(graph, &[1_i16; 4096])?);
        ops::gather_last_dim_grad(graph, program, &grad, &index, 2, OutOfRange::Error)
    });
}

#[test]
fn each_tile_with_rows_gets_one_vertex() -> Result<()> {
    for (rows, tiles) in [(3, 8), (10, 4), (8, 8), (1, 5), (7, 1)] {
        let (graph, program) = (&mut Graph::new(Target::new(tiles, 6)?), &mut Program::default());
        let (data, index) =
            (graph.variable::<f32>("data", [rows, 4])?, graph.variable::<i32>("index", [rows, 2])?);
        let out = ops::gather_last_dim(graph, program, &data, &index, OutOfRange::Error)?;
        let grad = ops::gather_last_dim_grad(graph, program, &out, &index, 4, OutOfRange::Error)?;

        let mut expected: Vec<usize> = (0..rows).map(|row| row * tiles / rows).collect();
        for (row, &tile) in expected.iter().enumerate() {
            for result in [&out, &grad] {
                let row = result.index(row)?;
                assert_eq!(graph.tile_mapping(&row)?[tile].first(), Some(&(0..row.len())));
            }
        }
        expected.dedup();
        for (op, name) in
            [("gather_last_dim", "FastGatherVertex"), ("gather_last_dim_grad", "GatherRowsGrad")]
        {
            let set = graph.compute_sets().find(|set| set.1 == op).unwrap().0;
            let vertices = graph.vertices(set)?;
            assert!(vertices.iter().all(|vertex| vertex.name.starts_with(name)), "{vertices:?}");
            assert_eq!(Vec::from_iter(vertices.iter().map(|vertex| vertex.tile)), expected);
        }
    }
    Ok(())
}

#[test]
fn bad_shapes_and_indices_are_errors() -> Result<()> {
    let (graph, program) = &mut start();
    let (data, policy) = (&graph.variable("data", [2, 3])?, OutOfRange::Error);
    let index = &graph.constant("index", [2, 1], &[0, 3])?;
    assert_refused(ops::gather_last_dim(graph, program, data, &index.flatten(), policy), "ranks");
    assert_refused(
        ops::gather_last_dim(graph, program, data, &index.slice(0, ..1)?, policy),
        "[1, 1]",
    );
    assert_refused(
        ops::gather_last_dim_grad(graph, program, data, index, 3, policy),
        "[2, 3] and [2, 1]",
    );
    ops::gather_last_dim(graph, program, data, index, policy)?;
    assert_fails_cleanly(graph, program, data, "index 3 is out of range for a dimension of size 3");
    Ok(())
}
