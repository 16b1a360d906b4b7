//! Halos, arrays of fields, borders, swaps and counted loops, against plain loops.

use tilewright::prelude::*;
use tilewright::{Border, RowsMut, RowsRef};

use crate::dice::for_seeds;
use crate::fixtures::*;

#[vertex(split(out), halo(x), par)]
fn window_sums(x: Input<[u32]>, out: Output<[u32]>) {
    x.windows(x.len() - out.len() + 1).zip(out).for_each(|(window, out)| total(window, out));
}

#[vertex(split(out), halo(x), par)]
fn column_sums<const N: usize>(
    x: [Input<Rows<u32>>; N],
    weights: [Input<u32>; N],
    out: [Output<Rows<u32>>; 2],
) {
    let [sums, firsts] = out;
    for (y, (sums, firsts)) in sums.iter_mut().zip(firsts).enumerate() {
        firsts.copy_from_slice(&x[0][y]);
        for (at, sum) in sums.iter_mut().enumerate() {
            *sum = (0..N)
                .map(|k| weights[k].wrapping_mul(x[k][y][at].wrapping_add(x[k][y + 2][at])))
                .fold(0, u32::wrapping_add);
        }
    }
}

#[vertex]
fn note(turn: InOut<u32>, history: InOut<u32>) {
    (*history, *turn) = (*history * 10 + *turn + 1, 77);
}

#[vertex]
fn below(x: Input<u32>, bound: u32, is_below: Output<u8>) {
    *is_below = u8::from(*x < bound);
}

#[test]
fn a_halo_reaches_past_every_cut() {
    let (x, mut expected, mut shared) = (counting(1009), vec![0; 1002], vec![0; 1002]);
    window_sums(&x, &mut expected);
    let swept = Sweep::default().run(|graph, program| {
        let (x, out) = (graph.constant("x", [1009], &x)?, graph.temporary("out", [1002])?);
        program.push(spread(graph, WindowSums { x, out: out.clone() }));
        Ok(out)
    });
    Options::default()
        .threads(3)
        .cache_bytes(64)
        .for_par(|| par_window_sums(&x, &mut shared))
        .unwrap()
        .unwrap();
    assert!(swept.unwrap() == expected && shared == expected && expected[1] == 36);

    let (mut graph, words) = (host(), ["halo field is shorter", "`x` has 2 elements, `out` has 3"]);
    let (x, out, set) = (
        graph.variable("x", [2]).unwrap(),
        graph.variable("out", [3]).unwrap(),
        graph.compute_set("short"),
    );
    assert_mentions(graph.spread(set, WindowSums { x, out }).unwrap_err(), &words);
    assert_mentions(par_window_sums(&[0; 2], &mut [0; 3]).unwrap_err(), &words);
}

#[test]
fn arrays_of_fields_work_in_graphs_and_through_par() -> Result<()> {
    let values = counting(2 * 50 * 3);
    let planes = [RowsRef::new(&values[..150], [50, 3])?, RowsRef::new(&values[150..], [50, 3])?];
    let [mut expected, mut shared] = [(); 2].map(|()| vec![0; 2 * 48 * 3]);
    for (results, is_shared) in [(&mut expected, false), (&mut shared, true)] {
        let (sums, firsts) = results.split_at_mut(48 * 3);
        let (mut sums, mut firsts) = (RowsMut::new(sums, [48, 3])?, RowsMut::new(firsts, [48, 3])?);
        let (x, out) = ([&*planes[0], &*planes[1]], [&mut *sums, &mut *firsts]);
        match is_shared {
            true => Options::default()
                .threads(3)
                .cache_bytes(16)
                .for_par(|| par_column_sums(x, [&2, &3], out))??,
            false => column_sums(x, [&2, &3], out),
        }
    }
    let build = |graph: &mut Graph, program: &mut Program, second| {
        let (x, out) =
            (graph.constant("x", [2, 50, 3], &values)?, graph.temporary("out", [2, 48, 3])?);
        let weights = [graph.constant("two", [], &[2])?, graph.constant("three", [], &[3])?];
        let (x, outs) = (
            [x.index(0)?.rows(), x.index(1)?.rows()],
            [out.index(0)?.rows(), out.index(second)?.rows()],
        );
        ops::spread(graph, program, "sums", ColumnSums { x, weights, out: outs }).map(|()| out)
    };
    assert!(
        Sweep::default().run(|graph, program| build(graph, program, 1))? == expected
            && shared == expected
    );
    assert_mentions(
        Sweep::default().run(|graph, program| build(graph, program, 0)).unwrap_err(),
        &["`out[0]`", "`out[1]`"],
    );
    Ok(())
}

#[test]
fn borders_and_rolls_are_numpys() {
    for_seeds(300, |dice| {
        let (mut graph, shape) =
            (host(), [1 + dice.below(4), 1 + dice.below(4), 1 + dice.below(3)]);
        let x = graph.constant("x", shape, &counting(shape.iter().product())).unwrap();
        let engine = ran(&graph, &Program::default());
        let (dim, before, after) = (dice.below(3), dice.below(10), dice.below(10));
        let (size, by) = (shape[dim] as isize, before as isize - after as isize);
        let picked = |len: usize, source: &dyn Fn(isize) -> isize| {
            let entries = (0..len as isize)
                .map(|at| source(at) as usize)
                .map(|at| x.slice(dim, at..=at).unwrap());
            engine.read(&Tensor::concat(&entries.collect::<Vec<_>>(), dim).unwrap()).unwrap()
        };
        for border in [Border::Clamp, Border::Wrap, Border::Mirror, Border::Symmetric] {
            let source = |at: isize| match (border, at - before as isize) {
                (Border::Wrap, at) => at.rem_euclid(size),
                (Border::Mirror, at) => {
                    size - 1 - (at.rem_euclid((2 * size - 2).max(1)) - (size - 1)).abs()
                }
                (Border::Symmetric, at) => {
                    at.rem_euclid(2 * size).min((-1 - at).rem_euclid(2 * size))
                }
                (_, at) => at.clamp(0, size - 1),
            };
            let padded = engine.read(&x.pad(dim, before, after, border).unwrap()).unwrap();
            assert_eq!(padded, picked(before + shape[dim] + after, &source), "{border:?}");
        }
        assert_eq!(
            engine.read(&x.roll(dim, by).unwrap()).unwrap(),
            picked(shape[dim], &|at| (at - by).rem_euclid(size))
        );
        assert!(
            x.pad(dim, usize::MAX, 1, Border::Wrap).is_err() && x.roll(dim, isize::MIN).is_ok()
        );
        assert_mentions(
            x.slice(dim, ..0).unwrap().pad(dim, 1, 0, Border::Clamp).unwrap_err(),
            &["empty"],
        );
    });
}

#[test]
fn a_padded_view_costs_by_its_parts() -> Result<()> {
    let (mut graph, shape) = (host(), [1 << 22, 16]);
    let (x, out) = (graph.variable("x", shape)?, graph.variable("out", [1 << 22])?);
    for view in
        [x.roll(0, 5)?, x.slice(0, 2..)?.pad(0, 1, 1, Border::Mirror)?, x.roll(1, 3)?.roll(0, -1)?]
    {
        let program = spread(&mut graph, RowTotals { x: view.rows(), out: out.clone() });
        let listing = Engine::compile(&graph, &program)?.listing();
        assert!(!listing.contains("table of") && !listing.contains("staged x#2:"), "{listing}");
    }
    Ok(())
}

#[test]
fn a_loop_exchanges_at_most_once() -> Result<()> {
    for (turns, by_predicate) in (0..6).flat_map(|turns| [(turns, false), (turns, true)]) {
        let mut graph = host();
        let (both, goes_on) =
            (graph.variable::<u32>("both", [2, 100])?, graph.temporary("goes on", [])?);
        let (a, b) = (both.index(0)?, both.index(1)?);
        let body = Program::sequence([
            Program::copy(&a, &b)?,
            spread(&mut graph, AddOne { x: b.clone() }),
            Program::swap(&a, &b)?,
        ]);
        let condition =
            alone(&mut graph, Below { x: a.index(7)?, bound: turns, is_below: goes_on.clone() });
        let program = if by_predicate {
            Program::repeat_while(condition, &goes_on, body)?
        } else {
            Program::repeat(turns as usize, body)
        };
        let mut engine = Engine::compile_with(&graph, &program, Options::default().profile(true))?;
        engine.run()?;
        assert_eq!(engine.read(&both)?, [[turns; 100], [turns.saturating_sub(1); 100]].concat());
        let profile = engine.profile()?;
        let swapped: u64 = profile
            .vertices()
            .iter()
            .filter(|vertex| vertex.step.starts_with("swap"))
            .map(|vertex| vertex.bytes)
            .sum();
        assert_eq!(swapped, u64::from(turns % 2) * 3 * 800);
    }
    Ok(())
}

#[test]
fn a_swap_takes_any_views_that_are_apart() -> Result<()> {
    let mut graph = host();
    let (x, fixed) = (graph.variable::<u32>("x", [6])?, graph.constant("fixed", [6], &[0; 6])?);
    let swap = Program::swap(&x.step_by(0, 2)?, &x.reverse(0)?.step_by(0, 2)?)?;
    let mut engine = Engine::compile(&graph, &Program::repeat(3, swap))?;
    engine.write(&x, &counting(6))?;
    engine.run()?;
    assert_eq!(engine.read(&x)?, [5, 4, 3, 2, 1, 0]);

    let unwritten = graph.temporary("unwritten", [6])?;
    let refusal = |other: &Tensor<u32>| {
        Engine::compile(&graph, &Program::swap(&x, other).unwrap()).unwrap_err().kind()
    };
    assert_eq!(
        [&x, &fixed, &unwritten].map(refusal),
        [ErrorKind::Race, ErrorKind::Race, ErrorKind::Unwritten]
    );
    assert_mentions(Program::swap(&x, &x.index(0)?).unwrap_err(), &["cannot swap 6 elements"]);
    Ok(())
}

#[test]
fn a_counter_counts_whatever_the_body_does_to_it() {
    let history = Sweep::default().run(|graph, program| {
        let (turn, history) = (graph.temporary("turn", [])?, graph.variable("history", [])?);
        let inner = Program::repeat_counted(
            3,
            &turn,
            alone(graph, Note { turn: turn.clone(), history: history.clone() }),
        )?;
        program.push(Program::repeat_counted(2, &turn, inner)?);
        assert!(
            Program::repeat_counted(1, &turn.expand(0)?.broadcast(0, 2)?, Program::default())
                .is_err()
        );
        Ok(history)
    });
    assert_eq!(history.unwrap(), [123_123]);
}

#[test]
fn explain_says_what_was_blocked_or_why_not() -> Result<()> {
    let plan = |len: usize, reversed: bool, steps: &dyn Fn(Program) -> Program| {
        let mut graph = host();
        let (a, b) = (graph.variable::<u32>("a", [len])?, graph.variable("b", [len])?);
        let x = if reversed { a.reverse(0)? } else { a.clone() }.pad(0, 1, 1, Border::Wrap)?;
        let body = Program::sequence([
            spread(&mut graph, WindowSums { x, out: b.clone() }),
            Program::swap(&a, &b)?,
        ]);
        Engine::compile_with(
            &graph,
            &steps(body),
            Options::default().threads(2).cache_bytes(32 << 10),
        )
        .map(|engine| engine.explain())
    };
    let looped = |body| Program::repeat(101, body);
    assert_mentions(
        plan(1 << 22, false, &looped)?,
        &["blocked in time over", "shrunk to a window: `staged x`", "the seams"],
    );
    assert_mentions(
        plan(1 << 14, false, &looped)?,
        &["not blocked in time: the data fit in the cache"],
    );
    assert_mentions(
        plan(1 << 22, true, &looped)?,
        &["not blocked in time: the steps do not use `b` at a constant distance"],
    );
    let unrolled =
        plan(100, false, &|body| (0..50).flat_map(|_| [body.clone(), Program::sync()]).collect())?;
    assert!(
        unrolled.contains("times over, from phase") && unrolled.lines().count() < 50,
        "{unrolled}"
    );
    Ok(())
}

#[test]
fn a_total_in_every_turn_waits_for_the_wavefront() -> Result<()> {
    for (width, by_rows) in [(256, false), (256, true), (251, true)] {
        let (mut graph, mut step) = (host(), Program::default());
        let [now, next] = [(); 2].map(|()| graph.variable::<u32>("grid", [1021, width]).unwrap());
        let (x, all) = (now.pad(0, 1, 1, Border::Clamp)?.rows(), graph.variable("all", [])?);
        step.push(spread(&mut graph, Smooth { x, out: next.rows() }));
        let x = if by_rows { ops::sum(&mut graph, &mut step, &next, 1)? } else { next.flatten() };
        let total = ops::sum(&mut graph, &mut step, &x, 0)?;
        ops::add_in_place(&mut graph, &mut step, &all, &total)?;
        step.push(Program::swap(&now, &next)?);
        let run = |options: Options| {
            let mut engine =
                Engine::compile_with(&graph, &Program::repeat(9, step.clone()), options)?;
            engine.write(&now, &counting(now.len()))?;
            engine.run().and_then(|()| Ok((engine.read(&all)?, engine.explain())))
        };
        let (all, plan) = run(Options::default().threads(2).cache_bytes(4096))?;
        assert_mentions(plan, &["blocked in time over", "the totals of that wavefront's turns"]);
        assert_eq!(all, run(Options::default().optimize(false))?.0);
    }
    Ok(())
}

#[test]
fn temporaries_shrink_in_a_loop_with_a_swap_however_it_ends() -> Result<()> {
    let mut graph = host();
    let (a, b) = (graph.variable::<u32>("a", [1 << 20])?, graph.variable("b", [1 << 20])?);
    let (t, go) = (graph.temporary("t", [1 << 20])?, graph.variable::<u32>("go", [])?);
    let body = Program::sequence([
        spread(&mut graph, Times { factor: 3, x: a.clone(), out: t.clone() }),
        spread(&mut graph, WindowSums { x: t.pad(0, 1, 1, Border::Clamp)?, out: b.clone() }),
        Program::swap(&a, &b)?,
    ]);
    let until = Program::repeat_while(Program::default(), &go, body.clone())?;
    for program in [Program::repeat(20, body.clone()), Program::repeat(21, body), until] {
        let options = Options::default().threads(2).cache_bytes(32 << 10);
        let plan = Engine::compile_with(&graph, &program, options)?.explain();
        assert_eq!(plan.matches("Times").count(), plan.matches("window: `t`").count(), "{plan}");
    }
    Ok(())
}
