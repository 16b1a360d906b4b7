//! Steps and recurrences: their rules for indices, and their mistakes. Random programs test what they compute.

use tilewright::prelude::*;
use tilewright::{Along, Border, GridMut, GridRef, Near, Point};

use crate::points::{counting, new, refused};

#[vertex(each, par)]
fn halve(#[field(step = [2])] x: Input<Near<i32, 1>>, out: Output<i32>) {
    *out = 10 * x[[0]] + x[[1]];
}

#[vertex(each, par)]
fn double(x: Input<i32>, #[field(step = [1, 2])] out: [Output<Near<i32, 2>>; 2]) {
    for (out, sign) in out.into_iter().zip([1, -1]) {
        (out[[0, 0]], out[[0, 1]]) = (*x, sign * x);
    }
}

#[vertex(each)]
fn differences(
    #[field(step = [2])] x: Input<Near<i32, 1>>,
    #[field(step = [2])] out: Output<Near<i32, 1>>,
) {
    (out[[0]], out[[1]]) = (x[[1]] - x[[-1]], x[[2]] - x[[0]]);
}

#[vertex(each)]
fn forgets(#[field(step = [2])] out: Output<Near<i32, 1>>) {
    out[[0]] = 1;
}

#[vertex(each, par)]
fn swap_channels(#[field(step = [2])] pixel: Input<[u8; 3]>, out: Output<[u8; 3]>) {
    *out = [pixel[2], pixel[1], pixel[0]];
}

#[vertex(each, par, carry(state))]
fn digits(x: Input<i32>, state: InOut<i32>, out: Output<i32>) -> Result<(), &'static str> {
    *state = state.checked_mul(10).ok_or("too many")? + x;
    *out = *state;
    Ok(())
}

#[vertex(each, carry(total))]
fn weighed_pairs(at: Point<2>, #[field(step = [2, 1])] x: Input<Near<i32, 2>>, total: InOut<i32>) {
    *total = 100 * *total + at[0] as i32 * x[[0, 0]] + x[[1, 0]];
}

#[test]
fn a_step_takes_the_points_whose_first_elements_it_has() -> Result<()> {
    for (origin, border, indices, expected) in [
        (0, None, 0..2, &[1, 23][..]),
        (0, Some(Border::Clamp), 0..3, &[1, 23, 44]),
        (-3, None, -1..1, &[12, 34]),
    ] {
        let values = Sweep::default().run(|graph, program| {
            let x = counting(graph, &[5]).grid().origin([origin]);
            let out = Halve::op(
                graph,
                program,
                border.into_iter().fold(x, |x, border| x.border(border)),
            )?;
            assert_eq!(out.indices(), std::slice::from_ref(&indices));
            Ok(out.tensor().clone())
        })?;
        assert_eq!(values, expected);
    }
    Ok(())
}

#[test]
fn an_output_has_whole_blocks_or_the_indices_of_its_model() -> Result<()> {
    let (graph, program) = &mut new();
    let x = counting(graph, &[2, 3]).grid().origin([5, -1]);
    assert_eq!(Double::op(graph, program, x)?[1].indices(), [5..7, -2..4]);
    for (origin, len, bare, bordered) in
        [(0, 7, 2..6, 0..7), (1, 7, 2..6, 1..8), (-1, 6, 0..4, -1..5)]
    {
        let x = counting(graph, &[len]).grid().origin([origin]);
        assert_eq!(Differences::op(graph, program, &x)?.indices(), [bare]);
        assert_eq!(Differences::op(graph, program, x.border(Border::Wrap))?.indices(), [bordered]);
    }
    Ok(())
}

#[test]
fn par_drops_what_hangs_over() -> Result<()> {
    let [mut same, mut signed] = [[9; 5]; 2];
    let out = [&mut same, &mut signed]
        .map(|out| GridMut::new(out, [1, 5]).unwrap().within([0..1, 1..5]).unwrap());
    par_double(GridRef::new(&[1, 2, 3], [1, 3])?, out)?;
    assert_eq!([same, signed], [[9, 1, 2, 2, 3], [9, -1, 2, -2, 3]]);

    let mut halves = [0; 2];
    par_halve(&[1, 2, 3, 4], &mut halves)?;
    assert_eq!(halves, [12, 34]);

    let pixels = Vec::from_iter((0..=250).map(|at| [at, 1, 2]));
    let mut swapped = vec![[0; 3]; 126];
    par_swap_channels(&pixels, &mut swapped)?;
    assert!(swapped.into_iter().eq((0..126).map(|at| [2, 1, 2 * at])));

    let mut blocks = [[0; 2]; 2];
    let [first, second] = &mut blocks;
    double(&4, [&mut Near::new_mut(first, [1, 2])?, &mut Near::new_mut(second, [1, 2])?]);
    assert_eq!(blocks, [[4, 4], [4, -4]]);
    refused(Near::new_mut(&mut [0; 2], [0]), ErrorKind::Invalid, "cannot be a reach");
    Ok(())
}

#[vertex(each, par)]
fn narrow_samples(
    #[field(step = [4])] bytes: Input<Near<u8, 1>>,
    #[field(step = [2])] halves: Input<Near<u16, 1>>,
    out: Output<[u16; 4]>,
) {
    *out = [bytes[[0]].into(), bytes[[5]].into(), halves[[0]], halves[[2]]];
}

#[test]
fn narrow_elements_come_from_the_right_places_in_their_words() -> Result<()> {
    let (bytes, halves, mut out) = (Vec::from_iter(0..202), Vec::from_iter(0..101), [[0; 4]; 50]);
    par_narrow_samples(&bytes, &halves, &mut out)?;
    assert!(out.into_iter().eq((0..50).map(|at| [4 * at, 4 * at + 5, 2 * at, 2 * at + 2])));
    Ok(())
}

#[test]
fn a_carried_field_has_the_first_state_and_is_left_with_the_last() -> Result<()> {
    let x = [1, 2, 3, 4, 5, 6];
    let (mut state, mut out) = ([7, 8], [0; 6]);
    par_digits(Along::backward(1), GridRef::new(&x, [2, 3])?, &mut state, &mut out)?;
    assert_eq!((state, out), ([7321, 8654], [7321, 732, 73, 8654, 865, 86]));
    let mut state = [0];
    par_digits(Along::forward(0), &x, &mut state, &mut out)?;
    assert_eq!(state, [123_456]);

    let totals = Sweep::default().run(|graph, program| {
        let (x, total) = (counting(graph, &[4, 2]), graph.variable("total", [2])?);
        WeighedPairs::op(graph, program, Along::backward(0), &x, &total).map(|()| total)
    })?;
    assert_eq!(totals, [1002, 1203]);
    Ok(())
}

#[test]
fn a_recurrence_can_be_added_by_name() -> Result<()> {
    let (mut graph, _) = new();
    let (x, state, out) = (
        counting(&mut graph, &[4]),
        graph.variable::<i32>("state", [])?,
        graph.variable::<i32>("out", [4])?,
    );
    let set = graph.compute_set("digits");
    let vertex = graph.add_vertex_by_name(set, 0, "Digits")?;
    for (name, tensor) in [("x", &x), ("state", &state), ("out", &out)] {
        graph.connect(vertex, name, tensor)?;
    }
    graph.set_initial_value(vertex, "along", Along::backward(0))?;
    let mut engine = Engine::compile(&graph, &Program::execute(set))?;
    engine.run()?;
    assert_eq!(engine.read(&out)?, [3210, 321, 32, 3]);
    assert!(
        engine.explain().contains("[0..4], backward along dimension 0"),
        "{}",
        engine.explain()
    );
    Ok(())
}

#[test]
fn each_mistake_is_refused_with_its_cause() -> Result<()> {
    let (graph, program) = &mut new();
    let invalid = ErrorKind::Invalid;
    let (x, state) = (counting(graph, &[12, 3]), graph.variable("state", [3])?);
    let forward = Along::forward;
    refused(
        Digits::op(graph, program, forward(1), &x, &state),
        invalid,
        "`state` has the shape [3], but the points [0..12, 0..3] make [12] lines",
    );
    refused(Digits::op(graph, program, forward(2), &x, &state), invalid, "its grids have rank 2");
    refused(WeighedPairs::op(graph, program, forward(1), &x, &state), invalid, "which is the last");
    refused(
        Double::op(graph, program, &state),
        invalid,
        "`out` has the step [1, 2], but the grids have rank 1",
    );
    refused(
        Double::op(graph, program, x.grid().origin([0, isize::MAX / 16 - 1]))
            .and_then(|[out, _]| Double::op(graph, program, out)),
        invalid,
        "too far from zero",
    );
    let out = graph.variable("out", [2])?.grid();
    refused(
        ops::spread(graph, program, "halve", Halve { x: state.grid(), out }),
        invalid,
        "field `x` lacks the indices 3..4",
    );

    // It ends before the block that hangs over.
    let [coarse, fine, out] =
        [[5, 3], [4, 4], [4, 5]].map(|shape| graph.variable("v", shape).unwrap().grid());
    let short = Spread { coarse: coarse.border(Border::Clamp), fine, out };
    refused(
        ops::spread(graph, program, "spread", short),
        invalid,
        "field `fine` lacks the indices 4..5",
    );

    let run = |check: bool, build: &dyn Fn(&mut Graph, &mut Program) -> Result<()>| {
        let (graph, program) = &mut new();
        build(graph, program)?;
        Engine::compile_with(graph, program, Options::default().check(check))?.run()
    };
    let overflows = |graph: &mut Graph, program: &mut Program| {
        let (x, state) = (graph.constant("x", [12, 1], &[1; 12])?, graph.variable("state", [1])?);
        Digits::op(graph, program, Along::backward(0), &x, &state).map(drop)
    };
    refused(run(false, &overflows), ErrorKind::Run, "too many, at the point [1, 0]");
    let forgets = |graph: &mut Graph, program: &mut Program| {
        let out = graph.variable("out", [5])?.grid().origin([4]);
        ops::spread(graph, program, "forgets", Forgets { out })
    };
    refused(run(true, &forgets), ErrorKind::Check, "element [5] of field `out` is never written");
    Ok(())
}

#[test]
fn stages_at_different_rates_fuse_and_a_backward_pass_follows_the_forward_one() -> Result<()> {
    for height in [512, 509] {
        let (graph, program) = &mut new();
        let x = graph.variable("x", [height, 301])?;
        let mut out = WeighedRows::op(graph, program, x.grid().border(Border::Clamp))?;
        out = Spread::op(graph, program, out.border(Border::Clamp), &x)?;
        graph.keep(out.tensor())?;
        let plan =
            Engine::compile_with(graph, program, Options::default().threads(2).cache_bytes(1024))?
                .explain();
        assert!(plan.starts_with("1 phase") && plan.contains("shrunk to a window"), "{plan}");
    }
    for dim in 0..2 {
        let (graph, program) = &mut new();
        let (x, state) = (graph.variable("x", [509, 509])?, graph.variable("state", [509])?);
        let there = Digits::op(graph, program, Along::forward(dim), &x, &state)?;
        let back = Digits::op(graph, program, Along::backward(dim), &there, &state)?;
        graph.keep(back.tensor())?;
        let plan = Engine::compile_with(graph, program, Options::default().threads(2))?.explain();
        assert!(plan.starts_with("1 phase") && plan.contains("shrunk to a block"), "{plan}");
    }
    Ok(())
}

#[vertex(each)]
fn weighed_rows(#[field(step = [2, 2])] x: Input<Near<i32, 2>>, out: Output<i32>) {
    *out = x[[-1, 0]] + x[[2, 1]];
}

#[vertex(each)]
fn spread(
    coarse: Input<Near<i32, 2>>,
    #[field(step = [2, 2])] fine: Input<i32>,
    #[field(step = [2, 2])] out: Output<Near<i32, 2>>,
) {
    for at in 0..4 {
        out[[at / 2, at % 2]] = coarse[[-1, 0]] + coarse[[1, 0]] + fine;
    }
}
