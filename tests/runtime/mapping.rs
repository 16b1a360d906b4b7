//! Tile mappings and the op authors' helpers.

use tilewright::prelude::*;
use tilewright::split_regions;

use crate::dice::for_seeds;
use crate::fixtures::*;
use crate::views::{Twin, random_shape};

fn tile_of_each(graph: &Graph, tensor: &Tensor<u32>) -> Vec<usize> {
    let mut tiles = vec![usize::MAX; tensor.len()];
    for (tile, regions) in graph.tile_mapping(tensor).unwrap().into_iter().enumerate() {
        regions.into_iter().for_each(|region| tiles[region].fill(tile));
    }
    tiles
}

#[test]
fn mappings_follow_views_and_the_last_assignment_wins() {
    for_seeds(500, |dice| {
        let mut graph = Graph::new(Target::new(5, 2).unwrap());
        let whole = Twin::new(graph.variable("x", random_shape(dice)).unwrap(), 0);
        let mut tiles = tile_of_each(&graph, &whole.tensor);
        assert!(tiles.is_sorted() && tiles.iter().all(|&tile| tile < 5));
        for _ in 0..dice.below(5) {
            let (view, tile) = (whole.after(dice, 4), dice.below(5));
            graph.set_tile_mapping(&view.tensor, tile).unwrap();
            view.numbers().into_iter().for_each(|number| tiles[number as usize] = tile);
        }
        let view = whole.after(dice, 4);
        let numbers = view.numbers();
        let expected: Vec<usize> = numbers.iter().map(|&number| tiles[number as usize]).collect();
        assert_eq!(tile_of_each(&graph, &view.tensor), expected);
        let like = graph.temporary_like::<u32>("like", &view.tensor).unwrap();
        assert_eq!(tile_of_each(&graph, &like), expected);

        let mut starts: Vec<usize> = graph
            .contiguous_regions(&view.tensor)
            .unwrap()
            .concat()
            .iter()
            .map(|region| region.start)
            .collect();
        starts.sort_unstable();
        let breaks = |&at: &usize| {
            at == 0 || expected[at] != expected[at - 1] || numbers[at] != numbers[at - 1] + 1
        };
        assert_eq!(starts, (0..numbers.len()).filter(breaks).collect::<Vec<_>>());
    });
}

#[test]
fn regions_are_split_by_grain_and_minimum() {
    for_seeds(2000, |dice| {
        let regions: Vec<_> = dice.cuts(300, 8).into_iter().filter(|_| !dice.one_in(3)).collect();
        let (workers, grain, minimum) = (1 + dice.below(6), 1 + dice.below(9), dice.below(40));
        let shares = split_regions(&regions, workers, grain, minimum);
        assert!(shares.len() <= workers);
        assert!(shares.concat().into_iter().flatten().eq(regions.iter().cloned().flatten()));
        for part in shares.concat() {
            let region = regions.iter().find(|region| region.contains(&part.start)).unwrap();
            assert!((part.start - region.start) % grain == 0 && part.end <= region.end);
        }
        let is_large = |share: &Vec<std::ops::Range<usize>>| {
            share.iter().cloned().flatten().count() >= minimum
        };
        assert!(shares.len() < 2 || shares.iter().all(is_large));
    });
}

#[test]
fn a_spread_follows_its_first_written_field_and_keeps_to_a_range_of_tiles() -> Result<()> {
    let mut graph = host();
    let (x, out) = (graph.variable::<u32>("x", [4096])?, graph.variable::<u32>("out", [4096])?);
    graph.set_tile_mapping(&out, 9)?;
    graph.set_tile_mapping(&out.slice(0, 100..200)?, 3)?;
    let (whole, confined) = (graph.compute_set("whole"), graph.compute_set("confined"));
    graph.spread(whole, Times { factor: 2, x: x.clone(), out })?;
    let inner = graph.with_tiles(10..20, |graph| {
        graph.with_tiles(2..4, |graph| {
            assert_eq!(graph.target().tiles(), 2);
            assert!(graph.add_vertex(confined, 2, AddOne { x: x.clone() }).is_err());
            graph.spread(confined, AddOne { x: x.clone() })?;
            graph.variable::<u32>("inner", [64])
        })
    })?;
    let tiles =
        |set| graph.vertices(set).unwrap().iter().map(|vertex| vertex.tile).collect::<Vec<_>>();
    assert_eq!((tiles(whole), tiles(confined)), (vec![3, 9], vec![12, 13]));
    assert_eq!(tile_of_each(&graph, &inner), [[12; 32], [13; 32]].concat());
    Ok(())
}
