use std::ops::Range;

use super::super::fixtures::stencil;
use super::super::node::Node;
use super::chain::Chain;
use super::front::Front;
use super::pace::Pace;
use super::strips::{Assignment, BandsOf, cut};
use super::timing::{Tempo, Timetable};
use crate::graph::{Graph, Target};
use crate::view::{Border, Tensor};

fn grids<const N: usize>(shapes: [[usize; 2]; N]) -> [Tensor<u32>; N] {
    let mut graph = Graph::new(Target::new(1, 1).unwrap());
    shapes.map(|shape| graph.variable("grid", shape).unwrap())
}

fn chain(nodes: Vec<Node>) -> Chain {
    let mut chain = Chain::default();
    chain.nodes_per_turn = nodes.len();
    chain.nodes = nodes;
    chain
}

/// Three stencils of three rows each, over 100 rows.
fn blurs(border: Border) -> Chain {
    let grids = grids([[100, 8]; 4]);
    let blur = |pair: &[Tensor<u32>]| stencil(&pair[0].pad(0, 1, 1, border).unwrap(), &pair[1]);
    chain(grids.windows(2).map(blur).collect())
}

fn legs(assignment: &Assignment) -> Vec<(usize, Range<usize>)> {
    assignment.legs.iter().map(|BandsOf { node, bands }| (*node, bands.clone())).collect()
}

#[test]
fn a_stage_at_half_the_rate_doubles_the_bands_before_it() {
    let [a, b, c, d] = grids([[64, 8], [64, 8], [32, 8], [32, 8]]);
    let nodes = [stencil(&a, &b), stencil(&b.step_by(0, 2).unwrap(), &c), stencil(&c, &d)];
    assert_eq!(Pace::of(&nodes).units, [2, 1, 1]);
}

#[test]
fn rows_of_different_widths_keep_one_pace() {
    let [a, b, c] = grids([[60, 8], [60, 8], [40, 12]]);
    let nodes = [stencil(&a, &b), stencil(&b.reshape([40, 12]).unwrap(), &c)];
    assert_eq!(Pace::of(&nodes).units, [3, 2]);
}

#[test]
fn a_band_waits_for_the_rows_within_its_reach() {
    let [a, b, c] = grids([[50, 8], [50, 8], [46, 8]]);
    let chain = chain(vec![stencil(&a, &b), stencil(&b, &c)]);
    let front = Front::of(&chain).unwrap();
    let [link] = front.links.to(1) else { panic!("one link was expected") };
    assert!(link.feeds);
    assert_eq!(link.before(&(10..11)), 10..15);
    assert_eq!(link.after(&(10..11)), 6..11);
    assert_eq!(front.positions, [0, 2]);
    assert_eq!(front.lag, 2);
}

#[test]
fn a_strip_narrows_by_a_row_at_each_stencil_and_a_seam_fills_the_rest() {
    let chain = blurs(Border::Clamp);
    let [strips, seams] = cut(&Front::of(&chain).unwrap(), 2, 1);
    assert_eq!(legs(&strips[0]), [(0, 0..50), (1, 0..49), (2, 0..48)]);
    assert_eq!(legs(&strips[1]), [(0, 50..100), (1, 51..100), (2, 52..100)]);
    assert_eq!(seams.iter().map(legs).collect::<Vec<_>>(), [[(1, 49..51), (2, 48..52)]]);
}

#[test]
fn the_two_ends_of_a_periodic_axis_are_one_seam() {
    let chain = blurs(Border::Wrap);
    let [_, seams] = cut(&Front::of(&chain).unwrap(), 2, 1);
    assert_eq!(legs(&seams[0]), [(1, 0..1), (1, 99..100), (2, 0..2), (2, 98..100)]);
    assert_eq!(seams.len(), 2);
}

#[test]
fn every_band_runs_once_and_after_those_that_it_waits_for() {
    for border in [Border::Clamp, Border::Wrap, Border::Mirror] {
        let chain = blurs(border);
        let front = Front::of(&chain).unwrap();
        for (count, quantum) in [(1, 1), (2, 4), (3, 1), (7, 2)] {
            // For each band of each node: its phase, its task and its time.
            let mut slots = vec![vec![None; 100]; 3];
            for (phase, tasks) in cut(&front, count, quantum).iter().enumerate() {
                for (task, assignment) in tasks.iter().enumerate() {
                    let timetable = Timetable::new(&front, assignment, Tempo { tick: 4, quantum });
                    for (leg, delay) in assignment.legs.iter().zip(&timetable.delays) {
                        for band in leg.bands.clone() {
                            let slot = (phase, task, band as isize + delay);
                            assert_eq!(slots[leg.node][band].replace(slot), None);
                        }
                    }
                }
            }
            for link in &front.links.all {
                for band in 0..100 {
                    let (phase, task, time) = slots[link.later][band].unwrap();
                    for awaited in link.before(&(band..band + 1)) {
                        let earlier = slots[link.earlier][awaited].unwrap();
                        assert!(
                            earlier.0 < phase
                                || earlier.1 == task && earlier <= (phase, task, time)
                        );
                    }
                }
            }
        }
    }
}
