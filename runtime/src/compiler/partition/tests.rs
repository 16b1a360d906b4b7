use std::ops::Range;

use super::super::draft::Lowered;
use super::super::fixtures::lowered;
use super::partition;
use crate::cluster::Ranks;
use crate::graph::{Exchange, Flow, Message};
use crate::graph::{Graph, Program, Target};
use crate::machine::tuning::STEPS_BETWEEN_AGREEMENTS;
use crate::view::Tensor;

const RANKS: usize = 3;
const LEN: usize = 300;

/// A rank's part of a program over three variables, of which each rank owns a third.
fn part(own: usize, build: fn(&[Tensor<u32>; 3]) -> Program) -> Lowered {
    let mut graph = Graph::new(Target::new(RANKS, 1).unwrap());
    let variables = ["a", "b", "c"].map(|name| graph.variable(name, [LEN]).unwrap());
    for variable in &variables {
        for tile in 0..RANKS {
            graph
                .set_tile_mapping(&variable.slice(0, 100 * tile..100 * (tile + 1)).unwrap(), tile)
                .unwrap();
        }
    }
    let mut lowered = lowered(&graph, build(&variables));
    partition(&mut lowered, &graph, Ranks { own, count: RANKS, tiles: RANKS }, true).unwrap();
    lowered
}

fn exchanges(lowered: &Lowered) -> Vec<&Exchange> {
    let mut exchanges = Vec::new();
    for flow in Flow::all(&lowered.programs[0]) {
        if let Flow::Exchange(exchange) = flow {
            exchanges.push(&**exchange);
        }
    }
    exchanges
}

/// Each run's other rank and its elements.
fn runs(messages: &[Message]) -> Vec<(usize, Range<usize>)> {
    let mut runs = Vec::new();
    for message in messages {
        for (_, bytes) in &message.runs {
            runs.push((message.rank, bytes.start / 4..bytes.end / 4));
        }
    }
    runs
}

fn rolled(from: &Tensor<u32>, shift: isize, to: &Tensor<u32>) -> Program {
    Program::copy(&from.roll(0, shift).unwrap(), to).unwrap()
}

#[test]
fn a_rank_runs_what_it_owns_and_needs_no_message_for_that() {
    let part = part(1, |[a, b, _]| Program::copy(a, b).unwrap());
    assert!(exchanges(&part).is_empty());
    let nodes: Vec<_> = part.steps.iter().flat_map(|step| &step.nodes).collect();
    assert_eq!(nodes.len(), 1);
    assert_eq!((nodes[0].first_unit, nodes[0].units), (100, 100));
}

#[test]
fn a_shift_sends_just_the_edge() {
    let part = part(1, |[a, b, _]| rolled(a, 2, b));
    let [exchange] = exchanges(&part)[..] else { panic!("one exchange was expected") };
    assert_eq!(runs(&exchange.receives), [(0, 98..100)]);
    assert_eq!(runs(&exchange.sends), [(2, 198..200)]);
}

#[test]
fn what_a_rank_still_holds_is_not_sent_again() {
    let part =
        part(1, |[a, b, c]| Program::sequence([rolled(a, 2, b), Program::sync(), rolled(a, 1, c)]));
    assert_eq!(exchanges(&part).len(), 1);
}

#[test]
fn the_two_ends_of_every_message_agree() {
    let build = |[a, b, c]: &[Tensor<u32>; 3]| {
        let reverse = Program::copy(&b.reverse(0).unwrap(), c).unwrap();
        Program::repeat(5, Program::sequence([rolled(a, 7, b), reverse, rolled(c, -120, a)]))
    };
    let mut sent = Vec::new();
    let mut received = Vec::new();
    for own in 0..RANKS {
        for exchange in exchanges(&part(own, build)) {
            sent.extend(runs(&exchange.sends).into_iter().map(|(to, run)| (own, to, run)));
            received
                .extend(runs(&exchange.receives).into_iter().map(|(from, run)| (from, own, run)));
        }
    }
    for list in [&mut sent, &mut received] {
        list.sort_by_key(|&(from, to, _)| (from, to));
    }
    assert!(!sent.is_empty());
    assert_eq!(sent, received);
}

#[test]
fn only_a_long_loop_has_the_ranks_agree() {
    let agrees =
        |part: Lowered| Flow::all(&part.programs[0]).any(|flow| matches!(flow, Flow::Agree));
    assert!(!agrees(part(0, |[a, b, _]| Program::repeat(4, rolled(a, 1, b)))));
    assert!(agrees(part(0, |[a, b, _]| Program::repeat(
        3 * STEPS_BETWEEN_AGREEMENTS,
        rolled(a, 1, b)
    ))));
}
