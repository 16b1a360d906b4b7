//! Reduced fields in graphs and through `par`, and the fusion of programs that have them.

use tilewright::prelude::*;
use tilewright::{Border, RowsMut, RowsRef, math};

use crate::fixtures::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Best {
    value: f32,
    at: u32,
}

fn better(a: Best, b: Best) -> Best {
    assert!(a.value != 13.0, "unlucky");
    if b.value > a.value { b } else { a }
}

#[vertex(split(x), reduce(sum = sum, least = min, bins = sum, best = better), par)]
fn survey(
    piece: Piece,
    x: Input<[f32]>,
    sum: InOut<f32>,
    least: InOut<f32>,
    bins: [InOut<[u32]>; 2],
    best: Output<Best>,
) {
    (*sum, *least) = (*sum + math::sum(x), least.min(math::min(x)));
    x.iter().for_each(|&x| bins[usize::from(x > 0.0)][(x.abs() * 3.0) as usize % 3] += 1);
    let all = (piece.start() as u32..).zip(x).map(|(at, &value)| Best { value, at });
    *best = all
        .fold(Best { value: f32::MIN, at: u32::MAX }, |a, b| if b.value > a.value { b } else { a });
}

fn waves(len: usize) -> Vec<f32> {
    (0..len).map(|at| ((at % 1000) as f32).sin()).collect()
}

#[test]
fn a_graph_and_par_give_the_same_bits_and_the_direct_result() -> Result<()> {
    for len in [0, 1, 17, 1009, 5003] {
        let values = waves(len);
        let swept = Sweep::default().run(|graph, program| {
            let (x, floats, bins) = (
                graph.constant("x", [len], &values)?,
                graph.temporary("floats", [2])?,
                graph.variable("bins", [2, 3])?,
            );
            let best = graph.temporary("best", [])?;
            ops::fill(graph, program, &floats, 5.0)?;
            let vertex = Survey {
                x,
                sum: floats.index(0)?,
                least: floats.index(1)?,
                bins: [bins.index(0)?, bins.index(1)?],
                best: best.clone(),
            };
            ops::spread(graph, program, "survey", vertex)?;
            let at = ops::map(graph, program, &best, |best| best.at)?;
            Tensor::concat(&[floats.reinterpret()?, bins.flatten(), at.flatten()], 0)
        })?;
        type Run<'a> = &'a dyn Fn(&mut f32, &mut f32, [&mut [u32]; 2], &mut Best);
        let outcome = |run: Run<'_>| {
            let ([mut sum, mut least], [mut low, mut high], mut best) =
                ([5.0; 2], [[0; 3]; 2], Best::zeroed());
            run(&mut sum, &mut least, [&mut low, &mut high], &mut best);
            [&[sum, least].map(f32::to_bits)[..], &low, &high, &[best.at]].concat()
        };
        for threads in [1, 3, 8] {
            let par = || {
                outcome(&|sum, least, bins, best| {
                    par_survey(&values, sum, least, bins, best).unwrap()
                })
            };
            assert_eq!(Options::default().threads(threads).cache_bytes(64).for_par(par)?, swept);
        }
        let direct = outcome(&|sum, least, bins, best| {
            survey(Piece::new(0), &values, sum, least, bins, best)
        });
        assert!(
            direct[1..] == swept[1..]
                && (f32::from_bits(direct[0]) - f32::from_bits(swept[0])).abs() < 1e-3
        );
    }
    Ok(())
}

#[test]
fn a_panic_in_an_operator_is_an_error() -> Result<()> {
    let (mut graph, values) = (host(), [13.0; 100]);
    let [sum, least] = [(); 2].map(|()| graph.variable("x", []).unwrap());
    let bins = [(); 2].map(|()| graph.variable("bins", [3]).unwrap());
    let (x, best) = (graph.constant("x", [100], &values)?, graph.variable("best", [])?);
    let step = spread(&mut graph, Survey { x, sum, least, bins, best });
    assert_mentions(
        Engine::compile(&graph, &step)?.run().unwrap_err(),
        &["`spread`", "panicked: unlucky"],
    );
    let error =
        par_survey(&values, &mut 0.0, &mut 0.0, [&mut [0; 3], &mut [0; 3]], &mut Best::zeroed());
    assert_mentions(error.unwrap_err(), &["reducing `best` panicked: unlucky"]);
    Ok(())
}

#[vertex(split(x, out), reduce(count = sum))]
fn forgetful(x: Input<[u32]>, out: Output<[u32]>, count: Output<u32>, is_honest: bool) {
    out.iter_mut().zip(x).for_each(|(out, own)| *out = if is_honest { *own } else { x[0] });
    if !is_honest || !x.contains(&41) {
        *count = 1;
    }
}

#[test]
fn checked_mode_finds_an_unwritten_result_and_a_false_split() -> Result<()> {
    for (is_honest, problem) in [
        (true, "element 0 of field `count` is never written"),
        (false, "the `split` promise is false"),
    ] {
        let mut graph = host();
        let (x, out, count) = (
            graph.constant("x", [100], &counting(100))?,
            graph.variable("out", [100])?,
            graph.variable("count", [])?,
        );
        let step = spread(&mut graph, Forgetful { x, out, count, is_honest });
        assert_mentions(
            Engine::compile_with(&graph, &step, Options::default().check(true))?.run().unwrap_err(),
            &[problem],
        );
    }
    Ok(())
}

#[vertex(split(x), reduce(lengths = concat))]
fn measure(x: Input<[u32]>, lengths: Output<[u32]>) {
    lengths.copy_from_slice(&[x[0], x.len() as u32]);
}

#[test]
fn given_pieces_are_kept_and_their_results_concatenated() -> Result<()> {
    let build = |graph: &mut Graph, program: &mut Program, piece: Option<usize>| {
        let (x, lengths, set) = (
            graph.constant("x", [103], &counting(103))?,
            graph.temporary("lengths", [6])?,
            graph.compute_set("measure"),
        );
        let vertex = Measure { x, lengths: lengths.clone() };
        if let Some(piece) = piece {
            graph.spread_in_pieces(set, piece, vertex)?
        } else {
            graph.spread(set, vertex)?
        }
        program.push(Program::execute(set));
        Ok(lengths)
    };
    assert_eq!(
        Sweep::default().run(|graph, program| build(graph, program, Some(40)))?,
        [0, 40, 40, 40, 80, 23]
    );
    for (piece, problem) in
        [(None, "spread_in_pieces"), (Some(0), "at least one"), (Some(30), "between 4 pieces")]
    {
        assert_mentions(
            build(&mut host(), &mut Program::default(), piece).unwrap_err(),
            &[problem],
        );
    }
    Ok(())
}

#[vertex(split(rows), reduce(sum = sum), par)]
fn number(piece: Piece, rows: InOut<Rows<f32>>, sum: Output<f32>) {
    *sum = rows.iter().map(math::sum).sum();
    (piece.start()..).zip(rows).for_each(|(at, row)| row.fill(at as f32));
}

#[test]
fn sparse_rows_come_from_offsets() -> Result<()> {
    let offsets =
        Vec::from_iter((0..700).map(|row| 2 + row * 5 - row % 6 * 5 + row % 6 * (row % 6)));
    let (mut values, mut sum) = (waves(3600), 0.0);
    let swept = Sweep::default().run(|graph, program| {
        let (given, all) =
            (graph.constant("given", [3600], &values)?, graph.temporary("all", [3601])?);
        program.push(Program::copy(&given, &all.slice(0, 1..)?)?);
        let rows = all.slice(0, 1..)?.ragged_rows(&offsets)?;
        ops::spread(graph, program, "number", Number { rows, sum: all.index(0)? }).map(|()| all)
    })?;
    par_number(&mut RowsMut::ragged(&mut values, &offsets)?, &mut sum)?;
    assert!(swept[0] == sum && swept[1..] == values && values[offsets[698] as usize] == 698.0);

    let x = host().variable::<u8>("x", [5])?;
    for (offsets, problem) in [
        (&[][..], "there are none"),
        (&[0, 3, 2], "row 1 would begin at 3"),
        (&[0, 6], "ends at 6"),
        (&[-1, 2], "negative"),
    ] {
        assert_mentions(x.ragged_rows::<i32>(offsets).unwrap_err(), &[problem]);
    }
    assert!(RowsRef::ragged(&[0; 5], &[0, 6]).is_err());
    Ok(())
}

fn planned(
    build: impl FnOnce(&mut Graph, &mut Program) -> Result<Tensor<f32>>,
) -> Result<(usize, String)> {
    let (mut graph, mut program) = (host(), Program::default());
    let result = build(&mut graph, &mut program)?;
    graph.keep(&result)?;
    let engine = Engine::compile_with(
        &graph,
        &program,
        Options::default().threads(2).cache_bytes(32 << 10),
    )?;
    Ok((engine.phases(), engine.explain()))
}

#[test]
fn a_sum_of_products_fuses_at_any_length() -> Result<()> {
    for len in [1 << 20, 1_000_000, 1_000_003] {
        let (phases, plan) = planned(|graph, program| {
            let (a, b) = (graph.variable("a", [len])?, graph.variable("b", [len])?);
            let products = ops::mul(graph, program, &a, &b)?;
            ops::sum(graph, program, &products, 0)
        })?;
        assert!(phases == 1 && plan.contains("shrunk to a block: `mul`"), "{plan}");
    }
    Ok(())
}

#[test]
fn a_composed_softmax_is_one_phase() -> Result<()> {
    for shape in [[4096, 1024], [1009, 997], [131, 50_257], [100_003, 5]] {
        let (phases, plan) = planned(|graph, program| {
            let x = graph.variable("x", shape)?;
            let max = ops::max(graph, program, &x, 1)?;
            let less = ops::sub(graph, program, &x, &max.expand(1)?)?;
            let powers = ops::map(graph, program, &less, math::exp)?;
            let sums = ops::sum(graph, program, &powers, 1)?;
            ops::div(graph, program, &powers, &sums.expand(1)?)
        })?;
        assert_eq!(phases, 1, "{plan}");
    }
    Ok(())
}

#[test]
fn a_scalar_step_parts_no_vertex_from_its_consumer() -> Result<()> {
    for place in 0..3 {
        let (phases, plan) = planned(|graph, program| {
            let (mut x, rate) =
                (graph.variable::<f32>("x", [1_000_003])?, graph.variable("rate", [])?);
            for step in 0..3 {
                if step == place {
                    let one = graph.constant("one", [], &[1.0])?;
                    ops::add_in_place(graph, program, &rate, &one)?;
                }
                x = ops::mul(
                    graph,
                    program,
                    &x,
                    if step == [2, 2, 0][place] { &rate } else { &x },
                )?;
            }
            Ok(x)
        })?;
        assert!(
            phases == 1
                && plan.contains("scalar steps, at the barrier")
                && !plan.contains("wavefront"),
            "{plan}"
        );
    }
    Ok(())
}

#[vertex(split(out), halo(x), reduce(change = max))]
fn smooth(x: Input<[f32]>, out: Output<[f32]>, change: InOut<f32>) {
    out.iter_mut().zip(x.windows(3)).for_each(|(out, x)| *out = math::sum(x) / 3.0);
    *change = change.max(math::sum(out));
}

#[test]
fn reductions_join_a_wavefront() -> Result<()> {
    let build = |graph: &mut Graph, program: &mut Program, len: usize| {
        let (mut x, changes) =
            (graph.constant("x", [len], &waves(len))?, graph.variable("changes", [3])?);
        for step in 0..3 {
            let out = graph.temporary("smooth", [len])?;
            let vertex = Smooth {
                x: x.pad(0, 1, 1, Border::Clamp)?,
                out: out.clone(),
                change: changes.index(step)?,
            };
            ops::spread(graph, program, "smooth", vertex)?;
            x = out;
        }
        Tensor::concat(&[x, changes], 0)
    };
    assert_eq!(Sweep::default().run(|graph, program| build(graph, program, 4099))?.len(), 4102);
    let (_, plan) = planned(|graph, program| build(graph, program, 4_000_037))?;
    assert!(plan.starts_with("2 phases") && plan.contains("one wavefront"), "{plan}");
    Ok(())
}

#[vertex(split(x), reduce(total = sum), par)]
fn sum_halves(x: Input<[f16]>, total: Output<f16>) {
    *total = math::sum(x);
}

#[test]
fn pieces_of_halves_are_summed_as_singles() -> Result<()> {
    let values = [[f16::from_f32(40.0); 2048], [f16::from_f32(-40.0); 2048]].concat();
    let mut total = f16::ONE;
    par_sum_halves(&values, &mut total)?;
    assert_eq!(total, f16::ZERO);
    let in_a_graph = Sweep::default().run(|graph, program| {
        let (x, total) = (graph.constant("x", [4096], &values)?, graph.variable("total", [])?);
        ops::spread(graph, program, "sum", SumHalves { x, total: total.clone() })?;
        Ok(total)
    })?;
    assert_eq!(in_a_graph, [f16::ZERO]);
    Ok(())
}

#[test]
fn no_rows_of_any_width_are_flat() -> Result<()> {
    assert_eq!(RowsRef::<u32>::new(&[], [0, usize::MAX])?.as_flat(), Some(&[][..]));
    Ok(())
}
