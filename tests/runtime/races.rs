//! The race check and the check for unwritten temporaries, against brute force.

use tilewright::prelude::*;

use crate::dice::{Dice, for_seeds};
use crate::fixtures::*;
use crate::views::{Twin, random_shape};

#[vertex]
fn read(x: Input<[u32]>) {
    std::hint::black_box(x);
}

/// A few views of one view, which often interleave without touching.
fn neighbours(dice: &mut Dice, whole: &Twin) -> Vec<Twin> {
    let base = whole.after(dice, 2);
    (0..1 + dice.below(4))
        .map(|_| (0..3).fold(base.clone(), |twin, _| twin.after(dice, 2)))
        .collect()
}

#[test]
fn the_race_check_neither_misses_nor_cries_wolf() {
    let mut verdicts = [0; 2];
    for_seeds(4000, |dice| {
        let mut graph = host();
        let whole = Twin::new(graph.variable("x", random_shape(dice)).unwrap(), 0);
        let set = graph.compute_set("set");
        let (mut writes, mut reads) = (vec![0; whole.tensor.len()], vec![0; whole.tensor.len()]);
        for (tile, view) in neighbours(dice, &whole).into_iter().enumerate() {
            let x = view.tensor.clone();
            let (counts, added) = match dice.below(3) {
                0 => (&mut reads, graph.add_vertex(set, tile, Read { x })),
                1 => (&mut writes, graph.add_vertex(set, tile, AddOne { x })),
                _ => (&mut writes, graph.add_vertex(set, tile, SetTo { value: 1, out: x })),
            };
            added.unwrap();
            view.numbers().into_iter().for_each(|number| counts[number as usize] += 1);
        }
        let races = |at: usize| writes[at] > 0 && writes[at] + reads[at] > 1;
        let compiled =
            Engine::compile_with(&graph, &Program::execute(set), Options::default().threads(1));
        verdicts[usize::from(compiled.is_ok())] += 1;
        match compiled {
            Ok(_) => assert!(!(0..writes.len()).any(races)),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Race, "{error}");
                assert!(named_elements(&error).all(races), "{error}");
            }
        }
    });
    assert!(verdicts.iter().all(|&count| count > 800), "{verdicts:?}");
}

fn named_elements(error: &Error) -> std::ops::Range<usize> {
    let message = error.to_string();
    let range = message.split("elements ").nth(1).unwrap().split(' ').next().unwrap();
    let (start, end) = range.split_once("..").unwrap();
    let range = start.parse().unwrap()..end.parse().unwrap();
    assert!(!std::ops::Range::is_empty(&range));
    range
}

#[test]
fn the_unwritten_check_is_exact() {
    let mut verdicts = [0; 2];
    for_seeds(2500, |dice| {
        let mut graph = host();
        let whole = Twin::new(graph.temporary("x", random_shape(dice)).unwrap(), 0);
        let mut views = neighbours(dice, &whole);
        let wanted = if dice.one_in(2) { views.pop().unwrap() } else { views[0].after(dice, 3) };
        let (mut program, mut written) = (Program::default(), vec![false; whole.tensor.len()]);
        for view in views {
            let mut numbers = view.numbers();
            numbers.sort_unstable();
            if numbers.windows(2).all(|pair| pair[0] != pair[1]) {
                program.push(spread(&mut graph, SetTo { value: 1, out: view.tensor }));
                numbers.into_iter().for_each(|number| written[number as usize] = true);
            }
        }
        program.push(alone(&mut graph, Read { x: wanted.tensor.clone() }));
        let compiled = Engine::compile_with(&graph, &program, Options::default().threads(1));
        verdicts[usize::from(compiled.is_ok())] += 1;
        match compiled {
            Ok(_) => assert!(wanted.numbers().into_iter().all(|number| written[number as usize])),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Unwritten, "{error}");
                assert!(
                    named_elements(&error)
                        .all(|at| !written[at] && wanted.numbers().contains(&(at as u32))),
                    "{error}"
                );
            }
        }
    });
    assert!(verdicts.iter().all(|&count| count > 500), "{verdicts:?}");
}

#[test]
fn branches_count_what_all_arms_write_and_loops_what_is_sure_to_run() {
    let mut graph = host();
    let t = graph.temporary::<u32>("t", [8]).unwrap();
    let flag = graph.variable::<u32>("flag", []).unwrap();
    let [all, head, tail] = [0..8, 0..5, 5..8]
        .map(|part| spread(&mut graph, SetTo { value: 1, out: t.slice(0, part).unwrap() }));
    let update = spread(&mut graph, AddOne { x: t.clone() });
    let none = Program::default;
    let branch = |a: &Program, b: &Program| Program::if_else(&flag, a.clone(), b.clone()).unwrap();
    let cases = [
        (none(), false),
        (branch(&all, &all), true),
        (branch(&all, &head), false),
        (Program::sequence([branch(&all, &head), tail]), true),
        (Program::switch(&flag, [(0, all.clone()), (1, all.clone())], None).unwrap(), true),
        (Program::switch(&flag, [(0, all.clone())], Some(none())).unwrap(), false),
        (Program::repeat(2, all.clone()), true),
        (Program::repeat(0, all.clone()), false),
        (Program::repeat_while(all.clone(), &flag, none()).unwrap(), true),
        (Program::repeat_while(none(), &flag, all.clone()).unwrap(), false),
        (Program::repeat(2, Program::sequence([update.clone(), all])), false),
    ];
    for (number, (first, allowed)) in cases.into_iter().enumerate() {
        let compiled = Engine::compile(&graph, &Program::sequence([first, update.clone()]));
        assert_eq!(
            compiled.err().map(|error| error.kind()),
            (!allowed).then_some(ErrorKind::Unwritten),
            "case {number}"
        );
    }
}

#[test]
fn interleaved_views_of_a_huge_tensor_are_told_apart_by_structure() {
    let mut graph = host();
    let x = graph.variable::<u32>("x", [1 << 24, 1 << 24]).unwrap();
    let set = graph.compute_set("checkerboard");
    let class = |row, column| x.slice(0, row..)?.slice(1, column..)?.step_by(0, 2)?.step_by(1, 2);
    for (row, column) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        graph.add_vertex(set, 0, AddOne { x: class(row, column).unwrap() }).unwrap();
    }
    // The check passes, and then the memory cannot be had.
    assert_eq!(
        Engine::compile(&graph, &Program::execute(set)).unwrap_err().kind(),
        ErrorKind::Resource
    );
    graph.add_vertex(set, 1, Read { x: x.index(12_345_677).unwrap().index(7).unwrap() }).unwrap();
    assert_eq!(
        Engine::compile(&graph, &Program::execute(set)).unwrap_err().kind(),
        ErrorKind::Race
    );
}
