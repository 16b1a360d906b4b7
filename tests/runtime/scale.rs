//! Large programs and views. Anything quadratic here would take hours.

use tilewright::prelude::*;

use crate::fixtures::*;

#[test]
fn a_sequence_of_100_000_steps() -> Result<()> {
    let mut graph = host();
    let x = graph.variable::<u32>("x", [50_000])?;
    let (all, mut program) =
        (spread(&mut graph, AddOne { x: x.slice(0, ..16)? }), Program::default());
    for at in 0..50_000 {
        program = Program::sequence([
            program,
            all.clone(),
            spread(&mut graph, AddOne { x: x.index(at)? }),
        ]);
    }
    assert_eq!(ran(&graph, &program).read(&x)?, [vec![50_001; 16], vec![1; 49_984]].concat());
    Ok(())
}

#[test]
fn a_concat_of_100_000_parts() -> Result<()> {
    const PARTS: usize = 100_000;
    let mut graph = host();
    let (x, y) = (
        graph.constant("x", [PARTS, 2], &counting(2 * PARTS))?,
        graph.variable::<u32>("y", [PARTS, 2])?,
    );
    let shuffled = |part: usize| part * part % 99_991;
    let parts: Vec<_> = (0..PARTS).map(|part| x.index(shuffled(part))).collect::<Result<_>>()?;
    let joined = Tensor::concat(&parts, 0)?.reshape([PARTS, 2])?;
    let set = graph.compute_set("pieces");
    for row in (0..PARTS).step_by(10) {
        graph.add_vertex(
            set,
            0,
            Times {
                factor: 1,
                x: joined.slice(0, row..row + 10)?,
                out: y.slice(0, row..row + 10)?,
            },
        )?;
    }
    let expected: Vec<u32> =
        (0..2 * PARTS).map(|at| (2 * shuffled(at / 2) + at % 2) as u32).collect();
    let engine = ran(&graph, &Program::execute(set));
    assert!(engine.read(&y)? == expected && engine.read(&joined)? == expected);
    Ok(())
}

#[test]
fn a_field_of_a_million_ragged_rows() -> Result<()> {
    const ROWS: usize = 1_000_000;
    let mut graph = host();
    let (x, out) = (
        graph.constant("x", [4 * ROWS], &vec![1; 4 * ROWS])?,
        graph.variable::<u32>("out", [ROWS])?,
    );
    let rows =
        (0..ROWS).map(|row| x.slice(0, 4 * row..4 * row + row % 4)).collect::<Result<_>>()?;
    let step = spread(&mut graph, RowTotals { x: rows, out: out.clone() });
    assert!(ran(&graph, &step).slice(&out)?.iter().zip(0..).all(|(&total, row)| total == row % 4));
    Ok(())
}
